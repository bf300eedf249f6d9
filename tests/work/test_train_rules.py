"""Whom a train lands, whom it leaves behind, and what that costs."""

from unittest import mock

import pytest

from tests.board.simulation import Simulation
from tests.work.modelled_trains import CHECK, Yard
from truss_api.errors import TrussError
from truss_api.v1 import pull_pb2
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.task_pb2 import PendingJob
from truss_link.job_pb2 import JobOutcome
from truss_server.extras.feed.rows import FEED
from truss_server.fleet.hosts.links import Links
from truss_server.work import gate
from truss_server.work.saving import changing
from truss_server.work.trains.order import ordered
from truss_server.work.worktree_pb2 import Worktree

slow = pytest.mark.slow


@pytest.fixture
def hub():
    with Simulation() as simulation:
        yield simulation


@pytest.fixture
def eight(hub):
    return Yard(hub, 8).check_all()


@pytest.fixture
def four(hub):
    return Yard(hub, 4).check_all()


def at_fault(yard):
    return [number for number, work in enumerate(yard.worktrees.values()) if work.left_behind.train.at_fault]


def test_eight_good_ones_land_in_one_move_after_one_run_and_each_has_the_evidence(eight):
    asked = eight.merge()
    assert {work.reason for work in asked} == {"It is checked with 7 others on today's main."}
    eight.settle()
    assert (eight.landed, eight.runs, len(eight.moves)) == (list(range(8)), 1, 1)
    before = "start"
    for work in eight.worktrees.values():
        merge = work.last_landed
        assert (work.state, merge.commit, merge.train.before) == (pb.WORK_STATE_MERGED, eight.target, before)
        before = merge.train.after
        newest = eight.call("ListEvidence", task_id=work.id).evidence[0]
        assert (newest.commit, newest.passed, newest.task_id, work.evidence_count) == (eight.target, True, work.id, 2)


@pytest.mark.parametrize("bad", [1, *(pytest.param(each, marks=slow) for each in (0, 2, 3, 4, 5, 6, 7))])
def test_one_bad_among_eight_is_found_in_at_most_seven_runs_and_sent_back(eight, bad):
    eight.breaking = [eight.together(bad)]
    eight.merge()
    eight.settle()
    assert (eight.landed, at_fault(eight)) == ([each for each in range(8) if each != bad], [bad])
    assert eight.runs <= 7
    assert set(eight.moves) <= eight.passed
    (prompt,) = eight.prompts.pop(eight.ids[bad])
    assert "    > no good" in prompt and "`main` has been merged into this branch" in prompt
    assert not eight.prompts
    assert "At fault in its train, and sent back" in [
        each.title for each in eight.hub.select(FEED) if not each.resolved
    ]


@slow
@pytest.mark.parametrize(("breaking", "blamed"), [([[1], [6]], [1, 6]), ([[2, 5]], [5]), ([[0], [1], [2]], [0, 1, 2])])
def test_several_at_fault_and_two_that_fail_only_together(eight, breaking, blamed):
    eight.breaking = [eight.together(*each) for each in breaking]
    eight.merge()
    eight.settle()
    assert (at_fault(eight), eight.landed) == (blamed, [each for each in range(8) if each not in blamed])


@slow
def test_nobody_is_blamed_for_a_target_that_fails_by_itself(eight):
    eight.breaking = [set()]
    eight.merge()
    eight.settle()
    assert (eight.landed, at_fault(eight), eight.prompts, eight.runs) == ([], [], {}, 6)
    for work in eight.worktrees.values():
        assert (work.state, work.failure.kind) == (pb.WORK_STATE_READY, pb.WorkFailure.KIND_TARGET_FAILS)


@slow
@pytest.mark.parametrize("flakes", [{1}, {1, 2}, {1, 2, 3}])
def test_a_flaky_check_leaves_nobody_behind(four, flakes):
    four.flakes = flakes
    four.merge()
    assert (four.settle().landed, at_fault(four)) == ([0, 1, 2, 3], [])


