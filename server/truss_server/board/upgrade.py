"""Reads a card as 0.1.0 stored it, in one Task, for the migration that splits that into card, run and worktree."""

import json
import re

from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import work_pb2
from truss_api.v1.session_pb2 import Session
from truss_api.v1.task_pb2 import Task
from truss_server.board import card_pb2
from truss_server.board.moves import AT_WORK
from truss_server.board.view import BY_CARD, BY_RUN, KEPT, OVER, RESULT, Parts, split
from truss_server.core.fields import picked
from truss_server.core.store.migrate import SqlFunctions
from truss_server.work.rows import columns_of
from truss_server.work.worktree_pb2 import Worktree

_CARD_STATES = {shown: stored for stored, shown in BY_CARD.items()} | {
    pb.TASK_STATE_PLANNED: card_pb2.CARD_STATE_PLANNED
}
_RUN_STATES = {shown: stored for stored, shown in BY_RUN.items()}
_LEASED_RUN_STATES = {
    pb.TASK_STATE_PREPARING: card_pb2.RUN_STATE_PREPARING,
    pb.TASK_STATE_VERIFYING: card_pb2.RUN_STATE_VERIFYING,
}
_WORK_STATES = {
    pb.TASK_STATE_PREPARING: work_pb2.WORK_STATE_PREPARING,
    pb.TASK_STATE_VERIFYING: work_pb2.WORK_STATE_CHECKING,
    pb.TASK_STATE_REVIEW: work_pb2.WORK_STATE_READY,
    pb.TASK_STATE_MERGE_QUEUED: work_pb2.WORK_STATE_MERGE_QUEUED,
    pb.TASK_STATE_MERGING: work_pb2.WORK_STATE_MERGING,
    pb.TASK_STATE_LANDING: work_pb2.WORK_STATE_LANDING,
    pb.TASK_STATE_COMPLETE: work_pb2.WORK_STATE_MERGED,
    pb.TASK_STATE_DROPPED: work_pb2.WORK_STATE_DROPPED,
}


def part_of_task(name: str, task_data: bytes, chats_hex: str = "[]") -> object:
    """A part's bytes, or else a column of `worktrees`. `chats_hex` is a JSON list of the chats in its worktree."""
    chats = [Session.FromString(bytes.fromhex(each)) for each in json.loads(chats_hex)]
    parts = _parts(Task.FromString(task_data), chats)
    if name in Parts._fields:
        return getattr(parts, name).SerializeToString()
    return columns_of(parts.worktree)[name]


def card_in_folder(chat_data: bytes) -> str:
    found = re.search("/worktrees/([0-9a-f]+)(/|$)", Session.FromString(chat_data).folder)
    return found[1] if found else ""


def works_in_task(chat_data: bytes, task_data: bytes) -> bool:
    """Whether a chat is in the card's worktree, or in the checkout for as long as the card has that."""
    chat, task = Session.FromString(chat_data), Task.FromString(task_data)
    if task.dispatch.workspace == pb.WORKSPACE_WORKTREE:
        return task.id == card_in_folder(chat_data)
    return chat.task_id == task.id and _CARD_STATES.get(task.state) not in OVER


def in_worktree(chat_data: bytes, worktree_id: str) -> bytes:
    chat = Session.FromString(chat_data)
    chat.worktree_id = worktree_id
    return chat.SerializeToString()


SQL_FUNCTIONS: SqlFunctions = {
    function.__name__: function for function in (part_of_task, card_in_folder, works_in_task, in_worktree)
}


def _parts(task: Task, chats: list[Session]) -> Parts:
    parts = card, run, worktree = split(task)
    leased = task.lease.state in AT_WORK
    card.state = _CARD_STATES.get(task.state, card_pb2.CARD_STATE_STARTED)
    card.logged_state = task.state
    run.state = (_RUN_STATES | (_LEASED_RUN_STATES if leased else {})).get(task.state, card_pb2.RUN_STATE_UNSPECIFIED)
    run.agent_busy = leased and task.agent_busy
    if card.state != card_pb2.CARD_STATE_STARTED:
        card.reason = task.reason
    elif task.state in _RUN_STATES:
        run.reason = task.reason
    else:
        worktree.reason = task.reason
    outside = task.HasField("dispatch") and not task.dispatch.harness
    if outside:
        card.outside_time.CopyFrom(task.dispatch.time)
        run.ClearField("dispatch")
    _fill_worktree(parts, task, chats)
    if card.state in OVER:
        card.MergeFrom(card_pb2.Card(**picked(task, KEPT)))
        del worktree.checks[:]
    else:
        terms = worktree.card
        terms.outside = outside
        terms.leased = leased
        terms.fence = task.lease.fence
        terms.session_id = task.lease.session_id
        terms.run_session_ids.extend(chat.id for chat in chats if chat.task_id == task.id and not chat.forked_from)
    return parts


def _fill_worktree(parts: Parts, task: Task, chats: list[Session]) -> None:
    worktree = parts.worktree
    worktree.create_time.CopyFrom(task.create_time)
    if not task.job_count:
        return
    won_by_an_attempt = bool(task.race.winner_id)
    at_rest = work_pb2.WORK_STATE_OPEN if task.folder or not task.dispatch.workspace else work_pb2.WORK_STATE_FAILED
    worktree.state = at_rest if won_by_an_attempt else _WORK_STATES.get(task.state, at_rest)
    worktree.MergeFrom(Worktree(**picked(task, ("job", "away_host_id", "agent_busy", "state_time", "revision"))))
    if not won_by_an_attempt:
        worktree.MergeFrom(Worktree(**picked(task, RESULT)))
    worktree.workspace = task.dispatch.workspace
    worktree.folder_host_id = (task.lease.host_id if task.dispatch.harness else "") or task.host_id
    worktree.on_runner = bool(task.dispatch.pool_id)
    worktree.asked.merge_target = task.state == pb.TASK_STATE_PREPARING and task.dispatch.merge_target
    worktree.session_ids.extend(chat.id for chat in chats if not chat.archived)
    if worktree.state == work_pb2.WORK_STATE_MERGED:
        worktree.merged_commit = task.merge.reviewed_commit
