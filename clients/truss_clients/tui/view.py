"""What the views have in common."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Footer

from truss_clients.tui.parts import Part


class View(Part):
    """It loads when it is shown, and again while it is shown whenever one of its topics changes."""

    TOPICS: ClassVar[tuple[int, ...]] = ()

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._is_loading = self._is_stale = False

    async def load(self) -> None:
        raise NotImplementedError

    def take_focus(self) -> None:
        next(each for each in self.query("*") if each.focusable).focus()

    def hear(self, topics: set[int]) -> None:
        if self.display and topics.intersection(self.TOPICS):
            self.reload()

    def reload(self) -> None:
        """A load under way is let finish, or a busy hub would keep any from finishing."""

        async def until_fresh() -> None:
            try:
                while self._is_stale:
                    self._is_stale = False
                    await self.load()
            finally:
                self._is_loading = False

        self._is_stale = True
        if not self._is_loading:
            self._is_loading = True
            self.attempt(until_fresh)


class Page(Screen[None]):
    """One view on the whole screen."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss", "Back", key_display="esc")]

    def __init__(self, view: View) -> None:
        super().__init__()
        self.view = view

    def compose(self) -> ComposeResult:
        yield self.view
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.view.reload()
