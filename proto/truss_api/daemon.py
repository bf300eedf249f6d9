"""A hub or a node in the background. It outlives whichever program started it."""

import asyncio
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from truss_api import inherited_environment, limits
from truss_api.home import Home
from truss_api.user_service import user_service

STOP_SECONDS = 30
POLL_SECONDS = 0.05


class Daemon:
    """Starts it: through its service if it has one, which takes no arguments."""

    def __init__(self, home: Home, program: str, script: Path, arguments: Sequence[str] = ()) -> None:
        # For what it says outside its log, such as why it cannot start.
        self._output = home.logs / f"{program}.out"
        self._process: subprocess.Popen[bytes] | None = None
        if (service := user_service(home, program)).file.exists():
            service.start()
            return
        with self._output.open("wb") as output:
            self._process = subprocess.Popen(
                [script, "--quiet", *arguments],
                env=inherited_environment() | {"TRUSS_HOME": str(home.root)},
                cwd=home.root,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        threading.Thread(target=self._process.wait, daemon=True).start()  # so that it leaves no zombie

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def cause_of_exit(self) -> str | None:
        if self._process is None or self._process.returncode is None:
            return None
        if said := self._output.read_text(errors="replace").strip():
            return said.rpartition("\n")[2]
        free = limits.describe_size(shutil.disk_usage(self._output).free)
        return f"it exited with status {self._process.returncode} and wrote nothing to {self._output} ({free} free)."


async def stop(pid: int | None) -> None:
    if pid is None:
        return
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        process.terminate()
        process.send_signal(signal.SIGCONT)
        deadline = time.monotonic() + STOP_SECONDS
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                process.kill()
            await asyncio.sleep(POLL_SECONDS)
