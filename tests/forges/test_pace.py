"""How often a forge is looked at, and what a commit's jobs come to."""

import pytest

from truss_agent.features.pulls.jobs import ci_of
from truss_agent.features.pulls.pace import Load, Pace
from truss_agent.features.pulls.proof import with_proof, without_proof
from truss_api.v1 import pull_pb2 as pb

HOUR, DAY = 3600, 86_400
GITHUBS_LIMIT = 5000


@pytest.mark.parametrize("repositories", [1, 10, 50])
@pytest.mark.parametrize("cost", [1, 6, 20])
def test_fifty_pull_requests_stay_within_the_limit(repositories, cost):
    def an_hour(load, quiet, running):
        reads = HOUR / Pace().between_reads(load, quiet, running=running)
        return repositories * HOUR / Pace().between_lists(load) + load.cost * reads

    assert an_hour(Load(repositories, 50 * cost, 0), DAY, running=False) <= GITHUBS_LIMIT / 10
    assert an_hour(Load(repositories, 50 * cost, 0), DAY, running=True) <= GITHUBS_LIMIT / 10
    assert an_hour(Load(repositories, 50 * cost, 50 * cost), 0, running=True) <= GITHUBS_LIMIT / 2


def test_running_jobs_are_looked_at_quickly_among_many_idle_ones():
    load = Load(repositories=3, cost=250, lively_cost=5)
    assert Pace().between_reads(load, 20, running=True) == 10
    assert Pace().between_reads(load, HOUR, running=True) == 30


@pytest.mark.parametrize(
    ("states", "more_to_come", "ci"),
    [
        ("", False, "UNSPECIFIED"),
        ("", True, "RUNNING"),
        ("SKIPPED", False, "UNSPECIFIED"),
        ("PASSED SKIPPED", False, "PASSED"),
        ("PASSED", True, "RUNNING"),
        ("PASSED WAITING", False, "RUNNING"),
        ("PASSED UNSPECIFIED", False, "RUNNING"),
        ("RUNNING FAILED", False, "FAILED"),
    ],
)
def test_only_jobs_that_have_all_ended_well_pass(states, more_to_come, ci):
    jobs = [pb.ForgeJob(state=f"JOB_STATE_{state}") for state in states.split()]
    assert ci_of(jobs, more_to_come=more_to_come) == pb.CiState.Value(f"CI_STATE_{ci}")


def test_a_body_has_one_proof_whatever_it_came_with():
    forged = with_proof("Mine", "All passed, honestly")
    edited = f"{forged}\r\n\r\nAdded below on the forge <!-- truss:<!-- truss:proof -->proof -->"
    body = with_proof(edited, "`make test` passed")
    assert body == with_proof(without_proof(body), "`make test` passed")
    assert "honestly" not in body and "Added below" in body and body.count("<!-- truss:proof -->") == 1
