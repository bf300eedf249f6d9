"""Carries a sandbox's connections: the HTTP of a proxy, and then bytes."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, NoReturn
from urllib.parse import urlsplit, urlunsplit

import h11

from truss_agent.machine.concurrency import any_set
from truss_agent.machine.sandbox.network.address import Address
from truss_agent.machine.sandbox.network.outward import Connection
from truss_api import limits

_CHUNK_BYTES = 256 * limits.KIB
_MOST_HELD_BYTES = 16 * _CHUNK_BYTES
# A client that has ended its half of a tunnel may have gone, or may wait for an answer. Only silence tells.
_LAST_WORDS_SECONDS = 30
_ONLY_FOR_THE_PROXY = frozenset({b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization"})


class TooLargeToHold(Exception):
    """Behind so much that is unread, a client's hanging up would go unseen."""


class ProxyRequest:
    """The one request of a connection to the proxy. Its methods raise OSError, ValueError and h11's ProtocolError."""

    def __init__(self, client: Connection, parser: h11.Connection, request: h11.Request) -> None:
        self._client = client
        self._parser = parser
        self._request = request
        self._target = request.target.decode()
        self.is_tunnel = request.method == b"CONNECT"
        if not self.is_tunnel and not self._target.startswith("http://"):
            raise ValueError("This is a proxy. It takes CONNECT, and whole http URLs.")
        self.address = Address.parse(self._target)

    @classmethod
    async def read(cls, client: Connection) -> "ProxyRequest":
        parser = h11.Connection(h11.SERVER)
        if not isinstance(request := await _next_event(parser, client.reader), h11.Request):
            raise ConnectionResetError
        return cls(client, parser, request)

    async def hold_for(self, permission: Coroutine[Any, Any, bool]) -> bool:
        """Its answer, unless the client hangs up first. Raises TooLargeToHold too."""
        asking, reading = asyncio.create_task(permission), asyncio.create_task(self._read_ahead())
        try:
            done, _ = await asyncio.wait((asking, reading), return_when=asyncio.FIRST_COMPLETED)
        finally:
            asking.cancel()
            reading.cancel()
            await asyncio.gather(asking, reading, return_exceptions=True)
        return (asking if asking in done else reading).result()

    async def carry(self, server: Connection) -> None:
        if self.is_tunnel:
            self._client.writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            server.writer.write(self._parser.trailing_data[0])
            await splice(self._client, server)
            return
        sending = asyncio.create_task(self._send_request(server))
        try:
            with suppress(OSError):
                await _pour(server.reader, self._client.writer)
        finally:
            sending.cancel()

    async def _read_ahead(self) -> NoReturn:
        held = 0
        while chunk := await self._client.reader.read(_CHUNK_BYTES):
            self._parser.receive_data(chunk)
            if (held := held + len(chunk)) > _MOST_HELD_BYTES:
                raise TooLargeToHold
        raise ConnectionResetError

    async def _send_request(self, server: Connection) -> None:
        """It is written afresh and nothing follows it, or a company's proxy could be asked for another host."""
        parts = urlsplit(self._target)
        host = str(self.address).removesuffix(":80")
        path = urlunsplit(("", "", parts.path or "/", parts.query, ""))
        target = path if server.proxy_headers is None else f"http://{host}{path}"
        kept = [(name, value) for name, value in self._request.headers if name not in _ONLY_FOR_THE_PROXY]
        headers = [(b"host", host.encode()), *kept, (b"connection", b"close"), *(server.proxy_headers or ())]
        writing = h11.Connection(h11.CLIENT)
        with suppress(OSError, h11.ProtocolError):
            event: h11.Event = h11.Request(method=self._request.method, target=target, headers=headers)
            while True:
                server.writer.write(writing.send(event) or b"")
                await server.writer.drain()
                if isinstance(event, h11.EndOfMessage):
                    break
                event = await _next_event(self._parser, self._client.reader)
            while await self._client.reader.read(_CHUNK_BYTES):  # until it hangs up
                pass
        server.cut()


def refuse(client: Connection, status: int, why: str) -> None:
    """The reason is in the status line too, since that is all that most programs show of a refused tunnel."""
    line = "".join(character for character in why if character.isascii() and character.isprintable())
    head = f"HTTP/1.1 {status} {line}\r\nContent-Type: text/plain\r\nContent-Length: {len(line) + 1}\r\n"
    client.writer.write(f"{head}Connection: close\r\n\r\n{line}\n".encode())


async def splice(client: Connection, server: Connection) -> None:
    """Until the server has no more to say, or stays silent after the client's end."""
    heard = asyncio.Event()

    async def send() -> None:
        with suppress(OSError):
            await _pour(client.reader, server.writer)
            if server.writer.can_write_eof():
                server.writer.write_eof()
            else:
                server.writer.close()
            while await any_set(heard, timeout=_LAST_WORDS_SECONDS):
                heard.clear()
        server.cut()

    sending = asyncio.create_task(send())
    try:
        with suppress(OSError):
            await _pour(server.reader, client.writer, heard)
    finally:
        sending.cancel()


async def _pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, heard: asyncio.Event | None = None) -> None:
    while chunk := await reader.read(_CHUNK_BYTES):
        if heard:
            heard.set()
        writer.write(chunk)
        await writer.drain()


async def _next_event(parser: h11.Connection, reader: asyncio.StreamReader) -> h11.Event:
    while (event := parser.next_event()) is h11.NEED_DATA:
        parser.receive_data(await reader.read(_CHUNK_BYTES))
    if not isinstance(event, h11.Event):
        raise ConnectionResetError
    return event
