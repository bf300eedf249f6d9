"""Cards on nodes that a real Nomad starts."""

import json
from pathlib import Path

import psutil
import pytest

from tests.support.cards import GOOD_WORK, Card, new_project
from tests.support.nomad import running_nomad
from tests.support.refusal import refused
from tests.support.waiting import free_port, wait_for
from truss_api.errors import Reason
from truss_api.v1 import task_pb2 as pb


@pytest.fixture
def nomad(tmp_path):
    with running_nomad(tmp_path / "rack") as nomad:
        yield nomad


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path / "project")


def runner_of(hub, card):
    return next(host for host in hub.api.ListHosts().hosts if host.id == card.task.lease.host_id)


@pytest.mark.slow
def test_nomad_takes_three_cards_to_review_though_one_is_killed_on_the_way(hub, nomad, project, tmp_path):
    with refused(Reason.NOT_FOUND, "truss-runner"):
        hub.api.AddPool(pool={"name": "rack", "nomad": {"address": nomad.address, "job": "truss-runner"}})
    nomad.register()
    hub.trussctl("pool", "add", "rack", "--nomad", nomad.address)
    go = tmp_path / "go"
    cards = [Card.add(hub, project, GOOD_WORK, {"wait_for": str(go)}) for _ in range(3)]
    for card in cards:
        hub.trussctl("task", "run", card.id, "-H", "fake", "--pool", "rack")
    for card in cards:
        card.reaches(pb.TASK_STATE_RUNNING)
    assert len(nomad.live_jobs()) == 3

    psutil.Process(runner_of(hub, cards[0]).node_pid).kill()
    reason = cards[0].rests(pb.TASK_STATE_BLOCKED).reason
    assert "was lost" in reason and "Nomad says: failed" in reason
    go.touch()
    cards[0].dispatch(pool_id="rack")
    for card in cards:
        task = card.rests(pb.TASK_STATE_REVIEW)
        assert project.git("show", f"{task.branch}:work.txt") == "good"
    wait_for(lambda: not nomad.live_jobs(), "the runners to exit")
    wait_for(lambda: not any(host.pool_id for host in hub.api.ListHosts().hosts), "their hosts to go")
    cards[0].merge()
    hub.trussctl("pool", "remove", "rack")


@pytest.mark.slow
def test_a_job_that_is_revoked_starts_twice_or_never_starts(hub, nomad, project, tmp_path):
    nomad.register()
    hub.api.AddPool(pool={"name": "few", "nomad": {"address": nomad.address, "job": "truss-runner"}})
    hook = "$(git rev-parse --git-path hooks)/pre-commit"
    astray = f"git switch -qc astray; echo false > {hook}; chmod +x {hook}; echo half > work.txt"
    card = Card.add(hub, project, astray, {"say": "written"}, {"wait_for": str(tmp_path / "never")})

    def at_work():
        session_id = card.dispatch(pool_id="few").reaches(pb.TASK_STATE_RUNNING).lease.session_id
        wait_for(lambda: any(item.text == "written" for item in hub.api.items(session_id)), "its agent to write")

    at_work()
    with refused(Reason.MOVE_REFUSED, "Stop it first"):
        hub.api.DeleteTask(task_id=card.id)
    project.commit({"truss.toml": "checks = ["})
    hub.api.StopTask(task_id=card.id)
    wait_for(lambda: not nomad.live_jobs(), "its job to stop")
    project.git("revert", "--no-edit", "HEAD")
    assert project.git("show", f"{card.task.branch}:work.txt") == "half"

    at_work()
    (allocation,) = json.loads(nomad.run("job", "allocs", "-json", *nomad.live_jobs()))
    nomad.run("alloc", "restart", allocation["ID"])
    assert "second node was refused" in card.rests(pb.TASK_STATE_BLOCKED).reason

    nomad.register("/absent/truss-node")
    reason = card.dispatch(pool_id="few").rests(pb.TASK_STATE_BLOCKED).reason
    assert "did not start" in reason and "Exit Code: 127" in reason

    nomad.run("node", "eligibility", "-disable", "-self")
    hub.trussctl("pool", "add", "few", "--nomad", nomad.address, "--start-within", "5s")
    assert "no node is available" in card.dispatch(pool_id="few").rests(pb.TASK_STATE_BLOCKED).reason
    wait_for(lambda: not nomad.live_jobs(), "its job to stop")
    wait_for(lambda: not any(host.pool_id for host in hub.api.ListHosts().hosts), "its host to go")
    hub.api.RemovePool(pool_id="few")


@pytest.mark.slow
def test_a_runners_card_cannot_read_the_runners_token(hub, nomad, project, tmp_path):
    nomad.register()
    hub.api.AddPool(pool={"name": "shut", "nomad": {"address": nomad.address, "job": "truss-runner"}})
    where, go = tmp_path / "where", tmp_path / "go"
    reading = f'cat {where} "$(cat {where})" > seen.txt; echo $? > status.txt'
    card = Card.add(hub, project, {"wait_for": str(go)}, reading, GOOD_WORK)
    card.dispatch(pool_id="shut").reaches(pb.TASK_STATE_RUNNING)
    (token,) = Path(psutil.Process(runner_of(hub, card).node_pid).environ()["TRUSS_HOME"]).glob("*/node/token")
    assert token.read_text()
    where.write_text(str(token))
    go.touch()
    branch = card.rests(pb.TASK_STATE_REVIEW).branch
    assert [project.git("show", f"{branch}:{name}.txt") for name in ("seen", "status")] == [str(token), "1"]
    wait_for(lambda: not any(host.pool_id for host in hub.api.ListHosts().hosts), "its host to go")
    hub.api.RemovePool(pool_id="shut")


def test_a_nomad_that_is_not_there_is_named(hub):
    address = f"http://127.0.0.1:{free_port()}"
    done = hub.trussctl("pool", "add", "rack", "--nomad", address, check=False)
    assert done.returncode and f"{address} cannot be reached" in done.stderr
    assert not hub.api.ListPools().pools
