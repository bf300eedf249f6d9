"""A folder's environment, as the person's shell would have it in the same place of the checkout."""

import asyncio
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from truss_agent.features.checkpoints.stores import Stores
from truss_agent.features.environment import direnv, mise
from truss_agent.features.environment.asking import Changes, NotLoaded, Tool
from truss_agent.machine.files.folders import checkout_of, counterpart_of
from truss_agent.machine.processes.tree import Owner
from truss_agent.machine.sandbox.policy import Policy
from truss_agent.machine.text import valid_text

NOT_LOADED = "The project's environment was not loaded"
NAME_VARIABLE = "TRUSS_WORKTREE"


@dataclass
class Loaded:
    env: dict[str, str]
    # Why some of it is missing.
    problems: list[str] = field(default_factory=list)

    def apply(self, changes: Changes) -> None:
        """A project has no say in Truss's own variables."""
        merged = self.env | {name: value for name, value in changes.items() if not name.startswith("TRUSS_")}
        self.env = {name: value for name, value in merged.items() if value is not None}


@dataclass(frozen=True)
class Environments:
    checkpoints: Stores
    # For direnv or mise to answer.
    seconds: float
    # Confines a command, if an agent can write the folder.
    owner_in: Callable[[Path, Policy], AbstractAsyncContextManager[Owner]]
    # Whether a folder holds a pull request that is somebody else's.
    is_foreign: Callable[[Path], bool]
    # Of the worktree that holds a folder. Empty in a checkout, where the person's own shell has none either.
    unique_name: Callable[[Path], str]

    async def load(self, env: Mapping[str, str], folder: Path, project_root: str) -> Loaded:
        """`project_root` is the checkout, if the folder may be in a worktree. With no such files, nothing runs."""
        loaded = self._named(env, folder)
        if self.is_foreign(folder):  # it would get the project's secrets, and its own files would be on the PATH
            return loaded
        top = checkout_of(folder) or folder
        checkout = Path(project_root or top)
        await self._load_into(loaded, counterpart_of(folder, checkout), checkout, top, confined_as=top)
        return loaded

    async def load_for_reviewer(self, env: Mapping[str, str], copy: Path, checkout: Path) -> Loaded:
        """It is loaded in the checkout, so that no file of the commit has a say, and in the copy's sandbox.

        What leads into the checkout is left out, or the reviewer's tests would run the checkout's code.
        """
        loaded = self._named(env, copy)
        await self._load_into(loaded, checkout, checkout, checkout, confined_as=copy)
        changed = {name: value for name, value in loaded.env.items() if value != env.get(name)}
        for name, value in changed.items():
            if name.endswith("PATH"):
                kept = (each for each in value.split(os.pathsep) if each.startswith("/"))
                elsewhere = os.pathsep.join(each for each in kept if not Path(each).is_relative_to(checkout))
                loaded.apply({name: elsewhere or env.get(name)})
            elif mise.paths_into(checkout).search(value):
                loaded.apply({name: env.get(name)})
        return loaded

    def _named(self, env: Mapping[str, str], folder: Path) -> Loaded:
        loaded = Loaded(dict(env))
        if name := self.unique_name(folder):
            loaded.env[NAME_VARIABLE] = name
        return loaded

    async def _load_into(self, loaded: Loaded, folder: Path, checkout: Path, top: Path, *, confined_as: Path) -> None:
        for source in (self._from_mise, partial(self._from_direnv, confined_as=confined_as)):
            try:
                loaded.apply(await source(loaded.env, folder, checkout, top))
            except (NotLoaded, OSError) as error:
                loaded.problems.append(valid_text(str(error)))

    async def _from_mise(self, env: Mapping[str, str], folder: Path, checkout: Path, top: Path) -> Changes:
        # It reads only the checkout's files, and needs confining only if an agent can write those.
        tool = self._tool("mise", env, checkout)
        files = await asyncio.to_thread(mise.config_files, folder) if tool else []
        if not (tool and files):
            return {}
        stores = self.checkpoints.all()
        records = await asyncio.to_thread(lambda: [record for store in stores for record in store.records()])
        turns = [record for record in records if record.root == str(checkout) and not record.restored_id]
        mise.refuse_agents_changes([file for file in files if file.is_relative_to(checkout)], turns)
        return await mise.load(tool, next(filter(Path.is_dir, (folder, *folder.parents))), checkout, top)

    async def _from_direnv(
        self, env: Mapping[str, str], folder: Path, checkout: Path, top: Path, *, confined_as: Path
    ) -> Changes:
        tool = self._tool("direnv", env, confined_as)
        file = direnv.nearest_file(folder) if tool else None
        return await direnv.load(tool, file, checkout, top) if tool and file else {}

    def _tool(self, name: str, env: Mapping[str, str], top: Path) -> Tool | None:
        def owner(writable: Iterable[Path]) -> AbstractAsyncContextManager[Owner]:
            return self.owner_in(top, Policy(writable=frozenset(writable)))

        program = shutil.which(name, path=env.get("PATH"))
        return Tool(program, env, self.seconds, owner) if program else None
