"""A folder's environment, as the person's shell would have it in the same place of the checkout."""

import asyncio
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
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
        loaded = Loaded(dict(env))
        if name := self.unique_name(folder):
            loaded.env[NAME_VARIABLE] = name
        if self.is_foreign(folder):  # it would get the project's secrets, and its own files would be on the PATH
            return loaded
        top = checkout_of(folder) or folder
        checkout = Path(project_root or top)
        in_checkout = counterpart_of(folder, checkout)
        for source in (self._from_mise, self._from_direnv):
            try:
                loaded.apply(await source(loaded.env, in_checkout, checkout, top))
            except (NotLoaded, OSError) as error:
                loaded.problems.append(valid_text(str(error)))
        return loaded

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

    async def _from_direnv(self, env: Mapping[str, str], folder: Path, checkout: Path, top: Path) -> Changes:
        tool = self._tool("direnv", env, top)
        file = direnv.nearest_file(folder) if tool else None
        return await direnv.load(tool, file, checkout, top) if tool and file else {}

    def _tool(self, name: str, env: Mapping[str, str], top: Path) -> Tool | None:
        def owner(writable: Iterable[Path]) -> AbstractAsyncContextManager[Owner]:
            return self.owner_in(top, Policy(writable=frozenset(writable)))

        program = shutil.which(name, path=env.get("PATH"))
        return Tool(program, env, self.seconds, owner) if program else None
