"""Waiting for a card or a worktree."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable

from truss_api.errors import Reason, TrussError
from truss_clients.client import Client

_POLL_SECONDS = 0.2

# Takes harmless lines that say how a wait goes.
Listener = Callable[[str], None]


class Followed(ABC):
    """It asks rather than watches, since an agent may not watch the board."""

    def __init__(self, client: Client, on_news: Listener | None = None) -> None:
        self._client = client
        self._tell = on_news or (lambda _: None)

    @abstractmethod
    async def refresh(self) -> None:
        """Reads it again."""

    @abstractmethod
    async def describe(self) -> str:
        """How it stands, in one harmless line."""

    async def until(self, reached: Callable[[], bool], timeout: float | None = None) -> None:
        """Raises TIMED_OUT after `timeout` seconds. Whatever was under way goes on."""
        said = ""
        try:
            async with asyncio.timeout(timeout):
                while not reached():
                    news = await self.describe()
                    if news != said:
                        said = news
                        self._tell(news)
                    await asyncio.sleep(_POLL_SECONDS)
                    await self.refresh()
        except TimeoutError:
            raise TrussError(Reason.TIMED_OUT, f"After {timeout:g} s: {said}".rstrip(": ")) from None
