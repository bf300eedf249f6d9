"""What becomes of a worktree's folder and branch after a merge or a drop, and going on from there."""

import shutil

import pytest

from tests.support import fake_agent
from tests.support.cards import GOOD_WORK
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import task_pb2
from truss_api.v1 import work_pb2 as pb

SQUASH = {"method": task_pb2.MERGE_METHOD_SQUASH}


def in_trash(stack, folder):
    """What the trash has under the name of a worktree's folder."""
    found = next(stack.user_home.rglob(f"files/{folder.name}"))
    return {str(path.relative_to(found)) for path in found.rglob("*") if path.is_file()}


def tidied(chat):
    return chat.until(lambda work: not (work.session_ids or work.tidying), "it to be tidied")


def test_a_squashed_worktree_goes_once_its_chat_has_and_what_its_agent_made_is_in_the_trash(start, project, tmp_path):
    commands = f'setup = "touch set-up.local"\nteardown = "cat work.txt > {tmp_path}/torn; touch teardown.log"\n'
    project.commit({"truss.toml": f'checks = ["true"]\n{commands}'})
    chat = start(GOOD_WORK, "mkdir out; touch out/notes.local", title="Squash me")
    folder = chat.worktree.path
    chat.merge(**SQUASH)
    assert (folder.exists(), (tmp_path / "torn").exists()) == (True, False)

    assert (tidied(chat.archive()).folder, folder.exists(), (tmp_path / "torn").read_text()) == ("", False, "good\n")
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert in_trash(chat.stack, folder) == {"out/notes.local"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("touch later.txt", "uncommitted changes: later.txt"),
        ("git commit -q --allow-empty -m Later", "commits that are not in main"),
        ("touch idea; git stash -q -u", "stashed changes"),
        ("git switch -qc side; git commit -q --allow-empty -m Side; git switch -q -", "another branch"),
    ],
)
def test_nothing_unmerged_goes_but_to_the_trash_when_asked(api, start, project, step, words):
    chat = start(GOOD_WORK, title=words)
    folder, branch = chat.worktree, chat.merge(**SQUASH).branch
    folder.git("-c", f"alias.step=!{step}", "step")

    work = tidied(chat.archive())
    assert (words in work.reason, "--trash" in work.reason, work.folder) == (True, True, folder.root)
    api.DropWork(worktree_id=chat.id, trash=True)
    assert (tidied(chat).folder, folder.path.exists()) == ("", False)
    assert "work.txt" in in_trash(chat.stack, folder.path)
    assert bool(project.git("branch", "--list", branch)) == ("Later" in step)


def test_a_teardown_that_fails_keeps_the_folder(start, project):
    project.commit({"truss.toml": 'checks = ["true"]\nteardown = "echo the database is in use; exit 3"\n'})
    chat = start(GOOD_WORK).archive()
    assert "exited with 3 (“the database is in use”)" in chat.merge().reason
    assert (chat.worktree / "work.txt").exists()


@pytest.mark.slow
def test_after_a_merge_it_goes_on_from_todays_target_with_what_came_since(start, project):
    chat = start(GOOD_WORK)
    folder = chat.worktree
    chat.merge(**SQUASH)
    folder.commit({"since.txt": ""}, "Since")
    folder.write({"draft.txt": ""})
    today = project.commit({"work.txt": "good, and changed on main\n"})

    chat.run("grep -q changed work.txt && test -e since.txt -a -e draft.txt")
    assert (chat.work.folder, folder.git("rev-parse", "HEAD~1")) == (folder.root, today)
    assert chat.merge().verification.file_count == 2

    tidied(chat.archive())
    chat.api.UpdateSession(session_id=chat.chat_id, archived=False)
    today = project.commit({"newest.txt": ""})
    chat.run("test -e newest.txt")
    work = chat.rests(pb.WORK_STATE_OPEN)
    assert (work.folder, work.status.commit, work.summary) == (folder.root, today, "No changes yet")


def test_after_a_drop_or_a_removal_by_hand_it_goes_on_from_its_branch(api, start, project):
    chat = start(GOOD_WORK)
    folder, commit = chat.worktree.path, chat.check().verification.commit
    api.DropWork(worktree_id=chat.archive().id)
    assert (tidied(chat).folder, project.git("rev-parse", chat.work.branch)) == ("", commit)
    api.UpdateSession(session_id=chat.chat_id, archived=False)
    chat.run("grep -q good work.txt")

    shutil.rmtree(folder)
    chat.until(lambda work: work.state == pb.WORK_STATE_FAILED, "the loss to be noticed")
    chat.run("grep -q good work.txt && touch again.txt")
    assert chat.merge().verification.file_count == 2


@pytest.mark.slow
def test_a_tidy_that_is_cut_short_is_finished(stack, project, tmp_path):
    teardown = f"test -e {tmp_path}/began || {{ touch {tmp_path}/began; sleep 600; }}"
    project.commit({"truss.toml": f'checks = ["true"]\nteardown = "{teardown}"\n'})
    fake_agent.install(stack.api)
    chat = WorktreeChat.start(stack, project, GOOD_WORK)
    folder = chat.worktree.path
    chat.merge()
    chat.archive()
    wait_for((tmp_path / "began").exists, "the teardown")
    stack.kill_node()
    stack.start_node()
    assert (tidied(chat).folder, folder.exists()) == ("", False)
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


@pytest.mark.slow
def test_a_drop_that_is_cut_short_still_goes_to_the_trash(stack, project, tmp_path):
    teardown = f"test -e {tmp_path}/began || {{ touch {tmp_path}/began; sleep 600; }}"
    project.commit({"truss.toml": f'teardown = "{teardown}"\n'})
    fake_agent.install(stack.api)
    chat = WorktreeChat.start(stack, project, GOOD_WORK)
    folder = chat.worktree.path
    stack.api.DropWork(worktree_id=chat.id, trash=True)
    wait_for((tmp_path / "began").exists, "the teardown")
    stack.kill_node()
    stack.start_node()
    assert (tidied(chat).folder, folder.exists()) == ("", False)
    assert "work.txt" in in_trash(stack, folder)
