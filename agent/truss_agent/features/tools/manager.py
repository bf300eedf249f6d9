"""The tools that only a manager has."""

import asyncio
import time
from typing import Annotated

from msgspec import Meta

from truss_agent.features.tools.caller import POLL_SECONDS, WAIT_SECONDS, Caller
from truss_agent.features.tools.cards import describe_card
from truss_agent.features.tools.tool import Id, Tool
from truss_api.enums import word
from truss_api.v1 import harness_pb2, hub_pb2, item_pb2, turn_pb2
from truss_api.v1 import session_pb2 as sessions
from truss_api.v1 import task_service_pb2 as tasks

_LATEST_ITEMS = 60
_REPLY_CHARACTERS = 20_000


class ListAgents(Tool):
    """List the harnesses that cards and children can run on, and your child sessions."""

    reads_only = True

    async def run(self, hub: Caller) -> str:
        me = (await hub(hub_pb2.GetStatusRequest(), hub_pb2.GetStatusResponse)).caller
        known = await hub(harness_pb2.ListHarnessesRequest(host_id=me.host_id), harness_pb2.ListHarnessesResponse)
        seen = await hub(sessions.ListSessionsRequest(), sessions.ListSessionsResponse)
        children = [_describe(each) for each in seen.sessions if each.id != me.session_id]
        names = ", ".join(each.name for each in known.harnesses if each.available)
        return "\n".join([f"Harnesses: {names}", "Children:", *(children or ["none"])])


class DispatchCard(Tool):
    """Have an agent work on a card in its own worktree. It queues if the caps are full; the user merges it."""

    id: Id
    harness: str
    model: str = ""

    async def run(self, hub: Caller) -> str:
        request = tasks.DispatchTaskRequest(task_id=self.id, harness=self.harness, model=self.model)
        return describe_card((await hub(request, tasks.DispatchTaskResponse)).task)


class StartChild(Tool):
    """Start another agent in your folder, to research or to give a second opinion. For changes, prefer a card."""

    harness: str
    prompt: Annotated[str, Meta(pattern=r"\S", description="It sees nothing of your chat")]
    model: str = ""
    manager: Annotated[bool, Meta(description="It may start children too")] = False

    async def run(self, hub: Caller) -> str:
        request = sessions.CreateSessionRequest(harness=self.harness, model=self.model, manager=self.manager)
        child = (await hub(request, sessions.CreateSessionResponse)).session
        await hub(turn_pb2.SendPromptRequest(session_id=child.id, text=self.prompt), turn_pb2.SendPromptResponse)
        return f"Started {child.id}. Get its reply with read_child."


class ReadChild(Tool):
    """Wait a while for a child to finish, and read its reply. With a prompt, send that first."""

    id: Id
    prompt: str = ""
    close: Annotated[bool, Meta(description="End it afterwards, which makes room for another")] = False

    async def run(self, hub: Caller) -> str:
        if self.prompt:
            await hub(turn_pb2.SendPromptRequest(session_id=self.id, text=self.prompt), turn_pb2.SendPromptResponse)
        end = time.monotonic() + WAIT_SECONDS
        while True:
            child = (await hub(sessions.GetSessionRequest(session_id=self.id), sessions.GetSessionResponse)).session
            if not (child.active_turn_id or child.queued_turns) or time.monotonic() > end:
                break
            await asyncio.sleep(POLL_SECONDS)
        request = item_pb2.ListItemsRequest(session_id=child.id, page_size=_LATEST_ITEMS, from_end=True)
        said: list[str] = []
        for item in reversed((await hub(request, item_pb2.ListItemsResponse)).items):
            if item.message.speaker == item_pb2.SPEAKER_USER:
                break
            if (item.HasField("message") or item.HasField("notice")) and not item.parent_id:
                said.insert(0, item.notice.title or item.text)
        if self.close and child.state != sessions.SESSION_STATE_CLOSED:
            child = (
                await hub(sessions.CloseSessionRequest(session_id=child.id), sessions.CloseSessionResponse)
            ).session
        return "\n\n".join([_describe(child), "\n\n".join(said)[-_REPLY_CHARACTERS:]]).strip()


def _describe(child: sessions.Session) -> str:
    waits = " It waits for the user's approval." if child.open_approvals else ""
    return f"{child.id} [{word(sessions.SessionState, child.state)}] on {child.harness}: {child.title}{waits}"
