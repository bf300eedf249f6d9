"""A panel's own MCP server. Importing this takes about a second."""

import asyncio
import base64
import json
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from mcp import Client, types
from mcp.client import advertise
from mcp.server.apps import APP_MIME_TYPE, EXTENSION_ID

from truss_agent.features.plugins.transport import pipes_of
from truss_agent.machine.processes.child import Leader
from truss_agent.machine.processes.tree import ProcessTree
from truss_api.errors import Reason, TrussError
from truss_api.manifest import PanelEntry

T = TypeVar("T")

_ANSWER_SECONDS = 25
_IDLE_SECONDS = 600
_STDERR_BYTES = 600


class PanelServer:
    """Its connection lives in a task of its own, since the library must be left by the task that entered it."""

    def __init__(self, entry: PanelEntry, folder: Path, env: Mapping[str, str], tree: ProcessTree) -> None:
        self.entry = entry
        self._client: asyncio.Future[Client] = asyncio.Future()
        self._used = asyncio.Event()
        self._failure = "It was stopped."
        self.life = asyncio.create_task(self._live(folder, env, tree))

    async def view(self) -> tuple[str, str]:
        """Its page, and the origins that it declares."""

        async def read(client: Client) -> tuple[str, str]:
            meta = (await _tool(client, self.entry.tool)).meta or {}
            if not (uri := meta.get("ui", {}).get("resourceUri") or meta.get("ui/resourceUri")):
                raise TrussError(Reason.PLUGIN_FAILED, f"The tool {self.entry.tool} has no view.")
            page = (await client.read_resource(uri)).contents[0]
            html = page.text if isinstance(page, types.TextResourceContents) else base64.b64decode(page.blob).decode()
            return html, json.dumps((page.meta or {}).get("ui", {}).get("csp") or {})

        return await self._ask(read)

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        async def call(client: Client) -> str:
            visibility = ((await _tool(client, name)).meta or {}).get("ui", {}).get("visibility", ["app"])
            if "app" not in visibility and name != self.entry.tool:
                raise TrussError(Reason.FORBIDDEN, f"Its server offers {name} to models only.")
            return (await client.call_tool(name, arguments)).model_dump_json(by_alias=True, exclude_none=True)

        return await self._ask(call)

    async def close(self) -> None:
        self.life.cancel()
        await asyncio.wait([self.life])

    async def _ask(self, work: Callable[[Client], Awaitable[T]]) -> T:
        self._used.set()
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                either: list[asyncio.Future[Any]] = [self._client, self.life]
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
                if not self.life.done():
                    return await work(self._client.result())
                cause = self._failure
        except TrussError:
            raise
        except Exception as error:  # whatever another program does, the node goes on, and starts it afresh next time
            cause = str(error) or f"It did not answer in {_ANSWER_SECONDS} s."
            await self.close()
        raise TrussError(Reason.PLUGIN_FAILED, f"The server of {self.entry.name} failed. {cause}")

    async def _live(self, folder: Path, env: Mapping[str, str], tree: ProcessTree) -> None:
        child = Leader(tree)
        apps = advertise(EXTENSION_ID, {"mimeTypes": [APP_MIME_TYPE]})
        try:
            await child.start(self.entry.server, env, folder)
            async with Client(pipes_of(child), extensions=[apps]) as client:
                self._client.set_result(client)
                while self._used.is_set():
                    self._used.clear()
                    await asyncio.sleep(_IDLE_SECONDS)
        except Exception as error:
            await child.end_gently()  # so that its last words have arrived
            self._failure = child.stderr.strip()[-_STDERR_BYTES:] or str(error)
        finally:
            await child.end_gently()


async def _tool(client: Client, name: str) -> types.Tool:
    page = await client.list_tools()
    while not (found := [tool for tool in page.tools if tool.name == name]) and page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
    if not found:
        raise TrussError(Reason.PLUGIN_FAILED, f"Its server has no tool {name}.")
    return found[0]
