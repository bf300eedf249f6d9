"""The window: a bar of views, the one that is shown, and the state of the link."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from rich.theme import Theme as RichTheme
from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Footer, Static

from truss_api.v1 import session_pb2, token_pb2, watch_pb2
from truss_api.v1.feed_pb2 import GetFeedCountsRequest
from truss_api.v1.hub_pb2 import GetStatusRequest
from truss_clients.client import Client
from truss_clients.endpoint import Endpoint
from truss_clients.literal import literal_line
from truss_clients.tui.chat import slash
from truss_clients.tui.palette import Commands
from truss_clients.tui.parts import Window
from truss_clients.tui.starting import new_session
from truss_clients.tui.store import Store
from truss_clients.tui.theme import ansi_theme, ui_theme
from truss_clients.tui.view import Page, View
from truss_clients.tui.views.board import Board
from truss_clients.tui.views.chats import Chats
from truss_clients.tui.views.hosts import Hosts
from truss_clients.tui.views.inbox import Inbox
from truss_clients.tui.views.keys import KeyHelp
from truss_clients.tui.views.search import Search
from truss_clients.tui.views.todos import Todos

_NAMES = ("chats", "inbox", "todos", "board", "hosts", "search")
_MARKDOWN = RichTheme({"markdown.code": "cyan", "markdown.block_quote": "italic", "markdown.link_url": "blue"})


class TrussApp(App[None]):
    TITLE = "Truss"
    CSS_PATH = "app.tcss"
    COMMANDS: ClassVar = {Commands}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f1", "help", "Keys"),
        Binding("ctrl+n", "new_chat", "New"),
        Binding("ctrl+l", "next_waiting", "The next chat that waits", show=False),
        *(
            Binding(f"f{n + 1},alt+{n}", f"show('{name}')", name, show=False, priority=True)
            for n, name in enumerate(_NAMES, 1)
        ),
    ]

    def __init__(self, endpoint: Endpoint, session_id: str = "") -> None:
        super().__init__()
        self.client = Client(endpoint, on_link=self._on_link)
        self.store = Store(self.client, self._on_change)
        self.chats = Chats()
        self.views: dict[str, View] = {
            view.id or "": view for view in (self.chats, Inbox(), Todos(), Board(), Hosts(), Search())
        }
        self.drafts: dict[str, str] = {}
        self.is_operator = False
        self.banner = Static(id="banner")
        self._bar = Static(id="bar")
        self._first_session = session_id
        self._linked = True
        self._counts: dict[str, int] = {}
        self.animation_level = "none"
        self.ansi_theme_dark, self.ansi_theme_light = ansi_theme(dark=True), ansi_theme(dark=False)
        self.console.push_theme(_MARKDOWN)
        for dark in (False, True):
            self.register_theme(ui_theme(dark=dark))
        self.theme = "truss-dark"

    @property
    def current_session(self) -> session_pb2.Session | None:
        return self.chats.session

    @property
    def is_reading_chats(self) -> bool:
        return self.app_focus and self.chats.display

    def compose(self) -> ComposeResult:
        yield self._bar
        yield self.banner
        yield from self.views.values()
        yield Footer(compact=True)

    async def on_mount(self) -> None:
        async def learn_role() -> None:
            caller = (await self.client.call(self.client.hub.GetStatus, GetStatusRequest())).caller
            self.is_operator = caller.role == token_pb2.ROLE_OPERATOR

        self.attempt(learn_role)
        self.run_worker(self.store.run())
        self.action_show("chats")
        if self._first_session:
            await self.open_chat(self._first_session)

    async def on_unmount(self) -> None:
        await self.client.channel.close(None)

    def attempt(self, work: Callable[[], Awaitable[object]], only: str = "") -> None:
        """As a widget's `attempt`, for work that must outlive the widget."""
        self.chats.attempt(work, only)

    async def open_chat(self, session_id: str, *, beside: bool = False, item_id: str = "") -> None:
        self.action_show("chats")
        await self.chats.open(session_id, beside=beside, item_id=item_id)

    def close_chat(self, pane: Widget) -> None:
        self.call_later(self.chats.close, pane)

    def get_system_commands(self, screen: Screen[object]) -> Iterator[SystemCommand]:
        """What the palette lists: views, the open chat's commands, and every chat by its title."""
        yield SystemCommand("New chat", "", self.action_new_chat)
        for name in self.views:
            yield SystemCommand(f"Show {name}", "", partial(self.action_show, name))
        yield SystemCommand("Switch between light and dark", "", self.action_toggle_dark)
        yield SystemCommand("Keys", "", self.action_help)
        yield SystemCommand("Quit", "", self.exit)
        if pane := self.chats.pane:
            for name, command in slash.COMMANDS.items():
                if name not in ("new", "help", "quit", "attach"):
                    yield SystemCommand(f"{command.meaning} (/{name})", "", partial(pane.run_command, name))
        for session in sorted(self.store.sessions.values(), key=lambda each: -each.activity_time.seconds):
            title = literal_line(f"Chat: {session.title or session.id}")
            yield SystemCommand(title, "", partial(self.open_chat, session.id))

    def action_show(self, name: str) -> None:
        while len(self.screen_stack) > 1:
            self.pop_screen()
        for each, view in self.views.items():
            view.display = each == name
        self.views[name].reload()
        self.views[name].take_focus()
        self._draw_bar()

    def action_new_chat(self) -> None:
        async def start() -> None:
            if session := await new_session(self.chats, self.chats.session):
                await self.open_chat(session.id)

        self.attempt(start, only="new")

    async def action_open_beside(self) -> None:
        if session := self.chats.sessions.current:
            await self.open_chat(session.id, beside=True)

    async def action_next_waiting(self) -> None:
        here = self.chats.pane and self.chats.pane.session_id
        waiting = sorted(self._waiting(), key=lambda session_id: (session_id <= (here or ""), session_id))
        if waiting:
            await self.open_chat(waiting[0])
        else:
            self.chats.say("No chat waits for you.")

    def action_help(self) -> None:
        self.push_screen(Page(KeyHelp()))

    def action_toggle_dark(self) -> None:
        self.theme = "truss-light" if self.current_theme.dark else "truss-dark"
        self._on_change({watch_pb2.TOPIC_SESSIONS})

    def _waiting(self) -> list[str]:
        return [each.id for each in self.store.sessions.values() if each.state == session_pb2.SESSION_STATE_WAITING]

    def _on_link(self, linked: bool) -> None:
        self._linked = linked
        self._draw_bar()

    def _on_change(self, topics: set[int]) -> None:
        async def count() -> None:
            counts = await self.client.call(self.client.feed.GetFeedCounts, GetFeedCountsRequest())
            self._counts = {"inbox": counts.unread, "todos": counts.todos}
            self._draw_bar()

        if not self.is_running:
            return
        for view in (*self.views.values(), *(each.view for each in self.screen_stack if isinstance(each, Page))):
            view.hear(topics)
        if topics & {watch_pb2.TOPIC_FEED, watch_pb2.TOPIC_TODOS}:
            self.attempt(count, only="counts")
        self._draw_bar()

    def _draw_bar(self) -> None:
        tabs = [Content.styled(" Truss", "bold $accent")]
        for number, (name, view) in enumerate(self.views.items(), 2):
            count = len(self._waiting()) if view is self.chats else self._counts.get(name)
            title = (name.capitalize(), "bold underline" if view.display else "")
            tab = Content.assemble((f"F{number} ", "$faint"), title, (f" {count}" if count else "", "bold $warning"))
            tabs.append(tab.stylize(f"@click=app.show('{name}')"))
        self._bar.update(Content("  ").join(tabs), layout=False)
        offline = "" if self._linked else "Offline: the hub does not answer. What you send waits for it."
        trouble = self.store.failure or offline or " ".join(self.store.problems)
        if self.banner.display != bool(trouble) or trouble:
            self.banner.display = bool(trouble)
            self.banner.update(Content(literal_line(trouble)))


if TYPE_CHECKING:
    _window: type[Window] = TrussApp  # Has mypy check what widgets take on trust.
