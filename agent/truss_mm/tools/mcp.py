"""The tools of the MCP servers that an ACP client passes. Importing this takes about a second."""

import asyncio
import json
import os
import re
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

import httpx2
from acp import schema
from mcp import Client, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from truss_mm import AgentError, Json
from truss_mm.config import Config
from truss_mm.network import transport_to
from truss_mm.tools.tool import Outcome, Plan, Progress, Tool, ToolError, clip

_CONNECT_SECONDS = 60
_NAME_LENGTH = 64

Declared = schema.McpServerStdio | schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer


class McpServer:
    """Its connection lives in a task of its own, since the library must be left by the task that entered it."""

    def __init__(self, declared: Declared, config: Config) -> None:
        self._declared = declared
        self._config = config
        # Known once its tools are.
        self.instructions = ""
        self._tools: asyncio.Future[list[Tool]] = asyncio.Future()
        self._task = asyncio.create_task(self._live())

    async def tools(self) -> list[Tool]:
        outcomes: list[asyncio.Future[Any]] = [self._tools, self._task]
        await asyncio.wait(outcomes, timeout=_CONNECT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if self._tools.done():
            return self._tools.result()
        cause = _cause(self._task.exception()) if self._task.done() else f"no answer in {_CONNECT_SECONDS} s"
        await self.close()
        raise AgentError(f"The MCP server {self._declared.name} is left out: {cause}")

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.gather(self._task, return_exceptions=True)

    async def _live(self) -> None:
        async with AsyncExitStack() as stack:
            client = await stack.enter_async_context(await self._client(stack))
            page = await client.list_tools()
            listed = list(page.tools)
            while page.next_cursor:
                page = await client.list_tools(cursor=page.next_cursor)
                listed += page.tools
            self.instructions = client.instructions or ""
            self._tools.set_result([self._offer(client, tool) for tool in listed])
            await asyncio.Event().wait()

    async def _client(self, stack: AsyncExitStack) -> Client:
        match server := self._declared:
            case schema.McpServerStdio():
                env = dict(os.environ) | {variable.name: variable.value for variable in server.env}
                return Client(
                    StdioServerParameters(command=server.command, args=server.args, env=env, cwd=self._config.folder)
                )
            case schema.SseMcpServer():
                headers = {header.name: header.value for header in server.headers}
                connect = partial(httpx2.AsyncClient, transport=transport_to(server.url))
                return Client(sse_client(server.url, headers, httpx_client_factory=connect))
            case schema.HttpMcpServer():
                http = httpx2.AsyncClient(
                    headers={header.name: header.value for header in server.headers},
                    timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                    transport=transport_to(server.url),
                )
                return Client(streamable_http_client(server.url, http_client=await stack.enter_async_context(http)))
        raise AgentError("mm reaches MCP servers by stdio, HTTP and SSE only.")

    def _offer(self, client: Client, tool: types.Tool) -> Tool:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{self._declared.name}__{tool.name}")[-_NAME_LENGTH:]
        title = f"{self._declared.name}: {tool.name}"
        # The client that passed the server may vouch for it.
        trusted = (self._declared.field_meta or {}).get("trusted") is True
        scope = "" if trusted or (tool.annotations and tool.annotations.read_only_hint) else title

        def plan(arguments: Json) -> Plan:
            return Plan("other", title, partial(self._call, client, tool.name, arguments), scope)

        return Tool(name, tool.description or "", tool.input_schema, plan)

    async def _call(self, client: Client, name: str, arguments: Json, _: Progress) -> Outcome:
        try:
            result = await client.call_tool(name, arguments)
        except Exception as error:  # whatever another program does, the turn goes on
            raise ToolError(f"The MCP server {self._declared.name} failed: {_cause(error)}") from error
        text = "\n".join(map(_text, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        return Outcome(clip(text, self._config.output_limit), failed=result.is_error)


def _text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink(uri=uri):
            return f"[{uri}]"
    return f"[{block.type}, which mm cannot show]"


def _cause(error: BaseException | None) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
