"""What sets real model servers apart: their windows, what they want back, and the way to them."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.mm.client import Refused
from tests.support import proxies

LONG = "Some words to fill it. " * 300
READ = {"index": 0, "id": "call_1", "function": {"name": "read_file", "arguments": '{"path": "a"}'}}


class StandIn(ThreadingHTTPServer):
    """Like Ollama, it drops the oldest messages until a request fits, and counts only the rest."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        self.window = 4096
        self.row = {"id": "small"}
        # Answers by path. Ollama's list is empty until the model is loaded.
        self.pages = {}
        self.loaded = False
        # Each is the deltas of one reply, or an error.
        self.replies = []
        self.requests = []
        self.dropped = 0

    def count(self, body):
        kept = list(body["messages"])
        while (tokens := len(json.dumps([kept, body.get("tools")])) // 4) > self.window and len(kept) > 2:
            del kept[1]
            self.dropped += 1
        return min(tokens, self.window)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        pages = {"/v1/models": {"data": [self.server.row]}, **self.server.pages}
        if not self.server.loaded:
            pages["/api/ps"] = {"models": []}
        page = pages.get(self.path.partition("?")[0])
        self.answer(200 if page else 404, "application/json", json.dumps(page))

    def do_POST(self):
        body, server = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        server.loaded = True
        if self.path != "/v1/chat/completions":
            return self.answer(200, "application/json", "{}")
        server.requests.append(body)
        reply = server.replies.pop(0) if server.replies else [{"content": "ok"}]
        if isinstance(reply, dict):
            return self.answer(400, "application/json", json.dumps({"error": reply}))
        usage = {"prompt_tokens": server.count(body), "completion_tokens": 1}
        chunks = [{"choices": [{"delta": delta}]} for delta in reply]
        chunks.append({"choices": [{"finish_reason": "stop"}], "usage": usage})
        return self.answer(200, "text/event-stream", "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks))

    def answer(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def window(mm):
    return mm.updates("usage_update")[-1]["size"]


OLLAMA = {
    "/api/ps": {"models": [{"name": "other", "context_length": 9}, {"name": "small:latest", "context_length": 4096}]}
}


def test_nothing_is_dropped_by_a_server_that_names_its_window(start, server):
    server.pages, server.row["context_length"] = OLLAMA, 131_072
    mm = start(AGENT_PROVIDER="ollama", AGENT_BASE_URL=server.url, AGENT_CONTEXT_WINDOW="32000").open()
    said = "".join(mm.prompt(LONG) for _ in range(6))

    assert (window(mm), server.dropped) == (4096, 0)
    assert "Compacted" in said and "read only" not in said

    server.pages = {"/api/ps": {"models": [{"name": "small", "context_length": 65_536}]}}
    mm.prompt("It was restarted with more.")
    assert window(mm) == 32_000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("provider", "row", "pages"),
    [
        ("openai", {"owned_by": "library"}, OLLAMA),
        ("llamacpp", {}, {"/props": {"default_generation_settings": {"n_ctx": 4096}}}),
        ("lmstudio", {}, {"/api/v0/models": {"data": [{"id": "small", "loaded_context_length": 4096}]}}),
        ("openai", {"max_model_len": 4096}, {}),
    ],
)
def test_each_server_is_asked_in_its_own_way(start, server, provider, row, pages):
    server.row, server.pages = server.row | row, pages
    mm = start(AGENT_PROVIDER=provider, AGENT_BASE_URL=server.url).open()
    mm.prompt("Hello.")

    assert window(mm) == 4096


def test_a_count_far_below_what_was_sent_is_told_and_shrinks_the_window(start, server):
    mm = start(AGENT_PROVIDER="openai", AGENT_BASE_URL=server.url).open()
    warning = next(said for said in (mm.prompt(LONG) for _ in range(6)) if "read only" in said)
    dropped = server.dropped

    assert "keeps within 4,096" in warning
    assert "Compacted" in mm.prompt(LONG)
    assert (window(mm), server.dropped) == (4096, dropped)
    assert {call["_meta"]["truss/call"]["provider"] for call in mm.updates("session_info_update")} == {"127.0.0.1"}


@pytest.mark.slow
def test_a_refusal_that_names_the_window_is_believed(start, server):
    mm = start(AGENT_PROVIDER="dmr", AGENT_BASE_URL=server.url).open()
    mm.prompt(LONG)
    server.replies = [{"message": "the request exceeds the available context size", "n_ctx": 2048}]

    assert "Compacted" in mm.prompt("More.")
    assert window(mm) == 2048


@pytest.mark.slow
def test_a_window_that_leaves_little_room_is_pointed_out_once(start, server):
    server.pages = {"/api/ps": {"models": [{"name": "small", "context_length": 4096}]}}
    mm = start(AGENT_PROVIDER="ollama", AGENT_BASE_URL=server.url, AGENT_SYSTEM_PROMPT=LONG).open()

    assert "OLLAMA_CONTEXT_LENGTH" in mm.prompt("Hello.")
    assert "OLLAMA_CONTEXT_LENGTH" not in mm.prompt("Again.")


def test_reasoning_and_signatures_go_back_to_their_own_server_alone(start, server):
    signature = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "id": "call_1", "data": "x"}
    server.replies = [
        [
            {"reasoning_content": "Let me ", "reasoning_details": [text | {"text": "Let me "}]},
            {"reasoning_content": "look.", "reasoning_details": [text | {"text": "look.", "signature": "s"}, sealed]},
            {"tool_calls": [READ | signature]},
        ],
        [{"reasoning_content": "", "tool_calls": [READ]}],
    ]
    mm = start(AGENT_PROVIDER="openai", AGENT_BASE_URL=server.url).open()
    mm.prompt("Look.")
    first, result, second = live = server.requests[-1]["messages"][2:5]

    assert (first["reasoning_content"], second["reasoning_content"]) == ("Let me look.", "")
    assert first["reasoning_details"] == [text | {"text": "Let me look.", "signature": "s"}, sealed]
    assert first["tool_calls"][0].items() >= {"id": "call_1", **signature}.items()
    assert result["tool_call_id"] == "call_1"
    assert second.keys() == {"role", "content", "tool_calls", "reasoning_content"}

    def resumed_on(provider):
        again = start(AGENT_PROVIDER=provider, AGENT_BASE_URL=server.url)
        again.open("session/resume", sessionId=mm.session_id).prompt("Go on.")
        return server.requests[-1]["messages"][2:5]

    assert resumed_on("openai") == live
    elsewhere = json.dumps(resumed_on("dmr"))
    assert "read_file" in elsewhere and '"reasoning_' not in elsewhere and "extra_content" not in elsewhere


@pytest.mark.parametrize("scheme", ["socks", *(pytest.param(s, marks=pytest.mark.slow) for s in ("socks5h", "http"))])
def test_it_reaches_its_model_through_a_proxy(start, server, tmp_path, scheme):
    with proxies.CompanyProxy(tmp_path, server.server_address[1]) as proxy:
        way = {"ALL_PROXY": f"{scheme}://{proxy.address}", "SSL_CERT_FILE": str(proxy.authority)}
        mm = start(AGENT_PROVIDER="ollama", AGENT_BASE_URL=proxies.URL, **way).open()

        assert mm.prompt("Hello.") == "ok"
        assert set(proxy.tunnels) == {(scheme.removesuffix("5h"), proxies.HOST)}


@pytest.mark.slow
def test_a_proxy_that_it_cannot_use_is_named_and_loopback_needs_none(start, server):
    way = {"ALL_PROXY": "socks4://me:secret@127.0.0.1:9"}
    assert start(AGENT_BASE_URL=server.url, **way).open().prompt("Hello.") == "ok"
    with pytest.raises(Refused, match=r"cannot use the proxy socks4://127\.0\.0\.1:9\. "):
        start(AGENT_BASE_URL=proxies.URL, **way).open()
