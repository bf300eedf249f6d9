"""Truss's tools over stdio, as the agent that TRUSS_TOKEN names. `trussctl mcp` runs this."""

import asyncio
import contextlib
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import httpx2
import msgspec
from mcp import stdio_server

from truss_agent.features.tools.caller import Caller
from truss_agent.features.tools.offer import ToolOffer
from truss_agent.features.tools.sandbox import RequestAccess, SandboxTool
from truss_agent.features.tools.server import server_for
from truss_agent.harnesses.adapter import TOOLS_URL_VARIABLE
from truss_api.channel import Target, given_certificate
from truss_api.errors import Reason, TrussError
from truss_api.v1 import hub_pb2, practice_pb2, token_pb2
from truss_api.v1.session_pb2 import GetSessionRequest, GetSessionResponse


async def serve() -> None:
    async with Target.parse(os.environ["TRUSS_HUB"], given_certificate()).open() as channel:
        hub = Caller(channel, os.environ["TRUSS_TOKEN"], str(Path.cwd()))
        server = server_for(await _offer(hub), hub)
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())


async def _offer(hub: Caller) -> ToolOffer:
    me = (await hub(hub_pb2.GetStatusRequest(), hub_pb2.GetStatusResponse)).caller
    if me.role == token_pb2.ROLE_REVIEWER:
        return ToolOffer(hub.folder, reviewer=True)
    # A session's practices come from its node.
    request = practice_pb2.GetPracticesRequest(folder=hub.folder)
    practices = "" if me.session_id else (await hub(request, practice_pb2.GetPracticesResponse)).text
    manager = me.role == token_pb2.ROLE_MANAGER
    offer = ToolOffer(hub.folder, practices, bool(me.session_id), has_card=True, manager=manager)
    if me.session_id:
        chat = (await hub(GetSessionRequest(session_id=me.session_id), GetSessionResponse)).session
        offer = replace(offer, in_worktree=bool(chat.worktree_id))
    return await _with_sandbox_tools(offer)


async def _with_sandbox_tools(offer: ToolOffer) -> ToolOffer:
    """Only the node that started the agent can answer those, so their calls are passed on to it."""
    if os.environ.get(TOOLS_URL_VARIABLE):
        with contextlib.suppress(TrussError):  # the other tools are of use without
            listed = {tool["name"]: tool["description"] for tool in (await _call_node("tools/list", {}))["tools"]}
            if description := listed.get(RequestAccess.name()):
                return replace(
                    offer, ask=_ask_node, limits=description.removesuffix(RequestAccess.description()).strip()
                )
    return offer


async def _ask_node(tool: SandboxTool) -> str:
    result = await _call_node("tools/call", {"name": tool.name(), "arguments": msgspec.to_builtins(tool)})
    text: str = result["content"][0]["text"]
    if result["isError"]:
        raise TrussError(Reason.INVALID, text)
    return text


async def _call_node(method: str, params: dict[str, Any]) -> Any:
    headers = {"Authorization": f"Bearer {os.environ['TRUSS_TOKEN']}", "Accept": "application/json, text/event-stream"}
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    try:
        async with httpx2.AsyncClient(trust_env=False, timeout=None) as client:
            response = await client.post(os.environ[TOOLS_URL_VARIABLE], json=message, headers=headers)
        return response.raise_for_status().json()["result"]
    except httpx2.HTTPError as error:
        raise TrussError(Reason.HOST_OFFLINE, f"Truss's node did not answer: {error}") from error


if __name__ == "__main__":
    try:
        asyncio.run(serve())
    except TrussError as error:
        sys.exit(f"trussctl: {error.message}")
