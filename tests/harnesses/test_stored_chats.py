"""Stored chats that the real programs cannot be made to write on demand: rewound, damaged, old or huge."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truss_agent.harnesses.adapter import HarnessError
from truss_agent.harnesses.claude.history import ClaudeHistory
from truss_agent.harnesses.pi.history import PiHistory
from truss_agent.harnesses.records import TAIL_BYTES, parse_records
from truss_api.v1 import item_pb2


class PiFile:
    history = PiHistory
    variable, folder, name = "PI_CODING_AGENT_DIR", ".pi/agent", "sessions/--work--/2026_chat.jsonl"
    header = {"type": "session", "version": 3, "id": "chat", "cwd": "/work"}  # noqa: RUF012
    model = "acme/big"

    def record(self, name, parent, kind, /, **fields):
        return {"type": kind, "id": name, "parentId": parent, "timestamp": "2026-01-02T03:04:05.000Z", **fields}

    def user(self, text, parent):
        return self.record(text, parent, "message", message={"role": "user", "content": text})

    def reply(self, text, parent, *blocks):
        content = [{"type": "text", "text": text}, *blocks]
        message = {"role": "assistant", "provider": "acme", "model": "big", "content": content, "stopReason": "stop"}
        return self.record(text, parent, "message", message=message)

    def tool(self):
        return {"type": "toolCall", "id": "tool", "name": "bash", "arguments": {"command": "ls"}}

    def title(self, text, parent):
        return self.record(text, parent, "session_info", name=text)


class ClaudeFile:
    history = ClaudeHistory
    variable, folder, name = "CLAUDE_CONFIG_DIR", ".claude", "projects/-work/chat.jsonl"
    header = {"type": "queue-operation"}  # noqa: RUF012
    model = "big"

    def record(self, name, parent, kind, **fields):
        time = "2026-01-02T03:04:05.000Z"
        return {"type": kind, "uuid": name, "parentUuid": parent, "cwd": "/work", "timestamp": time, **fields}

    def user(self, text, parent):
        return self.record(text, parent, "user", message={"role": "user", "content": text})

    def reply(self, text, parent, *blocks):
        message = {"id": text, "model": "big", "content": [{"type": "text", "text": text}, *blocks]}
        return self.record(text, parent, "assistant", message=message)

    def tool(self):
        return {"type": "tool_use", "id": "tool", "name": "Bash", "input": {"command": "ls"}}

    def title(self, text, parent):
        return {"type": "custom-title", "customTitle": text}


@pytest.fixture(params=[PiFile(), ClaudeFile()], ids=["pi", "claude"])
def file(request):
    return request.param


def store(file, home, *records, start="", newline="\n", end="\n"):
    """Returns a history that can see the chat. A record may be a raw line."""
    path = home / file.folder / file.name
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [record if isinstance(record, str) else json.dumps(record) for record in (file.header, *records)]
    path.write_bytes((start + newline.join(lines) + end).encode())
    return file.history({"HOME": str(home)})


def dialogue(history):
    turns = history.turns("chat")
    return [(turn.prompt, [stored.text for stored in turn.items if stored.item.HasField("message")]) for turn in turns]


def test_only_the_live_branch_is_read(file, tmp_path):
    rewound = [file.user("regretted", "a1"), file.reply("a2", "regretted")]
    kept = [file.user("q2", "a1"), file.reply("a3", "q2")]
    history = store(file, tmp_path, file.user("q1", None), file.reply("a1", "q1"), *rewound, *kept)
    assert dialogue(history) == [("q1", ["a1"]), ("q2", ["a3"])]
    assert history.problems == []
    first, again = (list(history.turns("chat")) for _ in range(2))
    assert first == again
    assert first[0].time.isoformat() == "2026-01-02T03:04:05+00:00"


def test_a_bad_record_is_reported_and_costs_only_itself(file, tmp_path):
    shapeless = file.reply("shapeless", "q2")
    shapeless["message"]["content"] = 7
    history = store(
        file,
        tmp_path,
        file.user("q1", None),
        '{"torn": ',
        file.user("q2", "the torn one"),
        shapeless,
        file.record("novel", "shapeless", "hologram"),
        file.reply("a2", "novel", file.tool()),
        '{"half',
        start="\ufeff",
        newline="\r\n",
        end="",
    )
    assert dialogue(history) == [("q1", []), ("q2", ["a2"])]
    faults = ["line 3 is not a JSON object", "line 8 was only half written", "unknown shape", "unknown type hologram"]
    assert all(fault in problem for fault, problem in zip(faults, history.problems, strict=True))
    assert list(history.turns("chat"))[-1].items[-1].item.status == item_pb2.ITEM_STATUS_INTERRUPTED


def test_listing_reads_only_the_ends_of_a_file(file, tmp_path):
    opening = [file.user("first line\nsecond line", None), file.reply("a1", None)]
    middle = ["junk that would be reported if it were read", json.dumps({"padding": "x" * 2 * TAIL_BYTES})]
    history = store(file, tmp_path, *opening, *middle, file.reply("a2", "a1"))
    [session] = history.sessions()
    assert (session.native_id, session.title, session.folder) == ("chat", "first line …", "/work")
    assert (session.model, history.problems) == (file.model, [])
    [named] = store(file, tmp_path, *opening, *middle, file.title("Its name", "a1")).sessions()
    assert named.title == "Its name"


def test_chats_are_looked_for_where_the_harness_keeps_them(file, tmp_path):
    store(file, tmp_path / "other", file.user("hello", None))
    assert not list(file.history({"HOME": str(tmp_path)}).sessions())
    history = file.history({"HOME": str(tmp_path), file.variable: f"~/other/{file.folder}"})
    assert [session.native_id for session in history.sessions()] == ["chat"]
    for unknown in ("cha", "*", "../-work/chat"):
        with pytest.raises(HarnessError, match="has no chat"):
            history.turns(unknown)


def test_pi_may_keep_its_chats_in_one_folder_of_the_users_choice(tmp_path):
    file = PiFile()
    store(file, tmp_path / "other", file.user("hello", None))
    chosen = str((tmp_path / "other" / file.folder / file.name).parent)
    assert dialogue(PiHistory({"HOME": str(tmp_path), "PI_CODING_AGENT_SESSION_DIR": chosen})) == [("hello", [])]
    (tmp_path / "settings.json").write_text(json.dumps({"sessionDir": chosen}), encoding="utf-8-sig")
    assert dialogue(PiHistory({"PI_CODING_AGENT_DIR": str(tmp_path)})) == [("hello", [])]


def test_half_of_a_surrogate_pair_does_not_lose_its_record():
    assert list(parse_records([rb'{"text": "cut \ud83d"}'], "file", [])) == [{"text": "cut ?"}]


@given(st.lists(st.binary() | st.dictionaries(st.text(), st.text())))
def test_every_object_is_read_whatever_lies_between(parts):
    objects = [part for part in parts if isinstance(part, dict)]
    lines = [json.dumps(part, ensure_ascii=False).encode() if isinstance(part, dict) else b"!" + part for part in parts]
    problems = []
    assert list(parse_records(lines, "file", problems)) == objects
    assert len(problems) == len(parts) - len(objects)
