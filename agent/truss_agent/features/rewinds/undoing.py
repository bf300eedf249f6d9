"""Takes back what a chat did to the files and the branch since a moment.

All that is to be done is stored as a checkpoint before any of it is, so a node that is killed finishes it when it is
asked again.
"""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from google.protobuf.json_format import MessageToDict, ParseDict

from truss_agent.features.checkpoints import planning
from truss_agent.features.checkpoints.checkpoints import Checkpoints, list_reasons
from truss_agent.features.checkpoints.edits import Span, own_edits
from truss_agent.features.checkpoints.merging import apply, plan_without
from truss_agent.features.checkpoints.places import Place, find_place
from truss_agent.features.checkpoints.planning import Restore
from truss_agent.features.checkpoints.recorder import Recorder
from truss_agent.features.checkpoints.records import Record, Step
from truss_agent.features.checkpoints.restoring import Restoration
from truss_agent.features.rewinds import commits
from truss_agent.features.rewinds.commits import Branches, BranchMove
from truss_agent.features.worktrees.repository import some_of
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.text import valid_text
from truss_api.errors import Reason, TrussError
from truss_api.v1.checkpoint_pb2 import RestoreScope
from truss_link.rewinding_pb2 import GetUndoingPlanResponse, RewindEnded, Undoing

# For the checks that the hub has just called off.
_LEAVING_SECONDS = 10
_LOOK_SECONDS = 0.05


@dataclass
class _Survey:
    """What a chat's checkpoints can take back."""

    # None if its files are out of reach.
    place: Place | None = None
    records: list[Record] = field(default_factory=list)
    # Those from the moment on.
    since: list[Record] = field(default_factory=list)
    # Why some of its changes cannot be.
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Grounds:
    """All that a plan depends on, but for the files."""

    recorder: Recorder
    since: list[Record]
    scope: RestoreScope
    # A sweep drops the content that a plan has made.
    sweeps: int


