"""The machine's own loopback, of which a sandbox may reach some ports."""

import socket

from truss_api.channel import LOOPBACK


class SharedLoopback:
    """A process can reach the ports that were open when it started."""

    def __init__(self) -> None:
        self.ports: frozenset[int] = frozenset()

    def listen(self) -> socket.socket:
        listener = socket.create_server((LOOPBACK, 0))
        self.open_port(listener.getsockname()[1])
        return listener

    def open_port(self, port: int) -> None:
        self.ports |= {port}

    def close(self) -> None:
        self.ports = frozenset()
