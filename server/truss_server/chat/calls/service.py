import asyncio
from collections.abc import AsyncIterator, Sequence

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.exchanges.parts import Part, read_request
from truss_api.exchanges.replies import Reply
from truss_api.v1 import call_pb2 as pb
from truss_api.v1.item_pb2 import Call
from truss_api.v1.token_pb2 import Token
from truss_server.chat.calls import changes
from truss_server.chat.calls.changes import valid
from truss_server.chat.calls.exchanges import ExchangeReader
from truss_server.chat.items import rows as items
from truss_server.chat.sessions.rows import find_session
from truss_server.core.bodies.rows import pieces_of
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Reader

# For the texts of one request's parts together.
_SHOWN_CHARACTERS = limits.MIB


class CallService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["CallService"]

    async def GetCallDetail(self, request: pb.GetCallDetailRequest, caller: Token) -> pb.GetCallDetailResponse:
        async with self.database.read() as db:
            session = await find_session(db, request.session_id, caller)
            item = items.brief_item(await items.require_row(db, session.id, request.call_id))
            reader = ExchangeReader(session.id)
            earlier = await changes.earlier_than(db, item)
            before = await reader.read(db, earlier.call.exchange_id) if earlier else None
            exchange = await _require(db, reader, item.call)
        return await asyncio.to_thread(_detail, item.call, exchange, earlier, before)

    async def ReadCallBody(
        self, request: pb.ReadCallBodyRequest, caller: Token
    ) -> AsyncIterator[pb.ReadCallBodyResponse]:
        async with self.database.read() as db:
            session = await find_session(db, request.session_id, caller)
            item = items.brief_item(await items.require_row(db, session.id, request.call_id))
            exchange = await _require(db, ExchangeReader(session.id), item.call)
        for piece in pieces_of(exchange.response_body if request.response else exchange.request_body):
            yield pb.ReadCallBodyResponse(data=piece)


async def _require(db: Reader, reader: ExchangeReader, call: Call) -> pb.Exchange:
    if not call.exchange_id:
        raise TrussError(Reason.NOT_FOUND, "That call did not go through the model tap, so only its figures are known.")
    if exchange := await reader.read(db, call.exchange_id):
        return exchange
    raise TrussError(Reason.NOT_FOUND, "That call's request and response are no longer kept.")


def _detail(
    call: Call, exchange: pb.Exchange, earlier: changes.Earlier | None, before: pb.Exchange | None
) -> pb.GetCallDetailResponse:
    request = read_request(exchange.request_body)
    detail = pb.GetCallDetailResponse(
        request=_shown(request.parts),
        reply=_shown(Reply.of(exchange.response_body).parts),
        change=changes.compare(earlier, before, call, request, exchange.url) if earlier and before else None,
        request_size=len(exchange.request_body),
        response_size=len(exchange.response_body),
    )
    exchange.request_body = exchange.response_body = b""
    detail.exchange.CopyFrom(exchange)
    return detail


def _shown(parts: Sequence[Part]) -> list[pb.Part]:
    room = min(_SHOWN_CHARACTERS // max(len(parts), 1), limits.INLINE_BODY)
    return [
        pb.Part(kind=part.kind, name=valid(part.name[:200]), text=valid(part.text[:room]), characters=len(part.text))
        for part in parts
    ]
