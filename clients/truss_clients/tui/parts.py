"""What the UI's widgets have in common."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import ClassVar, Generic, Protocol, TypeVar, cast

from rich.console import RenderableType
from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.screen import Screen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from truss_api.errors import TrussError
from truss_api.v1.session_pb2 import Session
from truss_clients.client import Client
from truss_clients.lines import Line
from truss_clients.literal import literal
from truss_clients.tui.drawing import FAINT, STYLES, label
from truss_clients.tui.store import Store

T = TypeVar("T")


class Window(Protocol):
    """What a widget may ask of the app."""

    client: Client
    store: Store
    # What has been typed and not sent, in each chat and for each pull request.
    drafts: dict[str, str]
    is_operator: bool

    @property
    def current_session(self) -> Session | None: ...
    @property
    def is_reading_chats(self) -> bool: ...
    def attempt(self, work: Callable[[], Awaitable[object]], only: str = "") -> None: ...
    async def open_chat(self, session_id: str, *, beside: bool = False, item_id: str = "") -> None: ...
    def close_chat(self, pane: Widget) -> None: ...
    def action_show(self, name: str) -> None: ...
    def action_new_chat(self) -> None: ...
    def action_help(self) -> None: ...


class Part(Widget):
    @property
    def truss(self) -> Window:
        return cast(Window, self.app)

    @property
    def client(self) -> Client:
        return self.truss.client

    @property
    def store(self) -> Store:
        return self.truss.store

    def attempt(self, work: Callable[[], Awaitable[object]], only: str = "") -> None:
        """Off the message loop, so that keys go on working. It replaces any earlier work that has the same `only`."""

        async def guarded() -> None:
            try:
                await work()
            except (TrussError, OSError) as error:
                self.say(str(error), failure=True)

        self.run_worker(guarded, group=only or "attempts", exclusive=bool(only))  # type: ignore[arg-type]

    async def ask(self, dialog: Screen[T | None]) -> T | None:
        """Only inside `attempt`."""
        return await self.app.push_screen_wait(dialog)

    def say(self, text: str, *, failure: bool = False) -> None:
        self.app.notify(literal(text), severity="error" if failure else "information", markup=False)


class RowList(OptionList, Generic[T]):
    """Rows of one line each, under headings. The highlight stays with its row when they are replaced."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
    ]

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id, markup=False, compact=True)
        self._values: dict[str, T] = {}
        self._shown: list[tuple[str | None, Text]] = []

    @property
    def current(self) -> T | None:
        option = self.highlighted_option
        return self._values.get(option.id or "") if option else None

    def on_resize(self) -> None:
        self.call_after_refresh(self.scroll_to_highlight)

    def show(self, rows: Iterable[Text | tuple[str, Text, T]], if_empty: str = "") -> None:
        """A row is its key, its text and its value. Text alone is a heading."""
        given = list(rows) or [label(if_empty, FAINT)]
        self._values = {each[0]: each[2] for each in given if isinstance(each, tuple)}
        shown: list[tuple[str | None, Text]] = [each[:2] if isinstance(each, tuple) else (None, each) for each in given]
        if shown == self._shown:
            return
        self._shown, before, top = shown, self.highlighted or 0, self.scroll_y
        held = self.highlighted_option and self.highlighted_option.id
        self.set_options(Option(self._content(text), key, disabled=key is None) for key, text in shown)
        self.scroll_y = top
        places = {key: index for index, (key, _) in enumerate(shown) if key}
        nearest = min(places.values(), key=lambda index: (abs(index - before), -index), default=None)
        self.highlighted = places.get(held or "", nearest)

    def choose(self, key: str) -> None:
        if key in self._values:
            self.highlighted = self.get_option_index(key)
            self.call_after_refresh(self.scroll_to_highlight)

    def _content(self, text: Text) -> Content:
        return Content.from_rich_text(text, self.app.console)


class LineView(ScrollView):
    """Draws only the lines in view, however many there are."""

    can_focus = True
    _ground = Style.null()

    def strip_at(self, index: int) -> Strip | None:
        raise NotImplementedError

    def render_lines(self, crop: Region) -> list[Strip]:
        self._ground = self.rich_style  # once a frame, since Textual works it out afresh from every ancestor
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        x, top = self.scroll_offset
        strip = self.strip_at(top + y) or Strip.blank(0)
        return strip.crop_extend(x, x + self.size.width, None).apply_style(self._ground)

    def strips_of(self, renderable: RenderableType, width: int) -> list[Strip]:
        console = self.app.console
        return list(map(Strip, console.render_lines(renderable, console.options.update_width(width), pad=False)))


class Pager(LineView):
    """Long lines scroll sideways."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: Sequence[Line] = ()

    def show(self, harmless: Sequence[Line]) -> None:
        self.lines = harmless
        widest = max((text for text, _ in harmless), key=lambda text: len(text.expandtabs(4)), default="")
        self.virtual_size = Size(Text(widest.expandtabs(4)).cell_len, len(harmless))
        self.refresh()

    def strip_at(self, index: int) -> Strip | None:
        if index >= len(self.lines):
            return None
        text, tone = self.lines[index]
        return Strip(Text.assemble((text.expandtabs(4), STYLES[tone])).render(self.app.console))
