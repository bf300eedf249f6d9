"""Hermes's database and dsh's compressed logs, damaged. The conformance suite reads those that the programs write."""

import json
import sqlite3
from contextlib import closing

import zstandard

from truss_agent.harnesses.dsh.history import DshHistory
from truss_agent.harnesses.hermes.history import HermesHistory


def dialogue(history):
    return [(turn.prompt, [stored.text for stored in turn.items if stored.text]) for turn in history.turns("chat")]


def test_hermes_skips_what_was_rewound_and_reports_what_it_cannot_read(tmp_path):
    messages = [
        ("user", "q1", None, 1),
        ("assistant", "regretted", None, 0),
        ("hologram", "?", None, 1),
        ("assistant", "", '[{"torn', 1),
        ("assistant", "a1", None, 1),
    ]
    with closing(sqlite3.connect(tmp_path / "state.db")) as database, database:
        database.execute("CREATE TABLE sessions AS SELECT 'chat' AS id, '/work' AS cwd, NULL AS model")
        database.execute("""
            CREATE TABLE messages (id INTEGER PRIMARY KEY, role, content, tool_calls, active,
                                   session_id DEFAULT 'chat', timestamp DEFAULT 1, tool_call_id)
        """)
        database.executemany("INSERT INTO messages (role, content, tool_calls, active) VALUES (?, ?, ?, ?)", messages)
    history = HermesHistory({"HERMES_HOME": str(tmp_path)})

    assert [(chat.native_id, chat.title, chat.folder) for chat in history.sessions()] == [("chat", "q1", "/work")]
    assert dialogue(history) == [("q1", ["a1"])]
    assert all(f"message {number}" in problem for number, problem in zip((3, 4), history.problems, strict=True))


def test_a_hermes_database_that_is_not_one_is_reported(tmp_path):
    (tmp_path / "state.db").write_text("junk" * 100)
    history = HermesHistory({"HERMES_HOME": str(tmp_path)})

    assert list(history.sessions()) == []
    assert history.problems == [f"{tmp_path}/state.db: file is not a database"]


def test_dsh_keeps_every_whole_frame_and_reports_the_rest(tmp_path):
    def said(text):
        return [{"type": "text", "text": text}]

    records = [
        {"id": "chat", "cwd": "/work"},
        {"type": "user/message", "time": 1, "data": {"source": {"kind": "user"}, "content": said("q1")}},
        {"type": "hologram/shown", "time": 2, "seq": 7, "data": {}},
        {"type": "assistant/message", "time": 3, "data": {"message": {"content": said("a1")}}},
        {"type": "assistant/message", "time": 4, "data": {"message": {"content": said("cut short")}}},
    ]
    path = tmp_path / "sessions/--work--/chat/session.v4.jsonl.zstd"
    path.parent.mkdir(parents=True)
    path.write_bytes(b"".join(zstandard.compress(f"{json.dumps(record)}\n".encode()) for record in records)[:-5])
    history = DshHistory({"DSH_HOME": str(tmp_path)})

    assert dialogue(history) == [("q1", ["a1"])]
    assert all(fault in problem for fault, problem in zip(("event 7", "half written"), history.problems, strict=True))
