"""What puts an entry in the feed and what resolves it, worked out from each write's own changes."""

from datetime import UTC

from truss_api.todos import describe_todo
from truss_api.v1 import approval_pb2, session_pb2, task_pb2, turn_pb2, watch_pb2
from truss_api.v1 import feed_pb2 as pb
from truss_api.v1.approval_pb2 import Approval
from truss_api.v1.feed_pb2 import Entry
from truss_api.v1.session_pb2 import Session
from truss_api.v1.task_pb2 import Task
from truss_api.v1.todo_pb2 import Todo
from truss_api.v1.work_pb2 import WORK_STATE_OPEN, WORK_STATE_READY, Work
from truss_api.wording import card_title
from truss_server.chat.items.rows import last_reply
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.store.transaction import Transaction
from truss_server.extras import cards
from truss_server.extras.feed import opinions, pulls, trains
from truss_server.extras.feed.rows import FEED, about, post, resolve, standing
from truss_server.extras.todos.rows import is_open

NEARLY_FULL = 0.85

_REPLY_CHARACTERS = 2000
_CARD_NEWS = {
    task_pb2.TASK_STATE_AWAITING_APPROVAL: ("Approve its run", pb.OCCASION_APPROVAL, "card"),
    task_pb2.TASK_STATE_REVIEW: ("Ready for review", pb.OCCASION_FINISH, "review"),
    task_pb2.TASK_STATE_BLOCKED: ("Blocked", pb.OCCASION_FAILURE, "card"),
}
_OVER = (task_pb2.TASK_STATE_COMPLETE, task_pb2.TASK_STATE_DROPPED)
_FAILED = (turn_pb2.TURN_STATE_FAILED, turn_pb2.TURN_STATE_INTERRUPTED)


async def follow_changes(tx: Transaction) -> None:
    """Only a row's last change in the write counts."""
    latest = {}
    for subject, change in tx.changes:
        if (kind := change.WhichOneof("kind")) in ("approval", "session", "task", "work", "todo", "deletion"):
            row = getattr(change, kind)
            latest[subject.topic, row.id] = row
    for (topic, row_id), row in latest.items():
        match row:
            case Approval():
                await _approval(tx, row)
            case Session() if topic == watch_pb2.TOPIC_SESSIONS:
                await _turn(tx, row)
                await _context(tx, row)
            case Task():
                await _task(tx, row)
                await opinions.follow_race(tx, row)
            case Work():
                await _worktree(tx, row)
                await pulls.follow(tx, row)
                await opinions.follow_worktree(tx, row)
                await trains.follow(tx, row)
            case Todo() if not is_open(row):
                await resolve(tx, f"todo/{row_id}")
            case watch_pb2.Deletion() if topic == watch_pb2.TOPIC_SESSIONS:
                for entry in await FEED.select(tx, "session_id = ? AND kind != ?", row_id, pb.ENTRY_KIND_TODO):
                    await FEED.delete(tx, entry, watch_pb2.TOPIC_FEED)
            case watch_pb2.Deletion() if topic == watch_pb2.TOPIC_WORK:
                await resolve(tx, f"pull/{row_id}")
                await resolve(tx, f"train/{row_id}")
            case watch_pb2.Deletion() if topic in (watch_pb2.TOPIC_TASKS, watch_pb2.TOPIC_TODOS):
                await resolve(tx, f"{'task' if topic == watch_pb2.TOPIC_TASKS else 'todo'}/{row_id}")
                await opinions.forget(tx, row_id)


async def _approval(tx: Transaction, approval: Approval) -> None:
    cause = f"approval/{approval.id}"
    if approval.state != approval_pb2.APPROVAL_STATE_OPEN:
        await resolve(tx, cause)
    elif not await standing(tx, cause):
        entry = about(await SESSIONS.get(tx, approval.session_id) or Session())
        subject = approval.tool.command.text or approval.tool.title or "".join(q.text for q in approval.questions[:1])
        subject = subject or ", ".join(each.target for each in approval.openings if each.target not in approval.title)
        entry.kind, entry.occasion, entry.approval_id = pb.ENTRY_KIND_APPROVAL, pb.OCCASION_APPROVAL, approval.id
        entry.title = approval.title if subject in approval.title else f"{approval.title} {subject}"
        entry.text = approval.description.text
        entry.link = entry.link or "/inbox"
        if approval.project_id:
            entry.project_id, entry.source = approval.project_id, "truss.toml"
        await post(tx, entry, cause)


