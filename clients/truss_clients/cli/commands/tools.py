"""mcp."""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer

from truss_api import inherited_environment
from truss_api.errors import TrussError
from truss_api.v1 import token_pb2
from truss_api.v1.hub_pb2 import GetStatusRequest
from truss_clients.cli.screen import screen
from truss_clients.client import Client

# -P keeps a project's own modules off the path.
_SERVER = (sys.executable, "-P", "-m", "truss_agent.features.tools.stdio")


async def mcp(
    client: Client,
    name: Annotated[str, typer.Option(metavar="TEXT", help="What its todos and reports are signed.")] = "outside agent",
) -> None:
    """Serve Truss's tools over stdio, to an agent that Truss did not start.

    It acts with an agent's token of its own, which lasts as long as it runs.

    $ trussctl mcp --name Cursor
    """
    screen.stop_progress()
    env = inherited_environment() | client.endpoint.variables
    if (await client.call(client.hub.GetStatus, GetStatusRequest())).caller.role != token_pb2.ROLE_OPERATOR:
        os.execve(_SERVER[0], _SERVER, env)
    made = await client.call(
        client.tokens.CreateToken, token_pb2.CreateTokenRequest(name=name, role=token_pb2.ROLE_AGENT)
    )
    try:
        server = await asyncio.create_subprocess_exec(*_SERVER, env=env | {"TRUSS_TOKEN": made.secret})
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, server.terminate)
        status = await server.wait()
    finally:
        with suppress(TrussError, TimeoutError):
            revoking = client.call(client.tokens.RevokeToken, token_pb2.RevokeTokenRequest(token_id=made.token.id))
            await asyncio.wait_for(revoking, 5)
    raise typer.Exit(int(status > 0))
