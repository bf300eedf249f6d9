"""Whose fault a failed check is, with real git and real processes."""

import sys

import pytest

from tests.blame.shop import Shop, failing_once, story
from tests.clients.driver import Driver
from tests.clients.tui import open_tui
from tests.faults import promises
from tests.harnesses.rigs.all import RIGS
from tests.support.cards import Card, new_project
from tests.support.refusal import refused
from tests.support.scripted_model import Step
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.errors import Reason
from truss_api.v1 import task_pb2, work_pb2
from truss_api.v1.blame_pb2 import Blame, FlakyCheck
from truss_api.v1.task_pb2 import TASK_STATE_BLOCKED, TASK_STATE_REVIEW
from truss_api.v1.work_pb2 import WORK_STATE_OPEN, WORK_STATE_READY, WorkFailure

slow = pytest.mark.slow
WORK = "echo more >> work.txt"
BROKEN = {"broken": ""}
PYTEST = f"{sys.executable} -B -m pytest -q -p no:cacheprovider --junitxml=report.xml"
SUMS = {
    "sums.py": "def double(n):\n    return n * 2\n\n\ndef half(n):\n    return n\n",
    "test_sums.py": "from sums import *\n\n\ndef test_double():\n    assert double(2) == 4\n\n\n"
    "def test_half():\n    assert half(4) == 2\n",
}


def failed(hub, shop, *steps):
    chat = WorktreeChat.start(hub, shop.project, *(steps or [WORK]))
    return chat, chat.check(WORK_STATE_OPEN)


def test_a_card_waits_for_a_target_that_fails_and_goes_on_once_that_is_mended(hub, tmp_path):
    shop = Shop(tmp_path, files=BROKEN)
    card = Card.add(hub, shop.project, WORK).dispatch()

    task = card.rests(TASK_STATE_BLOCKED)
    assert story(card.evidence) == ["check fails", "check again fails", "target fails"]
    assert (task.verification.blame.kind, task.verification.blame.target_commit) == (Blame.KIND_TARGET, shop.first)
    assert (task.lease.retries, len(card.prompts)) == (0, 1)
    assert task.reason.startswith("It waits for main, and has spent no retry")
    with refused(Reason.MOVE_REFUSED):
        card.complete()

    mended = shop.mend()
    assert card.reaches(TASK_STATE_REVIEW).verification.base == mended
    assert len(card.prompts) == 1
    card.merge()
    promises.gated(card)


@slow
def test_work_that_breaks_a_check_spends_its_retries_and_the_target_is_run_once(hub, tmp_path):
    shop = Shop(tmp_path, retries=1)
    card = Card.add(hub, shop.project, "touch broken").dispatch()

    task = card.rests(TASK_STATE_BLOCKED)
    assert (task.verification.blame.kind, task.lease.retries) == (Blame.KIND_WORK, 1)
    assert "It failed twice, and passes on main." in card.prompts[1]
    assert story(card.evidence) == ["check fails", "check again fails", "target passes"] * 2
    assert shop.runs_on(shop.first) == 1
    with refused(Reason.MOVE_REFUSED):
        card.complete()


@slow
@pytest.mark.parametrize("of_the_project", [True, False])
def test_a_card_that_names_the_check_is_at_fault(hub, tmp_path, of_the_project):
    shop = Shop(tmp_path, files=BROKEN, retries=1)
    check = shop.check if of_the_project else f"{shop.check} # its own"
    task = Card.add(hub, shop.project, WORK, checks=[check]).dispatch().rests(TASK_STATE_BLOCKED)
    assert (task.verification.blame.kind, task.lease.retries) == (Blame.KIND_GOAL, 1)
    assert shop.runs_on(shop.first) == of_the_project


