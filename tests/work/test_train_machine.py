"""No order of words, edits, failures and crashes has a train land what is unseen or unproved, or leaves one waiting."""

from collections import defaultdict

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.board.simulation import OPERATOR, Simulation
from tests.work.modelled_trains import Yard
from truss_api.v1 import work_pb2 as pb
from truss_server.work.states import RIDING

COUNT = 5
ONE = st.integers(0, COUNT - 1)
MISHAPS = ["unreported", "host fails", "no evidence", "other commit"]


class Trains(RuleBasedStateMachine):
    def __init__(self, seen):
        super().__init__()
        self.hub, self.seen = Simulation(), seen
        self.yard = Yard(self.hub, COUNT).check_all()
        # By worktree, the commit for which an operator's word stands, and all that were ever named.
        self.word, self.named = {}, defaultdict(set)
        self.moves_checked = 0

    def teardown(self):
        """Whatever has happened, every train ends, and each member's row agrees with the target."""
        with self.hub:
            for _ in range(500):
                self.holds_its_gates()
                if not self.yard.step():
                    break
            for work in self.yard.worktrees.values():
                assert work.state not in RIDING, "a train waits for nothing"
                if work.HasField("last_landed"):
                    assert (work.id, work.last_landed.reviewed_commit) in self.yard.commits[self.yard.target]
                else:
                    assert self.yard.ids.index(work.id) not in self.yard.landed

    @initialize(
        breaking=st.lists(st.sets(ONE, min_size=1, max_size=2), max_size=2),
        target_fails=st.sampled_from([False] * 5 + [True]),
        clashing=st.lists(st.sets(ONE, min_size=2, max_size=2), max_size=2),
        flakes=st.sets(st.integers(1, 8), max_size=2),
    )
    def set_out(self, breaking, target_fails, clashing, flakes):
        yard = self.yard
        yard.breaking = [yard.together(*each) for each in breaking] + [set()] * target_fails
        yard.clashing = [yard.together(*each) for each in clashing]
        yard.flakes = flakes
        self.merge(set(range(COUNT)))

    @rule(numbers=st.sets(ONE, min_size=1))
    def merge(self, numbers):
        ready = [each for each in sorted(numbers) if self.yard.work(each).state == pb.WORK_STATE_READY]
        words = self.yard.words(*ready) if ready else []
        if words[1:]:
            taken = self.hub.call(OPERATOR, "MergeTogether", merges=words)
        else:
            taken = words and self.hub.call(OPERATOR, "MergeWork", **words[0])
        for word in words if taken else ():
            self.word[word["worktree_id"]] = word["commit"]
            self.named[word["worktree_id"]].add(word["commit"])

    @rule(number=ONE, how=st.sampled_from(["edit", "SendPrompt", "StopWork", "DropWork", "CheckWork"]))
    def touch(self, number, how):
        work = self.yard.work(number)
        self.seen.add((work.state, how))
        if how == "edit":
            self.yard.edited.add(work.id)
            return
        fields = {"session_id": self.yard.chats[work.id], "text": "More."}
        if self.hub.call(OPERATOR, how, **(fields if how == "SendPrompt" else {"worktree_id": work.id})):
            self.word.pop(work.id, None)

    @rule(steps=st.integers(1, 4))
    def go_on(self, steps):
        for _ in range(steps):
            self.yard.step()
            self.holds_its_gates()

    @rule(mishap=st.sampled_from(MISHAPS))
    def the_latest_job_goes_wrong(self, mishap):
        if not self.yard.jobs:
            return
        job = self.yard.jobs[-1]
        self.seen.add((job.WhichOneof("kind"), mishap))
        if not (mishap == "host fails" and job.land.commit in self.yard.moves):  # a real one finds that it has landed
            self.yard.end_job(job, mishap=mishap)
        if mishap == "unreported":
            self.yard.restart_node()

    @rule(what=st.sampled_from(["hub crashes", "node crashes", "target moves"]))
    def meanwhile(self, what):
        self.seen.update((work.state, what) for work in self.yard.worktrees.values())
        if what == "hub crashes":
            self.hub.restart_hub()
        elif what == "node crashes":
            self.yard.restart_node()
        else:
            self.yard.move_target()

    @invariant()
    def holds_its_gates(self):
        yard, worktrees = self.yard, self.yard.worktrees
        for job in yard.take_commands():
            if job.HasField("land"):
                self.may_land(job, worktrees)
        assert len(set(yard.moves)) == len(yard.moves)
        for move in yard.moves[self.moves_checked :]:
            assert move in yard.passed, "gated"
            assert all(commit in self.named[owner] for owner, commit in yard.commits[move]), "seen"
        self.moves_checked = len(yard.moves)
        under_way = [each for each in worktrees.values() if each.state in RIDING - {pb.WORK_STATE_MERGE_QUEUED}]
        assert len({(each.merge.train.id or each.id, each.state) for each in under_way}) <= 1
        for work in worktrees.values():
            assert work.state not in RIDING - {pb.WORK_STATE_LANDING} or self.word[work.id] == work.verification.commit
            if work.left_behind.train.at_fault:
                self.seen.add("at fault")
                assert len(yard.flakes) > 1 or any(work.id in each for each in yard.breaking), "wrongly blamed"

    def may_land(self, job, worktrees):
        """The commit has the work of just those that are landing."""
        commits = self.yard.commits
        landing = {
            (each.id, each.verification.commit) for each in worktrees.values() if each.state == pb.WORK_STATE_LANDING
        }
        assert commits[job.land.commit] == commits[job.land.onto] | landing
        assert {job.worktree_id, *job.land.other_ids} == {owner for owner, _ in landing}
        self.seen.add(("landing", min(len(landing), 2)))


def explore(examples):
    seen = set()
    run_state_machine_as_test(lambda: Trains(seen), settings=settings(max_examples=examples, stateful_step_count=20))
    return seen


def test_no_order_of_words_edits_and_crashes_lands_a_train_unseen_or_unproved():
    assert ("landing", 2) in explore(8)


@pytest.mark.slow
def test_nor_does_any_of_many_more():
    seen = explore(80)
    assert seen >= {"at fault", ("landing", 1), ("landing", 2), ("land", "unreported"), ("build_merge", "unreported")}
    assert all((state, what) in seen for state in RIDING for what in ("hub crashes", "node crashes", "target moves"))
