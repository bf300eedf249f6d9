import asyncio
from collections.abc import AsyncIterator, Sequence

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.exchanges.packing import common_prefix
from truss_api.exchanges.parts import Part, Request, read_request
from truss_api.exchanges.replies import Reply
from truss_api.v1 import call_pb2 as pb
from truss_api.v1.item_pb2 import Call, Item
from truss_api.v1.token_pb2 import Token
from truss_server.bodies.rows import pieces_of
from truss_server.calls.exchanges import Reader
from truss_server.items import rows as items
from truss_server.rpc.service import Service
from truss_server.sessions.rows import find_session
from truss_server.store.transaction import Snapshot

# For the texts of one request's parts together.
_SHOWN_CHARACTERS = limits.MIB
_CHANGE_CHARACTERS = 300
_CALLS_LOOKED_BACK = 500


class CallService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["CallService"]

    async def GetCallDetail(self, request: pb.GetCallDetailRequest, caller: Token) -> pb.GetCallDetailResponse:
        async with self.hub.database.read() as db:
            session = await find_session(db, request.session_id, caller)
            item = items.brief_item(await items.require_row(db, session.id, request.call_id))
            reader, earlier = Reader(session.id), await _previous(db, item)
            before = await reader.read(db, earlier.exchange_id) if earlier else None
            exchange = await _require(db, reader, item.call)
        detail = await asyncio.to_thread(_detail, exchange, before)
        if earlier and before:
            detail.change.earlier_call_id = earlier.id
        return detail

    async def ReadCallBody(
        self, request: pb.ReadCallBodyRequest, caller: Token
    ) -> AsyncIterator[pb.ReadCallBodyResponse]:
        async with self.hub.database.read() as db:
            session = await find_session(db, request.session_id, caller)
            item = items.brief_item(await items.require_row(db, session.id, request.call_id))
            exchange = await _require(db, Reader(session.id), item.call)
        for piece in pieces_of(exchange.response_body if request.response else exchange.request_body):
            yield pb.ReadCallBodyResponse(data=piece)


async def _require(db: Snapshot, reader: Reader, call: Call) -> pb.Exchange:
    if not call.exchange_id:
        raise TrussError(Reason.NOT_FOUND, "That call did not go through the model tap, so only its figures are known.")
    if exchange := await reader.read(db, call.exchange_id):
        return exchange
    raise TrussError(Reason.NOT_FOUND, "That call's request and response are no longer kept.")


async def _previous(db: Snapshot, item: Item) -> Call | None:
    """By the time that it began: a call that its harness did not report gets its row late."""
    rows = await db.rows(
        "SELECT data FROM items WHERE session_id = ? AND kind = 'call' ORDER BY abs(position - ?) LIMIT ?",
        *(item.session_id, item.position, _CALLS_LOOKED_BACK),
    )
    own = item.call
    earlier = [
        call
        for call in (Item.FromString(row["data"]).call for row in rows)
        if call.exchange_id
        and (call.subagent_id, call.side) == (own.subagent_id, own.side)
        and _began(call) < _began(own)
    ]
    return max(earlier, key=_began, default=None)


def _began(call: Call) -> int:
    return call.start_time.ToNanoseconds()


def _detail(exchange: pb.Exchange, before: pb.Exchange | None) -> pb.GetCallDetailResponse:
    request = read_request(exchange.request_body)
    detail = pb.GetCallDetailResponse(
        request=_shown(request.parts),
        reply=_shown(Reply.of(exchange.response_body).parts),
        change=_change(read_request(before.request_body), request) if before else None,
        request_size=len(exchange.request_body),
        response_size=len(exchange.response_body),
    )
    exchange.request_body = exchange.response_body = b""
    detail.exchange.CopyFrom(exchange)
    return detail


def _shown(parts: Sequence[Part]) -> list[pb.Part]:
    room = min(_SHOWN_CHARACTERS // max(len(parts), 1), limits.INLINE_BODY)
    return [
        pb.Part(kind=part.kind, name=_valid(part.name[:200]), text=_valid(part.text[:room]), characters=len(part.text))
        for part in parts
    ]


def _change(old: Request, new: Request) -> pb.RequestChange:
    pairs = enumerate(zip(old.parts, new.parts, strict=False))
    kept = next((index for index, (was, now) in pairs if was != now), min(len(old.parts), len(new.parts)))
    differing = [name for name in old.settings | new.settings if old.settings.get(name) != new.settings.get(name)]
    change = pb.RequestChange(kept_parts=kept, broke=kept < len(old.parts), settings=sorted(map(_valid, differing)))
    if change.broke:
        was, now = old.parts[kept].text, new.parts[kept].text if kept < len(new.parts) else ""
        at = common_prefix(was, now)
        around = slice(max(at - _CHANGE_CHARACTERS // 2, 0), at + _CHANGE_CHARACTERS)
        change.before, change.after, change.offset = _valid(was[around]), _valid(now[around]), at - around.start
    return change


def _valid(text: str) -> str:
    """JSON can carry half of a surrogate pair."""
    return text.encode(errors="replace").decode()
