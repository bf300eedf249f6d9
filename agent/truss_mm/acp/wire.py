"""JSON lines on stdio, as a transport for the protocol library's `Connection`."""

import asyncio
from collections.abc import Callable

import msgspec
from acp.exceptions import RequestError

from truss_mm import Json

LONGEST_LINE = 64 * 1024 * 1024


class Followed(Json):
    """A result with something to do once it is written. Zed drops a session's updates that come before its id."""

    def __init__(self, result: Json, then: Callable[[], None]) -> None:
        super().__init__(result)
        self.then = then


class Wire:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    def write(self, message: Json) -> None:
        """It does not wait, so updates leave in the order in which they happen."""
        if not self._writer.is_closing():
            self._writer.write(msgspec.json.encode({"jsonrpc": "2.0"} | message) + b"\n")

    async def send(self, message: Json) -> None:
        self.write(message)
        if isinstance(result := message.get("result"), Followed):
            result.then()
        await self._writer.drain()

    async def receive(self) -> Json | None:
        while True:
            try:
                if not (line := await self._reader.readline()):
                    return None
                if line.strip():
                    return msgspec.json.decode(line, type=Json)
            except ValueError as error:
                self.write({"id": None, "error": RequestError.parse_error({"details": str(error)}).to_error_obj()})

    async def close(self) -> None:
        self._writer.close()
