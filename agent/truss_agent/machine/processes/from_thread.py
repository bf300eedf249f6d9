"""Starts a process from a thread of its own, whose restrictions it inherits.

To restrict it between fork and exec, all of the node's memory must be mapped again, which costs more than a run of git.
"""

import asyncio
import subprocess  # noqa: TID251 (it is a part of Child)
import threading
from asyncio.base_subprocess import BaseSubprocessTransport
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any


class _Transport(BaseSubprocessTransport):
    """As asyncio's own, which can start a process only from the loop's thread."""

    def _start(self, args: Any, shell: bool, stdin: Any, stdout: Any, stderr: Any, bufsize: int, **more: Any) -> None:
        restrict = more.pop("restrict")

        def start() -> subprocess.Popen[bytes]:
            restrict()
            return subprocess.Popen(args, bufsize, stdin=stdin, stdout=stdout, stderr=stderr, **more)

        with ThreadPoolExecutor(1) as thread:
            self._proc = thread.submit(start).result()
        threading.Thread(target=self._report_exit, args=(self._proc,), daemon=True).start()

    def _report_exit(self, process: subprocess.Popen[bytes]) -> None:
        status = process.wait()
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._process_exited, status)


async def exec_from_thread(
    protocol: asyncio.SubprocessProtocol, argv: Sequence[str], restrict: Callable[[], None], **options: Any
) -> None:
    """As `loop.subprocess_exec`. The thread shares the sandbox for a moment, so the program must be trusted."""
    loop = asyncio.get_running_loop()
    connected = loop.create_future()
    transport = _Transport(loop, protocol, argv, False, bufsize=0, waiter=connected, restrict=restrict, **options)
    try:
        await connected
    except BaseException:
        transport.close()
        raise
