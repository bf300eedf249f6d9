"""top."""

import asyncio
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import typer
from google.protobuf.message import Message
from rich.console import Console, Group, RenderableType
from rich.live import Live

from truss_api.errors import TrussError
from truss_api.v1.host_pb2 import ListHostLoadsRequest
from truss_api.v1.vitals_pb2 import GetVitalsRequest
from truss_clients.cli.report import AsJson, print_json
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.gauges import host_detail, host_table
from truss_clients.queries import get_session, hosts_by_id

REFRESH_SECONDS = 2


async def top(
    client: Client,
    host: Annotated[str, typer.Argument(metavar="[HOST]", help="Show this one in detail.")] = "",
    once: Annotated[bool, typer.Option("--once", help="Print once and return, as it does into a pipe.")] = False,
    as_json: AsJson = False,
) -> None:
    """Watch the hosts' load, and each session's processes on one of them.

    $ trussctl top rack1
    """
    titles: dict[str, str] = {}

    async def look() -> tuple[Sequence[Message], RenderableType]:
        hosts = await hosts_by_id(client)
        loads = await client.rows(client.hosts.ListHostLoads, ListHostLoadsRequest(), lambda page: page.loads)
        if not host and (as_json or len(hosts) > 1):
            return loads, host_table(hosts.values(), loads)
        vitals = await client.call(client.vitals.GetVitals, GetVitalsRequest(host_id=host))
        for session_id in {tree.session_id for tree in vitals.sessions} - titles.keys():
            with suppress(TrussError):
                titles[session_id] = (await get_session(client, session_id)).title
        return [vitals], Group(*host_detail(vitals, titles))

    messages, picture = await look()
    screen.stop_progress()
    if as_json:
        for message in messages:
            print_json(message)
    elif once or not sys.stdout.isatty():
        Console().print(picture)
    else:
        with Live(picture, screen=True, auto_refresh=False) as live:
            while True:
                live.refresh()
                await asyncio.sleep(REFRESH_SECONDS)
                live.update((await look())[1])
