"""Truss's tools over stdio, as the agent that TRUSS_TOKEN names. `trussctl mcp` runs this."""

import asyncio
import os
import sys
from pathlib import Path

from mcp import stdio_server

from truss_agent.features.tools.caller import Caller
from truss_agent.features.tools.offer import ToolOffer
from truss_agent.features.tools.server import server_for
from truss_api.channel import Target, given_certificate
from truss_api.errors import TrussError
from truss_api.v1 import hub_pb2, practice_pb2, token_pb2


async def serve() -> None:
    async with Target.parse(os.environ["TRUSS_HUB"], given_certificate()).open() as channel:
        hub = Caller(channel, os.environ["TRUSS_TOKEN"], str(Path.cwd()))
        me = (await hub(hub_pb2.GetStatusRequest(), hub_pb2.GetStatusResponse)).caller
        # A session's practices come from its node.
        request = practice_pb2.GetPracticesRequest(folder=hub.folder)
        practices = "" if me.session_id else (await hub(request, practice_pb2.GetPracticesResponse)).text
        manager = me.role == token_pb2.ROLE_MANAGER
        server = server_for(ToolOffer(hub.folder, practices, bool(me.session_id), has_card=True, manager=manager), hub)
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())


if __name__ == "__main__":
    try:
        asyncio.run(serve())
    except TrussError as error:
        sys.exit(f"trussctl: {error.message}")
