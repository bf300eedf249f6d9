"""Where prompts are written."""

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

from textual import events
from textual.app import ComposeResult, SuspendNotSupported
from textual.message import Message
from textual.widgets import OptionList, TextArea

from truss_api import inherited_environment
from truss_clients.tui.drawing import FAINT, row
from truss_clients.tui.parts import Part, RowList

# Given `@`, `#` or `/` and what follows it, it offers whole words, each with what it is.
Completer = Callable[[str], Awaitable[list[tuple[str, str]]]]

_TRIGGER = re.compile(r"(?:^/[^\s/]*|(?<!\S)[@#]\S*)\Z")


class Field(TextArea):
    def __init__(self, takes_key: Callable[[str], bool]) -> None:
        hint = "Message. Ctrl-J for a new line, @ for files, # for issues, / for commands"
        super().__init__(placeholder=hint, compact=True, highlight_cursor_line=False)
        self.cursor_blink = False
        self._takes_key = takes_key

    def on_key(self, event: events.Key) -> None:
        if self._takes_key(event.key):
            event.stop()
            event.prevent_default()


class Composer(Part):
    class Submitted(Message):
        def __init__(self, text: str, *, steer: bool) -> None:
            super().__init__()
            self.text, self.steer = text, steer

    class Completed(Message):
        def __init__(self, word: str) -> None:
            super().__init__()
            self.word = word

    def __init__(self, complete: Completer, history: Callable[[], list[str]]) -> None:
        """`history` gives earlier prompts, the latest last."""
        super().__init__()
        self.field = Field(self._takes_key)
        self.offers = RowList[str]()
        self.offers.display = self.offers.can_focus = False
        self._complete = complete
        self._history = history
        # How far back the arrows have gone, and what was typed before they did.
        self._recalled, self._unsent = 0, ""

    def compose(self) -> ComposeResult:
        yield self.offers
        yield self.field

    def fill(self, text: str) -> None:
        self.field.replace(text, (0, 0), self.field.document.end, maintain_selection_offset=False)

    def on_text_area_changed(self) -> None:
        async def offer() -> None:
            found = await self._complete(word)
            self.offers.show([])
            self.offers.show((value, row(value, (meaning, FAINT)), value) for value, meaning in found)
            self.offers.display = bool(found)

        if (word := self._trigger) and not self._recalled:
            self.attempt(offer, only="offers")
        else:
            self.workers.cancel_group(self, "offers")
            self.offers.display = False

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        self._accept()

    @property
    def _trigger(self) -> str:
        match = _TRIGGER.search(self.field.get_text_range((0, 0), self.field.cursor_location)[-500:])
        return match[0] if match else ""

    def _takes_key(self, key: str) -> bool:
        field, offered = self.field, self.offers.display and self.offers.current
        unfinished = offered and offered != self._trigger and (offered.startswith(self._trigger) or offered[0] == "@")
        is_number = self._trigger.startswith("#")  # "step #1" is whole as it stands
        match key:
            case "tab" | "enter" if offered and (key == "tab" or (unfinished and not is_number)):
                self._accept()
            case "up" | "down" if offered:
                self.offers.action_cursor_up() if key == "up" else self.offers.action_cursor_down()
            case "escape" if offered:
                self.offers.display = False
            case "enter" | "ctrl+s":
                self.post_message(self.Submitted(field.text, steer=key == "ctrl+s"))
                self._recalled = 0
                self.fill("")
            case "ctrl+j" | "shift+enter" | "alt+enter":
                field.insert("\n")
            case "up" if field.navigator.is_first_wrapped_line(field.cursor_location):
                self._recall(1)
            case "down" if field.navigator.is_last_wrapped_line(field.cursor_location):
                self._recall(-1)
            case "ctrl+g":
                self._edit_outside()
            case _:
                self._recalled = 0
                return False
        return True

    def _accept(self) -> None:
        (line, column), value = self.field.cursor_location, self.offers.current or ""
        spelt = f'@"{value[1:]}"' if " " in value else value
        self.field.replace(spelt + " " * (not value.endswith("/")), (line, column - len(self._trigger)), (line, column))
        self.post_message(self.Completed(value))

    def _recall(self, step: int) -> None:
        history = self._history()
        if 0 <= self._recalled + step <= len(history):
            self._unsent = self._unsent if self._recalled else self.field.text
            self._recalled += step
            self.fill(history[-self._recalled] if self._recalled else self._unsent)

    def _edit_outside(self) -> None:
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "prompt.md")).write_text(self.field.text, encoding="utf-8")
            try:
                with self.app.suspend():
                    done = subprocess.run(f"{editor} {shlex.quote(str(file))}", shell=True, env=inherited_environment())
            except SuspendNotSupported:
                self.say("This terminal cannot run an editor.", failure=True)
                return
            if done.returncode:
                self.say(f"`{editor}` exited with {done.returncode}, so the draft is as it was.", failure=True)
                return
            self.fill(file.read_text(encoding="utf-8-sig", errors="replace").rstrip("\n"))
