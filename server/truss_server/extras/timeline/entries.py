"""A row of the log as an entry: what it is about, and where that is in its chat."""

from datetime import UTC, datetime
from sqlite3 import Row
from typing import NamedTuple

from google.protobuf import descriptor_pool
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from truss_api.v1.item_pb2 import Item
from truss_api.v1.task_pb2 import TaskTransition
from truss_api.v1.timeline_pb2 import TimelineEntry
from truss_api.wording import card_title
from truss_link import host_work_pb2, job_pb2, node_pb2
from truss_link.node_pb2 import DeliverAnswer, Event
from truss_server.chat.approvals.rows import APPROVALS
from truss_server.chat.items.rows import assemble
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.chat.turns.rows import TURNS, prompt_item_id
from truss_server.core.names import one_line
from truss_server.core.store.transaction import Reader
from truss_server.extras import cards
from truss_server.extras.timeline.subjects import subject_of
from truss_server.extras.timeline.summaries import asked, summary_of

# Leaves room in the line for what follows it.
_SUBJECT_LENGTH = 100
_LINK_MESSAGES = {name for file in (host_work_pb2, job_pb2, node_pb2) for name in file.DESCRIPTOR.message_types_by_name}


class About(NamedTuple):
    subject: str = ""
    item_id: str = ""


async def entry_of(db: Reader, row: Row, with_detail: bool) -> TimelineEntry:
    package = "truss_link" if row["kind"] in _LINK_MESSAGES else "truss_api.v1"
    descriptor = descriptor_pool.Default().FindMessageTypeByName(f"{package}.{row['kind']}")
    message = GetMessageClass(descriptor).FromString(row["data"])
    about = await _about(db, row, message)
    entry = TimelineEntry(
        id=row["seq"],
        kind=row["topic"],
        summary=one_line(summary_of(message, one_line(about.subject, _SUBJECT_LENGTH))),
        item_id=about.item_id,
        detail=MessageToJson(message, ensure_ascii=False) if with_detail else "",
        **{column: row[column] for column in ("actor", "project_id", "session_id", "task_id")},
    )
    entry.time.FromDatetime(datetime.fromtimestamp(row["time"], UTC))
    return entry


async def entry_for_item(db: Reader, session_id: str, item_id: str) -> int:
    """The number of the item's last entry, or else of its turn's first. 0 if neither has one."""
    # The tests for '' let SQLite use the partial indexes.
    own = "SELECT max(seq) FROM events WHERE session_id = ? AND item_id = ? AND item_id != ''"
    of_its_turn = """
        SELECT min(events.seq) FROM items JOIN events USING (session_id, turn_id)
        WHERE session_id = ? AND id = ? AND events.turn_id != ''
    """
    return await db.value(own, session_id, item_id) or await db.value(of_its_turn, session_id, item_id) or 0


async def _about(db: Reader, row: Row, message: Message) -> About:
    """A chat's words are read from the chat, so that the log holds no second copy of them."""
    session_id = row["session_id"] or ""
    match message:
        case DeliverAnswer():
            approval = await APPROVALS.get(db, message.approval_id)
            return About(asked(approval), f"approval-{approval.id}") if approval else About(message.approval_id)
        case Event() if message.HasField("approval_opened"):
            return About(asked(message.approval_opened), f"approval-{message.approval_opened.id}")
        case Event() if message.HasField("item"):
            return await _about_item(db, session_id, message.item)
        case Event() if turn_id := message.turn_started.turn_id or message.turn_ended.turn_id:
            return await _about_turn(db, turn_id, at_its_end=message.HasField("turn_ended"))
        case Event():
            session = await SESSIONS.get(db, session_id)
            return About(session.harness if session and row["topic"] == "harness" else "")
        case TaskTransition() if not row["subject"] and (task := await cards.get(db, row["task_id"])):
            return About(card_title(task))
    if row["turn_id"]:
        return await _about_turn(db, row["turn_id"])
    if subject := row["subject"] or (await subject_of(db, message)).name:
        return About(subject)
    session = await SESSIONS.get(db, session_id) if getattr(message, "session_id", "") else None
    return About(session.title if session else "")


async def _about_item(db: Reader, session_id: str, item: Item) -> About:
    if item.WhichOneof("kind") not in ("message", "thought"):
        return About(item_id=item.id)
    stored = await assemble(
        db, await db.rows("SELECT * FROM items WHERE session_id = ? AND id = ?", session_id, item.id)
    )
    return About("".join(each.text for each in stored), item.id)


async def _about_turn(db: Reader, turn_id: str, *, at_its_end: bool = False) -> About:
    """A prompt that has not left its queue has no item."""
    if not (turn := await TURNS.get(db, turn_id)):
        return About()
    if at_its_end:
        last = "SELECT id FROM items WHERE session_id = ? AND turn_id = ? ORDER BY position DESC LIMIT 1"
        item_id = await db.value(last, turn.session_id, turn.id)
    else:
        item_id = await db.value(
            "SELECT id FROM items WHERE session_id = ? AND id = ?", turn.session_id, prompt_item_id(turn)
        )
    return About(turn.prompt.text or ", ".join(each.name for each in turn.attachments), item_id or "")
