"""A chat's commits in a worktree, and what was proved of them."""

import pytest

from tests.rewinds.chat import Chat
from tests.support.cards import GOOD_WORK, Card, doing
from tests.support.origin import Origin
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import task_pb2, work_pb2

pytestmark = pytest.mark.slow


def committing(name):
    return f"echo {name} > {name}; git add {name}; git commit -qm 'Add {name}'"


@pytest.fixture
def work(stack, project):
    return WorktreeChat.start(stack, project, f"{GOOD_WORK}; git add -A; git commit -qm Good")


@pytest.fixture
def chat(stack, work):
    return Chat(stack, work.chat_id)


def subjects(checkout, revision="HEAD"):
    return checkout.git("log", "--format=%s", f"main..{revision}").splitlines()


def test_its_commits_and_the_checks_own_are_taken_back_and_brought_back(work, chat, project):
    work.run(committing("b")).run("git commit -q --amend -m Amended; echo c > c")
    checked = work.check().verification.commit
    folder, branch = work.worktree, work.work.branch
    assert list(chat.plan(2).commits) == ["Update c", "Amended"]

    done = chat.rewind(2)
    assert (list(done.effect.commits), list(done.rewind.remarks)) == (["Update c", "Amended"], [])
    assert subjects(folder) == subjects(project, branch) == ["Good"]
    assert (folder.git("status", "--porcelain"), work.work.state) == ("", work_pb2.WORK_STATE_OPEN)

    folder.git("reflog", "expire", "--expire=now", "--all")
    folder.git("gc", "--quiet", "--prune=now")
    work.run(committing("d"))
    effect = chat.go_back(done.rewind).effect
    assert (list(effect.commits), list(effect.returned_commits)) == (["Add d"], ["Update c", "Amended"])
    assert folder.git("rev-parse", "HEAD") == project.git("rev-parse", branch) == checked
    assert folder.git("status", "--porcelain") == ""

    chat.rewind(3)
    assert (subjects(folder), folder.git("status", "--porcelain")) == (["Add b", "Good"], "")
    work.merge()
    assert ((project / "b").exists(), (project / "c").exists()) == (True, False)


@pytest.mark.parametrize("method", ["MERGE_METHOD_MERGE", "MERGE_METHOD_SQUASH"])
def test_merged_commits_stay_and_the_chat_goes_on_without_their_changes(work, chat, project, method):
    work.run(committing("b")).merge(method=method)
    done = chat.rewind(2, doing("echo c > c"))
    assert done.rewind.remarks[0].startswith("1 commit stays, since the target has it: “Add b”.")
    chat.finish(done.turn)
    assert (project / "b").exists()
    assert work.worktree.git("status", "--porcelain").split() == ["D", "b", "??", "c"]


def test_a_branch_that_a_sync_has_rewritten_stays(work, chat, project):
    work.run(committing("b"))
    project.commit({"news": "news"}, "News")
    work.sync(rebase=True)
    tip = work.worktree.git("rev-parse", "HEAD")
    assert list(chat.rewind(2).rewind.remarks) == ["The branch stays as it is, since it has been rewritten."]
    assert (work.worktree.git("rev-parse", "HEAD"), work.worktree.git("status", "--porcelain")) == (tip, "D b")


def test_pushed_commits_stay_and_that_is_said(work, chat, project, tmp_path):
    origin = Origin(project, tmp_path)
    pushed = work.run(committing("b")).push().verification.commit
    work.run(committing("c"))
    done = chat.rewind(2)
    assert list(done.effect.commits) == ["Add c"]
    assert done.rewind.remarks[0].startswith("1 commit stays, since it was pushed: “Add b”.")
    assert work.worktree.git("rev-parse", "HEAD") == origin.tip_of(work.work.branch) == pushed
    assert work.worktree.git("status", "--porcelain") == "D b"


def test_the_persons_commit_stays_and_so_do_those_below_it(work, chat):
    folder = work.run(committing("b")).worktree
    mine = folder.commit({"mine": "mine"}, "Mine")
    work.run(committing("c"))
    (remark,) = chat.rewind(2).rewind.remarks
    assert "not this chat's: “Add b”" in remark
    assert (folder.git("rev-parse", "HEAD"), folder.git("status", "--porcelain")) == (mine, "D b")


def test_keeping_the_files_keeps_the_commits(work, chat):
    work.run(committing("b"))
    chat.rewind(2, files={"keep": True})
    assert (subjects(work.worktree), work.worktree.git("status", "--porcelain")) == (["Add b", "Good"], "")


def test_a_cards_chat_is_checked_again_after_its_new_prompt(stack, project):
    card = Card.add(stack, project, f"{GOOD_WORK}; echo b > b").ready()
    before, chat = card.task.verification, Chat(stack, card.task.lease.session_id)
    chat.rewind(1, doing(f"{GOOD_WORK}; echo c > c"))
    wait_for(lambda: "c" in card.worktree.git("ls-tree", "--name-only", "HEAD").split(), "the new work's commit")
    commit = card.checked_again(before).commit
    assert project.git("diff", "--name-only", "main", commit).split() == ["c", "work.txt"]
    assert len(subjects(project, commit)) == 1


def test_a_cards_summary_goes_and_comes_with_the_turn_that_gave_it(stack, project):
    def summing_up(words):
        return f"echo {words} > {words}; trussctl agent done {words}"

    card = Card.add(stack, project, f"{GOOD_WORK}; {summing_up('first')}").ready()
    before, chat = card.task.verification, Chat(stack, card.task.lease.session_id)
    chat.run(doing(summing_up("second")))
    card.checked_again(before)
    assert card.task.note == "second"

    later = chat.rewind(2).rewind
    assert card.task.note == "first"
    chat.rewind(1)
    assert card.task.note == ""
    chat.go_back(later)
    assert card.task.note == "second"


def test_a_card_under_way_waits_after_a_rewind_with_no_prompt(stack, project):
    card = Card.add(stack, project, "echo b > b", {"shell": "true"}).dispatch()
    chat = Chat(stack, wait_for(lambda: card.task.lease.session_id, "its chat"))
    chat.api.wait_approval(chat.id)
    chat.rewind(1)
    assert (card.task.state, (card.worktree / "b").exists()) == (task_pb2.TASK_STATE_RUNNING, False)
    assert "rewound" in card.task.reason
    chat.run(doing(GOOD_WORK))
    card.rests(task_pb2.TASK_STATE_REVIEW)