@slow
def test_one_that_conflicts_costs_no_run_and_is_not_sent_back(four):
    four.clashing = [four.together(0, 2)]
    four.merge()
    four.settle()
    left = four.work(2)
    assert (four.landed, four.runs, four.prompts) == ([0, 1, 3], 1, {})
    assert (left.state, left.next_step, left.left_behind.conflicts) == (
        pb.WORK_STATE_READY,
        pb.NEXT_STEP_RESOLVE,
        ["a.py"],
    )


@slow
def test_one_that_conflicts_only_with_the_one_at_fault_lands_after_all(four):
    four.clashing, four.breaking = [four.together(0, 2)], [four.together(0)]
    four.merge()
    assert four.settle().landed == [1, 2, 3]


@slow
def test_the_one_that_shares_files_with_the_most_others_goes_last(hub):
    yard = Yard(hub, 3)
    yard.paths.update(zip(yard.ids, (["a", "b"], ["a"], ["b"]), strict=True))
    yard.clashing = [yard.together(0, 1), yard.together(0, 2)]
    assert [work.id for work in yard.check_all().merge()] == [*yard.ids[1:], yard.ids[0]]
    assert yard.settle().landed == [1, 2]


def test_what_has_to_follow_another_comes_after_it_whatever_it_costs():
    worktrees = [
        Worktree(id=name, verification={"added": size}) for name, size in zip("abcd", (1, 9, 5, 1), strict=True)
    ]
    overlaps = {"a": "b", "b": "a", "c": "", "d": ""}
    assert ordered(worktrees, dict.fromkeys("abcd", ""), overlaps) == list("cdba")
    assert ordered(worktrees, {"a": "", "b": "", "c": "a", "d": "c"}, overlaps) == list("bacd")
    with pytest.raises(TrussError, match="wait for each other"):
        ordered(worktrees, {"a": "b", "b": "a", "c": "", "d": ""}, overlaps)


def test_a_command_must_have_passed_in_each_folder_where_a_member_runs_it():
    members = [Worktree(checks=[CHECK], subfolder="web"), Worktree(subfolder="api"), Worktree(checks=[CHECK])]
    outcome = JobOutcome(commit="c", project_checks=[CHECK])
    assert "no evidence" in gate.unproved_together(members, PendingJob(commit="c", passed=[CHECK]), outcome)
    assert "no evidence" in gate.unproved_together(members, PendingJob(commit="d", passed=[CHECK] * 2), outcome)
    assert not gate.unproved_together(members, PendingJob(commit="c", passed=[CHECK] * 2), outcome)


def with_own_check(yard, number):
    async def give(tx):
        async with changing(tx, yard.ids[number]) as machine:
            machine.worktree.checks[:] = [CHECK]
            machine.worktree.subfolder = "web"

    yard.hub.write(give)


def test_one_that_is_tried_alone_needs_evidence_of_what_it_owes_its_train():
    member = Worktree(checks=["own"], seat={"journey": {"owed": [{}, {"commands": ["landed"]}]}})
    outcome = JobOutcome(commit="c", project_checks=[CHECK])
    for missing in (passed := {"own", "landed", CHECK}):
        assert missing in gate.unproved_together([member], PendingJob(commit="c", passed=passed - {missing}), outcome)
    assert not gate.unproved_together([member], PendingJob(commit="c", passed=passed), outcome)


def test_one_with_its_own_checks_goes_on_without_the_projects_once_the_target_fails_those(hub):
    yard = Yard(hub, 2).check_all()
    with_own_check(yard, 0)
    yard.breaking = [set()]
    yard.merge()
    yard.step()
    (alone,) = yard.take_commands()
    assert [list(each.commands) for each in alone.build_merge.owed] == [[]]
    yard.step()
    yard.breaking = []
    yard.settle()
    assert (yard.landed, yard.work(1).failure.kind) == ([0], pb.WorkFailure.KIND_TARGET_FAILS)


