from dataclasses import dataclass

from truss_api.errors import Reason, TrussError
from truss_api.states import UNFINISHED_TURN_STATES
from truss_api.v1 import turn_pb2 as pb
from truss_api.v1.token_pb2 import Token
from truss_server.chat.items.body_service import file_name
from truss_server.chat.sessions.children import find_driven
from truss_server.chat.sessions.rewinds import find_rewind_id
from truss_server.chat.sessions.rows import find_session, session_of
from truss_server.chat.turns import handoff, holds, rules, tickets
from truss_server.chat.turns.preview_quotes import with_quote
from truss_server.chat.turns.record import Record
from truss_server.chat.turns.rows import TURNS, with_state
from truss_server.core.auth.agents import throttle
from truss_server.core.bodies import rows as bodies
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.projects.levels import require_level

MAX_ATTACHMENTS = 20


@dataclass
class TurnService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["TurnService"]
    links: Links

    async def SendPrompt(self, request: pb.SendPromptRequest, caller: Token) -> pb.SendPromptResponse:
        if len(request.attachments) + len(request.tickets) > MAX_ATTACHMENTS:
            raise TrussError(Reason.TOO_LARGE, f"A prompt can have at most {MAX_ATTACHMENTS} attachments.")
        for attachment in request.attachments:
            attachment.name = file_name(attachment.name)
        text = with_quote(request.text, request.preview_quote) if request.HasField("preview_quote") else request.text
        if request.tickets and (earlier := await self.earlier_answer(request, pb.SendPromptResponse)):
            return earlier
        named = await tickets.read(self.database, self.links, request, caller) if request.tickets else []

        async def send(tx: Transaction) -> pb.SendPromptResponse:
            before = tx.cursor
            await throttle(tx, caller)
            session = await find_driven(tx, request.session_id, caller)
            await require_level(tx, session.host_id, session.project_id, session.chosen_sandbox)
            for attachment in request.attachments:
                await bodies.require(tx, session.id, attachment.digest)
            attachments = [*request.attachments, *await tickets.attach(tx, session.id, named)]
            turn = await rules.enqueue(tx, session.id, text, attachments)
            await (rules.steer(tx, turn) if request.steer else rules.advance(tx, session.id))
            return pb.SendPromptResponse(turn=await TURNS.find(tx, turn.id), cursor=before)

        # The turn holds the text.
        logged = pb.SendPromptRequest(request_id=request.request_id, session_id=request.session_id, steer=request.steer)
        return await self.once(request, caller, pb.SendPromptResponse, send, logged)

    async def EditPrompt(self, request: pb.EditPromptRequest, caller: Token) -> pb.EditPromptResponse:
        changes = request.HasField("text") or request.steer

        async def edit(tx: Transaction) -> pb.EditPromptResponse:
            turn = await TURNS.find(tx, request.turn_id)
            if turn.state != pb.TURN_STATE_QUEUED:
                raise TrussError(Reason.TURN_STARTED, "That prompt has left the queue. Send a new one instead.")
            if request.HasField("text"):
                await rules.reword(tx, turn, request.text)
            if changes or request.HasField("hold_seconds"):
                await holds.hold(tx, turn, 0 if request.steer else request.hold_seconds)
            await (rules.steer(tx, turn) if request.steer else rules.advance(tx, turn.session_id))
            return pb.EditPromptResponse(turn=await TURNS.find(tx, turn.id))

        # A hold is harmless to repeat, and its renewals would fill the timeline.
        if not changes:
            return await self.database.write(edit)
        return await self.once(request, caller, pb.EditPromptResponse, edit)

    async def CancelTurn(self, request: pb.CancelTurnRequest, caller: Token) -> pb.CancelTurnResponse:
        async def cancel(tx: Transaction) -> pb.CancelTurnResponse:
            session = await find_session(tx, request.session_id, caller)
            if not (wanted := request.turn_id or session.active_turn_id):
                return pb.CancelTurnResponse()
            turn = await TURNS.find(tx, wanted, "session_id = ?", session.id)
            await rules.cancel(tx, session, turn)
            if turn.HasField("hold_end_time"):
                await rules.advance(tx, session.id)
            return pb.CancelTurnResponse(turn=await TURNS.find(tx, turn.id))

        return await self.once(request, caller, pb.CancelTurnResponse, cancel)

    async def ReadHandoff(self, request: pb.ReadHandoffRequest, caller: Token) -> pb.ReadHandoffResponse:
        async with self.database.read() as db:
            session = await find_session(db, request.session_id, caller)
            # The notice of a loss comes by the spool, and so may arrive after the call that fits it to a window.
            if not (request.window and await handoff.is_due(db, session.id)):
                return await handoff.after_loss(db, session, request.window)
        return await self.database.write(lambda tx: handoff.due(tx, session, request.window))

    async def ReadRecord(self, request: pb.ReadRecordRequest, caller: Token) -> pb.ReadRecordResponse:
        async with self.database.read() as db:
            session = await session_of(db, caller)
            if not session.id:
                raise TrussError(Reason.NOT_FOUND, "This token belongs to no chat, so there is none to read.")
            size = handoff.page_size(await handoff.window_of(db, session))
            text, token = await (await Record.of(db, session.id)).page(request.turn, request.page_token, size)
            return pb.ReadRecordResponse(text=text, next_page_token=token)

    async def ListTurns(self, request: pb.ListTurnsRequest, caller: Token) -> pb.ListTurnsResponse:
        wanted = with_state(*UNFINISHED_TURN_STATES) if request.unfinished else "1"
        async with self.database.read() as db:
            session = await find_session(db, request.session_id, caller)
            rewind_id = await find_rewind_id(db, session.id, request.rewind_id, caller)
            where = f"session_id = ? AND rewind_id = ? AND {wanted}"
            rows, token = await TURNS.page(db, request, where, session.id, rewind_id, key="number")
            return pb.ListTurnsResponse(turns=rows, next_page_token=token, cursor=db.cursor)
