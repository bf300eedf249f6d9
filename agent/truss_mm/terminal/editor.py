"""The line that a person types on. It stays open during a turn, under the spinner, for answers and /abort."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.patch_stdout import StdoutProxy

from truss_mm.terminal.screen import Screen, visible

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAME_SECONDS = 0.1


class Interrupted(Exception):
    """Ctrl-C. A KeyboardInterrupt would stop the event loop."""


class Editor:
    def __init__(self, screen: Screen, commands: Iterable[str], busy: Callable[[], bool]) -> None:
        # A request for permission that is waiting for its answer.
        self.question = ""
        self._screen = screen
        self._busy = busy
        self._session: PromptSession[str] = PromptSession(
            self._prompt,
            completer=WordCompleter([f"/{name}" for name in commands], sentence=True),
            complete_while_typing=False,
            reserve_space_for_menu=0,
            erase_when_done=True,
            refresh_interval=_FRAME_SECONDS,
            interrupt_exception=Interrupted,
        )

    @contextmanager
    def below_output(self) -> Iterator[None]:
        """What is printed meanwhile appears above the line."""
        with StdoutProxy(sleep_between_writes=_FRAME_SECONDS / 4, raw=True) as proxy, redirect_stdout(proxy):
            yield

    async def read(self) -> str:
        """Raises Interrupted for Ctrl-C, and EOFError for Ctrl-D."""
        return await self._session.prompt_async()

    def _prompt(self) -> StyleAndTextTuples:
        if self.question:
            return [("bold ansiyellow", f"{visible(self.question)} ")]
        lines: StyleAndTextTuples = []
        if self._screen.partial:
            lines.append(("", f"{visible(self._screen.partial).expandtabs()}\n"))
        if self._busy():
            frame = _SPINNER[int(time.monotonic() / _FRAME_SECONDS) % len(_SPINNER)]
            lines.append(("ansibrightblack", f"{frame} {self._screen.activity} (Ctrl-C stops it)\n"))
        return [*lines, ("bold ansicyan", "> ")]
