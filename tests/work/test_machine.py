"""No order of prompts, edits, requests and crashes lands a chat's work unseen or unproved, or takes its folder away."""

from collections import defaultdict

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.board.simulation import OPERATOR, Simulation
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.task_pb2 import EVIDENCE_KIND_CHECK
from truss_api.v1.token_pb2 import ROLE_AGENT, ROLE_MANAGER, ROLE_OPERATOR, ROLE_VIEWER, Token
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED
from truss_link import job_pb2 as jobs
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.work.rows import WORK

CHECK = "test"
REQUESTS = [
    *((name, {}) for name in ("CheckWork", "SyncWork", "MergeWork", "StopWork", "DropWork")),
    ("SendWorkBack", {"note": "Again."}),
    ("SendWorkBack", {"merge_target": True}),
    ("UpdateWork", {"target": "release"}),
]
MISHAPS = {
    "check fails": jobs.CAUSE_REJECTED,
    "conflict": jobs.CAUSE_CONFLICT,
    "target moved": jobs.CAUSE_TARGET_MOVED,
    "host fails": jobs.CAUSE_UNSPECIFIED,
}
LIES = ["no evidence", "other commit"]
PROVED = (pb.WORK_STATE_READY, pb.WORK_STATE_MERGE_QUEUED, pb.WORK_STATE_MERGING)
CHANGING_FILES = ("prepare", "sync", "land")
# The last two share a worktree.
A_CHAT = st.integers(0, 3)


