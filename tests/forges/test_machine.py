"""No order of requests, edits, forge's news and crashes pushes or merges what was not shown, or was not green."""

import contextlib

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.board.simulation import Simulation
from tests.forges.modelled import FAILED, NO_CI, PASSED, RUNNING, Modelled
from truss_api.errors import TrussError
from truss_api.v1 import pull_pb2 as pulls
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.task_pb2 import TASK_STATE_COMPLETE
from truss_api.v1.token_pb2 import ROLE_AGENT, ROLE_MANAGER, ROLE_VIEWER, Token

GREEN = {"ci": PASSED, "blocks": [], "draft": False, "problem": ""}
PUSHES = [{}, {"despite_checks": True}, {"pull": {}}, {"pull": {"draft": True}}, {"pull": {"draft": False}}]
REQUESTS = [
    *((name, {}) for name in ("CheckWork", "SyncWork", "StopWork", "RefreshPull", "MergeWork", "DropWork")),
    ("MergeWork", {"when_green": True}),
    *(("PushWork", each) for each in PUSHES),
]
CHANGES = [
    *({"ci": each} for each in (PASSED, RUNNING, FAILED, NO_CI)),
    *({"blocks": [each]} for each in pulls.MergeBlock.values() if each),
    {"draft": True},
    {"problem": "It is down."},
    {"state": pulls.PULL_STATE_CLOSED},
    GREEN,
]


class Checked(Modelled):
    """Holds each job against what a person has said, and what the hub had been told, when that job was given."""

    def __init__(self, hub, seen, **choices):
        self.seen, self.ends_in_draft = seen, choices["card"] is not None
        # The commits that an operator has named, and those whose checks passed.
        self.to_push, self.to_merge, self.proved = set(), set(), set()
        super().__init__(hub, **choices)

    def on_forge(self, **fields):
        self.take_commands()
        super().on_forge(**fields)
        self.take_commands()

    def take_job(self, job):
        super().take_job(job)
        if job.HasField("push"):
            self.may_push(job)
        elif job.HasField("land") and not any(each.land == job.land for each in self.given[:-1]):
            self.may_land(job)

    def may_push(self, job):
        commit, wish = job.push.reviewed.commit, job.push.pull
        to_a_draft = wish.draft if wish.HasField("draft") else job.pull.draft
        if commit not in self.to_push:
            assert self.ends_in_draft and to_a_draft and commit in self.proved, "it was pushed unasked"
            self.seen.add("unattended draft")
        assert job.push.unproved == (commit not in self.proved)
        if job.push.unproved:
            self.seen.add("unproved push")

    def may_land(self, job):
        assert job.land.commit in self.to_merge & self.proved
        if not job.HasField("pull"):
            assert self.work.pull.state != pulls.PULL_STATE_OPEN, "it was merged around its pull request"
            return
        pull = job.pull
        assert (pull.state, pull.head_commit) == (pulls.PULL_STATE_OPEN, job.land.commit)
        assert pull.ci in (PASSED, NO_CI) and not (pull.blocks or pull.draft)
        self.seen.add("when green" if self.work.merge.when_green else "through the forge")

    def _verify(self, job, outcome):
        super()._verify(job, outcome)
        (self.proved.add if self.checks_pass else self.proved.discard)(self.tip)


