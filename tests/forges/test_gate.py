"""What the hub makes of a pull request: its words, the gate, waiting for green, and the inbox."""

import pytest

from tests.board.simulation import Simulation
from tests.forges.modelled import FAILED, NO_CI, PASSED, RUNNING, Modelled
from truss_api.errors import Reason, TrussError
from truss_api.v1 import pull_pb2 as pulls
from truss_api.v1 import task_pb2 as tasks
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.token_pb2 import ROLE_MANAGER, Token
from truss_link import job_pb2 as jobs

slow = pytest.mark.slow


@pytest.fixture
def hub():
    with Simulation() as hub:
        yield hub


@pytest.fixture
def model(hub):
    return Modelled(hub)


@pytest.fixture
def card(hub):
    """In Review, with its draft open."""
    card = Modelled(hub, card={"draft_pull": True})
    card.settle()
    return card


def refused(reason, words, call, *args, **fields):
    with pytest.raises(TrussError, match=words) as caught:
        call(*args, **fields)
    assert caught.value.reason == reason


def test_each_objection_refuses_a_merge_with_its_reason_and_says_what_comes_next(model):
    assert model.do("CheckWork").next_step == pb.NEXT_STEP_OPEN_PULL
    model.open_pull()
    wait = pb.NEXT_STEP_MERGE_WHEN_GREEN
    for forge, summary, step, why in [
        ({"ci": RUNNING}, "1 of 1 job running", wait, "not finished: lint"),
        ({"ci": FAILED}, "1 of 1 job failed", pb.NEXT_STEP_FIX_JOBS, "lint failed on #7"),
        ({"draft": True}, "Draft", pb.NEXT_STEP_LEAVE_DRAFT, "is a draft"),
        ({"blocks": [pulls.MERGE_BLOCK_NEEDS_REVIEW]}, "Waiting for review", wait, "approving review"),
        ({"blocks": [pulls.MERGE_BLOCK_CHANGES_REQUESTED]}, "Changes requested", wait, "asked for changes"),
        ({"blocks": [pulls.MERGE_BLOCK_CONFLICTS]}, "Conflicts with main", pb.NEXT_STEP_RESOLVE, "conflicts"),
        ({"blocks": [pulls.MERGE_BLOCK_BEHIND]}, "Behind main", pb.NEXT_STEP_SYNC, "all of main"),
        ({"head_commit": "f" * 40}, "New commits on Forge", pb.NEXT_STEP_SYNC, "that this worktree lacks"),
    ]:
        work = model.on_forge(**{"ci": PASSED, "draft": False, "blocks": [], **forge})
        assert (work.summary, work.next_step) == (summary, step)
        refused(Reason.MOVE_REFUSED, why, model.ask, "MergeWork")
    assert not model.given_of("build_merge")


def test_a_merge_goes_through_the_forge_on_fresh_news_and_by_a_method_that_it_allows(model):
    model.open_pull()
    model.on_forge(ci=PASSED, noticed=False)
    refused(Reason.MOVE_REFUSED, "allows squash, merge", model.ask, "MergeWork", method=tasks.MERGE_METHOD_REBASE)
    work = model.do("MergeWork")

    (job,) = model.given_of("land")
    assert (job.land.commit, job.land.method, job.pull.url) == (model.tip, tasks.MERGE_METHOD_SQUASH, model.pull.url)
    assert (work.state, work.merge.commit, work.merge.elsewhere) == (
        pb.WORK_STATE_MERGED,
        model.pull.merge_commit,
        False,
    )
    assert (model.followed, model.inbox) == (None, [])
    said = [entry.summary for entry in model.call("ListTimeline", kinds=["pull"]).entries]
    assert said[:1] == ["#7 was merged by me"] and f"#7 passed its jobs on {model.tip[:12]}" in said


@slow
def test_a_pull_request_that_was_closed_meanwhile_is_not_merged_here_instead(model):
    model.open_pull()
    model.on_forge(state=pulls.PULL_STATE_CLOSED, noticed=False)
    refused(Reason.MOVE_REFUSED, "has just been closed", model.ask, "MergeWork")
    assert (model.work.next_step, model.inbox) == (pb.NEXT_STEP_OPEN_PULL, ["#7: Its pull request was closed"])
    refused(Reason.CHANGED_MEANWHILE, "no longer open", model.ask, "MergeWork", pull_url=model.pull.url)


