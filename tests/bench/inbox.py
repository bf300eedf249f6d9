"""Opening a feed of 100,000 entries, and what Truss's tools cost a harness that speaks HTTP MCP."""

import asyncio

import psutil
from playwright.sync_api import expect

from tests.bench._browsing import OPEN, workspace
from tests.bench._figures import Figure, milliseconds, percentile, resident_mb
from tests.harnesses.chat import Chat
from tests.harnesses.rigs.pi import PiRig
from tests.support.scripted_model import ScriptedModel, Step
from tests.support.tool_user import ToolUser
from truss_api.v1.feed_pb2 import ENTRY_KIND_REPORT, Entry
from truss_server.app.startup import running_hub
from truss_server.extras.feed.rows import post

ENTRIES = 100_000


async def fill(home):
    async def write(tx):
        for number in range(ENTRIES):
            entry = Entry(kind=ENTRY_KIND_REPORT, title=f"Report {number}", text="A finding of some length. " * 20)
            entry.session_id, entry.source = f"session-{number % 500}", "A chat"
            await post(tx, entry)

    home.create()
    async with running_hub(home, 0, 0) as hub:
        await hub.database.write(write)


def run(stack):
    asyncio.run(fill(stack.home))
    with ScriptedModel() as model:
        pi = PiRig(stack, model)
        stack.start()
        with workspace(stack) as ui:
            times = []
            for _ in range(5):
                ui.command("Reset the layout")
                ui.page.reload()
                expect(ui.page.locator(".side-count")).to_be_visible()
                times.append(ui.page.get_by_role("link", name="Inbox").evaluate(OPEN, ".inbox-row"))
        yield Figure("from the click to the entries, all unread, median of 5", percentile(times, 50), "ms", under=200)

        ToolUser.install(stack.api)
        agent, before = ToolUser(stack, stack.project), resident_mb(stack.node)
        yield Figure(
            "the node's first tool call, which loads the server", milliseconds(lambda: agent("list_todos")), "ms"
        )
        yield Figure("what the node then holds more", resident_mb(stack.node) - before, "MB")
        later = [milliseconds(lambda: agent("list_todos")) for _ in range(20)]
        yield Figure("a later call, with a new client, median of 20", percentile(later, 50), "ms")
        stack.api.CloseSession(session_id=agent.id)

        Chat(pi).run(model.script("todo", *pi.truss("file_todo", title="A todo"), Step("Filed.")))
        assert stack.api.ListTodos().todos
        others = sum(each.name() != "bwrap" for each in psutil.Process(stack.node.pid).children(recursive=True)) - 1
        yield Figure("processes beside pi and its sandbox, after it has called a tool", others, "", under=1)
