"""The hub's work in the background. A loop that fails is shown as a problem, and started again."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import aclosing
from typing import Any, TypeVar

from truss_api.errors import TrussError
from truss_server.core.problems import Problems

T = TypeVar("T")
# It yields after each round that went well, before it waits for the next.
Rounds = AsyncGenerator[None, None]

_FIRST_RETRY_SECONDS = 1
_LAST_RETRY_SECONDS = 30

log = logging.getLogger(__name__)


async def every(seconds: float, step: Callable[[], Awaitable[object]]) -> Rounds:
    while True:
        await step()
        yield
        await asyncio.sleep(seconds)


class Loops:
    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._purposes: set[str] = set()
        self._tasks: set[asyncio.Task[Any]] = set()

    def keep(self, purpose: str, loop: Callable[[], Rounds]) -> None:
        """Runs it until it returns, unless a loop has that purpose already. `purpose` can follow "The hub cannot"."""
        if purpose not in self._purposes:
            self._purposes.add(purpose)
            self.start(self._supervise(purpose, loop)).add_done_callback(lambda _: self._purposes.remove(purpose))

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """For work that is done once, and that must go on if its caller leaves."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _supervise(self, purpose: str, loop: Callable[[], Rounds]) -> None:
        delay, reported = _FIRST_RETRY_SECONDS, ""
        while True:
            try:
                async with aclosing(loop()) as rounds:
                    async for _ in rounds:
                        delay, reported = _FIRST_RETRY_SECONDS, ""
                        self._problems.set(purpose, [])
                return self._problems.set(purpose, [])
            except Exception as error:
                if (problem := _problem(purpose, error)) != reported:
                    log.exception("Could not %s.", purpose)
                reported = problem
                self._problems.set(purpose, [problem])
            await asyncio.sleep(delay)
            delay = min(2 * delay, _LAST_RETRY_SECONDS)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, TrussError):  # a refusal is its caller's to pass on
            log.error("Work in the background failed.", exc_info=error)


def _problem(purpose: str, error: Exception) -> str:
    """Only the name of an unforeseen error is given: viewers see problems, and it may quote anything."""
    cause = error.message if isinstance(error, TrussError) else f"logs/hub.log has the {type(error).__name__}."
    return f"The hub cannot {purpose}, and keeps trying. {cause}"
