"""What every kind of preview does, and the two kinds that Truss starts no process for."""

import asyncio
import importlib
import socket
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from truss_agent.features.previews.lookout import Lookout
from truss_agent.features.previews.place import Place
from truss_api.errors import Reason, TrussError
from truss_api.v1 import preview_pb2 as pb
from truss_api.v1.sandbox_pb2 import OPENING_KIND_HOST, SANDBOX_LEVEL_NETWORK
from truss_link.previews_pb2 import PreviewSite

if TYPE_CHECKING:
    from truss_agent.features.previews.files import FileServer

FILES_NAME = "files"


class Served(Protocol):
    row: pb.Preview
    place: Place

    async def connect(self) -> socket.socket:
        """Raises TrussError, with a sentence for a page."""

    async def stop(self, why: str) -> None: ...


def show_site(row: pb.Preview, site: PreviewSite) -> None:
    hosts = [opening.target for opening in site.sandbox.openings if opening.kind == OPENING_KIND_HOST]
    row.project_id, row.sandbox = site.project_id, site.sandbox.level
    row.allowed_hosts[:] = hosts if row.sandbox == SANDBOX_LEVEL_NETWORK else []
    if site.distrusted and row.kind == pb.PREVIEW_KIND_FILES:  # so its pages load from nowhere else
        row.sandbox, row.allowed_hosts[:] = SANDBOX_LEVEL_NETWORK, []


class Offered:
    """A port on which an agent's own process listens."""

    def __init__(self, place: Place, lookout: Lookout, port: int) -> None:
        self.place = place
        self.lookout = lookout
        self.row = place.new_row(pb.PREVIEW_KIND_OFFERED, str(port))
        self.row.state, self.row.port, self.row.command = pb.PREVIEW_STATE_RUNNING, port, lookout.offered[port]
        self.row.session_id, self.row.sandbox = lookout.occupant.session_id, lookout.occupant.level
        self.row.allowed_hosts.extend(lookout.occupant.allowed_hosts)
        self.row.start_time.GetCurrentTime()

    async def connect(self) -> socket.socket:
        return await self.lookout.connect(self.row.port)

    async def stop(self, why: str) -> None:
        await self.lookout.end_holders(self.row.port)
        if self.row.port in self.lookout.offered:
            raise TrussError(Reason.BUSY, f"The server on port {self.row.port} did not stop. Ask its agent to end it.")
        self.row.state, self.row.why = pb.PREVIEW_STATE_STOPPED, why


class FolderFiles:
    """The folder's own files. It has nothing to start or stop."""

    def __init__(self, place: Place, secrets: Callable[[], frozenset[Path]]) -> None:
        self.place = place
        self.row = place.new_row(pb.PREVIEW_KIND_FILES, FILES_NAME)
        self.row.state = pb.PREVIEW_STATE_RUNNING
        self.row.start_time.GetCurrentTime()
        show_site(self.row, place.site)
        self._secrets = secrets
        self._server: FileServer | None = None

    async def connect(self) -> socket.socket:
        if not self._server:  # its HTTP libraries are slow to load
            module = await asyncio.to_thread(importlib.import_module, "truss_agent.features.previews.files")
            self._server = module.FileServer(self.place.folder, self._secrets)
        return await self._server.connect()

    async def stop(self, why: str) -> None:
        self.row.state, self.row.why = pb.PREVIEW_STATE_STOPPED, why
