"""Runs direnv or mise for its answer."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path

from truss_agent.machine.processes.child import Child
from truss_agent.machine.processes.tree import Owner
from truss_api.errors import TrussError

# By name. None unsets the variable.
Changes = dict[str, str | None]

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_QUOTED_CHARACTERS = 1000


class NotLoaded(Exception):
    """The message says why, and what to do."""


@dataclass(frozen=True)
class Tool:
    program: str
    env: Mapping[str, str]
    seconds: float
    # Gives the owner for a run that must also write these folders.
    owner: Callable[[Iterable[Path]], AbstractAsyncContextManager[Owner]]
    writable: tuple[Path, ...] = ()

    async def text(self, folder: Path, *args: str, **variables: str) -> str:
        name = Path(self.program).name
        env = {**self.env, "PWD": str(folder), **variables}
        try:
            async with self.owner(self.writable) as owner:
                done = await Child(owner).run([self.program, *args], env, folder, seconds=self.seconds)
        except (OSError, TrussError) as error:
            raise NotLoaded(f"{name} failed in {folder}: {error}") from error
        if done.status:
            raise NotLoaded(f"{name} failed in {folder}:\n{_COLOUR.sub('', done.stderr)[-_QUOTED_CHARACTERS:].strip()}")
        return done.stdout.decode(errors="surrogateescape")

    async def changes(self, folder: Path, *args: str, **variables: str) -> Changes:
        """For a command that prints them as JSON, or nothing if there are none."""
        try:
            return dict(json.loads(await self.text(folder, *args, **variables) or "{}"))
        except (ValueError, TypeError) as error:
            raise NotLoaded(f"{self.program} did not answer with JSON. Upgrade it.") from error
