"""A card as the API shows it: a Task, worked out from the card, its run and its worktree."""

from typing import NamedTuple

from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import work_pb2
from truss_api.v1.task_pb2 import Dispatch, Task
from truss_server.board import card_pb2
from truss_server.board.card_pb2 import Card, Run
from truss_server.board.moves import derive, waiting_words
from truss_server.core.fields import picked
from truss_server.work.pull_view import issues_of, pull_of
from truss_server.work.stacking import stack_of
from truss_server.work.view import ending_words
from truss_server.work.worktree_pb2 import Worktree

OVER = {card_pb2.CARD_STATE_COMPLETE, card_pb2.CARD_STATE_DROPPED}

_FROM_CARD = (
    *("id", "title", "brief", "labels", "risk", "dependencies", "waiting_for", "chain", "position", "feedback", "note"),
    *("cost_usd", "race", "race_id", "schedule_id", "kanban", "creator", "owner", "create_time", "state_time"),
    *("revision", "title_from"),
)
_FROM_RUN = ("dispatch", "lease", "open_approvals", "work_seconds")
_FROM_WORKTREE = (
    *("project_id", "host_id", "root", "subfolder", "checks", "target", "branch", "folder", "project_checks"),
    *("job_count", "evidence_count", "fork_point", "included"),
)
RESULT = ("verification", "merge")
# What a card takes from its worktree once it is over.
KEPT = (*RESULT, "checks", "pull")
_UNDER_WAY = ("job", "away_host_id")

BY_CARD = {
    card_pb2.CARD_STATE_BACKLOG: pb.TASK_STATE_BACKLOG,
    card_pb2.CARD_STATE_BLOCKED: pb.TASK_STATE_BLOCKED,
    card_pb2.CARD_STATE_RACING: pb.TASK_STATE_RACING,
    card_pb2.CARD_STATE_COMPLETE: pb.TASK_STATE_COMPLETE,
    card_pb2.CARD_STATE_DROPPED: pb.TASK_STATE_DROPPED,
}
BY_RUN = {
    card_pb2.RUN_STATE_AWAITING_APPROVAL: pb.TASK_STATE_AWAITING_APPROVAL,
    card_pb2.RUN_STATE_QUEUED: pb.TASK_STATE_QUEUED,
    card_pb2.RUN_STATE_RUNNING: pb.TASK_STATE_RUNNING,
    card_pb2.RUN_STATE_RATE_LIMITED: pb.TASK_STATE_RATE_LIMITED,
}
_BY_WORKTREE = {
    work_pb2.WORK_STATE_PREPARING: pb.TASK_STATE_PREPARING,
    work_pb2.WORK_STATE_SYNCING: pb.TASK_STATE_VERIFYING,
    work_pb2.WORK_STATE_CHECKING: pb.TASK_STATE_VERIFYING,
    work_pb2.WORK_STATE_READY: pb.TASK_STATE_REVIEW,
    work_pb2.WORK_STATE_MERGE_QUEUED: pb.TASK_STATE_MERGE_QUEUED,
    work_pb2.WORK_STATE_MERGING: pb.TASK_STATE_MERGING,
    work_pb2.WORK_STATE_LANDING: pb.TASK_STATE_LANDING,
}


class Parts(NamedTuple):
    card: Card
    run: Run
    worktree: Worktree


def task_of(parts: Parts) -> Task:
    card, run, worktree = parts
    task = Task(**picked(card, _FROM_CARD), **picked(run, _FROM_RUN), **picked(worktree, _FROM_WORKTREE))
    task.issues.extend(issues_of(worktree))
    if worktree.HasField("comparison"):
        task.race.comparison.CopyFrom(worktree.comparison.shown)
    if card.state in OVER:
        task.MergeFrom(Task(**picked(card, KEPT)))
    else:
        task.MergeFrom(Task(stack=stack_of(worktree), **picked(worktree, RESULT)))
        task.pushing = worktree.state == work_pb2.WORK_STATE_PUSHING
        task.agent_busy = run.agent_busy if worktree.card.leased else worktree.agent_busy
    # The target may show a merge, and so end the card, before its pull request does.
    if worktree.HasField("pull") and (card.state not in OVER or card.pull.url == worktree.pull.url):
        task.pull.CopyFrom(pull_of(worktree))
    if card.state not in OVER or worktree.job.handing_in:
        task.MergeFrom(Task(**picked(worktree, _UNDER_WAY)))
    if card.HasField("outside_time"):
        outside = Dispatch(host_id=worktree.host_id, workspace=worktree.workspace, time=card.outside_time)
        task.dispatch.CopyFrom(outside)
    task.state, task.reason = _state_of(parts)
    derive(task)
    return task


def split(task: Task) -> Parts:
    """The fields that are shown as they are stored, each in its part."""
    card, run = Card(**picked(task, _FROM_CARD)), Run(**picked(task, _FROM_RUN))
    return Parts(card, run, Worktree(id=task.id, title=task.title, **picked(task, _FROM_WORKTREE)))


def _state_of(parts: Parts) -> tuple[pb.TaskState.ValueType, str]:
    """The card decides, unless it is started; then its run does, unless that waits on the worktree."""
    card, run, worktree = parts
    if card.state == card_pb2.CARD_STATE_COMPLETE and worktree.state == work_pb2.WORK_STATE_MERGED:
        return pb.TASK_STATE_COMPLETE, card.reason or ending_words(worktree, for_its_chats=False)
    if card.state == card_pb2.CARD_STATE_PLANNED:
        return pb.TASK_STATE_PLANNED, waiting_words(card.waiting_for) if card.waiting_for else ""
    if card.state in BY_CARD:
        return BY_CARD[card.state], card.reason
    if run.state in BY_RUN:
        return BY_RUN[run.state], run.reason
    if worktree.state == work_pb2.WORK_STATE_PUSHING and worktree.asked.was_ready:
        return pb.TASK_STATE_REVIEW, worktree.reason
    return _BY_WORKTREE.get(worktree.state, pb.TASK_STATE_EXTERNAL), worktree.reason