def test_only_a_push_that_did_all_that_was_asked_is_counted(model):
    assert model.open_pull().push_count == 1
    model.edit(noticed=False)
    assert model.do("PushWork", pull={"title": "Another"}).push_count == 1


def test_a_card_with_no_pull_request_shows_that_its_agent_is_at_work(hub):
    card = Modelled(hub, card={})
    card.settle()
    assert not card.call("GetTask", task_id=card.id).task.agent_busy
    card.prompt()
    assert card.call("GetTask", task_id=card.id).task.agent_busy


@slow
def test_passing_jobs_stand_in_for_checks(hub):
    model = Modelled(hub, checks=())
    model.open_pull(ci=NO_CI)
    refused(Reason.NO_CHECKS, "nothing is proved", model.ask, "MergeWork")
    model.on_forge(ci=RUNNING)
    model.do("MergeWork", when_green=True)
    assert "nothing is proved" in model.on_forge(ci=NO_CI).merge.failure
    model.on_forge(ci=PASSED)
    assert model.do("MergeWork").state == pb.WORK_STATE_MERGED


@slow
def test_when_green_outlasts_a_failed_job_a_forge_that_is_down_and_both_restarts(hub, model):
    model.open_pull()
    assert model.do("MergeWork", when_green=True).summary == "Merges when green"
    model.on_forge(ci=FAILED)
    assert model.inbox == ["#7: 1 of 1 job failed"]
    hub.restart_hub()
    model.restart_node()
    model.on_forge(ci=PASSED, problem="Forge cannot be reached.")
    assert (model.settle().state, model.followed.pull.url) == (pb.WORK_STATE_READY, model.pull.url)
    model.on_forge(problem="")
    assert model.settle().merge.operator == "operator"
    assert model.work.state == pb.WORK_STATE_MERGED


@slow
@pytest.mark.parametrize("change", ["edit", "prompt", "teammate", "stop"])
def test_when_green_lapses(model, change):
    model.open_pull()
    model.do("MergeWork", when_green=True)
    {
        "edit": model.edit,
        "prompt": model.prompt,
        "teammate": lambda: model.on_forge(head_commit=model.new_commit()),
        "stop": lambda: model.ask("StopWork"),
    }[change]()
    assert ("has lapsed" in model.work.reason) == (change != "stop")
    model.do("SyncWork")
    model.open_pull(ci=PASSED)
    assert (model.settle().next_step, model.given_of("build_merge")) == (pb.NEXT_STEP_MERGE, [])
    assert model.inbox[-1] == "#7: Ready to merge"


@slow
def test_the_forges_queue_is_waited_for_and_may_throw_it_out(model):
    model.has_queue = True
    model.open_pull(ci=PASSED)
    assert model.do("MergeWork").summary == "In the merge queue"
    refused(Reason.MOVE_REFUSED, "Take it out at", model.ask, "StopWork")
    assert "took it out of its merge queue" in model.on_forge(queued=False).reason
    assert model.inbox == ["#7: Not merged"]
    model.do("MergeWork")
    work = model.merge_on_forge()
    assert (work.state, work.merge.elsewhere, work.merge.operator) == (pb.WORK_STATE_MERGED, False, "operator")


@slow
def test_a_node_killed_after_the_forge_has_merged_is_never_told_to_merge_here(model):
    model.open_pull(ci=PASSED)
    model.ask("MergeWork")
    model.step()
    model.merge_on_forge(by="me")
    model.restart_node()
    work = model.settle()
    assert [job.HasField("pull") for job in model.given_of("land")] == [True, True]
    assert (work.state, work.merge.elsewhere) == (pb.WORK_STATE_MERGED, False)