async def _turn(tx: Transaction, session: Session) -> None:
    """A card's chats speak through their card, and a child through its manager, unless it fails."""
    cause = f"turn/{session.id}"
    failed = session.last_turn_state in _FAILED
    if session.active_turn_id or session.state == session_pb2.SESSION_STATE_CLOSED or not (failed or session.unread):
        await resolve(tx, cause)
        return
    turns = (change.turn for _, change in reversed(tx.changes) if change.turn.session_id == session.id)
    turn = next((turn for turn in turns if turn.state == session.last_turn_state), None)
    if not turn or not session.unread or (session.parent_id and not failed):
        return
    card = await cards.get(tx, session.task_id)
    if card and card.state not in _OVER and not session.forked_from:
        return
    entry = about(session)
    if failed:
        entry.kind, entry.occasion = pb.ENTRY_KIND_ERROR, pb.OCCASION_FAILURE
        entry.title, _, detail = (turn.error or "The turn failed.").partition("\n")
        entry.text = "\n".join(f"    {line}" for line in detail.splitlines())
    else:
        entry.kind, entry.occasion = pb.ENTRY_KIND_FINISHED, pb.OCCASION_FINISH
        entry.text = (await last_reply(tx, session.id, turn.id))[:_REPLY_CHARACTERS]
        entry.title = entry.text.strip().partition("\n")[0] or "Finished"
    await post(tx, entry, cause)


async def _context(tx: Transaction, session: Session) -> None:
    if not session.context.size:
        return
    cause = f"context/{session.id}"
    share = session.context.used / session.context.size
    if share < NEARLY_FULL or session.state == session_pb2.SESSION_STATE_CLOSED:
        await resolve(tx, cause)
    elif not await standing(tx, cause):
        entry = about(session)
        entry.kind, entry.title = pb.ENTRY_KIND_WARNING, f"Its context is over {NEARLY_FULL:.0%} full"
        entry.text = "Compact the chat, or fork it, before its harness has to."
        await post(tx, entry, cause)


async def _task(tx: Transaction, task: Task) -> None:
    cause = f"task/{task.id}"
    if task.state == task_pb2.TASK_STATE_RACING:
        await _race(tx, task, cause)
    elif task.state not in _CARD_NEWS or (task.race_id and _speaks_through_race(task)):
        await resolve(tx, cause)
    elif task.state_time.ToDatetime(UTC) == tx.now:  # it came to that state just now
        news, occasion, panel = _CARD_NEWS[task.state]
        if task.state == task_pb2.TASK_STATE_REVIEW and task.merge.failure:
            news, occasion = "Not merged", pb.OCCASION_FAILURE
        await post(tx, _card_entry(task, news, occasion, panel), cause)


async def _worktree(tx: Transaction, work: Work) -> None:
    """How the checks or the merge that a person asked for came out. A card's worktree speaks through its card."""
    cause, failed = f"work/{work.id}", work.HasField("failure")
    at_rest = work.state in (WORK_STATE_OPEN, WORK_STATE_READY) and not (work.agent_busy or work.task_id)
    if not (at_rest and work.session_ids and (failed or work.state == WORK_STATE_READY)) or pulls.speaks_for(work):
        await resolve(tx, cause)
    elif work.state_time.ToDatetime(UTC) == tx.now:
        entry = about(await SESSIONS.find(tx, work.session_ids[0]))
        entry.kind = pb.ENTRY_KIND_ERROR if failed else pb.ENTRY_KIND_FINISHED
        entry.occasion = pb.OCCASION_FAILURE if failed else pb.OCCASION_FINISH
        entry.title = work.summary
        entry.text = work.reason
        await post(tx, entry, cause)


def _speaks_through_race(attempt: Task) -> bool:
    return attempt.state != task_pb2.TASK_STATE_AWAITING_APPROVAL and not attempt.merge.failure


async def _race(tx: Transaction, task: Task, cause: str) -> None:
    """One entry, once all of its attempts rest."""
    if task.race.at_work:
        await resolve(tx, cause)
    elif not await standing(tx, cause):
        outcome = task_pb2.TASK_STATE_REVIEW if task.race.ready else task_pb2.TASK_STATE_BLOCKED
        await post(tx, _card_entry(task, *_CARD_NEWS[outcome]), cause)


def _card_entry(task: Task, news: str, occasion: pb.Occasion.ValueType, panel: str) -> Entry:
    entry = Entry(kind=pb.ENTRY_KIND_TASK, title=f"{news}: {card_title(task)}", source="Board", occasion=occasion)
    entry.text = "\n\n".join(filter(None, (task.reason, task.note)))
    entry.task_id, entry.project_id, entry.link = task.id, task.project_id, f"/{panel}?task={task.id}"
    return entry


async def forget_title(tx: Transaction, deleted: Session) -> None:
    """A todo's entry outlives its chat, whose title is from its first prompt."""
    for entry in await FEED.select(tx, "session_id = ? AND kind = ?", deleted.id, pb.ENTRY_KIND_TODO):
        entry.source = "A deleted chat"
        await FEED.save(tx, entry)


async def todo_filed(tx: Transaction, todo: Todo, session: Session) -> None:
    entry = about(session)
    entry.MergeFrom(Entry(kind=pb.ENTRY_KIND_TODO, title=todo.title, todo_id=todo.id, link=f"/todos?todo={todo.id}"))
    entry.text = describe_todo(todo).partition("\n\n")[2]
    entry.source = entry.source or todo.author
    await post(tx, entry, f"todo/{todo.id}")
