"""The rules of one card, as a state machine. It reads no clock and touches nothing: it changes the card, and lists
what is to be done about that.

    backlog, planned, blocked ─► (awaiting approval) ─► queued ─► preparing ─► running ⇄ rate-limited
                             └─► preparing ─► external ⇄ verifying ⇄ running
    verifying ─► review ─► merge queued ─► merging ─► landing ─► complete
    until it lands, a prompt leads back to running, and an edit or a rewritten target to verifying
    backlog, planned, blocked ─► racing ─► complete, when an attempt is; the other attempts ─► dropped
"""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import turn_pb2
from truss_api.v1.session_pb2 import Session
from truss_api.v1.task_pb2 import Task
from truss_link import job_pb2 as jobs
from truss_link.job_pb2 import Job, JobOutcome
from truss_server.board import handoff
from truss_server.board.moves import IDLE, MERGING, NOT_BEGUN, SETTLED, UNDER_WAY, refusal
from truss_server.board.steps import EndSession, Prompt, Stepper

MOST_RESUMES = 5
MOST_REBUILDS = 3
FIRST_BACKOFF = timedelta(minutes=1)

_MOST_INCLUDED = 1000
_MOST_CONFLICTS = 100
_OUTDATING = (jobs.CAUSE_BRANCH_MOVED, jobs.CAUSE_EDITED)
_VERIFIED_FACTS = (
    *("commit", "base", "checks", "pristine", "file_count", "added", "removed"),
    *("left_out", "left_out_count", "warnings", "revives"),
)


