"""The pull requests of a stack, on a real Gitea."""

import itertools

import pytest

from tests.faults import promises
from tests.support.refusal import refused
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.errors import Reason
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.task_pb2 import MERGE_METHOD_SQUASH

pytestmark = pytest.mark.slow

READY = pb.WORK_STATE_READY
_NUMBERS = itertools.count(1)


@pytest.fixture(scope="module")
def unstarted_stack(unstarted_stack):
    unstarted_stack.env["TRUSS_POLL_SECONDS"] = "0.5"
    return unstarted_stack


@pytest.fixture
def repository(signed_in):
    return signed_in[0]


@pytest.fixture
def pair(stack, signed_in):
    """Both are ready, and neither is pushed."""
    number = next(_NUMBERS)
    writing = f"echo good {number} > work.txt; touch lower{number}"
    lower = WorktreeChat.start(stack, signed_in[1], writing, title=f"Lower {number}", target="origin/main")
    lower.check()
    writing = f"echo good too {number} > work.txt"
    upper = WorktreeChat.start(stack, signed_in[1], writing, title=f"Upper {number}", stack_on=lower.id)
    upper.check()
    return lower, upper


def pull_of(repository, chat):
    return next(each for each in repository.pulls() if each.number == chat.work.pull.number)


def open_pulls(*chats):
    for chat in chats:
        assert not chat.push(pull={}).failure.text


def await_mergeable(chat):
    chat.until(lambda work: work.next_step == pb.NEXT_STEP_MERGE, "it to be mergeable")


def test_it_leads_to_the_one_below_sends_nothing_unseen_and_is_retargeted_before_that_lands(world, repository, pair):
    lower, upper = pair
    assert upper.work.next_step == pb.NEXT_STEP_UNSPECIFIED
    with refused(Reason.MOVE_REFUSED, "would go along"):
        upper.push()
    open_pulls(lower, upper)
    assert pull_of(repository, upper).base_branch == lower.work.push.branch

    lower.run("git rm -q lower*; git commit -qm Amended --amend")
    upper.restacked_on(lower, READY)
    assert "would go along unseen" in upper.push().failure.text
    assert not lower.push().failure.text and not upper.push().failure.text

    await_mergeable(lower)
    bases = []
    world.interrupt(r"POST \S+/merge ", lambda: bases.append(pull_of(repository, upper).base_branch))
    lower.merge(method=MERGE_METHOD_SQUASH)
    assert bases == ["main"]

    assert upper.restacked_on("origin/main", READY).next_step == pb.NEXT_STEP_PUSH
    assert not upper.push().failure.text
    await_mergeable(upper)
    upper.merge()
    promises.gated_on_forge(upper, repository)
    promises.seen_on_forge(upper, repository)


def test_it_is_retargeted_when_a_teammate_merges_the_one_below_even_while_its_agent_works(repository, pair, tmp_path):
    lower, upper = pair
    open_pulls(lower, upper)
    upper.send({"wait_for": str(tmp_path / "go")})
    repository.merge(lower.work.pull.number, "squash")
    wait_for(lambda: pull_of(repository, upper).base_branch == "main", "it to be retargeted", 120)
    (tmp_path / "go").touch()
    upper.restacked_on("origin/main", pb.WORK_STATE_OPEN)
    assert upper.push().verification.file_count == 1


def test_one_that_is_taken_off_is_retargeted_with_its_next_push_and_back_again(stack, signed_in, repository):
    checkout = signed_in[1]
    lower = WorktreeChat.start(stack, checkout, "touch under.txt", title="Under", target="origin/main")
    lower.run("echo good > work.txt")
    open_pulls(lower)
    upper = WorktreeChat.start(stack, checkout, "touch over.txt", title="Over", stack_on=lower.id)
    open_pulls(upper)
    repository.push("main", {"work.txt": "good on main\n"})

    stack.api.UpdateWork(worktree_id=upper.id, stack_on="")
    upper.restacked_on("origin/main", READY)
    assert stack.api.RefreshPull(worktree_id=upper.id).work.pull.base_branch == lower.work.push.branch
    assert not upper.push().failure.text
    upper.until(lambda work: work.pull.base_branch == "main", "it to be retargeted")

    stack.api.UpdateWork(worktree_id=upper.id, stack_on=lower.id)
    upper.restacked_on(lower, READY)
    upper.until(lambda work: work.pull.base_branch == lower.work.push.branch, "it to be retargeted again")
    assert not upper.push().failure.text

    repository.merge(upper.work.pull.number)
    work = upper.until(lambda work: "instead" in work.pull.summary, "the merge to be noticed")
    assert work.state == READY


def test_a_teammates_commit_on_its_branch_outlives_a_restack(repository, pair):
    lower, upper = pair
    open_pulls(lower, upper)
    theirs = repository.push(upper.work.push.branch, {"theirs.txt": ""})
    upper.sync(READY)
    lower.run("git rm -q lower*; git commit -qm Amended --amend")
    assert upper.restacked_on(lower, READY).verification.file_count == 2
    assert not lower.push().failure.text and not upper.push().failure.text
    assert theirs in upper.project.git("rev-list", repository.tip(upper.work.push.branch))


def test_what_the_one_below_took_back_unpushed_does_not_go_out_in_a_history_that_is_kept(repository, pair):
    lower, upper = pair
    open_pulls(lower, upper)
    theirs = repository.push(upper.work.push.branch, {"theirs.txt": ""})
    upper.sync(READY)
    for step in (
        "echo oops > slip; git add slip; git commit -qm Slip",
        "git mv slip meant; git commit -qm Meant --amend",
    ):
        lower.run(step)
        upper.restacked_on(lower, READY)
    lower.check()
    assert not lower.push().failure.text
    assert "the one below has dropped" in upper.push().failure.text
    assert repository.tip(upper.work.push.branch) == theirs
