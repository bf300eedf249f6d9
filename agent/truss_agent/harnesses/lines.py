"""Turns a harness's stdout into JSON objects, whatever else it prints there."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from truss_agent.harnesses.adapter import Json
from truss_agent.machine.text import valid_text
from truss_api import limits

_COMPLAINTS_PER_FAULT = 3
_SAMPLE_BYTES = 2000

_decode = msgspec.json.Decoder(dict[str, Any]).decode


class LineReader:
    """Splits on LF alone: U+2028 and its kin may stand raw in a JSON string."""

    def __init__(self, complain: Callable[[str, str], None], limit: int = limits.HARNESS_LINE) -> None:
        """`complain` gets a title and a sample for the first few lines with each fault."""
        self._complain = complain
        self._limit = limit
        self._complaints: Counter[str] = Counter()
        # The line that has not ended yet. Once it is past the limit, only its size is kept up.
        self._partial = bytearray()
        self._partial_size = 0

    def feed(self, data: bytes) -> Iterator[Json]:
        *lines, rest = data.split(b"\n")
        for line in lines:
            if self._partial_size or len(line) > self._limit:
                self._extend(line)
                line = self._take_partial()
            try:
                yield _decode(line)
            except (ValueError, RecursionError):
                if (message := self._salvage(line)) is not None:
                    yield message
        self._extend(rest)

    def finish(self) -> Iterator[Json]:
        """The last line need not end in LF."""
        return self.feed(b"\n")

    def _extend(self, data: bytes) -> None:
        self._partial_size += len(data)
        if self._partial_size <= self._limit:
            self._partial += data
        else:
            self._partial = (self._partial[:_SAMPLE_BYTES] + data[:_SAMPLE_BYTES])[:_SAMPLE_BYTES]

    def _take_partial(self) -> bytes:
        line, size = bytes(self._partial), self._partial_size
        self._partial, self._partial_size = bytearray(), 0
        if size <= self._limit:
            return line
        self._fault(f"The harness printed a line over the limit of {limits.describe_size(self._limit)}", line)
        return b""

    def _salvage(self, line: bytes) -> Json | None:
        """Reads what the strict decoder refused: bad Unicode, a BOM, raw control characters, NaN."""
        if not line.strip():
            return None
        try:
            loose = json.loads(line.decode("utf-8-sig", "replace"), strict=False)
            written = json.dumps(loose, ensure_ascii=False)
            repaired = valid_text(written)
            message = json.loads(repaired)
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict):
            self._fault("The harness printed a line that is not a JSON message", line)
            return None
        if repaired != written or line.decode(errors="ignore").encode() != line:
            self._fault("The harness printed invalid Unicode, which is shown as \ufffd", line)
        return message

    def _fault(self, title: str, line: bytes) -> None:
        self._complaints[title] += 1
        if self._complaints[title] <= _COMPLAINTS_PER_FAULT:
            last = self._complaints[title] == _COMPLAINTS_PER_FAULT
            sample = line[:_SAMPLE_BYTES].decode(errors="replace")
            self._complain(title + (" (further ones are not reported)" if last else ""), sample)
