"""The rules of a worktree that stands on another. They touch nothing but the worktree that they are given.

Its target stays the real one. Its own work begins after its fork point, which is a commit of the one below.
"""

from collections.abc import Sequence

from truss_api.errors import Reason, TrussError
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.pull_pb2 import PULL_STATE_OPEN
from truss_api.v1.task_pb2 import Stack
from truss_link.job_pb2 import Below, JobOutcome
from truss_link.pulls_pb2 import Bases
from truss_server.core.fields import picked
from truss_server.work.worktree_pb2 import Worktree

_MERGE_STEPS = (pb.NEXT_STEP_MERGE, pb.NEXT_STEP_MERGE_WHEN_GREEN)
_PUSH_STEPS = (pb.NEXT_STEP_PUSH, pb.NEXT_STEP_OPEN_PULL)


def is_stacked(worktree: Worktree) -> bool:
    return worktree.HasField("footing") and not worktree.merged_commit


def below_id(worktree: Worktree) -> str:
    """Of the one that has to land before it, if there is one."""
    return worktree.footing.below_id if is_stacked(worktree) and not worktree.footing.leaving else ""


def below_name(worktree: Worktree) -> str:
    """The branch that a sync brings in."""
    return worktree.footing.below_branch if below_id(worktree) else worktree.target


def mark_of(worktree: Worktree) -> str:
    footing = worktree.footing
    return "target" if footing.leaving else f"{footing.below_branch} {footing.below_tip}"


def is_behind(worktree: Worktree) -> bool:
    footing = worktree.footing
    if not (is_stacked(worktree) and worktree.state):
        return False
    if footing.leaving:
        return True
    is_level = footing.below_tip in ("", worktree.fork_point) or footing.reached == mark_of(worktree)
    return not (is_level or footing.below_gone)


def stack_of(worktree: Worktree) -> Stack | None:
    if not is_stacked(worktree):
        return None
    shown = picked(worktree.footing, ("below_id", "below_title", "below_branch", "below_gone", "leaving"))
    return Stack(behind=is_behind(worktree), refusal=why_not_merged(worktree), floor=worktree.fork_point, **shown)


def below_of(worktree: Worktree) -> Below | None:
    if not is_stacked(worktree):
        return None
    footing = worktree.footing
    below = Below(mark=mark_of(worktree), **picked(footing, ("leaving", "floors", "keeps_history")))
    if not (footing.leaving or footing.below_gone):
        below.branch, below.at_work = footing.below_branch, footing.below_at_work
    return below


def bases_of(worktree: Worktree) -> Bases | None:
    if not (is_stacked(worktree) or worktree.bases.former):
        return None
    return Bases(below_id=below_id(worktree), **picked(worktree.bases, ("remote", "branch", "former", "stale_head")))


def take_outcome(worktree: Worktree, outcome: JobOutcome) -> None:
    """The stack ends once its host has found it on its target, with nothing left of the one below."""
    if not (is_stacked(worktree) and outcome.HasField("stacked")):
        return
    footing, stacked = worktree.footing, outcome.stacked
    footing.floors[:] = stacked.floors or list(footing.floors)
    footing.keeps_history = stacked.keeps_history
    footing.reached = stacked.mark
    if footing.leaving and stacked.mark == mark_of(worktree):
        worktree.ClearField("footing")


def note_pull(worktree: Worktree) -> None:
    """Forgets where its pull request led, once that has been moved. A merge into the branch below is no landing."""
    bases, pull = worktree.bases, worktree.pull
    if bases.former and pull.state == PULL_STATE_OPEN and pull.base_branch not in bases.former:
        del bases.former[:]
        bases.stale_head = ""
        worktree.known_base = pull.base_branch
    if worktree.known_base in (bases.branch, *bases.former):
        worktree.known_base = ""


def why_not_merged(worktree: Worktree, ahead: Sequence[Worktree] = ()) -> str:
    """Empty if no stack holds it back. Those `ahead` land before it, in the same move."""
    if not is_stacked(worktree):
        return ""
    if why := _why_it_is_unsettled(worktree):
        return why
    title, short_id = worktree.footing.below_title, worktree.id[:8]
    lower = next((each for each in ahead if each.id == worktree.footing.below_id), None)
    if not lower:
        return (
            f"It stands on “{title}”. Merge that first, or take this off with `trussctl worktree unstack {short_id}`."
        )
    if PULL_STATE_OPEN in (worktree.pull.state, lower.pull.state):
        return f"It stands on “{title}”, and pull requests of a stack are merged one at a time. Merge that first."
    if worktree.verification.base != lower.verification.commit:
        return f"“{title}” has changed since this was checked. Restack it with `trussctl worktree sync {short_id}`."
    return ""


def why_not_pushed(worktree: Worktree) -> str:
    """A push sends the commits below too, which its diff did not show. Its host makes sure that they are there."""
    if not is_stacked(worktree) or (below_id(worktree) and worktree.bases.branch):
        return ""
    footing = worktree.footing
    advice = f"Push that first, with `trussctl worktree pr {footing.below_id[:8]}`."
    return _why_it_is_unsettled(worktree) or f"It stands on “{footing.below_title}”, which would go along. {advice}"


def why_not_begun(worktree: Worktree) -> str:
    """Why a card that has no branch yet cannot be given one."""
    footing = worktree.footing
    if worktree.fork_point or not below_id(worktree):
        return ""
    if footing.below_gone:
        return _why_it_is_unsettled(worktree)
    return "" if footing.below_tip else f"It starts by itself once “{footing.below_title}” has a commit."


def require_same_target(worktree: Worktree, target: str) -> None:
    if is_stacked(worktree) and target != worktree.target:
        advice = f"Change that one's, or take this off it with `trussctl worktree unstack {worktree.id[:8]}`."
        raise TrussError(Reason.MOVE_REFUSED, f"It has the target of “{worktree.footing.below_title}”. {advice}")


def standing(worktree: Worktree, summary: str, step: pb.NextStep.ValueType) -> tuple[str, pb.NextStep.ValueType]:
    """What one at rest would show by itself, as its stack changes that."""
    footing = worktree.footing
    if not is_stacked(worktree) or step in (pb.NEXT_STEP_RESOLVE, pb.NEXT_STEP_SYNC) or worktree.status.operation:
        return summary, step
    is_held = step in _MERGE_STEPS or (step in _PUSH_STEPS and bool(why_not_pushed(worktree)))
    if is_behind(worktree) and (is_held or footing.leaving):
        return "Not restacked yet", pb.NEXT_STEP_SYNC
    if not is_held:
        return summary, step
    summary = "Stands on dropped work" if footing.below_gone else f"Ready, after “{footing.below_title}”"
    return summary, pb.NEXT_STEP_UNSPECIFIED


def _why_it_is_unsettled(worktree: Worktree) -> str:
    footing, short_id = worktree.footing, worktree.id[:8]
    if footing.leaving:
        advice = f"`trussctl worktree sync {short_id}` does that."
        return f"It has yet to be restacked from “{footing.below_title}” onto {worktree.target}. {advice}"
    if footing.below_gone:
        advice = f"`trussctl worktree unstack {short_id}` takes this off it, and with --keep that work stays."
        return f"It stands on “{footing.below_title}”, which was dropped. {advice}"
    return ""
