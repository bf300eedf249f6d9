"""A worktree's steps to its remote, and what it makes of news of its pull request."""

import copy

from truss_api.v1 import work_pb2 as pb
from truss_api.v1.blame_pb2 import Blame
from truss_api.v1.pull_pb2 import PULL_STATE_CLOSED, PULL_STATE_MERGED, PullRequest, Push
from truss_link.job_pb2 import JobOutcome
from truss_server.work import gate
from truss_server.work.pull_gate import leads_to
from truss_server.work.states import has_open_pull
from truss_server.work.steps import Steps
from truss_server.work.worktree_pb2 import Asked, AskedPull


class PullSteps(Steps):
    def push(self, commit: str, wish: AskedPull | None = None, *, despite_checks: bool = False) -> None:
        """With `wish` it opens a pull request, or changes the one that is open."""
        worktree = self.worktree
        gate.require_pushable(worktree, commit, wish, despite_checks=despite_checks)
        was_ready = worktree.state == pb.WORK_STATE_READY
        worktree.asked.CopyFrom(Asked(was_ready=was_ready, pull=wish))
        self._enter(pb.WORK_STATE_PUSHING, gate.caveats(worktree.verification) if was_ready else "")
        self.jobs.give()

    def not_pushed(self, why: str) -> None:
        """Of a push that was refused, with nobody there to be told."""
        self._fail(self.worktree.state, why)
        self.worktree.failure.of_push = True

    def was_pushed(self, push: Push, new_name: str = "") -> None:
        worktree = self.worktree
        worktree.push.CopyFrom(push)
        if not push.HasField("time"):
            worktree.push.time.FromDatetime(self.now)
        worktree.branch = new_name or worktree.branch
        worktree.made_up_branch = ""
        self._note_head()

    def pull_is(self, pull: PullRequest) -> bool:
        """Takes its host's word, and returns whether it did: news of one that is over and done with is let go."""
        worktree, known = self.worktree, self.worktree.pull
        if pull.state == PULL_STATE_MERGED and not self._reaches_target(pull):
            pull = copy.deepcopy(pull)
            pull.state = PULL_STATE_CLOSED  # its target still lacks the work
        if pull.url != known.url:
            must_wait = worktree.state == pb.WORK_STATE_LANDING and bool(worktree.merge.pull_url)
            if must_wait or pull.state == PULL_STATE_CLOSED or self._is_past(pull):
                return False
            worktree.known_head, worktree.known_base = pull.head_commit, pull.base_branch
            known.CopyFrom(pull)
            return True
        if known.state == PULL_STATE_MERGED:
            return False
        if worktree.state != pb.WORK_STATE_MERGED and self._is_past(pull):
            worktree.ClearField("pull")
            return False
        counts = known.open_threads, known.unsent_threads
        known.CopyFrom(pull)
        known.open_threads, known.unsent_threads = counts
        self._note_head()
        return True

    def _reaches_target(self, pull: PullRequest) -> bool:
        return leads_to(pull, self.worktree.target) or pull.base_branch == self.worktree.known_base

    def _is_past(self, pull: PullRequest) -> bool:
        """It merged work that the worktree has since gone on from."""
        last = self.worktree.last_landed
        same_work = pull.url == last.pull_url or pull.head_commit == last.reviewed_commit
        return pull.state == PULL_STATE_MERGED and self.worktree.HasField("last_landed") and same_work

    def _note_head(self) -> None:
        worktree, head = self.worktree, self.worktree.pull.head_commit
        if head and head in (worktree.push.commit, worktree.status.commit, worktree.verification.commit):
            worktree.known_head = head

    def _forget_ended_pull(self) -> None:
        """One that is merged stays until the worktree has ended for it."""
        worktree, pull = self.worktree, self.worktree.pull
        is_over = bool(worktree.merged_commit) and (not has_open_pull(worktree) or bool(worktree.last_landed.pull_url))
        if is_over or pull.state == PULL_STATE_CLOSED:
            worktree.ClearField("pull")

    def _pushed(self, outcome: JobOutcome) -> None:
        worktree, asked = self.worktree, self.worktree.asked
        worktree.remote = outcome.remote or worktree.remote
        worktree.forge_name = outcome.forge_name or worktree.forge_name
        worktree.push_count += not outcome.failure
        if outcome.failure:
            self._fail(pb.WORK_STATE_READY if asked.was_ready else pb.WORK_STATE_OPEN, outcome.failure, outcome.cause)
            worktree.failure.of_push = True
        elif asked.was_ready:
            self._enter(pb.WORK_STATE_READY, " ".join([*outcome.warnings, gate.caveats(worktree.verification)]))
        else:  # its checks have failed once, not twice
            self._enter(pb.WORK_STATE_OPEN, worktree.verification.failure)
            on_target = worktree.verification.blame.kind == Blame.KIND_TARGET
            worktree.failure.kind = pb.WorkFailure.KIND_TARGET_FAILS if on_target else pb.WorkFailure.KIND_REJECTED
            worktree.failure.text = worktree.verification.failure
