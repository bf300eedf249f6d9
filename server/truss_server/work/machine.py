"""The rules of one worktree, as a state machine. It reads no clock and touches nothing: it changes the worktree, and
lists the jobs for its hosts.

    preparing ─► open ⇄ checking ─► ready ─► merge queued ─► merging ─► landing ─► merged        any ─► dropped
                 ▲ └─► syncing        │
                 └────────────────────┘  any new edit, prompt or sync

A push leads from ready, or from open with failed checks, back to where it was.

Its callers ask `states.require`, or their card's moves, whether a step is open.
"""

from collections.abc import Sequence
from datetime import UTC

from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.task_pb2 import Evidence, PendingJob
from truss_link import job_pb2 as link
from truss_link.job_pb2 import JobOutcome, Standing
from truss_server.core.names import one_line
from truss_server.work import gate, stacking
from truss_server.work.blame import waiting
from truss_server.work.jobs import branch_hosts, commits_for_it, other_host_id
from truss_server.work.merge_steps import MergeSteps
from truss_server.work.pull_steps import PullSteps
from truss_server.work.states import AT_REST, ENDED, MERGING, ON_ITS_WAY, UNPREPARED, waits_for_green
from truss_server.work.steps import REASON_CHARACTERS
from truss_server.work.worktree_pb2 import Asked

_MOST_INCLUDED = 1000
_OUTDATING = (link.CAUSE_BRANCH_MOVED, link.CAUSE_EDITED)
_UNDONE_BY_REOPENING = ON_ITS_WAY | {pb.WORK_STATE_OPEN, pb.WORK_STATE_SYNCING, pb.WORK_STATE_PUSHING}


