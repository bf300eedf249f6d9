"""From what went by to what is kept: a call's figures, and its exchange without keys. All of this blocks."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode, urlsplit, urlunsplit

import httpx2

from truss_agent.features.tap.proxy import Headers, RoundTrip
from truss_agent.features.tap.quotas import quotas_in
from truss_agent.features.tap.token_shares import Loaded, prompt_shares
from truss_api import limits
from truss_api.credentials import new_id
from truss_api.exchanges.parts import model_asked_for, read_request
from truss_api.exchanges.replies import Reply
from truss_api.exchanges.usage import prompt_tokens
from truss_api.v1.call_pb2 import PART_KIND_TOOL, Exchange
from truss_api.v1.common_pb2 import Quota
from truss_api.v1.item_pb2 import Call
from truss_link.node_pb2 import ExchangePiece
from truss_link.packing import pack, shared_ends

REDACTED = "[redacted]"

_MODEL_CALL = re.compile(r"/chat/completions$|/messages$|/responses$|:(streamG|g)enerateContent$")
_SECRET_NAME = re.compile(r"auth|key|token(?!s)|secret|cookie|sig|passw|credential|jwt|session", re.IGNORECASE)
_CREDENTIAL_NAME = re.compile(r"auth|key|token(?!s)|secret|passw", re.IGNORECASE)
# A shorter value is a placeholder, such as "none", and taking that out of a body would spoil it.
_SHORTEST_KEY = 8
# Subagents and side calls each have a history of their own.
_BASES = 6
# Reading one exchange means reading all that it is packed against.
_LONGEST_CHAIN = 500


def is_model_call(trip: RoundTrip) -> bool:
    return trip.method == "POST" and bool(_MODEL_CALL.search(urlsplit(trip.url).path))


def call_at_start(trip: RoundTrip) -> Call:
    call = Call(provider=urlsplit(trip.url).hostname or "")
    call.start_time.FromDatetime(trip.wall_time)
    return call


@dataclass
class Recorded:
    call: Call
    pieces: list[ExchangePiece]
    quotas: list[Quota]


@dataclass(frozen=True)
class _Base:
    id: str
    body: bytes
    depth: int


class Recorder:
    """One `record` at a time."""

    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self._bases: deque[_Base] = deque(maxlen=_BASES)

    def record(self, trip: RoundTrip) -> Recorded:
        keys = _keys_in(trip)
        reply = Reply()
        call = call_at_start(trip)
        body = bytearray()
        for came, data in _decoded(trip.response_headers, trip.chunks):
            body += data
            reply.feed(data)
            if reply.began and not call.HasField("first_token_ms"):
                call.first_token_ms = round((came - trip.start) * 1000)
        reply.finish()
        sent = b"".join(data for _, data in _decoded(trip.request_headers, [(0, trip.request_body)]))
        exchange = Exchange(
            method=trip.method,
            url=_without_keys(trip.url),
            request_headers=_redacted(trip.request_headers, keys),
            status=trip.status,
            response_headers=_redacted(trip.response_headers, keys),
            request_body=_scrubbed(sent[: limits.TAPPED_BODY], keys),
            response_body=_scrubbed(bytes(body), keys),
        )

        request = read_request(sent)
        call.MergeFrom(reply.call)
        call.model = call.model or model_asked_for(request, trip.url)
        call.side = bool(request.parts) and not any(part.kind == PART_KIND_TOOL for part in request.parts)
        call.duration_ms = round((trip.end - trip.start) * 1000)
        if trip.status:
            call.http_status = trip.status
        error = trip.failure or call.error or (f"HTTP {trip.status}" if trip.status >= 300 else "")
        call.error = _scrubbed(error.encode(), keys).decode()
        if trip.abandoned and not (call.stop_reason or call.error):
            call.stop_reason = "cancelled"
        if total := prompt_tokens(call):
            call.shares.CopyFrom(prompt_shares(request.parts, total, self._loaded))
        call.exchange_id = new_id()
        headers = {header.name: header.value for header in exchange.response_headers}
        quotas = quotas_in(headers, trip.wall_time, answered=trip.status < 400)
        return Recorded(call, self._pieces(call.exchange_id, exchange), quotas)

    def _pieces(self, exchange_id: str, exchange: Exchange) -> list[ExchangePiece]:
        body = exchange.request_body
        usable = [base for base in reversed(self._bases) if base.depth < _LONGEST_CHAIN]
        base = max(usable, key=lambda base: sum(shared_ends(body, base.body)), default=_Base("", b"", 0))
        data = pack(exchange, base.body).SerializeToString()
        if base.id and 2 * sum(shared_ends(body, base.body)) > len(base.body):  # this one goes on from it
            self._bases.remove(base)
        self._bases.append(_Base(exchange_id, body, base.depth + 1))
        return [
            ExchangePiece(exchange_id=exchange_id, base_id=base.id, offset=at, data=data[at : at + limits.PIECE])
            for at in range(0, len(data), limits.PIECE)
        ]


def _decoded(headers: Headers, chunks: list[tuple[float, bytes]]) -> Iterator[tuple[float, bytes]]:
    """As far as it can be decompressed, each piece with the time of the chunk that completed it."""
    came = 0.0

    def raw() -> Iterator[bytes]:
        nonlocal came
        for chunk in chunks:
            came = chunk[0]
            yield chunk[1]

    encoding = [(name, value) for name, value in headers if name.lower() == b"content-encoding"]
    with suppress(httpx2.DecodingError):
        for data in httpx2.Response(200, headers=encoding, content=raw()).iter_bytes():
            yield came, data


def _keys_in(trip: RoundTrip) -> set[bytes]:
    """A provider may quote a key in its refusal, and an agent may have read one from a file."""
    url = urlsplit(trip.url)
    named = [(name.decode("latin-1"), value) for name, value in trip.request_headers]
    named += [(name, value.encode()) for name, value in (*parse_qsl(url.query), ("password", url.password or ""))]
    values = (value.split()[-1] for name, value in named if value.strip() and _CREDENTIAL_NAME.search(name))
    return {value for value in values if len(value) >= _SHORTEST_KEY}


def _scrubbed(data: bytes, keys: set[bytes]) -> bytes:
    for key in keys:
        data = data.replace(key, REDACTED.encode())
    return data


def _redacted(headers: Headers, keys: set[bytes]) -> list[Exchange.Header]:
    pairs = ((name.decode("latin-1").lower(), _scrubbed(value, keys).decode("latin-1")) for name, value in headers)
    return [Exchange.Header(name=name, value=REDACTED if _SECRET_NAME.search(name) else text) for name, text in pairs]


def _without_keys(url: str) -> str:
    parts = urlsplit(url)
    query = [(name, REDACTED if _SECRET_NAME.search(name) else value) for name, value in parse_qsl(parts.query)]
    return urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, urlencode(query, safe="[]"), ""))
