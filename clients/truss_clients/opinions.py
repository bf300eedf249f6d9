"""Asking an agent to review a worktree or to compare a race's attempts, and waiting for that."""

from abc import abstractmethod

from truss_api.errors import Reason, TrussError
from truss_api.v1 import opinion_service_pb2 as rpc
from truss_api.v1.comment_pb2 import Comment, DeleteCommentRequest, ListCommentsRequest
from truss_api.v1.opinion_pb2 import Opinion
from truss_api.v1.session_pb2 import SESSION_STATE_WAITING
from truss_api.v1.work_pb2 import WORK_STATE_PREPARING, WORK_STATE_PUSHING, WORK_STATE_SYNCING
from truss_clients.client import Client
from truss_clients.host_words import absence
from truss_clients.literal import literal, literal_line
from truss_clients.opinion_lines import by_severity, is_working, opinion_line
from truss_clients.queries import get_session, get_task, get_work, hosts_by_id
from truss_clients.waiting import Followed, Listener
from truss_clients.worktrees import Worktree

_CHANGING = (WORK_STATE_PREPARING, WORK_STATE_SYNCING, WORK_STATE_PUSHING)


class _Asked(Followed):
    def __init__(self, client: Client, subject_id: str, on_news: Listener | None = None) -> None:
        super().__init__(client, on_news)
        self.id = subject_id
        # These are as last read.
        self.opinion = Opinion()
        self._progress = self._host_id = ""

    async def ask(self, harness: str = "", model: str = "", *, timeout: float | None = None) -> Opinion:
        """Waits, and raises unless it is done. With no harness it takes `review` of `truss.toml`."""
        asked = await self._begin(harness, model)
        while is_working(asked) and harness and (asked.harness != harness or model not in ("", asked.model)):
            await self._outlast(asked, timeout)  # another is at work on the same commit
            asked = await self._begin(harness, model)
        await self._outlast(asked, timeout)
        if self.opinion.number != asked.number:
            raise TrussError(Reason.CHANGED_MEANWHILE, "Another opinion was asked for meanwhile, and took its place.")
        if self.opinion.failure:
            sentence, _, output = self.opinion.failure.partition("\n")
            if output.strip():
                self._tell(literal(output.strip("\n")))
            advice = (
                f"`trussctl worktree findings {self.id[:8]}` has what it filed." if self.opinion.finding_count else ""
            )
            raise TrussError(Reason.MOVE_REFUSED, f"{literal_line(sentence)}\n{advice}".strip())
        return self.opinion

    async def stop(self) -> None:
        await self.refresh()
        await self._client.call(self._client.opinions.StopOpinion, rpc.StopOpinionRequest(worktree_id=self.id))

    async def describe(self) -> str:
        client, chat_id = self._client, self.opinion.session_id
        try:
            chat = await get_session(client, chat_id) if chat_id else None
        except TrussError as error:
            if error.reason != Reason.NOT_FOUND:  # it was deleted just now
                raise
            chat = None
        host = (await hosts_by_id(client)).get(chat.host_id if chat else self._host_id)
        obstacle = ""
        if host and not host.online:
            obstacle = f"Host {host.name} {absence(host)}; this waits for it."
        elif chat and chat.state == SESSION_STATE_WAITING:
            obstacle = chat.held_by or "It waits for your answer: see `trussctl approval list`."
        return literal_line(f"{self._progress} {obstacle}".strip())

    @abstractmethod
    async def _begin(self, harness: str, model: str) -> Opinion: ...

    async def _outlast(self, asked: Opinion, timeout: float | None) -> None:
        await self.refresh()
        await self.until(lambda: self.opinion.number != asked.number or not is_working(self.opinion), timeout)


class SecondOpinion(_Asked):
    """Of the worktree that has this id, or whose chat or card has."""

    async def refresh(self) -> None:
        work = await get_work(self._client, self.id)
        self.id, self.opinion = work.id, work.opinion
        self._progress, self._host_id = opinion_line(work), work.host_id

    async def findings(self) -> list[Comment]:
        """Those of earlier opinions too, which a reviewer does not repeat. The gravest come first."""
        client, request = self._client, ListCommentsRequest(worktree_id=self.id)
        return by_severity(await client.rows(client.comments.ListComments, request, lambda page: page.comments))

    async def keep(self, finding: Comment) -> None:
        await self._client.call(self._client.opinions.KeepFinding, rpc.KeepFindingRequest(comment_id=finding.id))

    async def dismiss(self, finding: Comment) -> None:
        await self._client.call(self._client.comments.DeleteComment, DeleteCommentRequest(comment_id=finding.id))

    async def _begin(self, harness: str, model: str) -> Opinion:
        worktree = Worktree(self._client, await get_work(self._client, self.id), self._tell)
        await worktree.until(lambda: worktree.work.state not in _CHANGING)
        request = rpc.AskForOpinionRequest(worktree_id=self.id, harness=harness, model=model)
        return (await self._client.call(self._client.opinions.AskForOpinion, request)).work.opinion


class Comparison(_Asked):
    """Of the attempts at the card that has this id, or one of which has."""

    async def refresh(self) -> None:
        task = await get_task(self._client, self.id)
        if task.race_id:
            task = await get_task(self._client, task.race_id)
        self.id, self.opinion = task.id, task.race.comparison
        self._progress, self._host_id = f"{self.opinion.harness} is comparing the attempts.", task.host_id

    async def _begin(self, harness: str, model: str) -> Opinion:
        request = rpc.AskForComparisonRequest(task_id=self.id, harness=harness, model=model)
        return (await self._client.call(self._client.opinions.AskForComparison, request)).task.race.comparison
