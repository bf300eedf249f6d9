"""What a prompt carries besides its own words: the conversation, for a harness that lacks it, and news from Truss."""

from dataclasses import astuple, dataclass
from sqlite3 import Row

from truss_api import limits, prefaces
from truss_api.credentials import new_id
from truss_api.v1 import item_pb2
from truss_api.v1.item_pb2 import Item
from truss_api.v1.session_pb2 import Session
from truss_api.v1.turn_pb2 import ReadHandoffResponse
from truss_server.chat.items import rows as items
from truss_server.chat.items import text as texts
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.chat.turns import retelling
from truss_server.chat.turns.record import THE_MODELS
from truss_server.chat.turns.rows import last_held_number
from truss_server.core.store.transaction import Reader, Transaction

ITEM_ID = "handoff"
_FOLLOWS = "Its record follows, as context only; the user's new message comes after it."
_LATEST_CHATS = 200


@dataclass(frozen=True)
class Occasion:
    # Of the notice that shows it.
    title: str
    # One line, for the model. It says nothing of the files: `tell` does, since a harness's own copy needs that too.
    opening: str
    # The chat's new folder, if it has moved.
    moved_to: str = ""


FORKED = Occasion("Handoff: the first prompt here will carry this", f"{prefaces.TAKING_OVER}. {_FOLLOWS}")
REWOUND = Occasion("The next prompt will carry the conversation so far", f"{prefaces.GOING_ON}. {_FOLLOWS}")


def moved(old_folder: str, folder: str) -> Occasion:
    opening = f"{prefaces.MOVED} {old_folder}. It has moved to {folder}, and so have your changes. Work only there."
    return Occasion("Moved to a worktree: the next prompt will carry this", f"{opening} {_FOLLOWS}", folder)


async def rewound(db: Reader, session: Session) -> Occasion:
    """A move outlasts a rewind, and the record names the folder that the chat has left."""
    sql = "SELECT opening FROM handoffs WHERE session_id = ? AND moved_to = ? ORDER BY rowid DESC"
    opening = await db.value(sql, session.id, session.folder)
    return Occasion(REWOUND.title, opening, session.folder) if opening else REWOUND


async def write(tx: Transaction, session_id: str, occasion: Occasion) -> None:
    """Adds a handoff to the transcript, where the user can read it, unless nothing has been said."""
    item_id = ITEM_ID if occasion is FORKED else _new_item_id()
    window = await window_of(tx, await SESSIONS.find(tx, session_id))
    retold = await retelling.retell(tx, session_id, occasion.opening, window)
    if retold.text:
        await _show(tx, session_id, item_id, occasion, retold)


async def copy_occasions(tx: Transaction, source_id: str, fork_id: str) -> None:
    """For the handoffs among a fork's items."""
    sql = "INSERT INTO handoffs SELECT ?, item_id, title, opening, moved_to FROM handoffs WHERE session_id = ?"
    await tx.execute(f"{sql} ORDER BY rowid", fork_id, source_id)


async def after_loss(db: Reader, session: Session, window: int) -> ReadHandoffResponse:
    """For a harness that could not resume or copy its conversation. Its node writes the notice."""
    retold = await retelling.retell(db, session.id, REWOUND.opening, window or await window_of(db, session))
    retold.item_id = _new_item_id()
    return retold


async def due(tx: Transaction, session: Session, window: int = 0) -> ReadHandoffResponse:
    """The handoff that the next prompt must carry: the latest, until the harness has answered.

    It is told afresh, since its model may have changed, and a rewind may have taken back some of its turns.
    """
    if not session.native_id and await _is_overtaken(tx, session):
        await tx.execute("DELETE FROM native_forks WHERE session_id = ?", session.id)
        await write(tx, session.id, FORKED)
    if not (waiting := await unanswered(tx, session.id, ITEM_ID)):
        return ReadHandoffResponse()
    row = waiting[-1]
    occasion, window = await _occasion_of(tx, row), window or await window_of(tx, session)
    retold = await retelling.retell(tx, session.id, occasion.opening, window, row)
    if retold.text.encode() != await texts.whole(tx, row):
        await _show(tx, session.id, row["id"], occasion, retold, Item.FromString(row["data"]).notice.level)
    return retold


