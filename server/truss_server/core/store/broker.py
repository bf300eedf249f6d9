"""Hands each commit's changes to the watchers that follow them, without ever waiting for one."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from truss_api import limits
from truss_api.v1.watch_pb2 import Change
from truss_server.core.store.transaction import Subject

BACKLOG_BYTES = 4 * limits.MIB


class Mailbox:
    """One stream's undelivered changes, by the index of their interest."""

    def __init__(self, interests: int) -> None:
        self.wake = asyncio.Event()
        # Interests that must catch up from the database: all at first, and later those whose changes were dropped.
        self.behind = set(range(interests))
        self._changes: dict[int, list[Change]] = defaultdict(list)
        self._size = 0

    def add(self, interest: int, change: Change, size: int) -> None:
        if interest in self.behind:
            return
        self._changes[interest].append(change)
        self._size += size
        if self._size > BACKLOG_BYTES:
            self.behind.update(self.take())
        self.wake.set()

    def take(self) -> dict[int, list[Change]]:
        changes, self._changes, self._size = self._changes, defaultdict(list), 0
        return changes


class Broker:
    def __init__(self) -> None:
        # Every change up to this one has been handed out.
        self.revision = 0
        self._mailboxes: set[Mailbox] = set()
        self._followers: dict[Subject, set[tuple[Mailbox, int]]] = {}

    @contextmanager
    def subscribe(self, subjects: Sequence[Subject]) -> Iterator[Mailbox]:
        mailbox = Mailbox(len(subjects))
        self._mailboxes.add(mailbox)
        for index, subject in enumerate(subjects):
            self._followers.setdefault(subject, set()).add((mailbox, index))
        try:
            yield mailbox
        finally:
            self._mailboxes.remove(mailbox)
            for index, subject in enumerate(subjects):
                self._followers[subject].remove((mailbox, index))
                if not self._followers[subject]:
                    del self._followers[subject]

    def publish(self, revision: int, changes: Iterable[tuple[Subject, Change]]) -> None:
        self.revision = revision
        for subject, change in changes:
            if followers := self._followers.get(subject):
                size = change.ByteSize()
                for mailbox, interest in followers:
                    mailbox.add(interest, change, size)

    def wake_all(self) -> None:
        for mailbox in self._mailboxes:
            mailbox.wake.set()
