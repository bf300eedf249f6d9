"""One session, mirrored to the editor for as long as that has it open: what other clients do in it too."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress

from acp.connection import Connection
from acp.exceptions import RequestError

from truss_api.errors import TrussError
from truss_api.states import UNFINISHED_TURN_STATES
from truss_api.v1 import item_pb2
from truss_api.v1.approval_pb2 import Approval
from truss_api.v1.common_pb2 import Cursor
from truss_api.v1.session_pb2 import Session
from truss_api.v1.turn_pb2 import CancelTurnRequest, Turn
from truss_clients.acp import asking
from truss_clients.acp.updates import Json, Teller, chunk, facts
from truss_clients.client import Client
from truss_clients.draft import Draft
from truss_clients.transcript import Entry, Transcript
from truss_clients.watch import follow


class Mirror:
    def __init__(self, client: Client, editor: Connection, session: Session, cursor: Cursor | None) -> None:
        """It tells what has happened since `cursor`; with none, the whole chat."""
        self.transcript = Transcript(session)
        self._client = client
        self._editor = editor
        self._teller = Teller()
        self._facts: dict[str, Json] = {}
        self._asking: dict[str, asyncio.Task[None]] = {}
        # The editor shows its own prompts already.
        self._own_turns: set[str] = set()
        # Those of them that have been told to their end.
        self._ended: dict[str, Turn] = {}
        # Held while a prompt is sent, so that its turn is known before its row is told.
        self._sending = asyncio.Lock()
        self._told = asyncio.Event()
        self._live = False
        self._following = asyncio.create_task(self._follow(cursor))

    async def caught_up(self) -> None:
        while not self._live:
            await self._more()

    async def prompt(self, draft: Draft) -> Turn:
        """Returns once all of its turn has been told."""
        async with self._sending:
            sent = (await draft.send(self._client, self.transcript.session.id)).turn
            self._own_turns.add(sent.id)
        while sent.id not in self._ended:
            await self._more()
        return self._ended[sent.id]

    async def cancel(self) -> None:
        """The editor's own turns, even queued ones; or else the one at work."""
        async with self._sending:
            own = self._own_turns - self._ended.keys()
        for turn_id in own or [""]:
            request = CancelTurnRequest(session_id=self.transcript.session.id, turn_id=turn_id)
            await self._client.call(self._client.turns.CancelTurn, request)

    def close(self) -> None:
        """The session goes on."""
        for task in (self._following, *self._asking.values()):
            task.cancel()

    async def _more(self) -> None:
        told = asyncio.create_task(self._told.wait())
        await asyncio.wait((told, self._following), return_when=asyncio.FIRST_COMPLETED)
        told.cancel()
        if self._following.done():
            self._following.result()

    async def _follow(self, cursor: Cursor | None) -> None:
        def is_spoken(item: item_pb2.Item) -> bool:
            return not item.HasField("tool_call")

        async with aclosing(follow(self._client, self.transcript, cursor, needs_whole_text=is_spoken)) as stream:
            async for news in stream:
                async with self._sending:
                    await self._tell(news.changed)
                    for turn_id in self._own_turns - self._ended.keys():
                        turn = self.transcript.turns.get(self.transcript.working_turn_id(turn_id))
                        if turn and turn.state not in UNFINISHED_TURN_STATES:
                            self._ended[turn_id] = turn
                    self._live = True
                    self._told.set()
                    self._told = asyncio.Event()

    async def _tell(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            item = entry.item
            if item.HasField("approval"):
                await self._mind(item.approval, is_open=entry.is_open)
            elif not (item.message.speaker == item_pb2.SPEAKER_USER and item.turn_id in self._own_turns):
                for update in self._teller.updates(entry):
                    await self._update(update)
        # An editor drops what comes for a session whose id it has not been given yet.
        if self._live:
            for kind, update in facts(self.transcript.session).items():
                if self._facts.get(kind) != update:
                    self._facts[kind] = update
                    await self._update(update)

    async def _mind(self, approval: Approval, *, is_open: bool) -> None:
        if not is_open:
            if asked := self._asking.pop(approval.id, None):
                asked.cancel()
        elif approval.id not in self._asking:
            self._asking[approval.id] = asyncio.create_task(self._ask(approval))

    async def _ask(self, approval: Approval) -> None:
        def request(params: Json) -> asyncio.Future[object]:
            params["sessionId"] = self.transcript.session.id
            return asyncio.ensure_future(self._editor.send_request("session/request_permission", params))

        with suppress(RequestError, TrussError):
            if asking.fits(approval):
                await asking.ask(self._client, approval, request)
                return
        asked = " ".join(question.text for question in approval.questions) or approval.title
        how = f"Answer in Truss, or with `trussctl approval answer {approval.id}`."
        await self._update(chunk("agent_message", f"\n\n> {asked} {how}\n\n", approval.id))

    async def _update(self, update: Json) -> None:
        params = {"sessionId": self.transcript.session.id, "update": update}
        await self._editor.send_notification("session/update", params)
