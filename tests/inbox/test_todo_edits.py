"""A todo that two hands change at once keeps both changes."""

import pytest

from tests.support.refusal import refused
from truss_api.errors import Reason


def subtasks(*texts):
    """One that ends with "!" is done."""
    return {"values": [{"text": text.rstrip("!"), "done": text.endswith("!")} for text in texts]}


def shown(api, todo_id):
    return [subtask.text + "!" * subtask.done for subtask in api.GetTodo(todo_id=todo_id).todo.subtasks]


@pytest.mark.parametrize(
    ("seen", "meanwhile", "saved", "result"),
    [
        ("a b", "a b c", "a! b", "a! b c"),
        ("a b", "a b!", "a b d", "a b! d"),
        ("a b", "a", "a! b", "a!"),
        ("a! b", "a! b c", "a e", "a e c"),
        ("a a", "a a! b", "a! a", "a! a! b"),
        ("a", "a c!", "a c", "a c!"),
    ],
)
def test_subtasks_are_merged(api, seen, meanwhile, saved, result):
    todo_id = api.CreateTodo(change={"title": "Move", "subtasks": subtasks(*meanwhile.split())}).todo.id
    change = {"subtasks": subtasks(*saved.split()), "seen": {"subtasks": subtasks(*seen.split())}}
    api.UpdateTodo(todo_id=todo_id, change=change)
    assert shown(api, todo_id) == result.split()


def test_notes_that_changed_meanwhile_are_not_overwritten(api):
    todo_id = api.CreateTodo(change={"title": "Move", "notes": "Theirs"}).todo.id
    with refused(Reason.CHANGED_MEANWHILE, "Nothing was saved"):
        api.UpdateTodo(todo_id=todo_id, change={"notes": "Mine", "seen": {"notes": "Before"}})
    assert api.UpdateTodo(todo_id=todo_id, change={"title": "Go", "seen": {"notes": "Before"}}).todo.notes == "Theirs"


def test_a_change_that_waited_for_approval_keeps_what_was_added_while_it_waited(api, agent, cli):
    todo_id = api.CreateTodo(
        change={"title": "Move", "subtasks": subtasks("a", "b!"), "project_id": agent.session.project_id}
    ).todo.id
    agent("update_todo", id=todo_id, subtasks=["c"], labels=["agent"])
    agent("update_todo", id=todo_id, added_subtasks=["e"])
    cli("todo", "edit", todo_id, "--add-subtask", "d", "--label", "mine")
    assert shown(api, todo_id) == ["a", "b!", "d"]
    for approval in api.ListApprovals().approvals:
        cli("approval", "allow", approval.id)
    assert sorted(shown(api, todo_id)) == ["c", "d", "e"]
    assert api.GetTodo(todo_id=todo_id).todo.labels == ["mine", "agent"]
