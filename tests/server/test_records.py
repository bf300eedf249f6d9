"""The timeline, and the database as a whole."""

import json
import os
import sqlite3
from contextlib import closing

from tests.browser.played_chat import said
from tests.support import fake_agent
from truss_api.v1.approval_pb2 import DECISION_DENY
from truss_api.v1.common_pb2 import TOOL_KIND_EXECUTE
from truss_api.v1.token_pb2 import ROLE_VIEWER


def test_the_timeline_says_who_did_what_and_is_filtered(api, new_session, shared_stack):
    session = new_session()
    api.CreateGrant(grant={"project_id": session.project_id, "tool_kind": TOOL_KIND_EXECUTE, "pattern": "echo *"})
    turn = api.SendPrompt(session_id=session.id, text=fake_agent.script({"shell": "echo hi"}, {"shell": "rm x"})).turn
    api.AnswerApproval(approval_id=api.wait_approval(session.id).id, decision=DECISION_DENY, note="Keep it.")
    api.wait_turn(turn)

    def entries(**fields):
        return list(api.ListTimeline(filter={"project_id": session.project_id}, **fields).entries)[::-1]

    answers = [(entry.actor.split()[0], entry.summary) for entry in entries(kinds=["approval"])]
    assert (answers[1], answers[3]) == (("grant", "Allowed: echo hi"), ("trussctl", "Denied: rm x (Keep it.)"))
    assert [entry.kind for entry in entries(actor="trussctl")] == ["session", "grant", "turn", "approval"]
    assert entries(kinds=["grant"])[0].summary == "Create grant: execute, echo *"
    assert "trace" not in {entry.kind for entry in entries()}
    assert entries(kinds=["trace"])
    tool = entries(kinds=["tool"], with_detail=True)[0]
    assert json.loads(tool.detail)["item"]["id"] == tool.item_id
    facets = api.GetTimelineFacets()
    assert {"approval", "tool"} <= set(facets.kinds)
    assert "trussctl" in facets.actors
    assert "Denied: rm x" in shared_stack.trussctl("timeline", "--session", session.id).stdout

    api.DeleteSession(session_id=session.id)
    deleted = f"Delete chat: {session.id[:8]}, on fake in {session.folder}"
    assert [entry.summary for entry in entries()] == ["Create grant: execute, echo *", deleted]


def test_an_entry_names_its_subject_even_once_that_is_gone(api, new_session):
    def newest():
        return api.ListTimeline(actor="trussctl", page_size=1).entries[0].summary

    todo = api.CreateTodo(change={"title": "Renew the lease"}).todo
    api.DeleteTodo(todo_id=todo.id[:8])
    assert newest() == "Delete todo: Renew the lease"
    api.RevokeToken(token_id=api.CreateToken(name="the old phone", role=ROLE_VIEWER).token.id)
    assert newest() == "Revoke token: the old phone"
    api.AddHost(name="attic", address="127.0.0.1")
    api.RevokeHost(host_id="attic")
    api.UpdateHost(host_id="attic", name="cellar")
    api.RemoveHost(host_id="cellar")
    said = [entry.summary for entry in api.ListTimeline(actor="trussctl", page_size=3).entries]
    assert said == ["Remove host: cellar", "Update host: attic, cellar", "Revoke host: attic"]
    api.SetBudget(budget={"scope": "BUDGET_SCOPE_TASK", "limit_usd": 20})
    assert newest() == "Set budget: card, limit usd 20"

    session = new_session(title="Refunds")
    grant = api.CreateGrant(grant={"session_id": session.id, "tool_kind": TOOL_KIND_EXECUTE, "pattern": "zebra"}).grant
    api.RevokeGrant(grant_id=grant.id)
    assert newest() == "Revoke grant: zebra"
    api.CloseSession(session_id=session.id)
    assert newest() == "Close chat: Refunds"
    api.DeleteSession(session_id=session.id)
    assert not any(word in each.summary for each in api.ListTimeline().entries for word in ("zebra", "Refunds"))


def test_an_entry_leads_to_its_item_and_an_item_to_its_entry(api, new_session):
    session = new_session()
    for text in ("first", "second"):
        api.wait_turn(api.SendPrompt(session_id=session.id, text=text).turn)
    items = {item.text: item.id for item in api.items(session.id)}

    def entries(**fields):
        found = api.ListTimeline(filter={"session_id": session.id}, **fields).entries
        return [(entry.summary, entry.item_id) for entry in found]

    assert ("Send prompt: first", items["first"]) in entries()
    assert ("Turn completed: first", items["echo: first"]) in entries()
    assert entries(from_item_id=items["echo: first"])[0] == ("Reply: echo: first", items["echo: first"])
    assert entries(from_item_id=items["second"])[0] == ("Send prompt: second", items["second"])


def test_a_backup_is_whole_private_and_replaces_nothing(node, bare_stack, tmp_path):
    session_id = node.new_session(title="Kept")
    node.emit(session_id, *said("a", "worth keeping"))
    copy = tmp_path / "copy.db"
    bare_stack.trussctl("db", "backup", copy)
    assert copy.stat().st_mode & 0o777 == 0o600
    assert "exists already" in bare_stack.trussctl("db", "backup", copy, check=False).stderr
    with closing(sqlite3.connect(copy)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]

    node.api.DeleteSession(session_id=session_id)
    bare_stack.kill_hub()
    for file in bare_stack.home.hub.glob("truss.db*"):
        file.unlink()
    copy.rename(bare_stack.home.hub / "truss.db")
    bare_stack.start_hub()
    assert [hit.session_title for hit in bare_stack.api.SearchItems(text="keeping").hits] == ["Kept"]


def test_pruning_removes_only_what_is_named_and_gives_the_space_back(node, bare_stack):
    archived, live = node.new_session(), node.new_session()
    for number in range(6):
        node.emit(archived, *said(str(number), os.urandom(400_000).hex()))
    assert node.api.SearchItems(text="abc").hits
    node.api.UpdateSession(session_id=archived, archived=True)

    def prune(*options):
        return json.loads(bare_stack.trussctl("db", "prune", "--json", *options).stdout)["sessions"]

    assert (prune(), prune("--archived", "1d"), prune("--archived", "0s", "--dry-run")) == (0, 0, 1)
    before = node.api.GetStorageStats().bytes
    assert prune("--archived", "0s") == 1
    assert [session.id for session in node.api.ListSessions(include_archived=True).sessions] == [live]
    assert node.api.GetStorageStats().bytes < before / 5
    assert "large bodies  0 in" in bare_stack.trussctl("db", "stats").stdout
