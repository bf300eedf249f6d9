"""The git panel's fetch, pull and push."""

import pytest

from tests.support.cards import GOOD_WORK, doing, new_project
from tests.support.origin import Origin
from tests.support.waiting import free_port
from tests.support.worktrees import WorktreeChat


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path / "project")


def test_a_pull_only_moves_forward_and_a_push_is_never_forced(api, project, refusal, tmp_path):
    root = project.root
    assert not api.GetGitStatus(root=root).has_remote and "has no remote" in refusal(api.FetchRemote, root=root)
    origin = Origin(project, tmp_path)
    theirs = origin.commit({"theirs.txt": "theirs\n"})
    api.FetchRemote(root=root)
    assert api.GetGitStatus(root=root).behind == 1

    project.write({"theirs.txt": "mine\n"})
    assert "uncommitted changes to theirs.txt" in refusal(api.PullBranch, root=root)
    (project / "theirs.txt").rename(project / "mine.txt")
    assert [api.PullBranch(root=root).count for _ in range(2)] == [1, 0]

    mine = project.commit({})
    assert refusal(api.PushBranch, root=root, branch="main", commit=theirs).startswith("BRANCH_MOVED")
    assert (api.PushBranch(root=root, branch="main", commit=mine).upstream, origin.tip) == ("origin/main", mine)

    theirs, mine = origin.commit({"later.txt": ""}), project.commit({"more.txt": ""})
    assert "Pull them first" in refusal(api.PushBranch, root=root, branch="main", commit=mine)
    assert "have diverged" in refusal(api.PullBranch, root=root)
    assert (origin.tip, project.git("rev-parse", "HEAD")) == (theirs, mine)


@pytest.mark.slow
def test_a_branch_is_pushed_under_its_own_name_and_a_worktree_only_fetches(stack, api, project, refusal, tmp_path):
    origin, root = Origin(project, tmp_path), project.root
    before = origin.tip
    for branch, how, upstream in (("new", "--no-track", "origin/new"), ("follower", "--track", "origin/main")):
        project.git("switch", "--quiet", how, "--create", branch, "origin/main")
        commit = project.commit({branch: ""})
        api.PushBranch(root=root, branch=branch, commit=commit)
        assert (origin.tip_of(branch), api.GetGitStatus(root=root).upstream, origin.tip) == (commit, upstream, before)

    folder, news = WorktreeChat.start(stack, project, GOOD_WORK).worktree.root, origin.commit({"news.txt": ""})
    api.FetchRemote(root=folder)
    assert api.GetGitStatus(root=folder).is_worktree and project.git("rev-parse", "origin/main") == news
    assert "worktree sync" in refusal(api.PullBranch, root=folder)
    assert "worktree push" in refusal(api.PushBranch, root=folder)


@pytest.mark.slow
def test_an_agent_in_the_checkout_cannot_turn_a_push_to_a_remote_of_its_own(api, project, refusal, tmp_path):
    origin, commit = Origin(project, tmp_path), project.commit({"mine.txt": ""})
    chat = api.CreateSession(harness="fake", folder=project.root).session
    planting = f"git remote add other http://127.0.0.1:{free_port()}/shop.git; git config remote.pushDefault other"
    api.wait_turn(api.SendPrompt(session_id=chat.id, text=doing(f"unset GIT_DIR; {planting}")).turn)
    assert project.git("config", "remote.pushDefault") == "other"
    assert "remote.pushdefault changed" in refusal(api.PushBranch, root=project.root, branch="main", commit=commit)

    project.git("config", "--unset", "remote.pushDefault")
    api.PushBranch(root=project.root, branch="main", commit=commit)
    assert origin.tip == commit
