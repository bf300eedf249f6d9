"""The earlier conversation, retold for a harness that was not part of it, or has lost it."""

from truss_api import limits
from truss_api.credentials import new_id
from truss_api.states import UNFINISHED_TURN_STATES
from truss_api.v1 import item_pb2
from truss_api.v1.item_pb2 import Item
from truss_api.v1.session_pb2 import Session
from truss_server.chat.items import rows as items
from truss_server.chat.items import text as texts
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.chat.turns.rows import last_held_number, with_state
from truss_server.core.store.transaction import Reader, Transaction

ITEM_ID = "handoff"
# About 12,000 tokens, which leaves room in any window, and small enough to be shown whole.
HANDOFF_BYTES = 48 * limits.KIB
MESSAGE_BYTES = 6 * limits.KIB
OUTPUT_BYTES = 600

_OPENING = (
    "You are taking over a conversation that began in another session, in this same folder. "
    "Its record follows, as context only; the user's new message comes after it."
)
_FORKED = "Handoff: the first prompt here will carry this"
# A prompt that is still to run is sent by itself.
_RETOLD = f"""
    kind IN ('message', 'tool_call', 'plan', 'subagent') AND id NOT IN (
        SELECT 'prompt-' || turns.id FROM turns
        WHERE turns.session_id = items.session_id AND {with_state(*UNFINISHED_TURN_STATES)}
    )
"""


def new_item_id() -> str:
    """For a handoff in the middle of a chat, whose harness has lost it."""
    return f"{ITEM_ID}-{new_id()}"


async def retell(db: Reader, session: Session, opening: str = _OPENING) -> str:
    """The first message, and the latest that fit. Empty if there is none."""
    first_rows, _ = await items.listing(session.id, where=f"kind = 'message' AND {_RETOLD}").after(db, None, 1)
    if not first_rows:
        return ""
    # A byte for each token of a small window is about a quarter of it.
    size = min(HANDOFF_BYTES, session.context.size or HANDOFF_BYTES)
    message_size = min(MESSAGE_BYTES, size // 4)
    (first,) = await items.assemble(db, first_rows)
    start = _retell(first, message_size)
    room = size - len((opening + start).encode()) - 200
    latest, cut = await _latest(db, session.id, first.position, room, message_size)
    entries = [start, *(["[Earlier messages are left out.]"] if cut else []), *latest]
    return "\n\n".join([opening, "<earlier-conversation>", *entries, "</earlier-conversation>"])


async def write(
    tx: Transaction, session_id: str, title: str = _FORKED, item_id: str = ITEM_ID, opening: str = _OPENING
) -> None:
    """Adds a handoff to the transcript, where the user can read it. By default it is a fork's."""
    if text := await retell(tx, await SESSIONS.find(tx, session_id), opening):
        notice = item_pb2.Notice(level=item_pb2.NOTICE_LEVEL_INFO, title=title)
        item = Item(id=item_id, status=item_pb2.ITEM_STATUS_COMPLETED, notice=notice)
        await items.put(tx, session_id, item, tx.now, text)


async def due(tx: Transaction, session: Session) -> str:
    """The handoff that the next prompt must carry: the latest, until the harness has answered."""
    source_turn = await tx.value("SELECT source_turn FROM native_forks WHERE session_id = ?", session.id)
    if source_turn and not session.native_id and source_turn != await last_held_number(tx, session.forked_from):
        # The source has gone on, or gone, so the harness's own copy would not end where this transcript does.
        await tx.execute("DELETE FROM native_forks WHERE session_id = ?", session.id)
        await write(tx, session.id)
    sql = f"SELECT * FROM items WHERE session_id = ? AND id GLOB '{ITEM_ID}*' AND rewind_id = ''"
    handoffs = await tx.rows(sql, session.id)
    if not handoffs:
        return ""
    row = max(handoffs, key=lambda row: row["position"])
    answered = await tx.value(
        """
        SELECT 1 FROM items WHERE session_id = ? AND position > ? AND rewind_id = ''
        AND kind IN ('message', 'thought', 'tool_call') AND id != 'prompt-' || turn_id
        """,
        *(session.id, row["position"]),
    )
    return "" if answered else (await texts.whole(tx, row)).decode()


async def _latest(db: Reader, session_id: str, after: int, room: int, message_size: int) -> tuple[list[str], bool]:
    """The last entries that fit, oldest first, and whether any before them were left out."""
    listing = items.listing(session_id, descending=True, where=f"{_RETOLD} AND position > {after:d}")
    entries: list[str] = []
    position, more = None, True
    while more:
        rows, more = await listing.after(db, position, limits.DEFAULT_PAGE_ROWS)
        for item in await items.assemble(db, rows):
            position = item.position
            if item.parent_id or _is_unread(item):
                continue
            entry = _retell(item, message_size)
            room -= len(entry.encode()) + 2
            if room < 0:
                return entries[::-1], True
            entries.append(entry)
    return entries[::-1], False


def _is_unread(item: Item) -> bool:
    return item.message.speaker == item_pb2.SPEAKER_USER and item.status == item_pb2.ITEM_STATUS_CANCELLED


def _retell(item: Item, message_size: int) -> str:
    status = status_word(item.status)
    match item.WhichOneof("kind"):
        case "message":
            speaker = "User" if item.message.speaker == item_pb2.SPEAKER_USER else "Agent"
            attached = "".join(f"\n[attached: {attachment.name}]" for attachment in item.message.attachments)
            return f"{speaker}: {_clip(item.text, message_size)}{attached}"
        case "plan":
            steps = "\n".join(f"- ({status_word(entry.status)}) {entry.text}" for entry in item.plan.entries)
            return f"Plan:\n{_clip(steps, message_size)}"
        case "subagent":
            return f"Subagent ({status}): {_clip(f'{item.subagent.description}: {item.text}', message_size)}"
    tool = item.tool_call
    changes = "".join(f"\n{diff.path} (+{diff.added} -{diff.removed})" for diff in tool.diffs)
    action = _clip(f"{tool.name} {tool.command.text or tool.title}{changes}".strip(), OUTPUT_BYTES)
    return f"Tool ({status}): {action}\n{_clip(item.text, OUTPUT_BYTES)}".rstrip()


def status_word(status: item_pb2.ItemStatus.ValueType) -> str:
    known = status in item_pb2.ItemStatus.values()
    return item_pb2.ItemStatus.Name(status).removeprefix("ITEM_STATUS_").lower() if known else "unknown"


def _clip(text: str, size: int) -> str:
    data = text.encode()
    return text if len(data) <= size else f"{limits.utf8_head(data, size)} [cut]"
