"""Things for the person to do."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static
from tzlocal import get_localzone_name

from truss_api.enums import word
from truss_api.todos import describe_deadline, describe_todo
from truss_api.v1 import todo_pb2 as pb
from truss_api.v1 import watch_pb2
from truss_api.v1.feed_pb2 import ShareWithAgentRequest
from truss_clients.tui.choosing import choose_session
from truss_clients.tui.dialogs import Form, Pick
from truss_clients.tui.drawing import FAINT, Prose, row
from truss_clients.tui.parts import RowList
from truss_clients.tui.view import View

_MARKS: dict[int, str] = {pb.TODO_STATUS_DOING: "[>]", pb.TODO_STATUS_DONE: "[x]", pb.TODO_STATUS_DROPPED: "[-]"}
_TONES: dict[int, str] = {pb.PRIORITY_URGENT: "red", pb.PRIORITY_HIGH: "yellow"}


class Todos(View):
    TOPICS = (watch_pb2.TOPIC_TODOS,)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "write(False)", "Add"),
        Binding("e", "write(True)", "Edit"),
        Binding("space,x", "done", "Done", key_display="x"),
        Binding("p", "priority", "Priority"),
        Binding("g", "share", "Share to agent"),
        Binding("v", "closed", "Closed too"),
    ]

    def __init__(self) -> None:
        super().__init__(id="todos")
        self.todos, self._text = RowList[pb.Todo](), Static()
        self._closed_too = False

    def compose(self) -> ComposeResult:
        yield self.todos
        yield VerticalScroll(self._text, classes="detail")

    async def load(self) -> None:
        request = pb.ListTodosRequest(include_closed=self._closed_too)
        todos = await self.client.rows(self.client.todos.ListTodos, request, lambda page: page.todos)
        todos.sort(key=lambda each: (each.status >= pb.TODO_STATUS_DONE, -each.priority, each.deadline.date or "z"))
        rows = []
        for todo in todos:
            priority = (word(pb.Priority, todo.priority).ljust(6), _TONES.get(todo.priority, FAINT))
            rows.append(
                (todo.id, row(_MARKS.get(todo.status, "[ ]"), priority, todo.title, (todo.deadline.date, FAINT)), todo)
            )
        self.todos.show(rows, "Nothing to do. `a` adds a todo, and agents can file them.")
        self.on_option_list_option_highlighted()

    def on_option_list_option_highlighted(self) -> None:
        self._text.update(Prose(describe_todo(todo) if (todo := self.todos.current) else ""))

    def action_closed(self) -> None:
        self._closed_too = not self._closed_too
        self.reload()

    def action_done(self) -> None:
        if todo := self.todos.current:
            status = pb.TODO_STATUS_OPEN if todo.status >= pb.TODO_STATUS_DONE else pb.TODO_STATUS_DONE
            self.attempt(lambda: self._save(todo, pb.TodoChange(status=status)))

    def action_write(self, existing: bool) -> None:
        todo = (existing and self.todos.current) or pb.Todo()

        fields = {"Title": todo.title, "Deadline, such as friday 5pm": describe_deadline(todo.deadline)}

        async def save(texts: list[str]) -> None:
            """Only what was touched, so that a change made elsewhere meanwhile is kept."""
            title, deadline = (None if new == old else new for new, old in zip(texts, fields.values(), strict=True))
            await self._save(todo, pb.TodoChange(title=title, deadline=deadline, time_zone=get_localzone_name()))

        self.app.push_screen(Form("Edit the todo" if todo.id else "New todo", fields, save))

    def action_priority(self) -> None:
        async def choose() -> None:
            choices = [(word(pb.Priority, each), each) for each in reversed(pb.Priority.values()) if each]
            if (todo := self.todos.current) and (priority := await self.ask(Pick("Priority", choices))):
                await self._save(todo, pb.TodoChange(priority=priority))

        self.attempt(choose)

    def action_share(self) -> None:
        async def share() -> None:
            if (todo := self.todos.current) and (session := await choose_session(self, "Share it with")):
                request = ShareWithAgentRequest(session_id=session.id, todo_id=todo.id)
                await self.client.call(self.client.feed.ShareWithAgent, request)
                await self.truss.open_chat(session.id)

        self.attempt(share)

    async def _save(self, todo: pb.Todo, change: pb.TodoChange) -> None:
        if todo.id:
            await self.client.call(self.client.todos.UpdateTodo, pb.UpdateTodoRequest(todo_id=todo.id, change=change))
        else:
            await self.client.call(self.client.todos.CreateTodo, pb.CreateTodoRequest(change=change))
