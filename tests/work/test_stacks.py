"""Worktrees that stand on others, in real repositories."""

import contextlib

import pytest

from tests.faults import promises
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, Card, doing
from tests.support.refusal import refused
from tests.support.stack import Stack
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.errors import Reason
from truss_api.v1 import task_pb2
from truss_api.v1 import work_pb2 as pb

READY, OPEN = pb.WORK_STATE_READY, pb.WORK_STATE_OPEN


def commit(name, text="more"):
    return f"echo {text} > {name}; git add -A; git commit -qm 'Write {name}'"


LOWER = (commit("work.txt", "good"), commit("lower.txt"))


def subjects(chat, since):
    return chat.project.git("log", "--reverse", "--format=%s", f"{since}..{chat.work.branch}").splitlines()


def changed(chat):
    work = chat.work
    return [each.path for each in chat.api.CompareBranch(host_id=work.folder_host_id, worktree_id=work.id).files]


@pytest.fixture
def lower(start):
    return start(*LOWER, title="Lower")


@pytest.fixture
def upper(start, lower):
    return start(commit("upper.txt"), title="Upper", stack_on=lower.chat_id)


def test_it_follows_the_one_below_and_is_merged_after_its_squash(api, project, lower, upper):
    work = upper.check()
    assert (work.target, work.stack.below_id, work.verification.file_count) == ("main", lower.id, 1)
    assert (work.summary, work.next_step) == ("Ready, after “Lower”", pb.NEXT_STEP_UNSPECIFIED)
    with refused(Reason.MOVE_REFUSED, "Merge that first"):
        upper.complete()

    lower.run("git rm -q lower.txt; echo very good > work.txt; git commit -qam Amended --amend")
    work = upper.restacked_on(lower, READY)
    assert subjects(upper, "main") == ["Write work.txt", "Amended", "Write upper.txt"]
    assert not (upper.worktree / "lower.txt").exists()
    assert [each.path for each in api.GetWorkReview(worktree_id=upper.id).comparison.files] == ["upper.txt"]

    lower.archive().merge(method=task_pb2.MERGE_METHOD_SQUASH)
    work = upper.restacked_on("main", READY)
    assert (work.HasField("stack"), subjects(upper, "main")) == (False, ["Write upper.txt"])
    upper.merge()
    promises.gated(upper)
    promises.seen(upper)
    assert len(project.git("rev-list", "main").split()) == 3


@pytest.mark.slow
def test_the_one_below_chooses_neither_its_checks_nor_when_its_files_change(api, project, lower, upper, tmp_path):
    go = tmp_path / "go"
    turn = upper.send("echo draft > draft.txt", {"wait_for": str(go)})
    wait_for((upper.worktree / "draft.txt").exists, "its agent to be at work")
    lower.run(commit("truss.toml", "'checks = [\"true\"]'"))
    work = upper.until(lambda work: work.stack.behind, "it to be behind")
    assert (work.state, changed(upper)) == (OPEN, ["draft.txt", "upper.txt"])

    go.touch()
    api.wait_turn(turn)
    work = upper.restacked_on(lower, OPEN)
    assert upper.worktree.git("status", "--porcelain") == "?? draft.txt"
    assert (work.status.ahead, work.status.behind, work.status.file_count, work.evidence_count) == (1, 0, 2, 0)
    assert upper.check().verification.checks == ["grep -q good work.txt"]

    api.TryWork(worktree_id=upper.id)
    assert (project / "lower.txt").exists() and (project / "upper.txt").exists()


@pytest.mark.slow
@pytest.mark.parametrize("news", ["a commit", "an amend", "a reset", "a squash"])
def test_a_conflict_changes_nothing_and_its_resolution_brings_back_nothing(api, start, project, lower, news):
    upper = start(commit("lower.txt", "upper"), title="Upper", stack_on=lower.id)
    before = upper.check().verification.commit
    with promises.harmless(upper.worktree):
        if news == "a squash":  # by hand, and changed since
            project.git("switch", "--quiet", "--detach")
            project.git("merge", "--squash", lower.work.branch)
            project.commit({}, "Squashed")
            project.commit({"lower.txt": "other\n"})
            project.git("switch", "--quiet", "-C", "main")
        else:
            steps = {"a commit": commit("lower.txt", "other"), "a reset": "git reset -q --hard HEAD~"}
            lower.run(steps.get(news, "echo other > lower.txt; git commit -qam Amended --amend"))
        work = upper.until(lambda work: work.next_step == pb.NEXT_STEP_RESOLVE, "the conflict")
    below = "main" if news == "a squash" else lower.work.branch
    assert (work.failure.paths, work.failure.conflicts_with, work.status.commit) == (["lower.txt"], below, before)
    with refused(Reason.MOVE_REFUSED, "“Lower”"):
        upper.complete()

    api.SendWorkBack(worktree_id=upper.id, merge_target=True, note=doing("true"))
    upper.run("git diff --name-only --diff-filter=U | grep -q lower.txt && echo both > lower.txt")
    work = upper.check()
    assert (work.verification.base, work.verification.file_count) == (project.git("rev-parse", below), 1)
    assert not work.stack.behind and work.HasField("stack") == (news != "a squash")
    assert project.git("show", f"{work.branch}:lower.txt") == "both"
    assert news == "a commit" or subjects(upper, below) == ["Upper"]


