"""Where a branch is pushed, by the project's settings and by its pull request."""

import asyncio

import pytest

from tests.support.checkout import Checkout
from tests.support.refusal import refused
from truss_agent.features.worktrees import remotes
from truss_agent.features.worktrees.route import route_of
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason
from truss_api.v1.pull_pb2 import PullRequest, Push


@pytest.fixture
def project(tmp_path):
    """Its `main` follows `upstream`, of which `origin` and `other` are forks."""
    project = Checkout(tmp_path / "project").init({"a": ""})
    for remote, owner in (("upstream", "team"), ("origin", "me"), ("other", "friend"), ("", "stranger")):
        bare = Checkout(tmp_path / owner / "shop.git").init(None, "--bare")
        if remote:
            project.git("remote", "add", remote, bare.root)
    project.git("push", "--quiet", "--set-upstream", "upstream", "main")
    return project


def route(project, **known):
    return asyncio.run(route_of(Git.at_top(project.root), "topic", "main", **known))


def pull(head_repository, head_branch="theirs"):
    ends = {"repository": "Team/Shop", "base_branch": "main", "head_repository": head_repository}
    return PullRequest(number=1, label="#1", head_branch=head_branch, **ends)


def test_each_setting_wins_over_the_last(project):
    project.git("branch", "--track", "topic", "upstream/main")
    assert (route(project).base.name, route(project).head.name) == ("upstream/main", "origin/topic")
    project.git("config", "branch.topic.merge", "refs/heads/topic")
    assert route(project).head.name == "upstream/topic"
    project.git("config", "remote.pushDefault", "other")
    assert route(project).head.name == "other/topic"
    project.git("config", "branch.topic.pushRemote", "origin")
    assert route(project).head.name == "origin/topic"
    pushed = Push(remote="other", branch="before")
    assert route(project, pushed=pushed).head.name == "other/before"
    assert route(project, pushed=pushed, pull=pull("team/shop")).head.name == "upstream/theirs"
    assert route(project, pull=pull("me/shop")).head.name == "origin/theirs"


def test_a_fork_that_is_no_remote_is_reached_beside_its_parent(project, tmp_path):
    git, commit = Git.at_top(project.root), project.commit({"b": ""})
    settings, head = project.git("config", "--list", "--local"), route(project, pull=pull("stranger/shop")).head

    async def there_and_back():
        await remotes.push(git, head, commit, "")
        return await remotes.fetch_tip(git, head, await remotes.branches_beside(git, head))

    assert (
        asyncio.run(there_and_back()) == Checkout(tmp_path / "stranger/shop.git").git("rev-parse", "theirs") == commit
    )
    assert (project.git("config", "--list", "--local"), project.git("branch", "-r")) == (settings, "upstream/main")


def test_a_forges_words_name_no_other_place(project):
    for path in ("", "../shop", "a/../../b", "-u/x", "a b/c"):
        with refused(Reason.NOT_FOUND, "is gone"):
            route(project, pull=pull(path))
    for branch in ("*", "a:refs/heads/main", ""):
        with refused(Reason.INVALID, "does not allow"):
            route(project, pull=pull("me/shop", branch))
