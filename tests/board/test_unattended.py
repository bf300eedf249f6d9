"""Races, cards that start by themselves, and rate limits."""

from datetime import timedelta

import pytest

from tests.board.simulation import OPERATOR, Simulation
from tests.faults import promises
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, Card, new_project
from tests.support.refusal import refused
from tests.support.waiting import wait_for
from truss_api.errors import Reason
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import turn_pb2
from truss_link.job_pb2 import Renewal


@pytest.mark.slow
def test_one_attempt_is_merged_and_the_others_are_dropped_with_their_branches(add, api, shared_stack, project):
    for name in ("good", "bad", "slow"):
        fake_agent.install(api, name, WHO=name)
    card = add('echo "$WHO" > work.txt; while [ "$WHO" = slow ]; do sleep 0.1; done')
    later = add(GOOD_WORK + "; echo more > more.txt", dependencies=[card.id])
    with refused(Reason.INVALID, "from 2"):
        api.RaceTask(task_id=card.id, attempts=[{"harness": "good"}])
    ids = shared_stack.trussctl("task", "race", card.id, "-H", "good", "-H", "bad", "-H", "slow").stdout.split()
    good, bad, slow = (Card(shared_stack, project, each) for each in ids)
    good.rests(pb.TASK_STATE_REVIEW)
    bad.rests(pb.TASK_STATE_BLOCKED)
    unsaved = slow.reaches(pb.TASK_STATE_RUNNING) and slow.worktree
    wait_for(lambda: (unsaved / "work.txt").exists(), "the slow attempt to write")
    assert len({each.task.folder for each in (good, bad, slow)}) == 3
    compared = shared_stack.trussctl("task", "attempts", card.id).stdout
    assert "1 passed" in compared and "failed" in compared
    with refused(Reason.MOVE_REFUSED):
        card.complete(commit=good.task.verification.commit)

    with promises.harmless(unsaved, "work.txt"):
        good.merge()
        assert [each.task.state for each in (bad, slow)] == [pb.TASK_STATE_DROPPED] * 2
        later.ready()
    promises.gated(good)
    assert (card.task.state, card.task.race.winner_id) == (pb.TASK_STATE_COMPLETE, good.id)
    assert slow.task.lease.state == pb.LEASE_STATE_REVOKED
    assert project.git("show", f"{bad.task.branch}:work.txt") == "bad"
    assert not {bad.id, slow.id} & {task.id for task in api.ListTasks().tasks}
    scores = api.ListScores(project_id=card.task.project_id).scores
    assert {(each.harness, each.wins, each.passes) for each in scores} == {
        ("good", 1, 1),
        ("bad", 0, 0),
        ("slow", 0, 0),
    }
    assert "1 of 1" in shared_stack.trussctl("task", "scores").stdout
    for each in (later, card):
        api.DeleteTask(task_id=each.id)
    for each in (good, bad):
        with refused(Reason.NOT_FOUND):
            api.GetTask(task_id=each.id)


def test_a_race_shares_its_cards_grants_and_budget(add, api, shared_stack, project):
    usage = {"sessionUpdate": "usage_update", "used": 1, "size": 100, "cost": {"amount": 0.6, "currency": "USD"}}
    card = add({"shell": "true"}, GOOD_WORK, {"update": usage})
    api.CreateGrant(grant={"task_id": card.id, "tool_kind": "TOOL_KIND_EXECUTE", "pattern": "true"})
    api.SetBudget(budget={"scope": "BUDGET_SCOPE_TASK", "target_id": card.id, "limit_usd": 1})
    race = api.RaceTask(task_id=card.id, attempts=[{"harness": "fake"}] * 2).task.race
    first, second = (Card(shared_stack, project, each) for each in race.attempt_ids)
    for attempt in (first, second):
        attempt.rests(pb.TASK_STATE_REVIEW)
    assert "$1.20 is spent of this card's budget" in api.SendTaskBack(task_id=first.id, note="More.").task.reason


