"""One worktree on the hub's real rules and database, with a host and a forge that are only models.

The model host checks nothing that the hub is to check: it pushes and merges whatever it is told to.
"""

import copy
import hashlib
import itertools
from unittest import mock

from google.protobuf.message_factory import GetMessageClass

from tests.board.simulation import HOST, OPERATOR, Simulation
from truss_api.v1 import pull_pb2 as pulls
from truss_api.v1.task_pb2 import EVIDENCE_KIND_CHECK
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED
from truss_link import job_pb2 as jobs
from truss_link.host_work_pb2 import ReadPullNowRequest, ReadPullPlanRequest
from truss_link.node_pb2 import Event
from truss_server.app.nodes.fold import fold
from truss_server.app.services import services
from truss_server.extras.feed.rows import FEED
from truss_server.fleet.hosts.links import Links
from truss_server.work.rows import WORK

PASSED, RUNNING, FAILED, NO_CI = pulls.CI_STATE_PASSED, pulls.CI_STATE_RUNNING, pulls.CI_STATE_FAILED, 0
_JOB_STATES = {PASSED: pulls.JOB_STATE_PASSED, RUNNING: pulls.JOB_STATE_RUNNING, FAILED: pulls.JOB_STATE_FAILED}


class Modelled:
    def __init__(self, hub: Simulation, *, checks=("test",), card=None):
        """It is a chat's, unless `card` has the fields of a dispatch."""
        self.hub, self.checks = hub, list(checks)
        self._numbers = itertools.count(1)
        self.tip, self.edited, self.checks_pass = self.new_commit(), False, True
        self.message, self.template = "Round once", ""
        # On the forge: the branch's tip, the pull request, and whether a merge goes to a queue.
        self.remote_tip, self.pull, self.has_queue = "", None, False
        # What the host was given: all its jobs, those that it has not answered, its turns, and what to follow.
        self.given, self.jobs, self.turns, self.followed = [], [], [], None
        self.watch = None
        self._answer_otherwise = Links.ask
        hub.enter_context(mock.patch.object(Links, "ask", lambda *args: self._answer(*args)))
        if card is None:
            made = self.call("CreateSession", harness="agent", folder="/project", worktree={"prompt": "Round once"})
            self.id = made.session.worktree_id
        else:
            draft = {"title": "Round once", "folder": "/project", "checks": checks}
            self.id = self.call("CreateTask", draft=draft).task.id
            self.call("DispatchTask", task_id=self.id, harness="agent", **card)

    @property
    def work(self):
        return next(each for each in self.hub.select(WORK) if each.id == self.id)

    @property
    def task(self):
        return self.call("GetTask", task_id=self.id).task

    @property
    def inbox(self):
        return [entry.title for entry in self.hub.select(FEED) if not entry.resolved]

    def given_of(self, kind):
        self.take_commands()
        return [job for job in self.given if job.HasField(kind)]

    def new_commit(self):
        return hashlib.sha256(str(next(self._numbers)).encode()).hexdigest()[:40]

    # A person.

    def call(self, name, caller=OPERATOR, **fields):
        """Raises what the hub refuses."""
        service = next(each for each in services(self.hub.parts) if name in each.descriptor.methods_by_name)
        request = GetMessageClass(service.descriptor.methods_by_name[name].input_type)(**fields)
        return self.hub.run(getattr(service, name)(request, caller))

    def ask(self, name, **fields):
        """Of this worktree, and for the commit that was checked."""
        if name in ("PushWork", "MergeWork"):
            fields.setdefault("commit", self.work.verification.commit)
        return self.call(name, worktree_id=self.id, **fields)

    def do(self, name, **fields):
        self.settle()
        self.ask(name, **fields)
        return self.settle()

    def open_pull(self, **forge):
        self.do("CheckWork")
        self.do("PushWork", pull={})
        return self.on_forge(**forge)

    def prompt(self):
        self.call("SendPrompt", session_id=self.work.session_ids[0], text="More.")

    def edit(self, *, noticed=True):
        self.take_commands()
        self.edited = True
        if noticed:
            self._stand()
            if self.watch:
                self._report(outdated={"verification_id": self.watch, "cause": jobs.CAUSE_EDITED, "reason": "Edited."})

    # The forge.

    def on_forge(self, *, noticed=True, **fields):
        for name, value in fields.items():
            self.pull.ClearField(name)
            self.pull.MergeFrom(pulls.PullRequest(**{name: value}))
        self.pull.ClearField("jobs")
        if self.pull.ci:
            self.pull.jobs.add(id=self.pull.head_commit, name="lint", state=_JOB_STATES[self.pull.ci])
        self.remote_tip = self.pull.head_commit
        if noticed:
            self.tell()
        return self.work

    def open_by_hand(self, **fields):
        number = next(self._numbers)
        self.pull = pulls.PullRequest(number=number, label="#7", url=f"http://127.0.0.1/pulls/{number}", author="me")
        self.pull.MergeFrom(pulls.PullRequest(forge_name="Forge", base_branch="main", methods=["squash", "merge"]))
        return self.on_forge(state=pulls.PULL_STATE_OPEN, head_commit=self.remote_tip or self.tip, ci=RUNNING, **fields)

    def merge_on_forge(self, by="ada", **more):
        merged = {"state": pulls.PULL_STATE_MERGED, "merge_commit": self.new_commit(), "merged_by": by, "queued": False}
        return self.on_forge(**merged, **more)

    @property
    def is_open(self):
        return self.pull is not None and self.pull.state == pulls.PULL_STATE_OPEN

    # The host.

    def tell(self):
        self.hub.emit(self._news())

    def take_commands(self):
        for command in self.hub.take_commands():
            if command.HasField("start_turn"):
                self.turns.append(command)
            elif command.HasField("stop_harness"):
                self.turns = [each for each in self.turns if each.session_id != command.session_id]
            elif command.follow.followed.worktree_id == self.id:
                self.followed = None if command.follow.stop else command.follow.followed
            elif command.job.worktree_id == self.id:
                self.take_job(command.job)

    def take_job(self, job):
        self.given.append(job)
        self.watch = job.watch.reviewed.job_id
        if job.WhichOneof("kind") not in ("watch", "cancel", "name"):
            self.jobs.append(job)

    def step(self):
        """Ends the next job or turn. False if there is none."""
        self.take_commands()
        if self.jobs:
            self.end_job(self.jobs.pop(0))
        elif self.turns:
            self.edit()
            command = self.turns.pop(0)
            ended = {"turn_id": command.start_turn.turn_id, "state": TURN_STATE_COMPLETED}
            self.hub.emit({"session_id": command.session_id, "turn_ended": ended})
        else:
            return False
        return True

    def settle(self):
        while self.step():
            pass
        return self.work

    def fail_job(self, why, cause=jobs.CAUSE_UNSPECIFIED):
        self.take_commands()
        self._report(job_id=self.jobs.pop(0).id, outcome={"failure": why, "cause": cause})
        return self.work

    def restart_node(self):
        self.take_commands()
        self.jobs, self.turns, self.followed, self.watch = [], [], None, None
        self.hub.emit({"node_started": {}})

    def end_job(self, job):
        outcome = jobs.JobOutcome(checks=self.checks, project_checks=self.checks, folder="/home/ada/worktree")
        kind = job.WhichOneof("kind")
        if kind in ("push", "build_merge") and (self.edited or getattr(job, kind).reviewed.commit != self.tip):
            outcome.failure, outcome.cause = "Edited.", jobs.CAUSE_EDITED
        elif work := getattr(self, f"_{kind}", None):
            work(job, outcome)
        self._report(job_id=job.id, outcome=outcome)

    def _verify(self, job, outcome):
        if self.edited:
            self.tip, self.edited = self.new_commit(), False
        self._prove(job, self.tip)
        self._stand()
        outcome.MergeFrom(jobs.JobOutcome(commit=self.tip, file_count=1, added=2, paths=["a.py"], message=self.message))
        outcome.remote, outcome.forge_name = "origin", "Forge"
        if not self.checks_pass:
            outcome.failure, outcome.cause = "`test` failed.", jobs.CAUSE_REJECTED

    def _sync(self, job, outcome):
        if self.remote_tip not in ("", job.pushed.commit):
            self.tip = self.remote_tip
            self._stand()
        outcome.commit = self.tip

    def _push(self, job, outcome):
        self.remote_tip = self.tip
        outcome.pushed.CopyFrom(pulls.Push(remote="origin", branch="round-once", commit=self.tip))
        outcome.branch = "round-once" if job.push.name else ""
        wish = job.push.pull
        if self.is_open:
            ci = self.pull.ci if self.pull.head_commit == self.tip else RUNNING
            self.on_forge(head_commit=self.tip, ci=ci, draft=wish.draft if wish.HasField("draft") else self.pull.draft)
        elif job.push.HasField("pull"):
            self.open_by_hand(title=wish.title or wish.drafted_title, draft=wish.draft)

    def _build_merge(self, job, outcome):
        outcome.commit = self.tip
        if not job.HasField("pull"):
            self._prove(job, self.tip)

    def _land(self, job, outcome):
        if not job.HasField("pull"):
            return
        if self.is_open and self.pull.head_commit == job.land.commit and self.has_queue:
            self.on_forge(queued=True)
            outcome.failure, outcome.cause = "Queued.", jobs.CAUSE_QUEUED
            return
        if self.is_open and self.pull.head_commit == job.land.commit:
            self.merge_on_forge(by="me")
        self.tell()
        if self.pull.state == pulls.PULL_STATE_MERGED and self.pull.head_commit == job.land.commit:
            outcome.commit = self.pull.merge_commit
        else:
            outcome.failure = "The forge refused."

    def _prove(self, job, commit):
        for check in self.checks:
            evidence = {"kind": EVIDENCE_KIND_CHECK, "commit": commit, "command": check, "passed": self.checks_pass}
            self._report(job_id=job.id, evidence=evidence)

    def _stand(self):
        self._report(
            standing={"status": {"commit": self.tip, "ahead": 1, "file_count": 1, "uncommitted": int(self.edited)}}
        )

    def _report(self, **fields):
        self.hub.emit({"job_report": {"worktree_id": self.id, **fields}})

    def _news(self, **fields):
        return {"pull_news": {"worktree_id": self.id, "pull": copy.deepcopy(self.pull), **fields}}

    async def _answer(self, links, host, request, response_type):
        if isinstance(request, ReadPullNowRequest):
            event = Event(**self._news(id=request.news_id))
            await self.hub.parts.database.write(lambda tx: fold(tx, HOST, [event]))
        if isinstance(request, ReadPullPlanRequest):
            return response_type(template=self.template, pull=self.pull if self.is_open else None, body="By hand.")
        return await self._answer_otherwise(links, host, request, response_type)
