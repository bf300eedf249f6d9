"""A fork that leaves out later turns has the files of its last one, or says that it has not."""

from pathlib import Path

import pytest

from tests.support.cards import doing
from tests.support.checkout import Checkout
from tests.support.worktrees import WorktreeChat
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED
from truss_api.v1.work_pb2 import WORK_STATE_OPEN


def run(api, session_id, *steps):
    turn = api.wait_turn(api.SendPrompt(session_id=session_id, text=doing(*steps)).turn)
    assert turn.state == TURN_STATE_COMPLETED, turn.error


def told(api, session_id):
    """What its agent is sent with a prompt."""
    run(api, session_id, {"say_prompt": True})
    return [item.text for item in api.items(session_id) if item.HasField("message")][-1]


def opened(stack, project, forked):
    chat = WorktreeChat(stack, project, forked.session)
    chat.rests(WORK_STATE_OPEN)
    return chat


def test_it_gets_a_worktree_with_the_files_and_the_commit_of_that_turn(api, shared_stack, project):
    project.commit({"edited": "0\n", "doomed": "0\n", ".gitignore": "ignored\n"})
    source = api.CreateSession(harness="fake", folder=project.root, title="Count").session.id
    run(api, source, "echo 1 > edited; git commit -qam One; echo 1 > script; chmod +x script; rm doomed")
    files, commit = project.contents(), project.git("rev-parse", "HEAD")
    run(api, source, "echo 2 > edited; echo 2 > later; git add -A; git commit -qm Two; echo 2 > ignored")
    now = project.contents()

    forked = api.ForkSession(session_id=source, at_turn=1)
    fork = opened(shared_stack, project, forked)

    assert forked.session.title == "Count (fork)" and "as turn 1 left them" in forked.remark
    assert (fork.worktree.contents(), fork.worktree.git("rev-parse", "HEAD")) == (files, commit)
    assert project.contents() == now
    prompt = told(api, fork.chat_id)
    assert f"now works in {fork.work.folder}" in prompt and "echo 1" in prompt and "echo 2" not in prompt
    assert "now works in" not in told(api, fork.chat_id)

    # Its first turn's checkpoint is its source's.
    again = api.ForkSession(session_id=fork.chat_id, at_turn=1)
    assert again.session.title == "Count (fork 2)"
    assert opened(shared_stack, project, again).worktree.contents() == files


@pytest.mark.slow
def test_a_worktrees_fork_has_its_commits_and_target_and_is_set_up_on_those_files(start, api, shared_stack, project):
    project.commit({"truss.toml": 'setup = "cat wanted > installed || true"\n', ".gitignore": "installed\n"})
    project.git("branch", "release")
    chat = start("echo 1 > kept; git add kept; git commit -qm One; echo first > wanted", target="release")
    chat.run("echo second > wanted; git commit -q --amend -m Amended")

    fork = opened(shared_stack, project, api.ForkSession(session_id=chat.chat_id, at_turn=1))

    assert fork.id != chat.id and fork.work.target == "release"
    assert [(fork.worktree / name).read_text() for name in ("kept", "installed")] == ["1\n", "first\n"]
    assert fork.worktree.git("log", "-1", "--format=%s") == "One"
    assert (chat.worktree / "wanted").read_text() == "second\n"
    assert fork.check().verification.file_count == 2


@pytest.mark.slow
def test_one_made_while_a_turn_is_at_work_has_none_of_that_turns_edits(start, api, shared_stack, project, tmp_path):
    chat = start("echo 1 > file")
    chat.send("echo 2 > file", {"wait_for": str(tmp_path / "never")})
    chat.until(lambda _: (chat.worktree / "file").read_text() == "2\n", "its edit")

    fork = opened(shared_stack, project, api.ForkSession(session_id=chat.chat_id))

    assert (fork.worktree / "file").read_text() == "1\n"


@pytest.mark.slow
def test_an_edit_in_a_submodule_comes_along(api, shared_stack, project, tmp_path):
    library = Checkout(tmp_path / "library").init({"code": "0\n"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, "library")
    project.commit({})
    source = api.CreateSession(harness="fake", folder=project.root).session.id
    for number in "12":
        run(api, source, f"echo {number} > library/code")

    fork = opened(shared_stack, project, api.ForkSession(session_id=source, at_turn=1))

    assert (fork.worktree / "library/code").read_text() == "1\n"
    assert not [item for item in api.items(fork.chat_id) if "not as" in item.notice.title]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("obstacle", "reason"),
    [("no git", "not in a git repository"), ("off", "no checkpoint"), ("asked", "since turn 1.")],
)
def test_without_a_worktree_both_are_told_that_the_files_have_gone_on(api, project, tmp_path, obstacle, reason):
    folder = Checkout(tmp_path / "plain").root if obstacle == "no git" else project.root
    project.git("config", "truss.checkpoints", str(obstacle != "off"))
    source = api.CreateSession(harness="fake", folder=folder).session.id
    for number in "12":
        run(api, source, f"echo {number} > file")

    forked = api.ForkSession(session_id=source, at_turn=1, same_folder=obstacle == "asked")

    assert (forked.session.folder, forked.session.worktree_id) == (folder, "")
    assert "may have changed" in forked.remark and reason in forked.remark
    assert any("may have changed" in item.notice.title for item in api.items(forked.session.id))
    assert "The files were not put back" in told(api, forked.session.id)
    assert Path(folder, "file").read_text() == "2\n"


@pytest.mark.slow
def test_checkpoints_are_listed_with_their_turns(api, shared_stack, project):
    source = api.CreateSession(harness="fake", folder=project.root).session.id
    for prompt in ("Say one\nand no more", "Say two"):
        api.wait_turn(api.SendPrompt(session_id=source, text=prompt).turn)

    _, *rows = shared_stack.trussctl("session", "checkpoints", source).stdout.splitlines()

    assert [(row.split()[1], row[-7:]) for row in rows] == [("1", "Say one"), ("2", "Say two")]
