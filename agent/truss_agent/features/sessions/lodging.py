"""The files that are made for one process of a harness, and last as long as it does."""

import asyncio
from dataclasses import replace

from truss_agent.harnesses.catalog.located import Located
from truss_agent.machine.files.folders import remove_folder
from truss_agent.machine.sandbox.policy import Policy
from truss_agent.machine.sandbox.sandbox import Sandbox
from truss_api.credentials import new_id
from truss_api.home import Home


class Lodging:
    def __init__(self, home: Home, session_id: str, sandbox: Sandbox) -> None:
        # As in Launch. It is the same for each process of a chat, since a path in a prompt is part of what is cached.
        self.scratch = home.node.resolve() / "scratch" / (session_id or new_id())
        self._sandbox = sandbox

    async def open(self, harness: Located) -> None:
        await asyncio.to_thread(remove_folder, self.scratch)
        self.scratch.mkdir(mode=0o700, parents=True)
        enclosure = self._sandbox.enclosure
        self._sandbox.enclosure = replace(
            enclosure, policy=enclosure.policy | Policy(readable=frozenset([self.scratch]))
        )

    async def close(self) -> None:
        await asyncio.to_thread(remove_folder, self.scratch)
