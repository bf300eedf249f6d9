"""Rewinding a chat whose worktree is on a second host, which has no checkout."""

import pytest

from tests.rewinds.chat import Chat
from tests.support.cards import GOOD_WORK, doing, new_project
from tests.support.refusal import refused
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.errors import Reason


@pytest.mark.slow
def test_its_files_and_commits_go_back_there_and_what_is_merged_has_none_of_them(hub, remote, tmp_path):
    project = new_project(tmp_path / "project")
    project_id = hub.api.GetSession(session_id=WorktreeChat.start(hub, project).chat_id).session.project_id
    there = {"host_id": remote.host.id, "folder": ""}
    first = f"{GOOD_WORK}; git add -A; git commit -qm Good"
    work = WorktreeChat.start(hub, project, first, session=there, project_id=project_id)
    work.run("echo b > b; git add b; git commit -qm 'Add b'; echo c > c")
    checked, chat, folder = work.check().verification.commit, Chat(hub, work.chat_id), work.worktree
    assert folder.path.is_relative_to(remote.home.root) and project.git("rev-parse", work.work.branch) == checked

    remote.kill_node()
    wait_for(lambda: not remote.host.online, "the host to be away")
    with refused(Reason.HOST_OFFLINE):
        chat.rewind(2)
    remote.start_node()
    wait_for(lambda: remote.host.online, "the host to be back")

    done = chat.rewind(2)
    assert (list(done.effect.commits), list(done.effect.remarks)) == (["Update c", "Add b"], [])
    assert (folder.git("log", "-1", "--format=%s"), folder.git("status", "--porcelain")) == ("Good", "")
    chat.go_back(done.rewind)
    assert (folder.git("rev-parse", "HEAD"), folder.git("status", "--porcelain")) == (checked, "")

    chat.finish(chat.rewind(2, doing("echo d > d")).turn)
    work.merge()
    assert [(project / name).exists() for name in ("work.txt", "b", "c", "d")] == [True, False, False, True]
    assert "Add b" not in project.git("log", "--format=%s")
