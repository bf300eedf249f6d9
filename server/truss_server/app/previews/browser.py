"""A browser's end of a connection, as HTTP/1.1. Its methods raise OSError and h11's ProtocolError."""

import asyncio
from collections.abc import Iterable
from http import HTTPStatus

import h11

from truss_api import limits
from truss_server.app.previews.passage import Headers, Reply, Visit

PIECE_BYTES = 256 * limits.KIB
HEAD_BYTES = 128 * limits.KIB
_IDLE_SECONDS = 75


def read_headers(message: h11.Request | h11.Response | h11.InformationalResponse) -> Headers:
    return [(name.decode(), value.decode("latin-1")) for name, value in message.headers]


def written(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), value.encode("latin-1")) for name, value in headers]


class Browser:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self.http = h11.Connection(h11.SERVER, max_incomplete_event_size=HEAD_BYTES)
        self._method = ""

    async def next_visit(self) -> Visit | None:
        """None if the connection can carry no more."""
        if self.http.states == {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
            self.http.start_next_cycle()
        if self.http.their_state is not h11.IDLE:
            return None
        async with asyncio.timeout(_IDLE_SECONDS):
            request = await self.next_event()
        if not isinstance(request, h11.Request):
            return None
        self._method = request.method.decode()
        if self._method == "CONNECT" or not request.target.startswith(b"/"):
            raise h11.RemoteProtocolError("This is no proxy: ask for a path.")
        about = self._writer.get_extra_info
        return Visit(
            method=self._method,
            target=request.target.decode(),
            headers=read_headers(request),
            port=about("sockname")[1],
            tls=about("sslcontext") is not None,
            peer=about("peername")[0],
            body=self._read_body,
        )

    async def next_event(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.read())
        return event

    async def read(self) -> bytes:
        return await self._reader.read(PIECE_BYTES)

    async def write(self, data: bytes) -> None:
        self._writer.write(data)
        await self._writer.drain()

    async def send(self, events: Iterable[h11.Event]) -> None:
        """An empty chunk would end the body."""
        filled = (event for event in events if not isinstance(event, h11.Data) or event.data)
        await self.write(b"".join(self.http.send(event) or b"" for event in filled))

    async def reply(self, reply: Reply) -> None:
        headers = [*reply.headers, ("content-length", str(len(reply.body)))]
        if not self._skip_body():
            headers.append(("connection", "close"))
        head = h11.Response(status_code=reply.status, reason=HTTPStatus(reply.status).phrase, headers=written(headers))
        await self.send([head, h11.Data(b"" if self._method == "HEAD" else reply.body), h11.EndOfMessage()])

    def _skip_body(self) -> bool:
        """False if more of it is still to come."""
        while self.http.their_state is h11.SEND_BODY:
            if self.http.next_event() is h11.NEED_DATA:
                return False
        return True

    async def _read_body(self, most: int) -> bytes:
        if self.http.they_are_waiting_for_100_continue:
            await self.send([h11.InformationalResponse(status_code=100, headers=[])])
        body = b""
        async with asyncio.timeout(_IDLE_SECONDS):
            while isinstance(event := await self.next_event(), h11.Data):
                body += event.data
                limits.check_size("The request", len(body), most)
        return body
