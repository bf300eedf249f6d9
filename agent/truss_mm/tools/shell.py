"""The `bash` tool."""

import asyncio
import os
import shutil
import signal
import subprocess
from contextlib import suppress
from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from truss_mm.config import Config
from truss_mm.tools.tool import Outcome, Plan, Progress

_PROGRESS_SECONDS = 0.25
# For output that is still in the pipe once the command has ended.
_DRAIN_SECONDS = 1


class Bash(Struct):
    """Run a shell command in the project's folder. It gets no input, and its background jobs end with it."""

    command: Annotated[str, Meta(min_length=1)]
    timeout: Annotated[float, Meta(ge=0, le=3600, description="Seconds; only for a slow command")] = 0


def plan(config: Config, call: Bash) -> Plan:
    return Plan("execute", call.command, partial(_run, config, call), scope="every command")


class _Watcher(asyncio.SubprocessProtocol):
    """Keeps the two ends of the output, so that a flood takes no memory."""

    def __init__(self, limit: int) -> None:
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()
        self._half = limit // 2
        self._kept = bytearray()
        self._left_out = 0

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._kept += data
        if (excess := len(self._kept) - 2 * self._half) > 0:
            del self._kept[self._half : self._half + excess]
            self._left_out += excess

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()

    @property
    def text(self) -> str:
        gap = f"\n[{self._left_out:,} bytes left out]\n".encode() if self._left_out else b""
        return (self._kept[: self._half] + gap + self._kept[self._half :]).decode(errors="replace").rstrip()


async def _run(config: Config, call: Bash, progress: Progress) -> Outcome:
    seconds = call.timeout or config.settings.command_timeout
    process, watcher = await asyncio.get_running_loop().subprocess_exec(
        lambda: _Watcher(config.output_limit),
        *(shutil.which("bash") or "/bin/sh", "-c", call.command),
        cwd=config.folder,
        # Output is saved with the chat, and the key must never be.
        env={name: value for name, value in os.environ.items() if name != config.key_variable},
        stdin=subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    reporting = asyncio.create_task(_report(watcher, progress))
    try:
        in_time = await _happens(watcher.exited, seconds)
    finally:
        reporting.cancel()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.get_pid(), signal.SIGKILL)
        await _happens(watcher.exited, _DRAIN_SECONDS)
        await _happens(watcher.drained, _DRAIN_SECONDS)
        process.close()
    code = process.get_returncode() if in_time else None
    ending = "" if code == 0 else f"[exit code {code}]" if in_time else f"[stopped: it took over {seconds:g} s]"
    return Outcome("\n".join(filter(None, (watcher.text, ending))), failed=code != 0, exit_code=code)


async def _report(watcher: _Watcher, progress: Progress) -> None:
    shown = ""
    while True:
        await asyncio.sleep(_PROGRESS_SECONDS)
        if watcher.text != shown:
            progress(shown := watcher.text)


async def _happens(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
