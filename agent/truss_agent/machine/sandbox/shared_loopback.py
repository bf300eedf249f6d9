"""The machine's own loopback, of which a sandbox may reach some ports."""

import socket

from truss_api.channel import LOOPBACK


class SharedLoopback:
    """A process can reach the ports that were open when it started."""

    is_private = False

    def __init__(self) -> None:
        self.ports: frozenset[int] = frozenset()

    def listen(self) -> socket.socket:
        listener = socket.create_server((LOOPBACK, 0))
        self.open_port(listener.getsockname()[1])
        return listener

    def open_port(self, port: int) -> None:
        self.ports |= {port}

    async def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        return socket.socket(family)

    def close(self) -> None:
        self.ports = frozenset()
