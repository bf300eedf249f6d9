"""What a prompt carries besides its own words: the conversation, for a harness that lacks it, and news from Truss."""

from dataclasses import dataclass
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
_SHORTENED = ", shortened: "
_LATEST_CHATS = 200


@dataclass(frozen=True)
class Occasion:
    # Of the notice that shows it.
    title: str
    # One line, for the model. It says nothing of the files: `tell` does, since a harness's own copy needs that too.
    opening: str


FORKED = Occasion("Handoff: the first prompt here will carry this", f"{prefaces.TAKING_OVER}. {_FOLLOWS}")
REWOUND = Occasion("The next prompt will carry the conversation so far", f"{prefaces.GOING_ON}. {_FOLLOWS}")


def moved(old_folder: str, folder: str) -> Occasion:
    opening = f"{prefaces.MOVED} {old_folder}. It has moved to {folder}, and so have your changes. Work only there."
    return Occasion("Moved to a worktree: the next prompt will carry this", f"{opening} {_FOLLOWS}")


async def rewound(db: Reader, session: Session) -> Occasion:
    """A move outlasts a rewind, and the record names the folder that the chat has left."""
    sql = f"SELECT * FROM items WHERE session_id = ? AND id GLOB '{ITEM_ID}*' ORDER BY position DESC"
    for row in await db.rows(sql, session.id):
        opening = _opening_of(await texts.head(db, row))
        if opening.startswith(prefaces.MOVED) and f"moved to {session.folder}," in opening:
            return Occasion(REWOUND.title, opening)
    return REWOUND


async def write(tx: Transaction, session_id: str, occasion: Occasion) -> None:
    """Adds a handoff to the transcript, where the user can read it, unless nothing has been said."""
    item_id = ITEM_ID if occasion is FORKED else _new_item_id()
    window = await window_of(tx, await SESSIONS.find(tx, session_id))
    retold = await retelling.retell(tx, session_id, occasion.opening, window)
    if retold.text:
        await _put(tx, session_id, item_id, _titled(occasion.title, retold), retold.text)


async def after_loss(db: Reader, session: Session) -> ReadHandoffResponse:
    """For a harness that could not resume or copy its conversation. Its node writes the notice."""
    retold = await retelling.retell(db, session.id, REWOUND.opening, await window_of(db, session))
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
    shown = (await texts.whole(tx, row)).decode()
    window = window or await window_of(tx, session)
    retold = await retelling.retell(tx, session.id, _opening_of(shown), window, row)
    if retold.text != shown:
        notice = Item.FromString(row["data"]).notice
        title = _titled(notice.title.partition(_SHORTENED)[0], retold)
        await _put(tx, session.id, row["id"], title, retold.text, notice.level)
    return retold


async def is_due(db: Reader, session_id: str) -> bool:
    return bool(await unanswered(db, session_id, ITEM_ID))


async def tell(
    tx: Transaction,
    session_id: str,
    title: str,
    text: str,
    level: item_pb2.NoticeLevel.ValueType = item_pb2.NOTICE_LEVEL_INFO,
) -> None:
    """Adds a notice whose text goes to the model with each prompt, until one is answered."""
    await _put(tx, session_id, f"{prefaces.ASIDE}{new_id()}", title, text, level)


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


def _opening_of(text: str) -> str:
    return text.partition(prefaces.RECORD_START)[0].strip()


def _new_item_id() -> str:
    return f"{ITEM_ID}-{new_id()}"


def _titled(title: str, retold: ReadHandoffResponse) -> str:
    return f"{title}{_SHORTENED}{retold.shortening}" if retold.shortening else title


async def _put(
    tx: Transaction,
    session_id: str,
    item_id: str,
    title: str,
    text: str,
    level: item_pb2.NoticeLevel.ValueType = item_pb2.NOTICE_LEVEL_INFO,
) -> None:
    notice = item_pb2.Notice(level=level, title=title)
    await items.put(
        tx, session_id, Item(id=item_id, status=item_pb2.ITEM_STATUS_COMPLETED, notice=notice), tx.now, text
    )
