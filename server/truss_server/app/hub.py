"""The hub's long-lived parts. Only `app` sees them together: a service or a loop is given those that it needs."""

from datetime import UTC, datetime

from truss_api.home import Home
from truss_server.app.network.listeners import Listeners
from truss_server.app.previews.access import PreviewAccess
from truss_server.app.wiring import HANDLERS
from truss_server.core.auth.keyring import Keyring
from truss_server.core.loops import Loops
from truss_server.core.problems import Problems
from truss_server.core.store.broker import Broker
from truss_server.core.store.database import Clock, Database
from truss_server.core.store.signals import (
    CommandPosted,
    EntryDue,
    NewsStored,
    OpinionDue,
    Signal,
    TokenIssued,
    TokenRenamed,
    TokenRevoked,
)
from truss_server.extras.kanban.rounds import KanbanRounds
from truss_server.extras.notifications.notifier import Notifier
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.network.routes import Endpoints
from truss_server.work.opinions.keeper import OpinionKeeper


def system_clock() -> datetime:
    return datetime.now(UTC)


class Hub:
    def __init__(self, home: Home, clock: Clock = system_clock) -> None:
        self.home = home
        self.broker = Broker()
        self.problems = Problems(self.broker.wake_all)
        self.loops = Loops(self.problems)
        self.keyring = Keyring(clock)
        self.links = Links()
        self.database = Database(home.hub / "truss.db", clock, self.broker, self.problems, self._signal, HANDLERS)
        self.start_time = clock()
        self.endpoints = Endpoints()
        self.listeners = Listeners(home, self.database, self.endpoints, self.problems)
        self.previews = PreviewAccess(
            home, self.database, self.broker, self.keyring, self.links, self.endpoints, self.problems
        )
        self.notifier = Notifier(self.database, self.loops, self.endpoints)
        self.kanban = KanbanRounds(self.database, self.links, self.broker)
        self.opinions = OpinionKeeper(self.database, self.links)

    def _signal(self, signal: Signal) -> None:
        """Brings what is in memory into step with a commit."""
        match signal:
            case CommandPosted(host_id):
                self.links.wake(host_id)
            case EntryDue():
                self.notifier.entry_due.set()
            case NewsStored(news_id):
                self.links.news_stored(news_id)
            case OpinionDue(worktree_id):
                self.opinions.wake(worktree_id)
            case TokenIssued(secret_hash, token):
                self.keyring.add(secret_hash, token)
            case TokenRenamed(token_id, name):
                self.keyring.rename(token_id, name)
            case TokenRevoked(token_id):
                self.keyring.remove(token_id)
