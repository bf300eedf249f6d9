"""The tools for the person's inbox: todos, reports, questions, and what they have shared or written."""

import asyncio
import time
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, UnsetType

from truss_agent.features.tools.caller import POLL_SECONDS, WAIT_SECONDS, Caller
from truss_agent.features.tools.tool import Id, Tool, given, paged
from truss_api.answers import describe_answer
from truss_api.enums import value_of
from truss_api.errors import Reason, TrussError
from truss_api.todos import describe_deadline, describe_todo
from truss_api.v1 import approval_pb2 as approvals
from truss_api.v1 import feed_pb2 as feed
from truss_api.v1 import practice_pb2 as practices
from truss_api.v1 import todo_pb2 as todos

_PAGE = 50


class _TodoFields(Tool, kw_only=True):
    notes: str | UnsetType = UNSET
    priority: Literal["low", "normal", "high", "urgent"] | UnsetType = UNSET
    deadline: Annotated[str, Meta(description='Such as "2027-01-05" or "tomorrow 5pm"')] | UnsetType = UNSET
    labels: list[str] | UnsetType = UNSET
    subtasks: list[str] | UnsetType = UNSET
    fields: Annotated[dict[str, str], Meta(description="Any other facts, by name")] | UnsetType = UNSET

    def change(self, **more: Any) -> todos.TodoChange:
        change = todos.TodoChange(notes=given(self.notes), deadline=given(self.deadline), **more)
        change.priority = value_of(todos.Priority, given(self.priority))
        change.fields.update(given(self.fields) or {})
        if self.labels is not UNSET:
            change.labels.CopyFrom(todos.TodoChange.Labels(values=self.labels))
        if self.subtasks is not UNSET:
            change.subtasks.CopyFrom(todos.TodoChange.Subtasks(values=[todos.Subtask(text=t) for t in self.subtasks]))
        return change


class FileTodo(_TodoFields, kw_only=True):
    """File something that the user has to do, such as to add a key or to decide later. Not for your own plan."""

    title: str

    async def run(self, hub: Caller) -> str:
        todo = (await hub(todos.CreateTodoRequest(change=self.change(title=self.title)), todos.CreateTodoResponse)).todo
        due = describe_deadline(todo.deadline)
        return f"Filed the todo {todo.id}{f', due {due}' if due else ''}."


class UpdateTodo(_TodoFields, kw_only=True):
    """Change a todo; give only what changes. A change to one that you did not file waits for the user's approval."""

    id: Id
    title: str | UnsetType = UNSET
    status: Literal["open", "doing", "done", "dropped"] | UnsetType = UNSET
    subtasks: Annotated[list[str], Meta(description="Replaces them all; prefer added_subtasks")] | UnsetType = UNSET
    added_subtasks: list[str] | UnsetType = UNSET
    finished_subtasks: list[str] | UnsetType = UNSET

    async def run(self, hub: Caller) -> str:
        status = value_of(todos.TodoStatus, given(self.status))
        change = self.change(title=given(self.title), status=status, finished_subtasks=given(self.finished_subtasks))
        change.subtasks.values.extend(todos.Subtask(text=text) for text in given(self.added_subtasks) or ())
        if self.subtasks is UNSET:
            change.seen.subtasks.SetInParent()
        done = await hub(todos.UpdateTodoRequest(todo_id=self.id, change=change), todos.UpdateTodoResponse)
        if done.approval_id:
            return "That todo is not yours, so the user has been asked. It changes if they allow it; do not ask again."
        return describe_todo(done.todo)


class ListTodos(Tool):
    """List the user's open todos in this project."""

    reads_only = True
    include_closed: bool = False
    page: str = ""

    async def run(self, hub: Caller) -> str:
        request = todos.ListTodosRequest(page_size=_PAGE, page_token=self.page, include_closed=self.include_closed)
        listed = await hub(request, todos.ListTodosResponse)
        return paged([describe_todo(todo) for todo in listed.todos] or ["There are none."], listed.next_page_token)


class PostReport(Tool):
    """Put a report in the user's inbox: a finding or a result that they should see without opening this chat."""

    title: str
    text: Annotated[str, Meta(description="Markdown")] = ""

    async def run(self, hub: Caller) -> str:
        await hub(feed.PostReportRequest(title=self.title, text=self.text), feed.PostReportResponse)
        return "Posted."


class AskUser(Tool):
    """Ask the user about a decision that is theirs, and wait a while for the answer."""

    question: str = ""
    choices: Annotated[list[str], Meta(description="They may also answer in their own words")] | UnsetType = UNSET
    waiting_for: Annotated[str, Meta(description="In place of a question: the id of one to wait for again")] = ""

    async def run(self, hub: Caller) -> str:
        if not (approval_id := self.waiting_for):
            request = approvals.AskQuestionRequest(text=self.question, choices=given(self.choices))
            approval_id = (await hub(request, approvals.AskQuestionResponse)).approval.id
        end = time.monotonic() + WAIT_SECONDS
        while True:
            approval = (
                await hub(approvals.GetApprovalRequest(approval_id=approval_id), approvals.GetApprovalResponse)
            ).approval
            if approval.HasField("answer"):
                await hub(approvals.TakeAnswerRequest(approval_id=approval.id), approvals.TakeAnswerResponse)
                return describe_answer(approval.answer)
            if approval.state != approvals.APPROVAL_STATE_OPEN:
                raise TrussError(Reason.APPROVAL_CLOSED, "The question has lapsed. Ask it again if it still matters.")
            if time.monotonic() > end:
                advice = f'No answer yet. Call ask_user with waiting_for="{approval.id}" to wait again.'
                if approval.session_id:
                    advice += " Or end your turn, and the answer comes as your next message."
                return advice
            await asyncio.sleep(POLL_SECONDS)


class ReadShared(Tool):
    """Read the inbox entries and todos that the user has shared with this chat, newest first."""

    reads_only = True
    page: str = ""

    async def run(self, hub: Caller) -> str:
        listed = await hub(feed.ListSharesRequest(page_size=10, page_token=self.page), feed.ListSharesResponse)
        return paged([share.text for share in listed.shares] or ["Nothing was shared."], listed.next_page_token)


class ReadPractices(Tool):
    """Read the user's standing instructions for this folder (their TRUSS.md files) as they are now."""

    reads_only = True

    async def run(self, hub: Caller) -> str:
        found = await hub(practices.GetPracticesRequest(folder=hub.folder), practices.GetPracticesResponse)
        return found.text or "The user has written none."
