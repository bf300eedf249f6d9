"""Calls to a hub that ride out its restarts.

async with Client(Endpoint.from_environment()) as client:
    async for page in client.pages(client.sessions.ListSessions, ListSessionsRequest()):
        print(page.sessions)
"""

from __future__ import annotations

import asyncio
import copy
import importlib
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Generic, Protocol, Self, TypeVar

from grpc import aio

from truss_api import limits
from truss_api.channel import bearer
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1.body_pb2 import ReadBodyRequest
from truss_api.v1.common_pb2 import Body
from truss_clients.endpoint import NOT_RUNNING, Endpoint

if TYPE_CHECKING:
    from truss_api.v1.approval_pb2_grpc import ApprovalServiceAsyncStub
    from truss_api.v1.body_pb2_grpc import BodyServiceAsyncStub
    from truss_api.v1.call_pb2_grpc import CallServiceAsyncStub
    from truss_api.v1.checkpoint_pb2_grpc import CheckpointServiceAsyncStub
    from truss_api.v1.comment_pb2_grpc import CommentServiceAsyncStub
    from truss_api.v1.cost_pb2_grpc import CostServiceAsyncStub
    from truss_api.v1.discovery_pb2_grpc import DiscoveryServiceAsyncStub
    from truss_api.v1.feed_pb2_grpc import FeedServiceAsyncStub
    from truss_api.v1.file_pb2_grpc import FileServiceAsyncStub
    from truss_api.v1.forge_pb2_grpc import ForgeServiceAsyncStub, TicketServiceAsyncStub
    from truss_api.v1.git_pb2_grpc import GitServiceAsyncStub
    from truss_api.v1.grant_pb2_grpc import GrantServiceAsyncStub
    from truss_api.v1.harness_pb2_grpc import HarnessServiceAsyncStub
    from truss_api.v1.host_pb2_grpc import HostServiceAsyncStub
    from truss_api.v1.hub_pb2_grpc import HubServiceAsyncStub
    from truss_api.v1.item_pb2_grpc import ItemServiceAsyncStub
    from truss_api.v1.kanban_pb2_grpc import KanbanServiceAsyncStub
    from truss_api.v1.layout_pb2_grpc import LayoutServiceAsyncStub
    from truss_api.v1.network_pb2_grpc import NetworkServiceAsyncStub
    from truss_api.v1.notification_pb2_grpc import NotificationServiceAsyncStub
    from truss_api.v1.opinion_service_pb2_grpc import OpinionServiceAsyncStub
    from truss_api.v1.plugin_pb2_grpc import PluginServiceAsyncStub
    from truss_api.v1.pool_pb2_grpc import PoolServiceAsyncStub
    from truss_api.v1.practice_pb2_grpc import PracticeServiceAsyncStub
    from truss_api.v1.preview_pb2_grpc import PreviewServiceAsyncStub
    from truss_api.v1.project_pb2_grpc import ProjectServiceAsyncStub
    from truss_api.v1.pull_service_pb2_grpc import PullServiceAsyncStub
    from truss_api.v1.reading_service_pb2_grpc import ReadingServiceAsyncStub
    from truss_api.v1.rewind_pb2_grpc import RewindServiceAsyncStub
    from truss_api.v1.schedule_pb2_grpc import ScheduleServiceAsyncStub
    from truss_api.v1.search_pb2_grpc import SearchServiceAsyncStub
    from truss_api.v1.session_pb2_grpc import SessionServiceAsyncStub
    from truss_api.v1.skill_pb2_grpc import SkillServiceAsyncStub
    from truss_api.v1.storage_pb2_grpc import StorageServiceAsyncStub
    from truss_api.v1.task_service_pb2_grpc import TaskServiceAsyncStub
    from truss_api.v1.task_worktree_pb2_grpc import WorktreeServiceAsyncStub
    from truss_api.v1.terminal_pb2_grpc import TerminalServiceAsyncStub
    from truss_api.v1.timeline_pb2_grpc import TimelineServiceAsyncStub
    from truss_api.v1.todo_pb2_grpc import TodoServiceAsyncStub
    from truss_api.v1.token_pb2_grpc import TokenServiceAsyncStub
    from truss_api.v1.turn_pb2_grpc import TurnServiceAsyncStub
    from truss_api.v1.vitals_pb2_grpc import VitalsServiceAsyncStub
    from truss_api.v1.watch_pb2_grpc import WatchServiceAsyncStub
    from truss_api.v1.work_service_pb2_grpc import WorkServiceAsyncStub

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
Stub = TypeVar("Stub")


class _Service(Generic[Stub]):
    """A stub that is made when it is first used, since loading them all would take longer than most commands do."""

    def __init__(self, proto: str, service: str) -> None:
        self._module, self._class = f"truss_api.v1.{proto}_pb2_grpc", f"{service}Stub"

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, client: Client, _: type) -> Stub:
        stub: Stub = getattr(importlib.import_module(self._module), self._class)(client.channel)
        setattr(client, self._name, stub)
        return stub