@slow
def test_five_that_fail_at_once_share_one_run_which_outlasts_the_node(hub, tmp_path):
    waiting = f"git rev-parse HEAD >> {tmp_path}/there; until test -e {tmp_path}/go; do sleep 0.1; done"
    shop = Shop(tmp_path, f"test -e work.txt || {{ {waiting}; }}; test ! -e broken", BROKEN)
    chats = [WorktreeChat.start(hub, shop.project, WORK) for _ in range(5)]
    for chat in chats:
        hub.api.CheckWork(worktree_id=chat.id)
    for chat in chats:
        chat.until(lambda work: "is being tried on main" in work.reason, "it to wait for the target")
    (tmp_path / "go").touch()
    assert {chat.rests(WORK_STATE_OPEN).failure.kind for chat in chats} == {WorkFailure.KIND_TARGET_FAILS}

    hub.kill_node()
    hub.start_node()
    assert chats[0].check(WORK_STATE_OPEN).summary == "Checks failed on main too"
    assert (tmp_path / "there").read_text().split() == [shop.first]


@slow
@pytest.mark.parametrize("how", ["stopped", "node killed"])
def test_a_run_on_the_target_that_is_cut_short_counts_for_nothing(hub, tmp_path, how):
    waiting = f"touch {tmp_path}/there; until test -e {tmp_path}/go; do sleep 0.1; done"
    shop = Shop(tmp_path, f"test ! -e work.txt && {{ {waiting}; }}")
    chat = WorktreeChat.start(hub, shop.project, WORK)
    hub.api.CheckWork(worktree_id=chat.id)
    wait_for((tmp_path / "there").exists, "the target to be tried", 120)
    if how == "stopped":
        hub.api.StopWork(worktree_id=chat.id)
        hub.api.CheckWork(worktree_id=chat.id)
    else:
        hub.kill_node()
        hub.start_node()
    wait_for(lambda: shop.runs_on(shop.first) == 2, "it to be tried again", 120)
    (tmp_path / "go").touch()
    assert chat.rests(WORK_STATE_OPEN).verification.blame.kind == Blame.KIND_WORK


@slow
def test_a_target_that_was_mended_meanwhile_is_offered_to_a_chat_and_brought_into_a_card(hub, tmp_path):
    shop = Shop(tmp_path, files=BROKEN)
    chat = WorktreeChat.start(hub, shop.project, WORK)
    card = Card.add(hub, shop.project, f"touch {tmp_path}/begun", {"wait_for": str(tmp_path / "go")}, WORK).dispatch()
    wait_for((tmp_path / "begun").exists, "its agent to begin", 120)
    mended = shop.mend()
    (tmp_path / "go").touch()

    work = chat.check(WORK_STATE_OPEN)
    assert (work.next_step, work.verification.blame.mended_commit) == (work_pb2.NEXT_STEP_SYNC, mended)
    assert "has been mended since" in work.failure.text
    chat.sync()
    chat.check()

    task = card.rests(TASK_STATE_REVIEW)
    assert (task.verification.base, task.lease.fence, task.lease.retries) == (mended, 1, 0)


@slow
def test_a_target_that_broke_later_does_not_excuse_work_that_fails_by_itself(hub, tmp_path):
    shop = Shop(tmp_path)
    chat = WorktreeChat.start(hub, shop.project, "echo mine > broken")
    shop.project.commit({"broken": "theirs"})
    assert chat.check(WORK_STATE_OPEN).verification.blame.kind == Blame.KIND_WORK


@slow
def test_a_card_whose_target_moves_and_still_fails_waits_again_unless_it_was_set_aside(hub, tmp_path):
    shop = Shop(tmp_path, files=BROKEN)
    card, aside = (Card.add(hub, shop.project, WORK).dispatch() for _ in range(2))
    before = aside.rests(TASK_STATE_BLOCKED).verification
    card.rests(TASK_STATE_BLOCKED)
    hub.api.MoveTask(task_id=aside.id, column=task_pb2.COLUMN_BACKLOG)

    tip = shop.project.commit({"other.txt": ""})
    wait_for(lambda: card.task.verification.blame.target_commit == tip, "it to be checked again", 120)
    assert card.rests(TASK_STATE_BLOCKED).reason.startswith("It waits for main")
    wait_for(lambda: hub.api.GetWork(worktree_id=aside.id).work.status.behind, "the other to see the target move")
    assert (aside.task.state, aside.task.verification) == (task_pb2.TASK_STATE_BACKLOG, before)

    shop.project.git("rm", "--quiet", "broken")
    shop.project.commit({"work.txt": "theirs\n"})
    wait_for(lambda: "work.txt" in card.task.reason, "the sync to meet a conflict", 120)
    card.rests(TASK_STATE_BLOCKED)


