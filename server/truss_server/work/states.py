"""A worktree's states, and what a person may ask of it in each."""

from enum import Enum, auto

from truss_api.errors import Reason, TrussError
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.pull_pb2 import PULL_STATE_OPEN
from truss_api.v1.task_pb2 import WORKSPACE_WORKTREE
from truss_server.work import stacking
from truss_server.work.worktree_pb2 import Worktree

AT_REST = {pb.WORK_STATE_OPEN, pb.WORK_STATE_READY}
# It can still be called off.
MERGING = {pb.WORK_STATE_MERGE_QUEUED, pb.WORK_STATE_MERGING}
# It has an operator's word, and a seat in a train.
RIDING = {*MERGING, pb.WORK_STATE_LANDING}
# From its checks until it lands, any news takes it back to open.
ON_ITS_WAY = {pb.WORK_STATE_CHECKING, pb.WORK_STATE_READY, *MERGING}
ENDED = {pb.WORK_STATE_MERGED, pb.WORK_STATE_DROPPED}
# It has to be prepared before an agent can work in it.
UNPREPARED = {pb.WORK_STATE_FAILED, *ENDED}
# Its host is changing its folder or its branch, so prompts wait.
OCCUPIED = {pb.WORK_STATE_PREPARING, pb.WORK_STATE_SYNCING, pb.WORK_STATE_PUSHING, pb.WORK_STATE_LANDING}


class Action(Enum):
    CHECK = auto()
    SYNC = auto()
    PUSH = auto()
    MERGE = auto()
    STOP = auto()
    DROP = auto()
    EDIT = auto()
    TRY = auto()
    REWIND = auto()


_OPEN_IN = {
    Action.CHECK: AT_REST,
    Action.SYNC: AT_REST | UNPREPARED,
    Action.PUSH: AT_REST,
    Action.MERGE: {pb.WORK_STATE_READY},
    Action.STOP: {pb.WORK_STATE_CHECKING, *MERGING},
    Action.DROP: set(pb.WorkState.values()) - {pb.WORK_STATE_PUSHING, pb.WORK_STATE_LANDING},
    Action.EDIT: AT_REST,
    Action.TRY: AT_REST | {pb.WORK_STATE_CHECKING},
    Action.REWIND: set(pb.WorkState.values()) - OCCUPIED,
}
_WHY_NOT = {
    pb.WORK_STATE_PREPARING: "It is still being prepared. Wait for that.",
    pb.WORK_STATE_FAILED: "It could not be prepared. Try again with `trussctl worktree sync {id}`.",
    pb.WORK_STATE_OPEN: "It has not been checked as it is now. Run `trussctl worktree check {id}`.",
    pb.WORK_STATE_SYNCING: "It is being synced. Wait for that.",
    pb.WORK_STATE_CHECKING: "Its checks are running. Wait with `trussctl worktree wait {id} --for ready`.",
    **dict.fromkeys(MERGING, "It is being merged. Wait, or call that off with `trussctl worktree stop {id}`."),
    pb.WORK_STATE_PUSHING: "It is being pushed. Wait for that.",
    pb.WORK_STATE_LANDING: "It is landing.",
    pb.WORK_STATE_MERGED: "It is merged. To go on, prompt its chat or run `trussctl worktree sync {id}`.",
    pb.WORK_STATE_DROPPED: "It was dropped. Take it up again with `trussctl worktree sync {id}`.",
}
_NOTHING_TO_STOP = "It is not being checked or merged."
_NEEDS_A_STILL_FOLDER = {Action.CHECK, Action.SYNC, Action.PUSH, Action.MERGE}


def has_lost_its_folder(worktree: Worktree) -> bool:
    return worktree.state == pb.WORK_STATE_FAILED and worktree.folder_gone


def has_open_pull(worktree: Worktree) -> bool:
    return worktree.pull.state == PULL_STATE_OPEN


def waits_for_green(worktree: Worktree) -> bool:
    return worktree.merge.when_green and worktree.state in (pb.WORK_STATE_READY, pb.WORK_STATE_PUSHING)


def changed_since_checked(worktree: Worktree) -> bool:
    """A verification with no commit failed before it had one, and left the folder uncommitted."""
    status, checked = worktree.status, worktree.verification
    if not worktree.HasField("verification"):
        return bool(status.file_count)
    return bool(checked.commit) and (bool(status.uncommitted) or status.commit not in ("", checked.commit))


def refusal(worktree: Worktree, action: Action) -> str:
    """Empty if the action is open."""
    if action is Action.STOP and worktree.state == pb.WORK_STATE_READY:
        return _why_not_stop(worktree)
    if worktree.state not in _OPEN_IN[action]:
        if action is Action.STOP and worktree.state in AT_REST:
            return _NOTHING_TO_STOP
        if has_lost_its_folder(worktree):
            return f"Its folder is gone. Bring it back with `trussctl worktree sync {worktree.id[:8]}`."
        return _WHY_NOT[worktree.state].format(id=worktree.id[:8])
    if action in _NEEDS_A_STILL_FOLDER and worktree.card.hold:
        return worktree.card.hold
    if action in _NEEDS_A_STILL_FOLDER and worktree.agent_busy:
        return "An agent is still at work in it. Wait, or stop its turn."
    if action in (Action.SYNC, Action.TRY) and worktree.workspace != WORKSPACE_WORKTREE:
        return f"It has no folder of its own. Work with {worktree.branch} in your checkout."
    if action is Action.TRY and worktree.foreign:
        return "It is somebody else's pull request, whose settings would count in your checkout. Try it in its folder."
    if action in (Action.SYNC, Action.EDIT, Action.PUSH, Action.DROP) and worktree.card.leased:
        return f"Its card is under way. Stop it first with `trussctl task stop {worktree.id[:8]}`."
    if action is Action.PUSH:
        return stacking.why_not_pushed(worktree)
    return stacking.why_not_merged(worktree) if action is Action.MERGE else ""


def _why_not_stop(worktree: Worktree) -> str:
    if worktree.pull.queued:
        return f"It is in {worktree.pull.forge_name}'s merge queue. Take it out at {worktree.pull.url}."
    return "" if waits_for_green(worktree) else _NOTHING_TO_STOP


def require(worktree: Worktree, action: Action) -> None:
    if why := refusal(worktree, action):
        raise TrussError(Reason.MOVE_REFUSED, why)