@dataclass
class Undoer:
    checkpoints: Checkpoints
    checkouts: Checkouts
    branches: Branches
    # The last plan that was cleared. The hub asks for its rewind next.
    _cleared: tuple[_Grounds, Restore] | None = field(default=None, init=False)

    async def plan(self, undoing: Undoing, *, refuse: bool) -> GetUndoingPlanResponse:
        if undoing.files.keep:
            return GetUndoingPlanResponse()
        async with self._surveying(undoing) as survey:
            if not (survey.place and survey.since):
                return GetUndoingPlanResponse(remarks=survey.remarks)
            store, recorder = survey.place.store, survey.place.require_recorder()
            move = await self.branches.plan(recorder.root, survey.since, undoing.pushed)
            grounds = _Grounds(recorder, survey.since, _scope(undoing), store.sweeps)
            async with recorder.lock:
                restore = await planning.plan_restore(recorder, store, survey.since, grounds.scope)
            if refuse:
                planning.refuse_unless_clear(restore, grounds.scope)
                if restore.plan.entries or move.goal != move.tip:
                    self._refuse_if_shared(recorder, undoing.session_id)
                self._cleared = grounds, restore
                return GetUndoingPlanResponse()
            files = await planning.describe(store, recorder.root, restore)
        return GetUndoingPlanResponse(files=files, commits=move.dropped, remarks=[*survey.remarks, *move.remarks])

    async def run(self, rewind_id: str, undoing: Undoing) -> RewindEnded:
        """None of the chat's processes may be running. If it raises, it has changed nothing."""
        async with self._surveying(undoing) as survey:
            if not (survey.place and survey.records):
                return _report(rewind_id, undoing, survey, BranchMove(), None)
            place, recorder = survey.place, survey.place.require_recorder()
            if record := next((each for each in survey.records if each.id == rewind_id), None):
                await self._finish_interrupted(place, record)
            elif undoing.files.keep or not survey.since:
                record = await self._note_moment(place, _report(rewind_id, undoing, survey, BranchMove(), None))
            else:
                record = await self._take_back(place, rewind_id, undoing, survey)
        if record.head_after != record.head_before:
            await self.branches.carry(recorder.root)
        return ParseDict(record.report, RewindEnded())

    @contextlib.asynccontextmanager
    async def _surveying(self, undoing: Undoing) -> AsyncIterator[_Survey]:
        try:
            place = await find_place(self.checkpoints, undoing.session_id, undoing.folder)
        except TrussError as error:
            if error.reason is not Reason.NOT_A_REPOSITORY:
                raise
            yield _out_of_reach(undoing, "is not in a git checkout")
            return
        if not place.recorder:
            yield _out_of_reach(undoing, "is gone")
            return
        async with place.store.using():
            async with place.recorder.lock:
                records = place.records()
                if not all(record.ended for record in records):
                    await place.recorder.catch_up(undoing.session_id)
                    records = place.records()
            wanted = set(undoing.checkpoint_ids)
            first = next((index for index, record in enumerate(records) if record.id in wanted), len(records))
            yield _Survey(place, records, records[first:], _uncovered(undoing, records))

    async def _note_moment(self, place: Place, report: RewindEnded) -> Record:
        """For a return to go back to."""
        recorder = place.require_recorder()
        async with recorder.lock:
            (present, _), head = await asyncio.gather(recorder.snapshot(), recorder.head())
            record = Record(place.session_id, report.id, str(recorder.root), place.store.add(present), report.id)
            record.ended, record.report = True, MessageToDict(report)
            record.head_before = record.head_after = head
            place.store.save(record)
        return record

    async def _take_back(self, place: Place, rewind_id: str, undoing: Undoing, survey: _Survey) -> Record:
        store, recorder, scope = place.store, place.require_recorder(), _scope(undoing)
        await self._await_jobs(recorder)
        move = await self.branches.plan(recorder.root, survey.since, undoing.pushed)
        async with self.checkouts.restoring(recorder.checkout), recorder.lock:
            restore = await self._still_cleared(_Grounds(recorder, survey.since, scope, store.sweeps))
            restore = restore or await planning.plan_restore(recorder, store, survey.since, scope)
            if restore.plan.entries or move.goal != move.tip:
                self.checkouts.refuse_restore_if_busy(recorder.checkout)
            planning.refuse_unless_clear(restore, scope)
            if move.goal != move.tip and await recorder.head() != move.tip:
                raise TrussError(Reason.BRANCH_MOVED, "The branch has just moved, so nothing was rewound. Try again.")
            planning.remember_claims(store, survey.since, restore.claimed)

            before = store.add(restore.present)
            record = Record(place.session_id, rewind_id, str(recorder.root), before, survey.since[0].id)
            record.partial = bool(scope.kept_paths)
            record.extend(Step(store.add(restore.target)))
            record.head_before, record.head_after = move.tip, move.goal
            record.report = MessageToDict(_report(rewind_id, undoing, survey, move, restore))
            record.ended = record.unwritten = True
            store.save(record)
            try:
                await _move_branch(record)
            except TrussError:
                store.drop(record)
                raise
            await _write_files(place, record, restore, [])
        return record

    async def _still_cleared(self, grounds: _Grounds) -> Restore | None:
        """The plan that was just cleared, unless anything has changed since. Hold the recorder's lock."""
        cleared, self._cleared = self._cleared, None
        if not cleared or cleared[0] != grounds:
            return None
        restore = cleared[1]
        present, saved = await grounds.recorder.snapshot(restore.covered)
        return replace(restore, saved=saved) if present == restore.present else None

    async def _finish_interrupted(self, place: Place, record: Record) -> None:
        """Merges in what is still to do, since anybody may have been at the files meanwhile."""
        if not record.unwritten:
            return
        store, recorder = place.store, place.require_recorder()
        git, remarks = store.objects.git(), []
        async with recorder.checkout.lock, recorder.checkout.restoring, recorder.lock:
            try:
                if await recorder.head() == record.head_before:
                    await _move_branch(record)
            except TrussError as error:
                record.head_after = record.head_before
                remarks.append(f"The branch stays as it is. {error.message}")
            done, undone = store.load(record.snapshots[-1]), store.load(record.before)
            edits = await own_edits(git, [Span(done, undone, Step(""))])
            present, saved = await recorder.snapshot(edits)
            plan = await plan_without(git, present, edits, ())
            target = await apply(git, present, plan.entries)
            await _write_files(place, record, Restore(present, saved, set(edits), plan, set(), target), remarks)

    async def _await_jobs(self, recorder: Recorder) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LEAVING_SECONDS):
                while any(not worker.session_id for worker in recorder.checkout.workers):
                    await asyncio.sleep(_LOOK_SECONDS)

    def _refuse_if_shared(self, recorder: Recorder, session_id: str) -> None:
        if any(worker.session_id not in ("", session_id) for worker in self.checkouts.workers_in(recorder.root)):
            advice = "Wait for its turn to end, stop it, or keep the files."
            raise TrussError(Reason.BUSY, f"Another chat is at work in {recorder.root}. {advice}")


