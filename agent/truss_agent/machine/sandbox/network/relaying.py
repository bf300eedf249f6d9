"""Carries a sandbox's connections: the HTTP of a proxy, and then bytes."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit, urlunsplit

import h11

from truss_agent.machine.sandbox.network.address import Address
from truss_agent.machine.sandbox.network.outward import Connection
from truss_api import limits

_CHUNK_BYTES = 256 * limits.KIB
_ONLY_FOR_THE_PROXY = frozenset({b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization"})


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

    async def carry(self, server: Connection) -> None:
        if self.is_tunnel:
            self._client.writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            server.writer.write(self._parser.trailing_data[0])
            await splice(self._client, server)
            return
        sending = asyncio.create_task(self._send_request(server))
        try:
            await _pour(server.reader, self._client.writer)
        finally:
            sending.cancel()

    async def _send_request(self, server: Connection) -> None:
        """It is written afresh and nothing follows it, or a company's proxy could be asked for another host."""
        parts = urlsplit(self._target)
        host = str(self.address).removesuffix(":80")
        path = urlunsplit(("", "", parts.path or "/", parts.query, ""))
        target = path if server.proxy_headers is None else f"http://{host}{path}"
        kept = [(name, value) for name, value in self._request.headers if name not in _ONLY_FOR_THE_PROXY]
        headers = [(b"host", host.encode()), *kept, (b"connection", b"close"), *(server.proxy_headers or ())]
        writing = h11.Connection(h11.CLIENT)
        try:
            event: h11.Event = h11.Request(method=self._request.method, target=target, headers=headers)
            while True:
                server.writer.write(writing.send(event) or b"")
                await server.writer.drain()
                if isinstance(event, h11.EndOfMessage):
                    return
                event = await _next_event(self._parser, self._client.reader)
        except (OSError, h11.ProtocolError):
            server.writer.close()


async def refuse(client: Connection, status: int, why: str) -> None:
    """The reason is in the status line too, since that is all that most programs show of a refused tunnel."""
    line = "".join(character for character in why if character.isascii() and character.isprintable())
    head = f"HTTP/1.1 {status} {line}\r\nContent-Type: text/plain\r\nContent-Length: {len(line) + 1}\r\n"
    client.writer.write(f"{head}Connection: close\r\n\r\n{line}\n".encode())
    with suppress(OSError):
        await client.writer.drain()


async def splice(client: Connection, server: Connection) -> None:
    """Until the server has no more to say."""
    sending = asyncio.create_task(_pour(client.reader, server.writer))
    try:
        await _pour(server.reader, client.writer)
    finally:
        sending.cancel()


async def _pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while chunk := await reader.read(_CHUNK_BYTES):
            writer.write(chunk)
            await writer.drain()
        if writer.can_write_eof():
            writer.write_eof()
            return
    except OSError:
        pass
    writer.close()


async def _next_event(parser: h11.Connection, reader: asyncio.StreamReader) -> h11.Event:
    while (event := parser.next_event()) is h11.NEED_DATA:
        parser.receive_data(await reader.read(_CHUNK_BYTES))
    if not isinstance(event, h11.Event):
        raise ConnectionResetError
    return event
