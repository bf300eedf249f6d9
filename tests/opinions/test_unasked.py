"""`review` and `review_rounds` in truss.toml."""

import pytest

from tests.support.cards import GOOD_WORK, SETTINGS, Card, doing
from tests.support.reviewers import HeldReviewer, findings_in, install_held_reviewer, opinion_ends
from tests.support.waiting import wait_for
from truss_api.v1 import task_pb2
from truss_api.v1 import work_pb2 as pb

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("opinions")]

# The fake author does what a finding says.
MEND = {"path": "work.txt", "line": 1, "severity": "high", "text": doing("echo mended >> work.txt")}


@pytest.fixture(autouse=True)
def reviewed_unasked(api, project):
    project.commit({"truss.toml": f'{SETTINGS}review = "{install_held_reviewer(api)}"\nreview_rounds = 1\n'})


def reviewer_of(stack, worktree_id, number):
    return HeldReviewer(stack, lambda: stack.api.GetWork(worktree_id=worktree_id).work.opinion, number)


@pytest.mark.parametrize("kind", ["card", "chat"])
def test_findings_go_straight_back_as_often_as_is_allowed(kind, api, shared_stack, project, start):
    work_id = Card.add(shared_stack, project, GOOD_WORK).ready().id if kind == "card" else start(GOOD_WORK).check().id
    first = reviewer_of(shared_stack, work_id, 1)
    api.AddComment(comment={"worktree_id": work_id, "path": "work.txt", "text": "My own draft"})
    first("file_finding", **MEND)
    first.finish()

    second = reviewer_of(shared_stack, work_id, 2)
    assert (second.copy / "work.txt").read_text() == "good\nmended\n"
    (author_id,) = api.GetWork(worktree_id=work_id).work.session_ids
    _, sent = (turn.prompt.text for turn in api.ListTurns(session_id=author_id).turns)
    assert "the user has not read it" in sent and "    > steps:" in sent and "My own draft" not in sent
    second("file_finding", **MEND)
    second.finish()
    opinion = opinion_ends(api, work_id, 2)
    assert (opinion.rounds, opinion.most_rounds, opinion.sent_back) == (1, 1, False)
    assert [each.finding.sent for each in findings_in(api, work_id)] == [False]

    before = api.GetWork(worktree_id=work_id).work
    assert (before.state, before.agent_busy) == (pb.WORK_STATE_READY, False)
    api.CheckWork(worktree_id=work_id)
    wait_for(lambda: api.GetWork(worktree_id=work_id).work.state == pb.WORK_STATE_READY, "the same commit to pass")
    assert api.GetWork(worktree_id=work_id).work.opinion == opinion


def test_a_new_commit_takes_the_reviewer_and_a_merge_that_was_asked_for_is_not_undone(api, shared_stack, project):
    # The check of the merge waits for a file in the checkout, which it may read.
    held = f"test ! -e news.txt || until test -e {project.root}/go.local; do sleep 0.1; done"
    card = Card.add(shared_stack, project, GOOD_WORK, checks=[held]).ready()
    first = reviewer_of(shared_stack, card.id, 1)
    card.worktree.write({"more.txt": "more\n"})
    second = reviewer_of(shared_stack, card.id, 2)
    assert first.session.archived and (second.copy / "more.txt").exists()

    second("file_finding", **MEND)
    project.commit({"news.txt": "news\n"})
    card.complete().reaches(task_pb2.TASK_STATE_MERGING)
    second.finish()
    assert not opinion_ends(api, card.id, 2).sent_back
    project.write({"go.local": ""})
    card.rests(task_pb2.TASK_STATE_COMPLETE)
    assert (project / "work.txt").read_text() == "good\n" and not findings_in(api, card.id)


def test_a_reviewer_that_is_not_installed_is_told_of_in_the_inbox(api, shared_stack, project):
    project.commit({"truss.toml": f'{SETTINGS}review = "codex:large"\n'})
    card = Card.add(shared_stack, project, GOOD_WORK).ready()
    opinion = opinion_ends(api, card.id)
    assert (opinion.harness, opinion.model) == ("codex", "large") and "Install it with" in opinion.failure
    assert "The second opinion by codex did not finish" in [each.title for each in api.ListFeed().entries]
    card.merge()


def test_a_check_on_the_way_to_a_merge_starts_no_reviewer(api, shared_stack, start):
    chat = start(GOOD_WORK)
    shared_stack.trussctl("worktree", "merge", chat.id, "--yes")
    assert chat.work.state == pb.WORK_STATE_MERGED and not chat.work.HasField("opinion")

    chat.run("echo more >> work.txt")
    assert not chat.check(for_merge=True).HasField("opinion")
    assert chat.check().opinion.number == 1


def test_a_stacked_worktrees_reviewer_is_shown_only_its_own_work(api, shared_stack, start):
    lower = start(GOOD_WORK, "git add -A; git commit -qm Lower", title="Lower")
    upper = start("echo above > upper.txt", title="Upper", stack_on=lower.chat_id)
    upper.check()
    first = reviewer_of(shared_stack, upper.id, 1)
    assert "=== upper.txt" in first.prompts[0] and "=== work.txt" not in first.prompts[0]
    assert (first.copy / "work.txt").read_text() == "good\n"
    first("file_finding", path="upper.txt", line=1, severity="low", text="Too high")

    lower.run("echo very good > work.txt; git commit -qa --amend --no-edit")
    second = reviewer_of(shared_stack, upper.id, 2)
    assert first.session.archived and (second.copy / "work.txt").read_text() == "very good\n"
    assert "=== upper.txt" in second.prompts[0] and "=== work.txt" not in second.prompts[0]
    assert [(each.text, each.outdated) for each in findings_in(api, upper.id)] == [("Too high", False)]
