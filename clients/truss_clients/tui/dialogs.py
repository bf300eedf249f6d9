"""Small questions. Await each with `Part.ask`. Escape gives None."""

from collections.abc import Awaitable, Callable, Iterable
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Button, Input, OptionList, Static

from truss_api.errors import TrussError
from truss_clients.literal import literal
from truss_clients.tui.drawing import FAINT, label
from truss_clients.tui.parts import RowList

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)", "Cancel")]

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title = title

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static(Text(literal(self._title), "bold"))
            yield from self.body()

    def body(self) -> ComposeResult:
        raise NotImplementedError


class Confirm(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "dismiss(True)", "Yes"), Binding("n", "dismiss(None)", "No")]
    AUTO_FOCUS = ""

    def __init__(self, title: str, detail: str = "") -> None:
        super().__init__(title)
        self._detail = detail

    def body(self) -> ComposeResult:
        yield Static(Text(literal(self._detail)))
        yield Button("y  Yes", "primary", action="screen.dismiss(True)", compact=True)
        yield Button("n  No", action="screen.dismiss(None)", compact=True)


class Pick(Dialog[T]):
    """Typing narrows the choices."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
    ]

    def __init__(self, title: str, choices: Iterable[tuple[str, T]]) -> None:
        super().__init__(title)
        self._choices = list(choices)
        self._list = RowList[T]()

    def body(self) -> ComposeResult:
        yield Input(placeholder="Type to narrow, Enter to choose", compact=True)
        yield self._list

    def on_mount(self) -> None:
        self._narrow("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(event.value.casefold())

    def on_input_submitted(self) -> None:
        self._list.action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        self.dismiss(self._list.current)

    def action_move(self, step: int) -> None:
        self._list.action_cursor_down() if step > 0 else self._list.action_cursor_up()

    def _narrow(self, typed: str) -> None:
        fitting = ((i, name, value) for i, (name, value) in enumerate(self._choices) if typed in name.casefold())
        self._list.show(((str(i), label(name), value) for i, name, value in fitting), "Nothing fits.")


class Form(Dialog[T]):
    """Enter submits it. If that fails, it says why and keeps what was typed."""

    def __init__(self, title: str, fields: dict[str, str], submit: Callable[[list[str]], Awaitable[T]]) -> None:
        """`fields` are each one's first text, by its label. `submit` gets the texts in that order."""
        super().__init__(title)
        self._inputs = {name: Input(text, compact=True, select_on_focus=False) for name, text in fields.items()}
        self._submit = submit
        self._note = Static(Text("Enter to go on, Escape to cancel" + ", Tab for the next" * (len(fields) > 1), FAINT))
        self._busy = False

    def body(self) -> ComposeResult:
        for name, field in self._inputs.items():
            yield Static(label(name, FAINT))
            yield field
        yield self._note

    def on_input_submitted(self, event: Input.Submitted) -> None:
        async def submit() -> None:
            try:
                self.dismiss(await self._submit([field.value.strip() for field in self._inputs.values()]))
            except TrussError as error:
                self._note.update(Text(literal(error.message), "red"))
                self._busy = False

        event.stop()
        if not self._busy:
            self._busy = True
            self.run_worker(submit())


def ask_text(title: str, name: str, text: str = "") -> Form[str]:
    async def first(texts: list[str]) -> str:
        return texts[0]

    return Form(title, {name: text}, first)
