"""Starts the reviewers that are wanted, and ends those that take too long. It sleeps while there are none."""

import asyncio
import json
import time
from contextlib import suppress

from truss_api.errors import Reason, TrussError
from truss_api.v1.host_pb2 import HOST_STATE_JOINED
from truss_api.v1.session_pb2 import SESSION_STATE_WORKING
from truss_api.v1.work_pb2 import WORK_STATE_MERGED
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.loops import Rounds
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.work.opinions import ending, reviewers
from truss_server.work.opinions.rows import opinion_in
from truss_server.work.opinions.rules import is_working
from truss_server.work.rows import WORKTREES
from truss_server.work.worktree_pb2 import StoredOpinion, Worktree

_TICK_SECONDS = 2
# For work that was last checked before `truss.toml` had a say.
_USUAL_SECONDS = 1800


class OpinionKeeper:
    def __init__(self, database: Database, links: Links) -> None:
        self._database = database
        self._links = links
        self._worktree_ids: set[str] = set()
        self._woken = asyncio.Event()
        # By chat, since the hub started. Waits for a person, a budget or a host do not count.
        self._seconds_worked: dict[str, float] = {}

    def wake(self, worktree_id: str) -> None:
        self._worktree_ids.add(worktree_id)
        self._woken.set()

    async def keep_tending(self) -> Rounds:
        async with self._database.read() as db:
            unmerged = "SELECT id FROM worktrees WHERE state != ?"
            self._worktree_ids.update(row[0] for row in await db.rows(unmerged, WORK_STATE_MERGED))
        last = time.monotonic()
        while True:
            self._woken.clear()
            now = time.monotonic()
            await self.tend(min(now - last, 2 * _TICK_SECONDS))
            last = now
            yield
            with suppress(TimeoutError):
                async with asyncio.timeout(_TICK_SECONDS if self._worktree_ids else None):
                    await self._woken.wait()

    async def tend(self, seconds: float) -> None:
        """One round, this long after the last."""
        worktree_ids, self._worktree_ids = self._worktree_ids, set()
        async with self._database.read() as db:
            found = await WORKTREES.select(db, "id IN (SELECT value FROM json_each(?))", json.dumps(list(worktree_ids)))
        working = [(worktree, of_race) for worktree in found for of_race in _working_in(worktree)]
        self._worktree_ids.update(worktree.id for worktree, _ in working)
        chat_ids = [opinion_in(worktree, of_race=of_race).shown.session_id for worktree, of_race in working]
        self._seconds_worked = {chat_id: self._seconds_worked.get(chat_id, 0) for chat_id in chat_ids}
        await asyncio.gather(*(self._tend(worktree, of_race, seconds) for worktree, of_race in working))

    async def _tend(self, worktree: Worktree, of_race: bool, seconds: float) -> None:
        opinion = opinion_in(worktree, of_race=of_race)
        if opinion.shown.session_id:
            why = await self._overdue(opinion, seconds)
        else:
            why = await self._start(worktree, of_race)

        async def fail(tx: Transaction) -> None:
            current = await WORKTREES.get(tx, worktree.id) or Worktree()
            if opinion_in(current, of_race=of_race).shown.number == opinion.shown.number:
                await ending.fail(tx, worktree.id, why, of_race=of_race)

        if why:
            await self._database.write_patiently(fail)

    async def _start(self, worktree: Worktree, of_race: bool) -> str:
        """Returns why it never will. A host that is away, or a full disk, is waited for."""
        try:
            await reviewers.start(self._database, self._links, worktree, of_race=of_race)
        except TrussError as error:
            async with self._database.read() as db:
                hosts = [await HOSTS.find(db, each) for each in opinion_in(worktree, of_race=of_race).host_ids]
            may_return = error.reason == Reason.HOST_OFFLINE and all(each.state == HOST_STATE_JOINED for each in hosts)
            return "" if may_return or error.reason == Reason.DISK_FULL else error.message
        return ""

    async def _overdue(self, opinion: StoredOpinion, seconds: float) -> str:
        async with self._database.read() as db:
            chat = await SESSIONS.get(db, opinion.shown.session_id)
        if not (chat and chat.state == SESSION_STATE_WORKING and self._links.get(chat.host_id)):
            return ""
        self._seconds_worked[chat.id] += seconds
        limit = opinion.seconds or _USUAL_SECONDS
        if self._seconds_worked[chat.id] < limit:
            return ""
        return f"Its reviewer had not finished after {limit:g} s. `review_timeout` in truss.toml gives it longer."


def _working_in(worktree: Worktree) -> list[bool]:
    """For each of its opinions that has its commits and has not ended: whether that is the comparison."""
    opinions = {False: worktree.opinion, True: worktree.comparison}
    return [of_race for of_race, opinion in opinions.items() if is_working(opinion) and opinion.changes]
