"""Gives a harness what it would have if the person started it in the checkout: their variables and local files."""

import glob
import os
from dataclasses import dataclass
from pathlib import Path

from truss_agent.features.environment.environments import NOT_LOADED, Environments
from truss_agent.features.worktrees.confiner import Confiner
from truss_agent.features.worktrees.local_files import copy_local_files
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.harnesses.adapter import CHECKOUT_VARIABLE
from truss_agent.harnesses.catalog.environment import expand
from truss_agent.harnesses.catalog.located import Located
from truss_agent.machine.files.folders import checkout_of
from truss_agent.machine.spool.events import SessionEvents
from truss_api.errors import TrussError
from truss_api.manifest import Additions
from truss_api.v1.item_pb2 import NOTICE_LEVEL_WARNING
from truss_link.node_pb2 import SessionSpec


@dataclass(frozen=True)
class Surroundings:
    environments: Environments
    worktrees: Worktrees
    confiner: Confiner

    async def provide(self, harness: Located, spec: SessionSpec, events: SessionEvents) -> Located:
        """The harness as it is to be started there. What cannot be provided is a notice."""
        folder = Path(os.path.realpath(spec.folder))
        if not folder.is_dir():  # starting it says what is wrong
            return harness
        for_git = await self.confiner.admit(folder, spec.sandbox, events.session_id)
        checkout = checkout_behind(spec)
        if checkout and not spec.foreign:
            harness = harness.with_additions(Additions(env={CHECKOUT_VARIABLE: checkout}))
            try:
                await self._copy_local_files(harness, spec.worktree_id, folder)
            except (TrussError, OSError) as error:
                events.notice(NOTICE_LEVEL_WARNING, "The worktree lacks the project's local settings", str(error))
        if checkout and spec.copy.gets_environment:
            loaded = await self.environments.load_for_reviewer(harness.env, folder, Path(checkout))
        else:
            loaded = await self.environments.load(harness.env, folder, checkout)
        for problem in loaded.problems:
            events.notice(NOTICE_LEVEL_WARNING, NOT_LOADED, f"{problem}\nIt is loaded when the harness next starts.")
        return harness.with_project_environment(loaded.env | for_git)

    async def _copy_local_files(self, harness: Located, worktree_id: str, folder: Path) -> None:
        entry = harness.declaration.entry
        read = [*(entry.trust.files if entry.trust else ()), *entry.reads.rules, *entry.reads.skills]
        await copy_local_files(
            self.worktrees, worktree_id, _from_top(harness, entry.local_files, folder), _from_top(harness, read, folder)
        )


def checkout_behind(spec: SessionSpec) -> str:
    """The project's checkout on this host, for a chat that works in a worktree or a copy instead. Otherwise empty."""
    is_apart = spec.worktree_id or spec.HasField("copy")
    elsewhere = is_apart and checkout_of(Path(os.path.realpath(spec.folder))) != Path(spec.project_root)
    return spec.project_root if elsewhere else ""


def _from_top(harness: Located, patterns: list[str], folder: Path) -> list[str]:
    """Those of a manifest's patterns that are in a project, in each folder from its top down to this one."""
    way = folder.relative_to(checkout_of(folder) or folder)
    expanded = [expand(pattern.removeprefix("^"), harness.env, harness.row.name) for pattern in patterns]
    inside = [text for text in expanded if text and not text.startswith(("/", "~", ".."))]
    return [
        f"{glob.escape(str(place))}/{name}"
        for place in (way, *way.parents)
        for text in inside
        for name in text.split("|")
    ]
