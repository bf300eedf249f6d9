"""The parts that every service shares."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from truss_api.home import Home
from truss_server.core.auth.keyring import Keyring
from truss_server.core.loops import Loops
from truss_server.core.problems import Problems
from truss_server.core.store.database import Clock, Database, Job
from truss_server.core.store.signals import CommandPosted, EntryDue, Signal, TokenIssued, TokenRenamed, TokenRevoked
from truss_server.core.watch.broker import Broker
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.network.routes import Reach


def system_clock() -> datetime:
    return datetime.now(UTC)


class Hub:
    def __init__(self, home: Home, follow_up: Job[None], clock: Clock = system_clock) -> None:
        self.home = home
        self.clock = clock
        self.entry_due = asyncio.Event()
        self.kanban_round = asyncio.Lock()
        self.broker = Broker()
        self.problems = Problems(self.broker.wake_all)
        self.loops = Loops(self.problems)
        self.keyring = Keyring(clock)
        self.links = Links()
        self.database = Database(home.hub / "truss.db", clock, self.broker, self.problems, self._signal, follow_up)
        self.start_time = clock()
        self.reach = Reach()
        # Set once the ports are bound.
        self.refresh_listeners: Callable[[], Awaitable[None]]
        self.web_url = ""
        self.grpc_address = ""
        self.sandbox_url = ""
        self.sandbox_port = 0

    def _signal(self, signal: Signal) -> None:
        """Brings what is in memory into step with a commit."""
        match signal:
            case CommandPosted(host_id):
                self.links.wake(host_id)
            case EntryDue():
                self.entry_due.set()
            case TokenIssued(secret_hash, token):
                self.keyring.add(secret_hash, token)
            case TokenRenamed(token_id, name):
                self.keyring.rename(token_id, name)
            case TokenRevoked(token_id):
                self.keyring.remove(token_id)
