"""Sessions by project, beside one or two open chats."""

from collections import defaultdict
from collections.abc import Iterator
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import OptionList, Static

from truss_api.v1 import watch_pb2
from truss_api.v1.session_pb2 import Session
from truss_clients.project_names import project_names
from truss_clients.tui.chat import slash
from truss_clients.tui.chat.pane import ChatPane
from truss_clients.tui.chat.status import session_mark
from truss_clients.tui.drawing import FAINT, label, row
from truss_clients.tui.parts import RowList
from truss_clients.tui.view import View
from truss_clients.tui.work_status import work_state

# With less room for each chat than this, the list shows only while it has the focus.
_CHAT_COLUMNS = 70
_LIST_COLUMNS = 30
_MOST_IN_A_PROJECT = 50


class SessionList(RowList[Session]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "app.open_beside", "Open beside"),
        Binding("n", "app.new_chat", "New chat", show=False),
    ]


class Chats(View):
    TOPICS = (watch_pb2.TOPIC_SESSIONS, watch_pb2.TOPIC_WORK, watch_pb2.TOPIC_PROJECTS, watch_pb2.TOPIC_HOSTS)
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+o", "list", "Chats")]

    def __init__(self) -> None:
        super().__init__(id="chats")
        self.sessions = SessionList()
        self.panes: list[ChatPane] = []
        # The one that last had the focus.
        self.pane: ChatPane | None = None
        self._welcome = Static("Choose a chat, or start one with Ctrl-N.\nF1 lists the keys.", classes="welcome")

    @property
    def session(self) -> Session | None:
        return self.pane.session if self.pane and self.pane.session.host_id else None

    def compose(self) -> ComposeResult:
        yield self.sessions
        yield self._welcome

    async def load(self) -> None:
        self.sessions.show(self._rows(), "No chats yet.")
        for pane in self.panes:
            pane.draw_status()

    def take_focus(self) -> None:
        self.pane.take_focus() if self.pane else self.action_list()

    async def open(self, session_id: str, *, beside: bool, item_id: str = "") -> None:
        pane = next((each for each in self.panes if each.session_id == session_id), None)
        if pane is None or item_id:
            others = [each for each in self.panes if each is not self.pane]
            replaced = pane or (next(iter(others), None) if beside else self.pane)
            pane = ChatPane(session_id, slash.COMMANDS, item_id)
            await self.mount(pane, after=replaced)
            self.panes = [each for each in self.query(ChatPane) if each is not replaced]
            if replaced:
                await replaced.remove()
        self.pane = pane
        self.sessions.choose(session_id)
        pane.take_focus()
        self._fit()

    async def close(self, pane: ChatPane) -> None:
        if pane in self.panes:
            self.panes.remove(pane)
            self.pane = next(iter(self.panes), None)
            await pane.remove()
            self._fit()
            self.take_focus()

    def action_list(self) -> None:
        if self.sessions.has_focus and self.pane:
            self.pane.take_focus()
        else:
            self.sessions.display = True
            self.sessions.focus()

    async def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_list is self.sessions and (session := self.sessions.current):
            await self.open(session.id, beside=False)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        self.pane = next((pane for pane in self.panes if pane in event.widget.ancestors), self.pane)
        self._fit()

    def on_resize(self) -> None:
        self._fit()

    def _fit(self) -> None:
        roomy = self.size.width >= _LIST_COLUMNS + _CHAT_COLUMNS * len(self.panes)
        self.sessions.display = roomy or not self.panes or self.sessions.has_focus
        self._welcome.display = not self.panes

    def _rows(self) -> Iterator[Text | tuple[str, Text, Session]]:
        """The newest first, by when each was made, so that rows do not move while agents work."""
        by_project = defaultdict(list)
        for session in sorted(self.store.sessions.values(), key=lambda each: -each.create_time.ToNanoseconds()):
            if not session.archived:
                by_project[session.project_id].append(session)
        names = project_names(self.store.projects.values(), self.store.hosts)
        for project_id, sessions in by_project.items():
            yield label(names.get(project_id, ""), "bold")
            for index, session in enumerate(sessions):
                if index < _MOST_IN_A_PROJECT or session.active_turn_id:
                    yield session.id, row(session_mark(session), session.title or "New chat"), session
                    if work := self.store.worktrees.get(session.worktree_id):
                        yield row(" ", work_state(work))
            if len(sessions) > _MOST_IN_A_PROJECT:
                yield label("  Ctrl-P finds older ones", FAINT)
