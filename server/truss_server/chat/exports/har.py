"""A session's tapped calls as an HTTP Archive, which browsers' developer tools open."""

import json
from collections.abc import AsyncIterator, Iterable
from http.client import responses
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from truss_api import __version__
from truss_api.errors import Reason, TrussError
from truss_api.v1.call_pb2 import Exchange
from truss_api.v1.item_pb2 import Call, Item
from truss_api.v1.session_pb2 import Session
from truss_server.chat.calls.exchanges import ExchangeReader
from truss_server.core.store.database import Database


async def as_har(database: Database, session: Session) -> AsyncIterator[str]:
    async with database.read() as db:
        rows = await db.rows("SELECT data FROM items WHERE session_id = ? AND kind = 'call'", session.id)
        if not await db.value("SELECT 1 FROM exchanges WHERE session_id = ?", session.id):
            advice = "Turn the tap on with `trussctl session set --tap`, or export its figures as OTLP."
            raise TrussError(Reason.NOT_FOUND, f"No tapped request of this session is kept. {advice}")
    calls = sorted(
        (Item.FromString(row["data"]).call for row in rows), key=lambda call: call.start_time.ToNanoseconds()
    )
    yield f'{{"log": {{"version": "1.2", "creator": {{"name": "Truss", "version": "{__version__}"}}, "entries": ['
    reader, separator = ExchangeReader(session.id), "\n"
    for call in calls:
        async with database.read() as db:
            exchange = await reader.read(db, call.exchange_id) if call.exchange_id else None
        if exchange:
            yield separator + json.dumps(_entry(call, exchange))
            separator = ",\n"
    yield "\n]}}\n"


def _entry(call: Call, exchange: Exchange) -> dict[str, Any]:
    wait = call.first_token_ms if call.HasField("first_token_ms") else call.duration_ms
    request, sent = _message(exchange.request_headers, exchange.request_body)
    response, received = _message(exchange.response_headers, exchange.response_body)
    query = [{"name": name, "value": value} for name, value in parse_qsl(urlsplit(exchange.url).query)]
    status = {"status": exchange.status, "statusText": responses.get(exchange.status, ""), "redirectURL": ""}
    return {
        "startedDateTime": call.start_time.ToJsonString(),
        "time": call.duration_ms,
        "request": request | {"method": exchange.method, "url": exchange.url, "queryString": query, "postData": sent},
        "response": response | status | {"content": received | {"size": len(exchange.response_body)}},
        "cache": {},
        "timings": {"send": 0, "wait": wait, "receive": call.duration_ms - wait},
        "comment": call.model,
    }


def _message(headers: Iterable[Exchange.Header], body: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    """What a request and a response have in common, and its content. Sizes on the wire were not kept."""
    pairs = [{"name": header.name, "value": header.value} for header in headers]
    media_type = next((pair["value"] for pair in pairs if pair["name"] == "content-type"), "")
    common = {"httpVersion": "HTTP/1.1", "cookies": [], "headers": pairs, "headersSize": -1, "bodySize": -1}
    return common, {"mimeType": media_type, "text": body.decode(errors="replace")}
