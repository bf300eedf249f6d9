import asyncio
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass

from truss_api.channel import HEARTBEAT_SECONDS
from truss_api.errors import Reason, TrussError
from truss_api.v1 import token_pb2, watch_pb2
from truss_api.v1.common_pb2 import Cursor
from truss_api.v1.token_pb2 import Token
from truss_api.v1.watch_pb2 import Change, Interest, Update, WatchRequest, WatchResponse
from truss_server.app.watch.catch_up import TABLES, changes_after
from truss_server.core.auth.roles import AGENTS
from truss_server.core.problems import Problems
from truss_server.core.rpc.service import Service
from truss_server.core.store.broker import Broker, Mailbox
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Subject, transcript
from truss_server.fleet.harnesses.rows import as_seen_by
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.terminals.output import TerminalFeeds

MAX_INTERESTS = 200
_OUTPUT = watch_pb2.TOPIC_TERMINAL_OUTPUT
_FOR_OPERATORS = (watch_pb2.TOPIC_TERMINALS, _OUTPUT, watch_pb2.TOPIC_TOKENS, watch_pb2.TOPIC_PREVIEWS)


@dataclass
class WatchService(Service):
    descriptor = watch_pb2.DESCRIPTOR.services_by_name["WatchService"]
    links: Links
    broker: Broker
    problems: Problems

    async def Watch(self, request: WatchRequest, caller: Token) -> AsyncIterator[WatchResponse]:
        if len(request.interests) > MAX_INTERESTS:
            raise TrussError(Reason.TOO_LARGE, f"One stream follows at most {MAX_INTERESTS} interests.")
        subjects = [_subject(interest, caller) for interest in request.interests]
        terminals = {index: each.terminal for index, each in enumerate(request.interests) if each.topic == _OUTPUT}
        with self.broker.subscribe(subjects) as mailbox:
            mailbox.behind -= terminals.keys()
            cursors = [interest.cursor for interest in request.interests]
            stream = _Stream(self.database, self.broker, caller, mailbox, subjects, cursors)
            feeds = TerminalFeeds(self.database, self.links, mailbox.wake.set)
            with feeds.following(terminals):
                async for updates in stream.updates():
                    yield WatchResponse(updates=updates + feeds.take(), problems=self.problems.current())


def _subject(interest: Interest, caller: Token) -> Subject:
    if interest.topic == watch_pb2.TOPIC_TRANSCRIPT:
        subject = transcript(interest.session_id)
    elif interest.topic in (*TABLES, _OUTPUT):
        subject = Subject(interest.topic)
    else:
        raise TrussError(Reason.INVALID, f"This hub has no topic {interest.topic}.")
    if caller.role in AGENTS and subject != transcript(caller.session_id):
        raise TrussError(Reason.FORBIDDEN, "An agent may watch only its own session's transcript.")
    if caller.role != token_pb2.ROLE_OPERATOR and subject.topic in _FOR_OPERATORS:
        raise TrussError(Reason.FORBIDDEN, "Only an operator may watch terminals, previews and tokens.")
    return subject


@dataclass
class _Stream:
    """Each interest catches up from the database, then goes on from the mailbox until it falls behind."""

    database: Database
    broker: Broker
    caller: Token
    mailbox: Mailbox
    subjects: list[Subject]
    cursors: list[Cursor]

    async def updates(self) -> AsyncIterator[list[Update]]:
        mailbox = self.mailbox
        while True:
            while mailbox.behind:
                # From here the mailbox collects for it again, so nothing falls between the last page and the first
                # live change. What it collects of earlier commits is dropped by revision.
                index = min(mailbox.behind)
                mailbox.behind.remove(index)
                async for update in self._catch_up(index):
                    yield [update]
            try:
                async with asyncio.timeout(HEARTBEAT_SECONDS):
                    await mailbox.wake.wait()
                idle: Iterable[int] = ()
            except TimeoutError:
                # So that a quiet interest's cursor never grows too old.
                idle = [index for index, subject in enumerate(self.subjects) if subject.topic != _OUTPUT]
            mailbox.wake.clear()
            news: dict[int, list[Change]] = {index: [] for index in idle}
            news |= mailbox.take()
            yield [self._live(index, changes) for index, changes in news.items() if index not in mailbox.behind]

    async def _catch_up(self, index: int) -> AsyncIterator[Update]:
        first, current = True, False
        while not current:
            cursor = self.cursors[index]
            async with self.database.read() as db:
                reset = first and cursor.revision > 0
                if reset and cursor.database_id == db.database_id:
                    reset = not await db.value("SELECT horizon FROM history") <= cursor.revision <= db.revision
                changes, reached = await changes_after(db, self.subjects[index], 0 if reset else cursor.revision)
                first, current = False, reached == db.revision
            yield self._update(index, changes, reached, reset=reset, current=current)

    def _live(self, index: int, changes: list[Change]) -> Update:
        held = self.cursors[index].revision
        fresh = [change for change in changes if change.revision > held]
        return self._update(index, fresh, max(held, self.broker.revision), reset=False, current=True)

    def _update(self, index: int, changes: list[Change], reached: int, *, reset: bool, current: bool) -> Update:
        cursor = self.cursors[index] = Cursor(database_id=self.database.id, revision=reached)
        update = Update(interest=index, changes=changes, cursor=cursor, reset=reset, current=current)
        if self.subjects[index].topic == watch_pb2.TOPIC_HARNESSES:
            for change in update.changes:
                if change.HasField("harness"):
                    change.harness.CopyFrom(as_seen_by(self.caller, change.harness))
        return update