class Machine(Stepper):
    # What an operator does.

    def require(self, action: pb.TaskAction.ValueType) -> None:
        if why := refusal(self.task, action):
            raise TrussError(Reason.MOVE_REFUSED, why)

    def set_aside(self, action: pb.TaskAction.ValueType, reason: str = "") -> None:
        self.require(action)
        self._halt(pb.LEASE_STATE_REVOKED)
        if action == pb.TASK_ACTION_BLOCK:
            self._enter(pb.TASK_STATE_BLOCKED, reason or "Blocked by hand.")
        else:
            self._enter(pb.TASK_STATE_BACKLOG if action == pb.TASK_ACTION_SHELVE else pb.TASK_STATE_PLANNED)

    def dispatch(self, dispatch: pb.Dispatch, *, when_ready: bool = False) -> None:
        self.require(
            pb.TASK_ACTION_DISPATCH_WHEN_READY if when_ready and self.task.waiting_for else pb.TASK_ACTION_DISPATCH
        )
        kept = self.task.dispatch.workspace
        dispatch.workspace = dispatch.workspace or kept or pb.WORKSPACE_WORKTREE
        self._queue(dispatch)

    def race(self, attempt_ids: list[str]) -> None:
        self.require(pb.TASK_ACTION_RACE)
        self._halt(pb.LEASE_STATE_REVOKED)
        self.task.race.CopyFrom(pb.Race(attempt_ids=attempt_ids, at_work=len(attempt_ids)))
        self._enter(pb.TASK_STATE_RACING)

    def approve(self, approver: str) -> None:
        self.require(pb.TASK_ACTION_APPROVE)
        self.task.dispatch.approver = approver
        self._enter(pb.TASK_STATE_QUEUED)

    def stop(self) -> None:
        self.require(pb.TASK_ACTION_STOP)
        if self.task.state in MERGING:
            self._cancel_job()
            self._not_merged("The merge was called off.")
        else:
            self.set_aside(pb.TASK_ACTION_PLAN)

    def start_external(self, *, worktree: bool) -> None:
        self.require(pb.TASK_ACTION_START_EXTERNAL)
        self._begin_external(pb.WORKSPACE_WORKTREE if worktree else pb.WORKSPACE_UNSPECIFIED)

    def verify(self, include: Sequence[str] = ()) -> None:
        self.require(pb.TASK_ACTION_VERIFY)
        if include:
            self._include(include)
        self._verify()

    def send_back(self, feedback: str, *, merge_target: bool) -> None:
        self.require(pb.TASK_ACTION_SEND_BACK)
        task = self.task
        task.feedback = "\n\n".join(filter(None, (feedback, handoff.merging_in(task) if merge_target else "")))
        if task.dispatch.harness:
            again = pb.Dispatch()
            again.CopyFrom(task.dispatch)
            again.rework, again.merge_target = True, merge_target
            self._queue(again)
        else:
            self._enter(pb.TASK_STATE_EXTERNAL, "It was sent back. Its prompt now has the comments.")

    def complete(self, operator: str, commit: str, *, no_checks: bool, revive: bool) -> None:
        self.require(pb.TASK_ACTION_COMPLETE)
        checked = self.task.verification
        if len(commit) < 7:
            raise TrussError(Reason.INVALID, "Name the commit that you reviewed, by its first 7 digits or more.")
        if not checked.commit.startswith(commit.lower()):
            why = f"The commit that is ready is {checked.commit[:12]}, not {commit[:12]}. Review it again."
            raise TrussError(Reason.BRANCH_MOVED, why)
        if checked.revives and not revive:
            advice = "Take that out of its branch, or review it again and merge it with --revive."
            raise TrussError(Reason.BRANCH_MOVED, f"It would bring back what {self.task.target} has dropped. {advice}")
        if not checked.checks and not no_checks:
            why = "This card has no checks, so nothing is proved. Add one, or merge it with --no-checks."
            raise TrussError(Reason.NO_CHECKS, why)
        self.task.merge.CopyFrom(pb.Merge(operator=operator, reviewed_commit=checked.commit, no_checks=no_checks))
        self.task.merge.time.FromDatetime(self.now)
        self._enter(pb.TASK_STATE_MERGE_QUEUED)

    def redefined(self) -> None:
        """Its checks or its target are new, so what was proved no longer counts."""
        if self.task.state == pb.TASK_STATE_REVIEW:
            self._verify()
        else:
            self._cancel_job()

    def delete(self) -> None:
        self.require(pb.TASK_ACTION_DELETE)
        self._halt(pb.LEASE_STATE_REVOKED)
        if self.task.job_count:
            self._tidy_away()
            self._tidy(self.task.host_id)

    # What an agent does. It can reach Review, and no further.

    def check_now(self) -> None:
        self._require_working()
        self.give_job()

    def blocked(self, why: str) -> None:
        self._require_working()
        self._block(f"Its agent says: {why}")

    def done(self) -> None:
        self._require_working()
        if self.task.state == pb.TASK_STATE_EXTERNAL:
            self._verify()

    # What the board does when there is room.

    def lease(self, host_id: str) -> None:
        last = self.task.lease
        goes_on = self.task.dispatch.rework and last.host_id == host_id
        self._take_lease(host_id, last.session_id if goes_on else "")
        self._enter(pb.TASK_STATE_PREPARING)
        self.give_job()

    def begin_merge(self, first_ask: str = "") -> None:
        """`first_ask` is another host that has its worktree, and is there to say whether that was edited."""
        self._enter(pb.TASK_STATE_MERGING)
        self._give(Job(build_merge=Job.BuildMerge(reviewed=self.task.verification)), first_ask)

    def give_job(self) -> None:
        """The one that its state calls for, afresh."""
        task = self.task
        match task.state:
            case _ if task.job.handing_in and task.state in NOT_BEGUN | SETTLED:
                self._hand_in()
            case pb.TASK_STATE_PREPARING:
                self._give(Job(prepare=Job.Prepare(merge_target=task.dispatch.merge_target)))
            case pb.TASK_STATE_MERGING:
                self._give(Job(build_merge=Job.BuildMerge(reviewed=task.verification)))
            case pb.TASK_STATE_LANDING:
                self._give(Job(land=Job.Land(onto=task.merge.onto, commit=task.merge.commit)))
            case _:
                self._give(Job(verify=self._verify_job()))

    # What happens to it.

    def proved(self, evidence: pb.Evidence) -> None:
        job = self.task.job
        self.task.evidence_count += 1
        if evidence.commit != job.commit:
            job.commit = evidence.commit
            del job.passed[:]
        if evidence.passed and evidence.kind != pb.EVIDENCE_KIND_SETUP:
            job.passed.append(evidence.command)

    def job_waits(self, words: str) -> None:
        self._enter(self.task.state, words)

    def outdated(self, host_id: str, cause: jobs.Cause.ValueType, why: str) -> None:
        """What was checked is no longer all that there is, on this host."""
        task = self.task
        task.fork_point = task.fork_point or task.verification.base  # 0.1.0 kept none
        if cause == jobs.CAUSE_EDITED and not self._commits_for_it:
            self._hand_back(f"{why} Commit or remove that, and run the checks.")
            return
        task.away_host_id = "" if host_id == task.host_id else host_id
        self._enter(pb.TASK_STATE_VERIFYING, why)
        verify = self._verify_job()
        verify.after_edit = cause == jobs.CAUSE_EDITED
        self._give(Job(verify=verify))

    def prompted(self, session: Session) -> None:
        """A person has set one of its chats to work while it has no lease. That is theirs to do, whatever the caps."""
        task = self.task
        if task.state not in MERGING | {pb.TASK_STATE_REVIEW, pb.TASK_STATE_VERIFYING}:
            return
        self._cancel_job()
        self._enter(pb.TASK_STATE_RUNNING)
        task.ClearField("merge")
        if session.harness != task.dispatch.harness:
            task.dispatch.harness, task.dispatch.model = session.harness, session.model
        task.dispatch.workspace = task.dispatch.workspace or pb.WORKSPACE_WORKTREE
        self._take_lease(session.host_id, session.id)
        self._run(reason="Its chat was prompted, so it will be checked again.")

    def held(self, why: str) -> None:
        """`why` a budget holds its session, or nothing."""
        if why or self.task.lease.held:
            self.task.reason = why
        self.task.lease.held = bool(why)

    def job_ended(self, outcome: JobOutcome) -> None:
        task, job = self.task, pb.PendingJob()
        job.CopyFrom(task.job)
        task.ClearField("job")
        if job.handing_in:
            if outcome.failure and task.state in NOT_BEGUN:
                self._block(f"Its runner could not hand in its work. {outcome.failure}")
            return
        if task.state == pb.TASK_STATE_MERGING and outcome.cause in _OUTDATING:
            task.merge.failure = outcome.failure
            self.outdated(job.host_id, outcome.cause, outcome.failure)
            return
        if task.state == pb.TASK_STATE_MERGING and job.host_id != task.host_id:
            self.give_job()
            return
        if task.state != pb.TASK_STATE_LANDING and (outcome.project_checks or not outcome.failure):
            task.project_checks[:] = outcome.project_checks
        task.fork_point = outcome.fork_point or task.fork_point
        match task.state:
            case pb.TASK_STATE_PREPARING:
                self._prepared(outcome)
            case pb.TASK_STATE_MERGING:
                self._built(job, outcome)
            case pb.TASK_STATE_LANDING:
                self._landed(outcome)
            case _:
                self._verified(job, outcome)

    def agent_is(
        self, *, busy: bool, last_turn: turn_pb2.Turn | None, refused: bool, reset: datetime | None = None
    ) -> None:
        """`refused` says that its last model call met a rate limit, and `reset` when its provider lifts that."""
        task = self.task
        task.agent_busy = busy
        if not self.leased or task.state == pb.TASK_STATE_PREPARING:
            return
        if busy and task.state != pb.TASK_STATE_RUNNING:  # a person has prompted it
            self._cancel_job()
            self._run()
        if busy or not last_turn or last_turn.number <= task.lease.seen_turn:
            return
        task.lease.seen_turn = last_turn.number
        cause = last_turn.error.partition("\n")[0]
        if last_turn.state == turn_pb2.TURN_STATE_CANCELLED:
            task.reason = "Its turn was stopped. Prompt it again, or run the checks."
        elif refused or last_turn.failure == turn_pb2.FAILURE_RATE_LIMITED:
            self._rate_limited(reset)
        elif last_turn.state == turn_pb2.TURN_STATE_INTERRUPTED:
            self._resume_after(timedelta(), f"Its turn was interrupted: {cause}")
        elif last_turn.state == turn_pb2.TURN_STATE_FAILED:
            self._block(f"Its turn failed: {cause}")
        else:
            self._verify()

    def attempts_are(self, attempts: list[Task]) -> None:
        task, race = self.task, self.task.race
        race.at_work = sum(each.state in UNDER_WAY for each in attempts)
        race.ready = sum(each.column == pb.COLUMN_REVIEW for each in attempts)
        race.asking = sum(each.column == pb.COLUMN_NEEDS_APPROVAL for each in attempts)
        if costs := [each.cost_usd for each in attempts if each.HasField("cost_usd")]:
            task.cost_usd = sum(costs)
        task.reason = f"{race.ready} of {len(attempts)} attempts are ready for review."
        if winner := next((each for each in attempts if each.state == pb.TASK_STATE_COMPLETE), None):
            race.winner_id = winner.id
            task.verification.CopyFrom(winner.verification)
            task.merge.CopyFrom(winner.merge)
            self._enter(pb.TASK_STATE_COMPLETE, f"{winner.dispatch.harness} won its race.")

    def drop(self, why: str) -> None:
        if self.task.state == pb.TASK_STATE_LANDING:
            raise TrussError(Reason.MOVE_REFUSED, "One of its attempts is landing.")
        self._halt(pb.LEASE_STATE_REVOKED)
        self._enter(pb.TASK_STATE_DROPPED, f"{why} Its branch is kept.")
        self._tidy_away()
        if self.task.job_count:
            self._tidy(self.task.host_id, dropped=True)

    def begun_elsewhere(self) -> None:
        """On a harness's own board."""
        self._halt(pb.LEASE_STATE_REVOKED)
        self._begin_external(pb.WORKSPACE_UNSPECIFIED)
        self.task.kanban.claim = pb.CLAIM_THEIRS

    def said_to_be_done(self, by: str) -> None:
        """That is no more than an agent's word: it leads to the checks, if there is anything to check."""
        if self.task.state == pb.TASK_STATE_PREPARING or not refusal(self.task, pb.TASK_ACTION_VERIFY):
            self._verify()
        else:
            self._block(
                f"{by} says that it is done, but it has no work to check. Only checks and a person complete it."
            )

    def session_ended(self) -> None:
        if self.leased and self.task.state != pb.TASK_STATE_PREPARING:
            self._block("Its chat was closed or deleted.")

    def host_lost(self, host_id: str, why: str) -> None:
        """What it had delivered can still be checked and merged, unless it is the host that merges."""
        task = self.task
        waiting = task.state in NOT_BEGUN - IDLE and not task.dispatch.pool_id
        needed = (
            task.job.host_id * (not task.job.handing_in),
            task.lease.host_id * self.leased,
            task.dispatch.host_id * waiting,
        )
        if task.away_host_id == host_id:
            task.away_host_id = ""
        if task.job.host_id == host_id and task.state != pb.TASK_STATE_LANDING:
            task.job.handing_in = False
            self._cancel_job()
        if host_id in needed and task.state not in IDLE | SETTLED:
            self._halt(pb.LEASE_STATE_REVOKED)
            self._enter(pb.TASK_STATE_BLOCKED, why)

    def host_removed(self, host_id: str, why: str) -> None:
        """One that was only revoked may return, and finish a landing."""
        if self.task.state == pb.TASK_STATE_LANDING and self.task.job.host_id == host_id:
            self._block(f"{why} The merge may have landed there: look at {self.task.target}.")

    def renew(self, *, after_absence: bool = False) -> None:
        lease = self.task.lease
        if not self.leased:
            return
        if not after_absence:
            lease.agent_seconds = self._agent_seconds
        lease.renew_time.FromDatetime(self.now)
        lease.stale = False

    def tick(self, limits: pb.BoardLimits) -> None:
        life = timedelta(seconds=limits.lease_seconds)
        lease = self.task.lease
        if not self.leased:
            return
        silence = self.now - lease.renew_time.ToDatetime(UTC)
        lease.stale = silence > life / 5
        if silence > life:
            self._halt(pb.LEASE_STATE_REVOKED)
            self._enter(pb.TASK_STATE_BLOCKED, f"Its lease expired: nothing renewed it for {life.total_seconds():g} s.")
        elif self._agent_works and 0 < limits.run_seconds <= self._agent_seconds:
            advice = "Send it back to go on, or raise the limit with `trussctl task limits --run`."
            self._block(f"Its agent has worked for {limits.run_seconds} s, the limit for one run. {advice}")
        elif self.task.state == pb.TASK_STATE_RATE_LIMITED and lease.resume_time.ToDatetime(UTC) <= self.now:
            self._run(handoff.GO_ON)

    def _include(self, paths: Sequence[str]) -> None:
        task = self.task
        offered = {each.path.rstrip("/"): each.path for each in task.verification.left_out if each.includable}
        if unknown := [path for path in paths if path.rstrip("/") not in offered]:
            raise TrussError(Reason.NOT_FOUND, f"{unknown[0][:200]} is not among the paths that this card left out.")
        if not self._commits_for_it:
            raise TrussError(Reason.MOVE_REFUSED, f"It is in your own checkout. Commit it on {task.branch} yourself.")
        task.included[:] = dict.fromkeys([*task.included, *(offered[path.rstrip("/")] for path in paths)])
        if len(task.included) > _MOST_INCLUDED:
            raise TrussError(
                Reason.TOO_LARGE, f"A card includes at most {_MOST_INCLUDED} paths. Commit these yourself."
            )
        task.away_host_id = task.away_host_id or self.other_host_id

    def _hand_back(self, why: str) -> None:
        """Gives it back to the person, for whom no agent will mend it."""
        if self.task.dispatch.harness or self.task.kanban.claim == pb.CLAIM_THEIRS:
            self._block(why)
        else:
            self._enter(pb.TASK_STATE_EXTERNAL, why)

    def _queue(self, dispatch: pb.Dispatch) -> None:
        self._halt(pb.LEASE_STATE_REVOKED)
        self._set_dispatch(dispatch)
        if self.task.risk == pb.RISK_CRITICAL:
            self._enter(pb.TASK_STATE_AWAITING_APPROVAL, "A critical card needs your approval at each dispatch.")
        else:
            self._enter(pb.TASK_STATE_QUEUED)

    def _begin_external(self, workspace: pb.Workspace.ValueType) -> None:
        self._set_dispatch(pb.Dispatch(host_id=self.task.host_id, workspace=workspace))
        self.task.away_host_id = ""
        self._enter(pb.TASK_STATE_PREPARING)
        self.give_job()

    def _set_dispatch(self, dispatch: pb.Dispatch) -> None:
        dispatch.approver = ""
        dispatch.time.FromDatetime(self.now)
        self.task.dispatch.CopyFrom(dispatch)
        self.task.ClearField("merge")

    def _prepared(self, outcome: JobOutcome) -> None:
        task = self.task
        if outcome.failure:
            self._block(outcome.failure)
            return
        task.folder = outcome.folder
        if not self.leased:
            self._enter(pb.TASK_STATE_EXTERNAL)
        else:
            self._run(handoff.rework(task) if task.lease.session_id else handoff.brief(task))

    def _run(self, prompt: str = "", reason: str = "") -> None:
        self.task.lease.state = pb.LEASE_STATE_RUNNING
        self.task.lease.ClearField("resume_time")
        self.task.agent_busy = True
        self._enter(pb.TASK_STATE_RUNNING, reason)
        if prompt:
            self.effects.append(Prompt(prompt))

    def _rate_limited(self, reset: datetime | None) -> None:
        task, dispatch = self.task, self.task.dispatch
        if not dispatch.fallback_harness:
            backoff = FIRST_BACKOFF * 2**task.lease.resumes
            self._resume_after(reset - self.now if reset and reset > self.now else backoff, "It met a rate limit.")
            return
        why = f"{dispatch.harness} met a rate limit, so {dispatch.fallback_harness} goes on."
        dispatch.harness, dispatch.model = dispatch.fallback_harness, dispatch.fallback_model
        dispatch.fallback_harness = dispatch.fallback_model = ""
        self.effects.append(EndSession(task.lease.session_id))
        task.lease.session_id = ""
        self._run(handoff.TAKING_OVER, why)

    def _resume_after(self, wait: timedelta, why: str) -> None:
        lease = self.task.lease
        if lease.resumes >= MOST_RESUMES:
            self._block(f"{why} It has been resumed {MOST_RESUMES} times.")
            return
        lease.resumes += 1
        self._cancel_job()
        if wait:
            lease.resume_time.FromDatetime(self.now + wait)
            self._enter(pb.TASK_STATE_RATE_LIMITED, f"{why} Attempt {lease.resumes} of {MOST_RESUMES} follows.")
        else:
            self._run(handoff.GO_ON, why)

    def _verify(self) -> None:
        if self.leased:
            self.task.lease.state = pb.LEASE_STATE_VERIFYING
        self._enter(pb.TASK_STATE_VERIFYING)
        self.give_job()

    def _verified(self, job: pb.PendingJob, outcome: JobOutcome) -> None:
        task = self.task
        failure = outcome.failure or self._unproved(job, outcome)
        facts = {name: getattr(outcome, name) for name in _VERIFIED_FACTS}
        task.verification.CopyFrom(pb.Verification(failure=failure, job_id=job.id, **facts))
        task.verification.time.FromDatetime(self.now)
        if task.state != pb.TASK_STATE_VERIFYING:  # its agent asked, and goes on
            return
        if not failure:
            if self.leased:
                self._halt(pb.LEASE_STATE_READY_FOR_REVIEW)
            task.feedback = task.away_host_id = ""
            self._release_claim()
            self._enter(pb.TASK_STATE_REVIEW, _caveats(task.verification))
        elif self.leased and outcome.cause == jobs.CAUSE_REJECTED and task.lease.retries < outcome.retries:
            task.lease.retries += 1
            self._run(handoff.rejected(failure), f"Retry {task.lease.retries} of {outcome.retries}. {failure}")
        else:
            self._hand_back(failure)

    def _unproved(self, job: pb.PendingJob, outcome: JobOutcome) -> str:
        """The gate rests on the evidence, not on the node's word that all went well."""
        passed = job.passed if job.commit == outcome.commit else []
        missing = [command for command in self.task.checks or outcome.checks if command not in passed]
        return f"There is no evidence that `{missing[0]}` passed on this commit." if missing else ""

    def _built(self, job: pb.PendingJob, outcome: JobOutcome) -> None:
        task, reviewed = self.task, self.task.verification
        if not job.commit and reviewed.pristine:
            job.commit, job.passed[:] = reviewed.commit, reviewed.checks
        failure = outcome.failure or self._unproved(job, outcome)
        if not (failure or task.checks or outcome.checks or task.merge.no_checks):
            failure = f"{task.target} no longer has any checks. Run them again to review it as it is."
        if failure:
            task.merge.conflicts[:] = outcome.paths[:_MOST_CONFLICTS]
            self._not_merged(failure)
        else:
            task.merge.onto, task.merge.commit = outcome.base, outcome.commit
            self._enter(pb.TASK_STATE_LANDING)
            self.give_job()

    def _landed(self, outcome: JobOutcome) -> None:
        task = self.task
        if outcome.cause == jobs.CAUSE_TARGET_MOVED and task.merge.rebuilds < MOST_REBUILDS:
            task.merge.rebuilds += 1
            self.begin_merge()
        elif outcome.failure:
            self._not_merged(outcome.failure)
        else:
            if task.lease.state == pb.LEASE_STATE_READY_FOR_REVIEW:
                task.lease.state = pb.LEASE_STATE_MERGED
            task.folder = outcome.folder
            self._tidy_away()
            self._enter(pb.TASK_STATE_COMPLETE, outcome.kept and f"Its folder was left as it is, with {outcome.kept}.")

    def _not_merged(self, why: str) -> None:
        merge = self.task.merge
        merge.failure, merge.onto, merge.commit = why, "", ""
        self._enter(pb.TASK_STATE_REVIEW, f"Not merged. {why}")

    def _require_working(self) -> None:
        if self.task.state not in (pb.TASK_STATE_RUNNING, pb.TASK_STATE_EXTERNAL):
            raise TrussError(Reason.MOVE_REFUSED, "The card is not being worked on just now.")


def _caveats(checked: pb.Verification) -> str:
    """What a person should know before they merge it."""
    left_out = [each.path for each in checked.left_out if not each.ignored]
    more = " and more" if left_out[3:] else ""
    sentences = [
        "" if checked.checks else "It has no checks, so nothing is proved.",
        f"Left out: {', '.join(left_out[:3])}{more}." if left_out else "",
        *checked.warnings,
    ]
    return " ".join(filter(None, sentences))
