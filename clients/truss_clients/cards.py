"""One card, from its run to its merge."""

from typing import Literal, Unpack

from truss_api.enums import value_of
from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.v1.common_pb2 import FilePatch
from truss_api.v1.sandbox_pb2 import SandboxLevel
from truss_api.v1.session_pb2 import ApprovalMode
from truss_api.v1.task_pb2 import Task
from truss_clients.card_lines import describe
from truss_clients.client import Client
from truss_clients.literal import literal_line
from truss_clients.merging import MergeChoices, refuse_failed_job, request_fields, waits_on_forge
from truss_clients.queries import get_task, get_work
from truss_clients.reading import Reader
from truss_clients.waiting import Followed, Listener

_READY = (pb.TASK_STATE_REVIEW, pb.TASK_STATE_COMPLETE)
_NOT_STARTED = (pb.TASK_STATE_BACKLOG, pb.TASK_STATE_PLANNED)
_RESTING = (*_READY, *_NOT_STARTED, pb.TASK_STATE_BLOCKED, pb.TASK_STATE_DROPPED)
_MERGING = (pb.TASK_STATE_MERGE_QUEUED, pb.TASK_STATE_MERGING, pb.TASK_STATE_LANDING)
_FAILURE_CHARACTERS = 600


class Card(Followed):
    def __init__(self, client: Client, task: Task, on_news: Listener | None = None) -> None:
        super().__init__(client, on_news)
        # As last read.
        self.task = task

    async def refresh(self) -> None:
        self.task = await get_task(self._client, self.task.id)

    async def describe(self) -> str:
        return describe(self.task)

    async def run(
        self,
        harness: str,
        *,
        model: str = "",
        host: str = "",
        approve: Literal["ask", "all", "none"] = "ask",
        sandbox: Literal["off", "files", "network"] | None = None,
        draft_pull: bool = False,
    ) -> None:
        """Dispatches it, and returns. With `draft_pull` it ends in a draft pull request."""
        request = rpc.DispatchTaskRequest(task_id=self.task.id, harness=harness, model=model, host_id=host)
        request.draft_pull = draft_pull
        request.approval_mode = value_of(ApprovalMode, approve)
        request.sandbox = value_of(SandboxLevel, sandbox)
        self.task = (await self._client.call(self._client.tasks.DispatchTask, request)).task

    async def wait(self, timeout: float | None = None) -> Task:
        """Until nothing more can happen to it without a person. Raises unless it is then ready, or merged.

        One that was to end in a draft pull request is not ready if that push failed.
        """
        was_checking = self.task.state == pb.TASK_STATE_VERIFYING

        def rests() -> bool:
            if self.task.state == pb.TASK_STATE_RACING:
                return not self.task.race.at_work
            if self.task.pushing:
                return False
            return self.task.state in _RESTING or (was_checking and self.task.state == pb.TASK_STATE_EXTERNAL)

        await self.until(rests, timeout)
        task = self.task
        if task.state == pb.TASK_STATE_REVIEW and task.dispatch.draft_pull:
            await self._require_pushed()
        if task.state in _READY or (task.state == pb.TASK_STATE_RACING and task.race.ready):
            return task
        if task.state in _NOT_STARTED:
            hint = f"It is not running: start it with `trussctl task run {task.id[:8]} -H NAME`."
            raise TrussError(Reason.MOVE_REFUSED, f"{describe(task)} {hint}")
        raise TrussError(Reason.MOVE_REFUSED, describe(task))

    async def _require_pushed(self) -> None:
        work = await get_work(self._client, self.task.id)
        if work.failure.of_push:
            why = literal_line(" ".join(work.failure.text.split())[:_FAILURE_CHARACTERS])
            advice = f"Try again with `trussctl worktree pr {work.id[:8]} --draft`."
            raise TrussError(Reason.MOVE_REFUSED, f"It passed its checks, but did not end in its draft. {why} {advice}")

    async def diff(self) -> list[FilePatch]:
        """What its last checked commit changes."""
        return (await (await self.reader()).diff()).patches

    async def reader(self) -> Reader:
        """For where to look in that diff, what is new in it, and which files have been read."""
        if not self.task.verification.commit:
            advice = f"`trussctl worktree diff {self.task.id[:8]}` shows its folder as it is."
            raise TrussError(
                Reason.NOT_FOUND, f"The card has not been checked yet, so it has no commit to show. {advice}"
            )
        work = await get_work(self._client, self.task.id)
        work.verification.CopyFrom(self.task.verification)
        return Reader(self._client, work, checked=True)

    async def send_back(self, note: str = "", *, merge_target: bool = False) -> None:
        request = rpc.SendTaskBackRequest(task_id=self.task.id, note=note, merge_target=merge_target)
        self.task = (await self._client.call(self._client.tasks.SendTaskBack, request)).task

    async def merge(self, commit: str = "", *, detach: bool = False, **choices: Unpack[MergeChoices]) -> Task:
        """Lands `commit`, or else the one that was ready when it was last read. Raises unless it is then merged.

        With `detach`, a merge that waits on the forge is left to.
        """
        commit = commit or self.task.verification.commit
        request = rpc.CompleteTaskRequest(task_id=self.task.id, commit=commit, **request_fields(choices))
        self.task = (await self._client.call(self._client.tasks.CompleteTask, request)).task

        def is_over() -> bool:
            if not detach:
                refuse_failed_job(self.task.merge, self.task.pull, self.task.id)
            return self.task.state not in _MERGING and (detach or not waits_on_forge(self.task.merge))

        await self.until(is_over)
        task = self.task
        if task.state == pb.TASK_STATE_COMPLETE or waits_on_forge(task.merge):
            return task
        why = " ".join((task.merge.failure or describe(task)).split())[:_FAILURE_CHARACTERS]
        if task.HasField("job"):
            why += f" It is being checked again: see `trussctl task wait {task.id[:8]}`."
        elif task.merge.conflicts:
            why += f" Have its agent resolve that with `trussctl task send-back {task.id[:8]} --merge-target`."
        raise TrussError(Reason.MOVE_REFUSED, f"Not merged. {why}")
