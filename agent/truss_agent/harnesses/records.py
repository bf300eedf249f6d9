"""Reading the JSON-lines files in which harnesses store their chats."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

import msgspec

from truss_agent.harnesses.adapter import Json
from truss_agent.machine.files.unlinked import open_unlinked

# How much of a file's end a listing reads.
TAIL_BYTES = 128 * 1024

_decode = msgspec.json.Decoder(Json).decode


def open_stored(path: Path) -> BinaryIO:
    """An agent can write where its chats are kept, so this opens neither a link nor a pipe. Raises OSError."""
    return open(path.parent.resolve() / path.name, "rb", opener=open_unlinked)


def read_records(path: Path, problems: list[str]) -> Iterator[Json]:
    """Each object in a file. What cannot be read adds a line to `problems` and is skipped."""
    with skipping(path, problems), open_stored(path) as file:
        yield from parse_records(file, path, problems)


def parse_records(lines: Iterable[bytes], source: object, problems: list[str]) -> Iterator[Json]:
    """As `read_records`, for lines from anywhere, such as a decompressor. `source` names them in `problems`."""
    for number, line in enumerate(lines, 1):
        if text := line.decode("utf-8-sig", errors="replace").strip():
            try:
                yield _parse(text)
            except (ValueError, RecursionError):
                fault = "is not a JSON object" if line.endswith(b"\n") else "was only half written"
                problems.append(f"{source}: line {number} {fault}")


def last_records(path: Path) -> Iterator[Json]:
    """The objects near a file's end, newest first, at a cost that its length does not change. Raises OSError."""
    with open_stored(path) as file:
        file.seek(max(0, path.stat().st_size - TAIL_BYTES))
        return parse_records(reversed(file.readlines()), path, [])


def ends_by(path: Path, time: datetime, is_said: Callable[[Json], bool]) -> bool:
    """Whether the last thing said in a file is known to have a `timestamp` no later than this."""
    with suppress(OSError):
        if last := next(filter(is_said, last_records(path)), None):
            return (record_time(last.get("timestamp")) or datetime.now(UTC)) <= time
    return False


@contextmanager
def skipping(what: object, problems: list[str]) -> Iterator[None]:
    """Turns an unreadable file, or a record of an unexpected shape, into a line of `problems`."""
    try:
        yield
    except OSError as error:
        problems.append(f"{what}: {error.strerror or error}")
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        problems.append(f"{what} has an unknown shape ({type(error).__name__}: {error})")


def record_time(value: object) -> datetime | None:
    """From ISO 8601 text, or milliseconds since 1970. None for anything else."""
    try:
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value / 1000, UTC)
        return datetime.fromisoformat(value).astimezone(UTC) if isinstance(value, str) else None
    except (ValueError, OverflowError, OSError):
        return None


def _parse(text: str) -> Json:
    try:
        return _decode(text)
    except msgspec.DecodeError:
        # JavaScript escapes the half of a surrogate pair that cutting a string leaves, and only `json` accepts that.
        return _decode(json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace"))
