"""The processes of one sandbox in a worktree or checkout, and the way to a port that they have opened."""

import asyncio
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from truss_agent.machine.processes.tree import ProcessTree
from truss_agent.machine.sandbox.mechanism import Loopback
from truss_agent.machine.sandbox.sandbox import Sandbox
from truss_api.sandbox import Level
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_OFF


@dataclass(frozen=True)
class Occupant:
    """A chat's harness, or a preview's command."""

    tree: ProcessTree
    session_id: str = ""
    # Picks the tree's processes whose ports may be offered. It may block.
    work_among: Callable[[set[int]], set[int]] = set

    @property
    def sandbox(self) -> Sandbox | None:
        return self.tree.confinement if isinstance(self.tree.confinement, Sandbox) else None

    @property
    def level(self) -> Level:
        return self.sandbox.level if self.sandbox else SANDBOX_LEVEL_OFF

    @property
    def loopback(self) -> Loopback | None:
        """None if it has the machine's network."""
        return self.sandbox.enclosure.loopback if self.sandbox else None

    @property
    def allowed_hosts(self) -> list[str]:
        gateway = self.sandbox.gateway if self.sandbox else None
        return [opening.target for opening in gateway.keeper.granted] if gateway else []

    async def dial(self, hosts: Sequence[str], port: int) -> tuple[socket.socket, str]:
        """A connection in its network, and the first of these addresses that took it. Raises OSError."""
        *others, last = hosts
        for host in others:
            try:
                return await self._dial(host, port), host
            except OSError:
                continue
        return await self._dial(last, port), last

    async def _dial(self, host: str, port: int) -> socket.socket:
        connection = await new_socket(self.loopback, socket.AF_INET6 if ":" in host else socket.AF_INET)
        try:
            connection.setblocking(False)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.get_running_loop().sock_connect(connection, (host, port))
        except BaseException:
            connection.close()
            raise
        return connection


async def new_socket(loopback: Loopback | None, family: socket.AddressFamily) -> socket.socket:
    return await loopback.new_socket(family) if loopback else socket.socket(family)
