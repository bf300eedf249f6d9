"""PluginService."""

import asyncio
import importlib
import json
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import msgspec

from truss_agent.harnesses.catalog.plugins import InstalledPlugins, app_panel
from truss_agent.machine.files.folders import enterable_folder
from truss_agent.machine.files.project import naming_failures
from truss_agent.machine.paging import page
from truss_agent.machine.processes.confinement import UNCONFINED
from truss_agent.machine.processes.tree import ProcessTrees
from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.manifest import TRUSS_TOOLS, PanelEntry
from truss_api.v1 import plugin_pb2 as pb

if TYPE_CHECKING:
    from truss_agent.features.plugins.servers import PanelServer

_PAGE_BYTES = 3 * limits.MIB


class PluginService:
    def __init__(
        self, installed: InstalledPlugins, trees: ProcessTrees, environment: Callable[[], Mapping[str, str]]
    ) -> None:
        self._installed = installed
        self._trees = trees
        self._environment = environment
        # By plugin and panel.
        self._servers: dict[tuple[str, str], PanelServer] = {}

    async def ListPlugins(self, request: pb.ListPluginsRequest) -> pb.ListPluginsResponse:
        names, token = page(self._installed.names(), request.page_size, request.page_token)
        return pb.ListPluginsResponse(plugins=map(self._installed.describe, names), next_page_token=token)

    async def AddPlugin(self, request: pb.AddPluginRequest) -> pb.AddPluginResponse:
        source = enterable_folder(request.folder).resolve()
        with naming_failures("add", request.folder):
            name = await asyncio.to_thread(self._installed.add, source)
        await self.close(name)
        return pb.AddPluginResponse(plugin=self._installed.describe(name))

    async def SetPluginEnabled(self, request: pb.SetPluginEnabledRequest) -> pb.SetPluginEnabledResponse:
        self._installed.set_enabled(request.name, request.digest if request.enabled else None)
        await self.close(request.name)
        return pb.SetPluginEnabledResponse(plugin=self._installed.describe(request.name))

    async def RemovePlugin(self, request: pb.RemovePluginRequest) -> pb.RemovePluginResponse:
        with naming_failures("remove", request.name):
            await asyncio.to_thread(self._installed.remove, request.name)
        await self.close(request.name)
        return pb.RemovePluginResponse()

    async def ReadPanel(self, request: pb.ReadPanelRequest) -> pb.ReadPanelResponse:
        entry = self._installed.panel(request.plugin, request.panel)
        if entry.server:
            html, csp = await (await self._server(request.plugin, entry)).view()
        else:
            html, csp = self._read_page(request.plugin, entry), json.dumps(entry.csp)
        limits.check_size("The panel's page", len(html.encode()), _PAGE_BYTES)
        return pb.ReadPanelResponse(panel=app_panel(entry), html=html, csp_json=csp)

    async def CallPanelTool(self, request: pb.CallPanelToolRequest) -> pb.CallPanelToolResponse:
        entry = self._installed.panel(request.plugin, request.panel)
        if not entry.server or request.tool in TRUSS_TOOLS or request.tool not in (entry.tool, *entry.tools):
            raise TrussError(Reason.FORBIDDEN, f"The panel's manifest does not ask for {request.tool[:80]!r}.")
        try:
            arguments = msgspec.json.decode(request.arguments_json or "{}", type=dict)
        except msgspec.DecodeError as error:
            raise TrussError(Reason.INVALID, f"A tool's arguments are a JSON object: {error}.") from error
        server = await self._server(request.plugin, entry)
        return pb.CallPanelToolResponse(result_json=await server.call(request.tool, arguments))

    async def close(self, plugin: str | None = None) -> None:
        """Stops one plugin's servers, or all."""
        stopping = [self._servers.pop(key) for key in list(self._servers) if plugin in (None, key[0])]
        await asyncio.gather(*(server.close() for server in stopping))

    def _read_page(self, plugin: str, entry: PanelEntry) -> str:
        folder = (self._installed.folder / plugin).resolve()
        if not (path := (folder / entry.html).resolve()).is_relative_to(folder):
            raise TrussError(Reason.BAD_MANIFEST, f"{entry.html} is outside the plugin's folder.")
        try:
            with naming_failures("read", entry.html):
                return path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise TrussError(Reason.PLUGIN_FAILED, f"{entry.html} is not UTF-8; save it as UTF-8.") from error

    async def _server(self, plugin: str, entry: PanelEntry) -> "PanelServer":
        module = await asyncio.to_thread(importlib.import_module, "truss_agent.features.plugins.servers")
        server = self._servers.get((plugin, entry.name))
        if server is None or server.life.done():
            server = module.PanelServer(
                entry, self._installed.folder / plugin, self._environment(), self._trees.new(UNCONFINED)
            )
            self._servers[plugin, entry.name] = server
        return server