async def is_due(db: Reader, session_id: str) -> bool:
    return bool(await unanswered(db, session_id, ITEM_ID))


async def tell(
    tx: Transaction,
    session_id: str,
    title: str,
    text: str,
    level: item_pb2.NoticeLevel.ValueType = item_pb2.NOTICE_LEVEL_INFO,
    *,
    subject: str = "",
) -> None:
    """Adds a notice whose text goes to the model with each prompt, until one is answered. Its id has the `subject`."""
    await _put(tx, session_id, f"{prefaces.ASIDE}{subject}{new_id()}", title, text, level)


async def asides_due(db: Reader, session_id: str) -> list[str]:
    rows = await unanswered(db, session_id, prefaces.ASIDE)
    return [(await texts.whole(db, row)).decode() for row in rows if not row["turn_id"]]


async def window_of(db: Reader, session: Session) -> int:
    """In tokens, as its harness has reported for that model, here or in a recent chat. 0 if it never has."""
    if session.context.size:
        return session.context.size
    latest = f"harness = ? AND seq > (SELECT max(seq) - {_LATEST_CHATS} FROM sessions)"
    others = [other for other in await SESSIONS.select(db, latest, session.harness) if other.context.size]
    # With no model chosen it may be any that the harness has run.
    return min((other.context.size for other in others if session.model in ("", other.model)), default=0)


def page_size(window: int) -> int:
    """For reading what a handoff left out. Harnesses cut short a tool's answer that is much longer."""
    return min(window // 4 or 8 * limits.KIB, 24 * limits.KIB)


async def unanswered(db: Reader, session_id: str, id_start: str) -> list[Row]:
    """The items whose ids start so, and after which the model has said nothing. Oldest first."""
    sql = f"SELECT * FROM items WHERE session_id = ? AND id GLOB '{id_start}*' AND rewind_id = ''"
    if not (rows := await db.rows(sql, session_id)):
        return []
    answers, _ = await items.listing(session_id, descending=True, where=THE_MODELS).after(db, None, 1)
    last_answer = answers[0]["position"] if answers else 0
    return sorted((row for row in rows if row["position"] > last_answer), key=lambda row: row["position"])


async def _is_overtaken(db: Reader, fork: Session) -> bool:
    """Its source has gone on, back or away, so a copy of that whole conversation may not end where the fork does."""
    sql = "SELECT native_id, source_turn FROM native_forks WHERE session_id = ? AND source_turn"
    if not (rows := await db.rows(sql, fork.id)):
        return False
    source = await SESSIONS.get(db, fork.forked_from) or Session()
    return tuple(rows[0]) != (source.native_id, await last_held_number(db, source.id))


async def _occasion_of(db: Reader, row: Row) -> Occasion:
    """None is stored of a handoff that a node wrote, or that Truss 0.1.0 gave a fork."""
    sql = "SELECT title, opening, moved_to FROM handoffs WHERE session_id = ? AND item_id = ?"
    if stored := await db.rows(sql, row["session_id"], row["id"]):
        return Occasion(*stored[0])
    return FORKED if row["id"] == ITEM_ID else Occasion(Item.FromString(row["data"]).notice.title, REWOUND.opening)


def _new_item_id() -> str:
    return f"{ITEM_ID}-{new_id()}"


async def _show(
    tx: Transaction,
    session_id: str,
    item_id: str,
    occasion: Occasion,
    retold: ReadHandoffResponse,
    level: item_pb2.NoticeLevel.ValueType = item_pb2.NOTICE_LEVEL_INFO,
) -> None:
    await tx.execute("REPLACE INTO handoffs VALUES (?, ?, ?, ?, ?)", session_id, item_id, *astuple(occasion))
    title = f"{occasion.title}, shortened: {retold.shortening}" if retold.shortening else occasion.title
    await _put(tx, session_id, item_id, title, retold.text, level)


async def _put(
    tx: Transaction, session_id: str, item_id: str, title: str, text: str, level: item_pb2.NoticeLevel.ValueType
) -> None:
    notice = item_pb2.Notice(level=level, title=title)
    await items.put(
        tx, session_id, Item(id=item_id, status=item_pb2.ITEM_STATUS_COMPLETED, notice=notice), tx.now, text
    )
