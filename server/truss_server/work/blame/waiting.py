"""The way on for a worktree whose check fails on its target too. It reads no clock and touches nothing."""

from truss_api.v1 import work_pb2 as pb
from truss_api.v1.task_pb2 import WORKSPACE_WORKTREE
from truss_server.work.stacking import below_id, below_name
from truss_server.work.states import changed_since_checked
from truss_server.work.worktree_pb2 import Worktree


def waits_on_target(worktree: Worktree) -> bool:
    return worktree.state == pb.WORK_STATE_OPEN and worktree.failure.kind == pb.WorkFailure.KIND_TARGET_FAILS


def hopeful_tip(worktree: Worktree) -> str:
    """A later commit of the target, on which the check is not known to fail. Empty if there is none."""
    blame = worktree.verification.blame
    has_moved = worktree.target_tip not in ("", blame.target_commit, worktree.verification.base)
    # One that is stacked was compared with the branch below, whose moves restack it.
    return worktree.target_tip if has_moved and not below_id(worktree) else blame.mended_commit


def standing(worktree: Worktree) -> tuple[str, pb.NextStep.ValueType]:
    """Until the target moves, all that can be done from here is to have the agent mend what it did not break."""
    can_sync = hopeful_tip(worktree) and worktree.workspace == WORKSPACE_WORKTREE
    return f"Checks failed on {below_name(worktree)} too", pb.NEXT_STEP_SYNC if can_sync else pb.NEXT_STEP_FIX


def is_due_a_sync(worktree: Worktree) -> bool:
    """For a card: once for each tip, and only while the folder is still what was checked."""
    in_use = worktree.agent_busy or worktree.card.hold or worktree.HasField("job") or changed_since_checked(worktree)
    has_news = hopeful_tip(worktree) not in ("", worktree.synced_for)
    has_a_host = worktree.card.leased or not worktree.on_runner
    return waits_on_target(worktree) and _is_ours_to_sync(worktree) and has_a_host and has_news and not in_use


def card_words(worktree: Worktree) -> str:
    """Why its card is blocked, and how it goes on. The way on comes first, since a reason is cut short."""
    target = below_name(worktree)
    if _is_ours_to_sync(worktree) and not worktree.on_runner:
        way_on = f"It is synced and checked again when {target} moves."
    else:
        way_on = f"Once {target} is mended, run `trussctl task send-back {worktree.id[:8]} --merge-target`."
    line = worktree.failure.text.partition("\n")[0]
    return f"It waits for {target}, and has spent no retry on this. {way_on} {line}"


def _is_ours_to_sync(worktree: Worktree) -> bool:
    return worktree.workspace == WORKSPACE_WORKTREE and not (worktree.card.outside or worktree.foreign)
