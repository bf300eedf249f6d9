"""A worktree on a second host, whose target is on the remote of the host that merges it."""

import pytest

from tests.support.cards import GOOD_WORK, new_project
from tests.support.origin import Origin
from tests.support.worktrees import WorktreeChat
from truss_api.v1.task_pb2 import MERGE_METHOD_SQUASH


@pytest.mark.slow
def test_a_second_host_starts_from_follows_and_lands_on_a_remote_target(hub, new_remote, tmp_path):
    remote = new_remote()
    remote.env["TRUSS_REFETCH_SECONDS"] = "1"
    remote.join()
    project = new_project(tmp_path / "project")
    origin = Origin(project, tmp_path)
    origin.commit({"first.txt": ""})
    project_id = hub.api.GetSession(session_id=WorktreeChat.start(hub, project).chat_id).session.project_id
    there = {"host_id": remote.host.id, "folder": ""}
    committed = f"{GOOD_WORK}; git add .; git commit -qm Work; echo draft > draft.txt"
    chat = WorktreeChat.start(hub, project, committed, session=there, project_id=project_id, target="origin/main")
    assert chat.worktree.path.is_relative_to(remote.home.root) and (chat.worktree / "first.txt").exists()

    news = origin.commit({"second.txt": ""})
    chat.until(lambda work: (work.status.ahead, work.status.behind) == (1, 1), "it to be behind")
    assert not chat.sync(rebase=True).failure.text
    assert project.git("rev-parse", f"{chat.work.branch}^") == news
    assert chat.worktree.git("status", "--porcelain") == "?? draft.txt"

    project.git("remote", "set-url", "origin", f"{origin.bare.root}.gone")
    assert "origin/main could not be fetched" in chat.check().reason
    project.git("remote", "set-url", "origin", origin.bare.root)
    assert chat.merge(method=MERGE_METHOD_SQUASH).merge.commit == origin.tip
    assert origin.bare.git("diff", "--name-only", news, "main").split() == ["draft.txt", "work.txt"]


@pytest.mark.slow
def test_a_second_hosts_work_is_pushed_by_the_first_and_gets_a_teammates_commit_through_it(hub, remote, tmp_path):
    project = new_project(tmp_path / "project")
    origin = Origin(project, tmp_path)
    project_id = hub.api.GetSession(session_id=WorktreeChat.start(hub, project).chat_id).session.project_id
    there = {"host_id": remote.host.id, "folder": ""}
    chat = WorktreeChat.start(hub, project, GOOD_WORK, session=there, project_id=project_id, branch="topic")
    assert chat.check().remote == "origin"
    assert chat.push().push.commit == origin.tip_of("topic")

    theirs = origin.commit_on("topic", {"theirs.txt": ""})
    chat.sync()
    assert chat.worktree.git("rev-parse", "HEAD") == theirs
    assert chat.run("echo more > more.txt").push().push.commit == origin.tip_of("topic")


@pytest.mark.slow
def test_a_fork_on_a_second_host_gets_an_earlier_turns_commit_and_files(hub, remote, tmp_path):
    project = new_project(tmp_path / "project")
    project_id = hub.api.GetSession(session_id=WorktreeChat.start(hub, project).chat_id).session.project_id
    there = {"host_id": remote.host.id, "folder": ""}
    first = "echo 1 > kept; git add kept; git commit -qm One; echo 1 > draft"
    chat = WorktreeChat.start(hub, project, first, session=there, project_id=project_id)
    chat.run("echo 2 > draft; git add .; git commit -qm Two")

    fork = WorktreeChat(hub, project, hub.api.ForkSession(session_id=chat.chat_id, at_turn=1).session).run("true")

    assert fork.id != chat.id and fork.worktree.path.is_relative_to(remote.home.root)
    assert (fork.worktree.git("log", "-1", "--format=%s"), (fork.worktree / "draft").read_text()) == ("One", "1\n")
