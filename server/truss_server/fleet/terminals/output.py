"""Terminal output for a Watch stream, since a browser has too few connections to give each terminal its own."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import aclosing, contextmanager

from truss_api.errors import Reason, TrussError
from truss_api.v1.terminal_pb2 import ReadTerminalRequest, ReadTerminalResponse, TerminalOutput
from truss_api.v1.watch_pb2 import Update
from truss_server.core.store.database import Database
from truss_server.fleet.hosts.links import Links, path_for
from truss_server.fleet.hosts.rows import find_host

RETRY_SECONDS = 0.2


class TerminalFeeds:
    """Holds one piece for each terminal, so that a flood waits on its node and never fills the hub."""

    def __init__(self, database: Database, links: Links, on_output: Callable[[], None]) -> None:
        self._database = database
        self._links = links
        self._on_output = on_output
        self._waiting: dict[int, tuple[TerminalOutput, asyncio.Event]] = {}

    @contextmanager
    def following(self, requests: Mapping[int, ReadTerminalRequest]) -> Iterator[None]:
        """`requests` are by the index of their interest."""
        tasks = [asyncio.create_task(self._follow(index, request)) for index, request in requests.items()]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()

    def take(self) -> list[Update]:
        waiting, self._waiting = self._waiting, {}
        for _, taken in waiting.values():
            taken.set()
        return [Update(interest=index, output=output) for index, (output, _) in waiting.items()]

    async def _follow(self, index: int, request: ReadTerminalRequest) -> None:
        while True:
            try:
                return await self._read(index, request)
            except TrussError as error:
                if error.reason not in (Reason.HOST_OFFLINE, Reason.TIMED_OUT):
                    return await self._offer(index, TerminalOutput(offset=request.offset, ended=True))
            await asyncio.sleep(RETRY_SECONDS)

    async def _read(self, index: int, request: ReadTerminalRequest) -> None:
        async with self._database.read() as db:
            host = await find_host(db, request.host_id)
        link = await self._links.once_online(host)
        async with aclosing(link.stream(path_for(request), request.SerializeToString())) as responses:
            async for response in responses:
                output = ReadTerminalResponse.FromString(response).output
                request.offset = output.offset + len(output.data)
                await self._offer(index, output)

    async def _offer(self, index: int, output: TerminalOutput) -> None:
        taken = asyncio.Event()
        self._waiting[index] = output, taken
        self._on_output()
        await taken.wait()
