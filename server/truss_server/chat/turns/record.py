"""A conversation as text for a model: what was said and done in it, turn by turn."""

from collections.abc import AsyncGenerator, Iterable
from dataclasses import dataclass
from sqlite3 import Row

from truss_api import limits, prefaces
from truss_api.errors import Reason, TrussError
from truss_api.states import UNFINISHED_TURN_STATES
from truss_api.v1 import item_pb2, turn_pb2
from truss_api.v1.item_pb2 import Item
from truss_api.v1.turn_pb2 import Turn
from truss_server.chat.items import rows as items
from truss_server.chat.items import text as texts
from truss_server.chat.turns.rows import all_turns, prompt_item_id
from truss_server.core.store.transaction import Reader

# The condition on `items` for the model's own words and deeds.
THE_MODELS = "kind IN ('message', 'thought', 'tool_call') AND id != 'prompt-' || turn_id"

_RETOLD = f"(kind IN ('message', 'tool_call', 'plan', 'subagent') OR id GLOB '{prefaces.ASIDE}*')"
_ENDINGS = {
    turn_pb2.TURN_STATE_CANCELLED: ", which was stopped",
    turn_pb2.TURN_STATE_FAILED: ", which failed",
    turn_pb2.TURN_STATE_INTERRUPTED: ", which was interrupted",
}
_WHOLE = 2**32


@dataclass(frozen=True)
class Sizes:
    """The most bytes of each message, and of each tool's command and output."""

    message: int = _WHOLE
    output: int = _WHOLE


@dataclass(frozen=True)
class Entry:
    # For a steer, the one that it joined. Empty for what was said between turns.
    turn: Turn
    item: Item
    # The item's text may be only the start of this row's.
    row: Row

    @property
    def heading(self) -> str:
        return f"[Turn {self.turn.number}{_ENDINGS.get(self.turn.state, '')}]" if self.turn.number else ""

    @property
    def attachments(self) -> list[turn_pb2.RetoldAttachment]:
        return [turn_pb2.RetoldAttachment(attachment=a, turn=self.turn.number) for a in self.item.message.attachments]

    async def load_whole(self, db: Reader) -> None:
        if self.item.text_size > limits.INLINE_BODY:
            self.item.text = (await texts.whole(db, self.row)).decode(errors="replace")

    def told(self, sizes: Sizes) -> str:
        return prefaces.quoted(_told(self.item, sizes))


class Record:
    """One chat's. It leaves out subagents' own rows, and prompts that the model was never given."""

    def __init__(self, db: Reader, session_id: str, turns: Iterable[Turn], unsaid: set[str]) -> None:
        self._db = db
        self._session_id = session_id
        self._turns = {turn.id: turn for turn in turns}
        self._unsaid = unsaid

    @classmethod
    async def of(cls, db: Reader, session_id: str) -> "Record":
        turns = await all_turns(db, session_id)
        unsaid = {prompt_item_id(turn) for turn in turns if not await was_said(db, turn)}
        return cls(db, session_id, turns, unsaid)

    def leave_out_prompt(self, turn_id: str) -> None:
        if turn := self._turns.get(turn_id):
            self._unsaid.add(prompt_item_id(turn))

    async def entries(self, where: str = "1", *, descending: bool = False) -> AsyncGenerator[Entry, None]:
        listing = items.listing(self._session_id, descending=descending, where=f"{_RETOLD} AND {where}")
        position, more = None, True
        while more:
            rows, more = await listing.after(self._db, position, limits.DEFAULT_PAGE_ROWS)
            for row, item in zip(rows, await items.assemble(self._db, rows), strict=True):
                position = item.position
                if not item.parent_id and item.id not in self._unsaid:
                    own = self._turns.get(item.turn_id, Turn())
                    yield Entry(self._turns.get(own.joined_turn_id, own), item, row)

    async def page(self, first_turn: int, token: str, size: int) -> tuple[str, str]:
        """About `size` bytes with nothing left out, from that turn or else the token, and the next page's token."""
        position, offset = _place_in(token) if token else (await self._start_of(first_turn), 0)
        parts: list[str] = []
        heading = ""
        async for entry in self.entries(f"position >= {position:d}"):
            if size <= 0:
                return "\n\n".join(parts), f"{entry.item.position}.0"
            if entry.heading and entry.heading != heading:
                heading = entry.heading
                parts.append(heading)
            await entry.load_whole(self._db)
            rest = entry.told(Sizes()).encode()[offset:].decode(errors="ignore").encode()
            if len(rest) > size + limits.KIB:
                parts.append(limits.utf8_head(rest, size + limits.KIB))
                return "\n\n".join(parts), f"{entry.item.position}.{offset + len(parts[-1].encode())}"
            parts.append(rest.decode())
            size -= len(rest) + len(heading)
            offset = 0
        return "\n\n".join(parts), ""

    async def _start_of(self, number: int) -> int:
        """The position of the first row of that turn, or of the next that has any."""
        if number <= 1:
            return 0
        sql = "SELECT min(position) FROM items WHERE session_id = ? AND turn_id = ?"
        for turn in self._turns.values():
            if turn.number >= number and (position := await self._db.value(sql, self._session_id, turn.id)):
                return int(position)
        last = max((turn.number for turn in self._turns.values()), default=0)
        raise TrussError(Reason.NOT_FOUND, f"This chat has no turn {number}; its last is {last}.")


