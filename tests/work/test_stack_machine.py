"""No order of commits, requests and crashes lands one worktree's work with another's, or leaves a stack behind."""

import contextlib
import itertools
from collections import defaultdict

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.board.simulation import OPERATOR, Simulation
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.task_pb2 import EVIDENCE_KIND_CHECK, EVIDENCE_KIND_MERGE_CHECK, LEASE_STATE_RUNNING, TASK_STATE_QUEUED
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED
from truss_link import job_pb2 as jobs
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.work.rows import WORK
from truss_server.work.saving import changing

CHECK = "test"
ONE = st.integers(0, 4)
REQUESTS = [
    *((name, {}) for name in ("CheckWork", "SyncWork", "MergeWork", "StopWork", "DropWork")),
    ("SendWorkBack", {"note": "Again."}),
    ("UpdateWork", {"stack_on": ""}),
    ("UpdateWork", {"stack_on": "", "keep_below": True}),
]
AT_REST = (pb.WORK_STATE_OPEN, pb.WORK_STATE_READY)


class Repository:
    """A commit is the set of the worktrees whose work it holds. A branch is its own work on a floor."""

    def __init__(self):
        self._numbers = itertools.count()
        self.holds = {}
        self.main = self.commit(set())
        # By worktree.
        self.tips, self.floors, self.branches = {}, {}, {}
        self.with_work = set()

    def commit(self, holds):
        name = f"commit-{next(self._numbers)}"
        self.holds[name] = frozenset(holds)
        return name

    def put(self, worktree_id, floor):
        self.floors[worktree_id] = floor
        has_work = worktree_id in self.with_work
        self.tips[worktree_id] = self.commit(self.holds[floor] | {worktree_id}) if has_work else floor

    def onto(self, job):
        if not job.HasField("below") or job.below.leaving:
            return self.main
        return self.tips.get(self.branches.get(job.below.branch), "")

    def beyond_main(self, commit):
        return self.holds[commit] - self.holds[self.main]


