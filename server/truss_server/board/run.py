"""The rules of one run, as a state machine: a dispatch, its lease, and its agent's turns. It reads no clock and
touches nothing: it changes the run, steers the worktree, and lists what is to be done about its chat.

    (awaiting approval) ─► queued ─► preparing ─► running ⇄ verifying ─► over        any ─► over
                                                     ⇅
                                                rate-limited

A method that returns a sentence has found why the card is to be blocked.
"""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from truss_api.v1 import task_pb2, turn_pb2, work_pb2
from truss_api.v1.session_pb2 import Session
from truss_api.v1.task_pb2 import BoardLimits, Dispatch, Lease
from truss_server.board import card_pb2 as pb
from truss_server.board import handoff
from truss_server.board.card_pb2 import Run
from truss_server.core.names import one_line
from truss_server.work.machine import WorktreeMachine
from truss_server.work.stacking import is_stacked
from truss_server.work.steps import REASON_CHARACTERS
from truss_server.work.worktree_pb2 import Asked

MOST_RESUMES = 5
FIRST_BACKOFF = timedelta(minutes=1)
WAITING = {pb.RUN_STATE_AWAITING_APPROVAL, pb.RUN_STATE_QUEUED}
LEASED = {pb.RUN_STATE_PREPARING, pb.RUN_STATE_RUNNING, pb.RUN_STATE_RATE_LIMITED, pb.RUN_STATE_VERIFYING}


class Prompt(NamedTuple):
    """For the lease's chat. If it has none, a new one is made, and told the card instead."""

    # Empty is what the reviewer said.
    text: str = ""
    # What a new chat is told before the card.
    preface: str = ""


class EndSession(NamedTuple):
    session_id: str


