"""Serves a listener of previews: each request is shown to the gate, and then answered or forwarded."""

import asyncio
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import h11

from truss_api.errors import TrussError
from truss_server.app.previews.browser import PIECE_BYTES, Browser
from truss_server.app.previews.forwarding import Forwarder
from truss_server.app.previews.passage import INERT, Gate, Passage, Reply, Visit
from truss_server.fleet.hosts.links import Link

# For one listener, so that a flood leaves the hub descriptors for all else.
MOST_CONNECTIONS = 256

# By a host's id. It raises TrussError if that host is away.
LinkTo = Callable[[str], Awaitable[Link]]

_PLAIN = [("content-type", "text/plain; charset=utf-8"), INERT]

log = logging.getLogger(__name__)


@asynccontextmanager
async def serving(
    listener: socket.socket, gate: Gate, link_to: LinkTo, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    connections: set[_Connection] = set()
    server = await asyncio.get_running_loop().create_server(
        lambda: _Connection(gate, link_to, connections), sock=listener, ssl=tls
    )
    try:
        yield
    finally:
        server.close()
        for connection in list(connections):
            connection.cut()


class _Connection(asyncio.StreamReaderProtocol):
    """A browser that hangs up ends the work at once, even while a silent app is awaited."""

    def __init__(self, gate: Gate, link_to: LinkTo, connections: set["_Connection"]) -> None:
        super().__init__(asyncio.StreamReader(PIECE_BYTES), self._begin)
        self._gate = gate
        self._link_to = link_to
        self._connections = connections
        self._work: list[asyncio.Task[None]] = []
        self._revocations: set[asyncio.Event] = set()

    def cut(self) -> None:
        self._writer.transport.abort()

    def eof_received(self) -> bool:
        super().eof_received()
        return False

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._connections.discard(self)
        for task in self._work:
            task.cancel()

    def _begin(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        if len(self._connections) >= MOST_CONNECTIONS:
            self.cut()
            return
        self._connections.add(self)
        self._work.append(asyncio.create_task(self._serve(Browser(reader, writer))))

    async def _serve(self, browser: Browser) -> None:
        forwarder = Forwarder(browser)
        try:
            while visit := await browser.next_visit():
                await self._answer(browser, forwarder, visit)
        except h11.RemoteProtocolError as error:
            with suppress(OSError, h11.ProtocolError):
                await browser.reply(Reply(error.error_status_hint, _PLAIN, b"That is not a request for a page.\n"))
        except OSError:
            self.cut()  # so that half an answer is never taken for a whole one
        except Exception:
            log.exception("A preview's request failed")
            self.cut()
        finally:
            forwarder.close()
            self._writer.close()

    async def _answer(self, browser: Browser, forwarder: Forwarder, visit: Visit) -> None:
        verdict = await self._gate(visit)
        if isinstance(verdict, Reply):
            await browser.reply(verdict)
            return
        self._cut_when_revoked(verdict)
        try:
            await forwarder.forward(await self._link_to(verdict.preview.host_id), visit, verdict)
        except TrussError as error:
            await browser.reply(verdict.failure(error))

    def _cut_when_revoked(self, passage: Passage) -> None:
        async def watch() -> None:
            await passage.revoked.wait()
            self.cut()

        if passage.revoked not in self._revocations:
            self._revocations.add(passage.revoked)
            self._work.append(asyncio.create_task(watch()))
