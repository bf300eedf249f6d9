"""A pull request's branch on a real Gitea: in a fork, and after a merge that was made there."""

from pathlib import Path

import pytest

from tests.support.cards import GOOD_WORK, SETTINGS
from tests.support.forges.world import ME, TEAMMATE
from tests.support.worktrees import WorktreeChat
from truss_api.v1.work_pb2 import WORK_STATE_MERGED

pytestmark = pytest.mark.slow


@pytest.fixture
def repository(world):
    return world.create_repository({"truss.toml": SETTINGS})


@pytest.fixture
def project(repository, tmp_path):
    return repository.clone_to(tmp_path / "shop")


def test_work_goes_to_a_fork_under_the_name_that_was_shown_and_leads_to_its_parent(stack, repository, project):
    fork = repository.fork()
    project.git("remote", "rename", "origin", "upstream")
    project.git("remote", "add", "origin", fork.url)
    chat = WorktreeChat.start(stack, project, GOOD_WORK, title="Fix it")
    fork.push("truss/fix-it", {"other.txt": ""}, by=ME)
    assert (chat.check().remote, bool(chat.work.forge_name)) == ("origin", True)
    draft = stack.api.GetPullDraft(worktree_id=chat.id)
    assert (draft.head, draft.base) == ("origin/truss/fix-it-2", "upstream/main")

    work = chat.push(pull={"title": "Fix it"})
    assert (work.failure.text, work.pull.repository, work.pull.head_repository) == ("", repository.path, fork.path)
    assert (fork.tip("truss/fix-it-2"), repository.tip("truss/fix-it-2")) == (work.verification.commit, "")


def test_a_pull_request_from_a_fork_that_is_no_remote_is_synced_and_pushed(stack, repository, project):
    fork = repository.fork()
    fork.push("feature", {"first.txt": ""}, by=ME)
    number = repository.open_pull("feature", by=ME, fork=fork)
    chat = WorktreeChat.start(stack, project, GOOD_WORK, start_point=f"#{number}")
    fork.push("feature", {"later.txt": ""}, by=ME)
    chat.sync()
    assert (chat.worktree / "later.txt").exists()

    work = chat.push()
    assert (work.failure.text, work.push.remote, fork.tip("feature")) == ("", fork.path, work.verification.commit)
    assert (project.git("remote"), repository.tip("feature")) == ("origin", "")


def test_a_teammates_pull_request_is_followed_as_it_is_though_it_was_amended(stack, world, repository, project):
    repository.push("feature", {"work.txt": "good\n"})
    chat = WorktreeChat.start(
        stack, project, "echo mine > notes.txt", start_point=f"#{repository.open_pull('feature')}"
    )
    repository.push("main", {"news.txt": ""})
    added = repository.push("feature", {"secret.txt": ""})
    chat.sync()
    assert chat.worktree.git("rev-parse", "HEAD") == added

    author = repository.clone_to(world.scratch().path)
    author.git("switch", "--quiet", "--detach", f"{added}^")
    amended = author.commit({"harmless.txt": ""})
    author.git("push", "--quiet", "--force", repository.login_url(TEAMMATE), "HEAD:feature")
    chat.sync()
    assert chat.worktree.git("rev-parse", "HEAD") == project.git("rev-parse", chat.work.branch) == amended
    assert chat.worktree.git("status", "--porcelain") == "?? notes.txt"


def test_a_squash_with_a_suggestion_is_tidied_and_the_chat_goes_on_to_a_second_pull_request(stack, repository, project):
    chat = WorktreeChat.start(stack, project, GOOD_WORK, branch="topic")
    first = chat.push(pull={"title": "First"})
    repository.push("topic", {"work.txt": "good, as suggested\n"})
    merged = repository.merge(first.pull.number, "squash")
    stack.api.RefreshPull(worktree_id=chat.id)
    chat.rests(WORK_STATE_MERGED)
    chat.archive().until(lambda work: not (work.folder or work.tidying), "its folder to go")
    assert (Path(first.folder).exists(), project.git("branch", "--list", "topic")) == (False, "")

    stack.api.UpdateSession(session_id=chat.chat_id, archived=False)
    second = chat.run("echo more > more.txt").push(pull={"title": "Second"})
    assert (second.failure.text, second.pull.number) == ("", first.pull.number + 1)
    assert (repository.tip("topic"), project.git("rev-parse", "topic^")) == (second.verification.commit, merged)
