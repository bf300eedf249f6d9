"""Merges edits into a checkout's files, or out of them, beside whatever else has changed there."""

from __future__ import annotations

import asyncio
import os
import stat
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from truss_agent.features.checkpoints.checkpoints import Checkpoints
from truss_agent.features.checkpoints.edits import Edit
from truss_agent.features.checkpoints.merging import Plan, apply, plan_without
from truss_agent.features.checkpoints.recorder import Recorder
from truss_agent.features.checkpoints.restoring import Restoration
from truss_agent.features.checkpoints.snapshot import EXECUTABLE, LINK, PLAIN, Entry, Snapshot, like
from truss_agent.features.checkpoints.store import Store
from truss_agent.features.checkpoints.survey import Stamp
from truss_agent.machine.files.unlinked import open_unlinked, unlinked_folder
from truss_agent.machine.git import data
from truss_agent.machine.git.runner import Git, nul_joined, private_folder
from truss_api.errors import Reason, TrussError

# By path. None stands for no file.
Entries = Mapping[str, Entry | None]


@dataclass
class Files:
    """A checkout as a snapshot has just found it."""

    recorder: Recorder
    store: Store
    # What its snapshots hold even if git ignores it.
    covered: Collection[str]
    present: Snapshot
    saved: dict[str, Stamp]

    @classmethod
    @asynccontextmanager
    async def open(cls, checkpoints: Checkpoints, root: Path, covered: Collection[str]) -> AsyncIterator[Files]:
        """Use it inside `Checkouts.working`."""
        recorder = recorder_of(checkpoints, root)
        store = await recorder.store()
        async with store.using(), recorder.lock:
            yield cls(recorder, store, covered, *await recorder.snapshot(covered))

    @property
    def objects(self) -> Git:
        return self.store.objects.git()

    async def plan_adding(self, old: Entries, new: Entries, onto: Snapshot) -> Plan:
        """What it takes to make the changes from `old` to `new` in a snapshot of these files."""
        have = await onto.entries(self.objects)
        plan = await plan_without(self.objects, onto, {path: [Edit(new[path], old.get(path))] for path in new}, ())
        for path in [path for path in plan.entries if path not in have and not onto.lacked(path)]:
            plan.clashes[path] = "something that no snapshot can hold is in its place"
            del plan.entries[path]
        return plan

    async def write(self, entries: Entries) -> dict[str, str]:
        """Returns the paths that could not be written, with the reasons."""
        if not entries:
            return {}
        root = self.recorder.root
        restoration = Restoration(self.store.objects.git(root), self.saved, root)
        await restoration.run(self.present, await apply(self.objects, self.present, entries))
        self.present, self.saved = await self.recorder.snapshot(self.covered)
        return restoration.refused

    async def take_out(self, entries: Entries) -> dict[str, str]:
        """As `write`. A file that was staged just as it is does not stay behind in the index."""
        git = Git.at_top(str(self.recorder.root))
        staged = await git.records("diff-index", "--cached", "-z", "--name-only", "--no-renames", "HEAD", "--")
        if staged := [path for path in staged if path in entries]:
            edited = set(await git.records("diff", "-z", "--name-only", "--no-renames"))
            if whole := [f":(literal){path}" for path in staged if path not in edited]:
                await git.run("reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=nul_joined(whole))
        return await self.write(entries)

    async def uncommitted(self, paths: Iterable[str]) -> set[str]:
        """Those of the paths that are not as HEAD has them, ignored ones too."""
        git = Git.at_top(str(self.recorder.root))
        changed = set(await git.records("diff", "-z", "--name-only", "--no-renames", "HEAD", "--"))
        tracked = set(await git.files("--cached"))
        return {p for p in paths if p in changed or (p not in tracked and os.path.lexists(git.folder / p))}

    async def as_checked_out(self, git: Git, tree: str, paths: Collection[str]) -> Entries:
        """Stores these paths of a repository's tree, after its filters and line endings. A submodule is no file."""
        listed = (record.split("\t", 1) for record in await git.records("ls-tree", "-r", "-z", tree))
        kinds = {path: facts[:6] for facts, path in listed if path in paths and facts[:6] in (PLAIN, EXECUTABLE, LINK)}
        with (
            git.using("core.sparseCheckout=false").patient().with_empty_index() as (writing, index),
            private_folder() as copies,
        ):
            files = index.with_name("files")
            await writing.run("read-tree", tree)
            await writing.run("checkout-index", f"--prefix={files}/", "-z", "--stdin", stdin=nul_joined(kinds))
            numbered = await asyncio.to_thread(_number, files, list(kinds), copies)
            blobs = await self.objects.text("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=numbered)
        found: dict[str, Entry | None] = dict.fromkeys(paths)
        for (path, kind), blob in zip(kinds.items(), blobs.split(), strict=True):
            found[path] = Entry(blob, None if kind == LINK else like(self.present.usual_mode, kind == EXECUTABLE))
        return await self.in_own_modes(found)

    async def in_own_modes(self, entries: Entries) -> Entries:
        """Git keeps only whether a file is executable, so the rest of each mode is taken from the file here."""
        have = await self.present.entries(self.objects)
        return {path: entry and _in_mode_of(have.get(path), entry) for path, entry in entries.items()}

    async def lend_to(self, other: Files, entries: Iterable[Entry | None]) -> None:
        """Copies their content to another checkout's store."""
        if blobs := "".join(f"{entry.blob}\n" for entry in entries if entry):
            pack = other.store.folder / "objects/pack/pack"
            await self.objects.run("pack-objects", "--quiet", str(pack), stdin=blobs.encode())


def recorder_of(checkpoints: Checkpoints, root: Path) -> Recorder:
    if recorder := checkpoints.recorder_for(str(root)):
        return recorder
    raise TrussError(Reason.NOT_A_REPOSITORY, f"{root} is not a git checkout.")


def _in_mode_of(current: Entry | None, entry: Entry) -> Entry:
    if not current or current.mode is None or entry.mode is None or (current.mode ^ entry.mode) & stat.S_IXUSR:
        return entry
    return Entry(entry.blob, current.mode)


def _number(files: Path, paths: list[str], copies: Path) -> bytes:
    """Copies each file, out of its filter's reach, to a name that fits on a line. A link's copy holds its target."""
    for number, path in enumerate(paths):
        file, copy = files / path, copies / str(number)
        if file.is_symlink():
            with unlinked_folder(file.parent) as folder:
                data.write(copy, os.readlink(os.fsencode(file.name), dir_fd=folder))
        else:
            with open(file, "rb", opener=open_unlinked) as content:
                data.write(copy, content)
    return b"".join(bytes(copies / str(number)) + b"\n" for number in range(len(paths)))
