"""What an operator may do to a card in each state, and where it is drawn."""

from collections.abc import Sequence

from truss_api.v1 import task_pb2 as pb
from truss_api.v1.pull_pb2 import PULL_STATE_OPEN
from truss_api.v1.task_pb2 import Task

IDLE = {pb.TASK_STATE_BACKLOG, pb.TASK_STATE_PLANNED, pb.TASK_STATE_BLOCKED}
MERGING = {pb.TASK_STATE_MERGE_QUEUED, pb.TASK_STATE_MERGING}
SETTLED = {pb.TASK_STATE_LANDING, pb.TASK_STATE_COMPLETE, pb.TASK_STATE_DROPPED}
NOT_BEGUN = IDLE | {pb.TASK_STATE_AWAITING_APPROVAL, pb.TASK_STATE_QUEUED}
# Dispatched, and short of Review.
UNDER_WAY = set(pb.TaskState.values()) - IDLE - MERGING - SETTLED - {pb.TASK_STATE_REVIEW, pb.TASK_STATE_UNSPECIFIED}
AT_WORK = {pb.LEASE_STATE_LEASED, pb.LEASE_STATE_RUNNING, pb.LEASE_STATE_VERIFYING}
COLUMNS = [column for column in pb.Column.values() if column]

_ALL = set(pb.TaskState.values())
_REVIEW = {pb.TASK_STATE_REVIEW}
_STOP_FIRST = "It is under way. Stop it first."
# For each action: the states that allow it, what to say in any other, and the column that a drop on means it.
_ACTIONS = {
    pb.TASK_ACTION_SHELVE: (_ALL - SETTLED, "", pb.COLUMN_BACKLOG),
    pb.TASK_ACTION_PLAN: (_ALL - SETTLED, "", pb.COLUMN_PLANNED),
    pb.TASK_ACTION_BLOCK: (_ALL - SETTLED, "", pb.COLUMN_BLOCKED),
    pb.TASK_ACTION_DISPATCH: (IDLE, "Only a card in Backlog, Planned or Blocked can be run.", pb.COLUMN_IN_PROGRESS),
    pb.TASK_ACTION_APPROVE: ({pb.TASK_STATE_AWAITING_APPROVAL}, "No dispatch of it waits for approval.", None),
    pb.TASK_ACTION_START_EXTERNAL: (IDLE, "Only a card in Backlog, Planned or Blocked can be started.", None),
    pb.TASK_ACTION_VERIFY: (
        IDLE | _REVIEW | {pb.TASK_STATE_RUNNING, pb.TASK_STATE_EXTERNAL},
        "It cannot be checked just now.",
        pb.COLUMN_VERIFYING,
    ),
    pb.TASK_ACTION_SEND_BACK: (
        _REVIEW | {pb.TASK_STATE_BLOCKED},
        "Only a card in Review or Blocked can go back.",
        None,
    ),
    pb.TASK_ACTION_COMPLETE: (_REVIEW, "Only a card in Review can be merged.", pb.COLUMN_COMPLETE),
    pb.TASK_ACTION_STOP: (_ALL - IDLE - SETTLED - _REVIEW, "Nothing of it is under way.", None),
    pb.TASK_ACTION_EDIT: (IDLE | _REVIEW | {pb.TASK_STATE_EXTERNAL}, _STOP_FIRST, None),
    pb.TASK_ACTION_DELETE: (_ALL - {pb.TASK_STATE_LANDING}, "", None),
    pb.TASK_ACTION_RACE: (IDLE, "Only a card in Backlog, Planned or Blocked can be raced.", None),
    pb.TASK_ACTION_DISPATCH_WHEN_READY: (IDLE, "Only a card in Backlog, Planned or Blocked can be run.", None),
}
_NEED_DEPENDENCIES = {
    *(pb.TASK_ACTION_DISPATCH, pb.TASK_ACTION_START_EXTERNAL, pb.TASK_ACTION_VERIFY),
    *(pb.TASK_ACTION_SEND_BACK, pb.TASK_ACTION_COMPLETE, pb.TASK_ACTION_RACE),
}
_NO_DROP = {
    pb.COLUMN_NEEDS_APPROVAL: "A card goes there by itself when it needs you.",
    pb.COLUMN_REVIEW: "A card reaches Review only through its checks.",
}
_COLUMN_OF = {
    pb.TASK_STATE_BACKLOG: pb.COLUMN_BACKLOG,
    **dict.fromkeys((pb.TASK_STATE_PLANNED, pb.TASK_STATE_QUEUED), pb.COLUMN_PLANNED),
    pb.TASK_STATE_AWAITING_APPROVAL: pb.COLUMN_NEEDS_APPROVAL,
    pb.TASK_STATE_VERIFYING: pb.COLUMN_VERIFYING,
    **dict.fromkeys((*_REVIEW, *MERGING, pb.TASK_STATE_LANDING), pb.COLUMN_REVIEW),
    pb.TASK_STATE_BLOCKED: pb.COLUMN_BLOCKED,
    pb.TASK_STATE_COMPLETE: pb.COLUMN_COMPLETE,
    pb.TASK_STATE_DROPPED: pb.COLUMN_UNSPECIFIED,
}
_OVER = {
    pb.TASK_STATE_LANDING: "It is landing.",
    pb.TASK_STATE_COMPLETE: "It is merged.",
    pb.TASK_STATE_DROPPED: "Its race is over.",
}
_NOT_FOR_ATTEMPTS = {pb.TASK_ACTION_EDIT, pb.TASK_ACTION_RACE, pb.TASK_ACTION_DELETE}