@pytest.mark.slow
def test_three_deep_and_two_on_one_follow_and_no_circle_is_made(api, start, project, lower, upper):
    top = start(commit("top.txt"), title="Top", stack_on=upper.id)
    beside = start(title="Beside", stack_on=lower.id)
    beside.rests(OPEN)
    for chat in (lower, top):
        with refused(Reason.INVALID, "stand on itself"):
            api.UpdateWork(worktree_id=lower.id, stack_on=chat.id)
    with refused(Reason.MOVE_REFUSED, "no commit of its own"):
        start(stack_on=beside.id)
    with refused(Reason.MOVE_REFUSED, "It has the target of"):
        api.UpdateWork(worktree_id=top.id, target="other")

    project.commit({"news.txt": ""})
    lower.sync(rebase=True)
    upper.restacked_on(lower, OPEN)
    top.restacked_on(upper, OPEN)
    assert subjects(top, "main") == ["Write work.txt", "Write lower.txt", "Write upper.txt", "Write top.txt"]

    lower.merge(method=task_pb2.MERGE_METHOD_SQUASH)
    lower.run(commit("later.txt"))
    assert not upper.restacked_on("main", OPEN).HasField("stack")
    assert top.restacked_on(upper, OPEN).stack.below_id == upper.id
    assert (subjects(top, "main"), changed(top)) == (["Write upper.txt", "Write top.txt"], ["top.txt"])
    assert beside.restacked_on("main", OPEN).summary == "No changes yet"


@pytest.mark.slow
@pytest.mark.parametrize("keep", [False, True])
def test_one_on_dropped_work_waits_to_be_taken_off(api, project, lower, upper, keep):
    project.commit({"truss.toml": 'checks = ["true"]\n'})
    upper.check()
    with refused(Reason.MOVE_REFUSED, "unreviewed"):
        api.UpdateWork(worktree_id=upper.id, stack_on="", keep_below=True)
    api.DropWork(worktree_id=lower.id)
    assert (upper.work.stack.below_gone, upper.work.summary) == (True, "Stands on dropped work")
    with refused(Reason.MOVE_REFUSED, "was dropped"):
        upper.complete()

    for _ in range(2):
        api.UpdateWork(worktree_id=upper.id, stack_on="", keep_below=keep)
    upper.rests(OPEN if keep else READY)
    assert upper.merge().verification.file_count == (3 if keep else 1)
    promises.seen(upper)
    assert (project / "lower.txt").exists() == keep


@pytest.mark.slow
def test_one_is_put_on_another_later_and_an_agents_own_rebase_is_followed(api, start, project, lower):
    project.commit({"news.txt": ""})
    upper = start(commit("upper.txt"), title="Upper")
    lower.until(lambda work: work.status.ahead == 2, "its commits to show")
    api.UpdateWork(worktree_id=upper.id, stack_on=lower.id)
    upper.restacked_on(lower, OPEN)
    assert (changed(upper), (upper.worktree / "news.txt").exists()) == (["upper.txt"], False)

    upper.run("git rebase -q --onto main HEAD~")
    assert changed(upper) == ["upper.txt"]
    upper.check()
    assert subjects(upper, lower.work.branch) == ["Write upper.txt"]

    fork = WorktreeChat(upper.stack, project, api.ForkSession(session_id=upper.chat_id, at_turn=1).session)
    assert fork.rests(OPEN).stack.below_id == lower.id


