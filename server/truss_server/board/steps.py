"""The steps that a card's rules are made of: entering a state, taking and ending a lease, and giving a host a job."""

from datetime import UTC, datetime
from typing import NamedTuple

from truss_api.v1 import task_pb2 as pb
from truss_api.v1.task_pb2 import Task
from truss_link.job_pb2 import Job
from truss_server.board.moves import AT_WORK
from truss_server.core.names import one_line, printable

_REASON_CHARACTERS = 300


class Prompt(NamedTuple):
    """For the lease's session, which is made if it has none."""

    text: str


class EndSession(NamedTuple):
    session_id: str


Effect = Job | Prompt | EndSession | pb.TaskTransition


class Stepper:
    def __init__(self, task: Task, now: datetime) -> None:
        self.task = task
        self.now = now
        self.effects: list[Effect] = []

    @property
    def leased(self) -> bool:
        return self.task.lease.state in AT_WORK

    @property
    def other_host_id(self) -> str:
        """A host that does not merge it, and keeps its worktree. A pool's runner keeps nothing."""
        task = self.task
        return "" if task.lease.host_id == task.host_id or task.dispatch.pool_id else task.lease.host_id

    @property
    def branch_hosts(self) -> list[str]:
        return list(filter(None, (self.task.host_id, self.other_host_id)))

    @property
    def _agent_works(self) -> bool:
        task = self.task
        waits = task.open_approvals or task.lease.held
        return task.state == pb.TASK_STATE_RUNNING and task.agent_busy and not waits

    @property
    def _agent_seconds(self) -> float:
        lease = self.task.lease
        since = (self.now - lease.renew_time.ToDatetime(UTC)).total_seconds()
        return lease.agent_seconds + (max(since, 0) if self._agent_works else 0)

    @property
    def _commits_for_it(self) -> bool:
        """The user's own checkout is theirs again once the lease is over, and work done outside Truss always is."""
        dispatch = self.task.dispatch
        return bool(dispatch.harness) and (dispatch.workspace == pb.WORKSPACE_WORKTREE or self.leased)

    def _verify_job(self) -> Job.Verify:
        task = self.task
        job = Job.Verify(commit=self._commits_for_it, catch_up=not self.leased)
        if task.state == pb.TASK_STATE_VERIFYING:  # or else its agent asked, and is still at work
            job.replay = bool(task.dispatch.harness)
            job.awaited_session_id = task.lease.session_id if self.leased else ""
        return job

    def _take_lease(self, host_id: str, session_id: str) -> None:
        task = self.task
        lease = pb.Lease(
            fence=task.lease.fence + 1, state=pb.LEASE_STATE_LEASED, host_id=host_id, session_id=session_id
        )
        lease.create_time.FromDatetime(self.now)
        lease.renew_time.FromDatetime(self.now)
        task.lease.CopyFrom(lease)
        task.dispatch.host_id = host_id
        task.away_host_id = "" if host_id == task.host_id else host_id

    def _block(self, why: str) -> None:
        self._halt(pb.LEASE_STATE_BLOCKED)
        self._enter(pb.TASK_STATE_BLOCKED, why)

    def _halt(self, ending: pb.LeaseState.ValueType) -> None:
        task, was_leased = self.task, self.leased
        self._cancel_job()
        if was_leased:
            task.work_seconds += (self.now - task.lease.create_time.ToDatetime(UTC)).total_seconds()
        if was_leased and task.lease.session_id:
            self.effects.append(EndSession(task.lease.session_id))
        self._release_claim()
        if self.leased or task.lease.state == pb.LEASE_STATE_READY_FOR_REVIEW:
            task.lease.state, task.lease.stale = ending, False
        task.agent_busy, task.open_approvals = False, 0
        # A runner's disk goes with it.
        worked = was_leased and task.state != pb.TASK_STATE_PREPARING and ending != pb.LEASE_STATE_READY_FOR_REVIEW
        if worked and task.dispatch.pool_id and task.away_host_id:
            self._hand_in()

    def _release_claim(self) -> None:
        if self.task.kanban.claim:  # or else the card would gain an empty `kanban`
            self.task.kanban.claim = pb.CLAIM_UNSPECIFIED

    def _hand_in(self) -> None:
        self._give(Job(hand_in=Job.HandIn()))
        self.task.job.handing_in = True

    def _cancel_job(self) -> None:
        if self.task.HasField("job") and not self.task.job.handing_in:
            self._give(Job(cancel=Job.Cancel()), self.task.job.host_id)
            self.task.ClearField("job")

    def _tidy_away(self) -> None:
        if self.other_host_id:
            self._tidy(self.other_host_id)

    def _tidy(self, host_id: str, *, dropped: bool = False) -> None:
        """Nothing waits for it."""
        self.effects.append(self._numbered(Job(tidy=Job.Tidy(dropped=dropped)), host_id))

    def watch(self, host_id: str) -> None:
        """Has a host that holds its branch say when that, or its folder, changes. Nothing waits for it."""
        self.effects.append(self._addressed(Job(watch=Job.Watch(reviewed=self.task.verification)), host_id))

    def _give(self, job: Job, host_id: str = "") -> None:
        task = self.task
        host_id = host_id or task.away_host_id or task.host_id
        if task.job.host_id not in ("", host_id):
            self._cancel_job()
        self.effects.append(self._numbered(job, host_id))
        task.job.CopyFrom(pb.PendingJob(id=job.id, host_id=host_id))

    def _numbered(self, job: Job, host_id: str) -> Job:
        self.task.job_count += 1
        job.id = f"{self.task.id}-{self.task.job_count}"
        return self._addressed(job, host_id)

    def _addressed(self, job: Job, host_id: str) -> Job:
        task = self.task
        job.task_id, job.fence = task.id, task.lease.fence
        job.title = printable(task.title)
        job.root, job.branch, job.target = task.root, task.branch, task.target
        job.fork_point, job.included[:] = task.fork_point, task.included
        job.workspace, job.checks[:] = task.dispatch.workspace, task.checks
        job.host_id, job.away, job.project_id = host_id, host_id != task.host_id, task.project_id
        return job

    def _enter(self, state: pb.TaskState.ValueType, reason: str = "") -> None:
        task = self.task
        task.reason = one_line(reason, _REASON_CHARACTERS)
        if state == task.state:
            return
        self.effects.append(pb.TaskTransition(before=task.state, after=state, reason=task.reason, lease=task.lease))
        for host_id in self.branch_hosts:
            if state == pb.TASK_STATE_REVIEW:
                self.watch(host_id)
            elif task.state == pb.TASK_STATE_REVIEW:
                self.effects.append(self._addressed(Job(cancel=Job.Cancel()), host_id))
        task.state = state
        task.state_time.FromDatetime(self.now)