def waiting_words(waiting_for: Sequence[pb.TaskRef]) -> str:
    return f"It waits until {awaited(waiting_for)} merged."


def awaited(waiting_for: Sequence[pb.TaskRef]) -> str:
    first, *others = waiting_for
    return f"“{first.title}”{f' and {len(others)} more are' if others else ' is'}"


def refusal(task: Task, action: pb.TaskAction.ValueType) -> str:
    """Empty if the action is open."""
    states, otherwise, _ = _ACTIONS[action]
    if task.pushing:
        return "It is being pushed. Wait for that."
    if action == pb.TASK_ACTION_STOP and task.state == pb.TASK_STATE_REVIEW and task.merge.when_green:
        return ""
    if task.state not in states:
        return _OVER.get(task.state, otherwise)
    if action == pb.TASK_ACTION_STOP and task.state == pb.TASK_STATE_RACING and not task.race.at_work:
        return "Its attempts have all finished. Merge one, or move the card to Planned, which drops them all."
    if task.race_id and action in _NOT_FOR_ATTEMPTS and task.state not in SETTLED:
        return "It is an attempt in a race. Do that to the card that is raced."
    if action == pb.TASK_ACTION_DISPATCH_WHEN_READY and not task.waiting_for:
        return "It waits for no other card."
    if action in (pb.TASK_ACTION_START_EXTERNAL, pb.TASK_ACTION_DELETE) and task.job.handing_in:
        return "Its runner is still handing in its work."
    if action == pb.TASK_ACTION_DELETE and task.dispatch.pool_id and task.lease.state in AT_WORK:
        return "Its work would go with its runner. Stop it first."
    if task.waiting_for and action in _NEED_DEPENDENCIES:
        return waiting_words(task.waiting_for)
    if action == pb.TASK_ACTION_COMPLETE and task.HasField("stack"):
        return task.stack.refusal
    if action == pb.TASK_ACTION_COMPLETE and task.pull.state == PULL_STATE_OPEN and not task.pull.may_turn_green:
        return task.pull.refusal
    if action in (pb.TASK_ACTION_VERIFY, pb.TASK_ACTION_SEND_BACK) and not task.job_count:
        return "It has not been worked on yet."
    if action == pb.TASK_ACTION_VERIFY and task.agent_busy:
        then = "The checks run when it stops." if task.state == pb.TASK_STATE_RUNNING else "Wait, or stop its turn."
        return f"Its agent is still at work. {then}"
    return ""


def derive(task: Task) -> None:
    """Sets what follows from the rest of it."""
    task.column = _COLUMN_OF.get(task.state, pb.COLUMN_IN_PROGRESS)
    if task.state == pb.TASK_STATE_PLANNED and task.waiting_for:
        task.column = pb.COLUMN_BLOCKED
    elif task.state == pb.TASK_STATE_RACING and not task.race.at_work:
        task.column = pb.COLUMN_REVIEW if task.race.ready else pb.COLUMN_BLOCKED
    elif _asks(task):
        task.column = pb.COLUMN_NEEDS_APPROVAL
    del task.moves[:]
    for action, (_, _, column) in _ACTIONS.items():
        task.moves.add(action=action, column=column, refusal=refusal(task, action))
    task.moves.extend(pb.Move(column=column, refusal=why) for column, why in _NO_DROP.items())


def _asks(task: Task) -> bool:
    if task.state == pb.TASK_STATE_RACING:
        return bool(task.race.asking)
    return task.state == pb.TASK_STATE_RUNNING and bool(task.open_approvals)
