"""Under `network` each sandbox has its own loopback. A preview's port is put on its neighbours', and the host's."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable

from truss_agent.features.previews.occupant import new_socket
from truss_agent.machine.concurrency import Background
from truss_agent.machine.sandbox.mechanism import Loopback
from truss_agent.machine.sandbox.network.outward import Connection
from truss_agent.machine.sandbox.network.relaying import splice
from truss_api.channel import LOOPBACK
from truss_api.errors import TrussError

log = logging.getLogger(__name__)

Connect = Callable[[], Awaitable[socket.socket]]

# The node's other work needs descriptors too.
_MOST_CONNECTIONS = 128


class Relays:
    """Of one worktree or checkout. None leads to a server that has the machine's network, which would be a way out."""

    def __init__(self) -> None:
        self._loopbacks: set[Loopback] = set()
        self._served: dict[int, tuple[Loopback, Connect]] = {}
        # By the loopback that each listens on, which for the host's is None, and its port.
        self._open: dict[tuple[Loopback | None, int], _Relay] = {}
        self._changing = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def onto(self, loopback: Loopback) -> AsyncIterator[None]:
        self._loopbacks.add(loopback)
        try:
            await self._follow()
            yield
        finally:
            self._loopbacks.remove(loopback)
            await self._follow()

    @contextlib.asynccontextmanager
    async def out_of(self, loopback: Loopback, port: int, connect: Connect) -> AsyncIterator[None]:
        self._served[port] = loopback, connect
        try:
            await self._follow()
            yield
        finally:
            del self._served[port]
            await self._follow()

    async def _follow(self) -> None:
        async with self._changing:
            wanted = {
                (loopback, port): connect
                for port, (own, connect) in self._served.items()
                for loopback in (None, *self._loopbacks)
                if loopback is not own
            }
            await asyncio.gather(*(self._open.pop(key).close() for key in self._open.keys() - wanted.keys()))
            for key in wanted.keys() - self._open.keys():
                relay = _Relay(wanted[key])
                try:
                    await relay.open(*key)
                except OSError as error:
                    log.warning("A preview's neighbour cannot be given its port, %d: %s", key[1], error)
                self._open[key] = relay


class _Relay:
    def __init__(self, connect: Connect) -> None:
        self._connect = connect
        self._server: asyncio.Server | None = None
        self._count = 0
        self._background = Background()

    async def open(self, loopback: Loopback | None, port: int) -> None:
        listener = await new_socket(loopback, socket.AF_INET)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((LOOPBACK, port))
            self._server = await asyncio.start_server(self._accept, sock=listener)
        except BaseException:
            listener.close()
            raise

    async def close(self) -> None:
        if self._server:
            self._server.close()
        await self._background.cancel()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = Connection(reader, writer)
        if self._count >= _MOST_CONNECTIONS:
            client.cut()
            return

        def release(_: object) -> None:
            self._count -= 1
            client.cut()

        writer.transport.set_write_buffer_limits(0)  # so that cutting it loses nothing that was drained
        self._count += 1
        self._background.start(self._carry(client)).add_done_callback(release)

    async def _carry(self, client: Connection) -> None:
        with contextlib.suppress(OSError, TrussError):
            server = Connection(*await asyncio.open_connection(sock=await self._connect()))
            try:
                await splice(client, server)
            finally:
                server.cut()
