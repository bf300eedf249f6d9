"""The `Process` that adapters are given."""

import asyncio
from collections.abc import AsyncIterator, Callable

import msgspec

from truss_agent.harnesses.adapter import Json
from truss_agent.harnesses.lines import LineReader
from truss_agent.machine.concurrency import any_set
from truss_agent.machine.processes.child import Child


class HarnessProcess:
    def __init__(
        self, child: Child, complain: Callable[[str, str], None], spool_has_room: asyncio.Event | None = None
    ) -> None:
        self._child = child
        self._spool_has_room = spool_has_room
        self._lines = LineReader(complain)

    async def messages(self) -> AsyncIterator[Json]:
        async for chunk in self._child.output():
            for message in self._lines.feed(chunk):
                yield message
            # What a dead process left in its pipe is little, and is not held back.
            if self._spool_has_room:
                await any_set(self._spool_has_room, self._child.exited)
        for message in self._lines.finish():
            yield message

    def send(self, message: Json) -> None:
        self._child.write(msgspec.json.encode(message) + b"\n")

    @property
    def stderr(self) -> str:
        return self._child.stderr
