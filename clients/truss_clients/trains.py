"""Several worktrees that are merged together."""

from collections.abc import Sequence

from truss_api.enums import value_of
from truss_api.errors import Reason, TrussError
from truss_api.v1 import work_pb2 as pb
from truss_api.v1 import work_service_pb2 as rpc
from truss_api.v1.task_pb2 import MergeMethod
from truss_api.v1.work_pb2 import Work
from truss_clients.client import Client
from truss_clients.lines import without_traceback
from truss_clients.literal import literal_line
from truss_clients.merging import Method, waits_on_forge
from truss_clients.queries import all_work, get_task, get_work
from truss_clients.waiting import Followed, Listener
from truss_clients.work_lines import has_open_pull
from truss_clients.worktrees import MERGING, Worktree


class Train(Followed):
    def __init__(self, client: Client, worktrees: Sequence[Work], on_news: Listener | None = None) -> None:
        super().__init__(client, on_news)
        # As last read and, once it has been asked for, in the order in which they land.
        self.worktrees = list(worktrees)
        self.id = ""
        self._as_asked: dict[str, Work] = {}

    @property
    def landed(self) -> list[Work]:
        return [work for work in self.worktrees if self._has_landed(work)]

    @property
    def left_behind(self) -> list[Work]:
        return [work for work in self.worktrees if self.id and not (self._has_landed(work) or self._rides(work))]

    async def refresh(self) -> None:
        """Reads no further than the first that is still on its way, which is the one to wait for."""
        for index, known in enumerate(self.worktrees):
            if self._rides(known):
                self.worktrees[index] = await self._read(known)
                if self._rides(self.worktrees[index]):
                    return

    async def describe(self) -> str:
        first = next(filter(self._rides, self.worktrees), None)
        return f"{name_of(first)}: {await Worktree(self._client, first).describe()}" if first else ""

    async def make_ready(self) -> None:
        """Checks those that have not passed as they are."""
        for index, work in enumerate(self.worktrees):
            try:
                self.worktrees[index] = await Worktree(self._client, work, self._tell).make_ready(for_merge=True)
            except TrussError as error:
                raise TrussError(error.reason, f"None was merged. {name_of(work)}: {error.message}") from None

    async def ask(self, words: Sequence[rpc.MergeWorkRequest]) -> None:
        """Gives the word for all, and does not wait."""
        asked = await self._client.call(self._client.work.MergeTogether, rpc.MergeTogetherRequest(merges=words))
        self.worktrees = list(asked.worktrees)
        self.id = self.worktrees[0].merge.train.id
        self._as_asked = {work.id: work for work in asked.worktrees}

    async def merge(self, *, no_checks: bool = False, revive: bool = False, method: Method | None = None) -> None:
        """Lands the commits that are in `worktrees`, and returns once each has landed or is left behind."""
        await self.ask([word_for(work, no_checks=no_checks, revive=revive, method=method) for work in self.worktrees])
        await self.wait()

    async def wait(self) -> None:
        await self.until(lambda: not any(map(self._rides, self.worktrees)))

    def _rides(self, work: Work) -> bool:
        return bool(self.id) and work.merge.train.id == self.id and (work.state in MERGING or work.merge.queued)

    def _has_landed(self, work: Work) -> bool:
        """Its state cannot tell, since a prompt takes a merged worktree on at once."""
        return work.id in self._as_asked and work.last_landed != self._as_asked[work.id].last_landed

    async def _read(self, known: Work) -> Work:
        try:
            return await get_work(self._client, known.id)
        except TrussError as error:
            if error.reason != Reason.NOT_FOUND:
                raise
        gone = Work(id=known.id, title=known.title, state=pb.WORK_STATE_DROPPED, last_landed=known.last_landed)
        gone.left_behind.failure = "It was deleted."
        return gone


def word_for(work: Work, *, no_checks: bool, revive: bool, method: Method | None = None) -> rpc.MergeWorkRequest:
    """For the commit and the pull request that this row shows."""
    word = rpc.MergeWorkRequest(worktree_id=work.id, commit=work.verification.commit, no_checks=no_checks)
    word.revive = revive
    word.method = MergeMethod.ValueType(value_of(MergeMethod, method))
    word.pull_url = work.pull.url if has_open_pull(work) else ""
    return word


def proves_nothing(work: Work) -> bool:
    return not (work.verification.checks or (has_open_pull(work) and work.pull.ci))


def could_ride(work: Work) -> bool:
    """It is ready, and waits for nothing but a person's word."""
    is_held = work.agent_busy or waits_on_forge(work.merge) or (has_open_pull(work) and work.pull.refusal)
    return work.state == pb.WORK_STATE_READY and not is_held


async def all_ready(client: Client, project_id: str = "") -> list[Work]:
    """Oldest first. A race's attempts and strangers' work are left to be chosen, as is what follows one left out."""
    follows: dict[str, set[str]] = {}
    ready = [work for work in reversed(await all_work(client, project_id)) if could_ride(work) and not work.foreign]
    for work in ready:
        task = await get_task(client, work.task_id) if work.task_id else None
        if not (task and task.race_id):
            follows[work.id] = {work.stack.below_id, *(each.id for each in (task.waiting_for if task else ()))} - {""}
    while stranded := [each for each, awaited in follows.items() if not awaited <= follows.keys()]:
        for each in stranded:
            del follows[each]
    return [work for work in ready if work.id in follows]


def name_of(work: Work) -> str:
    return literal_line(f"{work.id[:8]} “{work.title}”")


def why_left_behind(work: Work) -> str:
    """In one harmless line."""
    sentence = without_traceback(work.left_behind.failure or work.merge.failure).partition("\n")[0]
    if not work.left_behind.train.at_fault:
        return literal_line(f"Left behind. {sentence}")
    sent_back = "" if work.state == pb.WORK_STATE_READY else ", and was sent back"
    return literal_line(f"It is at fault{sent_back}. {sentence}")