@slow
@pytest.mark.parametrize("member", [0, 2], ids=["the one with the job", "another"])
@pytest.mark.parametrize("how", ["edited", "SendPrompt", "StopWork", "DropWork"])
def test_one_that_is_touched_meanwhile_leaves_and_the_rest_go_on(four, member, how):
    four.merge()
    four.take_commands()
    if how == "edited":
        four.edited.add(four.ids[member])
    elif how == "SendPrompt":
        four.call(how, session_id=four.chats[four.ids[member]], text="More.")
    else:
        four.call(how, worktree_id=four.ids[member])
    assert four.settle().landed == [each for each in range(4) if each != member]
    left = four.work(member).left_behind
    assert left.failure and left.train.id == four.work(1).last_landed.train.id and not left.train.at_fault


@slow
def test_a_target_that_moves_has_them_built_again_but_not_for_ever(four):
    four.merge(0, 1)
    four.step()
    four.move_target()
    assert (four.settle().landed, four.runs) == ([0, 1], 2)
    four.merge(2, 3)
    while four.step():
        four.move_target()
    assert four.landed == [0, 1]
    assert [four.work(each).left_behind.rebuilds for each in (2, 3)] == [3, 3]


@slow
@pytest.mark.parametrize("lie", ["no evidence", "other commit"])
def test_nothing_lands_on_a_hosts_word_alone(four, lie):
    four.merge()
    four.end_job(four.take_commands()[0], mishap=lie)
    assert four.settle().landed == []
    assert all("no evidence" in work.left_behind.failure for work in four.worktrees.values())


@slow
def test_a_host_that_keeps_failing_stops_the_train_and_blames_nobody(eight):
    eight.merge()
    tries = 0
    while given := eight.take_commands():
        eight.end_job(given[0], mishap="host fails")
        tries += 1
    assert (tries, at_fault(eight)) == (7, [])
    assert {work.failure.text for work in eight.worktrees.values()} == {"The disk is full."}


@slow
def test_the_word_is_taken_for_all_or_for_none(four):
    def refusal(words):
        with pytest.raises(TrussError) as caught:
            four.call("MergeTogether", merges=words)
        assert not any(work.HasField("merge") for work in four.worktrees.values())
        return caught.value.message

    first, second, third, last = four.words()
    assert "from 2 to 50" in refusal([first])
    assert "named twice" in refusal([first, {**first, "worktree_id": four.chats[four.ids[0]]}])
    assert f"({four.ids[1][:8]}): The commit that is ready is" in refusal([first, {**second, "commit": "abcdef12"}])
    assert "does not wait for green" in refusal([first, {**second, "when_green": True}])
    four.open_pulls(2)
    assert "Merge those with pull requests apart" in refusal([first, third])
    with mock.patch.object(Links, "require", mock.AsyncMock()):
        four.call("UpdateWork", worktree_id=four.ids[3], target="release")
    assert "are for main and release" in refusal([first, last])
    four.call("SendPrompt", session_id=four.chats[four.ids[1]], text="More.")
    assert "has not been checked as it is now" in refusal([first, second])


@slow
def test_pull_requests_are_checked_together_and_then_merged_in_order_until_one_is_refused(four):
    four.open_pulls(0, 1, 2, 3)
    four.refused = four.together(2)
    four.merge()
    four.step()
    assert (four.runs, four.moves) == (1, [])
    assert (four.settle().landed, four.runs, len(four.moves)) == ([0, 1], 1, 2)
    assert four.work(3).left_behind.failure == "Its train stopped at one ahead of it. The forge refused."


@slow
def test_a_pull_request_whose_job_fails_meanwhile_is_held_by_the_usual_gate(four):
    four.open_pulls(0, 1, 2, 3)
    four.merge()
    four.step()
    four.pulls[four.ids[1]].ci = pull_pb2.CI_STATE_FAILED
    four.tell(four.ids[1])
    assert four.settle().landed == [0]
    assert "A job failed on #2" in four.work(3).left_behind.failure


@slow
def test_the_pull_request_at_fault_is_never_given_to_its_forge(four):
    four.open_pulls(0, 1, 2, 3)
    four.breaking = [four.together(0, 1)]
    four.merge()
    assert (four.settle().landed, at_fault(four)) == ([0, 2, 3], [1])
