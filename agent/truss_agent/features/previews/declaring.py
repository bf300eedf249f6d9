"""Reads the previews that a place's `truss.toml` declares."""

import contextlib
from dataclasses import dataclass, field
from pathlib import Path

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.drafts import target_of
from truss_agent.features.worktrees.preview_tables import PreviewTable
from truss_agent.features.worktrees.repository import SETTINGS_FILE
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.files.folders import enterable_folder, is_checkout, require_unmoved
from truss_agent.machine.files.unlinked import read_unlinked
from truss_agent.machine.git.runner import Git
from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_link.previews_pb2 import PreviewSite

_HOW_TO_DECLARE = f'Declare one in {SETTINGS_FILE}, as [preview.web] with command = "npm run dev -- --port $PORT".'


@dataclass(frozen=True)
class Declarations:
    tables: dict[str, PreviewTable] = field(default_factory=dict)
    # The project's checkout on this host.
    root: str = ""
    # Says so if the folder's own file declares others, which do not count yet.
    pending: str = ""

    def require(self, name: str) -> PreviewTable:
        if name in self.tables:
            return self.tables[name]
        lacking = f"There is no preview {name[:40]!r} here." if name else "No preview is declared here."
        known = f"It has {', '.join(self.tables)}." if self.tables else "" if self.pending else _HOW_TO_DECLARE
        raise TrussError(Reason.NOT_FOUND, " ".join(filter(None, (lacking, known, self.pending))))


async def declared_in(site: PreviewSite, worktrees: Worktrees) -> Declarations:
    """From a worktree's target, or the commit that a checkout is on. Outside git, from the file. Raises TrussError."""
    folder = Path(site.folder)
    if site.worktree_id:
        if not (record := worktrees.record(site.worktree_id)):
            raise TrussError(Reason.NOT_FOUND, "That worktree has no folder now. A prompt prepares it again.")
        require_unmoved(record.root)
        root, branch = record.root, record.target
        commit = await target_of(site.worktree_id, record) or record.fork_point
    elif is_checkout(enterable_folder(site.folder)):
        root, branch, commit = site.folder, "this branch", await Git.at_top(site.folder).resolve("HEAD")
    else:
        return Declarations(_as_saved(folder), site.folder)
    tables = (await repo.settings_at(Git.at_top(root), commit, branch)).preview if commit else {}
    pending = ""
    with contextlib.suppress(TrussError):
        if names := [name for name, table in _as_saved(folder).items() if tables.get(name) != table]:
            pending = f"What this folder's {SETTINGS_FILE} says of {', '.join(names)} counts once it is on {branch}."
            pending += "" if site.worktree_id else " Commit it."
    return Declarations(tables, root, pending)


def _as_saved(folder: Path) -> dict[str, PreviewTable]:
    try:
        content = read_unlinked(folder / SETTINGS_FILE, limits.MIB)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise TrussError(Reason.BAD_MANIFEST, f"{SETTINGS_FILE} cannot be read: {error.strerror}.") from error
    return repo.parse_settings(content, SETTINGS_FILE, "").preview
