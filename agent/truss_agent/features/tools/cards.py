"""The tools for the board. None sets a card's checks, approves or merges."""

import asyncio
import time
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, UnsetType

from truss_agent.features.tools.caller import POLL_SECONDS, WAIT_SECONDS, Caller
from truss_agent.features.tools.tool import Id, Tool, given, paged
from truss_api.enums import value_of, word
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.wording import card_title

_UNMERGED = [state for state in pb.TaskState.values() if state not in (0, pb.TASK_STATE_COMPLETE)]


def describe_card(task: pb.Task) -> str:
    title = card_title(task, for_agents=True)
    return f"{task.id} [{word(pb.TaskState, task.state)}] {title}. {task.reason or task.note}".strip()


class ListCards(Tool):
    """List the unmerged cards on this project's board, or give an id to read one card whole."""

    reads_only = True
    id: str = ""
    page: str = ""

    async def run(self, hub: Caller) -> str:
        if self.id:
            found = await hub(rpc.GetTaskRequest(task_id=self.id), rpc.GetTaskResponse)
            return f"{describe_card(found.task)}\n\n{found.handoff}"
        request = rpc.ListTasksRequest(page_size=100, page_token=self.page, filter=rpc.TaskFilter(states=_UNMERGED))
        listed = await hub(request, rpc.ListTasksResponse)
        return paged(list(map(describe_card, listed.tasks)) or ["There are none."], listed.next_page_token, "\n")


class _CardFields(Tool, kw_only=True):
    goal: Annotated[str, Meta(description="All that an agent with no other context needs")] | UnsetType = UNSET
    completion_criteria: str | UnsetType = UNSET
    labels: list[str] | UnsetType = UNSET
    risk: Literal["low", "medium", "high", "critical"] | UnsetType = UNSET
    after: Annotated[list[str], Meta(description="Ids of cards to merge first. Managers only")] | UnsetType = UNSET

    def brief(self, before: pb.Brief) -> pb.Brief:
        for name, value in (("prompt", self.goal), ("completion_criteria", self.completion_criteria)):
            if value is not UNSET:
                setattr(before, name, value)
        return before


class FileCard(_CardFields, kw_only=True):
    """Put a card on the board, for work that an agent should do later in a branch of its own."""

    title: str
    on: Annotated[str, Meta(description="Id of an unmerged card to build on. Managers only")] = ""

    async def run(self, hub: Caller) -> str:
        draft = rpc.TaskDraft(folder=hub.folder, title=self.title, brief=self.brief(pb.Brief()), stack_on=self.on)
        draft.MergeFrom(rpc.TaskDraft(labels=given(self.labels), dependencies=given(self.after)))
        draft.risk = value_of(pb.Risk, given(self.risk))
        return describe_card((await hub(rpc.CreateTaskRequest(draft=draft), rpc.CreateTaskResponse)).task)


class UpdateCard(_CardFields, kw_only=True):
    """Change a card that you filed (a manager: any); give only what changes. Its risk can only be raised."""

    id: Id
    title: str | UnsetType = UNSET

    async def run(self, hub: Caller) -> str:
        task = (await hub(rpc.GetTaskRequest(task_id=self.id), rpc.GetTaskResponse)).task
        fields: dict[str, Any] = {"title": given(self.title), "risk": value_of(pb.Risk, given(self.risk))}
        if (self.goal, self.completion_criteria) != (UNSET, UNSET):
            fields["brief"] = self.brief(task.brief)
        if self.labels is not UNSET:
            fields["labels"] = {"values": self.labels}
        if self.after:
            fields["dependencies"] = {"values": [*task.dependencies, *self.after]}
        return describe_card((await hub(rpc.UpdateTaskRequest(task_id=task.id, **fields), rpc.UpdateTaskResponse)).task)


class ReportCard(Tool):
    """Report on the card that you work on. heartbeat: say how it goes. verify: run its checks now.

    blocked: hand it to the user, saying why. done: leave a summary for the reviewer, then end your turn.
    """

    action: Literal["heartbeat", "verify", "blocked", "done"]
    text: str = ""
    id: Annotated[str, Meta(description="Leave out for your own")] = ""

    async def run(self, hub: Caller) -> str:
        request = rpc.ReportTaskRequest(task_id=self.id, kind=value_of(rpc.ReportKind, self.action), text=self.text)
        task = asked = (await hub(request, rpc.ReportTaskResponse)).task
        if self.action != "verify":
            return describe_card(task)
        end = time.monotonic() + WAIT_SECONDS
        while task.job.id == asked.job.id and time.monotonic() < end:
            await asyncio.sleep(POLL_SECONDS)
            task = (await hub(rpc.GetTaskRequest(task_id=task.id), rpc.GetTaskResponse)).task
        checked = task.verification
        if checked.job_id != asked.job.id:
            return "The checks take longer than a tool may wait. Run `trussctl agent verify`, or end your turn."
        return checked.failure or ("Every check passed." if checked.checks else "The card has no checks.")