def test_a_race_counts_once_on_the_board_in_the_inbox_and_on_the_scoreboard(add, api, shared_stack, project):
    card = add(GOOD_WORK)
    race = api.RaceTask(task_id=card.id, attempts=[{"harness": "fake"}] * 2).task.race
    attempts = [Card(shared_stack, project, each) for each in race.attempt_ids]
    for attempt in attempts:
        attempt.rests(pb.TASK_STATE_REVIEW)

    def counted(column):
        board = api.GetBoard()
        page, overall = (
            next(each for each in rows if each.column == column) for rows in (board.columns, board.board.counts)
        )
        return [task.id for task in page.tasks], page.count, overall.count

    assert counted(pb.COLUMN_REVIEW) == ([card.id], 1, 1)
    ours = {card.id, *race.attempt_ids}
    assert [each.task_id for each in api.ListFeed().entries if each.task_id in ours] == [card.id]
    attempts[0].merge()
    assert counted(pb.COLUMN_COMPLETE) == ([card.id], 1, 1)
    (score,) = api.ListScores(project_id=card.task.project_id).scores
    assert (score.races, score.wins, score.passes, score.attempts) == (1, 1, 1, 2)


@pytest.mark.slow
def test_a_finished_race_cannot_be_stopped_and_its_attempts_name_their_agents(add, api, shared_stack, project):
    card = add(GOOD_WORK, title="Mend it")
    race = api.RaceTask(task_id=card.id, attempts=[{"harness": "fake"}] * 2).task.race
    first, _ = attempts = [Card(shared_stack, project, each) for each in race.attempt_ids]
    for attempt in attempts:
        attempt.rests(pb.TASK_STATE_REVIEW)
    with refused(Reason.MOVE_REFUSED, "have all finished"):
        api.StopTask(task_id=card.id)

    assert api.GetSession(session_id=first.task.lease.session_id).session.title == "fake: Mend it"
    assert "fake: Mend it" in shared_stack.trussctl("task", "list").stdout
    assert "1 file, +1 -0" in shared_stack.trussctl("task", "show", first.id).stdout
    project.commit({"work.txt": "theirs\n"})
    assert shared_stack.trussctl("task", "attempts", card.id).stdout.count("work.txt") == 2
    moved = shared_stack.trussctl("task", "move", card.id, "planned")
    assert "All 2 attempts are dropped, 2 of them ready for review." in moved.stderr


def test_a_card_that_is_run_again_keeps_its_model(add, api, shared_stack):
    fake_agent.install(api, "other")
    api.SetBoardLimits(limits={"max_running": 0})
    card = add(GOOD_WORK)

    def model_after(*options):
        shared_stack.trussctl("task", "run", card.id, *options)
        return api.StopTask(task_id=card.id).task.dispatch.model

    assert model_after("-H", "fake", "-m", "cheap") == model_after("-H", "fake") == "cheap"
    assert model_after("-H", "fake", "-m", "") == ""
    assert (model_after("-H", "fake", "-m", "cheap"), model_after("-H", "other")) == ("cheap", "")


@pytest.mark.slow
def test_every_field_of_a_schedule_is_edited_and_the_rest_is_kept(api, shared_stack, project, tmp_path):
    fake_agent.install(api, "other")
    options = ("--cron", "@yearly", "-H", "fake", "-m", "cheap", "-C", project.root, "--label", "old", "--prompt", "Go")
    added = shared_stack.trussctl("schedule", "add", "Nightly", *options)
    assert "will wait for you" in added.stderr

    def edited(*options):
        shared_stack.trussctl("schedule", "edit", added.stdout.strip(), *options)
        return api.ListSchedules().schedules[-1]

    now = edited("--verify", "true", "--risk", "high", "--approve", "all", "--fallback", "other:small")
    assert (now.draft.checks, now.draft.risk, now.draft.labels) == (["true"], pb.RISK_HIGH, ["old"])
    assert (now.dispatch.model, now.dispatch.fallback_model, now.draft.brief.prompt) == ("cheap", "small", "Go")
    elsewhere = new_project(tmp_path / "elsewhere")
    elsewhere.git("switch", "-c", "trunk")
    now = edited("-H", "other", "-C", elsewhere.root, "--fallback", "")
    assert (now.dispatch.harness, now.dispatch.model, now.dispatch.fallback_harness) == ("other", "", "")
    assert (now.draft.folder, now.draft.target, now.draft.checks) == (elsewhere.root, "trunk", ["true"])

    with refused(Reason.INVALID, "cannot be changed"):
        api.UpdateSchedule(schedule_id=now.id, mask={"paths": ["dispatch.approver"]})
    for bad in (("-H", "absent"), ("-C", str(tmp_path)), ("--title", " ")):
        assert shared_stack.trussctl("schedule", "edit", now.id, *bad, check=False).returncode == 1
    assert api.ListSchedules().schedules[-1] == now
    api.DeleteSchedule(schedule_id=now.id)


