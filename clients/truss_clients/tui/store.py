"""What the whole UI shares of the hub, kept current by one Watch."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from typing import Any

from truss_api.errors import TrussError
from truss_api.v1 import watch_pb2 as pb
from truss_api.v1.feed_pb2 import GetFeedCountsRequest
from truss_api.v1.harness_pb2 import Harness
from truss_api.v1.host_pb2 import HOST_STATE_REMOVED, Host
from truss_api.v1.project_pb2 import Project
from truss_api.v1.session_pb2 import ListSessionsRequest, Session
from truss_api.v1.work_pb2 import Work
from truss_clients.client import Client
from truss_clients.queries import all_work
from truss_clients.watch import watch

# Changes that come this close together are drawn together.
_GATHER_SECONDS = 0.05
_RETRY_SECONDS = 2


class Store:
    """It holds the small topics' rows. Of the feed, cards, todos and comments it only tells that they have changed."""

    def __init__(self, client: Client, on_change: Callable[[set[int]], None]) -> None:
        self.sessions: dict[str, Session] = {}
        self.worktrees: dict[str, Work] = {}
        self.projects: dict[str, Project] = {}
        self.hosts: dict[str, Host] = {}
        self.harnesses: dict[str, Harness] = {}
        self.problems: list[str] = []
        # Why it is not following the hub, if that is more than the hub being away.
        self.failure = ""
        self._client = client
        self._on_change = on_change
        self._changed: set[int] = set()
        self._tables: dict[int, tuple[str, dict[str, Any]]] = {
            pb.TOPIC_SESSIONS: ("session", self.sessions),
            pb.TOPIC_WORK: ("work", self.worktrees),
            pb.TOPIC_PROJECTS: ("project", self.projects),
            pb.TOPIC_HOSTS: ("host", self.hosts),
            pb.TOPIC_HARNESSES: ("harness", self.harnesses),
        }

    @property
    def present_hosts(self) -> list[Host]:
        return [host for host in self.hosts.values() if host.state != HOST_STATE_REMOVED]

    def usable_harnesses(self, host_id: str) -> list[Harness]:
        return sorted(
            (h for h in self.harnesses.values() if h.host_id == host_id and h.available), key=lambda h: h.name
        )

    async def run(self) -> None:
        while True:
            try:
                await self._follow()
            except TrussError as error:
                self.failure = error.message
                self._tell(pb.TOPIC_UNSPECIFIED)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _follow(self) -> None:
        client = self._client
        now = (await client.call(client.feed.GetFeedCounts, GetFeedCountsRequest())).cursor
        sessions = await client.rows(client.sessions.ListSessions, ListSessionsRequest(), lambda page: page.sessions)
        worktrees = await all_work(client)
        for _, rows in self._tables.values():
            rows.clear()
        self.sessions.update((session.id, session) for session in sessions)
        self.worktrees.update((work.id, work) for work in worktrees)
        self.failure = ""
        from_now = (pb.TOPIC_SESSIONS, pb.TOPIC_WORK, pb.TOPIC_FEED, pb.TOPIC_TASKS, pb.TOPIC_TODOS, pb.TOPIC_COMMENTS)
        interests = [pb.Interest(topic=topic) for topic in (pb.TOPIC_PROJECTS, pb.TOPIC_HOSTS, pb.TOPIC_HARNESSES)]
        interests += [pb.Interest(topic=topic, cursor=now) for topic in from_now]
        self._tell(*from_now)
        async with aclosing(watch(client, interests)) as responses:
            async for response in responses:
                if self.problems != response.problems:
                    self.problems = list(response.problems)
                    self._tell(pb.TOPIC_UNSPECIFIED)
                for update in response.updates:
                    self._apply(interests[update.interest].topic, update)

    def _apply(self, topic: int, update: pb.Update) -> None:
        if update.changes or update.reset:
            self._tell(topic)
        if topic not in self._tables:
            return
        kind, rows = self._tables[topic]
        if update.reset:
            rows.clear()
        for change in update.changes:
            if change.WhichOneof("kind") == kind:
                rows[getattr(change, kind).id] = getattr(change, kind)
            else:
                rows.pop(change.deletion.id, None)

    def _tell(self, *topics: int) -> None:
        def flush() -> None:
            changed, self._changed = self._changed, set()
            self._on_change(changed)

        if not self._changed:
            asyncio.get_running_loop().call_later(_GATHER_SECONDS, flush)
        self._changed.update(topics)
