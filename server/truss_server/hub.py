"""The parts that every service shares."""

from datetime import UTC, datetime
from pathlib import Path

from truss_server.auth.keyring import Keyring
from truss_server.hosts.links import Links
from truss_server.problems import Problems
from truss_server.store.database import Clock, Database, Job
from truss_server.store.signals import CommandPosted, Signal, TokenIssued, TokenRevoked
from truss_server.watch.broker import Broker


def system_clock() -> datetime:
    return datetime.now(UTC)


class Hub:
    def __init__(self, database_path: Path, follow_up: Job[None], clock: Clock = system_clock) -> None:
        self.broker = Broker()
        self.problems = Problems(self.broker.wake_all)
        self.keyring = Keyring()
        self.links = Links()
        self.database = Database(database_path, clock, self.broker, self.problems, self._signal, follow_up)
        self.start_time = clock()
        # Set once the ports are bound.
        self.web_url = ""
        self.grpc_address = ""

    def _signal(self, signal: Signal) -> None:
        """Brings what is in memory into step with a commit."""
        match signal:
            case CommandPosted(host_id):
                self.links.wake(host_id)
            case TokenIssued(secret_hash, token):
                self.keyring.add(secret_hash, token)
            case TokenRevoked(token_id):
                self.keyring.remove(token_id)
