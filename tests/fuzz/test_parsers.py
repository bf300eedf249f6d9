"""Damaged input costs only itself, and gets a named error rather than a crash."""

import contextlib
import json
import struct
from pathlib import Path

import httpx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import truss_agent
from tests.agent.test_tap import STEP, as_stream, recorded
from tests.fuzz.damage import damaged_bytes, damaged_json
from tests.harnesses.test_stored_chats import ClaudeFile, PiFile, store
from tests.support import fake_agent
from tests.support.scripted_model import DIALECTS
from tests.support.served import DESCRIPTORS
from truss_agent.harnesses.adapter import HarnessError
from truss_agent.harnesses.lines import LineReader
from truss_api.errors import TrussError
from truss_api.manifest import load_manifest
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED

many = settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
MANIFEST = (Path(truss_agent.__file__).parent / "harnesses/hermes/truss-plugin.toml").read_bytes()
LINE = json.dumps({"method": "update", "params": {"text": "é\u2028", "n": [1.5, None]}}, ensure_ascii=False).encode()
READS = [f"/{each.full_name}/{name}" for each in DESCRIPTORS for name in each.methods_by_name if name[:4] == "List"]
TEXT = {"type": "text", "text": "Some text"}
UPDATES = [
    {"sessionUpdate": "agent_thought_chunk", "content": TEXT},
    {"sessionUpdate": "tool_call", "toolCallId": "t", "title": "ls", "kind": "execute", "rawInput": {"command": "ls"}},
    {
        "sessionUpdate": "tool_call_update",
        "toolCallId": "t",
        "status": "completed",
        "locations": [{"path": "/a"}],
        "content": [
            {"type": "diff", "path": "/a", "oldText": "a", "newText": "b"},
            {"type": "content", "content": TEXT},
        ],
    },
    {"sessionUpdate": "plan", "entries": [{"content": "Do it", "status": "pending", "priority": "high"}]},
    {"sessionUpdate": "usage_update", "used": 1, "size": 2, "cost": {"amount": 0.1, "currency": "USD"}},
    {"sessionUpdate": "available_commands_update", "availableCommands": [{"name": "a", "description": "b"}]},
]


@many
@given(damaged_bytes(LINE), st.integers(1, 40))
def test_a_harness_line_never_harms_its_neighbours_however_it_is_cut(line, size):
    data, reader = b'{"a":1}\n' + line + b'\n{"z":1}', LineReader(lambda *_: None, limit=len(LINE))
    found = [each for at in range(0, len(data), size) for each in reader.feed(data[at : at + size])]
    found += reader.finish()
    assert (found[0], found[-1]) == ({"a": 1}, {"z": 1})
    json.dumps(found, ensure_ascii=False).encode()


def test_damaged_updates_from_an_agent_do_not_end_its_turn(stack):
    api = stack.api
    chat = api.CreateSession(harness=fake_agent.install(api), folder=str(stack.project)).session.id

    @settings(max_examples=30, suppress_health_check=[HealthCheck.large_base_example])
    @given(st.tuples(*map(damaged_json, UPDATES * 2)))
    def check(updates):
        script = fake_agent.script(*({"update": each} for each in updates), {"say": "The end."})
        turn = api.wait_turn(api.SendPrompt(session_id=chat, text=script).turn)
        assert turn.state == TURN_STATE_COMPLETED, turn.error
        assert any(item.text == "The end." for item in api.items(chat) if item.turn_id == turn.id)

    check()
    assert not api.GetStatus().problems


def test_a_damaged_grpc_web_request_gets_a_trailer_that_blames_the_request(stack):
    headers = {"authorization": f"Bearer {stack.home.operator_token.read()}", "content-type": "application/grpc-web"}

    @many
    @given(st.sampled_from(READS), damaged_bytes(b"\x08\x05\x12\x03abc\x1a\x02id\x20\x01"), st.data())
    def check(path, message, data):
        frame = struct.pack(">BI", 0, len(message)) + message
        answer = web.post(path, content=data.draw(st.just(frame) | damaged_bytes(frame))).content
        assert b"grpc-status: 0\r\n" in answer or b"truss-error: " in answer, answer
        assert b"truss-error: INTERNAL" not in answer

    with httpx.Client(base_url=stack.home.web_url.read(), headers=headers, trust_env=False, timeout=60) as web:
        check()


@pytest.mark.parametrize("dialect", ["/chat/completions", "/messages", "/responses", ":streamGenerateContent"])
@many
@given(st.data())
def test_a_damaged_tapped_stream_is_recorded_as_it_came(dialect, data):
    events = [each for _, each in DIALECTS[dialect][1](STEP, "model")]
    body = as_stream((None, json.dumps(each)) for each in data.draw(damaged_json(events)))
    body = data.draw(st.just(body) | damaged_bytes(body))
    assert recorded(body, url=f"https://host.invalid/v1{dialect}")[1].response_body == body


@pytest.mark.parametrize("file", [PiFile(), ClaudeFile()], ids=["pi", "claude"])
@many
@given(st.data())
def test_a_damaged_stored_chat_is_read_or_named(tmp_path, file, data):
    records = [file.user("q1", None), file.reply("a1", "q1", file.tool()), file.title("T", "a1"), file.user("q2", "a1")]
    history = store(file, tmp_path, *map(json.dumps, data.draw(damaged_json(records))))
    assert len(list(history.sessions())) <= 1
    with contextlib.suppress(HarnessError):
        assert len(list(history.turns("chat"))) <= len(records)


@many
@given(damaged_bytes(MANIFEST))
def test_a_damaged_manifest_is_read_or_named(tmp_path, content):
    (path := tmp_path / "truss-plugin.toml").write_bytes(content)
    try:
        assert len(load_manifest(path).harness) <= 1
    except TrussError as error:
        assert str(path) in error.message
