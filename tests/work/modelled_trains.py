"""Chats' worktrees on the hub's real rules and database, with a host that is only a model.

A commit is the set of the works that it has. The host checks nothing that the hub is to check: it lands whatever it is
told to, and notes what a checker needs to know.
"""

import itertools
from collections import defaultdict

from google.protobuf.message_factory import GetMessageClass

from tests.board.simulation import OPERATOR
from truss_api.v1 import pull_pb2 as pulls
from truss_api.v1.task_pb2 import EVIDENCE_KIND_CHECK, EVIDENCE_KIND_MERGE_CHECK
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED
from truss_link import job_pb2 as jobs
from truss_server.app.services import services
from truss_server.work.rows import WORK

CHECK = "test"


class Yard:
    def __init__(self, hub, count):
        self.hub, self._numbers = hub, itertools.count(1)
        self.commits, self.target = {"start": frozenset()}, "start"
        # Sets of worktrees that fail together, and pairs that conflict. The empty set is a target that fails.
        self.breaking, self.clashing = [], []
        # The numbers of the runs of a merge's checks that fail for no reason.
        self.flakes = set()
        # By worktree: its tip, the files that it changes, and its pull request.
        self.tips, self.paths, self.pulls = {}, defaultdict(list), {}
        # The worktrees with an edit that is not committed, and those whose pull request the forge will not merge.
        self.edited, self.refused = set(), set()
        self.passed, self.runs, self.moves = set(), 0, []
        self.jobs, self.turns, self.prompts = [], [], defaultdict(list)
        made = [self.call("CreateSession", harness="agent", folder="/project", worktree={}) for _ in range(count)]
        self.ids = [each.session.worktree_id for each in made]
        self.chats = {each.session.worktree_id: each.session.id for each in made}
        self.settle()

    @property
    def worktrees(self):
        return {each.id: each for each in self.hub.select(WORK)}

    @property
    def landed(self):
        """The numbers of the worktrees whose work the target has."""
        return sorted({self.ids.index(owner) for owner, _ in self.commits[self.target]})

    def work(self, number):
        return self.worktrees[self.ids[number]]

    def together(self, *numbers):
        return {self.ids[each] for each in numbers}

    # A person.

    def call(self, name, **fields):
        """Raises what the hub refuses."""
        service = next(each for each in services(self.hub.parts) if name in each.descriptor.methods_by_name)
        request = GetMessageClass(service.descriptor.methods_by_name[name].input_type)(**fields)
        return self.hub.run(getattr(service, name)(request, OPERATOR))

    def check_all(self):
        for each in self.ids:
            self.call("CheckWork", worktree_id=each)
        return self.settle()

    def words(self, *numbers):
        worktrees = self.worktrees
        ids = [self.ids[each] for each in numbers] or self.ids
        return [{"worktree_id": each, "commit": worktrees[each].verification.commit} for each in ids]

    def merge(self, *numbers):
        return self.call("MergeTogether", merges=self.words(*numbers)).worktrees

    def open_pulls(self, *numbers):
        for number in numbers:
            pull = pulls.PullRequest(number=number + 1, label=f"#{number + 1}", url=f"http://127.0.0.1/{number}")
            pull.MergeFrom(pulls.PullRequest(state=pulls.PULL_STATE_OPEN, base_branch="main", methods=["merge"]))
            pull.head_commit, pull.ci = self.tips[self.ids[number]], pulls.CI_STATE_PASSED
            self.pulls[self.ids[number]] = pull
            self.tell(self.ids[number])

    def move_target(self):
        self.target = self._commit(self.commits[self.target])

    # The host.

    def tell(self, worktree_id):
        self.hub.emit({"pull_news": {"worktree_id": worktree_id, "pull": self.pulls[worktree_id]}})

    def take_commands(self):
        """A new job cancels its worktree's last, whose reports may still come. Returns the new ones."""
        given = []
        for command in self.hub.take_commands():
            if command.HasField("start_turn"):
                owner = next(each for each, chat in self.chats.items() if chat == command.session_id)
                self.turns.append(command)
                self.prompts[owner].append(command.start_turn.text)
            elif command.job.WhichOneof("kind") not in (None, "watch", "cancel", "name"):
                given.append(command.job)
        self.jobs += given
        return given

    def step(self):
        """Ends the oldest job or turn. False if there is none."""
        self.take_commands()
        if self.jobs:
            self.end_job(self.jobs[0])
        elif self.turns:
            self.end_turn(self.turns[0])
        else:
            return False
        return True

    def settle(self):
        for _ in range(500):
            if not self.step():
                return self
        raise AssertionError("It never came to rest.")

    def restart_node(self):
        self.take_commands()
        self.jobs, self.turns = [], []
        self.hub.emit({"node_started": {}})

    def end_turn(self, command):
        self.turns.remove(command)
        ended = {"turn_id": command.start_turn.turn_id, "state": TURN_STATE_COMPLETED}
        self.hub.emit({"session_id": command.session_id, "turn_ended": ended})

    def end_job(self, job, *, mishap=None):
        """With "unreported" it is done, and the hub hears no outcome."""
        self.jobs.remove(job)
        outcome = jobs.JobOutcome(checks=[CHECK], project_checks=[CHECK], folder=job.folder)
        if mishap == "host fails":
            outcome.failure = "The disk is full."
        elif do := getattr(self, f"_{job.WhichOneof('kind')}", None):
            do(job, outcome, mishap)
        if mishap != "unreported":
            self._report(job, outcome=outcome)

    def _verify(self, job, outcome, _):
        owner = job.worktree_id
        self.edited.discard(owner)
        self.tips[owner] = outcome.commit = f"{next(self._numbers):040x}"
        outcome.paths.extend(self.paths[owner])
        self._prove(job, outcome.commit, EVIDENCE_KIND_CHECK, passed=True)

    def _build_merge(self, job, outcome, mishap):
        members = [job, *job.build_merge.others]
        works = self._combine(members, outcome)
        if outcome.dropouts:
            return
        outcome.base, outcome.commit = self.target, outcome.steps[-1]
        if job.HasField("pull") and not job.build_merge.trial:
            outcome.commit = job.build_merge.reviewed.commit
        elif mishap == "other commit":
            self._prove(job, "other", EVIDENCE_KIND_MERGE_CHECK, passed=True)
        elif mishap != "no evidence" and not self._check(job, outcome.commit):
            self._blame(job, outcome, alone=len(members) == 1)
        assert self.commits[outcome.steps[-1]] == works

    def _combine(self, members, outcome):
        works = self.commits[self.target]
        for member in members:
            owner = member.worktree_id
            if owner in self.edited:
                outcome.dropouts.add(worktree_id=owner, outcome={"failure": "Edited.", "cause": jobs.CAUSE_EDITED})
            elif self._clashes(owner, works):
                conflict = {"failure": "It conflicts.", "cause": jobs.CAUSE_CONFLICT, "paths": ["a.py"]}
                later = not self._clashes(owner, self.commits[self.target])
                outcome.dropouts.add(worktree_id=owner, outcome=conflict, try_later=later)
            else:
                works |= {(owner, member.build_merge.reviewed.commit)}
                outcome.steps.append(self._commit(works))
        return works

    def _blame(self, job, outcome, *, alone):
        if alone and job.build_merge.failed_check != CHECK and self._check(job, outcome.commit):
            return
        outcome.failure, outcome.cause, outcome.failed_check = "`test` failed.\nno good", jobs.CAUSE_REJECTED, CHECK
        if alone:
            self.runs += 1
            if self._is_broken(self.target):
                outcome.failure, outcome.cause = "`test` fails on main too.", jobs.CAUSE_TARGET_FAILS

    def _land(self, job, outcome, _):
        if job.HasField("pull"):
            self._land_on_forge(job, outcome)
        elif job.land.commit in self.moves:  # before a crash
            return
        elif job.land.onto == self.target:
            self.target = job.land.commit
            self.moves.append(self.target)
        else:
            outcome.failure, outcome.cause = "main moved.", jobs.CAUSE_TARGET_MOVED

    def _land_on_forge(self, job, outcome):
        owner = job.worktree_id
        if owner in self.refused:
            outcome.failure = "The forge refused."
            return
        self.target = outcome.commit = self._commit(self.commits[self.target] | {(owner, job.land.commit)})
        self.moves.append(self.target)
        self.pulls[owner].state, self.pulls[owner].merge_commit = pulls.PULL_STATE_MERGED, self.target
        self.tell(owner)

    def _check(self, job, commit):
        self.runs += 1
        passed = not self._is_broken(commit) and self.runs not in self.flakes
        self._prove(job, commit, EVIDENCE_KIND_MERGE_CHECK, passed=passed)
        return passed

    def _prove(self, job, commit, kind, *, passed):
        self.passed.update([commit] * passed)
        self._report(job, evidence={"kind": kind, "commit": commit, "command": CHECK, "passed": passed})

    def _is_broken(self, commit):
        return any(each <= {owner for owner, _ in self.commits[commit]} for each in self.breaking)

    def _clashes(self, owner, works):
        return any({owner, other} in self.clashing for other, _ in works)

    def _commit(self, works):
        name = f"{next(self._numbers):040x}"
        self.commits[name] = works
        return name

    def _report(self, job, **kind):
        self.hub.emit({"job_report": {"worktree_id": job.worktree_id, "job_id": job.id, **kind}})
