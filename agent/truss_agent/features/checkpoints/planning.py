"""What a restore would do to a checkout as it is now."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from truss_agent.features.checkpoints.checkpoints import list_reasons
from truss_agent.features.checkpoints.edits import Span, own_edits, spans_of
from truss_agent.features.checkpoints.merging import Plan, apply, plan_without
from truss_agent.features.checkpoints.recorder import Recorder
from truss_agent.features.checkpoints.records import Record, Step
from truss_agent.features.checkpoints.snapshot import Snapshot, compare
from truss_agent.features.checkpoints.store import Store
from truss_agent.features.checkpoints.survey import Stamp
from truss_agent.machine.files.names import is_among, parents_of, to_wire
from truss_agent.machine.git.diffs import wanted_paths
from truss_api.errors import Reason, TrussError
from truss_api.v1.checkpoint_pb2 import GetRestorePlanResponse, Obstacle, RestoreScope

_PATHS_IN_PLAN = 2000


@dataclass(frozen=True)
class Restore:
    present: Snapshot
    # The files of `present`.
    saved: dict[str, Stamp]
    # What it covers even if git has come to ignore it.
    covered: set[str]
    plan: Plan
    # The paths in doubt that the operator says are the session's.
    claimed: set[str]
    target: Snapshot


async def plan_restore(recorder: Recorder, store: Store, records: Sequence[Record], scope: RestoreScope) -> Restore:
    """`records` are the chosen checkpoint and the session's later ones. Hold the recorder's lock and `Store.using`."""
    if scope.all and scope.only:
        raise TrussError(Reason.INVALID, "One checkpoint alone cannot be taken back together with all that came later.")
    git, chosen = store.objects.git(), records[0]
    if scope.all:
        covered = {path for name in chosen.snapshots for path in await store.load(name).entries(git)}
        present, saved = await recorder.snapshot(covered)
        edits = await own_edits(git, [Span(store.load(chosen.before), present, Step(""))])
    else:
        edits = await own_edits(git, spans_of([chosen] if scope.only else records, store.load))
        covered = set(edits)
        present, saved = await recorder.snapshot(covered)

    wanted, kept = set(wanted_paths(scope.paths)), set(wanted_paths(scope.kept_paths))
    own = set(wanted_paths(scope.answer.own_paths))
    _refuse_strays(wanted, kept | own, edits)
    edits = {path: edits[path] for path in edits if is_among(path, wanted or {"."}) and not is_among(path, kept)}
    claimed = {path for path in edits if is_among(path, own)}
    plan = await plan_without(git, present, edits, claimed)
    claimed &= plan.unsure.keys()
    return Restore(present, saved, covered, plan, claimed, await apply(git, present, plan.entries))


async def describe(store: Store, root: Path, restore: Restore) -> GetRestorePlanResponse:
    comparison = await compare(store.objects.git(root), restore.present, restore.target, renames=False)
    changes = await comparison.changes()
    return GetRestorePlanResponse(
        files=[change.message() for change in changes[:_PATHS_IN_PLAN]],
        file_count=len(changes),
        clashes=_obstacles(restore.plan.clashes),
        unsure=_obstacles(restore.plan.unsure),
    )


def refuse_unless_clear(restore: Restore, scope: RestoreScope) -> None:
    if clashes := restore.plan.clashes:
        advice = "Keep these files as they are, or take back everybody's changes to them"
        message = f"Nothing was restored, since that would clash with later work. {advice}.\n{list_reasons(clashes)}"
        raise TrussError(Reason.FILE_CHANGED, message)
    if restore.plan.unsure and not scope.HasField("answer"):
        cause = "Nothing was restored, since Truss cannot tell whose changes these are. Say which are this chat's."
        raise TrussError(Reason.WORK_AT_RISK, f"{cause}\n{list_reasons(restore.plan.unsure)}")


def remember_claims(store: Store, records: list[Record], claimed: set[str]) -> None:
    """So that they are not asked about again."""
    if not claimed:
        return
    for record in records:
        for step in record.steps:
            step.claimed = sorted(claimed.union(step.claimed)) if step.doubt else []
        store.save(record)


def _obstacles(reasons: dict[str, str]) -> list[Obstacle]:
    return [Obstacle(path=to_wire(path), reason=reasons[path]) for path in sorted(reasons)[:_PATHS_IN_PLAN]]


def _refuse_strays(wanted: set[str], others: set[str], changed: Collection[str]) -> None:
    """A mistyped path must not cost the file that it was meant to keep. Of a renamed file's two, one will do."""
    known = {".", *changed, *(parent[:-1] for path in changed for parent in parents_of(path))}
    if strays := (others - known) | (wanted if wanted.isdisjoint(known) else set()):
        advice = "Paths are taken from the top of the checkout."
        raise TrussError(Reason.NOT_FOUND, f"There is no change to take back in {to_wire(min(strays))}. {advice}")