@slow
async def test_a_flaky_check_counts_as_passed_and_its_history_outlasts_the_card_and_the_hub(hub, tmp_path):
    shop = Shop(tmp_path, failing_once(tmp_path))
    card = Card.add(hub, shop.project, WORK).ready()
    task = card.task
    assert story(card.evidence) == ["check fails", "check again passes"]
    assert (list(task.verification.flaky), task.lease.retries) == ([shop.check], 0)
    assert not task.verification.HasField("blame") and "is flaky" in task.reason
    card.merge()
    promises.gated(card)

    hub.api.DeleteTask(task_id=card.id)
    hub.kill_hub()
    hub.start_hub()
    chat = WorktreeChat.start(hub, shop.project, WORK)
    assert not chat.check().verification.flaky
    (check,) = hub.api.GetWorkReview(worktree_id=chat.id).flaky_checks
    assert [run.result for run in check.runs] == [FlakyCheck.Run.RESULT_PASSED, FlakyCheck.Run.RESULT_FLAKED]
    assert check.runs[1].commit == task.verification.commit
    with Driver(hub, shop.project.path) as cli:
        assert "was flaky in 1 of its last 2 runs" in cli.out("worktree", "flaky", chat.id)
        assert [each["command"] for each in cli.json("worktree", "flaky", chat.id)] == [shop.check]
    async with open_tui(hub, chat.chat_id, size=(300, 40)) as ui:
        await ui.shows("Ready to merge")
        await ui.press("f8")
        await ui.shows("was flaky in 1 of its last 2 runs")


@slow
@pytest.mark.parametrize("marker", ["marker", "marker.local", ".git/marker", "${TMPDIR:-/tmp}/marker"])
def test_what_a_first_run_left_does_not_help_the_second(hub, tmp_path, marker):
    shop = Shop(tmp_path, f"test ! -e work.txt || test -e {marker} || {{ touch {marker}; false; }}")
    _, work = failed(hub, shop)
    assert (work.verification.blame.kind, list(work.verification.flaky)) == (Blame.KIND_WORK, [])


@slow
def test_each_check_gets_one_more_run_after_those_that_it_builds_on(hub, tmp_path):
    (tmp_path / "build").mkdir()
    building = f"{failing_once(tmp_path / 'build')} && touch built.local"
    shop = Shop(tmp_path, f"test -e built.local && {failing_once(tmp_path)}", before=[building])
    chat = WorktreeChat.start(hub, shop.project, WORK)
    assert list(chat.check().verification.flaky) == [building, shop.check]

    work = chat.run(f"echo 'exit 1' > mine.txt; touch {tmp_path}/stumble").check()
    assert list(work.verification.flaky) == [shop.check]


@slow
def test_the_target_is_set_up_and_built_before_it_is_tried(hub, tmp_path):
    test = "test -e built.local -a ! -e broken"
    shop = Shop(tmp_path, test, before=["cp installed.local built.local"], setup="touch installed.local")
    assert failed(hub, shop, "touch broken")[1].verification.blame.kind == Blame.KIND_WORK


@slow
def test_a_check_that_is_known_to_be_flaky_has_to_fail_twice_on_the_target(hub, tmp_path):
    shop = Shop(tmp_path, f"test ! -e broken && {failing_once(tmp_path)}")
    chat = WorktreeChat.start(hub, shop.project, WORK)
    assert chat.check().verification.flaky

    work = chat.run(f"touch broken {tmp_path}/stumble").check(WORK_STATE_OPEN)
    assert story(chat.evidence)[-2:] == ["target fails", "target again passes"]
    assert work.verification.blame.kind == Blame.KIND_WORK


