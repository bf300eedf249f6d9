"""Whether a dev server's port takes connections, and the way to it."""

import asyncio
import socket
import time
from collections.abc import Callable
from typing import NoReturn

from truss_agent.features.previews.occupant import Occupant
from truss_agent.features.previews.place import Place
from truss_api.channel import LOOPBACK

_SOONEST_SECONDS = 0.03
_LATEST_SECONDS = 2.0
# After this long, the ports that it has opened in place of its own are looked for.
_ASTRAY_SECONDS = 3.0


class Answering:
    """For one run. The port is tried only while it does not answer."""

    def __init__(self, place: Place, occupant: Occupant, port: int, show: Callable[[bool, str], None]) -> None:
        """`show` is told whether it answers, and if not then why."""
        self.occupant = occupant
        self.has_answered = False
        self._place = place
        self._port = port
        self._show = show
        # The one that last answered comes first.
        self._hosts = [LOOPBACK, "::1"]
        self._refused = asyncio.Event()

    async def attend(self) -> NoReturn:
        while True:
            if not await self._answers_soon():
                await self._wait_long()
            self.has_answered = True
            self._refused.clear()
            self._show(True, "")
            await self._refused.wait()

    async def connect(self) -> socket.socket | None:
        """None if it no longer answers, which is then shown."""
        if not (connection := await self._dial()):
            self._refused.set()
            self._show(False, "It has stopped listening, and may be restarting. Its log says more.")
        return connection

    async def _answers_soon(self) -> bool:
        deadline = time.monotonic() + _ASTRAY_SECONDS
        while time.monotonic() < deadline:
            if await self._answers():
                return True
            await asyncio.sleep(_SOONEST_SECONDS)
        return False

    async def _wait_long(self) -> None:
        """Meanwhile its other ports are offered, since many servers ignore $PORT until they are told it."""
        began = time.monotonic()
        shown: list[int] = []
        with self._place.offering(self.occupant) as lookout:
            while not await self._answers():
                await lookout.look()
                self._hosts += [host for host in lookout.hosts_of(self._port) if host not in self._hosts]
                others = sorted(lookout.offered.keys() - {self._port})
                if others != shown:
                    self._show(False, _astray(others, self._port))
                shown = others
                await asyncio.sleep(min((time.monotonic() - began) / 20 + 0.2, _LATEST_SECONDS))

    async def _answers(self) -> bool:
        if connection := await self._dial():
            connection.close()
        return connection is not None

    async def _dial(self) -> socket.socket | None:
        try:
            connection, host = await self.occupant.dial(self._hosts, self._port)
        except OSError:
            return None
        self._hosts.sort(key=host.__ne__)
        return connection


def _astray(others: list[int], port: int) -> str:
    if not others:
        return ""
    advice = "If that is its page, have its command in truss.toml pass the port on, as with `--port $PORT`."
    return f"So far it listens on {', '.join(map(str, others))}, and not on its $PORT, {port}. {advice}"
