"""Completing ids and names in a shell. A parameter's metavar says what it takes."""

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

from typer.models import ParameterInfo

from truss_api.errors import TrussError
from truss_api.home import Home
from truss_api.v1 import feed_pb2, grant_pb2, plugin_pb2, session_pb2, task_service_pb2, todo_pb2, token_pb2, watch_pb2
from truss_clients import queries
from truss_clients.client import Client
from truss_clients.contexts import LOCAL, Contexts
from truss_clients.endpoint import Endpoint
from truss_clients.watch import current_rows

# A value, and what it is.
Offers = Iterable[tuple[str, str]]
Source = Callable[[Client], Awaitable[Offers]]

_SECONDS = 2


async def _sessions(client: Client) -> Offers:
    page = await client.call(client.sessions.ListSessions, session_pb2.ListSessionsRequest(page_size=1000))
    return [(each.id, each.title) for each in page.sessions]


async def _tasks(client: Client) -> Offers:
    page = await client.call(client.tasks.ListTasks, task_service_pb2.ListTasksRequest(page_size=1000))
    return [(each.id, each.title) for each in page.tasks]


async def _worktrees(client: Client) -> Offers:
    return [(each.id, each.title) for each in await queries.all_work(client)]


async def _todos(client: Client) -> Offers:
    page = await client.call(client.todos.ListTodos, todo_pb2.ListTodosRequest(page_size=1000))
    return [(each.id, each.title) for each in page.todos]


async def _entries(client: Client) -> Offers:
    return [
        (each.id, each.title) for each in (await client.call(client.feed.ListFeed, feed_pb2.ListFeedRequest())).entries
    ]


async def _tokens(client: Client) -> Offers:
    page = await client.call(client.tokens.ListTokens, token_pb2.ListTokensRequest(page_size=1000))
    return [(each.id, each.name) for each in page.tokens]


async def _grants(client: Client) -> Offers:
    page = await client.call(client.grants.ListGrants, grant_pb2.ListGrantsRequest(page_size=1000))
    return [(each.id, each.pattern) for each in page.grants]


async def _plugins(client: Client) -> Offers:
    page = await client.call(client.plugins.ListPlugins, plugin_pb2.ListPluginsRequest())
    return [(each.name, "") for each in page.plugins]


async def _approvals(client: Client) -> Offers:
    return [(each.id, each.tool.title or each.title) for each in await queries.approvals_of(client, "")]


async def _harnesses(client: Client) -> Offers:
    return [(each.name, each.title) for each in await queries.all_harnesses(client) if each.available]


async def _hosts(client: Client) -> Offers:
    return [(each.name, each.platform) for each in await queries.present_hosts(client)]


async def _projects(client: Client) -> Offers:
    return [(each.name, "") for each in await queries.all_projects(client)]


async def _terminals(client: Client) -> Offers:
    return [(each.terminal.id, each.terminal.folder) for each in await current_rows(client, watch_pb2.TOPIC_TERMINALS)]


async def _pools(client: Client) -> Offers:
    return [(each.pool.name, "") for each in await current_rows(client, watch_pb2.TOPIC_POOLS)]


async def _schedules(client: Client) -> Offers:
    return [(c.schedule.id, c.schedule.draft.title) for c in await current_rows(client, watch_pb2.TOPIC_SCHEDULES)]


_SOURCES: dict[str, Source] = {
    "APPROVAL": _approvals,
    "ENTRY": _entries,
    "GRANT": _grants,
    "HARNESS": _harnesses,
    "HOST": _hosts,
    "PLUGIN": _plugins,
    "POOL": _pools,
    "PROJECT": _projects,
    "SCHEDULE": _schedules,
    "SESSION": _sessions,
    "TASK": _tasks,
    "TERMINAL": _terminals,
    "TODO": _todos,
    "TOKEN": _tokens,
    "WORK": _worktrees,
}


def add_completion(parameters: Iterable[inspect.Parameter]) -> None:
    for parameter in parameters:
        for info in getattr(parameter.annotation, "__metadata__", ()):
            if isinstance(info, ParameterInfo):
                kind = "HARNESS" if parameter.name.startswith("harness") else (info.metavar or "").strip("[].")
                if kind in _SOURCES or kind == "CONTEXT":
                    info.autocompletion = _completer(kind)


def _completer(kind: str) -> Callable[[str], list[tuple[str, str]]]:
    async def fetch() -> Offers:
        if kind == "CONTEXT":
            return [(name, "") for name in (LOCAL, *Contexts(Home.locate()).names())]
        async with asyncio.timeout(_SECONDS), Client(Endpoint.from_environment(), patient=False) as client:
            return await _SOURCES[kind](client)

    def complete(incomplete: str) -> list[tuple[str, str]]:
        """A shell evaluates what it is given, so only plain words reach it."""
        with suppress(TrussError, TimeoutError):
            offers = dict(asyncio.run(fetch())).items()
            return [
                (value, " ".join(re.findall(r"[\w./-]+", meaning))[:60])
                for value, meaning in offers
                if value.startswith(incomplete) and re.fullmatch(r"[\w./-]+", value)
            ]
        return []

    return complete
