"""Work that reaches its target without Truss."""

import asyncio
import contextlib

import pytest

from tests.support.cards import GOOD_WORK, Card
from tests.support.checkout import Checkout
from truss_agent.features.worktrees.elsewhere import has_all_work
from truss_agent.machine.git.runner import Git
from truss_api.errors import TrussError
from truss_api.v1 import task_pb2
from truss_api.v1 import work_pb2 as pb

# The branch `work` has two commits: one changes line 5 of a.txt, and the next adds b.txt.
STEPS = {
    "move": "commit --allow-empty -m Moved",
    "forward": "merge --ff-only work",
    "merge": "merge --no-ff --no-edit work",
    "squash": "merge --squash work; commit -m Squashed",
    "pick-first": "cherry-pick work~1",
    "pick-second": "cherry-pick work",
    "revert": "revert --no-edit HEAD",
    "rename": "mv a.txt c.txt; commit -m Renamed",
    "rebase": "rebase main work; switch main",
    "take-in": "switch work; merge --no-edit main; switch main",
    "more": "switch work; rm b.txt; commit -m More; switch main",
    "abandon": "branch --force work main",
}


def set_line(project, number, text):
    lines = (project / "a.txt").read_text().splitlines()
    lines[number] = text
    project.commit({"a.txt": "\n".join(lines) + "\n"}, f"Make it {text}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("history", "merged"),
    [
        ("forward", True),
        ("move merge again", True),
        ("move rebase forward", True),
        ("squash", True),
        ("squash again", True),
        ("near squash again rename", True),
        ("rename squash", True),
        ("move squash take-in", True),
        ("move pick-first again pick-second", True),
        ("", False),
        ("again", False),
        ("move pick-first", False),
        ("move pick-second again", False),
        ("squash more", False),
        ("squash revert", False),
        ("move take-in", False),
        ("move abandon", False),
    ],
)
def test_a_target_has_all_the_work_or_not(tmp_path, history, merged):
    project = Checkout(tmp_path).init({"a.txt": "".join(f"line {number}\n" for number in range(20))})
    fork_point = project.git("rev-parse", "HEAD")
    project.git("switch", "--create", "work")
    set_line(project, 5, "work")
    project.commit({"b.txt": "b\n"}, "Add b")
    project.git("switch", "main")
    for step in history.split():
        if step in ("again", "near"):
            set_line(project, 5 if step == "again" else 7, step)
        for command in filter(None, STEPS.get(step, "").split(";")):
            project.git(*command.split())

    onto = project.git("rev-parse", "main")
    assert asyncio.run(has_all_work(Git.at_top(project.root), onto, "work", fork_point)) is merged


def test_a_card_that_was_squashed_by_hand_ends_as_merged_with_no_commit(api, shared_stack, project):
    card = Card.add(shared_stack, project, GOOD_WORK).ready()
    shown = card.task.verification.commit
    project.git("merge", "--squash", card.task.branch)
    project.commit({}, "By hand")
    tip = project.commit({"work.txt": "good, and changed again\n"})
    if card.task.state == task_pb2.TASK_STATE_REVIEW:
        with contextlib.suppress(TrussError):  # its host may have noticed by now
            card.complete(commit=shown)

    assert card.rests(task_pb2.TASK_STATE_COMPLETE).merge.elsewhere
    assert project.git("rev-parse", "main") == tip


@pytest.mark.slow
@pytest.mark.parametrize("step", ["check", pytest.param("sync", marks=pytest.mark.slow), "complete"])
def test_each_job_finds_work_that_was_squashed_on_the_remote(start, project, origin, step):
    chat = start(GOOD_WORK, target="origin/main")
    chat.check()
    origin.commit({"work.txt": "good\n"}, "Do the work (#1)")
    tip = origin.commit({"work.txt": "good, and changed again\n"})

    getattr(chat, step)(**({} if step == "complete" else {"state": pb.WORK_STATE_MERGED}))
    merged = chat.rests(pb.WORK_STATE_MERGED).merge
    assert (merged.elsewhere, merged.commit, origin.tip) == (True, tip, tip)


@pytest.mark.slow
def test_work_with_something_uncommitted_or_with_nothing_of_its_own_is_not_merged(start, project):
    idle, busy = start("true"), start(f"{GOOD_WORK}; git add .; git commit -qm Work; echo more > more.txt")
    tip = project.commit({"work.txt": "good\n"})
    idle.worktree.git("pull", "--quiet", "--ff-only", project.root, "main")

    assert "Nothing has changed" in idle.check(pb.WORK_STATE_OPEN).reason
    busy.sync()
    assert not busy.merge().merge.elsewhere
    assert project.git("diff", "--name-only", tip, "main") == "more.txt"


@pytest.mark.slow
@pytest.mark.parametrize("how", ["--squash", "--ff-only"])
def test_a_merge_by_hand_is_noticed_unasked_and_the_chat_goes_on_from_it(start, project, how):
    chat = start(GOOD_WORK)
    project.git("merge", how, chat.check().branch)
    tip = project.commit({"other.txt": ""})

    assert chat.until(lambda work: work.state == pb.WORK_STATE_MERGED, "it to be merged").merge.elsewhere
    assert project.git("rev-parse", "main") == tip
    chat.run("echo more > more.txt")
    assert (chat.check().verification.base, chat.work.verification.file_count) == (tip, 1)
