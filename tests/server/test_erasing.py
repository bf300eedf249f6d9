"""A deleted chat leaves none of its words in any of Truss's files."""

import asyncio
import contextlib
import random
import sqlite3

import pytest
import zstandard

from tests.browser.played_chat import said
from tests.server.played_node import PlayedNode
from tests.support import fake_agent
from tests.support.waiting import wait_for
from truss_api import limits
from truss_api.v1.common_pb2 import TOOL_KIND_EXECUTE
from truss_api.v1.session_pb2 import APPROVAL_MODE_ALL
from truss_server.app.startup import running_hub
from truss_server.extras.storage import erasing

WORD = "zanzibar"
# The search index keeps runs of three characters, so a whole word would never be found there.
GLYPH = "\U00013080"
SECRET = f"{WORD} a{GLYPH}{GLYPH}{GLYPH}b"
# Compression leaves noise as it is, so this can be found in a body.
NOISE = random.Random(1).randbytes(2000)
TRACES = (WORD.encode(), GLYPH.encode()[1:], NOISE[500:532])


def files_with(folder, traces=TRACES):
    def holds(path):
        with contextlib.suppress(FileNotFoundError):
            data = path.read_bytes()
            return any(trace in data for trace in traces)

    return sorted(path.name for path in folder.rglob("*") if path.is_file() and holds(path))


def wait_erased(stack):
    with contextlib.suppress(AssertionError):
        wait_for(lambda: not files_with(stack.home.root), "the words to go", timeout=60)
    assert files_with(stack.home.root) == []


def query(path, sql):
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as database:
        return database.execute(sql).fetchall()


def back_up(stack):
    """As a migration does."""
    path = stack.home.hub / "truss.db.v1.backup"
    with contextlib.ExitStack() as files:
        source, copy = (
            files.enter_context(contextlib.closing(sqlite3.connect(p))) for p in (path.with_name("truss.db"), path)
        )
        source.backup(copy)
    return path


def interleave(node, kept, doomed):
    """Rows of two chats that grow and shrink side by side, which leaves scraps in their pages."""
    chance = random.Random(2)
    for _ in range(40):
        for session_id, words in ((kept, "stays "), (doomed, f"{SECRET} ")):
            rows = (said(str(chance.randrange(60)), words * chance.choice([1, 5, 20, 60])) for _ in range(8))
            node.emit(session_id, *(event for row in rows for event in row))


def test_a_real_chat_is_gone_from_every_file_within_a_minute(stack):
    api = stack.api
    assert NOISE[500:532] in zstandard.compress(NOISE)
    kept = api.CreateSession(harness=fake_agent.install(api), folder=str(stack.project)).session
    api.wait_turn(api.SendPrompt(session_id=kept.id, text="worth keeping").turn)
    session_id = api.CreateSession(
        harness="fake", folder=str(stack.project), approval_mode=APPROVAL_MODE_ALL
    ).session.id
    attachment = api.PutAttachment(session_id=session_id, name=f"{WORD}.bin", data=NOISE).attachment
    steps = {"think": SECRET}, {"shell": f"echo {SECRET}"}, {"say": SECRET * limits.KIB * 4}, {"say_environment": True}
    turn = api.wait_turn(
        api.SendPrompt(session_id=session_id, text=fake_agent.script(*steps), attachments=[attachment]).turn
    )
    token = api.items(session_id)[-1].text.partition('"TRUSS_TOKEN": "')[2].partition('"')[0]
    stack.connect(token).PostReport(request_id="report", title=SECRET, text=SECRET)
    stack.connect(token).CreateTodo(request_id="todo", change={"title": "Outlives it"})
    api.CreateGrant(
        request_id="grant", grant={"session_id": session_id, "tool_kind": TOOL_KIND_EXECUTE, "pattern": WORD}
    )
    api.CancelTurn(request_id="late", session_id=session_id, turn_id=turn.id)
    for attempt in ("rename", "rename again"):
        api.UpdateSession(request_id=attempt, session_id=session_id, title=SECRET)
    api.SendPrompt(session_id=session_id, text=fake_agent.script({"say": SECRET}, {"wait_for": "never"}))
    api.SendPrompt(request_id="queued", session_id=session_id, text=SECRET)
    assert api.SearchItems(text=WORD).hits
    backup = back_up(stack)
    assert {"truss.db-wal", backup.name} <= set(files_with(stack.home.hub))
    assert any(name.startswith("spool.db") for name in files_with(stack.home.node))

    api.DeleteSession(session_id=session_id)
    wait_erased(stack)

    assert {hit.session_id for hit in api.SearchItems(text="keeping").hits} == {kept.id}
    assert [todo.title for todo in api.ListTodos().todos] == ["Outlives it"]
    assert query(backup, "SELECT id FROM sessions") == [(kept.id,)]
    assert query(backup, "PRAGMA integrity_check") == [("ok",)]
    assert not api.GetStatus().problems


def test_scraps_go_too_though_the_hub_dies_and_a_reader_is_in_the_way(node, bare_stack):
    kept, doomed = node.new_session(), node.new_session()
    interleave(node, kept, doomed)
    before = node.api.items(kept)
    with contextlib.closing(sqlite3.connect(bare_stack.home.hub / "truss.db", isolation_level=None)) as reader:
        reader.executescript("BEGIN; SELECT * FROM history")
        node.api.DeleteSession(session_id=doomed)
        (problem,) = wait_for(lambda: node.api.GetStatus().problems, "the problem")
        assert "cannot erase deleted chats" in problem and "Something is reading" in problem
        bare_stack.kill_hub()
    bare_stack.start_hub()
    wait_erased(bare_stack)
    assert bare_stack.api.items(kept) == before


@pytest.mark.slow
async def test_a_large_database_is_swept_at_once_and_rewritten_when_no_agent_is_at_work(bare_stack, monkeypatch):
    monkeypatch.setattr(erasing, "REWRITTEN_AT_ONCE", 0)

    def scenario(node):
        kept, doomed = node.new_session(), node.new_session()
        interleave(node, kept, doomed)
        node.api.SendPrompt(session_id=kept, text="At work")
        at_work = node.take()
        node.api.DeleteSession(session_id=doomed)
        wait_for(lambda: query(path, "SELECT swept FROM erasures") == [(1,)], "the sweep")
        assert query(path, "PRAGMA freelist_count") == [(0,)]
        node.finish(at_work)
        wait_for(lambda: not query(path, "SELECT * FROM erasures"), "the rewrite")

    bare_stack.home.create()
    path = bare_stack.home.hub / "truss.db"
    async with running_hub(bare_stack.home, 0, 0):
        bare_stack.api = bare_stack.connect(bare_stack.home.operator_token.read())
        with contextlib.closing(await asyncio.to_thread(PlayedNode(bare_stack).link)) as node:
            await asyncio.to_thread(scenario, node)
    assert files_with(bare_stack.home.root) == []