class RunMachine:
    def __init__(self, run: Run, work: WorktreeMachine) -> None:
        self.run = run
        self.effects: list[Prompt | EndSession] = []
        self._work = work
        self._now = work.now

    @property
    def leased(self) -> bool:
        return self.run.state in LEASED

    def queue(self, dispatch: Dispatch, *, critical: bool) -> None:
        self.run.dispatch.CopyFrom(dispatch)
        self.run.dispatch.approver = ""
        self.run.dispatch.time.FromDatetime(self._now)
        if critical:
            self._enter(pb.RUN_STATE_AWAITING_APPROVAL, "A critical card needs your approval at each dispatch.")
        else:
            self._enter(pb.RUN_STATE_QUEUED)

    def approve(self, approver: str) -> None:
        self.run.dispatch.approver = approver
        self._enter(pb.RUN_STATE_QUEUED)

    def start(self, host_id: str) -> None:
        last, dispatch = self.run.lease, self.run.dispatch
        goes_on = dispatch.rework and last.host_id == host_id
        self._take_lease(host_id, last.session_id if goes_on else "")
        self._work.prepare(Asked(merge_target=dispatch.merge_target))

    def adopt(self, chat: Session) -> None:
        """Makes a person's chat the one that the next lease goes on in."""
        dispatch = self.run.dispatch
        if chat.harness != dispatch.harness:
            dispatch.harness, dispatch.model = chat.harness, chat.model
        dispatch.approval_mode = dispatch.approval_mode or chat.approval_mode
        dispatch.sandbox = chat.chosen_sandbox
        dispatch.workspace = self._work.worktree.workspace or task_pb2.WORKSPACE_WORKTREE
        dispatch.host_id = self.run.lease.host_id = chat.host_id
        self.run.lease.session_id = chat.id

    def start_in(self, chat: Session) -> None:
        """A person has set that chat to work. That is theirs to do, whatever the caps."""
        self.adopt(chat)
        self._take_lease(chat.host_id, chat.id)
        self.go_on(reason="Its chat was prompted, so it will be checked again.")

    def go_on(self, prompt: Prompt | None = None, reason: str = "") -> None:
        self._work.reopen()
        self.run.lease.state = task_pb2.LEASE_STATE_RUNNING
        self.run.lease.ClearField("resume_time")
        self.run.agent_busy = True
        self._enter(pb.RUN_STATE_RUNNING, reason)
        if prompt:
            self.effects.append(prompt)

    def started(self, chat: Session) -> None:
        """That chat was made for its lease."""
        terms = self._work.worktree.card
        self.run.lease.session_id = terms.session_id = chat.id
        terms.run_session_ids.append(chat.id)

    def checks_called_off(self) -> None:
        if self._work.worktree.agent_busy:
            self.go_on(reason="Another chat is at work in its folder. Its checks follow.")
            self.run.lease.seen_turn -= 1
        else:
            self.go_on(reason="Its checks were called off. Prompt it again, or run them.")
        self.run.agent_busy = False

    def await_checks(self) -> None:
        self.run.lease.state = task_pb2.LEASE_STATE_VERIFYING
        self._enter(pb.RUN_STATE_VERIFYING)

    def retry(self) -> bool:
        """Hands a rejection back to the agent, if it has a try left."""
        lease, worktree = self.run.lease, self._work.worktree
        if worktree.failure.kind != work_pb2.WorkFailure.KIND_REJECTED or lease.retries >= worktree.retries:
            return False
        lease.retries += 1
        self.renew()
        text = worktree.failure.text
        self.go_on(Prompt(handoff.rejected(text)), f"Retry {lease.retries} of {worktree.retries}. {text}")
        return True

    def end(self, ending: task_pb2.LeaseState.ValueType) -> None:
        run, lease = self.run, self.run.lease
        if self.leased:
            run.work_seconds += (self._now - lease.create_time.ToDatetime(UTC)).total_seconds()
            if lease.session_id:
                self.effects.append(EndSession(lease.session_id))
        worked = self.leased and run.state != pb.RUN_STATE_PREPARING
        if self.leased or lease.state == task_pb2.LEASE_STATE_READY_FOR_REVIEW:
            lease.state = ending
            lease.stale = False
        run.agent_busy = False
        run.open_approvals = 0
        self._enter(pb.RUN_STATE_UNSPECIFIED)
        if worked and self._work.worktree.on_runner and self._work.worktree.away_host_id:
            self._work.jobs.hand_in()  # a runner's disk goes with it

    def held(self, why: str) -> None:
        """`why` a budget holds its chat, or nothing."""
        if why or self.run.lease.held:
            self.run.reason = why
        self.run.lease.held = bool(why)

    def agent_is(self, *, busy: bool, last_turn: turn_pb2.Turn | None, refused: bool, reset: datetime | None) -> str:
        """`refused` says that its last model call met a rate limit, and `reset` when its provider lifts that."""
        run = self.run
        run.agent_busy = busy
        if run.state == pb.RUN_STATE_PREPARING:
            return ""
        if busy and run.state != pb.RUN_STATE_RUNNING:  # a person has prompted it
            self.go_on()
        if busy or self._work.worktree.agent_busy or not last_turn or last_turn.number <= run.lease.seen_turn:
            return ""
        run.lease.seen_turn = last_turn.number
        cause = last_turn.error.partition("\n")[0]
        if last_turn.state == turn_pb2.TURN_STATE_CANCELLED:
            run.reason = "Its turn was stopped. Prompt it again, or run the checks."
        elif refused or last_turn.failure == turn_pb2.FAILURE_RATE_LIMITED:
            return self._rate_limited(reset)
        elif last_turn.state == turn_pb2.TURN_STATE_INTERRUPTED:
            return self._resume_after(timedelta(), f"Its turn was interrupted: {cause}")
        elif last_turn.state == turn_pb2.TURN_STATE_FAILED:
            return f"Its turn failed: {cause}"
        else:
            self._work.check()
        return ""

    def rewound(self, last_turn: turn_pb2.Turn | None, *, prompted: bool) -> None:
        self.run.lease.seen_turn = last_turn.number if last_turn else 0
        self.run.reason = "" if prompted else "Its chat was stopped to be rewound. Prompt it again, or run the checks."

    def renew(self, *, after_absence: bool = False) -> None:
        lease = self.run.lease
        if not self.leased:
            return
        if not after_absence:
            lease.agent_seconds = self._agent_seconds
        lease.renew_time.FromDatetime(self._now)
        lease.stale = False

    def expiry(self, limits: BoardLimits) -> str:
        """Marks a lease that has not been renewed as stale, and says so once it has expired."""
        life = timedelta(seconds=limits.lease_seconds)
        silence = self._now - self.run.lease.renew_time.ToDatetime(UTC)
        self.run.lease.stale = silence > life / 5
        return f"Its lease expired: nothing renewed it for {life.total_seconds():g} s." if silence > life else ""

    def tick(self, limits: BoardLimits) -> str:
        run = self.run
        if self._agent_works and 0 < limits.run_seconds <= self._agent_seconds:
            advice = "Send it back to go on, or raise the limit with `trussctl task limits --run`."
            return f"Its agent has worked for {limits.run_seconds} s, the limit for one run. {advice}"
        if run.state == pb.RUN_STATE_RATE_LIMITED and run.lease.resume_time.ToDatetime(UTC) <= self._now:
            self.go_on(Prompt(handoff.GO_ON))
        return ""

    def needs(self, host_id: str) -> bool:
        if self.leased:
            return self.run.lease.host_id == host_id
        return self.run.state in WAITING and not self.run.dispatch.pool_id and self.run.dispatch.host_id == host_id

    @property
    def _agent_works(self) -> bool:
        run = self.run
        waits = run.open_approvals or run.lease.held
        return run.state == pb.RUN_STATE_RUNNING and run.agent_busy and not waits

    @property
    def _agent_seconds(self) -> float:
        lease = self.run.lease
        since = (self._now - lease.renew_time.ToDatetime(UTC)).total_seconds()
        return lease.agent_seconds + (max(since, 0) if self._agent_works else 0)

    def _take_lease(self, host_id: str, session_id: str) -> None:
        run, worktree = self.run, self._work.worktree
        lease = Lease(state=task_pb2.LEASE_STATE_LEASED, host_id=host_id, session_id=session_id)
        lease.fence = run.lease.fence + 1
        lease.create_time.FromDatetime(self._now)
        lease.renew_time.FromDatetime(self._now)
        run.lease.CopyFrom(lease)
        run.dispatch.host_id = host_id
        if is_stacked(worktree):  # it may have been put there since it was dispatched
            run.dispatch.workspace = task_pb2.WORKSPACE_WORKTREE
        worktree.workspace = run.dispatch.workspace
        worktree.card.outside = False
        self._work.place(host_id, on_runner=bool(run.dispatch.pool_id))
        self._enter(pb.RUN_STATE_PREPARING)

    def _rate_limited(self, reset: datetime | None) -> str:
        run, dispatch = self.run, self.run.dispatch
        if not dispatch.fallback_harness:
            backoff = FIRST_BACKOFF * 2**run.lease.resumes
            wait = reset - self._now if reset and reset > self._now else backoff
            return self._resume_after(wait, "It met a rate limit.")
        why = f"{dispatch.harness} met a rate limit, so {dispatch.fallback_harness} goes on."
        dispatch.harness, dispatch.model = dispatch.fallback_harness, dispatch.fallback_model
        dispatch.fallback_harness = dispatch.fallback_model = ""
        self.effects.append(EndSession(run.lease.session_id))
        run.lease.session_id = ""
        self.go_on(Prompt(preface=handoff.TAKING_OVER), why)
        return ""

    def _resume_after(self, wait: timedelta, why: str) -> str:
        lease = self.run.lease
        if lease.resumes >= MOST_RESUMES:
            return f"{why} It has been resumed {MOST_RESUMES} times."
        lease.resumes += 1
        if wait:
            self._work.reopen()
            lease.resume_time.FromDatetime(self._now + wait)
            self._enter(pb.RUN_STATE_RATE_LIMITED, f"{why} Attempt {lease.resumes} of {MOST_RESUMES} follows.")
        else:
            self.go_on(Prompt(handoff.GO_ON), why)
        return ""

    def _enter(self, state: pb.RunState.ValueType, reason: str = "") -> None:
        run, terms = self.run, self._work.worktree.card
        run.state = state
        run.reason = one_line(reason, REASON_CHARACTERS)
        terms.leased = self.leased
        terms.fence, terms.session_id = run.lease.fence, run.lease.session_id
