"""What every step of a worktree's machine is made of."""

import copy
from collections.abc import Sequence
from datetime import datetime

from truss_api.v1 import work_pb2 as pb
from truss_api.v1.work_pb2 import WorkFailure
from truss_link import job_pb2 as link
from truss_link.job_pb2 import JobOutcome
from truss_server.core.names import one_line
from truss_server.work.jobs import Jobs, branch_hosts
from truss_server.work.states import MERGING, RIDING
from truss_server.work.worktree_pb2 import Worktree

REASON_CHARACTERS = 300
MOST_CONFLICTS = 100

_FAILURE_KINDS = {
    link.CAUSE_REJECTED: WorkFailure.KIND_REJECTED,
    link.CAUSE_CONFLICT: WorkFailure.KIND_CONFLICT,
    link.CAUSE_REMOTE_MOVED: WorkFailure.KIND_REMOTE_MOVED,
    link.CAUSE_TARGET_FAILS: WorkFailure.KIND_TARGET_FAILS,
}
# In any other state, the commit that was reviewed may no longer be all that there is.
_KEEPING_THE_WORD = {pb.WORK_STATE_READY, pb.WORK_STATE_PUSHING, *MERGING, pb.WORK_STATE_LANDING}
_LAPSED = "“Merge when green” has lapsed, since the work did not stay as it was reviewed."


class Steps:
    def __init__(self, worktree: Worktree, now: datetime) -> None:
        self.worktree = worktree
        self.before = copy.deepcopy(worktree)
        self.now = now
        self.jobs = Jobs(worktree)

    def tidy(self, *, trash: bool = False) -> None:
        for host_id in branch_hosts(self.worktree):
            self.jobs.tidy(host_id, dropped=self.worktree.state == pb.WORK_STATE_DROPPED, trash=trash)

    def tidied(self, outcome: JobOutcome) -> None:
        self.worktree.tidy_job_id = ""
        self.worktree.folder = outcome.folder
        self.worktree.kept = outcome.kept

    def watch(self, host_ids: Sequence[str]) -> None:
        for host_id in host_ids:
            self.jobs.watch(host_id)

    def _fail(
        self,
        state: pb.WorkState.ValueType,
        text: str,
        cause: link.Cause.ValueType = link.CAUSE_UNSPECIFIED,
        paths: Sequence[str] = (),
    ) -> None:
        self._enter(state, text)
        failure = WorkFailure(
            kind=_FAILURE_KINDS.get(cause, WorkFailure.KIND_UNSPECIFIED), text=text, paths=paths[:MOST_CONFLICTS]
        )
        self.worktree.failure.CopyFrom(failure)
        self.worktree.failure_count += 1

    def _enter(self, state: pb.WorkState.ValueType, reason: str = "") -> None:
        worktree = self.worktree
        if worktree.merge.when_green and state not in _KEEPING_THE_WORD:
            worktree.merge.when_green = False
            worktree.merge.failure = _LAPSED
            reason = f"{reason} {_LAPSED}"
        worktree.reason = one_line(reason, REASON_CHARACTERS)
        worktree.ClearField("failure")
        if state == worktree.state:
            return
        if worktree.state in RIDING and state not in RIDING:
            self._give_up_seat(state, reason)
        if state == pb.WORK_STATE_READY:
            worktree.away_host_id = ""
            self.watch(branch_hosts(worktree))
        elif worktree.state == pb.WORK_STATE_READY:
            for host_id in branch_hosts(worktree):
                self.jobs.end_watch(host_id)
        worktree.state = state
        worktree.state_time.FromDatetime(self.now)

    def _give_up_seat(self, state: pb.WorkState.ValueType, reason: str) -> None:
        """Notes it if its train goes on without it, since its next prompt or run forgets the merge."""
        worktree, merge = self.worktree, self.worktree.merge
        worktree.ClearField("seat")
        if merge.HasField("train") and state != pb.WORK_STATE_MERGED and not merge.queued:
            merge.train.before = merge.train.after = ""
            otherwise = "It was dropped." if state == pb.WORK_STATE_DROPPED else "Work on it was taken up again."
            worktree.left_behind.CopyFrom(merge)
            worktree.left_behind.failure = merge.failure or reason or otherwise
            worktree.left_behind.time.FromDatetime(self.now)
