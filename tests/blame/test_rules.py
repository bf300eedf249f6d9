"""The verdict on a check that failed twice, and the hub's history of checks."""

import pytest

from tests.board.simulation import Simulation
from truss_agent.features.worktrees.blame.target_runs import Tried
from truss_agent.features.worktrees.blame.verdicts import verdict
from truss_agent.features.worktrees.runs import Run
from truss_api.v1.blame_pb2 import Blame
from truss_api.v1.task_pb2 import EVIDENCE_KIND_CHECK, EVIDENCE_KIND_TARGET_CHECK, Evidence
from truss_server.work.blame import history

HANGS = "hangs"


def ran(how):
    """From an exit status, HANGS, or the names of the tests that fail."""
    if isinstance(how, set):
        evidence = Evidence(exit_code=1, report={"failures": [{"name": name} for name in how]})
        return Run(evidence, evidence.report.failures)
    return Run(Evidence(timed_out=True, exit_code=-9) if how == HANGS else Evidence(exit_code=how, passed=not how))


@pytest.mark.parametrize(
    ("first", "second", "on_target", "kind"),
    [
        (1, 1, 0, Blame.KIND_WORK),
        (1, 1, 1, Blame.KIND_TARGET),
        (1, 1, 2, Blame.KIND_TARGET),
        (1, 127, 127, Blame.KIND_UNSPECIFIED),
        ({"a"}, 1, 1, Blame.KIND_UNSPECIFIED),
        ({"a"}, {"a"}, {"a", "b"}, Blame.KIND_TARGET),
        ({"a", "b"}, {"a", "b"}, {"a"}, Blame.KIND_WORK),
        ({"a", "flaky"}, {"a"}, {"a"}, Blame.KIND_TARGET),
        (HANGS, HANGS, HANGS, Blame.KIND_TARGET),
        (HANGS, HANGS, 1, Blame.KIND_WORK),
        (HANGS, 1, 1, Blame.KIND_TARGET),
        (1, 1, HANGS, Blame.KIND_UNSPECIFIED),
    ],
)
def test_the_verdict(first, second, on_target, kind):
    there = ran(on_target)
    tried = Tried([there.evidence.SerializeToString()], there.failed_names)
    assert verdict(ran(first), ran(second), tried, "main").kind == kind


def test_a_flake_is_remembered_for_twenty_runs_and_a_project_keeps_only_so_many(monkeypatch):
    monkeypatch.setattr(history, "MOST_IN_A_PROJECT", 25)

    def note(job, command="test", kind=EVIDENCE_KIND_CHECK, **fields):
        evidence = Evidence(job_id=str(job), command=command, kind=kind, commit="c", **fields)
        hub.write(lambda tx: history.note(tx, "shop", evidence))

    def flaky(project_id="shop"):
        return hub.write(lambda tx: history.flaky_checks(tx, project_id, ["test"]))

    with Simulation() as hub:
        note(0, report={"failures": [{"name": "test_clock"}]})
        note(0, rerun=True, passed=True)
        for job in range(1, history.MOST_RUNS):
            note(job)
            note(job, rerun=True)
            note(job, kind=EVIDENCE_KIND_TARGET_CHECK, rerun=True, passed=True)
        (check,) = flaky()
        *later, flake = check.runs
        assert [run.result for run in later] == [flake.RESULT_FAILED] * 19
        assert (flake.result, flake.tests, flaky("other")) == (flake.RESULT_FLAKED, ["test_clock"], [])

        note(history.MOST_RUNS, passed=True)
        assert not flaky()
        for number in range(10):
            note(number, command=f"own {number}")
        assert hub.write(lambda tx: tx.value("SELECT count(*) FROM check_runs")) == 25
