"""A worktree or a checkout, as all that runs in it knows it."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path

from truss_agent.features.previews.lookout import Lookout
from truss_agent.features.previews.occupant import Occupant
from truss_agent.features.previews.register import Register
from truss_agent.features.previews.relays import Relays
from truss_api.v1.preview_pb2 import Preview, PreviewKind
from truss_link.previews_pb2 import PreviewSite


class Place:
    def __init__(self, site: PreviewSite, register: Register, report: Callable[[], None]) -> None:
        self.site = site
        self.folder = Path(site.folder)
        self.relays = Relays()
        self.lookouts: list[Lookout] = []
        # Its folder is being removed, so nothing may start.
        self.leaving = False
        # When a page was last asked for, or an agent took a step, by `time.monotonic`.
        self.used_at = time.monotonic()
        self._register = register
        self._report = report
        self._news = asyncio.Event()

    def changed(self) -> None:
        """Tells the hub, and whatever waits here."""
        self._report()
        self._news.set()
        self._news = asyncio.Event()

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self._news.wait()

    def use(self) -> None:
        self.used_at = time.monotonic()

    def new_row(self, kind: PreviewKind.ValueType, name: str) -> Preview:
        site = self.site
        row = Preview(id=self._register.id_of(site.folder, kind, name), name=name, kind=kind, folder=site.folder)
        row.worktree_id, row.project_id = site.worktree_id, site.project_id
        return row

    @contextlib.asynccontextmanager
    async def housing(self, occupant: Occupant) -> AsyncIterator[None]:
        """Lets it reach the previews here. Enter it before its first process starts."""
        loopback = occupant.loopback
        if loopback and loopback.is_private:
            async with self.relays.onto(loopback):
                yield
            return
        if loopback:
            for port in self._register.ports_in(self.site.folder).values():
                loopback.open_port(port)
        yield

    @contextlib.contextmanager
    def offering(self, occupant: Occupant) -> Iterator[Lookout]:
        lookout = Lookout(occupant, self.changed)
        self.lookouts.append(lookout)
        try:
            yield lookout
        finally:
            self.lookouts.remove(lookout)
            if lookout.offered:
                self.changed()