class Chats(RuleBasedStateMachine):
    def __init__(self, seen):
        super().__init__()
        self.hub, self.seen = Simulation(), seen
        self.chats = []
        # What the node was given and has not answered, however stale it has become.
        self.jobs, self.turns = [], []
        # By worktree: its last job, what has come since its last check, and the commit that an operator named.
        self.latest, self.late, self.named = {}, defaultdict(set), {}
        # By commit: the checks that passed.
        self.passed = defaultdict(set)
        # The worktrees whose checks a person has asked for, and those that they have made cards of.
        self.asked, self.cards = set(), set()

    def teardown(self):
        self.hub.close()

    @initialize()
    def start_chats(self):
        for number in range(4):
            choice = {"worktree_id": self.chats[2].id} if number == 3 else {"prompt": "Work"}
            made = self.hub.call(OPERATOR, "CreateSession", harness="agent", folder="/project", worktree=choice)
            self.chats.append(made.session)

    def work(self, chat):
        return next(each for each in self.hub.select(WORK) if each.id == self.chats[chat].worktree_id)

    @rule(
        chat=A_CHAT,
        request=st.sampled_from(REQUESTS),
        role=st.sampled_from([ROLE_OPERATOR] * 3 + [ROLE_AGENT, ROLE_MANAGER, ROLE_VIEWER]),
    )
    def ask(self, chat, request, role):
        work, (name, fields) = self.work(chat), request
        caller = Token(name="somebody", role=role, session_id="" if role == ROLE_OPERATOR else self.chats[chat].id)
        commit = {"commit": work.verification.commit} if name == "MergeWork" else {}
        if not self.hub.call(caller, name, worktree_id=self.chats[chat].id, **fields, **commit):
            return
        assert role == ROLE_OPERATOR
        if name == "CheckWork":
            self.asked.add(work.id)
        elif name == "MergeWork":
            self.named[work.id] = work.verification.commit

    @rule(chat=A_CHAT)
    def prompt(self, chat):
        self.hub.call(OPERATOR, "SendPrompt", session_id=self.chats[chat].id, text="More.")

    @rule(chat=A_CHAT)
    def archive(self, chat):
        self.hub.call(OPERATOR, "UpdateSession", session_id=self.chats[chat].id, archived=True)

    @rule()
    def one_becomes_a_card(self):
        if self.hub.call(OPERATOR, "CreateTask", session_id=self.chats[2].id):
            self.cards.add(self.chats[2].worktree_id)

    @rule(chat=A_CHAT, noticed=st.booleans())
    def edit(self, chat, noticed):
        work = self.work(chat)
        if work.state not in PROVED:
            return
        self.seen.add((work.state, "edit"))
        self.late[work.id].add("edit")
        if noticed and (job := self.latest[work.id]).HasField("watch"):
            outdated = {"verification_id": job.watch.reviewed.job_id, "cause": jobs.CAUSE_EDITED, "reason": "Edited."}
            self.hub.emit({"job_report": {"worktree_id": work.id, "outdated": outdated}})
            assert self.work(chat).state != pb.WORK_STATE_READY

    @rule(chat=A_CHAT, steps=st.integers(1, 7))
    def go_on(self, chat, steps):
        """What comes next when all goes well, so that the far states are reached often."""
        for _ in range(steps):
            self.holds_its_gates()
            work = self.work(chat)
            turn = next((each for each in self.turns if self.worktree_of(each) == work.id), None)
            if self.latest[work.id] in self.jobs:
                self.end_job(self.latest[work.id], None)
            elif turn:
                self.end_turn(turn)
            elif work.state in (pb.WORK_STATE_OPEN, pb.WORK_STATE_READY):
                self.ask(chat, ("MergeWork" if work.state in PROVED else "CheckWork", {}), ROLE_OPERATOR)
            else:
                self.prompt(chat)

    @rule(steps=st.integers(3, 5))
    def two_go_on(self, steps):
        for chat in (0, 1):
            self.go_on(chat, steps)

    @rule(pick=st.integers(0, 9), mishap=st.sampled_from([None, *MISHAPS, *LIES]))
    def any_job_ends(self, pick, mishap):
        if self.jobs:
            self.end_job(self.jobs[-1 - pick % len(self.jobs)], mishap)

    @rule(what=st.sampled_from(["hub", "node"]))
    def crash(self, what):
        if what == "hub":
            self.hub.restart_hub()
        else:
            self.turns.clear()
            self.hub.emit({"node_started": {}})

    def worktree_of(self, command):
        return next(each.worktree_id for each in self.hub.select(SESSIONS) if each.id == command.session_id)

    def end_turn(self, command):
        self.turns.remove(command)
        ended = {"turn_id": command.start_turn.turn_id, "state": TURN_STATE_COMPLETED}
        self.hub.emit({"session_id": command.session_id, "turn_ended": ended})

    def end_job(self, job, mishap):
        def report(**kind):
            self.hub.emit({"job_report": {"worktree_id": job.worktree_id, "job_id": job.id, **kind}})

        self.jobs.remove(job)
        late = self.late[job.worktree_id]
        outcome = jobs.JobOutcome(commit=f"commit-{job.id}", checks=[CHECK], project_checks=[CHECK], folder=job.folder)
        # A node finds an edit as it builds a merge. Only the hub knows of a prompt.
        if job.HasField("build_merge") and "edit" in late:
            report(outcome={"failure": "Edited.", "cause": jobs.CAUSE_EDITED})
            return
        if job.HasField("verify") and job == self.latest[job.worktree_id]:
            late.clear()
        if job.WhichOneof("kind") in ("verify", "build_merge") and mishap != "no evidence":
            commit, passed = "other" if mishap == "other commit" else outcome.commit, mishap != "check fails"
            report(evidence={"kind": EVIDENCE_KIND_CHECK, "commit": commit, "command": CHECK, "passed": passed})
            self.passed[commit].update([CHECK] * passed)
        if mishap in MISHAPS:
            outcome.failure, outcome.cause = mishap, MISHAPS[mishap]
        if mishap == "host fails" or (job.WhichOneof("kind") in ("land", "tidy") and not job.used_by):
            outcome.folder = ""
        report(outcome=outcome)

    @invariant()
    def holds_its_gates(self):
        worktrees = {each.id: each for each in self.hub.select(WORK)}
        chats = self.hub.select(SESSIONS)
        for command in self.hub.take_commands():
            if command.HasField("start_turn"):
                self.take_turn(command, worktrees[self.worktree_of(command)])
            elif command.HasField("job"):
                self.take_job(command.job, worktrees[command.job.worktree_id], chats)

        merging = [each.target for each in worktrees.values() if each.state in (PROVED[2], pb.WORK_STATE_LANDING)]
        assert len(merging) == len(set(merging))
        for work in worktrees.values():
            self.seen.add(work.state)
            assert work.state not in PROVED or not ("turn" in self.late[work.id] or work.agent_busy)
            assert work.state != pb.WORK_STATE_READY or self.latest[work.id].HasField("watch")
            assert list(work.session_ids) == [c.id for c in chats if c.worktree_id == work.id and not c.archived]
        for chat in chats:
            held = chat.queued_turns and not chat.active_turn_id
            occupied = (pb.WORK_STATE_PREPARING, pb.WORK_STATE_SYNCING, pb.WORK_STATE_LANDING)
            assert not held or worktrees[chat.worktree_id].state in occupied, "a prompt waits for nothing"

    def take_turn(self, command, work):
        latest = self.latest[work.id]
        assert not (latest in self.jobs and latest.WhichOneof("kind") in CHANGING_FILES)
        assert work.state == pb.WORK_STATE_OPEN
        self.turns.append(command)
        self.late[work.id].add("turn")

    def take_job(self, job, work, chats):
        self.latest[work.id] = job
        kind = job.WhichOneof("kind")
        if kind not in ("watch", "cancel"):
            self.jobs.append(job)
        if kind == "verify":
            assert work.id in self.asked | self.cards, "a chat's work was committed unasked"
        if kind in ("land", "tidy"):
            own = {each.id for each in self.chats}
            users = [each for each in chats if each.worktree_id == work.id and each.id in own and not each.archived]
            assert job.used_by or not users, "its folder would go from under a chat"
        if kind == "land":
            assert self.named[work.id] == work.verification.commit
            assert not self.late[work.id]
            assert CHECK in self.passed[job.land.commit]


def test_no_order_of_prompts_edits_and_crashes_lands_a_chats_work_unseen_or_unproved():
    seen = set()
    run_state_machine_as_test(lambda: Chats(seen), settings=settings(max_examples=30, stateful_step_count=40))
    # Pushes have a machine of their own, in tests/forges.
    assert seen >= set(pb.WorkState.values()) - {pb.WORK_STATE_UNSPECIFIED, pb.WORK_STATE_PUSHING}
    assert any((state, "edit") in seen for state in PROVED)