class Client:
    """Every failure is a TrussError. Make it inside a running event loop.

    A hub that has never answered gets a few seconds. One that has is waited for as long as it takes, unless it was
    shut down. `on_link` hears False when such a wait begins and True when it ends. With `patient` off nothing waits.
    """

    approvals: _Service[ApprovalServiceAsyncStub] = _Service("approval", "ApprovalService")
    bodies: _Service[BodyServiceAsyncStub] = _Service("body", "BodyService")
    calls: _Service[CallServiceAsyncStub] = _Service("call", "CallService")
    checkpoints: _Service[CheckpointServiceAsyncStub] = _Service("checkpoint", "CheckpointService")
    comments: _Service[CommentServiceAsyncStub] = _Service("comment", "CommentService")
    costs: _Service[CostServiceAsyncStub] = _Service("cost", "CostService")
    discovery: _Service[DiscoveryServiceAsyncStub] = _Service("discovery", "DiscoveryService")
    feed: _Service[FeedServiceAsyncStub] = _Service("feed", "FeedService")
    files: _Service[FileServiceAsyncStub] = _Service("file", "FileService")
    forges: _Service[ForgeServiceAsyncStub] = _Service("forge", "ForgeService")
    git: _Service[GitServiceAsyncStub] = _Service("git", "GitService")
    grants: _Service[GrantServiceAsyncStub] = _Service("grant", "GrantService")
    harnesses: _Service[HarnessServiceAsyncStub] = _Service("harness", "HarnessService")
    hosts: _Service[HostServiceAsyncStub] = _Service("host", "HostService")
    hub: _Service[HubServiceAsyncStub] = _Service("hub", "HubService")
    items: _Service[ItemServiceAsyncStub] = _Service("item", "ItemService")
    kanban: _Service[KanbanServiceAsyncStub] = _Service("kanban", "KanbanService")
    layouts: _Service[LayoutServiceAsyncStub] = _Service("layout", "LayoutService")
    network: _Service[NetworkServiceAsyncStub] = _Service("network", "NetworkService")
    notifications: _Service[NotificationServiceAsyncStub] = _Service("notification", "NotificationService")
    opinions: _Service[OpinionServiceAsyncStub] = _Service("opinion_service", "OpinionService")
    plugins: _Service[PluginServiceAsyncStub] = _Service("plugin", "PluginService")
    pools: _Service[PoolServiceAsyncStub] = _Service("pool", "PoolService")
    practices: _Service[PracticeServiceAsyncStub] = _Service("practice", "PracticeService")
    previews: _Service[PreviewServiceAsyncStub] = _Service("preview", "PreviewService")
    projects: _Service[ProjectServiceAsyncStub] = _Service("project", "ProjectService")
    pulls: _Service[PullServiceAsyncStub] = _Service("pull_service", "PullService")
    reading: _Service[ReadingServiceAsyncStub] = _Service("reading_service", "ReadingService")
    rewinds: _Service[RewindServiceAsyncStub] = _Service("rewind", "RewindService")
    schedules: _Service[ScheduleServiceAsyncStub] = _Service("schedule", "ScheduleService")
    search: _Service[SearchServiceAsyncStub] = _Service("search", "SearchService")
    sessions: _Service[SessionServiceAsyncStub] = _Service("session", "SessionService")
    skills: _Service[SkillServiceAsyncStub] = _Service("skill", "SkillService")
    storage: _Service[StorageServiceAsyncStub] = _Service("storage", "StorageService")
    tasks: _Service[TaskServiceAsyncStub] = _Service("task_service", "TaskService")
    terminals: _Service[TerminalServiceAsyncStub] = _Service("terminal", "TerminalService")
    tickets: _Service[TicketServiceAsyncStub] = _Service("forge", "TicketService")
    timeline: _Service[TimelineServiceAsyncStub] = _Service("timeline", "TimelineService")
    todos: _Service[TodoServiceAsyncStub] = _Service("todo", "TodoService")
    tokens: _Service[TokenServiceAsyncStub] = _Service("token", "TokenService")
    turns: _Service[TurnServiceAsyncStub] = _Service("turn", "TurnService")
    vitals: _Service[VitalsServiceAsyncStub] = _Service("vitals", "VitalsService")
    watches: _Service[WatchServiceAsyncStub] = _Service("watch", "WatchService")
    work: _Service[WorkServiceAsyncStub] = _Service("work_service", "WorkService")
    worktrees: _Service[WorktreeServiceAsyncStub] = _Service("task_worktree", "WorktreeService")

    def __init__(
        self, endpoint: Endpoint, *, on_link: Callable[[bool], None] = lambda _: None, patient: bool = True
    ) -> None:
        self.endpoint = endpoint
        self.metadata = bearer(endpoint.token)
        self._on_link = on_link
        self._patient = patient
        self._has_answered = False
        self._waiting = False
        self.channel = endpoint.target.open()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.channel.close(None)

    async def call(
        self, method: aio.UnaryUnaryMultiCallable[Request, Response], request: Request, timeout: float | None = None
    ) -> Response:
        """Fills in an empty `request_id`, so that the request takes effect once however often it is tried.

        A change has no time limit unless it is given one, since it goes on even if its caller gives up.
        """
        if timeout is None and not hasattr(request, "request_id"):
            timeout = CALL_SECONDS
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
