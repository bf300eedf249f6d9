"""Trying a worktree's changes in the project's checkout, and taking them out again.

What a trial changed is kept as one checkpoint, which is saved before any file is written. Taking that back is harmless
to repeat, so a trial that a crash cut short can be taken out too.
"""

import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from truss_agent.features.checkpoints.checkpoints import Checkpoints, list_reasons
from truss_agent.features.checkpoints.edits import Edit, own_edits, spans_of
from truss_agent.features.checkpoints.merging import apply, plan_without
from truss_agent.features.checkpoints.records import TRIAL_PREFIX, Record, Step
from truss_agent.features.checkpoints.transplanting import Entries, Files, recorder_of
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.drafts import read_draft
from truss_agent.features.worktrees.target import target_tip
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.files.names import to_wire
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError
from truss_link.host_work_pb2 import TryChangesRequest


class Trials:
    """Its methods return the paths that they changed."""

    def __init__(self, worktrees: Worktrees, checkouts: Checkouts, checkpoints: Checkpoints) -> None:
        self._worktrees = worktrees
        self._checkouts = checkouts
        self._checkpoints = checkpoints

    async def put_in(self, checkout: Git, request: TryChangesRequest) -> list[str]:
        """They take the place of an earlier trial of the same worktree."""
        name = TRIAL_PREFIX + request.worktree_id
        source, base, tree = await self._changes_of(checkout, request)
        changed = set(await source.records("diff-tree", "-r", "-z", "--name-only", "--no-renames", base, tree))
        async with self._opened(checkout, name, changed) as (files, undoing):
            old, new = [await files.as_checked_out(source, side, changed) for side in (base, tree)]
            without = await apply(files.objects, files.present, undoing)
            plan = await files.plan_adding(old, new, without)
            if plan.clashes:
                cause = f"Nothing was changed: its changes clash with the checkout's in {_some_of(plan.clashes)}."
                advice = "Commit or stash your edits there, or run `trussctl worktree sync`."
                raise TrussError(Reason.FILE_CHANGED, f"{cause} {advice}")
            await _take_out(files, name, undoing)
            await _put_in(files, name, plan.entries)
        return sorted({*undoing, *plan.entries})

    async def take_out(self, checkout: Git, worktree_id: str) -> list[str]:
        """It costs nothing if they are not being tried."""
        name = TRIAL_PREFIX + worktree_id
        if not self._checkpoints.stores.of_session(name):
            return []
        async with self._opened(checkout, name, ()) as (files, undoing):
            await _take_out(files, name, undoing)
        return sorted(undoing)

    async def _changes_of(self, checkout: Git, request: TryChangesRequest) -> tuple[Git, str, str]:
        """A repository that has them, and the two trees that they lie between."""
        if self._worktrees.record(request.worktree_id):
            draft = await read_draft(self._worktrees, request.worktree_id)
            # One that is stacked needs the work below it to run.
            base = await repo.merge_base(draft.git, draft.onto, draft.base) if draft.stacked else ""
            return draft.git, base or draft.base, draft.tree
        tip = await repo.require_tip(checkout, request.branch)
        base = await repo.merge_base(checkout, await target_tip(checkout, request.target), tip)
        return checkout, base or await checkout.commit_or_nothing(""), tip

    @asynccontextmanager
    async def _opened(self, checkout: Git, name: str, paths: Collection[str]) -> AsyncIterator[tuple[Files, Entries]]:
        """The checkout's files, and what would take the present trial out of them."""
        store = await recorder_of(self._checkpoints, checkout.folder).store()
        async with self._checkouts.locked(checkout), store.using():
            edits = await own_edits(store.objects.git(), spans_of(store.records(name), store.load))
            covered = {*edits, *paths}
            touched = [checkout.folder / path for path in covered]
            async with (
                self._checkouts.working(checkout.folder, "a worktree's changes are being tried", touched),
                Files.open(self._checkpoints, checkout.folder, covered) as files,
            ):
                yield files, await _undoing(files, edits)


async def _undoing(files: Files, edits: dict[str, list[Edit]]) -> Entries:
    """A file that has been committed, stashed or restored since is the person's to keep."""
    remaining = {path: edits[path] for path in await files.uncommitted(edits)}
    plan = await plan_without(files.objects, files.present, remaining, ())
    if plan.clashes:
        cause = f"The changes being tried in the checkout were edited there since, in {_some_of(plan.clashes)}."
        raise TrussError(Reason.FILE_CHANGED, f"{cause} Nothing was changed. Undo or stash those edits, and try again.")
    return plan.entries


async def _take_out(files: Files, name: str, undoing: Entries) -> None:
    _require_written(await files.take_out(undoing))
    for record in files.store.records(name):
        files.store.drop(record)


async def _put_in(files: Files, name: str, entries: Entries) -> None:
    store = files.store
    after = store.add(await apply(files.objects, files.present, entries))
    record = Record(name, "trial", str(files.recorder.root), store.add(files.present), steps=[Step(after)], ended=True)
    store.save(record)
    refused = await files.write(entries)
    record.last_step_ns = time.time_ns()
    store.save(record)
    _require_written(refused)


def _require_written(refused: dict[str, str]) -> None:
    if refused:
        cause = "Some files in the checkout could not be written. Mend that, and try again."
        raise TrussError(Reason.FILE_FAILED, f"{cause}\n{list_reasons(refused)}")


def _some_of(paths: Collection[str]) -> str:
    return repo.some_of(sorted(map(to_wire, paths)))