@pytest.mark.slow
def test_a_card_starts_once_the_one_below_has_a_commit_and_is_checked_again_when_that_lands(api, shared_stack, project):
    lower = Card.add(shared_stack, project, GOOD_WORK, title="Lower")
    upper = Card.add(shared_stack, project, "cp work.txt upper.txt", title="Upper", stack_on=lower.id, folder="")
    with refused(Reason.INVALID, "wait for itself"):
        api.UpdateTask(task_id=lower.id, dependencies={"values": [upper.id]})
    after = Card.add(shared_stack, project, title="After", dependencies=[upper.id])
    with refused(Reason.INVALID, "waits for it"):
        api.UpdateWork(worktree_id=lower.id, stack_on=after.id)
    assert "once “Lower” has a commit" in upper.dispatch().task.reason

    lower.ready()
    first = upper.rests(task_pb2.TASK_STATE_REVIEW).verification
    assert (first.base, first.file_count) == (lower.task.verification.commit, 1)
    assert f"It stands on `{lower.task.branch}`" in upper.prompts[0]
    with refused(Reason.MOVE_REFUSED, "Merge that first"):
        upper.complete()

    project.commit({"news.txt": ""})
    lower.merge(method=task_pb2.MERGE_METHOD_REBASE)
    assert upper.checked_again(first).base == project.git("rev-parse", "main")
    upper.merge()
    promises.gated(upper)
    promises.seen(upper)


@pytest.mark.slow
def test_a_cards_conflict_goes_back_to_its_agent_and_a_deleted_card_holds_it(api, shared_stack, project):
    lower = Card.add(shared_stack, project, GOOD_WORK, title="Lower").ready()
    upper = Card.add(shared_stack, project, "echo good too > work.txt", title="Upper", stack_on=lower.id).ready()
    lower.worktree.write({"work.txt": "very good\n"})
    lower.worktree.git("commit", "--amend", "-qam", "Amended")
    wait_for(lambda: "conflicts with" in upper.task.reason, "the conflict", 120)
    assert any("conflicts with" in each.text for each in api.ListFeed().entries if each.task_id == upper.id)

    api.SendTaskBack(task_id=upper.id, merge_target=True, note=doing("echo very good too > work.txt"))
    checked = upper.rests(task_pb2.TASK_STATE_REVIEW).verification
    assert project.git("rev-parse", f"{checked.commit}^@") == lower.task.verification.commit

    api.DeleteTask(task_id=lower.id)
    with refused(Reason.MOVE_REFUSED, "was dropped"):
        upper.complete()


@pytest.mark.slow
def test_a_restack_that_a_crash_cut_short_is_finished_on_what_is_below_by_then(project, tmp_path):
    with contextlib.closing(Stack(tmp_path.resolve() / "stack")) as stack:
        fake_agent.install(stack.start().api)
        lower = WorktreeChat.start(stack, project, *LOWER, title="Lower")
        upper = WorktreeChat.start(stack, project, commit("upper.txt"), title="Upper", stack_on=lower.id)
        upper.check()
        below, folder, moved = lower.worktree, upper.worktree, tmp_path / "moved"
        branch = f"refs/heads/{upper.work.branch}"
        wait = f"touch {moved}; while test -e {moved}; do sleep 0.1; done"
        folder.hook("reference-transaction", f'if test "$1" = committed && grep -q {branch}; then {wait}; fi')

        below.git("mv", "lower.txt", "second.txt")
        below.git("commit", "--amend", "-qm", "Second")
        wait_for(moved.exists, "the branch to have moved")
        stack.kill_node()
        stack.kill_hub()
        (folder / ".git/hooks/reference-transaction").unlink()
        moved.unlink()
        below.git("mv", "second.txt", "third.txt")
        below.git("commit", "--amend", "-qm", "Third")
        stack.start()

        assert upper.restacked_on(lower, READY).verification.file_count == 1
        assert subjects(upper, "main") == ["Write work.txt", "Third", "Write upper.txt"]


@pytest.mark.slow
def test_a_check_that_fails_below_spends_no_retry_and_is_run_again_once_that_is_mended(shared_stack, start, project):
    lower = start(commit("work.txt", "bad"), title="Lower")
    upper = Card.add(shared_stack, project, "touch upper.txt", title="Upper", stack_on=lower.id).dispatch()
    task = upper.rests(task_pb2.TASK_STATE_BLOCKED)
    assert (f"It waits for {lower.work.branch}" in task.reason, task.lease.retries) == (True, 0)
    lower.run(commit("work.txt", "good"))
    assert upper.reaches(task_pb2.TASK_STATE_REVIEW).verification.file_count == 1