def test_a_race_needs_approval_while_an_attempt_does(add, api):
    card = add({"shell": "true"}, GOOD_WORK)
    api.RaceTask(task_id=card.id, attempts=[{"harness": "fake"}] * 2)
    wait_for(lambda: card.task.race.asking == 2, "both attempts to ask")
    assert card.task.column == pb.COLUMN_NEEDS_APPROVAL


@pytest.mark.slow
def test_a_card_starts_by_itself_once_all_before_it_are_merged(add, shared_stack):
    first, second = add(GOOD_WORK), add(GOOD_WORK + "; echo 2 > second.txt")
    last = add("cp second.txt last.txt", dependencies=[first.id, second.id])
    with refused(Reason.MOVE_REFUSED, "waits until"):
        last.dispatch()
    shared_stack.trussctl("task", "run", last.id, "-H", "fake", "--when-ready")

    first.ready().merge()
    second.ready()
    assert (last.task.state, last.task.column, last.task.lease.fence) == (pb.TASK_STATE_QUEUED, pb.COLUMN_PLANNED, 0)
    assert (
        "Waiting. It starts by itself once “Do the work” is merged."
        in shared_stack.trussctl("card", "show", last.id).stdout
    )
    second.merge()
    last.rests(pb.TASK_STATE_REVIEW)


def test_a_rate_limited_run_goes_on_with_its_fallback_in_the_same_folder(add, api):
    fake_agent.install(api, "limited", LIMITED="1")
    work = 'if [ "$LIMITED" ]; then echo go > half.txt; else echo "$(cat half.txt)od" > work.txt; fi'
    card = add(work, {"fail_if": {"variable": "LIMITED", "message": "Slow down", "rate_limit": True}})
    task = card.ready(harness="limited", fallback_harness="fake").task
    assert (task.dispatch.harness, task.lease.fence) == ("fake", 1)


@pytest.mark.parametrize("words", ["Disk quota exceeded", "SyntaxError on line 429"])
def test_a_failure_that_only_sounds_like_a_rate_limit_blocks(add, words):
    assert words in add({"fail": words}).dispatch().rests(pb.TASK_STATE_BLOCKED).reason


def test_a_run_is_blocked_at_its_time_limit_and_waiting_does_not_count():
    with Simulation() as hub:
        hub.run_a_card()
        (command,) = hub.take_commands()

        def minutes_pass(minutes):
            for _ in range(minutes // 4):
                hub.advance(240, Renewal(session_ids=[command.session_id]))
            return hub.cards[0]

        minutes_pass(60)
        hub.now += timedelta(hours=8)
        hub.restart_hub()
        approval = {"id": "asked", "turn_id": command.start_turn.turn_id, "title": "Run?"}
        hub.emit({"session_id": command.session_id, "approval_opened": approval})
        assert minutes_pass(120).column == pb.COLUMN_NEEDS_APPROVAL
        hub.emit({"session_id": command.session_id, "approval_ended": {"approval_id": "asked"}})
        assert minutes_pass(56).state == pb.TASK_STATE_RUNNING

        task = minutes_pass(4)
        assert (task.state, "the limit for one run" in task.reason) == (pb.TASK_STATE_BLOCKED, True)
        assert any(each.HasField("stop_harness") for each in hub.take_commands())
        assert hub.call(OPERATOR, "SendTaskBack", task_id=task.id, note="Go on.").task.lease.agent_seconds == 0


def test_a_rate_limited_run_waits_until_the_reset_that_its_provider_names():
    with Simulation() as hub:
        hub.run_a_card()
        (command,) = hub.take_commands()
        quota = {"name": "five_hour", "exhausted": True, "reset_time": hub.now + timedelta(hours=3)}
        ended = {"turn_id": command.start_turn.turn_id, "state": turn_pb2.TURN_STATE_FAILED}
        ended["failure"] = turn_pb2.FAILURE_RATE_LIMITED
        events = {"facts": {"quotas": [quota]}}, {"turn_ended": ended}
        hub.emit(*({"session_id": command.session_id, **each} for each in events))

        hub.advance(3 * 3600 - 1, Renewal())
        assert (hub.cards[0].state, hub.take_commands()) == (pb.TASK_STATE_RATE_LIMITED, [])
        hub.advance(1, Renewal())
        assert hub.cards[0].state == pb.TASK_STATE_RUNNING
