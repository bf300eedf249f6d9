"""What a stacked worktree notes of the one below it, and where its pull request is to lead."""

from truss_api.v1 import work_pb2 as pb
from truss_server.work import stacking
from truss_server.work.states import OCCUPIED, has_open_pull
from truss_server.work.worktree_pb2 import Footing, Worktree

_CHANGING = OCCUPIED | {pb.WORK_STATE_CHECKING}
_MOST_FORMER = 10


def own_tip(worktree: Worktree) -> str:
    """Empty while it has no commit of its own. One that an earlier Truss stored has no `tip` until it next moves."""
    tip = worktree.tip or worktree.status.commit or worktree.verification.commit
    return tip if worktree.fork_point and tip != worktree.fork_point else ""


def stand_on(worktree: Worktree, lower: Worktree) -> None:
    before = worktree.footing
    footing = Footing(below_id=lower.id, floors=before.floors, keeps_history=before.keeps_history)
    _hold_pull(worktree)
    worktree.footing.CopyFrom(footing)
    hear_of(worktree, lower)


def step_off(worktree: Worktree) -> None:
    _hold_pull(worktree)
    leave(worktree)


def leave(worktree: Worktree) -> None:
    """One with no branch yet has nothing to restack."""
    worktree.footing.leaving = True
    worktree.footing.below_gone = worktree.footing.below_at_work = False
    if not worktree.state:
        worktree.ClearField("footing")
    _lead_to(worktree, "", "")


def absorb(worktree: Worktree) -> None:
    """Its diff then begins at its target, and so shows all that it stood on."""
    leave(worktree)
    worktree.ClearField("footing")


def hear_of(worktree: Worktree, lower: Worktree | None) -> None:
    """`lower` is None once it has been deleted."""
    footing = worktree.footing
    if not lower:
        footing.below_gone = True
        return
    footing.below_gone = lower.state == pb.WORK_STATE_DROPPED or not (lower.state or lower.HasField("card"))
    footing.below_title = lower.title
    if lower.merged_commit:
        leave(worktree)
        return
    footing.below_branch = lower.branch
    # One that has given up all its commits is still followed.
    footing.below_tip = own_tip(lower) or (footing.below_tip and lower.tip)
    footing.below_at_work = lower.agent_busy or lower.state in _CHANGING or bool(lower.status.operation)
    pull = lower.pull
    if lower.HasField("push"):
        _lead_to(worktree, lower.push.remote, lower.push.branch)
    elif has_open_pull(lower) and pull.head_repository.casefold() == pull.repository.casefold():
        _lead_to(worktree, "", pull.head_branch)
    else:
        _lead_to(worktree, "", "")


def _hold_pull(worktree: Worktree) -> None:
    """Until its next push, it has commits of the one below that no other base would account for."""
    if stacking.below_id(worktree) and has_open_pull(worktree):
        worktree.bases.stale_head = worktree.pull.head_commit


def _lead_to(worktree: Worktree, remote: str, branch: str) -> None:
    bases = worktree.bases
    if (bases.remote, bases.branch) == (remote, branch):
        return
    left = bases.branch or (worktree.pull.base_branch if has_open_pull(worktree) else "")
    former = [each for each in dict.fromkeys((*bases.former, left)) if each not in ("", branch)]
    bases.former[:] = former[-_MOST_FORMER:]
    bases.remote, bases.branch = remote, branch
    stacking.note_pull(worktree)
