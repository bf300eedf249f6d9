"""Rows are found by what they refer to, whether 0.1.0 stored them or this version did."""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from truss_api.v1.task_pb2 import Task
from truss_link.node_pb2 import Event
from truss_server.board.upgrade import SQL_FUNCTIONS
from truss_server.core.store.migrate import migrate


@pytest.fixture
def old(tmp_path):
    """0.1.0's database, not yet migrated."""
    with tarfile.open(Path(__file__).parents[1] / "releases/0.1.0/home.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    with closing(sqlite3.connect(tmp_path / "hub/truss.db", isolation_level=None)) as database:
        yield database


def migrated(database):
    migrate(Path(database.execute("PRAGMA database_list").fetchone()[2]), functions=SQL_FUNCTIONS)
    return lambda sql, *parameters: database.execute(sql, parameters).fetchall()


def test_old_events_name_their_item_and_turn(old):
    query = migrated(old)
    rows = query("SELECT data, item_id, turn_id FROM events WHERE kind = 'Event'")
    for data, item_id, turn_id in rows:
        event = Event.FromString(data)
        assert item_id == event.item.id
        assert turn_id == (event.turn_started.turn_id or event.turn_ended.turn_id or event.command_received.command_id)
    assert any(row[1] for row in rows) and any(row[2] for row in rows)


def test_an_old_answer_is_forgotten_with_any_chat_that_it_names(old):
    (kept,), (doomed,), *_ = old.execute("SELECT id FROM sessions")
    gone = "0123456789abcdef"
    old.execute("INSERT INTO deletions VALUES (999999, 1, ?, 0)", (gone,))
    old.execute("DELETE FROM requests")
    for name, session_id in (("kept", kept), ("doomed", doomed), ("gone", gone)):
        answer = Task(lease={"session_id": session_id}).SerializeToString()
        old.execute("INSERT INTO requests VALUES (?, x'', NULL, ?, 0)", (name, answer))
    query = migrated(old)

    remembered = "SELECT id FROM requests WHERE response IS NOT NULL ORDER BY id"
    assert query(remembered) == [("doomed",), ("kept",)]
    query("DELETE FROM sessions WHERE id = ?", doomed)
    assert query(remembered) == [("kept",)]


def test_a_new_answer_is_forgotten_with_any_chat_that_it_names(node, bare_stack):
    source = node.new_session()
    node.api.SendPrompt(session_id=source, text="Hello")
    node.finish(node.take())
    fork = node.api.ForkSession(request_id="fork", session_id=source).session
    with closing(sqlite3.connect(bare_stack.home.hub / "truss.db")) as database:
        assert set(database.execute("SELECT session_id FROM request_sessions WHERE request_id = 'fork'")) == {
            (source,),
            (fork.id,),
        }
        node.api.DeleteSession(session_id=source)
        assert database.execute("SELECT response FROM requests WHERE id = 'fork'").fetchall() == [(None,)]
