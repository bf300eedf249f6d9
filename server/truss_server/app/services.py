"""The gRPC server, with every service on it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import Message
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from truss_api.channel import SERVER_OPTIONS
from truss_api.v1.task_pb2 import Task
from truss_api.v1.token_pb2 import Token
from truss_link.routing import HOST_BOUND_SERVICES
from truss_server.app.hub import Hub
from truss_server.app.network.service import NetworkService
from truss_server.app.nodes.service import NodeService
from truss_server.app.status import HubService
from truss_server.app.watch.service import WatchService
from truss_server.board.agents import withhold_pulls
from truss_server.board.opinion_service import OpinionService
from truss_server.board.service import TaskService
from truss_server.chat.approvals.grant_service import GrantService
from truss_server.chat.approvals.service import ApprovalService
from truss_server.chat.calls.service import CallService
from truss_server.chat.items.body_service import BodyService
from truss_server.chat.items.service import ItemService
from truss_server.chat.lifecycle.service import SessionService
from truss_server.chat.practices.service import PracticeService
from truss_server.chat.rewinds.service import RewindService
from truss_server.chat.turns.service import TurnService
from truss_server.core.auth.gate import OLD_NODE_SERVICE
from truss_server.core.auth.roles import AGENTS
from truss_server.core.rpc.handlers import Implementation, RoleInterceptor, handler_for
from truss_server.core.rpc.service import Service
from truss_server.extras.cost.service import CostService
from truss_server.extras.feed.service import FeedService
from truss_server.extras.kanban.service import KanbanService
from truss_server.extras.layouts.service import LayoutService
from truss_server.extras.notifications.service import NotificationService
from truss_server.extras.pools.service import PoolService
from truss_server.extras.schedules.service import ScheduleService
from truss_server.extras.search.service import SearchService
from truss_server.extras.storage.service import StorageService
from truss_server.extras.timeline.service import TimelineService
from truss_server.extras.todos.service import TodoService
from truss_server.fleet.devices.service import TokenService
from truss_server.fleet.forges.service import ForgeService
from truss_server.fleet.harnesses.scans import scan_all
from truss_server.fleet.harnesses.service import HarnessService
from truss_server.fleet.hosts.forwarding import forwarder
from truss_server.fleet.hosts.service import HostService
from truss_server.fleet.projects.service import ProjectService
from truss_server.work.comment_service import CommentService
from truss_server.work.looks.service import ReadingService
from truss_server.work.places import WorktreePlaces
from truss_server.work.previews.service import PreviewService
from truss_server.work.pulls.service import PullService
from truss_server.work.service import WorkService


def services(hub: Hub) -> list[Service]:
    return [
        ApprovalService(hub.database),
        BodyService(hub.database),
        CallService(hub.database),
        CommentService(hub.database, hub.links),
        CostService(hub.database),
        FeedService(hub.database),
        ForgeService(hub.database, partial(scan_all, hub.database, hub.links)),
        GrantService(hub.database),
        HarnessService(hub.database, hub.links),
        HostService(hub.database, hub.links, hub.endpoints),
        HubService(hub.database, hub.endpoints, hub.problems, hub.start_time),
        ItemService(hub.database),
        KanbanService(hub.database, hub.links, hub.kanban),
        LayoutService(hub.database),
        NetworkService(hub.database, hub.links, hub.endpoints, hub.listeners),
        NodeService(hub.database, hub.links, hub.endpoints, hub.loops, hub.problems, hub.home),
        NotificationService(hub.database, hub.notifier),
        OpinionService(hub.database, hub.links),
        PoolService(hub.database, hub.endpoints),
        PracticeService(hub.database, hub.links, hub.home),
        PreviewService(hub.database, hub.links, hub.previews.open),
        ProjectService(hub.database, hub.links),
        PullService(hub.database, hub.links),
        ReadingService(hub.database),
        RewindService(hub.database, hub.links),
        ScheduleService(hub.database, hub.links),
        SearchService(hub.database),
        SessionService(hub.database, hub.links, WorktreePlaces(hub.database, hub.links)),
        StorageService(hub.database),
        TaskService(hub.database, hub.links),
        TimelineService(hub.database),
        TodoService(hub.database),
        TokenService(hub.database, hub.keyring, hub.endpoints),
        TurnService(hub.database, hub.links),
        WatchService(hub.database, hub.links, hub.broker, hub.problems),
        WorkService(hub.database, hub.links),
    ]


def descriptors(hub: Hub) -> list[ServiceDescriptor]:
    """Of the hub's own services, and of those that it forwards."""
    return [*(service.descriptor for service in services(hub)), *HOST_BOUND_SERVICES]


def server_factory(hub: Hub) -> Callable[[], grpc.aio.Server]:
    """A running server can be given no more ports, so each address gets one. They share the services."""
    by_service: dict[str, dict[str, grpc.RpcMethodHandler[Any, Any]]] = defaultdict(dict)
    for method, implementation in _implementations(hub):
        by_service[method.containing_service.full_name][method.name] = handler_for(method, implementation, hub.keyring)
    by_service[OLD_NODE_SERVICE]["Link"] = by_service[NodeService.descriptor.full_name]["Link"]
    handlers = [grpc.method_handlers_generic_handler(name, methods) for name, methods in by_service.items()]

    def new_server() -> grpc.aio.Server:
        server = grpc.aio.server(handlers=handlers, interceptors=[RoleInterceptor(hub.keyring)], options=SERVER_OPTIONS)
        health_pb2_grpc.add_HealthServicer_to_server(health.aio.HealthServicer(), server)
        names = [descriptor.full_name for descriptor in descriptors(hub)]
        reflection.enable_server_reflection([*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
        return server

    return new_server


def _without_pulls_for_agents(implementation: Implementation) -> Implementation:
    async def answer(request: Message, caller: Token) -> Message:
        response: Message = await implementation(request, caller)
        if caller.role in AGENTS:
            withhold_pulls(response)
        return response

    return answer


def _implementations(hub: Hub) -> Iterator[tuple[MethodDescriptor, Implementation]]:
    for service in services(hub):
        for method in service.descriptor.methods:
            implementation = getattr(service, method.name)
            gives_cards = any(field.message_type is Task.DESCRIPTOR for field in method.output_type.fields)
            yield method, _without_pulls_for_agents(implementation) if gives_cards else implementation
    for descriptor in HOST_BOUND_SERVICES:
        for method in descriptor.methods:
            yield method, forwarder(hub.database, hub.links, hub.loops, method)
