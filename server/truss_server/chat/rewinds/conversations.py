"""Which of its harnesses' conversations a chat goes on in. None is ever edited, so a return can resume it."""

from collections.abc import Sequence

from truss_api.v1 import turn_pb2
from truss_api.v1.common_pb2 import ContextUse
from truss_api.v1.harness_pb2 import Harness
from truss_api.v1.item_pb2 import Item
from truss_api.v1.session_pb2 import Session
from truss_api.v1.turn_pb2 import Turn
from truss_server.chat import hooks
from truss_server.chat.rewinds.stored_pb2 import Conversation
from truss_server.chat.sessions.rows import MODEL, SESSIONS, choose, editing
from truss_server.chat.turns import handoff, marks
from truss_server.chat.turns.marks import Cut
from truss_server.core.store.transaction import Reader, Transaction

# Enough to pass a turn's subagents and side calls.
_CALLS_LOOKED_AT = 50


async def leave(tx: Transaction, session_id: str) -> Conversation:
    """The chat then has none."""
    left = Conversation(session=await SESSIONS.find(tx, session_id))
    for row in await tx.rows("SELECT native_id, source_turn, cut FROM native_forks WHERE session_id = ?", session_id):
        left.copy.CopyFrom(Conversation.Copy(**row))
    for row in await tx.rows("SELECT digest, data FROM briefings WHERE session_id = ?", session_id):
        left.briefing_digest, left.briefing = row
    if (total := await hooks.swap_total(tx, session_id, None)) is not None:
        left.total_usd = total
    await tx.execute("DELETE FROM native_forks WHERE session_id = ?", session_id)
    await tx.execute("DELETE FROM briefings WHERE session_id = ?", session_id)
    async with editing(tx, session_id) as session:
        session.native_id = ""
    return left


async def begin(
    tx: Transaction, left: Conversation, kept: Sequence[Turn], cut: Cut | None, other: Harness | None, model: str
) -> None:
    """A new one that has the kept turns: a copy that ends at the cut, or else one that is told them."""
    session_id = left.session.id
    used = await _context_used(tx, session_id) if cut else 0
    async with editing(tx, session_id) as session:
        same_window = not other and model in ("", session.model)
        session.context.CopyFrom(ContextUse(used=used, size=session.context.size, estimated=bool(used)))
        if not (same_window and session.context.size):
            session.ClearField("context")
        if other:
            _take_harness(session, Session(harness=other.name, capabilities=other.capabilities))
            session.tap = other.definition.tap or (session.tap and other.tappable)
        if model := model or (other.default_model if other else ""):
            choose(session, MODEL, model)
        ended = (turn.state for turn in reversed(kept) if turn.state != turn_pb2.TURN_STATE_JOINED)
        session.last_turn_state = next(ended, turn_pb2.TURN_STATE_UNSPECIFIED)
    if left.HasField("total_usd") and not other:
        await hooks.swap_total(tx, session_id, 0)
    if cut:
        await marks.copy_later(tx, session_id, cut)
    else:
        await handoff.write(tx, session_id, await handoff.rewound(tx, session))


async def resume(tx: Transaction, earlier: Conversation) -> None:
    """On its harness and model. The chat's other settings stay as the person has chosen since."""
    was = earlier.session
    async with editing(tx, was.id) as session:
        if was.harness != session.harness:
            _take_harness(session, was)
            session.tap = was.tap
        elif was.model != session.model:
            choose(session, MODEL, was.model)
        session.ClearField("context")
        if was.HasField("context"):
            session.context.CopyFrom(was.context)
        session.last_turn_state = was.last_turn_state
        # A harness ties its own conversation to a folder.
        if in_same_folder := was.folder == session.folder:
            session.native_id = was.native_id
    if not in_same_folder:
        await handoff.write(tx, was.id, handoff.moved(was.folder, session.folder))
        return
    if earlier.HasField("copy"):
        sql = "INSERT INTO native_forks (session_id, native_id, source_turn, cut) VALUES (?, ?, ?, ?)"
        await tx.execute(sql, was.id, earlier.copy.native_id, earlier.copy.source_turn, earlier.copy.cut)
    if earlier.briefing_digest:
        await tx.execute("INSERT INTO briefings VALUES (?, ?, ?)", was.id, earlier.briefing_digest, earlier.briefing)
    if earlier.HasField("total_usd"):
        await hooks.swap_total(tx, was.id, earlier.total_usd)


def _take_harness(session: Session, source: Session) -> None:
    session.harness = source.harness
    session.capabilities.CopyFrom(source.capabilities)
    session.ClearField("settings")
    session.settings.extend(source.settings)
    session.ClearField("commands")
    session.commands.extend(source.commands)


async def _context_used(db: Reader, session_id: str) -> int:
    """By the conversation's last call, until its harness says."""
    sql = "SELECT data FROM items WHERE session_id = ? AND kind = 'call' AND rewind_id = '' ORDER BY position DESC"
    calls = (Item.FromString(row["data"]).call for row in await db.rows(f"{sql} LIMIT {_CALLS_LOOKED_AT}", session_id))
    sizes = (
        call.input_tokens + call.cached_tokens + call.cache_write_tokens + call.output_tokens
        for call in calls
        if not (call.side or call.subagent_id)
    )
    return next(filter(None, sizes), 0)
