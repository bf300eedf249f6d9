"""No order of actions, actors, late changes and crashes breaks a cap or a gate, or lands anything unseen."""

from collections import Counter, defaultdict

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.board.simulation import OPERATOR, Simulation
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.v1 import turn_pb2 as turns
from truss_api.v1.session_pb2 import SESSION_STATE_CLOSED
from truss_api.v1.token_pb2 import ROLE_AGENT, ROLE_OPERATOR, ROLE_VIEWER, Token
from truss_link import job_pb2 as jobs
from truss_server.board.rows import TASKS
from truss_server.chat.sessions.rows import SESSIONS

MOST_RUNNING, MOST_CRITICAL = 2, 1
AT_WORK = (pb.LEASE_STATE_LEASED, pb.LEASE_STATE_RUNNING, pb.LEASE_STATE_VERIFYING)
STARTS = [
    ("DispatchTask", {"harness": "agent"}),
    ("DispatchTask", {"harness": "agent", "workspace": pb.WORKSPACE_CHECKOUT}),
    ("StartExternalTask", {}),
    ("DispatchTask", {"harness": "agent", "fallback_harness": "other", "when_ready": True}),
    ("RaceTask", {"attempts": [{"harness": "agent"}] * 2}),
]
REQUESTS = [
    *STARTS,
    *((name, {}) for name in ("ApproveTask", "StopTask", "VerifyTask", "CompleteTask")),
    ("CompleteTask", {"no_checks": True}),
    ("SendTaskBack", {"note": "Again."}),
    *(("MoveTask", {"column": column}) for column in pb.Column.values()),
    *(("ReportTask", {"kind": kind, "text": "So."}) for kind in rpc.ReportKind.values()),
    *(("UpdateTask", {"risk": risk}) for risk in (pb.RISK_LOW, pb.RISK_CRITICAL)),
    *(("UpdateTask", {"checks": {"values": checks}}) for checks in ([], ["test", "lint"])),
]
ENDINGS = [
    {"state": turns.TURN_STATE_FAILED, "failure": turns.FAILURE_RATE_LIMITED},
    *({"state": each} for each in (turns.TURN_STATE_FAILED, turns.TURN_STATE_INTERRUPTED, turns.TURN_STATE_CANCELLED)),
]
# A node that goes wrong may also claim success with no evidence, or with evidence of another commit.
MISHAPS = ["check fails", "no evidence", "other commit", "branch moved", "target moved", "conflict"]
NOTICED_AS = {"edit": jobs.CAUSE_EDITED, "rewritten target": jobs.CAUSE_BRANCH_MOVED}
LATE_CHANGES = ["prompt", *NOTICED_AS]
AWAITING_THE_MERGE = (pb.TASK_STATE_REVIEW, pb.TASK_STATE_MERGE_QUEUED, pb.TASK_STATE_MERGING)
# The first four, or the latest attempts.
A_CARD = st.integers(-2, 3)


