"""A chat in the checkout moves to a worktree with its own changes, and only those."""

import pytest

from tests.support import fake_agent
from tests.support.worktrees import WorktreeChat
from truss_api.v1.work_pb2 import WORK_STATE_FAILED, WORK_STATE_OPEN

LINES = "".join(f"{number}\n" for number in range(1, 10))


def replace(old, new):
    return f"sed s/{old}/{new}/ a.txt > b; mv b a.txt"


def in_checkout(stack, project, *commands):
    chat = WorktreeChat(stack, project, stack.api.CreateSession(harness="fake", folder=project.root).session)
    for command in commands:
        chat.run(command)
    return chat


def move(chat, **choice):
    chat.id = chat.api.MoveToWorktree(session_id=chat.chat_id, worktree=choice).work.id
    return chat


def stayed(chat):
    return "".join(item.text for item in chat.api.items(chat.chat_id) if "stayed" in item.notice.title)


@pytest.fixture
def project(project):
    project.commit({"a.txt": LINES, "gone.txt": ""})
    return project


def test_only_its_own_changes_go_with_it(api, shared_stack, project):
    project.git("switch", "-c", "topic")
    head = project.commit({"topic.txt": ""})
    project.write({"a.txt": LINES.replace("9", "mine"), "notes.md": "mine\n", "draft.md": "mine\n"})
    chat = in_checkout(shared_stack, project, f"{replace(1, 'one')}; rm gone.txt; echo more >> draft.md")
    in_checkout(shared_stack, project, f"{replace(5, 'other')}; touch other.txt")
    chat.run("echo good > work.txt; git add work.txt")

    move(chat, target="main").rests(WORK_STATE_OPEN)
    folder = chat.worktree
    assert folder.git("rev-parse", "HEAD") == head
    assert folder.git("status", "--short").split() == ["M", "a.txt", "D", "gone.txt", "??", "work.txt"]
    assert (folder / "a.txt").read_text() == LINES.replace("1", "one")
    assert (project / "a.txt").read_text() == LINES.replace("9", "mine").replace("5", "other")
    assert project.git("status", "--short").split() == [
        "M",
        "a.txt",
        "??",
        "draft.md",
        "??",
        "notes.md",
        "??",
        "other.txt",
    ]
    assert (project / "draft.md").read_text() == "mine\nmore\n" and "draft.md" in stayed(chat)


def test_what_it_committed_stays_committed(api, shared_stack, project):
    chat = in_checkout(shared_stack, project, f"{replace(1, 'one')}; touch new.txt")
    project.commit({})
    move(chat.run(replace(2, "two"))).rests(WORK_STATE_OPEN)
    assert project.git("status", "--short") == "" and not stayed(chat)
    assert (chat.worktree / "a.txt").read_text() == LINES.replace("1", "one").replace("2", "two")


@pytest.mark.slow
def test_the_setup_sees_the_changes_and_its_failure_loses_none(api, shared_stack, project):
    project.commit({"truss.toml": 'setup = "cp work.txt seen.local; false"'})
    chat = move(in_checkout(shared_stack, project, "echo good > work.txt"))
    assert "set-up" in chat.rests(WORK_STATE_OPEN).reason
    assert (chat.worktree / "seen.local").read_text() == (chat.worktree / "work.txt").read_text() == "good\n"
    assert not (project / "work.txt").exists()


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["copying", "taking out"])
def test_a_crash_loses_nothing(stack, project, moment):
    fake_agent.install(stack.api)
    count = 600
    chat = move(in_checkout(stack, project, f"mkdir many; for n in $(seq {count}); do echo $n > many/$n; done"))

    def copied():
        return list(stack.home.node.glob("worktrees/*/many/[0-9]*"))

    def left():
        return list(project.path.glob("many/*"))

    while not (copied() if moment == "copying" else len(left()) < count):  # no pause, since the moment is short
        assert stack.node.poll() is None and chat.work.state != WORK_STATE_FAILED
    stack.kill_node()
    assert len({path.name for path in (*copied(), *left())}) == count

    stack.start_node()
    chat.rests(WORK_STATE_OPEN)
    assert not left() and len(copied()) == count
    assert all(path.read_text() == f"{path.name}\n" for path in copied())
