"""Turns an agent's call of a tool into a request that a person can judge."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from truss_agent.features.sessions.asking.paths import request_path
from truss_agent.features.sessions.asking.pushes import Pushes
from truss_agent.features.sessions.asking.request import Request
from truss_agent.features.tools.sandbox import RequestAccess, SandboxTool
from truss_agent.machine.sandbox.sandbox import Sandbox
from truss_api.home import Home


@dataclass(frozen=True)
class RequestDesk:
    home: Home
    pushes: Pushes

    async def prepare(self, folder: Path, sandbox: Sandbox, tool: SandboxTool) -> Request:
        """`folder` is the chat's, as it was resolved when its process started. Raises TrussError."""
        if isinstance(tool, RequestAccess):
            policy, truss_home = sandbox.enclosure.policy, self.home.root.resolve()
            return await asyncio.to_thread(request_path, tool, folder, policy, truss_home)
        return await self.pushes.request(tool, folder)