class Board(RuleBasedStateMachine):
    def __init__(self, seen):
        super().__init__()
        self.hub, self.seen = Simulation(), seen
        self.hub.call(OPERATOR, "SetBoardLimits", limits={"max_running": MOST_RUNNING, "max_critical": MOST_CRITICAL})
        # What the node was given and has not answered, however stale it has become.
        self.jobs, self.turns = [], []
        # By card: what an operator has said, and its last lease. By commit: the checks that passed.
        self.approved, self.completed, self.fences, self.passed = set(), {}, Counter(), {}
        self.landed = set()
        # By card: the changes that have come since its last check, and the Watch that its host runs.
        self.late, self.watches = defaultdict(set), {}
        # The leases that a person began by prompting a chat, as (card, fence).
        self.by_hand = set()

    def teardown(self):
        self.hub.close()

    @initialize(risks=st.lists(st.sampled_from([pb.RISK_LOW, pb.RISK_CRITICAL]), min_size=4, max_size=4))
    def add_cards(self, risks):
        ids = []
        for number, risk in enumerate(risks):
            draft = {"title": "Card", "folder": "/project", "risk": risk, "checks": ["test"] * (number != 1)}
            ids.append(
                self.hub.call(OPERATOR, "CreateTask", draft=draft | {"dependencies": ids[: number // 3]}).task.id
            )

    @rule(
        card=A_CARD, request=st.sampled_from(REQUESTS), role=st.sampled_from([ROLE_OPERATOR, ROLE_AGENT, ROLE_VIEWER])
    )
    def ask(self, card, request, role):
        task, (name, fields) = self.hub.select(TASKS)[card], request
        sessions = [each.id for each in self.hub.select(SESSIONS) if each.task_id == task.id]
        caller = Token(name="somebody", role=role, session_id=sessions[0] if sessions else "")
        commit = {"commit": task.verification.commit} if name == "CompleteTask" else {}
        if not self.hub.call(caller, name, task_id=task.id, **fields, **commit):
            return
        if role != ROLE_OPERATOR:
            assert (name, role, caller.session_id) == ("ReportTask", ROLE_AGENT, task.lease.session_id)
            assert task.lease.state in AT_WORK
        elif name in ("DispatchTask", "SendTaskBack"):
            self.approved.discard(task.id)
        elif name == "ApproveTask":
            self.approved.add(task.id)
        elif name == "CompleteTask":
            self.completed[task.id] = task.verification.commit, bool(fields)

    @rule(card=A_CARD, steps=st.integers(1, 8), start=st.sampled_from(STARTS))
    def go_on(self, card, steps, start):
        """What comes next when all goes well, so that the far states are reached often."""
        for _ in range(steps):
            task = self.hub.select(TASKS)[card]
            job = next((job for job in self.jobs if job.id == task.job.id), None)
            turn = next((turn for turn in self.turns if turn.session_id == task.lease.session_id), None)
            if job or turn:
                self.end_job(job, None) if job else self.end_turn(turn, {"state": turns.TURN_STATE_COMPLETED})
            else:
                following = {
                    pb.TASK_STATE_AWAITING_APPROVAL: ("ApproveTask", {}),
                    pb.TASK_STATE_EXTERNAL: ("VerifyTask", {}),
                    pb.TASK_STATE_REVIEW: ("CompleteTask", {"no_checks": True}),
                }
                self.ask(card, following.get(task.state, start), ROLE_OPERATOR)
            self.keeps_its_caps_and_gates()

    @rule()
    def all_that_are_ready_are_merged(self):
        for card, task in enumerate(self.hub.cards):
            if task.state == pb.TASK_STATE_REVIEW:
                self.ask(card, ("CompleteTask", {"no_checks": True}), ROLE_OPERATOR)
                self.keeps_its_caps_and_gates()

    @rule(card=st.integers(0, 2), start=st.sampled_from(STARTS))
    def two_reach_review(self, card, start):
        for each in (card, card + 1):
            self.go_on(each, 4, start)

    @rule(card=st.integers(0, 2), steps=st.integers(3, 8))
    def a_race_is_run(self, card, steps):
        self.ask(card, STARTS[-1], ROLE_OPERATOR)
        self.keeps_its_caps_and_gates()
        self.go_on(-1, steps, STARTS[0])

    @rule(pick=st.integers(0, 9), mishap=st.sampled_from([None, *MISHAPS]))
    def any_job_ends(self, pick, mishap):
        if self.jobs:
            self.end_job(self.jobs[-1 - pick % len(self.jobs)], mishap)

    @rule(pick=st.integers(0, 9), ending=st.sampled_from(ENDINGS))
    def any_turn_ends(self, pick, ending):
        if not self.turns:
            self.go_on(pick % 3, 2, STARTS[0])
        if self.turns:
            self.end_turn(self.turns[pick % len(self.turns)], ending)

    @rule(card=st.integers(0, 2), merging=st.booleans(), change=st.sampled_from(LATE_CHANGES), noticed=st.booleans())
    def it_changes_after_its_checks(self, card, merging, change, noticed):
        for _ in range(6):
            if self.hub.cards[card].state != pb.TASK_STATE_REVIEW:
                self.go_on(card, 1, STARTS[0])
        self.go_on(card, int(merging), STARTS[0])
        task = self.hub.select(TASKS)[card]
        if task.state in (pb.TASK_STATE_LANDING, pb.TASK_STATE_COMPLETE):
            return
        self.seen.add((task.state, change))
        if change == "prompt":
            self.prompt(task)
            return
        self.late[task.id].add(change)
        if noticed and (watch := self.watches.pop(task.id, None)):
            outdated = {"verification_id": watch.reviewed.job_id, "cause": NOTICED_AS[change], "reason": change}
            self.hub.emit({"job_report": {"worktree_id": task.id, "outdated": outdated}})
            assert self.hub.select(TASKS)[card].state != pb.TASK_STATE_REVIEW

    def prompt(self, task):
        if task.state in AWAITING_THE_MERGE and task.lease.session_id:
            self.hub.call(OPERATOR, "SendPrompt", session_id=task.lease.session_id, text="One more fix.")
            self.late[task.id].add("prompt")
            self.by_hand.add((task.id, task.lease.fence + 1))

    @rule(what=st.sampled_from(["hub crashes", "node crashes", "time passes", "node is silent"]))
    def meanwhile(self, what):
        if what == "hub crashes":
            self.hub.restart_hub()
        elif what == "node crashes":
            self.hub.emit({"node_started": {}})
        else:
            renewal = jobs.Renewal(session_ids=[t.session_id for t in self.turns], job_ids=[j.id for j in self.jobs])
            self.hub.advance(301, renewal if what == "time passes" else None)

    def end_turn(self, command, ending):
        self.turns.remove(command)
        ended = {"turn_id": command.start_turn.turn_id, **ending}
        self.hub.emit({"session_id": command.session_id, "turn_ended": ended})

    def end_job(self, job, mishap):
        def report(**kind):
            self.hub.emit(
                {"job_report": {"worktree_id": job.worktree_id, "job_id": job.id, "fence": job.fence, **kind}}
            )

        self.jobs.remove(job)
        outcome = jobs.JobOutcome(commit=f"commit-{job.id}", checks=job.checks, retries=1, folder="/worktree")
        awaited = any(task.job.id == job.id for task in self.hub.cards)
        # A node finds edits and rewrites as it builds a merge. Only the hub knows of a prompt.
        if job.HasField("build_merge") and (found := sorted(self.late[job.worktree_id] & set(NOTICED_AS))):
            report(outcome={"failure": found[0], "cause": NOTICED_AS[found[0]]})
            return
        if job.HasField("verify") and awaited:
            self.late[job.worktree_id].clear()
        checking = job.HasField("verify") or job.HasField("build_merge")
        for command in job.checks if checking and mishap != "no evidence" else ():
            commit, passed = "other" if mishap == "other commit" else outcome.commit, mishap != "check fails"
            report(evidence={"kind": pb.EVIDENCE_KIND_CHECK, "commit": commit, "command": command, "passed": passed})
            self.passed.setdefault(commit, set()).update([command] * passed)
        causes = {
            "check fails": jobs.CAUSE_REJECTED,
            "conflict": jobs.CAUSE_CONFLICT,
            "branch moved": jobs.CAUSE_BRANCH_MOVED,
            "target moved": jobs.CAUSE_TARGET_MOVED,
        }
        if mishap in causes:
            outcome.failure, outcome.cause = mishap, causes[mishap]
        elif job.HasField("land"):
            self.landed.add(job.land.commit)
        report(outcome=outcome)

    @invariant()
    def keeps_its_caps_and_gates(self):
        tasks = {task.id: task for task in self.hub.select(TASKS)}
        for command in self.hub.take_commands():
            if command.HasField("start_turn"):
                self.turns.append(command)
            elif command.HasField("job"):
                self.take_job(command.job, tasks[command.job.worktree_id])

        leased = [task for task in tasks.values() if task.lease.state in AT_WORK]
        dispatched = [task for task in leased if (task.id, task.lease.fence) not in self.by_hand]
        assert len(dispatched) <= MOST_RUNNING
        assert sum(task.risk == pb.RISK_CRITICAL for task in dispatched) <= MOST_CRITICAL
        assert sum(task.dispatch.workspace == pb.WORKSPACE_CHECKOUT for task in leased) <= 1
        assert sum(task.state in (pb.TASK_STATE_MERGING, pb.TASK_STATE_LANDING) for task in tasks.values()) <= 1
        open_sessions = {each.id for each in self.hub.select(SESSIONS) if each.state != SESSION_STATE_CLOSED}
        assert open_sessions <= {task.lease.session_id for task in leased}
        for task in tasks.values():
            self.seen.add(task.state)
            if task.lease.fence > self.fences[task.id]:
                allowed = task.id in self.approved or (task.id, task.lease.fence) in self.by_hand
                assert task.risk != pb.RISK_CRITICAL or allowed
                assert all(tasks[each].state == pb.TASK_STATE_COMPLETE for each in task.dependencies)
                self.approved.discard(task.id)
                self.fences[task.id] = task.lease.fence
            assert task.state not in AWAITING_THE_MERGE or "prompt" not in self.late[task.id]
            assert (task.id in self.watches) == (task.state == pb.TASK_STATE_REVIEW)
            assert task.state != pb.TASK_STATE_COMPLETE or task.merge.commit in self.landed
            assert sum(tasks[each].state == pb.TASK_STATE_COMPLETE for each in task.race.attempt_ids) <= 1

    def take_job(self, job, task):
        self.watches.pop(task.id, None)
        if job.HasField("watch"):
            self.watches[task.id] = job.watch
        elif not job.HasField("cancel"):
            self.jobs.append(job)
        if job.HasField("land"):
            self.may_land(task, job.land.commit)

    def may_land(self, task, commit):
        reviewed, accepts_no_checks = self.completed[task.id]
        assert reviewed == task.verification.commit
        assert not self.late[task.id]
        assert self.passed.get(commit, set()) >= set(task.checks)
        assert task.checks or accepts_no_checks


def test_no_order_of_actions_actors_and_crashes_breaks_a_cap_or_a_gate():
    seen = set()
    run_state_machine_as_test(lambda: Board(seen), settings=settings(max_examples=40, stateful_step_count=40))
    assert seen >= set(pb.TaskState.values()) - {pb.TASK_STATE_UNSPECIFIED}
    assert all(any((state, change) in seen for state in AWAITING_THE_MERGE) for change in LATE_CHANGES)


@pytest.mark.parametrize("change", LATE_CHANGES)
@pytest.mark.parametrize("state", [pb.TASK_STATE_REVIEW, pb.TASK_STATE_MERGING], ids=["review", "merging"])
@pytest.mark.parametrize("noticed", [True, False])
def test_a_late_change_is_checked_before_the_card_lands(state, change, noticed):
    board = Board(set())
    with board.hub:
        board.add_cards([pb.RISK_LOW] * 4)
        board.it_changes_after_its_checks(0, state == pb.TASK_STATE_MERGING, change, noticed)
        before = board.hub.cards[0].verification.commit
        board.keeps_its_caps_and_gates()
        board.go_on(0, 8, STARTS[0])
        task = board.hub.cards[0]
    assert (state, change) in board.seen
    assert (task.state, task.merge.reviewed_commit != before) == (pb.TASK_STATE_COMPLETE, True)


def test_a_quota_wall_backs_off_visibly_and_then_blocks():
    with Simulation() as hub:
        hub.run_a_card()
        for minutes in (1, 2, 4, 8, 16, None):
            (command,) = hub.take_commands()
            turn_id = command.start_turn.turn_id
            # It meets a 429, and ends its turn as if all were well.
            call = {"id": turn_id, "turn_id": turn_id, "status": "ITEM_STATUS_FAILED", "call": {"http_status": 429}}
            ended = {"turn_id": turn_id, "state": turns.TURN_STATE_COMPLETED}
            hub.emit(*({"session_id": command.session_id, **each} for each in ({"item": call}, {"turn_ended": ended})))
            if minutes:
                hub.advance(minutes * 60 - 1, jobs.Renewal())
                assert (hub.select(TASKS)[0].state, hub.take_commands()) == (pb.TASK_STATE_RATE_LIMITED, [])
                hub.advance(1, jobs.Renewal())

        (task,) = hub.select(TASKS)
        assert (task.state, task.reason) == (pb.TASK_STATE_BLOCKED, "It met a rate limit. It has been resumed 5 times.")
