"""Stdout and stderr, which may share a terminal. Text given to it must already be harmless: see `literal`."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, AnyStr, Literal, TextIO

import typer

Tone = Literal["plain", "dim", "strong", "good", "warning", "bad"]
# A line, or several, with how to draw it.
Line = tuple[str, Tone]

_COLORS: dict[Tone, str] = {"good": "green", "warning": "yellow", "bad": "red"}


class Screen:
    def __init__(self) -> None:
        self._line_is_open = False
        self._held: list[tuple[TextIO, str]] | None = None

    def print(self, text: str, tone: Tone = "plain") -> None:
        """Whole lines on stdout."""
        self.end_line()
        self._write(sys.stdout, _paint(text, tone, sys.stdout) + "\n")

    def note(self, text: str, tone: Tone = "plain") -> None:
        """Whole lines on stderr."""
        self._make_way()
        self._write(sys.stderr, _paint(text, tone, sys.stderr) + "\n")

    def stream(self, text: str) -> None:
        """Text on stdout that may stop in the middle of a line."""
        if text:
            self._write(sys.stdout, text)
            self._line_is_open = not text.endswith("\n")

    def pour(self, data: bytes) -> None:
        """Bytes as they are, for a stdout that is no terminal."""
        _send(sys.stdout.buffer, data)

    def end_line(self) -> None:
        if self._line_is_open:
            self.stream("\n")

    @contextmanager
    def dialog(self) -> Iterator[None]:
        """Keeps the terminal for `say`, so that what is asked stays in view. All else appears afterwards."""
        self._make_way()
        held = self._held = []
        try:
            yield
        finally:
            self._held = None
            for file, text in held:
                self._write(file, text)

    def say(self, text: str, tone: Tone = "plain", end: str = "\n") -> None:
        """Part of a dialog."""
        print(_paint(text, tone, sys.stderr), end=end, file=sys.stderr, flush=True)

    def _make_way(self) -> None:
        if self._line_is_open and os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno()):
            self.end_line()

    def _write(self, file: TextIO, text: str) -> None:
        if self._held is not None and file.isatty():
            self._held.append((file, text))
        else:
            _send(file, text)


def _send(file: IO[AnyStr], data: AnyStr) -> None:
    try:
        file.write(data)
        file.flush()
    except BrokenPipeError:
        # End as other tools do when their reader has gone. Not sooner: gRPC relies on SIGPIPE being ignored.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.raise_signal(signal.SIGPIPE)


def _paint(text: str, tone: Tone, file: TextIO) -> str:
    if tone == "plain" or not file.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return typer.style(text, fg=_COLORS.get(tone), dim=tone == "dim" or None, bold=tone == "strong" or None)


screen = Screen()