@slow
def test_a_merge_on_the_forge_waits_for_the_agent_says_what_it_left_and_ends_it_once(model):
    model.open_pull()
    model.prompt()
    assert model.merge_on_forge().state == pb.WORK_STATE_OPEN
    work = model.settle()
    assert (work.state, work.merge.elsewhere) == (pb.WORK_STATE_MERGED, True)
    assert "#7 was merged on Forge by ada. What was not pushed is not merged" in work.reason

    model.prompt()
    model.settle()
    model.tell()
    assert (model.work.state, model.work.HasField("pull")) == (pb.WORK_STATE_OPEN, False)


def test_only_the_commit_that_was_shown_is_pushed_and_a_second_press_does_nothing(model):
    model.settle()
    refused(Reason.MOVE_REFUSED, "not been checked", model.ask, "PushWork", commit="a" * 40)
    model.do("CheckWork")
    refused(Reason.BRANCH_MOVED, "Review it again", model.ask, "PushWork", commit="a" * 40)
    for _ in range(2):
        assert model.ask("PushWork", pull={"title": "Mine"}).work.state == pb.WORK_STATE_PUSHING
    refused(Reason.MOVE_REFUSED, "being pushed", model.ask, "PushWork", pull={"title": "Another"})
    model.prompt()
    assert (len(model.given_of("push")), model.turns) == (1, [])
    model.step()
    model.take_commands()
    assert (model.work.push.commit, model.work.pull.title, len(model.turns)) == (model.tip, "Mine", 1)


@slow
def test_failed_checks_allow_only_a_draft_and_a_commit_rejected_before_them_goes_nowhere(model):
    model.settle()
    model.ask("CheckWork")
    model.take_commands()
    outcome = {"commit": model.tip, "failure": "It holds .env.", "cause": jobs.CAUSE_REJECTED, "file_count": 1}
    model.hub.emit({"job_report": {"worktree_id": model.id, "job_id": model.jobs.pop().id, "outcome": outcome}})
    refused(Reason.MOVE_REFUSED, "It holds .env", model.ask, "PushWork", pull={"draft": True})

    model.checks_pass = False
    model.do("CheckWork")
    for fields in ({}, {"pull": {}}, {"pull": {}, "despite_checks": True}):
        refused(Reason.MOVE_REFUSED, "Its checks failed", model.ask, "PushWork", **fields)
    work = model.do("PushWork", pull={"draft": True})
    assert (work.pull.draft, work.summary, work.failure.text) == (True, "Checks failed", "`test` failed.")
    assert "have not passed" in model.given_of("push")[0].push.proof
    refused(Reason.MOVE_REFUSED, "Its checks failed", model.ask, "PushWork", pull={"draft": False})


@slow
def test_a_rejected_push_says_so_and_leads_to_a_sync(model):
    model.do("CheckWork")
    model.ask("PushWork")
    work = model.fail_job("origin has commits of Ada's.", jobs.CAUSE_REMOTE_MOVED)
    assert (work.state, work.next_step, model.inbox) == (
        pb.WORK_STATE_READY,
        pb.NEXT_STEP_SYNC,
        ["New commits on origin"],
    )


@slow
def test_a_push_that_fails_is_told_though_a_prompt_waited_for_it(model):
    model.do("CheckWork")
    model.ask("PushWork")
    model.prompt()
    work = model.fail_job("origin is down.")
    assert (work.agent_busy, work.reason) == (True, "Its last push failed. origin is down.")


@slow
def test_a_card_shows_its_pull_request_merged_though_its_target_said_so_first(card):
    standing = {"status": {"commit": card.tip}, "merged_in": card.new_commit()}
    card.hub.emit({"job_report": {"worktree_id": card.id, "standing": standing}})
    card.settle()
    card.restart_node()
    card.settle()
    assert (card.task.state, bool(card.followed)) == (tasks.TASK_STATE_COMPLETE, True)
    card.merge_on_forge()
    card.settle()
    assert (card.task.pull.summary, card.followed) == ("Merged", None)


