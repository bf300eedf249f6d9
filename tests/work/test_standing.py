"""What the hub hears of a worktree, with nobody asking."""

import shutil

import psutil
import pytest

from tests.support import fake_agent
from tests.support.cards import GOOD_WORK
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import work_pb2 as pb


def test_edits_by_hand_show_in_new_folders_too(start):
    chat = start()
    chat.rests(pb.WORK_STATE_OPEN)
    folder = chat.worktree
    folder.write({"a/b/one.txt": "1\n", "ignored.local": "", ".env": "left out"})
    chat.until(lambda work: (work.status.uncommitted, work.status.added) == (1, 1), "the new file")
    folder.write({"a/b/one.txt": "1\n2\n"})
    chat.until(lambda work: work.status.added == 2, "the edit")
    shutil.rmtree(folder / "a")
    chat.until(lambda work: work.summary == "No changes yet", "the removal")


def test_uncommitted_work_still_shows_once_the_target_has_moved(start, project):
    chat = start(GOOD_WORK)
    chat.until(lambda work: work.status.uncommitted, "the edit")
    project.commit({"later.txt": "later\n"})
    status = chat.until(lambda work: work.status.behind, "the target's commit").status
    assert (status.uncommitted, status.file_count, status.added, status.ahead) == (1, 1, 1, 0)


def test_conflicts_an_unfinished_merge_and_a_new_target_show(api, start, project):
    project.git("branch", "calm")
    chat = start(GOOD_WORK)
    chat.check()
    project.commit({"work.txt": "good too\n"})
    assert chat.until(lambda work: work.status.conflicts, "the conflict").next_step == pb.NEXT_STEP_RESOLVE
    chat.worktree.git("merge", "main", check=False)
    chat.until(lambda work: work.status.operation == "merge", "the merge")
    chat.worktree.git("merge", "--abort")

    api.UpdateWork(worktree_id=chat.id, target="calm")
    chat.until(lambda work: not (work.status.behind or work.status.conflicts or work.status.operation), "calm")


@pytest.mark.slow
def test_an_edit_takes_a_ready_chat_back_and_commits_nothing(start):
    chat = start(GOOD_WORK)
    commit = chat.check().verification.commit
    for name in ("first.txt", "second.txt"):
        chat.worktree.write({name: ""})
        work = chat.until(lambda work: work.state == pb.WORK_STATE_OPEN, "it to open")
        assert (name in work.reason, chat.worktree.git("rev-parse", "HEAD")) == (True, commit)
        commit = chat.check().verification.commit


def test_a_merge_by_hand_is_noticed_and_taking_in_the_target_is_none(start, project):
    idle, chat = start(title="Idle"), start(GOOD_WORK)
    project.git("merge", "--quiet", chat.check().branch)
    assert chat.until(lambda work: work.state == pb.WORK_STATE_MERGED, "it to be merged").merge.elsewhere

    idle.until(lambda work: work.status.behind, "the other to be behind")
    idle.worktree.git("merge", "--quiet", "main")
    assert idle.until(lambda work: not work.status.behind, "it to catch up").state == pb.WORK_STATE_OPEN


@pytest.mark.slow
def test_what_happened_while_the_node_was_down_is_told_when_it_is_back(stack, project):
    fake_agent.install(stack.api)
    chat, lost = (WorktreeChat.start(stack, project, GOOD_WORK, title=title) for title in ("Kept", "Lost"))
    folder = chat.worktree
    stack.kill_node()
    folder.git("branch", "--move", "renamed")
    commit = folder.commit({})
    folder.write({"draft.txt": ""})
    project.commit({"later.txt": ""})
    shutil.rmtree(lost.work.folder)
    stack.start_node()

    work = chat.until(lambda work: work.status.behind, "the news")
    assert (work.branch, work.status.commit, work.status.uncommitted) == ("renamed", commit, 1)
    assert project.git("rev-parse", "renamed") == commit
    assert "was removed" in lost.until(lambda work: work.state == pb.WORK_STATE_FAILED, "the loss").reason
    folder.write({"more.txt": ""})
    chat.until(lambda work: work.status.uncommitted == 2, "it to be watched again")
    wait_for(lambda: not psutil.Process(stack.node.pid).children(), "the node to come to rest")
