"""Stdout and stderr, which may share a terminal. Text given to it must already be harmless: see `literal`."""

from __future__ import annotations

import asyncio
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, AnyStr, TextIO

import typer

from truss_clients.lines import Tone

_PROGRESS_AFTER_SECONDS = 1
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_COLORS: dict[Tone, str] = {"good": "green", "warning": "yellow", "bad": "red"}


class Screen:
    def __init__(self) -> None:
        self._line_is_open = False
        self._held: list[tuple[TextIO, str]] | None = None
        self._progress: asyncio.TimerHandle | None = None
        self._progress_shown = False
        # What the spinner says.
        self.doing = "Working"

    def start_progress(self) -> None:
        """At a terminal, a spinner shows while a command has been silent for a second, until its first output."""
        loop = asyncio.get_running_loop()
        start = loop.time()

        def tick() -> None:
            seconds, self._progress_shown = loop.time() - start, True
            _send(sys.stderr, f"\r{_SPINNER[int(seconds * 10) % len(_SPINNER)]} {self.doing}… {seconds:.0f} s\x1b[K")
            self._progress = loop.call_later(0.1, tick)

        if _is_fancy(sys.stderr):
            self._progress = loop.call_later(_PROGRESS_AFTER_SECONDS, tick)

    def stop_progress(self) -> None:
        if self._progress:
            self._progress.cancel()
        if self._progress_shown:
            _send(sys.stderr, "\r\x1b[K")
        self._progress, self._progress_shown = None, False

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
        """Bytes as they are, for a stdout that is no terminal, or is in raw mode."""
        self.stop_progress()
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
        self.stop_progress()
        print(_paint(text, tone, sys.stderr), end=end, file=sys.stderr, flush=True)

    def _make_way(self) -> None:
        if self._line_is_open and os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno()):
            self.end_line()

    def _write(self, file: TextIO, text: str) -> None:
        self.stop_progress()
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


def _is_fancy(file: TextIO) -> bool:
    return file.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _paint(text: str, tone: Tone, file: TextIO) -> str:
    if tone == "plain" or not _is_fancy(file):
        return text
    return typer.style(text, fg=_COLORS.get(tone), dim=tone == "dim" or None, bold=tone == "strong" or None)


screen = Screen()
