"""The node's loopback port for MCP. The server behind it is loaded when a harness first connects."""

import asyncio
import importlib
import socket

from truss_agent.features.tools.offer import ToolOffer
from truss_agent.machine.concurrency import Background
from truss_api.home import Home


class ToolListener:
    def __init__(self, home: Home) -> None:
        # By agent token, for as long as its process lives.
        self.offers: dict[str, ToolOffer] = {}
        self._home = home
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        self._socket.bind(("127.0.0.1", 0))
        self._socket.listen()
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/mcp"
        self._closing = asyncio.Event()
        self._background = Background()
        asyncio.get_running_loop().add_reader(self._socket, self._on_first_connection)

    async def close(self) -> None:
        self._closing.set()
        await self._background.wait()

    def _on_first_connection(self) -> None:
        asyncio.get_running_loop().remove_reader(self._socket)
        self._background.start(self._serve())

    async def _serve(self) -> None:
        module = await asyncio.to_thread(importlib.import_module, "truss_agent.features.tools.http")
        await module.serve(self._socket, self._home, self.offers, self._closing)