async def _move_branch(record: Record) -> None:
    if record.head_after != record.head_before:
        await commits.move(Path(record.root), record.id, record.head_before, record.head_after)


async def _write_files(place: Place, record: Record, restore: Restore, remarks: list[str]) -> None:
    """From here there is no way back, so whatever goes wrong becomes a remark."""
    store, recorder = place.store, place.require_recorder()
    restoration = Restoration(store.objects.git(recorder.root), restore.saved, Path(os.path.realpath(place.folder)))
    try:
        if restore.plan.entries:
            await restoration.run(restore.present, restore.target)
    except (TrussError, OSError) as error:
        remarks.append(f"Not all files were taken back. {error}")
    if refused := restore.plan.clashes | restoration.refused:
        remarks.append(f"Some files stay as they are.\n{list_reasons(refused)}")
    if remarks:
        report = ParseDict(record.report, RewindEnded())
        report.effect.remarks.extend(map(valid_text, remarks))
        report.left_changes = True
        record.report = MessageToDict(report)
        with contextlib.suppress(TrussError, OSError):
            after, _ = await recorder.snapshot(restore.covered.union(restore.saved))
            record.steps = [Step(store.add(after))]
    record.unwritten = False
    with contextlib.suppress(OSError):  # to finish it again would change nothing
        store.save(record)


def _scope(undoing: Undoing) -> RestoreScope:
    files = undoing.files
    return RestoreScope(kept_paths=files.kept_paths, answer=files.answer if files.HasField("answer") else None)


def _out_of_reach(undoing: Undoing, state: str) -> _Survey:
    remark = valid_text(f"No file is taken back, since {undoing.folder} {state}.")
    return _Survey(remarks=[remark] if undoing.ran else [])


def _uncovered(undoing: Undoing, records: list[Record]) -> list[str]:
    known = {record.id for record in records}
    if undoing.returning:
        is_lost = known.isdisjoint(undoing.checkpoint_ids) and bool(records or undoing.ran)
        return ["The files stay as they are, since that rewind has no checkpoint now."] if is_lost else []
    if not (numbers := sorted(number for turn_id, number in undoing.ran.items() if turn_id not in known)):
        return []
    turns = f"turn{'s' if numbers[1:] else ''} {some_of(list(map(str, numbers)))}"
    return [f"There is no checkpoint of {turns}, so what was changed then stays."]


def _report(
    rewind_id: str, undoing: Undoing, survey: _Survey, move: BranchMove, restore: Restore | None
) -> RewindEnded:
    """`restore` is None if no file is to be touched."""
    report = RewindEnded(id=rewind_id, left_changes=bool(survey.remarks))
    if not undoing.files.keep:
        report.effect.remarks.extend([*survey.remarks, *move.remarks])
    if restore:
        report.effect.file_count = len(restore.plan.entries)
        report.effect.commits.extend(move.dropped)
        report.effect.returned_commits.extend(move.returned)
        unclaimed = restore.plan.unsure.keys() - restore.claimed
        report.left_changes |= bool(move.remarks or undoing.files.kept_paths or unclaimed)
    else:
        report.left_changes |= any(each.steps or each.head_after != each.head_before for each in survey.since)
    return report
