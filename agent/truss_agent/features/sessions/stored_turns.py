"""Which of a stored chat's turns the hub lacks, and the ids that they get."""

import hashlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from truss_agent.harnesses.adapter import History, StoredTurn
from truss_api import prefaces
from truss_link.node_pb2 import ImportHistory


class Named(NamedTuple):
    turn: StoredTurn
    id: str
    item_prefix: str


def whole(history: History, session_id: str, native_id: str) -> Iterator[Named]:
    return (_as_imported(turn, session_id, number) for number, turn in enumerate(history.turns(native_id), 1))


def rest(history: History, session_id: str, native_id: str, since: ImportHistory.Since) -> list[Named]:
    """Those after the hub's last. If that was read from here too, and has gone on since, it comes first."""
    time = since.time.ToDatetime(UTC)
    turns = list(history.turns_since(native_id, time))
    named = [_as_taken_elsewhere(turn, session_id, native_id, number) for number, turn in enumerate(turns, 1)]
    for index, turn in enumerate(turns):
        imported = _as_imported(turn, session_id, index + 1)
        # A turn may have taken an imported one's number, after a rewind in the harness's own terminal.
        if imported.id == since.turn_id and (not turn.prompt or _has_prompt(turn, since.prompt)):
            named[index] = imported
        if named[index].id == since.turn_id:
            went_on = (last_time(turn) or time) > time
            return [*named[index : index + went_on], *_worth_showing(named[index + 1 :], since)]
    if any(turn.time for turn in turns):
        start = next((index for index, turn in enumerate(turns) if turn.prompt and (turn.time or time) > time), None)
    else:
        start = _after_prompt(turns, since)
    return [] if start is None else _worth_showing(named[start:], since)


def last_time(turn: StoredTurn) -> datetime | None:
    return max(filter(None, [turn.time, *(stored.time for stored in turn.items)]), default=None)


def _after_prompt(turns: Sequence[StoredTurn], since: ImportHistory.Since) -> int | None:
    """Where what follows the hub's last prompt begins. The person may have typed the same words again since."""
    same = [index for index, turn in enumerate(turns) if since.prompt and _has_prompt(turn, since.prompt)]
    if not same:
        return None
    start = same[: since.prompt_count][-1] + 1
    # Truss's own prompts within that turn.
    while start < len(turns) and prefaces.typed(turns[start].prompt) != turns[start].prompt:
        start += 1
    return start


def _has_prompt(turn: StoredTurn, start: str) -> bool:
    return prefaces.typed(turn.prompt).strip().startswith(start.strip())


def _worth_showing(turns: Sequence[Named], since: ImportHistory.Since) -> list[Named]:
    """Without Truss's own that got no answer, and commands that only concern the terminal, such as /exit."""
    spans = [(span.start.ToDatetime(UTC), span.end.ToDatetime(UTC)) for span in since.unanswered]

    def is_worth_it(turn: StoredTurn) -> bool:
        if turn.time and any(start <= turn.time <= end for start, end in spans):
            return False
        if spans and not turn.time:
            return any(stored.item.HasField("message") or stored.item.HasField("tool_call") for stored in turn.items)
        has_work = any(not stored.item.HasField("notice") or stored.item.notice.compaction for stored in turn.items)
        return has_work or not turn.prompt.startswith("/")

    return [each for each in turns if is_worth_it(each.turn)]


def _as_imported(turn: StoredTurn, session_id: str, number: int) -> Named:
    return Named(turn, _digest(f"{session_id}/{number}"), "import-")


def _as_taken_elsewhere(turn: StoredTurn, session_id: str, native_id: str, number: int) -> Named:
    turn_id = _digest(f"{session_id}/{native_id}/{number}/{turn.prompt}")
    return Named(turn, turn_id, f"import-{turn_id}-")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
