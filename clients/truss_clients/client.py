"""Calls to a hub that ride out its restarts.

async with Client(Endpoint.from_environment()) as client:
    async for page in client.pages(client.sessions.ListSessions, ListSessionsRequest()):
        print(page.sessions)
"""

from __future__ import annotations

import asyncio
import copy
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Protocol, Self, TypeVar

from grpc import aio

from truss_api import limits
from truss_api.channel import bearer
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1.approval_pb2_grpc import ApprovalServiceStub
from truss_api.v1.body_pb2 import ReadBodyRequest
from truss_api.v1.body_pb2_grpc import BodyServiceStub
from truss_api.v1.call_pb2_grpc import CallServiceStub
from truss_api.v1.checkpoint_pb2_grpc import CheckpointServiceStub
from truss_api.v1.common_pb2 import Body
from truss_api.v1.cost_pb2_grpc import CostServiceStub
from truss_api.v1.discovery_pb2_grpc import DiscoveryServiceStub
from truss_api.v1.feed_pb2_grpc import FeedServiceStub
from truss_api.v1.grant_pb2_grpc import GrantServiceStub
from truss_api.v1.harness_pb2_grpc import HarnessServiceStub
from truss_api.v1.host_pb2_grpc import HostServiceStub
from truss_api.v1.hub_pb2_grpc import HubServiceStub
from truss_api.v1.item_pb2_grpc import ItemServiceStub
from truss_api.v1.network_pb2_grpc import NetworkServiceStub
from truss_api.v1.notification_pb2_grpc import NotificationServiceStub
from truss_api.v1.plugin_pb2_grpc import PluginServiceStub
from truss_api.v1.practice_pb2_grpc import PracticeServiceStub
from truss_api.v1.project_pb2_grpc import ProjectServiceStub
from truss_api.v1.search_pb2_grpc import SearchServiceStub
from truss_api.v1.session_pb2_grpc import SessionServiceStub
from truss_api.v1.storage_pb2_grpc import StorageServiceStub
from truss_api.v1.task_service_pb2_grpc import TaskServiceStub
from truss_api.v1.task_worktree_pb2_grpc import WorktreeServiceStub
from truss_api.v1.timeline_pb2_grpc import TimelineServiceStub
from truss_api.v1.todo_pb2_grpc import TodoServiceStub
from truss_api.v1.token_pb2_grpc import TokenServiceStub
from truss_api.v1.turn_pb2_grpc import TurnServiceStub
from truss_api.v1.vitals_pb2_grpc import VitalsServiceStub
from truss_api.v1.watch_pb2_grpc import WatchServiceStub
from truss_clients.endpoint import NOT_RUNNING, Endpoint

CALL_SECONDS = 120
RETRY_SECONDS = 0.2
FIRST_CONTACT_SECONDS = 10
SHUT_DOWN_SECONDS = 30


class _PageRequest(Protocol):
    page_size: int
    page_token: str


class _Page(Protocol):
    next_page_token: str


Request = TypeVar("Request")
Response = TypeVar("Response")
PageRequest = TypeVar("PageRequest", bound=_PageRequest)
Page = TypeVar("Page", bound=_Page)
Row = TypeVar("Row")


