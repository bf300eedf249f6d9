"""From Review to the target, and what is left behind."""

import shutil
from pathlib import Path

import pytest

from tests.faults import promises
from tests.support.cards import GOOD_WORK, doing
from tests.support.refusal import refused
from truss_api.errors import Reason
from truss_api.v1 import task_pb2 as pb
from truss_api.v1.task_pb2 import TASK_STATE_REVIEW


def leftover(api, card):
    return next((tree for tree in api.ListWorktrees(page_size=1000).worktrees if tree.task_id == card.id), None)


def test_a_merge_fast_forwards_the_checkout_around_the_users_own_work(add, api, project):
    project.commit({"notes.txt": "one\n", "staged.txt": "one\n"})
    project.git("config", "merge.autoStash", "true")
    card = add(GOOD_WORK).ready()
    folder = Path(card.task.folder)
    project.write({"notes.txt": "edited\r\n", "staged.txt": "staged\n", "new.txt": "new", "key.local": b"\0\xff"})
    project.git("add", "staged.txt")
    with refused(Reason.BRANCH_MOVED, "Review it again"):
        card.complete(commit="0123456789")

    with promises.harmless(project):
        for _ in range(2):
            card.complete(request_id=f"once-{card.id}")
        task = card.rests(pb.TASK_STATE_COMPLETE)

    promises.gated(card)
    assert project.git("rev-parse", "HEAD") == task.verification.commit
    assert project.git("diff", "--cached", "--name-only") == "staged.txt"
    assert (task.lease.state, folder.exists(), leftover(api, card)) == (pb.LEASE_STATE_MERGED, False, None)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["key.local", "untracked.txt", ".gitignore"])
def test_a_merge_that_would_overwrite_a_users_file_is_refused_by_name(add, project, name):
    card = add(GOOD_WORK, f"echo theirs >> {name}; git add --force {name}").ready()
    project.write({name: "*.local\nmine\n"})
    tip = project.git("rev-parse", "main")

    with promises.harmless(project):
        assert name in card.not_merged()
    assert project.git("rev-parse", "main") == tip


def test_a_moved_target_is_checked_as_merged_and_landed_where_it_is_not_checked_out(add, project):
    card = add(GOOD_WORK, checks=["grep -q good work.txt", "test ! -e poison"]).ready()
    tip = project.commit({"poison": ""})
    assert "`test ! -e poison` exited with 1" in card.not_merged()
    assert project.git("rev-parse", "main") == tip

    project.git("rm", "poison")
    tip = project.commit({"other.txt": ""})
    project.git("switch", "--create", "elsewhere")
    with promises.harmless(project):
        task = card.merge()

    promises.gated(card)
    assert project.git("log", "-1", "--format=%P", "main").split() == [tip, task.verification.commit]
    assert (card.evidence[-1].kind, project.git("rev-parse", "HEAD")) == (pb.EVIDENCE_KIND_MERGE_CHECK, tip)
    assert len(project.git("worktree", "list").splitlines()) == 1


def test_a_target_that_moves_during_the_check_is_merged_and_checked_again(add, project, tmp_path):
    commit_once = f"rm {tmp_path}/armed 2>/dev/null && git -C {project.root} commit -q --allow-empty -m Raced; true"
    card = add(GOOD_WORK, checks=[commit_once]).ready()
    project.commit({"other.txt": ""})
    (tmp_path / "armed").touch()

    assert card.merge().merge.rebuilds == 1
    promises.gated(card)
    assert "Raced" in project.git("log", "--format=%s", "main")


def test_a_moved_branch_must_be_reviewed_again(add, api, project):
    card = add(GOOD_WORK).ready()
    reviewed, tip = card.task.verification, project.git("rev-parse", "main")
    sneaked = card.worktree.commit({"sneaked.txt": ""})
    assert api.GetReview(task_id=card.id).comparison.tip == sneaked

    assert card.checked_again(reviewed).commit == sneaked
    with refused(Reason.BRANCH_MOVED):
        card.complete(commit=reviewed.commit)
    assert project.git("rev-parse", "main") == tip


def test_checks_that_passed_thanks_to_an_ignored_file_run_again_without_it(add):
    card = add(GOOD_WORK, "touch crutch.local", checks=["test -e crutch.local"]).ready()
    assert "exited with 1" in card.not_merged()


def test_a_conflict_changes_nothing_and_can_be_handed_to_the_agent(add, api, project):
    first, second = add(GOOD_WORK, title="First").ready(), add("echo also good > work.txt").ready()
    (overlap,) = api.GetReview(task_id=second.id).overlaps
    assert (overlap.task.title, overlap.paths) == ("First", ["work.txt"])
    first.merge()
    project.commit({"NEWS.rst": "Changes\n=======\n"})  # git takes this underline for a conflict marker
    review = api.GetReview(task_id=second.id)
    assert (review.comparison.conflicts, list(review.overlaps)) == (["work.txt"], [])

    with promises.harmless(project):
        assert "conflicts with main in work.txt" in second.not_merged()
    assert project.git("status", "--porcelain") == ""
    api.SendTaskBack(task_id=second.id, merge_target=True)
    assert "Conflict markers" in second.rests(pb.TASK_STATE_BLOCKED).reason
    api.SendTaskBack(task_id=second.id, note=doing("echo both good > work.txt"))
    second.rests(TASK_STATE_REVIEW)
    second.merge()

    promises.gated(second)
    assert (project / "work.txt").read_text() == "both good\n"


def test_a_card_with_no_checks_says_so_and_needs_saying_so(add, project):
    project.commit({"truss.toml": ""})
    card = add(GOOD_WORK).ready()
    assert "no checks" in card.task.reason
    with refused(Reason.NO_CHECKS, "--no-checks"):
        card.complete()
    card.merge(no_checks=True)
    promises.gated(card)


@pytest.mark.slow
def test_a_worktree_that_holds_work_outlives_its_merge_and_its_card(add, api, shared_stack):
    merged, deleted = add(GOOD_WORK).ready(), add(GOOD_WORK, "seq 5000 > numbers.txt").ready()
    stashed, unmerged = merged.worktree, deleted.worktree
    stashed.write({"notes.local": "mine", "idea.txt": "for later"})
    stashed.git("stash", "--include-untracked")
    with promises.harmless(stashed), promises.harmless(unmerged):
        assert "stashed changes" in merged.merge().reason
        api.DeleteTask(task_id=deleted.id)
        assert leftover(api, deleted).keeps == "commits that are not in main"
        unmerged.write({"draft.txt": "unsaved"})
        with refused(Reason.WORK_AT_RISK, "--trash"):
            api.RemoveWorktree(task_id=merged.id)

    assert leftover(api, deleted).keeps == "uncommitted changes: draft.txt"
    assert leftover(api, deleted).size > 20_000
    api.RemoveWorktree(task_id=merged.id, trash=True)
    assert [path.read_text() for path in shared_stack.user_home.rglob(f"{merged.id}/notes.local")] == ["mine"]


def test_a_worktree_that_was_removed_by_hand_is_made_again(add, api):
    card = add(GOOD_WORK).ready()
    shutil.rmtree(card.task.folder)
    api.SendTaskBack(task_id=card.id, note=doing("echo more >> work.txt"))

    card.rests(TASK_STATE_REVIEW)
    assert (card.worktree / "work.txt").read_text() == "good\nmore\n"
