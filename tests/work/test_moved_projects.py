"""After a project's folder is renamed, `project move` brings all of it along."""

import shutil

import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.rigs.all import RIGS
from tests.support.cards import GOOD_WORK, Card, doing, new_project
from tests.support.checkout import Checkout
from tests.support.worktrees import WorktreeChat
from truss_api.errors import Reason, TrussError
from truss_api.v1.task_pb2 import TASK_STATE_REVIEW
from truss_api.v1.turn_pb2 import TURN_STATE_FAILED

YEARLY = {"expression": "0 0 1 1 *", "time_zone": "UTC"}


def in_checkout(stack, project, folder):
    return WorktreeChat(stack, project, stack.api.CreateSession(harness="fake", folder=str(folder)).session)


def session_of(chat):
    return chat.api.GetSession(session_id=chat.chat_id).session


def renamed(project):
    return Checkout(project.path.rename(project.path.with_name("new name")))


def schedule_in(api, folder, command):
    draft = {"folder": str(folder), "title": "Nightly", "brief": {"prompt": doing(command)}, "checks": ["test -f here"]}
    return api.CreateSchedule(cron=YEARLY, draft=draft, dispatch={"harness": "fake"}).schedule


@pytest.mark.slow
def test_chats_checkpoints_cards_and_worktrees_go_on(api, shared_stack, start, project):
    project.commit({"sub/a.txt": ""})
    chat = in_checkout(shared_stack, project, project / "sub").run("echo first > first.txt")
    in_worktree = start(GOOD_WORK, "git add -A; git commit -qm Work; echo loose > loose.txt")
    card = Card.add(shared_stack, project, "echo card > card.txt")
    schedule = schedule_in(api, project / "sub", "touch here")
    project_id = session_of(chat).project_id

    moved = renamed(project)
    for each in (chat, in_worktree):
        turn = api.wait_turn(each.send("true"))
        assert turn.state == TURN_STATE_FAILED and "trussctl project move" in turn.error
    early = in_checkout(shared_stack, moved, moved.path).run("echo early > early.txt")
    shared_stack.trussctl("project", "move", project_id, ".", cwd=moved.path)

    assert session_of(early).project_id == project_id
    chat.run("echo second > second.txt")
    for each in (chat, early):
        place = {"session_id": each.chat_id, "folder": session_of(each).folder}
        api.RestoreCheckpoint(checkpoint_id=api.ListCheckpoints(**place).checkpoints[0].id, **place)
    assert moved.git("status", "--short") == ""

    in_worktree.run("git log -1").merge()
    assert (moved / "loose.txt").exists()
    card.ready().merge()
    assert (moved / "card.txt").exists()

    api.UpdateSchedule(schedule_id=schedule.id, draft={"target": "main"}, mask={"paths": ["draft.target"]})
    scheduled = Card(shared_stack, moved, api.RunSchedule(schedule_id=schedule.id).task.id)
    assert scheduled.rests(TASK_STATE_REVIEW).subfolder == "sub"
    assert (scheduled.worktree / "sub/here").exists()


@pytest.mark.slow
def test_a_linked_worktree_as_the_first_release_made_them_goes_on(api, start, project):
    chat = start("true")
    work = chat.work
    shutil.rmtree(work.folder)
    project.git("worktree", "add", work.folder, work.branch)
    chat.worktree.write({"work.txt": "good"})
    moved = renamed(project)
    api.MoveProject(project_id=work.project_id, folder=moved.root)
    chat.merge()
    assert (moved / "work.txt").read_text() == "good"


def test_a_folder_that_is_not_the_moved_project_is_refused(api, start, project, tmp_path):
    chat = start(GOOD_WORK)
    other = new_project(tmp_path / "other")

    def refusal():
        with pytest.raises(TrussError) as raised:
            api.MoveProject(project_id=chat.work.project_id, folder=other.root)
        return raised.value.reason

    assert refusal() == Reason.FILE_EXISTS
    renamed(project)
    assert refusal() == Reason.INVALID
    assert chat.work.root == project.root


@pytest.mark.slow
@pytest.mark.parametrize("harness", ["claude", "pi"])
def test_a_real_harness_remembers_the_chat(bare_stack, model, project, harness):
    rig = RIGS[harness](bare_stack, model)
    bare_stack.start()
    chat = Chat(rig, folder=project.root)
    chat.run("The word is kettle.")
    moved = renamed(project)
    bare_stack.trussctl("project", "move", "project", moved.root, cwd=moved.path)
    chat.run("What was the word?")
    assert "kettle" in chat.last_request and moved.root in chat.last_request