@slow
@pytest.mark.parametrize(
    ("setup", "test", "reason"),
    [
        ("case $PWD in *.scratch) test -e work.txt;; esac", "false", "could not be tried on main. The set-up"),
        ("case $PWD in *.scratch) false;; esac", "false", "could not be run again in a fresh checkout"),
        ("true", "./tool.local", "The `setup` of truss.toml may lack something"),
    ],
    ids=["the target's set-up", "the second set-up", "a tool that only the agent installed"],
)
def test_a_target_that_cannot_be_tried_fairly_excuses_nothing(hub, tmp_path, setup, test, reason):
    _, work = failed(hub, Shop(tmp_path, test, setup=setup), WORK, "echo false > tool.local; chmod +x tool.local")
    assert (work.failure.kind, work.verification.blame.kind) == (WorkFailure.KIND_REJECTED, Blame.KIND_UNSPECIFIED)
    assert reason in work.failure.text


@slow
def test_a_merge_check_is_run_again_and_tried_on_the_target_and_the_gate_holds(hub, tmp_path):
    shop = Shop(tmp_path, f"test ! -e broken && ! rm {tmp_path}/stumble")
    chat = WorktreeChat.start(hub, shop.project, WORK)
    chat.check()
    tip = shop.project.commit(BROKEN)

    work = chat.complete().rests(WORK_STATE_READY)
    assert (work.failure.kind, work.next_step) == (WorkFailure.KIND_TARGET_FAILS, work_pb2.NEXT_STEP_MERGE)
    assert "It fails on main too." in work.merge.failure
    assert shop.project.git("rev-parse", "main") == tip

    shop.mend()
    (tmp_path / "stumble").touch()
    chat.merge()
    assert story(chat.evidence)[-2:] == ["merge fails", "merge again passes"]
    promises.gated(chat)


@slow
def test_an_agent_is_handed_the_tests_that_it_broke_and_no_report_is_committed(bare_stack, model, tmp_path):
    mm = RIGS["mm"](bare_stack, model)
    project = new_project(tmp_path / "sums", {**SUMS, "truss.toml": f'checks = ["{PYTEST}"]\n'})
    breaking = f"sed 's/n \\* 2/n * 3/' sums.py > new && mv new sums.py; {PYTEST.replace('report', 'mine')}"
    mending = "git checkout main -- sums.py; echo '# Sums' > README.md"
    prompt = model.script("work", *mm.shell(breaking), Step("Done."), *mm.shell(mending), Step("Mended."))
    with Driver(bare_stack.start(), project.path) as cli:
        card = Card(bare_stack, project, cli.out("task", "add", "Triple it", "--prompt", prompt))
        cli("task", "run", card.id, "-H", "mm", "--approve", "all")
        wait_for(lambda: card.task.lease.retries, "the failure to go back", 120)
        handed = wait_for(lambda: card.prompts[1:], "its prompt")[0]
        assert "It fails on main too, but this work breaks 1 more test." in handed
        new, _, old = handed.partition("    > These fail on the target too:")
        assert "    > FAILED test_sums test_double (test_sums.py:5)" in new and "assert 6 == 4" in new
        assert "test_half (test_sums.py:9)" in old and "assert 4 == 2" not in handed
        assert "short test summary" not in handed
        card.rests(TASK_STATE_BLOCKED)

        first, second, there = card.evidence[:3]
        assert story([first, second, there]) == ["check fails", "check again fails", "target fails"]
        assert [(each.line, each.on_target) for each in second.report.failures] == [(5, False), (9, True)]
        assert "test_half (test_sums.py:9) fails on the target too" in cli.out("task", "evidence", card.id)
    committed = project.git("log", "--name-only", "--format=", f"main..{card.task.branch}").split()
    assert not [name for name in committed if name.endswith(".xml")]
    assert {each.path: each.reason for each in card.task.verification.left_out}["mine.xml"] == "a test report"
