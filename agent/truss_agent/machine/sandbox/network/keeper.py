"""Decides which hosts a sandbox's processes may reach."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable

from truss_agent.machine.concurrency import Background
from truss_agent.machine.sandbox.network.address import Address
from truss_api.sandbox import covers
from truss_api.v1.sandbox_pb2 import Opening

# Past this many open questions a host is refused, so that a scan cannot bury the inbox.
_MOST_QUESTIONS = 10


class Keeper:
    def __init__(self) -> None:
        # Those of its model and of Truss, which nobody need grant.
        self.standing: list[Opening] = []
        self.granted: list[Opening] = []
        # Asks a person. With none, any other host is refused.
        self.ask: Callable[[Opening], Awaitable[bool]] | None = None
        # Is told of a host when it is first tried, and when its answer changes.
        self.report: Callable[[Address, bool], None] | None = None
        # Whether the latest attempt was allowed.
        self.tried: dict[Address, bool] = {}
        self._questions: dict[Address, asyncio.Task[bool]] = {}
        self._background = Background()

    def allows(self, address: Address) -> bool:
        """Without asking."""
        return _any_covers((*self.standing, *self.granted), address.opening)

    async def permits(self, address: Address) -> bool:
        """It waits for a person if need be. Connections to one host share a question, which outlasts them."""
        allowed = self.allows(address) or await self._answer(address)
        if self.tried.get(address) != allowed:
            self.tried[address] = allowed
            if self.report:
                self.report(address, allowed)
        return allowed

    def forget_refusals(self) -> None:
        """Until then a host that was refused stays so, or every retry would ask again."""
        self._questions = {address: task for address, task in self._questions.items() if not task.done()}

    async def close(self) -> None:
        await self._background.cancel()

    async def _answer(self, address: Address) -> bool:
        if address not in self._questions:
            if not self.ask or sum(not task.done() for task in self._questions.values()) >= _MOST_QUESTIONS:
                return False
            self._questions[address] = self._background.start(self._put(self.ask, address))
        return await asyncio.shield(self._questions[address])

    async def _put(self, ask: Callable[[Opening], Awaitable[bool]], address: Address) -> bool:
        if allowed := await ask(address.opening):
            # The hub's grant follows, and it is the one that can be revoked.
            self.granted.append(address.opening)
            del self._questions[address]
        return allowed


def _any_covers(openings: Iterable[Opening], asked: Opening) -> bool:
    return any(covers(opening, asked) for opening in openings)
