"""A worktree's steps from an operator's word to its merge, here or on its forge."""

from truss_api.v1 import work_pb2 as pb
from truss_api.v1.pull_pb2 import PULL_STATE_MERGED
from truss_api.v1.task_pb2 import Merge
from truss_link import job_pb2 as link
from truss_link.job_pb2 import JobOutcome
from truss_server.core.names import one_line
from truss_server.work import gate, pull_gate
from truss_server.work.jobs import other_host_id
from truss_server.work.states import AT_REST, Action, refusal, waits_for_green
from truss_server.work.steps import MOST_CONFLICTS, REASON_CHARACTERS, Steps

MOST_REBUILDS = 3


class MergeSteps(Steps):
    def merge(self, word: Merge, *, revive: bool) -> None:
        worktree = self.worktree
        worktree.merge.CopyFrom(gate.accepted(worktree, word, revive=revive))
        worktree.merge.time.FromDatetime(self.now)
        worktree.ClearField("left_behind")
        if word.when_green:
            self._enter(pb.WORK_STATE_READY, gate.caveats(worktree.verification))
            self._merge_if_green()
        else:
            self._enter(pb.WORK_STATE_MERGE_QUEUED)

    def begin_merge(self, first_ask: str = "") -> None:
        """`first_ask` is another host that has its folder, and is there to say whether that was edited."""
        self._enter(pb.WORK_STATE_MERGING)
        if first_ask:
            self.jobs.give(first_ask)

    def wait_in_train(self) -> None:
        self._enter(pb.WORK_STATE_MERGE_QUEUED)

    def begin_landing(self, outcome: JobOutcome) -> None:
        """For a merge that has passed the gate. Its train says who gets the job."""
        merge = self.worktree.merge
        self.worktree.project_checks[:] = outcome.project_checks
        merge.onto = outcome.base
        merge.commit = merge.reviewed_commit if merge.pull_url else outcome.commit
        self._enter(pb.WORK_STATE_LANDING)

    def landed_with_others(self) -> None:
        """By another member's job, which has tidied only that one."""
        self._merged(self.worktree.merge.reviewed_commit)
        self.tidy()

    def leave_train(self, why: str, cause: link.Cause.ValueType = link.CAUSE_UNSPECIFIED) -> None:
        self.jobs.cancel()
        self._not_merged(why, cause)

    def landing_lost(self, why: str) -> None:
        self.jobs.cancel()
        self._fail(pb.WORK_STATE_OPEN, f"{why} The merge may have landed there: look at {self.worktree.target}.")

    def heed_forge(self) -> None:
        """Acts on what is known of its pull request and its target, as soon as nothing else is at work in it."""
        worktree = self.worktree
        if worktree.agent_busy or worktree.card.leased or worktree.HasField("job"):
            return
        is_news = worktree.pull.state == PULL_STATE_MERGED and not worktree.merged_commit
        if is_news and worktree.state in (*AT_REST, pb.WORK_STATE_FAILED):
            self._merged_on_forge()
        elif worktree.merged_in and worktree.state in AT_REST and not worktree.pull.queued:
            self._found_merged(worktree.status.commit, worktree.merged_in)
        elif waits_for_green(worktree):
            self._merge_if_green()
        elif worktree.merge.queued and worktree.state == pb.WORK_STATE_READY and self._has_left_the_queue():
            self._not_merged(f"{worktree.pull.forge_name} took it out of its merge queue. See {worktree.pull.url}.")

    def _has_left_the_queue(self) -> bool:
        return self.before.pull.queued and not self.worktree.pull.queued

    def _merge_if_green(self) -> None:
        worktree = self.worktree
        if pull_gate.is_worth_waiting(worktree):
            return
        if why := pull_gate.why_not_now(worktree) or refusal(worktree, Action.MERGE):
            self._not_merged(f"“Merge when green” has lapsed. {why}")
        else:
            self._enter(pb.WORK_STATE_MERGE_QUEUED)

    def _not_built(self, outcome: JobOutcome) -> None:
        self.worktree.merge.conflicts[:] = outcome.paths[:MOST_CONFLICTS]
        self._refused(outcome.failure, outcome.cause)

    def _landed(self, outcome: JobOutcome) -> None:
        worktree, merge = self.worktree, self.worktree.merge
        if outcome.cause == link.CAUSE_UNANSWERED:
            self._note_unanswered()
        if merge.pull_url and outcome.failure and self._forge_merged_what_was_reviewed():
            merge.commit = worktree.pull.merge_commit
            self._merged(merge.reviewed_commit)
            self.tidy()
        elif outcome.cause == link.CAUSE_UNANSWERED and outcome.commit:
            self._found_merged(merge.reviewed_commit, outcome.commit)
        elif outcome.cause == link.CAUSE_QUEUED:
            merge.queued, merge.when_green = True, False
            merge.onto = merge.commit = ""
            self._enter(pb.WORK_STATE_READY)
        elif outcome.cause == link.CAUSE_TARGET_MOVED and merge.rebuilds < MOST_REBUILDS:
            merge.rebuilds += 1
            self.begin_merge()
        elif outcome.failure:
            self._refused(outcome.failure)
        else:
            if merge.pull_url:
                merge.commit = outcome.commit
            self._merged(merge.reviewed_commit)
            if other := other_host_id(worktree):
                self.jobs.tidy(other)
            else:
                self.tidied(outcome)

    def _note_unanswered(self) -> None:
        worktree = self.worktree
        if worktree.state == pb.WORK_STATE_LANDING and worktree.merge.pull_url:
            worktree.unanswered_merge.CopyFrom(worktree.merge)
            worktree.unanswered_merge.unanswered = True

    def _answers_the_word(self, tip: str) -> bool:
        """Whether that commit's merge is the one that its forge was asked for, and not a teammate's."""
        word, pull = self.worktree.unanswered_merge, self.worktree.pull
        by_another = pull.merged_by not in ("", pull.author) and not self.worktree.foreign
        return word.unanswered and word.reviewed_commit == tip and not by_another

    def _refused(self, why: str, cause: link.Cause.ValueType = link.CAUSE_UNSPECIFIED) -> None:
        """A word to merge when green still stands if the forge has only turned out not to be green yet."""
        merge = self.worktree.merge
        if merge.when_green and pull_gate.is_worth_waiting(self.worktree):
            merge.onto = merge.commit = ""
            self._enter(pb.WORK_STATE_READY)
        else:
            self._not_merged(why, cause)

    def _not_merged(self, why: str, cause: link.Cause.ValueType = link.CAUSE_UNSPECIFIED) -> None:
        merge = self.worktree.merge
        merge.failure = why
        merge.onto = merge.commit = ""
        merge.when_green = merge.queued = False
        self._fail(pb.WORK_STATE_READY, why, cause, merge.conflicts)
        self.worktree.reason = one_line(f"Not merged. {why}", REASON_CHARACTERS)

    def _forge_merged_what_was_reviewed(self) -> bool:
        pull, merge = self.worktree.pull, self.worktree.merge
        as_reviewed = (pull.url, pull.head_commit) == (merge.pull_url, merge.reviewed_commit)
        return pull.state == PULL_STATE_MERGED and as_reviewed

    def _merged_on_forge(self) -> None:
        worktree, pull = self.worktree, self.worktree.pull
        if worktree.merge.queued and self._forge_merged_what_was_reviewed():
            worktree.merge.commit = pull.merge_commit
            self._merged(pull.head_commit)
            self.tidy()
        else:
            self._found_merged(pull.head_commit, pull.merge_commit)

    def _found_merged(self, tip: str, target_tip: str) -> None:
        worktree = self.worktree
        if self._answers_the_word(tip):
            worktree.merge.CopyFrom(worktree.unanswered_merge)
        else:
            worktree.merge.CopyFrom(Merge(reviewed_commit=tip, elsewhere=True))
            worktree.merge.time.FromDatetime(self.now)
        worktree.merge.commit = target_tip
        if worktree.pull.state == PULL_STATE_MERGED:
            worktree.merge.pull_url = worktree.pull.url
        self._merged(tip)
        self.tidy()

    def _merged(self, tip: str) -> None:
        worktree = self.worktree
        worktree.merge.when_green = worktree.merge.queued = False
        worktree.ClearField("unanswered_merge")
        worktree.ClearField("left_behind")
        worktree.merged_commit = tip
        worktree.last_landed.CopyFrom(worktree.merge)
        worktree.tried = False
        self._enter(pb.WORK_STATE_MERGED)
