"""The tap's proxy and its reading of each API, between a plain HTTP client and servers on loopback."""

import asyncio
import gzip
import json
import socket
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime

import brotli
import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.scripted_model import DIALECTS, Step, ToolCall
from truss_agent.features.tap.proxy import Proxy, RoundTrip
from truss_agent.features.tap.quotas import quotas_in
from truss_agent.features.tap.recording import Recorder
from truss_agent.harnesses.claude.calls import quota_of
from truss_api.exchanges.replies import Reply
from truss_api.v1 import call_pb2
from truss_link.node_pb2 import PackedExchange
from truss_link.packing import pack, unpack

STEP = Step("Grüße, 世界.", tools=[ToolCall("bash", {"command": "ls"})], input_tokens=70, cached_tokens=30)
KEY = "sk-a-key-of-some-length"


@asynccontextmanager
async def tapping(handle, observer=None):
    """Gives a client, the tap's URL for a server that runs `handle`, and a queue of the trips that have ended."""
    ended = asyncio.Queue()
    proxy = Proxy(observer or (lambda trip: trip.end and ended.put_nowait(trip)))
    async with await asyncio.start_server(handle, "127.0.0.1") as server, httpx2.AsyncClient(trust_env=False) as client:
        try:
            yield client, proxy.route(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"), ended
        finally:
            await proxy.close()


def answering(response, heard=None):
    async def handle(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        if heard is not None:
            heard.extend([head, await reader.readexactly(4)])
        writer.write(response)
        writer.close()

    return handle


def recorded(body, request=b"{}", request_headers=(), response_headers=(), url="https://host.invalid/v1/messages"):
    trip = RoundTrip("POST", url, list(request_headers), request, status=200, response_headers=list(response_headers))
    trip.chunks = [(trip.start + at / 1000, body[at : at + 7]) for at in range(0, len(body), 7)]
    trip.end = trip.start + len(body) / 1000
    found = Recorder({}).record(trip)
    return found.call, unpack(PackedExchange.FromString(b"".join(piece.data for piece in found.pieces)), b"")


def as_stream(events):
    return b"".join(
        f"data: {data if isinstance(data, str) else json.dumps(data)}\r\n\r\n".encode() for _, data in events
    )


async def test_everything_is_forwarded_unchanged_even_if_recording_fails():
    packed, heard = gzip.compress(b"not json"), []
    head = f"HTTP/1.1 418 x\r\ncontent-encoding: gzip\r\nx-a: 1\r\nx-a: 2\r\ncontent-length: {len(packed)}\r\n\r\n"

    def broken(trip):
        raise RuntimeError

    async with tapping(answering(head.encode() + packed, heard), broken) as (client, url, _):
        request = httpx2.Request("PUT", f"{url}/a%2Fb?x=%20&x", headers={"x-api-key": KEY}, content=b"\xff\0\r\n")
        response = await client.send(request)
    assert (response.status_code, response.content, response.headers.get_list("x-a")) == (418, b"not json", ["1", "2"])
    assert set(response.headers) == {"content-encoding", "x-a", "content-length"}
    line, *headers = heard[0].decode().lower().strip().split("\r\n")
    assert (line, heard[1]) == ("put /v1/a%2fb?x=%20&x http/1.1", b"\xff\0\r\n")
    assert {header for header in headers if "host:" not in header} == {f"x-api-key: {KEY}", "content-length: 4"}


async def test_a_chunk_arrives_before_the_next_is_written_and_hanging_up_reaches_the_provider():
    hung_up = asyncio.Event()

    async def handle(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n5\r\nfirst\r\n")
        await reader.read()
        hung_up.set()
        writer.close()

    async with tapping(handle) as (client, url, ended):
        async with client.stream("POST", f"{url}/messages") as response, aclosing(response.aiter_raw()) as chunks:
            assert await anext(chunks) == b"first"
        await hung_up.wait()
        assert Recorder({}).record(await ended.get()).call.stop_reason == "cancelled"


async def test_a_provider_that_breaks_off_or_is_not_there_is_a_failure_for_the_harness_too():
    async with tapping(answering(b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\nhalf")) as (client, url, ended):
        with pytest.raises(httpx2.RemoteProtocolError):
            await client.post(f"{url}/messages")
        assert "127.0.0.1 failed" in (await ended.get()).failure
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = Proxy(lambda _: None)
        async with httpx2.AsyncClient(trust_env=False) as client:
            response = await client.post(proxy.route(f"http://127.0.0.1:{closed.getsockname()[1]}"))
        await proxy.close()
    assert (response.status_code, "ConnectError" in response.text) == (502, True)


async def test_only_its_own_path_and_routed_origins_are_served(model):
    async with tapping(answering(b"HTTP/1.1 204 x\r\n\r\n")) as (client, url, _):
        start, secret, name, _ = url.rsplit("/", 3)
        paths = (f"{secret}/{name}/v1", f"wrong/{name}/v1", f"{secret}/127.0.0.1-{model.server_port}/v1/models", "")
        assert [(await client.get(f"{start}/{path}")).status_code for path in paths] == [204, 404, 404, 404]
    assert model.calls == []


@pytest.mark.parametrize("path", ["/chat/completions", "/messages", "/responses", ":generateContent"])
@pytest.mark.parametrize("streamed", [True, False])
@pytest.mark.parametrize(
    ("encoding", "compress"), [(b"identity", bytes), (b"gzip", gzip.compress), (b"br", brotli.compress)]
)
def test_each_api_is_read_alike(path, streamed, encoding, compress):
    whole, stream = DIALECTS[path]
    body = as_stream(stream(STEP, "a-model")) if streamed else json.dumps(whole(STEP, "a-model")).encode()
    call, exchange = recorded(compress(body), response_headers=[(b"Content-Encoding", encoding)])

    assert (call.model, call.input_tokens, call.cached_tokens, call.output_tokens) == ("a-model", 70, 30, 20)
    assert call.stop_reason
    assert (0 < call.first_token_ms <= call.duration_ms) == call.HasField("first_token_ms") == streamed
    assert exchange.response_body == body
    text, tool = Reply.of(body).parts
    assert (text.kind, text.text) == (call_pb2.PART_KIND_ASSISTANT, STEP.text)
    assert (tool.kind, tool.name, json.loads(tool.text)) == (call_pb2.PART_KIND_TOOL_CALL, "bash", {"command": "ls"})


def test_a_key_is_taken_out_wherever_it_is():
    call, exchange = recorded(
        json.dumps({"error": {"message": f"{KEY} is wrong"}}).encode(),
        request=json.dumps({"messages": [{"role": "tool", "content": f"KEY={KEY}"}]}).encode(),
        request_headers=[
            (b"Authorization", f"Bearer {KEY}".encode()),
            (b"x-copy", KEY.encode()),
            (b"api-key", b"tiny"),
        ],
        response_headers=[(b"set-cookie", b"tiny"), (b"x-ratelimit-limit-tokens", b"9000")],
        url="https://me:tiny@host.invalid/v1/messages?key=tiny&alt=sse",
    )
    kept = exchange.SerializeToString() + call.SerializeToString()
    assert (KEY.encode() in kept, b"tiny" in kept, b"9000" in kept, b"alt=sse" in kept) == (False, False, True, True)
    assert call.error == "[redacted] is wrong"


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3) | st.sampled_from(["message", "tool_use", "user"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                [
                    "type",
                    "usage",
                    "choices",
                    "content",
                    "role",
                    "messages",
                    "tools",
                    "model",
                    "error",
                    "prompt_tokens",
                    "delta",
                ]
            ),
            inner,
            max_size=4,
        )
    ),
)


@pytest.mark.slow
@given(JSON.map(json.dumps).map(str.encode) | st.binary(max_size=40))
def test_a_body_that_cannot_be_read_is_kept_all_the_same(body):
    _, exchange = recorded(body, request=body)
    assert exchange.request_body == exchange.response_body == body


@given(st.binary(max_size=30), st.binary(max_size=30), st.binary(max_size=30), st.binary(max_size=30))
def test_a_request_is_rebuilt_exactly_from_any_base(start, was, now, end):
    exchange = call_pb2.Exchange(url="u", request_body=start + now + end)
    assert unpack(pack(exchange, start + was + end), start + was + end) == exchange


def test_quotas_are_read_from_both_providers_headers():
    now = datetime(2026, 1, 1, tzinfo=UTC)
    headers = {
        "x-ratelimit-limit-tokens": "1000",
        "x-ratelimit-remaining-tokens": "250",
        "x-ratelimit-reset-tokens": "1m30s",
        "anthropic-ratelimit-unified-5h-utilization": "1.0",
        "anthropic-ratelimit-unified-5h-status": "rejected",
        "anthropic-ratelimit-unified-5h-reset": str(int(now.timestamp()) + 7),
        "anthropic-ratelimit-requests-limit": "many",
    }
    found = [
        (q.name, q.used_fraction, q.exhausted, q.reset_time.seconds - now.timestamp()) for q in quotas_in(headers, now)
    ]
    assert found == [("tokens", 0.75, False, 90), ("five hour", 1, True, 7)]


def exhausted(answered, **facts):
    headers = {f"anthropic-ratelimit-unified-{name.replace('_', '-')}": value for name, value in facts.items()}
    return {quota.name: quota.exhausted for quota in quotas_in(headers, datetime.now(UTC), answered=answered)}


def test_a_quota_is_used_up_only_while_it_makes_the_provider_refuse():
    plain = {"overage_status": "rejected", "overage_reset": "4000000000", "representative_claim": "five_hour"}
    assert exhausted(True, status="allowed", **plain) == {"five hour": False}
    assert exhausted(False, status="rejected", **plain) == {"five hour": True}
    assert exhausted(True, status="rejected", overage_status="allowed") == {"plan": False}
    assert not quota_of({"status": "rejected", "rateLimitType": "five_hour", "isUsingOverage": True}).exhausted
    assert quota_of({"status": "rejected", "rateLimitType": "five_hour"}).exhausted


@pytest.mark.parametrize("path", ["/chat/completions", "/messages", "/responses"])
def test_what_is_written_to_the_cache_is_a_part_of_the_prompt_of_its_own(path):
    call, _ = recorded(as_stream(DIALECTS[path][1](replace(STEP, cache_write_tokens=500), "a-model")))
    assert (call.input_tokens, call.cached_tokens, call.cache_write_tokens) == (70, 30, 500)
    assert "500" in call.provider_usage