class Shipping(RuleBasedStateMachine):
    def __init__(self, seen):
        super().__init__()
        self.hub, self.seen = Simulation(), seen

    def teardown(self):
        self.hub.close()

    @initialize(card=st.sampled_from([None, {"draft_pull": True}]))
    def begin(self, card):
        self.model = Checked(self.hub, self.seen, card=card)
        self.model.settle()

    @rule(request=st.sampled_from(REQUESTS), stale=st.sampled_from([False, False, True]))
    def ask(self, request, stale=False):
        model, (name, fields) = self.model, request
        commit = model.new_commit() if stale else model.work.verification.commit
        named = {"PushWork": model.to_push, "MergeWork": model.to_merge}.get(name)
        with contextlib.suppress(TrussError):
            model.ask(name, **fields, **({} if named is None else {"commit": commit}))
            if named is not None:
                named.add(commit)

    @rule(
        role=st.sampled_from([ROLE_AGENT, ROLE_MANAGER, ROLE_VIEWER]), name=st.sampled_from(["PushWork", "MergeWork"])
    )
    def another_asks(self, role, name):
        work = self.model.work
        assert not self.hub.call(Token(name="other", role=role), name, worktree_id=work.id, commit=self.model.tip)

    @rule(steps=st.integers(1, 8), when_green=st.booleans())
    def go_on(self, steps, when_green):
        """What comes next when all goes well, so that the far states are reached often."""
        model = self.model
        for _ in range(steps):
            self.holds_its_gates()
            if model.step():
                continue
            work = model.work
            if work.state == pb.WORK_STATE_OPEN:
                model.checks_pass = True
                self.ask(("CheckWork", {}))
            elif work.state != pb.WORK_STATE_READY or work.next_step == pb.NEXT_STEP_SYNC:
                self.ask(("SyncWork", {}))
            elif not model.is_open or model.pull.head_commit != model.tip or model.pull.draft:
                self.ask(("PushWork", {"pull": {"draft": False}}))
            else:
                if when_green:
                    self.ask(("MergeWork", {"when_green": True}))
                model.on_forge(**GREEN)
                self.ask(("MergeWork", {}))

    @rule(noticed=st.booleans())
    def a_teammate_merges_it(self, noticed):
        for _ in range(6):
            if not self.model.is_open:
                self.go_on(1, when_green=False)
        self.the_forge_changes("merged", noticed)

    @rule(push=st.sampled_from(PUSHES))
    def its_checks_fail(self, push):
        self.model.settle()
        self.model.checks_pass = False
        self.model.edit()
        self.ask(("CheckWork", {}))
        self.model.settle()
        was_a_draft, before = self.model.work.pull.draft, len(self.model.given_of("push"))
        was_open = self.model.work.pull.state == pulls.PULL_STATE_OPEN
        self.ask(("PushWork", push))
        if self.model.given_of("push")[before:]:
            opens_none = not was_open and push == {"despite_checks": True}
            assert opens_none or push.get("pull", {}).get("draft", was_open and was_a_draft)

    @rule(change=st.sampled_from([*CHANGES, "teammate pushes"]), noticed=st.booleans())
    def the_forge_changes(self, change, noticed):
        model = self.model
        if not model.is_open:
            return
        if change == "merged":
            model.merge_on_forge(noticed=noticed)
        else:
            fields = {"head_commit": model.new_commit()} if change == "teammate pushes" else change
            model.on_forge(noticed=noticed, **fields)

    @rule(noticed=st.booleans())
    def edit(self, noticed):
        self.model.edit(noticed=noticed)

    @rule()
    def prompt(self):
        with contextlib.suppress(TrussError):
            if self.model.work.session_ids:
                self.model.prompt()

    @rule(what=st.sampled_from(["hub", "node", "job fails", "job ends", "poll"]))
    def meanwhile(self, what):
        model = self.model
        if what == "hub":
            self.hub.restart_hub()
        elif what == "node":
            model.restart_node()
        elif what == "job fails" and model.jobs:
            model.fail_job("It failed.")
        elif what == "poll":
            model.tell()
        else:
            model.step()

    @invariant()
    def holds_its_gates(self):
        model = self.model
        model.take_commands()
        work = model.work
        self.seen.add(work.state)
        if work.merge.when_green:
            assert work.merge.reviewed_commit == work.verification.commit, "a word outlived its commit"
            assert work.state not in (pb.WORK_STATE_OPEN, pb.WORK_STATE_CHECKING)
        if work.state not in (pb.WORK_STATE_MERGED, pb.WORK_STATE_DROPPED):
            assert model.followed or not work.HasField("pull"), "nobody follows its pull request"
        if work.state == pb.WORK_STATE_DROPPED:
            assert not model.followed
        if work.state == pb.WORK_STATE_READY and not work.agent_busy:
            assert work.pull.state != pulls.PULL_STATE_MERGED, "it was merged on the forge, and has not ended"
        if work.state == pb.WORK_STATE_MERGED:
            assert work.merge.elsewhere or work.merge.reviewed_commit in model.to_merge
            assert not model.ends_in_draft or model.task.state == TASK_STATE_COMPLETE
            self.seen.add("elsewhere" if work.merge.elsewhere else "by its word")
        assert work.state == pb.WORK_STATE_OPEN or not model.turns or model.ends_in_draft


def explore(examples):
    seen = set()
    run_state_machine_as_test(lambda: Shipping(seen), settings=settings(max_examples=examples, stateful_step_count=30))
    return seen


def test_no_order_of_requests_news_and_crashes_pushes_or_merges_anything_unseen_or_not_green():
    assert explore(10) >= {pb.WORK_STATE_PUSHING, pb.WORK_STATE_MERGED}


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_nor_does_any_of_many_more_that_reach_each_way_to_push_and_to_merge():
    ways = {"unattended draft", "unproved push", "when green", "through the forge", "elsewhere", "by its word"}
    assert explore(80) >= ways