class Stacks(RuleBasedStateMachine):
    def __init__(self, seen):
        super().__init__()
        self.hub, self.seen, self.git = Simulation(), seen, Repository()
        self.hub.call(OPERATOR, "SetBoardLimits", limits={"max_running": 5})
        self.ids, self.jobs, self.turns = [], [], []
        # By worktree: whose work its last check showed, and whose the operator has said to merge.
        self.shown, self.named = {}, {}
        self.passed = defaultdict(set)

    def teardown(self):
        self.hub.close()

    @initialize(shape=st.lists(st.tuples(st.booleans(), ONE), min_size=3, max_size=3))
    def begin(self, shape):
        self.add(is_card=False, below="")
        for is_card, below in shape:
            self.add(is_card, self.ids[below % len(self.ids)])

    def add(self, is_card, below):
        if is_card:
            draft = {"title": "Card", "folder": "/project", "stack_on": below}
            self.ids.append(self.hub.call(OPERATOR, "CreateTask", draft=draft).task.id)
            self.hub.call(OPERATOR, "DispatchTask", task_id=self.ids[-1], harness="agent")
        else:
            choice = {"prompt": "Work", "stack_on": below}
            chat = self.hub.call(OPERATOR, "CreateSession", harness="agent", folder="/project", worktree=choice).session
            self.ids.append(chat.worktree_id)
            self.hub.call(OPERATOR, "SendPrompt", session_id=chat.id, text="Work.")
        self.all_comes_to_rest()

    @property
    def worktrees(self):
        return {each.id: each for each in self.hub.select(WORK)}

    def id_of(self, one):
        return self.ids[one % len(self.ids)]

    @rule(one=ONE, request=st.sampled_from(REQUESTS))
    def ask(self, one, request):
        (name, fields), worktree_id = request, self.id_of(one)
        if name == "MergeWork":
            fields = {"commit": self.worktrees.get(worktree_id, pb.Work()).verification.commit}
        if self.hub.call(OPERATOR, name, worktree_id=worktree_id, **fields) and name == "MergeWork":
            self.named[worktree_id] = self.shown[worktree_id]

    @rule(one=ONE, other=ONE)
    def put_on(self, one, other):
        if self.hub.call(OPERATOR, "UpdateWork", worktree_id=self.id_of(one), stack_on=self.id_of(other)):
            self.seen.add("put on")

    @rule(one=ONE)
    def prompt(self, one):
        for chat in self.hub.select(SESSIONS):
            if chat.worktree_id == self.id_of(one) and self.hub.call(
                OPERATOR, "SendPrompt", session_id=chat.id, text="."
            ):
                return

    @rule(one=ONE)
    def delete_a_card(self, one):
        self.hub.call(OPERATOR, "DeleteTask", task_id=self.id_of(one))

    @rule(one=ONE, steps=st.integers(0, 6))
    def merge(self, one, steps):
        """What comes next when all goes well, so that the far states are reached often."""
        self.ask(one, ("CheckWork", {}))
        self.all_comes_to_rest()
        self.ask(one, ("MergeWork", {}))
        for _ in range(steps):
            self.something_ends(0, None)

    @rule(one=ONE, steps=st.integers(0, 6), mishap=st.sampled_from([None, "check fails", "answer lost"]))
    def merge_as_a_train(self, one, steps, mishap):
        """With all that it stands on."""
        riders, worktrees = [self.id_of(one)], self.worktrees
        while (work := worktrees.get(riders[-1])) and work.stack.below_id and not work.stack.leaving:
            riders.append(work.stack.below_id)
        for each in reversed(riders):
            self.hub.call(OPERATOR, "CheckWork", worktree_id=each)
            self.all_comes_to_rest()
        worktrees = self.worktrees
        words = [{"worktree_id": each, "commit": worktrees.get(each, pb.Work()).verification.commit} for each in riders]
        if self.hub.call(OPERATOR, "MergeTogether", merges=words):
            self.named |= {each: self.shown[each] for each in riders}
            for step in range(steps):
                self.something_ends(0, None if step else mishap)

    @rule(pick=st.integers(0, 9), mishap=st.sampled_from([None, None, "conflict", "check fails", "answer lost"]))
    def something_ends(self, pick, mishap):
        self.holds_its_gates()
        if not (pending := [*self.jobs, *self.turns]):
            return
        chosen = pending[pick % len(pending)]
        self.end_job(chosen, mishap) if isinstance(chosen, jobs.Job) else self.end_turn(chosen)

    @rule(what=st.sampled_from(["hub", "node"]))
    def crash(self, what):
        if what == "hub":
            self.hub.restart_hub()
        else:
            self.turns.clear()
            self.jobs.clear()
            self.hub.emit({"node_started": {}})

    @rule()
    def all_comes_to_rest(self):
        for _ in range(100):
            self.holds_its_gates()
            if not (self.jobs or self.turns):
                break
            self.something_ends(0, None)
        assert not (self.jobs or self.turns), "it restacks without end"
        worktrees = self.worktrees
        for work in worktrees.values():
            lower = worktrees.get(work.stack.below_id)
            may_wait = work.HasField("failure") or work.agent_busy or work.stack.below_gone
            if work.HasField("stack") and work.state in AT_REST and not (may_wait or self.is_held(work)):
                assert not work.stack.leaving and (lower.state != pb.WORK_STATE_MERGED)
                assert self.git.floors[work.id] == self.git.tips[lower.id] or lower.agent_busy, "it was left behind"

    def is_held(self, work):
        """Its card waits for a lease, or has one whose agent has stopped."""
        cards = [each for each in self.hub.cards if each.id == work.id]
        return any(each.state == TASK_STATE_QUEUED or each.lease.state == LEASE_STATE_RUNNING for each in cards)

    def report(self, worktree_id, job_id="", **kind):
        self.hub.emit({"job_report": {"worktree_id": worktree_id, "job_id": job_id, **kind}})

    def tell_standing(self, worktree_id):
        self.report(worktree_id, standing={"status": {"commit": self.git.tips[worktree_id], "file_count": 1}})

    def end_turn(self, command):
        """Its agent has amended its commit, or made the first."""
        self.turns.remove(command)
        if worktree_id := self.worktree_of(command):
            self.git.with_work.add(worktree_id)
            self.git.put(worktree_id, self.git.floors[worktree_id])
            self.tell_standing(worktree_id)
        ended = {"turn_id": command.start_turn.turn_id, "state": TURN_STATE_COMPLETED}
        self.hub.emit({"session_id": command.session_id, "turn_ended": ended})

    def worktree_of(self, command):
        return next(each.worktree_id for each in self.hub.select(SESSIONS) if each.id == command.session_id)

    def end_job(self, job, mishap):
        self.jobs.remove(job)
        outcome = jobs.JobOutcome(checks=[CHECK], project_checks=[CHECK], folder=f"/worktrees/{job.worktree_id}")
        getattr(self, f"do_{job.WhichOneof('kind')}")(job, outcome, mishap)
        if mishap == "answer lost":
            self.crash("node")
        else:
            self.report(job.worktree_id, job.id, outcome=outcome)

    def do_prepare(self, job, outcome, _):
        git = self.git
        git.branches[job.branch] = job.worktree_id
        if job.prepare.afresh:
            git.with_work.discard(job.worktree_id)
        if job.prepare.afresh or job.worktree_id not in git.tips:
            assert git.onto(job), "a card began before the one below had a branch"
            git.put(job.worktree_id, git.onto(job))
        self.describe(job, outcome)

    def do_sync(self, job, outcome, mishap):
        if mishap == "conflict" and self.is_due(job):
            outcome.failure, outcome.cause = mishap, jobs.CAUSE_CONFLICT
            return
        if self.is_due(job):
            self.seen.add("landed below" if job.below.leaving else "changed below")
            self.git.put(job.worktree_id, self.git.onto(job))
        self.describe(job, outcome)

    def do_verify(self, job, outcome, mishap):
        git = self.git
        if self.is_due(job) and job.verify.replay and not job.below.at_work and mishap != "conflict":
            git.put(job.worktree_id, git.onto(job))
        self.describe(job, outcome)
        # A diff begins at the floor only for as long as the hub says that it is stacked.
        hidden = git.holds[outcome.base] if job.HasField("below") else git.holds[git.main]
        self.shown[job.worktree_id] = git.holds[outcome.commit] - hidden
        self.run_check(job, outcome, EVIDENCE_KIND_CHECK, mishap)

    def do_build_merge(self, job, outcome, mishap):
        git = self.git
        outcome.base = outcome.commit = git.main
        for member in (job, *job.build_merge.others):
            outcome.commit = git.commit(git.holds[outcome.commit] | git.holds[member.build_merge.reviewed.commit])
            outcome.steps.append(outcome.commit)
        self.run_check(job, outcome, EVIDENCE_KIND_MERGE_CHECK, mishap)
        outcome.failed_check = CHECK if outcome.failure else ""

    def do_land(self, job, outcome, _):
        git = self.git
        assert CHECK in self.passed[job.land.commit]
        named = frozenset().union(*(self.named[each] for each in (job.worktree_id, *job.land.other_ids)))
        assert git.beyond_main(job.land.commit) <= named, "work landed unseen"
        if job.land.other_ids:
            self.seen.add("train")
        git.main = outcome.commit = job.land.commit

    def do_tidy(self, *_):
        pass

    def is_due(self, job):
        return job.HasField("below") and self.git.onto(job) not in ("", self.git.floors[job.worktree_id])

    def describe(self, job, outcome):
        outcome.commit = self.git.tips[job.worktree_id]
        outcome.base = outcome.fork_point = self.git.floors[job.worktree_id]
        if job.HasField("below"):
            outcome.stacked.floors.append(outcome.base)
            outcome.stacked.mark = job.below.mark if outcome.base == self.git.onto(job) else ""
        self.tell_standing(job.worktree_id)

    def run_check(self, job, outcome, kind, mishap):
        passed = mishap != "check fails"
        evidence = {"kind": kind, "commit": outcome.commit, "command": CHECK, "passed": passed}
        self.report(job.worktree_id, job.id, evidence=evidence)
        self.passed[outcome.commit].update([CHECK] * passed)
        if not passed:
            outcome.failure, outcome.cause = mishap, jobs.CAUSE_REJECTED

    @invariant()
    def holds_its_gates(self):
        worktrees = self.worktrees
        for command in self.hub.take_commands():
            if command.HasField("start_turn"):
                self.turns.append(command)
            elif command.HasField("job"):
                self.take_job(command.job)
            elif command.HasField("stop_harness"):
                self.turns = [each for each in self.turns if each.session_id != command.session_id]
        for work in worktrees.values():
            assert work.next_step != pb.NEXT_STEP_MERGE or not work.HasField("stack")
            under, steps = work, 0
            while under and under.stack.below_id and not under.stack.leaving:
                under, steps = worktrees.get(under.stack.below_id), steps + 1
                assert steps <= len(worktrees), "a circle"

    def take_job(self, job):
        """A node calls off the last job of that worktree, unless it is landing."""
        self.jobs = [each for each in self.jobs if each.worktree_id != job.worktree_id or each.HasField("land")]
        if job.WhichOneof("kind") not in ("watch", "cancel"):
            self.jobs.append(job)
        if job.HasField("sync"):
            assert job.worktree_id not in map(self.worktree_of, self.turns), "it is restacked under its agent"