async def was_said(db: Reader, turn: Turn) -> bool:
    """Whether its prompt belongs in a record. One that is still to be answered is sent by itself."""
    if turn.state in UNFINISHED_TURN_STATES:
        return False
    if turn.state in (turn_pb2.TURN_STATE_COMPLETED, turn_pb2.TURN_STATE_JOINED):
        return True
    if not turn.steer:
        return turn.HasField("start_time")
    sql = f"SELECT 1 FROM items WHERE session_id = ? AND turn_id = ? AND {THE_MODELS}"
    return bool(await db.value(sql, turn.session_id, turn.id))


def join(entries: Iterable[Entry], sizes: Sizes) -> list[str]:
    """Their paragraphs, with a heading before each turn's."""
    parts, heading = [], ""
    for entry in entries:
        if entry.heading and entry.heading != heading:
            heading = entry.heading
            parts.append(heading)
        parts.append(entry.told(sizes))
    return parts


def status_word(status: item_pb2.ItemStatus.ValueType) -> str:
    known = status in item_pb2.ItemStatus.values()
    return item_pb2.ItemStatus.Name(status).removeprefix("ITEM_STATUS_").lower() if known else "unknown"


def _told(item: Item, sizes: Sizes) -> str:
    status = status_word(item.status)
    match item.WhichOneof("kind"):
        case "message":
            speaker = "User" if item.message.speaker == item_pb2.SPEAKER_USER else "Agent"
            attached = "".join(f"\n[attached: {attachment.name}]" for attachment in item.message.attachments)
            return f"{speaker}: {_clip(item.text, sizes.message, item.text_size)}{attached}"
        case "notice":
            return f"Truss: {_clip(item.text, sizes.message, item.text_size)}"
        case "plan":
            steps = "\n".join(f"- ({status_word(entry.status)}) {entry.text}" for entry in item.plan.entries)
            return f"Plan:\n{_clip(steps, sizes.message)}"
        case "subagent":
            return f"Subagent ({status}): {_clip(f'{item.subagent.description}: {item.text}', sizes.message)}"
    tool = item.tool_call
    changes = "".join(f"\n{diff.path} (+{diff.added} -{diff.removed})" for diff in tool.diffs)
    action = _clip(f"{tool.name} {tool.command.text or tool.title}{changes}".strip(), sizes.output)
    return f"Tool ({status}): {action}\n{_clip(item.text, sizes.output, item.text_size)}".rstrip()


def _clip(text: str, size: int, whole_size: int = 0) -> str:
    """`text` may be only the start of one that has `whole_size` bytes."""
    data = text.encode()
    return text if whole_size <= len(data) <= size else f"{limits.utf8_head(data, size)} [cut]"


def _place_in(token: str) -> tuple[int, int]:
    position, _, offset = token.partition(".")
    if not (position.isdecimal() and offset.isdecimal() and len(token) < 24):
        raise TrussError(Reason.INVALID, "That page is not one that the hub gave. Name a turn instead.")
    return int(position), int(offset)
