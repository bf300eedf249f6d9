"""Asking programs for their versions. Some take many seconds, so an answer is kept until the program's file changes."""

import contextlib
import logging
import re
from pathlib import Path

import msgspec

from truss_agent.catalog.located import Located
from truss_agent.processes.child import capture
from truss_agent.processes.tree import ProcessTrees

log = logging.getLogger(__name__)

_PROBE_SECONDS = 60
_VERSION = re.compile(rb"\d+\.\d+(?:[.+-]?[0-9A-Za-z]+){0,12}")


class _Answer(msgspec.Struct):
    file_identity: str
    version: str


class Versions:
    def __init__(self, cache: Path, trees: ProcessTrees) -> None:
        self._cache = cache
        self._trees = trees
        self._by_path: dict[str, _Answer] = {}
        with contextlib.suppress(OSError, ValueError):
            self._by_path = msgspec.json.decode(cache.read_bytes(), type=dict[str, _Answer])

    def known(self, harness: Located) -> str | None:
        """None if it has yet to be asked."""
        if not (harness.row.available and harness.declaration.entry.version_args):
            return ""
        answer = self._by_path.get(harness.row.path)
        return answer.version if answer and answer.file_identity == _identity(harness.command[0]) else None

    async def probe(self, harness: Located) -> str:
        """Empty if the program does not say."""
        program = harness.command[0]
        command, identity = [program, *harness.declaration.entry.version_args], _identity(program)
        try:
            match = _VERSION.search(await capture(self._trees.new(), command, harness.env, _PROBE_SECONDS))
        except (OSError, ValueError) as error:
            log.warning("%s did not give its version: %r", program, error)
            return ""
        answer = self._by_path[harness.row.path] = _Answer(identity, match[0][:64].decode() if match else "")
        with contextlib.suppress(OSError):
            self._cache.write_bytes(msgspec.json.encode(self._by_path))
        return answer.version


def _identity(program: str) -> str:
    try:
        status = Path(program).stat()
    except OSError:
        return ""
    # The change time, because npm gives every file that it installs the same modification time.
    return f"{status.st_ino}:{status.st_size}:{status.st_ctime_ns}"
