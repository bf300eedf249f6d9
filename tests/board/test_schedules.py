"""Cards by the clock."""

from datetime import UTC, datetime

import pytest

from tests.board.simulation import OPERATOR, Simulation
from tests.support.cards import GOOD_WORK, Card, doing
from tests.support.refusal import refused
from truss_api.errors import Reason
from truss_api.v1 import task_pb2 as pb
from truss_link.job_pb2 import Renewal
from truss_server.extras.schedules.rules import SCHEDULES

HOUR = 3600


@pytest.fixture
def hub():
    with Simulation() as hub:
        yield hub


def schedule(hub, expression, zone="UTC"):
    fields = {"draft": {"title": "Nightly", "folder": "/project"}, "dispatch": {"harness": "agent"}}
    return hub.call(OPERATOR, "CreateSchedule", cron={"expression": expression, "time_zone": zone}, **fields).schedule


def times_of_cards(hub, hours):
    """Each card is stopped at once, so that none overlaps the next."""
    for _ in range(hours * 2):
        hub.advance(HOUR / 2)
        for card in hub.cards:
            hub.call(OPERATOR, "StopTask", task_id=card.id)
    return [f"{card.create_time.ToDatetime():%d %H:%M}" for card in hub.cards]


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        # Paris has no 02:30 on the 31st, and two on the 27th.
        (datetime(2030, 3, 30, tzinfo=UTC), ["30 01:30", "31 01:00", "01 00:30"]),
        (datetime(2030, 10, 26, tzinfo=UTC), ["26 00:30", "27 00:30", "28 01:30"]),
    ],
)
def test_daylight_saving_neither_skips_nor_doubles_a_run(hub, start, expected):
    hub.now = start
    made = schedule(hub, "30 2 * * *", "Europe/Paris")
    assert [f"{each.ToDatetime():%d %H:%M}" for each in made.next_times] == expected
    assert times_of_cards(hub, 60) == expected


def test_downtime_is_caught_up_once_and_runs_do_not_overlap(hub):
    schedule(hub, "@hourly")
    hub.advance(50 * HOUR)
    hub.restart_hub()
    hub.advance(1)
    (card,) = hub.cards
    hub.advance(HOUR, Renewal(job_ids=[card.job.id]))
    assert len(hub.cards) == 1 and "still under way" in hub.select(SCHEDULES)[0].skipped

    hub.call(OPERATOR, "StopTask", task_id=card.id)
    hub.advance(HOUR)
    assert (len(hub.cards), hub.select(SCHEDULES)[0].skipped) == (2, "")


def test_a_paused_schedule_does_not_catch_up(hub):
    made = schedule(hub, "@hourly")
    hub.call(OPERATOR, "UpdateSchedule", schedule_id=made.id, paused=True)
    hub.advance(5.5 * HOUR)
    hub.call(OPERATOR, "UpdateSchedule", schedule_id=made.id, paused=False)
    assert times_of_cards(hub, 1) == ["01 06:00"]


@pytest.mark.parametrize(
    "expression", ["", "61 * * * *", "* * * *", "0 0 30 2 *", "* * * * * *", "nightly", "٣ * * * ²"]
)
def test_a_bad_expression_is_refused(api, expression):
    with refused(Reason.INVALID, "cron expression"):
        api.GetCronTimes(cron={"expression": expression})


def test_a_schedule_from_the_command_line(shared_stack, api, project):
    def trussctl(*args, **options):
        return shared_stack.trussctl("schedule", *args, cwd=project.root, **options)

    add = ("add", "Yearly", "--cron", "0 3 1 JAN *", "-H", "fake", "--prompt", doing(GOOD_WORK))
    assert "Mars/Base" in trussctl(*add, "--tz", "Mars/Base", check=False).stderr
    made = trussctl(*add, "--tz", "Europe/Paris")
    assert made.stderr.count("-01-01 03:00 CET") == 3
    card = Card(shared_stack, project, trussctl("run", made.stdout[:8]).stdout.strip())
    card.rests(pb.TASK_STATE_REVIEW)
    trussctl("remove", made.stdout[:8])
    assert not api.ListSchedules().schedules and card.task.title == "Yearly"
