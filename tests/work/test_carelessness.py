"""What a person does at the wrong moment, or to the wrong folder."""

import shutil

import pytest

from tests.clients.driver import Driver
from tests.support.cards import GOOD_WORK
from tests.support.waiting import wait_for
from truss_api.v1 import task_pb2
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED

pytestmark = pytest.mark.slow


@pytest.fixture
def cli(api, shared_stack, project):
    with Driver(shared_stack, project.path) as driver:
        yield driver


@pytest.fixture
def let_it_land(project, tmp_path):
    """Each landing waits until this is called."""
    go = tmp_path / "go"
    project.hook("post-merge", f'test "$PWD" != {project.root} || while test ! -e {go}; do sleep 0.1; done')
    yield go.touch
    go.touch()


def prompt_while_it_lands(chat, let_it_land):
    chat.until(lambda work: work.state == pb.WORK_STATE_LANDING, "it to begin to land")
    turn = chat.send("echo more > more.txt")
    let_it_land()
    assert chat.api.wait_turn(turn).state == TURN_STATE_COMPLETED
    assert (chat.worktree / "more.txt").exists()


def test_a_merge_is_reported_though_a_prompt_came_while_it_landed(cli, project, start, let_it_land):
    chat = start(GOOD_WORK)
    waiting = cli.start("worktree", "wait", chat.id, "--for", "merged")
    waiting.wait_to_say("yet")
    merging = cli.start("worktree", "merge", chat.id, "--yes")
    prompt_while_it_lands(chat, let_it_land)
    assert (merging.wait(), waiting.wait()) == (0, 0), merging.stderr
    assert f"Merged into main as {project.git('rev-parse', 'main')[:12]}" in merging.stderr


def test_a_card_is_complete_though_a_prompt_came_while_it_landed(api, cli, start, let_it_land):
    chat = start(GOOD_WORK)
    chat.check()
    cli("task", "add", "--chat", chat.chat_id)
    prompt_while_it_lands(chat.complete(), let_it_land)
    assert api.GetTask(task_id=chat.id).task.state == task_pb2.TASK_STATE_COMPLETE


def test_a_dropped_worktree_gets_its_folder_and_the_targets_news_back(api, cli, project, start):
    chat = start(GOOD_WORK)
    chat.check()
    cli("worktree", "drop", chat.id)
    project.commit({"first.txt": "news\n"})
    cli("worktree", "sync", chat.id)
    assert (chat.worktree / "first.txt").exists()

    cli("worktree", "drop", chat.id)
    project.commit({"second.txt": "news\n"})
    api.SendWorkBack(worktree_id=chat.id, merge_target=True)
    chat.rests(pb.WORK_STATE_OPEN)
    assert (chat.worktree / "second.txt").exists()


def test_a_folder_removed_by_hand_is_called_that_and_its_commits_still_show(cli, start):
    chat = start(GOOD_WORK)
    shutil.rmtree(chat.check().folder)
    assert chat.until(lambda work: work.state == pb.WORK_STATE_FAILED, "the loss").summary == "Has no folder"
    assert "+good" in cli.out("worktree", "diff", chat.id)
    assert "Its folder is gone" in cli.refusal("worktree", "check", chat.id)


def test_a_chat_goes_on_after_its_merged_folder_is_removed_by_hand(start):
    chat = start(GOOD_WORK)
    shutil.rmtree(chat.merge().folder)
    wait_for(lambda: not chat.work.folder, "the loss")
    chat.run("echo more > more.txt")
    assert (chat.worktree / "more.txt").exists()


def test_the_diff_of_a_dropped_worktree_has_what_kept_its_folder(cli, start):
    chat = start(GOOD_WORK)
    assert "uncommitted changes: work.txt" in cli("worktree", "drop", chat.id).stderr
    assert "+good" in cli.out("worktree", "diff", chat.id)


def test_a_chat_whose_card_is_deleted_is_a_plain_chat_again(api, project, start):
    chat = start(GOOD_WORK)
    chat.check()
    api.DeleteTask(task_id=api.CreateTask(session_id=chat.chat_id).task.id)
    assert not api.GetSession(session_id=chat.chat_id).session.task_id
    chat.run("echo more > more.txt").merge()
    assert (project / "more.txt").exists()


def test_a_merge_says_that_a_prompt_called_its_checks_off(cli, project, start, tmp_path):
    hold = f"while test ! -e {tmp_path / 'go'}; do sleep 0.1; done"
    before = project.commit({"truss.toml": f'checks = ["{hold}"]\n'})
    chat = start(GOOD_WORK)
    merging = cli.start("worktree", "merge", chat.id, "--yes")
    merging.wait_to_say("Running checks")
    chat.send(hold)
    assert merging.wait() == 1
    (tmp_path / "go").touch()
    assert "A prompt called its checks off. `trussctl session wait" in merging.stderr
    assert project.git("rev-parse", "main") == before
