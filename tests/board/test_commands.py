"""Card to merge with `trussctl task`."""

import json

import pytest

from tests.clients.driver import Driver
from tests.faults import promises
from tests.harnesses.rigs.all import RIGS
from tests.support.cards import GOOD_WORK, Card, doing, new_project
from tests.support.scripted_model import Step
from truss_api.v1 import task_pb2 as pb


@pytest.fixture
def cli(api, shared_stack, project):
    with Driver(shared_stack, project.path) as driver:
        yield driver


@pytest.mark.timeout(400)
@pytest.mark.slow
def test_a_chain_of_three_is_run_by_three_real_harnesses_and_merged_in_order(bare_stack, model):
    rigs = [RIGS[name](bare_stack, model) for name in ("pi", "claude", "mm")]
    cli, project = Driver(bare_stack.start(), bare_stack.project), new_project(bare_stack.project)
    roles = ("--role", "core flow", "--role", "QA", "--role", "release")
    ids = cli.out("task", "chain", "A tracker", "--prompt", "Build it. [[script:step]]", *roles).split()
    cards = [Card(bare_stack, project, each) for each in ids]
    assert "It waits until “QA: A tracker” is merged" in cli.refusal("task", "run", ids[2], "-H", "mm")

    for rig, card in zip(rigs, cards, strict=True):
        model.script("step", *rig.shell(f"echo good {rig.name} >> work.txt"), Step("Done."))
        cli("task", "run", card.id, "-H", rig.name, "--approve", "all")
        cli("task", "wait", card.id)
        assert f"+good {rig.name}" in cli.out("task", "diff", card.id)
        cli("task", "complete", card.id, "--yes")
        promises.gated(card)

    assert (project / "work.txt").read_text() == "good pi\ngood claude\ngood mm\n"
    assert "step 3 of 3, Release" in json.dumps(model.calls[-1].body)
    spent = bare_stack.api.GetCostSummary(filter={"task_id": ids[0]})
    assert cards[0].task.cost_usd == pytest.approx(spent.today.usd) != 0


@pytest.mark.slow
def test_an_external_run_goes_through_the_same_checks_and_gate(cli, project):
    card = Card(cli.stack, project, cli.out("task", "add", "By hand", "--label", "docs", "--risk", "HIGH"))
    assert f"trussctl task ready {card.id}" in cli.out("task", "start-external", card.id)
    assert not card.task.HasField("lease")
    project.git("switch", card.task.branch)
    project.write({"work.txt": "bad\n"})
    assert f"Commit the changes in {project.root}" in cli.refusal("task", "ready", card.id)
    project.commit({})
    failed = cli("task", "ready", card.id, check=False)
    assert (failed.returncode, "exited with 1" in failed.stderr) == (1, True)

    reviewed = project.commit({"work.txt": "good\n"})
    cli("agent", "done", "It is good now")
    assert "It is good now" in cli.out("task", "show", card.id)
    assert "--yes" in cli.refusal("task", "complete", card.id, status=2)
    cli("task", "complete", card.id[:6], "--yes", "--commit", reviewed[:8])

    promises.gated(card)
    assert [each["exitCode"] for each in cli.json("task", "evidence", card.id)] == [1, 1, 2, 0]
    assert cli.out("task", "evidence", card.id, "-q").split() == [each.id for each in card.evidence]
    assert [(task["column"], task["risk"]) for task in cli.json("task", "list", "--label", "Docs")] == [
        ("COLUMN_COMPLETE", "RISK_HIGH")
    ]


@pytest.mark.slow
def test_waiting_fails_on_a_blocked_card_which_can_be_edited_and_sent_back(cli, project):
    card = Card(cli.stack, project, cli.out("task", "add", "\x1b[2JWork", "--prompt", doing({"fail": "No such model"})))
    assert f"not running: start it with `trussctl task run {card.id[:8]}" in cli.refusal("task", "wait", card.id)
    cli("task", "run", card.id, "-H", "fake")
    waited = cli("task", "wait", card.id, check=False)
    assert (waited.returncode, "Its turn failed: No such model" in waited.stderr) == (1, True)
    assert "\x1b" not in cli.out("task", "list")

    cli("task", "edit", card.id, "--verify", "test -e work.txt")
    cli("task", "send-back", card.id, doing(GOOD_WORK))
    assert card.rests(pb.TASK_STATE_REVIEW).verification.checks == ["test -e work.txt"]
    assert card.id in cli.out("task", "worktrees")
    assert "commits that are not in main" in cli.refusal("task", "remove-worktree", card.id[:8])
