"""Truss's tools over HTTP. Each request stands alone, and its bearer token says whose it is."""

import asyncio
import logging
import socket
from collections.abc import Mapping
from contextlib import aclosing

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from truss_agent.features.tools.caller import Caller
from truss_agent.features.tools.offer import ToolOffer
from truss_agent.features.tools.server import server_for
from truss_agent.machine.credentials import Credentials
from truss_api.asgi import EmbeddedServer
from truss_api.home import Home

logging.getLogger("mcp").setLevel(logging.WARNING)


async def serve(listener: socket.socket, home: Home, offers: Mapping[str, ToolOffer], closing: asyncio.Event) -> None:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        token = headers.get("authorization", "").removeprefix("Bearer ")
        # Not 401, which would send a harness looking for an OAuth server.
        if "origin" in headers or not (offer := offers.get(token)):
            await PlainTextResponse("This needs the token of a running session.", 403)(scope, receive, send)
            return
        async with Credentials(home).read()[0].open() as channel:
            server = server_for(offer, Caller(channel, token, offer.folder))
            manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
            async with manager.run():
                await manager.handle_request(scope, receive, send)

    async with aclosing(EmbeddedServer(app, listener)):
        await closing.wait()