@slow
def test_a_merge_into_another_branch_completes_nothing(card):
    card.on_forge(base_branch="stacked")
    card.merge_on_forge()
    work = card.settle()
    assert (card.task.state, work.next_step) == (tasks.TASK_STATE_REVIEW, pb.NEXT_STEP_OPEN_PULL)
    assert "#7: Merged into stacked instead" in card.inbox
    assert not card.followed.HasField("pull")
    assert card.do("PushWork", pull={}).pull.state == pulls.PULL_STATE_OPEN


@slow
def test_a_target_whose_upstream_has_another_name_ends_with_its_pull_request(model):
    model.do("CheckWork")
    model.open_by_hand(base_branch="trunk")
    assert model.merge_on_forge().state == pb.WORK_STATE_MERGED


@slow
def test_an_expired_login_is_one_entry_until_it_is_mended(model):
    model.open_pull()
    for ci in (RUNNING, NO_CI):
        model.on_forge(problem="Its token has expired.", needs_login=True, blocks=[pulls.MERGE_BLOCK_RULE], ci=ci)
    assert model.inbox == ["Sign in to Forge again"]
    model.on_forge(problem="", needs_login=False)
    assert model.inbox == []


def test_a_card_ends_in_a_draft_and_its_merge_on_the_forge_starts_the_card_that_waited(card):
    task = card.task
    assert (task.state, task.branch, task.pull.summary) == (tasks.TASK_STATE_REVIEW, "round-once", "1 of 1 job running")
    assert task.pull.draft
    draft = {"title": "Next", "folder": "/project", "dependencies": [card.id]}
    waiting = card.call("CreateTask", draft=draft).task.id
    card.call("DispatchTask", task_id=waiting, harness="agent", when_ready=True)

    card.merge_on_forge()
    assert (card.task.state, card.task.pull.summary) == (tasks.TASK_STATE_COMPLETE, "Merged")
    assert card.call("GetTask", task_id=waiting).task.state == tasks.TASK_STATE_PREPARING


@slow
def test_a_card_pushes_its_next_run_to_a_draft_but_not_to_one_that_is_up_for_review(card):
    for is_draft in (True, False):
        card.on_forge(draft=is_draft)
        card.call("SendTaskBack", task_id=card.id, note="Again.")
        work = card.settle()
        assert (work.pull.head_commit == card.tip) == is_draft
    assert work.next_step == pb.NEXT_STEP_PUSH


@slow
def test_a_card_merges_when_green_and_takes_no_move_while_it_is_pushed(card):
    word = {"task_id": card.id, "commit": card.tip, "when_green": True}
    refused(Reason.MOVE_REFUSED, "is a draft", card.call, "CompleteTask", **word)
    card.ask("PushWork", pull={"draft": False})
    assert (card.task.state, card.task.pushing) == (tasks.TASK_STATE_REVIEW, True)
    refused(Reason.MOVE_REFUSED, "being pushed", card.call, "DeleteTask", task_id=card.id)
    card.settle()
    card.call("CompleteTask", **word)
    stopped = card.call("StopTask", task_id=card.id).task
    assert (stopped.state, stopped.merge.when_green) == (tasks.TASK_STATE_REVIEW, False)
    card.call("CompleteTask", **word)
    card.on_forge(ci=PASSED)
    card.settle()
    assert (card.task.state, card.task.merge.pull_url) == (tasks.TASK_STATE_COMPLETE, card.pull.url)


@slow
def test_a_schedule_may_end_in_a_draft_but_no_agent_or_race_can_ask_for_one(model):
    draft, dispatch = {"title": "Card", "folder": "/project"}, {"harness": "agent", "draft_pull": True}
    made = model.call("CreateSchedule", cron={"expression": "@daily"}, draft=draft, dispatch=dispatch).schedule
    assert model.call("RunSchedule", schedule_id=made.id).task.dispatch.draft_pull

    task_id = model.call("CreateTask", draft=draft).task.id
    manager = Token(name="manager", role=ROLE_MANAGER, session_id=model.work.session_ids[0])
    refused(Reason.FORBIDDEN, "Only a person", model.call, "DispatchTask", manager, task_id=task_id, **dispatch)
    refused(Reason.INVALID, "attempts cannot", model.call, "RaceTask", task_id=task_id, attempts=[dispatch] * 2)