class WorktreeMachine(MergeSteps, PullSteps):
    @property
    def awaited_hosts(self) -> list[str]:
        """Those that it has just begun to wait for."""
        worktree = self.worktree
        if worktree.state == pb.WORK_STATE_MERGE_QUEUED:
            return [worktree.host_id]
        return [worktree.host_id, worktree.job.host_id] if worktree.job.id not in ("", self.before.job.id) else []

    # What a person or a card asks of it.

    def place(self, host_id: str, *, on_runner: bool = False) -> None:
        """Says which host has its folder, and so its latest work."""
        worktree = self.worktree
        if host_id != worktree.folder_host_id:
            worktree.planned_folder = ""
        worktree.folder_host_id = host_id
        worktree.on_runner = on_runner
        worktree.away_host_id = "" if host_id == worktree.host_id else host_id

    def prepare(self, asked: Asked | None = None) -> None:
        self.worktree.asked.CopyFrom(asked or Asked())
        self.prepare_again()

    def prepare_again(self) -> None:
        """With whatever was asked of the last try, if that failed."""
        self.worktree.ClearField("merge")
        self.worktree.kept_for_chat = False
        self._start(pb.WORK_STATE_PREPARING, self._folder_host_id)

    def sync(self, *, rebase: bool = False, leave_conflicts: bool = False) -> None:
        """One that may have no folder is prepared instead, and takes the target in only if conflicts may be left."""
        if self.worktree.state in UNPREPARED:
            self.worktree.asked.merge_target |= leave_conflicts
            self.prepare_again()
            return
        was_ready = self.worktree.state == pb.WORK_STATE_READY and not leave_conflicts
        self.worktree.asked.CopyFrom(Asked(rebase=rebase, leave_conflicts=leave_conflicts, was_ready=was_ready))
        if waiting.waits_on_target(self.worktree) and not leave_conflicts:
            self.worktree.synced_for = waiting.hopeful_tip(self.worktree)
            self.worktree.asked.then_check = self.worktree.HasField("card")
        elif was_ready and stacking.is_stacked(self.worktree):
            self.worktree.asked.then_check = True
        self._start(pb.WORK_STATE_SYNCING, self._folder_host_id)

    def check(self, include: Sequence[str] = ()) -> None:
        if include:
            self._include(include)
        # A card's last host may be gone for good, and what it delivered can be checked without it.
        in_its_folder = include or not self.worktree.HasField("card")
        self._start(pb.WORK_STATE_CHECKING, self._folder_host_id if in_its_folder else "")

    def check_in_passing(self) -> None:
        """For an agent that goes on working: it gets a verification, and stays open."""
        self.jobs.give()

    def stop(self) -> None:
        if self.worktree.state in MERGING:
            self.leave_train("The merge was called off.")
        elif waits_for_green(self.worktree):
            self.worktree.ClearField("merge")
        else:
            self.reopen("Its checks were stopped.")

    def reopen(self, reason: str = "") -> None:
        """Calls off whatever its hosts are doing, short of landing, and forgets that it was ready."""
        state = self.worktree.state
        if state == pb.WORK_STATE_LANDING:
            return
        self.jobs.cancel()
        if state == pb.WORK_STATE_PREPARING:
            self._enter(pb.WORK_STATE_FAILED, reason or "It was stopped while it was being prepared.")
        elif state in _UNDONE_BY_REOPENING:
            self._enter(pb.WORK_STATE_OPEN, reason)

    def redefined(self) -> None:
        """Its checks or its target are new, so what was proved no longer counts."""
        if self.worktree.state == pb.WORK_STATE_READY and self.worktree.HasField("card"):
            self.check()
        else:
            self.reopen()

    def leave_card(self) -> None:
        """It goes on as any chat's does, under the project's checks."""
        self.worktree.ClearField("card")
        if self.worktree.checks:
            del self.worktree.checks[:]
            self.reopen()

    def retarget(self, target: str) -> None:
        self.worktree.target = target
        self.worktree.merged_in = self.worktree.known_base = ""
        if not stacking.is_stacked(self.worktree):
            self.worktree.fork_point = ""
        self.redefined()
        if not self.worktree.HasField("job") and self.worktree.folder:
            self.jobs.end_watch(self.worktree.folder_host_id)  # any job tells its host the target

    def rename(self, branch: str) -> None:
        self.worktree.branch = branch
        if self.worktree.state == pb.WORK_STATE_READY:
            self.watch(branch_hosts(self.worktree))

    def drop(self, *, trash: bool = False) -> None:
        if self.worktree.state not in ENDED:
            self.jobs.cancel()
            self._enter(pb.WORK_STATE_DROPPED)
        self.worktree.tried = False
        self.tidy(trash=trash)

    # What happens to it.

    def agents_are(self, *, busy: bool) -> None:
        self.worktree.agent_busy = busy
        if busy and self.worktree.state in ON_ITS_WAY:
            the_word_stood = waits_for_green(self.worktree) or self.worktree.merge.queued
            # A prompt that waited for a push comes before anybody has seen how that went.
            failed_just_now = self.worktree.failure.of_push and self.worktree.state_time.ToDatetime(UTC) == self.now
            self.reopen(f"Its last push failed. {self.worktree.failure.text}" if failed_just_now else "")
            if not the_word_stood:
                self.worktree.ClearField("merge")
        self.heed_forge()

    def titled(self, title: str) -> None:
        """A branch with a made-up name is named from the title, once its host has no other job for it."""
        worktree = self.worktree
        worktree.title = title
        if worktree.made_up_branch and worktree.state == pb.WORK_STATE_OPEN and not worktree.HasField("job"):
            if worktree.branch == worktree.made_up_branch:
                self.jobs.name()
            worktree.made_up_branch = ""

    def stands(self, standing: Standing) -> None:
        worktree = self.worktree
        worktree.folder_gone = standing.folder_gone
        if worktree.state in ENDED:
            if standing.folder_gone:
                worktree.folder = worktree.kept = ""
            return
        if standing.folder_gone:
            self._notice_loss()
            return
        worktree.status.CopyFrom(standing.status)
        if worktree.folder_host_id == worktree.host_id:  # another host's commits count once they are delivered
            worktree.tip = standing.status.commit
        worktree.merged_in = standing.merged_in
        worktree.target_tip = standing.target_tip
        if standing.branch not in ("", worktree.branch):
            self.rename(standing.branch)
        self._note_head()
        self.heed_forge()

    def proved(self, evidence: Evidence) -> None:
        job = self.worktree.job
        self.worktree.evidence_count += 1
        if evidence.kind == task_pb2.EVIDENCE_KIND_TARGET_CHECK:  # it proves nothing of the work
            return
        if evidence.commit != job.commit:
            job.commit = evidence.commit
            del job.passed[:]
        if evidence.passed and evidence.kind != task_pb2.EVIDENCE_KIND_SETUP:
            job.passed.append(evidence.command)
        elif evidence.kind == task_pb2.EVIDENCE_KIND_CHECK:
            self.worktree.failed_commit = evidence.commit

    def job_waits(self, words: str) -> None:
        self.worktree.reason = one_line(words, REASON_CHARACTERS)

    def outdated(self, host_id: str, cause: link.Cause.ValueType, why: str) -> None:
        """What was checked is no longer all that there is, on this host. Only a card is checked again unasked."""
        worktree = self.worktree
        worktree.fork_point = worktree.fork_point or worktree.verification.base  # 0.1.0 kept none
        edited = cause == link.CAUSE_EDITED
        if not worktree.HasField("card"):
            self._enter(pb.WORK_STATE_OPEN, why)
        elif edited and not commits_for_it(worktree):
            self._fail(pb.WORK_STATE_OPEN, f"{why} Commit or remove that, and run the checks.")
        else:
            worktree.away_host_id = "" if host_id == worktree.host_id else host_id
            self._enter(pb.WORK_STATE_CHECKING, why)
            self.jobs.give(after_edit=edited)

    def job_ended(self, outcome: JobOutcome, shared: PendingJob | None = None) -> None:
        """`shared` is a job that its train gave to one member for several."""
        worktree, job = self.worktree, PendingJob()
        job.CopyFrom(shared or worktree.job)
        worktree.ClearField("job")
        merging = worktree.state == pb.WORK_STATE_MERGING
        if job.handing_in:
            if outcome.failure and worktree.state not in ENDED:
                self._fail(pb.WORK_STATE_FAILED, f"Its runner could not hand in its work. {outcome.failure}")
        elif outcome.cause == link.CAUSE_MERGED_ELSEWHERE and worktree.state != pb.WORK_STATE_OPEN:
            self._found_merged(outcome.base, outcome.commit)
        elif worktree.state == pb.WORK_STATE_PUSHING:
            self._push_ended(job, outcome)
        elif merging and outcome.cause in _OUTDATING:
            worktree.merge.when_green = False
            worktree.merge.failure = outcome.failure
            self.outdated(job.host_id, outcome.cause, outcome.failure)
        elif not merging or job.host_id == worktree.host_id:  # or else its folder's host has let its train go on
            self._take_outcome(job, outcome)
        self._notice_loss()

    def give_job_again(self) -> None:
        if self.worktree.job.handing_in:
            self.jobs.hand_in()
        else:
            self._note_unanswered()
            self.jobs.give(self.worktree.job.host_id if self.worktree.state == pb.WORK_STATE_MERGING else "")

    def host_lost(self, host_id: str, why: str) -> None:
        """What it had delivered can still be checked and merged, unless it is the host that merges."""
        worktree = self.worktree
        if worktree.away_host_id == host_id:
            worktree.away_host_id = ""
        if worktree.job.host_id != host_id or worktree.state == pb.WORK_STATE_LANDING:
            return
        needed = not worktree.job.handing_in
        worktree.job.handing_in = False
        self.jobs.cancel()
        if needed:
            self._fail(pb.WORK_STATE_FAILED if worktree.state == pb.WORK_STATE_PREPARING else pb.WORK_STATE_OPEN, why)

    def host_removed(self, host_id: str, why: str) -> None:
        """One that was only revoked may return, and finish a landing."""
        worktree = self.worktree
        if worktree.state == pb.WORK_STATE_LANDING and worktree.job.host_id == host_id:
            self.landing_lost(why)

    @property
    def _folder_host_id(self) -> str:
        return self.worktree.away_host_id or other_host_id(self.worktree)

    def _start(self, state: pb.WorkState.ValueType, host_id: str) -> None:
        self.worktree.away_host_id = host_id or self.worktree.away_host_id
        self._enter(state)
        self.jobs.give()

    def _include(self, paths: Sequence[str]) -> None:
        worktree = self.worktree
        offered = {each.path.rstrip("/"): each.path for each in worktree.verification.left_out if each.includable}
        if unknown := [path for path in paths if path.rstrip("/") not in offered]:
            raise TrussError(Reason.NOT_FOUND, f"{unknown[0][:200]} is not among the paths that were left out.")
        if not commits_for_it(worktree):
            why = f"It is in your own checkout. Commit it on {worktree.branch} yourself."
            raise TrussError(Reason.MOVE_REFUSED, why)
        worktree.included[:] = dict.fromkeys([*worktree.included, *(offered[path.rstrip("/")] for path in paths)])
        if len(worktree.included) > _MOST_INCLUDED:
            why = f"At most {_MOST_INCLUDED} paths can be included. Commit these yourself."
            raise TrussError(Reason.TOO_LARGE, why)

    def _push_ended(self, job: PendingJob, outcome: JobOutcome) -> None:
        if outcome.cause not in _OUTDATING:
            self._pushed(outcome)
        elif self.worktree.asked.was_ready:
            self.outdated(job.host_id, outcome.cause, f"Not pushed. {outcome.failure}")
        else:
            self._enter(pb.WORK_STATE_OPEN, f"Not pushed. {outcome.failure}")
        self.worktree.ClearField("asked")

    def _take_outcome(self, job: PendingJob, outcome: JobOutcome) -> None:
        worktree = self.worktree
        if worktree.state != pb.WORK_STATE_LANDING and (outcome.project_checks or not outcome.failure):
            worktree.project_checks[:] = outcome.project_checks
        worktree.fork_point = outcome.fork_point or worktree.fork_point
        if outcome.HasField("review"):
            notes, review = worktree.opinion_notes, outcome.review
            notes.reviewer, notes.most_rounds = review.reviewer, review.rounds
            notes.seconds, notes.setup = review.seconds, review.setup
        stacking.take_outcome(worktree, outcome)
        match worktree.state:
            case pb.WORK_STATE_PREPARING:
                self._prepared(outcome)
            case pb.WORK_STATE_SYNCING:
                self._synced(outcome)
            case pb.WORK_STATE_MERGING:
                self._not_built(outcome)
            case pb.WORK_STATE_LANDING:
                self._landed(outcome)
            case _:
                self._verified(job, outcome)

    def _prepared(self, outcome: JobOutcome) -> None:
        """A chat goes on in a folder whose set-up failed, so that its agent can mend that."""
        worktree = self.worktree
        if outcome.failure and (worktree.card.leased or worktree.card.outside or not outcome.folder):
            self._fail(pb.WORK_STATE_FAILED, outcome.failure)
            return
        if worktree.merged_commit:
            worktree.ClearField("verification")
        self._forget_ended_pull()
        worktree.ClearField("asked")
        worktree.folder = outcome.folder
        worktree.folder_gone = False
        worktree.kept = worktree.merged_commit = worktree.merged_in = ""
        if outcome.failure:
            self._fail(pb.WORK_STATE_OPEN, outcome.failure, link.CAUSE_REJECTED)
        else:
            self._enter(pb.WORK_STATE_OPEN, " ".join(outcome.warnings))

    def _synced(self, outcome: JobOutcome) -> None:
        worktree = self.worktree
        was_ready = worktree.asked.was_ready and not worktree.agent_busy
        then_check = worktree.asked.then_check and not worktree.agent_busy
        has_new_base = then_check and worktree.fork_point != worktree.verification.base
        worktree.ClearField("asked")
        if not outcome.failure:
            worktree.tip = outcome.commit
            worktree.known_head = worktree.pull.head_commit
        if outcome.failure:
            state = pb.WORK_STATE_READY if was_ready else pb.WORK_STATE_OPEN
            self._fail(state, outcome.failure, outcome.cause, outcome.paths)
            worktree.failure.conflicts_with = outcome.conflicts_with
        elif was_ready and outcome.commit == worktree.verification.commit and not has_new_base:
            self._enter(pb.WORK_STATE_READY, gate.caveats(worktree.verification))
        elif then_check or (was_ready and worktree.HasField("card")):
            self.check()
        else:
            self._enter(pb.WORK_STATE_OPEN, " ".join(outcome.warnings))

    def _verified(self, job: PendingJob, outcome: JobOutcome) -> None:
        worktree = self.worktree
        worktree.verification.CopyFrom(gate.verification_of(worktree, job, outcome))
        worktree.verification.time.FromDatetime(self.now)
        worktree.retries = outcome.retries
        if outcome.commit:
            worktree.tip = outcome.commit
            worktree.remote, worktree.forge_name = outcome.remote, outcome.forge_name
        self._note_head()
        if worktree.state != pb.WORK_STATE_CHECKING:
            return
        if worktree.verification.failure:
            self._fail(pb.WORK_STATE_OPEN, worktree.verification.failure, outcome.cause)
        else:
            self._enter(pb.WORK_STATE_READY, gate.caveats(worktree.verification))

    def _notice_loss(self) -> None:
        """A card needs no such step, since each of its runs prepares it."""
        worktree = self.worktree
        if worktree.folder_gone and worktree.state in AT_REST and not worktree.HasField("card"):
            self.jobs.cancel()
            why = (
                f"Its folder was removed. The next prompt brings it back, with what is committed on {worktree.branch}."
            )
            self._fail(pb.WORK_STATE_FAILED, why)
