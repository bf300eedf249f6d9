"""Works out what the files would be without some edits, by three-way merges. It touches no checkout."""

import stat
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace

from truss_agent.features.checkpoints.edits import Edit
from truss_agent.features.checkpoints.snapshot import EXECUTABLE, LINK, PLAIN, Entry, Snapshot
from truss_agent.machine.files.names import parents_of
from truss_agent.machine.git.runner import Git, nul_joined, private_folder
from truss_api.errors import Reason, TrussError


@dataclass(frozen=True)
class Clash:
    reason: str


@dataclass
class Plan:
    # None deletes the file.
    entries: dict[str, Entry | None] = field(default_factory=dict)
    # With the reason for each. They are not among the entries.
    clashes: dict[str, str] = field(default_factory=dict)
    # Where it matters whether doubtful edits count, with the doubt.
    unsure: dict[str, str] = field(default_factory=dict)


async def plan_without(git: Git, present: Snapshot, edits: Mapping[str, list[Edit]], claimed: Container[str]) -> Plan:
    """Doubtful edits count only for the paths that are `claimed`."""
    plan, have = Plan(), await present.entries(git)
    for path, history in edits.items():
        current = have.get(path)
        outcome = await _without(git, current, history)
        if not current and not present.lacked(path) and history[-1].new:
            outcome = Clash("it has changed since, and no snapshot can hold it now")
        if outcome != current and (doubt := next((edit.doubt for edit in history if edit.doubt), "")):
            surely = await _without(git, current, [edit for edit in history if not edit.doubt])
            if surely != outcome:
                plan.unsure[path] = doubt
                outcome = outcome if path in claimed else surely
        if isinstance(outcome, Clash):
            plan.clashes[path] = outcome.reason
        elif outcome != current:
            plan.entries[path] = outcome
    _find_blocked(plan, have)
    return plan


async def apply(git: Git, snapshot: Snapshot, entries: Mapping[str, Entry | None]) -> Snapshot:
    """The snapshot with these entries in place of its own."""
    if not entries:
        return snapshot
    gone = [path for path, entry in entries.items() if not entry]
    orders = [f"0 {'0' * len(snapshot.tree)}\t{path}" for path in gone]
    orders += [f"{_kind(entry)} {entry.blob}\t{path}" for path, entry in entries.items() if entry]
    with git.with_empty_index() as (indexing, _):
        await indexing.run("read-tree", snapshot.tree)
        await indexing.run("update-index", "--replace", "-z", "--index-info", stdin=nul_joined(orders))
        tree = await indexing.text("write-tree")
    modes = {path: entry.mode for path, entry in entries.items() if entry and entry.mode is not None}
    return replace(snapshot, tree=tree, missing=[*snapshot.missing, *gone], modes=snapshot.modes | modes)


async def _without(git: Git, current: Entry | None, history: Sequence[Edit]) -> Entry | Clash | None:
    """Edits with no other worker's between them are taken back as one, so they cannot clash with each other."""
    runs: list[Edit] = []
    for edit in history:
        runs.append(Edit(runs.pop().old, edit.new) if runs and runs[-1].new == edit.old else edit)
    for run in reversed(runs):
        if isinstance(outcome := await _take_back(git, current, run), Clash):
            return outcome
        current = outcome
    return current


async def _take_back(git: Git, current: Entry | None, edit: Edit) -> Entry | Clash | None:
    old, new = edit.old, edit.new
    if current == new:
        return old
    if old in (current, new):
        return current
    if not current:
        return Clash("it has been deleted since")
    if not new:
        return Clash("this chat deleted it, and it has been made anew since")
    if not old:
        return Clash("this chat made it, and it has been changed since")
    if None in (current.mode, old.mode, new.mode):
        return Clash("it has been changed since, and is or was a link")
    mode = old.mode if current.mode == new.mode else current.mode
    if current.blob == new.blob:
        return Entry(old.blob, mode)
    if old.blob in (current.blob, new.blob):
        return Entry(current.blob, mode)
    merged = await _merge_lines(git, current.blob, new.blob, old.blob)
    return merged if isinstance(merged, Clash) else Entry(merged, mode)


async def _merge_lines(git: Git, ours: str, base: str, theirs: str) -> str | Clash:
    with private_folder() as scratch:
        files = [scratch / blob for blob in (ours, base, theirs)]
        for file in files:
            file.write_bytes(await git.run("cat-file", "blob", file.name))
        try:
            merged = await git.unconfined().run("merge-file", "--stdout", *map(str, files))
        except TrussError as error:  # its status is the number of conflicts
            if error.reason != Reason.GIT_FAILED:
                raise
            how = "and is not text" if "binary" in error.message else "on or next to the same lines"
            return Clash(f"it has been changed since, {how}")
    return await git.text("hash-object", "-w", "--stdin", stdin=merged)


def _find_blocked(plan: Plan, have: Mapping[str, Entry]) -> None:
    """A file cannot come back where a folder stays, nor below a file."""
    if not (coming := [path for path, entry in plan.entries.items() if entry and path not in have]):
        return
    files = {path for path, entry in {**have, **plan.entries}.items() if entry}
    folders = {parent for path in files for parent in parents_of(path)}
    for path in coming:
        if f"{path}/" in folders or any(parent[:-1] in files for parent in parents_of(path)):
            plan.clashes[path] = "something that stays is in its place"
            del plan.entries[path]


def _kind(entry: Entry) -> str:
    if entry.mode is None:
        return LINK
    return EXECUTABLE if entry.mode & stat.S_IXUSR else PLAIN