def test_no_order_of_commits_requests_and_crashes_lands_anothers_work_or_leaves_a_stack_behind():
    seen = set()
    run_state_machine_as_test(lambda: Stacks(seen), settings=settings(max_examples=20, stateful_step_count=25))
    assert seen >= {"put on", "landed below", "changed below", "train"}


@pytest.fixture
def stacks():
    with contextlib.ExitStack() as cleanup:
        model = Stacks(set())
        cleanup.callback(model.teardown)
        model.add(is_card=False, below="")
        yield model


def test_a_stack_is_turned_over_only_once_the_upper_is_rid_of_the_lowers_commits(stacks):
    def put(worktree_id, on):
        return stacks.hub.call(OPERATOR, "UpdateWork", worktree_id=worktree_id, stack_on=on)

    for _ in range(2):
        stacks.add(is_card=False, below=stacks.ids[-1])
    lower, upper, top = stacks.ids
    assert put(upper, "")
    stacks.something_ends(0, "conflict")
    assert not put(lower, upper) and not put(lower, top)
    stacks.ask(1, ("SyncWork", {}))
    stacks.all_comes_to_rest()
    assert put(lower, top)


def test_a_card_that_has_not_been_run_is_not_put_on_a_strangers_work(stacks):
    async def make_foreign(tx):
        async with changing(tx, stacks.ids[0]) as machine:
            machine.worktree.foreign = True

    def put_on():
        card = stacks.hub.call(OPERATOR, "CreateTask", draft={"title": "Card", "folder": "/project"}).task
        return stacks.hub.call(OPERATOR, "UpdateWork", worktree_id=card.id, stack_on=stacks.ids[0])

    assert put_on()
    stacks.hub.write(make_foreign)
    assert not put_on()
