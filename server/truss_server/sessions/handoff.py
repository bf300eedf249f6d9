"""The earlier conversation, retold for a harness that was not part of it."""

from truss_api import limits
from truss_api.v1 import item_pb2
from truss_api.v1.item_pb2 import Item
from truss_api.v1.session_pb2 import Session
from truss_server.items import rows as items
from truss_server.items import text as texts
from truss_server.store.transaction import Snapshot, Transaction
from truss_server.turns.rows import last_held_number

ITEM_ID = "handoff"
# About 12,000 tokens, which leaves room in any window, and small enough to be shown whole.
HANDOFF_BYTES = 48 * limits.KIB
MESSAGE_BYTES = 6 * limits.KIB
OUTPUT_BYTES = 600

_OPENING = (
    "You are taking over a conversation that began with another coding agent, in this same folder. "
    "The files are as that agent left them. Its record follows; the user's new message comes after it."
)
_RETOLD = "kind IN ('message', 'tool_call', 'plan', 'subagent')"


async def write(tx: Transaction, session_id: str) -> None:
    """Adds the handoff to the transcript, where the user can read it: the first message, and the latest that fit."""
    first_rows, _ = await items.listing(session_id, where="kind = 'message'").after(tx, None, 1)
    if not first_rows:
        return
    (first,) = await items.assemble(tx, first_rows)
    start = _retell(first)
    latest, cut = await _latest(tx, session_id, first.position, HANDOFF_BYTES - len((_OPENING + start).encode()) - 200)
    entries = [start, *(["[Earlier messages are left out.]"] if cut else []), *latest]
    text = "\n\n".join([_OPENING, "<earlier-conversation>", *entries, "</earlier-conversation>"])
    notice = item_pb2.Notice(level=item_pb2.NOTICE_LEVEL_INFO, title="Handoff: the first prompt here will carry this")
    await items.put(
        tx, session_id, Item(id=ITEM_ID, status=item_pb2.ITEM_STATUS_COMPLETED, notice=notice), tx.now, text
    )


async def due(tx: Transaction, session: Session) -> str:
    """The handoff that the next prompt must carry: a fork's, until its harness has answered."""
    if not session.forked_from:
        return ""
    source_turn = await tx.value("SELECT source_turn FROM native_forks WHERE session_id = ?", session.id)
    if source_turn and not session.native_id and source_turn != await last_held_number(tx, session.forked_from):
        # The source has gone on, or gone, so the harness's own copy would not end where this transcript does.
        await tx.execute("DELETE FROM native_forks WHERE session_id = ?", session.id)
        await write(tx, session.id)
    row = await items.row_of(tx, session.id, ITEM_ID)
    if row is None:
        return ""
    answered = await tx.value(
        """
        SELECT 1 FROM items WHERE session_id = ? AND position > ?
        AND kind IN ('message', 'thought', 'tool_call') AND id != 'prompt-' || turn_id
        """,
        *(session.id, row["position"]),
    )
    return "" if answered else (await texts.whole(tx, row)).decode()


async def _latest(db: Snapshot, session_id: str, after: int, room: int) -> tuple[list[str], bool]:
    """The last entries that fit, oldest first, and whether any before them were left out."""
    listing = items.listing(session_id, descending=True, where=f"{_RETOLD} AND position > {after:d}")
    entries: list[str] = []
    position, more = None, True
    while more:
        rows, more = await listing.after(db, position, limits.DEFAULT_PAGE_ROWS)
        for item in await items.assemble(db, rows):
            position = item.position
            if item.parent_id:
                continue
            entry = _retell(item)
            room -= len(entry.encode()) + 2
            if room < 0:
                return entries[::-1], True
            entries.append(entry)
    return entries[::-1], False


def _retell(item: Item) -> str:
    status = status_word(item.status)
    match item.WhichOneof("kind"):
        case "message":
            speaker = "User" if item.message.speaker == item_pb2.SPEAKER_USER else "Agent"
            attached = "".join(f"\n[attached: {attachment.name}]" for attachment in item.message.attachments)
            return f"{speaker}: {_clip(item.text, MESSAGE_BYTES)}{attached}"
        case "plan":
            steps = "\n".join(f"- ({status_word(entry.status)}) {entry.text}" for entry in item.plan.entries)
            return f"Plan:\n{_clip(steps, MESSAGE_BYTES)}"
        case "subagent":
            return f"Subagent ({status}): {_clip(f'{item.subagent.description}: {item.text}', MESSAGE_BYTES)}"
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
