"""Fits a chat's record to a model's window, and says what that cost it."""

from contextlib import aclosing
from sqlite3 import Row

from truss_api import limits, prefaces
from truss_api.v1.turn_pb2 import ReadHandoffResponse, RetoldAttachment
from truss_server.chat.turns.record import Entry, Record, Sizes, join
from truss_server.core.store.transaction import Reader

# For a window that is not known: about 12,000 tokens.
USUAL_BYTES = 48 * limits.KIB
MOST_BYTES = 512 * limits.KIB
_MESSAGE_BYTES = 6 * limits.KIB
_OUTPUT_BYTES = 600
# For the tags, and the lines that say what is left out.
_FRAME_BYTES = 400
_READ_THE_REST = "Truss's read_chat tool, if you have it, gives any turn whole."

_MOST_ATTACHMENTS = 40
_ATTACHMENT_BYTES = 50 * limits.MIB
# Providers limit the images in a request, and its size. One takes up to about 2,000 tokens.
_MOST_SHOWN = 10
_SHOWN_BYTES = 12 * limits.MIB
_WINDOW_FOR_EACH_SHOWN = 12_000
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


async def retell(
    db: Reader, session_id: str, opening: str, window: int, notice: Row | None = None
) -> ReadHandoffResponse:
    """All of it, or what came before an earlier handoff's notice and prompt. It has no text if nothing was said.

    A byte for each token of the window takes about a quarter of it. Tool output is cut first, then long messages, and
    then the turns between the first message and the latest are left out.
    """
    size = min(window or USUAL_BYTES, MOST_BYTES)
    room = size - len(opening.encode()) - _FRAME_BYTES
    tightest = Sizes(min(_MESSAGE_BYTES, size // 4), _OUTPUT_BYTES)
    record = await Record.of(db, session_id)
    within = "1"
    if notice:
        within = f"position < {notice['position']:d}"
        record.leave_out_prompt(notice["turn_id"])
    entries, is_all = await _latest(record, within, tightest, room)
    if is_all and not any(entry.turn.number for entry in entries):
        return ReadHandoffResponse()
    if is_all:
        parts, shortening = await _least_cut(db, entries, tightest, room)
    else:
        parts, shortening = await _with_a_gap(record, within, tightest, room)
    warning = [f"[It is shortened: {shortening}. {_READ_THE_REST}]"] if shortening else []
    return ReadHandoffResponse(
        text="\n\n".join([opening, prefaces.RECORD_START, *warning, *parts, prefaces.RECORD_END]),
        shortening=shortening,
        window=window,
        attachments=await _attachments(record, within, size),
    )


async def _latest(record: Record, within: str, sizes: Sizes, room: int) -> tuple[list[Entry], bool]:
    """The last entries that fit, oldest first, and whether those are all."""
    entries: list[Entry] = []
    heading = ""
    async with aclosing(record.entries(within, descending=True)) as newest_first:
        async for entry in newest_first:
            room -= _bytes([entry.told(sizes)] if entry.heading == heading else [entry.heading, entry.told(sizes)])
            if room < 0:
                return entries[::-1], False
            heading = entry.heading
            entries.append(entry)
    return entries[::-1], True


async def _least_cut(db: Reader, entries: list[Entry], tightest: Sizes, room: int) -> tuple[list[str], str]:
    for entry in entries:
        if entry.item.text_size <= room:
            await entry.load_whole(db)
    if all(len(entry.item.text.encode()) == entry.item.text_size for entry in entries):
        whole = join(entries, Sizes())
        if _bytes(whole) <= room:
            return whole, ""
    if all(entry.item.text_size <= room for entry in entries if entry.item.HasField("message")):
        for output in (4 * limits.KIB, tightest.output):
            parts = join(entries, Sizes(output=output))
            if _bytes(parts) <= room:
                return parts, "long tool output is cut"
    return join(entries, tightest), "long messages and tool output are cut"


async def _with_a_gap(record: Record, within: str, sizes: Sizes, room: int) -> tuple[list[str], str]:
    async with aclosing(record.entries(f"kind = 'message' AND {within}")) as messages:
        first = [entry] if (entry := await anext(messages, None)) else []
    start = join(first, sizes)
    after = first[0].item.position if first else 0
    latest, _ = await _latest(record, f"position > {after:d} AND {within}", sizes, room - _bytes(start))
    resumed = next((entry.turn.number for entry in latest if entry.turn.number), 0)
    gap = f"what came between the first message and turn {resumed}" if resumed else "all but the first message"
    return [*start, "[Earlier messages are left out.]", *join(latest, sizes)], f"{gap} is left out"


async def _attachments(record: Record, within: str, size: int) -> list[RetoldAttachment]:
    """The latest, oldest first, and each once. The last few images are to be shown, and the rest named."""
    chosen: dict[str, RetoldAttachment] = {}
    room = _ATTACHMENT_BYTES
    images_left = min(size // _WINDOW_FOR_EACH_SHOWN or 1, _MOST_SHOWN)
    shown_room = _SHOWN_BYTES
    async for entry in record.entries(f"id GLOB 'prompt-*' AND {within}", descending=True):
        for retold in reversed(entry.attachments):
            file = retold.attachment
            if file.digest in chosen or len(chosen) == _MOST_ATTACHMENTS or file.size > room:
                continue
            chosen[file.digest] = retold
            room -= file.size
            if file.media_type in _IMAGE_TYPES and images_left and file.size <= shown_room:
                retold.shown = True
                images_left -= 1
                shown_room -= file.size
    return list(chosen.values())[::-1]


def _bytes(parts: list[str]) -> int:
    return sum(len(part.encode()) + 2 for part in parts)
