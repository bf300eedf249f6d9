"""Follows each worktree on this host: carries its commits, and tells the hub how it stands."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from truss_agent.features.worktrees.carrying import Carried, Carrier, operation_in
from truss_agent.features.worktrees.drafts import Draft, Files, compare, draft_at
from truss_agent.features.worktrees.elsewhere import has_all_work
from truss_agent.features.worktrees.noticing import Noticer, Signs
from truss_agent.features.worktrees.travel import Travel
from truss_agent.features.worktrees.worktrees import Record, Worktrees
from truss_agent.machine.concurrency import Background, any_set
from truss_agent.machine.git.borrowing import GitFolders
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.runner import Git
from truss_agent.machine.spool.spool import Spool
from truss_agent.machine.text import valid_text
from truss_api.errors import TrussError
from truss_api.v1.work_pb2 import WorkStatus
from truss_link.job_pb2 import JobReport, Standing
from truss_link.node_pb2 import Event

log = logging.getLogger(__name__)

_MOST_CONFLICTS = 100
# After a look, a worktree rests this many times as long as that took, within these bounds. A commit ends the rest.
_REST = 5
_REST_SECONDS = (0.5, 3)
_RETRY_SECONDS = (2, 300)
# News in the project stirs all of its worktrees, which let whatever caused it, such as a new worktree, finish first.
_AFTER_NEWS_SECONDS = 0.5
_FOR_A_JOB_SECONDS = 2


@dataclass
class _Followed:
    signs: Signs
    tasks: list[asyncio.Task[None]] = field(default_factory=list)
    looking: asyncio.Lock = field(default_factory=asyncio.Lock)
    # A commit waits to be reported, or to go to the host that merges it.
    urgent: asyncio.Event = field(default_factory=asyncio.Event)
    undelivered: asyncio.Event = field(default_factory=asyncio.Event)
    # Set by each look that finds news, for a Watch job.
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    # All but its files that the last report was worked out from.
    basis: object = None
    files: Files | None = None
    said: Standing | None = None


class Standings:
    def __init__(
        self, worktrees: Worktrees, carrier: Carrier, travel: Travel, checkouts: Checkouts, spool: Spool
    ) -> None:
        self._worktrees = worktrees
        self._carrier = carrier
        self._travel = travel
        self._spool = spool
        self._noticer = Noticer(worktrees.folder, checkouts)
        self._followed: dict[str, _Followed] = {}
        # By worktree. Each is set when its job ends.
        self._jobs: dict[str, asyncio.Event] = {}
        # A moved target stirs them all, and they take turns.
        self._turns = asyncio.Semaphore(2)
        self._background = Background()

    async def run(self) -> None:
        for worktree_id in self._worktrees.worktree_ids():
            self.stir(worktree_id)
        for worktree_id in filter(self._worktrees.is_lost, self._worktrees.names):
            self._report(worktree_id, Standing(folder_gone=True))
        try:
            await self._noticer.run()
        finally:
            await self._background.cancel()

    def stir(self, worktree_id: str) -> None:
        """Has it looked at soon, and followed from now on."""
        if followed := self._follow(worktree_id):
            followed.signs.edit()

    async def look(self, worktree_id: str, *, anew: bool = False) -> None:
        """Reports it now if it has changed, or `anew` in any case."""
        if followed := self._follow(worktree_id):
            async with followed.looking:
                followed.signs.edited = True
                if anew:
                    followed.said = None
                    followed.signs.new_folders = True
                if not await self._try_to_look(followed):
                    followed.signs.stirred.set()

    @contextlib.contextmanager
    def during_job(self, worktree_id: str) -> Iterator[None]:
        """A job ends with a look, so one that it stirs up meanwhile waits a little for that."""
        done = self._jobs[worktree_id] = asyncio.Event()
        try:
            yield
        finally:
            del self._jobs[worktree_id]
            done.set()

    async def next_change(self, worktree_id: str) -> None:
        """Waits for one since the last call. It returns at once for a worktree whose folder is not here."""
        if followed := self._followed.get(worktree_id):
            await followed.changed.wait()
            followed.changed.clear()

    def _follow(self, worktree_id: str) -> _Followed | None:
        if worktree_id not in self._followed and self._worktrees.record(worktree_id):
            followed = self._followed[worktree_id] = _Followed(Signs(worktree_id, self._worktrees.path(worktree_id)))
            loops = (self._keep_looking, self._keep_carrying, self._keep_delivering)
            followed.tasks = [self._background.start(loop(followed)) for loop in loops]
        return self._followed.get(worktree_id)

    def _let_go(self, followed: _Followed) -> None:
        worktree_id = followed.signs.worktree_id
        if self._followed.get(worktree_id) is not followed:
            return
        del self._followed[worktree_id]
        self._noticer.remove(followed.signs)
        self._report(worktree_id, Standing(folder_gone=True))
        followed.changed.set()
        for task in followed.tasks:
            task.cancel()

    async def _keep_looking(self, followed: _Followed) -> None:
        signs, retry = followed.signs, _RETRY_SECONDS[0]
        while await signs.stirred.wait():
            if not signs.edited:
                await any_set(followed.urgent, timeout=_AFTER_NEWS_SECONDS)
            await self._await_job(signs.worktree_id)
            async with contextlib.nullcontext() if followed.urgent.is_set() else self._turns, followed.looking:
                if not signs.stirred.is_set():  # a job has looked meanwhile
                    continue
                start = time.monotonic()
                seen = await self._try_to_look(followed)
                rest = min(max((time.monotonic() - start) * _REST, _REST_SECONDS[0]), _REST_SECONDS[1])
            await any_set(followed.urgent, timeout=rest)
            if not seen:
                await any_set(signs.stirred, timeout=retry)
                signs.edit()
            retry = _RETRY_SECONDS[0] if seen else min(retry * 2, _RETRY_SECONDS[1])

    async def _await_job(self, worktree_id: str) -> None:
        if done := self._jobs.get(worktree_id):
            await any_set(done, timeout=_FOR_A_JOB_SECONDS)

    async def _keep_carrying(self, followed: _Followed) -> None:
        """Apart from the looks, so that a commit never waits for a large folder to be read."""
        signs = followed.signs
        while await signs.committed.wait():
            signs.committed.clear()
            with contextlib.suppress(TrussError, OSError):  # the look that follows tries again
                await self._carrier.carry(signs.worktree_id)
            followed.undelivered.set()
            followed.urgent.set()
            signs.edit()

    async def _keep_delivering(self, followed: _Followed) -> None:
        worktree_id = followed.signs.worktree_id
        while await followed.undelivered.wait():
            followed.undelivered.clear()
            if (record := self._worktrees.record(worktree_id)) and record.away:
                with contextlib.suppress(TrussError, OSError):  # the next check delivers it too, or says why not
                    await self._travel.deliver_news(Git.at_top(record.root), worktree_id, record.branch, record.target)

    async def _try_to_look(self, followed: _Followed) -> bool:
        """One that cannot be read just now, as in the midst of a git command, is left as it was."""
        try:
            await self._look(followed)
        except (TrussError, OSError) as error:
            log.info("%s could not be read: %s", followed.signs.folder, error)
            return False
        except asyncio.CancelledError:  # with its job, and after it has cleared the signs
            followed.signs.edit()
            raise
        return True

    async def _look(self, followed: _Followed) -> None:
        signs, worktree_id = followed.signs, followed.signs.worktree_id
        if before := self._worktrees.record(worktree_id):
            await self._noticer.add(signs, before.root, before.branch, before.target, away=before.away)
        self._noticer.begin_look(signs)
        followed.urgent.clear()
        carried = await self._carrier.carry(worktree_id)
        if not (record := self._worktrees.record(worktree_id)):
            self._let_go(followed)
            return
        if not before or before.branch != record.branch:  # the next look has the new name noticed
            signs.stirred.set()
        if not (record.whole and before and before.whole):
            return
        if record.away:
            followed.undelivered.set()
            project = Git.at_top(record.root)
            carried.diverged = carried.diverged or await self._travel.incoming(project, worktree_id, record.branch)
        basis = (carried, record.branch)
        if not signs.edited and basis == followed.basis:
            return
        await self._noticer.watch_files(signs)
        unchanged = not signs.edited and followed.basis and followed.said and followed.said.status.commit == carried.tip
        signs.edited = False
        followed.basis = None
        followed.changed.set()
        files = followed.files if unchanged else None
        on_branch = carried.current_branch == record.branch
        draft = await draft_at(
            self._worktrees, worktree_id, record, carried.tip, carried.onto, on_branch=on_branch, files=files
        )
        standing = await self._read(draft, record, carried)
        followed.basis, followed.files = basis, draft.files
        if standing != followed.said:
            followed.said = standing
            self._report(worktree_id, standing)

    async def _read(self, draft: Draft, record: Record, carried: Carried) -> Standing:
        git = draft.git
        found, ahead = await compare(git, draft.against, draft.base, draft.tip, draft.tree)
        status = WorkStatus(
            commit=draft.tip,
            file_count=found.file_count,
            added=sum(file.added for file in found.files),
            removed=sum(file.removed for file in found.files),
            uncommitted=draft.files.uncommitted,
            ahead=ahead,
            behind=found.behind,
            conflicts=found.conflicts[:_MOST_CONFLICTS],
            operation=operation_in((await GitFolders.of(git)).own),
            diverged=bool(carried.diverged),
            warnings=map(valid_text, filter(None, (carried.refusal, *carried.warnings, *carried.target_warnings))),
        )
        on_branch = carried.current_branch == record.branch
        if not (on_branch or status.operation):
            status.warnings.append(f"Its folder is no longer on {record.branch}. Bring the work back to that branch.")
        standing = Standing(status=status, branch=valid_text(record.branch))
        if draft.stacked:  # its target's news is the concern of the one below
            return standing
        standing.target_tip = draft.onto
        at_rest = on_branch and not (status.uncommitted or status.operation or status.diverged)
        # Changes on top of the target are not in it, and a branch that is still where it began has no work.
        unmerged = (status.file_count and not status.behind) or (not ahead and draft.tip == record.fork_point)
        if at_rest and not unmerged and await has_all_work(git, draft.onto, record.branch, record.fork_point):
            standing.merged_in = draft.onto
        return standing

    def _report(self, worktree_id: str, standing: Standing) -> None:
        self._spool.put(Event(job_report=JobReport(worktree_id=worktree_id, standing=standing)))
