"""A plugin's own adapter and history, written with the names that 0.1.0's manual and adapter.py show."""

import json
import sys

from truss_api.manifest import MANIFEST_NAME

PROGRAM = "import sys\nfor line in sys.stdin: print(line.upper(), end='', flush=True)"
MANIFEST = f"""
[[harness]]
name = "shout"
command = {json.dumps([sys.executable, "-c", PROGRAM])}
adapter = "shouting:Shouter"
history = "shouting:Shouts"
"""
MODULE = """
import asyncio

from truss_agent.harnesses.adapter import Adapter, History, StoredTurn
from truss_api.v1.discovery_pb2 import NativeSession
from truss_api.v1.item_pb2 import ITEM_STATUS_COMPLETED, SPEAKER_AGENT, ChatMessage, Item
from truss_api.v1.node_pb2 import SessionFacts


class Shouter(Adapter):
    async def open(self):
        self.replies = asyncio.Queue()
        self.process = await self.launch.spawn(self.launch.command, {})

    async def read(self):
        async for message in self.process.messages():
            self.replies.put_nowait(message["TEXT"])

    async def start(self):
        self.reporter.facts(SessionFacts(native_id="first-shout"))

    async def prompt(self, prompt):
        self.process.send({"text": prompt.text})
        self.reporter.put(Item(id="reply", status=ITEM_STATUS_COMPLETED, message=ChatMessage(speaker=SPEAKER_AGENT)))
        self.reporter.append("reply", await self.replies.get())

    async def cancel(self): ...

    async def configure(self, setting_id, value): ...


class Shouts(History):
    def sessions(self):
        yield NativeSession(native_id="old-shout", folder=self.env["HOME"], title="An old one")

    def turns(self, native_id):
        yield StoredTurn("hello")
"""


def test_an_adapter_written_for_the_first_release_still_runs(stack):
    plugin = stack.home.plugins / "shout"
    plugin.mkdir(parents=True)
    (plugin / MANIFEST_NAME).write_text(MANIFEST)
    (plugin / "shouting.py").write_text(MODULE)
    stack.trussctl("harness", "rescan")

    assert stack.trussctl("run", "-H", "shout", "hi").stdout.strip() == "HI"
    assert [session.native_id for session in stack.api.ListSessions().sessions] == ["first-shout"]
    assert "An old one" in stack.trussctl("session", "import", "-H", "shout").stdout