class Client:
    """Every failure is a TrussError. Make it inside a running event loop.

    A hub that has never answered gets a few seconds. One that has is waited for as long as it takes, unless it was
    shut down. `on_link` hears False when such a wait begins and True when it ends. With `patient` off nothing waits.
    """

    def __init__(
        self, endpoint: Endpoint, *, on_link: Callable[[bool], None] = lambda _: None, patient: bool = True
    ) -> None:
        self.endpoint = endpoint
        self.metadata = bearer(endpoint.token)
        self._on_link = on_link
        self._patient = patient
        self._has_answered = False
        self._waiting = False
        self._channel = channel = endpoint.target.open()
        self.approvals = ApprovalServiceStub(channel)
        self.bodies = BodyServiceStub(channel)
        self.checkpoints = CheckpointServiceStub(channel)
        self.calls = CallServiceStub(channel)
        self.costs = CostServiceStub(channel)
        self.discovery = DiscoveryServiceStub(channel)
        self.feed = FeedServiceStub(channel)
        self.grants = GrantServiceStub(channel)
        self.harnesses = HarnessServiceStub(channel)
        self.hosts = HostServiceStub(channel)
        self.hub = HubServiceStub(channel)
        self.items = ItemServiceStub(channel)
        self.network = NetworkServiceStub(channel)
        self.vitals = VitalsServiceStub(channel)
        self.notifications = NotificationServiceStub(channel)
        self.plugins = PluginServiceStub(channel)
        self.practices = PracticeServiceStub(channel)
        self.projects = ProjectServiceStub(channel)
        self.search = SearchServiceStub(channel)
        self.sessions = SessionServiceStub(channel)
        self.storage = StorageServiceStub(channel)
        self.tasks = TaskServiceStub(channel)
        self.timeline = TimelineServiceStub(channel)
        self.todos = TodoServiceStub(channel)
        self.tokens = TokenServiceStub(channel)
        self.turns = TurnServiceStub(channel)
        self.watches = WatchServiceStub(channel)
        self.worktrees = WorktreeServiceStub(channel)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._channel.close(None)

    async def call(
        self, method: aio.UnaryUnaryMultiCallable[Request, Response], request: Request, timeout: float = CALL_SECONDS
    ) -> Response:
        """Fills in an empty `request_id`, so that the request takes effect once however often it is tried."""
        if getattr(request, "request_id", None) == "":
            request = copy.copy(request)
            request.request_id = new_id()  # type: ignore[attr-defined]
        return await self.retrying(lambda: method(request, metadata=self.metadata, timeout=timeout))

    async def pages(
        self, method: aio.UnaryUnaryMultiCallable[PageRequest, Page], request: PageRequest
    ) -> AsyncIterator[Page]:
        request = copy.copy(request)
        request.page_size = request.page_size or limits.MAX_PAGE_ROWS
        while True:
            page = await self.call(method, request)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def rows(
        self,
        method: aio.UnaryUnaryMultiCallable[PageRequest, Page],
        request: PageRequest,
        rows_of: Callable[[Page], Iterable[Row]],
    ) -> list[Row]:
        """The rows of every page."""
        return [row async for page in self.pages(method, request) for row in rows_of(page)]

    async def pieces(self, method: aio.UnaryStreamMultiCallable[Request, Response], request: Request) -> list[Response]:
        """All of a stream that ends. If it is cut it is read again from its start."""

        async def read() -> list[Response]:
            return [piece async for piece in method(request, metadata=self.metadata)]

        return await self.retrying(read)

    async def text(self, session_id: str, body: Body) -> str:
        """The whole of a body, fetched if only its beginning came inline."""
        if not body.digest:
            return body.text
        pieces = await self.pieces(self.bodies.ReadBody, ReadBodyRequest(session_id=session_id, digest=body.digest))
        return b"".join(piece.data for piece in pieces).decode()

    async def retrying(self, attempt: Callable[[], Awaitable[Response]]) -> Response:
        """Repeats `attempt` for as long as the hub is unreachable and worth waiting for."""
        start = time.monotonic()
        while True:
            try:
                if not self.endpoint.is_absent:
                    response = await attempt()
                    self._has_answered = True
                    self._set_waiting(False)
                    return response
            except aio.AioRpcError as failure:
                error = self.endpoint.target.explain(TrussError.from_rpc(failure))
                if error.reason != Reason.HUB_UNREACHABLE:
                    raise error from None
            if time.monotonic() - start >= self._patience():
                raise TrussError(Reason.HUB_UNREACHABLE, self._explain_silence())
            self._set_waiting(True)
            await asyncio.sleep(RETRY_SECONDS)

    def _patience(self) -> float:
        if not self._patient:
            return 0
        if self.endpoint.is_shut_down:
            return SHUT_DOWN_SECONDS if self._has_answered else 0
        return math.inf if self._has_answered else FIRST_CONTACT_SECONDS

    def _explain_silence(self) -> str:
        if self.endpoint.is_shut_down:
            return NOT_RUNNING
        if self.endpoint.is_absent:
            return "The hub is not running. Start it with `trussctl up`."
        advice = "Try `trussctl restart`." if self.endpoint.home else "Check TRUSS_HUB, and that the hub is running."
        if self.endpoint.context:
            advice = f"It is the context {self.endpoint.context}; `trussctl context use local` returns to this machine."
        return f"The hub at {self.endpoint.target} does not answer. {advice}"

    def _set_waiting(self, waiting: bool) -> None:
        if waiting != self._waiting:
            self._waiting = waiting
            self._on_link(not waiting)
