"""Asking programs for their versions. Some take many seconds, so an answer is kept until the program's file changes."""

import asyncio
import contextlib
import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from truss_agent.harnesses.catalog.located import Located
from truss_agent.machine.processes.child import Leader
from truss_agent.machine.processes.confinement import UNCONFINED
from truss_agent.machine.processes.tree import ProcessTrees
from truss_agent.machine.text import valid_text
from truss_api import limits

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
        self._asking: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        with contextlib.suppress(OSError, ValueError):
            self._by_path = msgspec.json.decode(cache.read_bytes(), type=dict[str, _Answer])

    def known(self, harness: Located) -> str:
        """Empty if it has yet to be asked, or does not say."""
        return (self._kept(harness.command[0]) or "") if _can_be_asked(harness) else ""

    async def learn(self, harness: Located) -> str:
        """Empty if it does not say."""
        if not _can_be_asked(harness):
            return ""
        return await self._of(harness.command[0], harness.declaration.entry.version_args, harness.env)

    async def objection(self, harness: Located) -> str:
        """Why it is too old to run, and what to do. A version that is not known is no objection."""
        entry, name = harness.declaration.entry, Path(harness.interpreter).name
        title = entry.title or entry.name
        if needed := entry.min_interpreter.get(name):
            found = await self._of(harness.interpreter, ["--version"], harness.env)
            if _is_older(found, needed):
                return (
                    f"{title} needs {name} {needed} or later, and {harness.interpreter} is {found}. "
                    f"Install a newer {name}, then {title} with it, and run `trussctl harness rescan`."
                )
        if entry.min_version and _is_older(found := await self.learn(harness), entry.min_version):
            cure = f"Update it with: {entry.install}" if entry.install else "Update it."
            return f"Truss needs {title} {entry.min_version} or later, and {harness.row.path} is {found}. {cure}"
        return ""

    def _kept(self, program: str) -> str | None:
        answer = self._by_path.get(valid_text(program))
        return answer.version if answer and answer.file_identity == _identity(program) else None

    async def _of(self, program: str, args: Sequence[str], env: Mapping[str, str]) -> str:
        async with self._asking[program]:
            if (kept := self._kept(program)) is not None:
                return kept
            identity = _identity(program)
            try:
                probe = Leader(self._trees.new(UNCONFINED))
                done = await probe.run([program, *args], env, Path("/"), seconds=_PROBE_SECONDS, limit=limits.MIB)
            except (OSError, ValueError) as error:
                log.warning("%s did not give its version: %r", program, error)
                return ""
            match = _VERSION.search(done.stdout)
            answer = self._by_path[valid_text(program)] = _Answer(identity, match[0][:64].decode() if match else "")
            with contextlib.suppress(OSError):
                self._cache.write_bytes(msgspec.json.encode(self._by_path))
            return answer.version


def _can_be_asked(harness: Located) -> bool:
    return bool(harness.command and harness.declaration.entry.version_args)


def _is_older(found: str, needed: str) -> bool:
    def numbers(version: str) -> list[int]:
        return [int(part) for part in re.findall(r"\d+", version)]

    return bool(found) and numbers(found) < numbers(needed)


def _identity(program: str) -> str:
    try:
        status = Path(program).stat()
    except OSError:
        return ""
    # The change time, because npm gives every file that it installs the same modification time.
    return f"{status.st_ino}:{status.st_size}:{status.st_ctime_ns}"
