"""This host's previews: finding each, reporting them, and stopping those that nobody needs."""

import asyncio
import contextlib
import os
import socket
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from truss_agent.features.previews.dev_server import ACTIVE, DevServer, Kit
from truss_agent.features.previews.occupant import Occupant
from truss_agent.features.previews.place import Place
from truss_agent.features.previews.register import Register
from truss_agent.features.previews.served import FolderFiles, Offered, Served, show_site
from truss_agent.features.terminals.terminal import Terminal
from truss_agent.features.worktrees.commands import CommandRunner
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.concurrency import Background
from truss_agent.machine.sandbox.sandboxes import Sandboxes
from truss_api.errors import Reason, TrussError
from truss_api.v1 import preview_pb2 as pb
from truss_link.node_pb2 import SessionSpec
from truss_link.previews_pb2 import PreviewReport, PreviewSite

_WILL_START = "It starts again when it is opened."
_LONGEST_SWEEP_SECONDS = 30


class Previews:
    def __init__(
        self,
        file: Path,
        runner: CommandRunner,
        worktrees: Worktrees,
        sandboxes: Sandboxes,
        logs: dict[str, Terminal],
        unused_seconds: float,
        publish: Callable[[PreviewReport], None],
    ) -> None:
        self.kit = Kit(runner, worktrees, sandboxes, Register(file), logs, self.server, self.servers_in)
        self._unused_seconds = unused_seconds
        self._publish = publish
        # By folder.
        self._places: dict[str, Place] = {}
        # Both are by id. The first are remembered across restarts.
        self._started: dict[str, DevServer | FolderFiles] = {}
        self._offered: dict[str, Offered] = {}
        self._reported = PreviewReport()
        self._sweeping: asyncio.Task[None] | None = None
        self._background = Background()

    def recall(self) -> None:
        """Those of the node's last run. What ran then starts when it is next opened."""
        entries = self.kit.register.entries
        for folder, entry in list(entries.items()):
            if not (entry.site and Path(folder).is_dir()):
                del entries[folder]
                continue
            place = self.place(PreviewSite.FromString(entry.site))
            for row in map(pb.Preview.FromString, entry.previews):
                served = self.files(place) if row.kind == pb.PREVIEW_KIND_FILES else self.server(place, row.name)
                if row.kind == pb.PREVIEW_KIND_DECLARED and row.state in ACTIVE:
                    row.state, row.dormant = pb.PREVIEW_STATE_STOPPED, True
                    row.why = f"Its node was restarted. {_WILL_START}"
                row.terminal_id = ""
                served.row.CopyFrom(row)
        self._report()

    async def connect(self, preview_id: str) -> socket.socket:
        """A connected socket that does not block. Raises TrussError, with a sentence for a page."""
        served = self.find(preview_id)
        served.place.use()
        if served.row.dormant:
            self.wake(served.place)
        return await served.connect()

    def used(self, preview_id: str) -> None:
        if served := self._started.get(preview_id) or self._offered.get(preview_id):
            served.place.use()

    def find(self, preview_id: str) -> Served:
        if served := self._started.get(preview_id) or self._offered.get(preview_id):
            return served
        raise TrussError(Reason.NOT_FOUND, "That preview is gone: its worktree was removed, or its server has ended.")

    def place(self, site: PreviewSite) -> Place:
        """One that is known keeps the site that it has."""
        if site.folder not in self._places:
            self._places[site.folder] = Place(site, self.kit.register, self._report)
        return self._places[site.folder]

    def server(self, place: Place, name: str) -> DevServer:
        new = DevServer(place, name, self.kit)
        server = self._started.setdefault(new.row.id, new)
        assert isinstance(server, DevServer)
        return server

    def files(self, place: Place) -> Served:
        new = FolderFiles(place, lambda: self.kit.sandboxes.secrets)
        return self._started.setdefault(new.row.id, new)

    def served_in(self, place: Place) -> list[Served]:
        every: list[Served] = [*self._started.values(), *self._offered.values()]
        return [served for served in every if served.place is place]

    def servers_in(self, place: Place) -> list[DevServer]:
        return [each for each in self._started.values() if isinstance(each, DevServer) and each.place is place]

    def wake(self, place: Place) -> None:
        """Those that fell dormant together start together, since one's page may need another."""
        for server in self.servers_in(place):
            if server.row.dormant and not place.leaving:
                server.start()

    def follow(self, site: PreviewSite) -> None:
        """Takes what the hub has decided of a place now."""
        if not (place := self._places.get(site.folder)):
            return
        place.site = site
        if site.moved:
            self._background.start(self._clear(place, "Its project was moved."))
            return
        for served in self.served_in(place):
            if isinstance(served, DevServer):
                served.follow_site()
            elif isinstance(served, FolderFiles):
                show_site(served.row, site)
        place.changed()

    async def stop(self, served: Served) -> None:
        await served.stop("It was stopped.")
        if isinstance(served, FolderFiles):
            self._started.pop(served.row.id, None)
        served.place.changed()

    @contextlib.asynccontextmanager
    async def hosting(self, spec: SessionSpec, agent: Occupant) -> AsyncIterator[Callable[[], None]]:
        """For as long as a chat's harness runs. Call what it gives at each of the agent's steps."""
        worktrees = self.kit.worktrees
        worktree_id = worktrees.holding(Path(os.path.realpath(spec.folder)))
        folder = str(worktrees.path(worktree_id)) if worktree_id else spec.project_root or spec.folder
        place = self.place(PreviewSite(folder=folder, worktree_id=worktree_id))
        async with place.housing(agent):
            with place.offering(agent) as lookout:

                def step() -> None:
                    place.use()
                    lookout.stir()

                looking = self._background.start(lookout.run())
                try:
                    yield step
                finally:
                    looking.cancel()

    @contextlib.asynccontextmanager
    async def without(self, worktree_id: str) -> AsyncIterator[bool]:
        """As `Remover.without_previews`. They are forgotten if the folder has gone by the end."""
        place = self.place(PreviewSite(folder=str(self.kit.worktrees.path(worktree_id)), worktree_id=worktree_id))
        place.leaving = True
        try:
            servers = self.servers_in(place)
            ran = any(server.is_active for server in servers)
            await asyncio.gather(*(server.stop("Its worktree was to be removed.") for server in servers))
            yield ran
        finally:
            place.leaving = False
            if not place.folder.is_dir():
                await self._clear(place, "Its worktree was removed.")

    async def stop_all(self, cause: str, *, dormant: bool = False) -> None:
        why = f"{cause} {_WILL_START}" if dormant else cause
        servers = [server for place in self._places.values() for server in self.servers_in(place)]
        await asyncio.gather(*(server.stop(why, dormant=dormant) for server in servers))

    async def close(self) -> None:
        for place in self._places.values():
            place.leaving = True
        await self.stop_all("Its node was stopped.", dormant=True)

    async def _clear(self, place: Place, why: str) -> None:
        """Stops and forgets its previews, and frees their ports."""
        while any(server.is_active for server in self.servers_in(place)):
            await asyncio.gather(*(server.stop(why) for server in self.servers_in(place)))
        for server in self.servers_in(place):
            server.discard_log()
        self._started = {key: served for key, served in self._started.items() if served.place is not place}
        self.kit.register.entries.pop(place.site.folder, None)
        if not place.lookouts:
            self._places.pop(place.site.folder, None)
        place.changed()

    async def _sweep(self) -> None:
        """It runs only while a server does."""
        while busy := {each.place for each in self._started.values() if isinstance(each, DevServer) and each.is_active}:
            for place in busy:
                if not place.folder.is_dir() and not place.site.preparing:
                    await self._clear(place, "Its folder is gone.")
                elif time.monotonic() - place.used_at >= self._unused_seconds:
                    for server in self.servers_in(place):
                        server.begin_stopping(f"It was long unused. {_WILL_START}", dormant=True)
            await asyncio.sleep(min(self._unused_seconds / 4, _LONGEST_SWEEP_SECONDS))

    def _report(self) -> None:
        self._gather_offers()
        every: list[Served] = [*self._started.values(), *self._offered.values()]
        report = PreviewReport(previews=[served.row for served in every])
        if report != self._reported:
            self._reported = report
            self._publish(report)
        self._note()
        if not self._sweeping or self._sweeping.done():
            self._sweeping = self._background.start(self._sweep())

    def _gather_offers(self) -> None:
        """Two sandboxes in one place may each have a port of the same number. The first to offer it keeps it."""
        offered = {key: each for key, each in self._offered.items() if _still_stands(each)}
        for place in self._places.values():
            for lookout in place.lookouts:
                for new in (Offered(place, lookout, port) for port in lookout.offered):
                    offered.setdefault(new.row.id, new)
        self._offered = offered

    def _note(self) -> None:
        register = self.kit.register
        for entry in register.entries.values():
            entry.previews = []
        for served in self._started.values():
            entry = register.entry(served.row.folder)
            entry.site = served.place.site.SerializeToString()
            entry.previews.append(served.row.SerializeToString())
        register.save()


def _still_stands(offered: Offered) -> bool:
    return offered.lookout in offered.place.lookouts and offered.row.port in offered.lookout.offered
