"""The rules of one card, as a state machine. It reads no clock and touches nothing: it changes the card, and steers
its run and its worktree.

    backlog, planned, blocked ⇄ started ─► complete, once its worktree is merged
                              ⇄ racing ─► complete, once an attempt is; the other attempts ─► dropped
"""

import copy
from collections.abc import Sequence
from datetime import datetime

from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2, work_pb2
from truss_api.v1.session_pb2 import Session
from truss_api.v1.task_pb2 import BoardLimits, Dispatch, Merge, Task
from truss_server.board import card_pb2 as pb
from truss_server.board import handoff
from truss_server.board.moves import MERGING, UNDER_WAY, refusal, waiting_words
from truss_server.board.run import WAITING, Prompt, RunMachine
from truss_server.board.view import KEPT, OVER, Parts, task_of
from truss_server.core.fields import picked
from truss_server.core.names import one_line
from truss_server.work.blame import waiting
from truss_server.work.machine import WorktreeMachine
from truss_server.work.stacking import is_stacked
from truss_server.work.states import OCCUPIED, ON_ITS_WAY
from truss_server.work.steps import REASON_CHARACTERS

_SET_ASIDE_AS = {
    task_pb2.TASK_ACTION_SHELVE: pb.CARD_STATE_BACKLOG,
    task_pb2.TASK_ACTION_PLAN: pb.CARD_STATE_PLANNED,
    task_pb2.TASK_ACTION_BLOCK: pb.CARD_STATE_BLOCKED,
}
_AFTER_ITS_AGENT = {task_pb2.TASK_STATE_VERIFYING, task_pb2.TASK_STATE_REVIEW, *MERGING}


class CardMachine:
    """Call `follow` after any step, and after any change of the worktree."""

    def __init__(self, parts: Parts, now: datetime) -> None:
        self.parts = parts
        self.before = copy.deepcopy(parts)
        self.card = parts.card
        self.work = WorktreeMachine(parts.worktree, now)
        self.run = RunMachine(parts.run, self.work)
        # Its run has just passed its checks, and was to end in a draft pull request.
        self.is_due_a_draft = False

    @property
    def task(self) -> Task:
        return task_of(self.parts)

    @property
    def column_before(self) -> task_pb2.Column.ValueType:
        return task_of(self.before).column

    def note_transition(self) -> task_pb2.TaskTransition | None:
        """How its state has changed since it was last logged. A new card's first state is no change."""
        task, before = self.task, self.card.logged_state
        if task.state == before:
            return None
        self.card.logged_state = task.state
        self.card.state_time.FromDatetime(self.work.now)
        transition = task_pb2.TaskTransition(before=before, after=task.state, reason=task.reason, lease=task.lease)
        return transition if before else None

    def explain(self, reason: str) -> None:
        """Says why it is where it is, until it moves."""
        reason = one_line(reason, REASON_CHARACTERS)
        if self.card.state != pb.CARD_STATE_STARTED:
            self.card.reason = reason
        elif self.parts.worktree.state in OCCUPIED and self.parts.run.state not in WAITING:
            self.parts.worktree.reason = reason
        else:
            self.parts.run.reason = reason

    # What an operator does.

    def require(self, action: task_pb2.TaskAction.ValueType) -> None:
        if why := refusal(self.task, action):
            raise TrussError(Reason.MOVE_REFUSED, why)

    def set_aside(self, action: task_pb2.TaskAction.ValueType, reason: str = "") -> None:
        self.require(action)
        blocked = action == task_pb2.TASK_ACTION_BLOCK
        self._halt(_SET_ASIDE_AS[action], (reason or "Blocked by hand.") if blocked else "")

    def dispatch(self, dispatch: Dispatch, *, when_ready: bool = False) -> None:
        waits = when_ready and self.card.waiting_for
        self.require(task_pb2.TASK_ACTION_DISPATCH_WHEN_READY if waits else task_pb2.TASK_ACTION_DISPATCH)
        dispatch.workspace = dispatch.workspace or self.task.dispatch.workspace or task_pb2.WORKSPACE_WORKTREE
        self._queue(dispatch)

    def adopt(self, chat: Session, checks: Sequence[str], *, at_work: bool, changed: bool) -> None:
        """For a new card whose worktree is a chat's, and goes on from where that is."""
        worktree = self.parts.worktree
        worktree.card.SetInParent()
        self.card.failures_seen = worktree.failure_count
        self._enter(pb.CARD_STATE_PLANNED)
        self.run.adopt(chat)
        if checks:
            worktree.checks[:] = checks
            self.work.reopen()
        if at_work:
            self.take_over(chat)
        elif worktree.state == work_pb2.WORK_STATE_OPEN and changed and not worktree.agent_busy:
            self.work.check()

    def race(self, attempt_ids: list[str]) -> None:
        self.require(task_pb2.TASK_ACTION_RACE)
        self._halt(pb.CARD_STATE_RACING)
        self.card.race.CopyFrom(task_pb2.Race(attempt_ids=attempt_ids, at_work=len(attempt_ids)))
        self.parts.worktree.ClearField("comparison")

    def approve(self, approver: str) -> None:
        self.require(task_pb2.TASK_ACTION_APPROVE)
        self.run.approve(approver)

    def stop(self) -> None:
        self.require(task_pb2.TASK_ACTION_STOP)
        if self.task.state in (*MERGING, task_pb2.TASK_STATE_REVIEW):
            self.work.stop()
        else:
            self._halt(pb.CARD_STATE_PLANNED)

    def start_external(self, *, worktree: bool) -> None:
        self.require(task_pb2.TASK_ACTION_START_EXTERNAL)
        self._begin_outside(task_pb2.WORKSPACE_WORKTREE if worktree else task_pb2.WORKSPACE_UNSPECIFIED)

    def verify(self, include: Sequence[str] = ()) -> None:
        self.require(task_pb2.TASK_ACTION_VERIFY)
        self.work.check(include)

    def send_back(self, feedback: str, *, merge_target: bool) -> None:
        self.require(task_pb2.TASK_ACTION_SEND_BACK)
        task = self.task
        self.card.feedback = "\n\n".join(filter(None, (feedback, handoff.merging_in(task) if merge_target else "")))
        if task.dispatch.harness:
            task.dispatch.rework = True
            task.dispatch.merge_target = merge_target
            self._queue(task.dispatch)
        else:
            self.work.reopen("It was sent back. Its prompt now has the comments.")
            self._enter(pb.CARD_STATE_STARTED)

    def complete(self, word: Merge, *, revive: bool) -> None:
        if not self.card.merge.elsewhere:  # or else there is nothing left to do
            self.require(task_pb2.TASK_ACTION_COMPLETE)
            self.work.merge(word, revive=revive)

    def halt_for_deletion(self) -> None:
        self.require(task_pb2.TASK_ACTION_DELETE)
        if self.card.state not in OVER:
            self._halt(pb.CARD_STATE_RACING if self.card.state == pb.CARD_STATE_RACING else pb.CARD_STATE_PLANNED)

    # What an agent does. It can reach Review, and no further.

    def check_now(self) -> None:
        self._require_working()
        self.work.check_in_passing()

    def blocked(self, why: str) -> None:
        self._require_working()
        self.block(f"Its agent says: {why}")

    def done(self) -> None:
        self._require_working()
        if not self.run.leased:
            self.work.check()

    # What happens to it.

    def block(self, why: str) -> None:
        """Does nothing without a reason, so that it can be given what a run returns."""
        if why:
            self._halt(pb.CARD_STATE_BLOCKED, why, task_pb2.LEASE_STATE_BLOCKED)

    def prompted(self, chat: Session) -> None:
        """A person has set one of its chats to work while it has no lease."""
        if self.card.logged_state in _AFTER_ITS_AGENT and self.parts.worktree.state != work_pb2.WORK_STATE_PUSHING:
            self.take_over(chat)

    def chat_ended(self) -> None:
        if self.parts.run.state != pb.RUN_STATE_PREPARING:
            self.block("Its chat was closed or deleted.")

    def take_over(self, chat: Session) -> None:
        self.card.ClearField("outside_time")
        self._enter(pb.CARD_STATE_STARTED)
        self.run.start_in(chat)

    def renew(self) -> None:
        self.run.renew()

    def tick(self, limits: BoardLimits) -> None:
        if not self.run.leased:
            return
        if expired := self.run.expiry(limits):
            self._halt(pb.CARD_STATE_BLOCKED, expired)
        else:
            self.block(self.run.tick(limits))

    def host_lost(self, host_id: str, why: str) -> None:
        if self.run.needs(host_id):
            self._halt(pb.CARD_STATE_BLOCKED, why)

    def attempts_are(self, attempts: list[Task]) -> None:
        card, race = self.card, self.card.race
        race.at_work = sum(each.state in UNDER_WAY for each in attempts)
        race.ready = sum(each.column == task_pb2.COLUMN_REVIEW for each in attempts)
        race.asking = sum(each.column == task_pb2.COLUMN_NEEDS_APPROVAL for each in attempts)
        if costs := [each.cost_usd for each in attempts if each.HasField("cost_usd")]:
            card.cost_usd = sum(costs)
        card.reason = f"{race.ready} of {len(attempts)} attempts are ready for review."
        if winner := next((each for each in attempts if each.state == task_pb2.TASK_STATE_COMPLETE), None):
            race.winner_id = winner.id
            self._finish(pb.CARD_STATE_COMPLETE, winner, f"{winner.dispatch.harness} won its race.")

    def drop(self, why: str) -> None:
        if self.parts.worktree.state == work_pb2.WORK_STATE_LANDING:
            raise TrussError(Reason.MOVE_REFUSED, "One of its attempts is landing.")
        self._halt(self.card.state)
        if self.parts.worktree.state:
            self.work.drop()
        self._finish(pb.CARD_STATE_DROPPED, self.task, f"{why} Its branch is kept.")

    def begun_elsewhere(self) -> None:
        """On a harness's own board."""
        self._begin_outside(task_pb2.WORKSPACE_UNSPECIFIED)
        self.card.kanban.claim = task_pb2.CLAIM_THEIRS

    def said_to_be_done(self, by: str) -> None:
        """That is no more than an agent's word: it leads to the checks, if there is anything to check."""
        task = self.task
        if task.state == task_pb2.TASK_STATE_PREPARING or not refusal(task, task_pb2.TASK_ACTION_VERIFY):
            self.work.check()
        else:
            self.block(f"{by} says that it is done, but it has no work to check. Only checks and a person complete it.")

    def follow(self) -> None:
        """Brings the card and its run into step with its worktree."""
        card, worktree = self.card, self.parts.worktree
        if card.state in OVER:
            return
        failed = worktree.failure_count > card.failures_seen and worktree.HasField("failure")
        card.failures_seen = worktree.failure_count
        if worktree.state == work_pb2.WORK_STATE_MERGED and card.state != pb.CARD_STATE_RACING:
            self.run.end(task_pb2.LEASE_STATE_MERGED)
            self._finish(pb.CARD_STATE_COMPLETE, self.task)
            return
        if worktree.state in ON_ITS_WAY:
            self._follow_to_review()
        elif failed:
            self._follow_failure()
        elif card.state == pb.CARD_STATE_STARTED and self.parts.run.state not in WAITING:
            self._follow_at_rest()
        if card.awaits_target:
            self._follow_target()
        worktree.title = card.title
        worktree.card.hold = self._hold()

    def _follow_to_review(self) -> None:
        self._enter(pb.CARD_STATE_STARTED)
        if self.parts.worktree.state != work_pb2.WORK_STATE_CHECKING:
            self.is_due_a_draft |= self.run.leased and self.parts.run.dispatch.draft_pull
            self.run.end(task_pb2.LEASE_STATE_READY_FOR_REVIEW)
            self.card.feedback = ""
            self._release_claim()
        elif self.run.leased:
            self.run.await_checks()

    def _follow_failure(self) -> None:
        worktree = self.parts.worktree
        if self.run.leased and waiting.is_due_a_sync(worktree):  # it keeps its lease, and so its retries
            self.work.sync()
            return
        if worktree.state == work_pb2.WORK_STATE_OPEN:
            retried = self.run.leased and self.run.retry()
            # Work done outside Truss goes back to whoever does it.
            theirs_to_mend = worktree.card.outside and self.card.kanban.claim != task_pb2.CLAIM_THEIRS
            if retried or theirs_to_mend or self.card.state != pb.CARD_STATE_STARTED:
                return
        on_target = waiting.waits_on_target(worktree)
        self.block(waiting.card_words(worktree) if on_target else worktree.failure.text)
        self.card.awaits_target = on_target

    def _follow_target(self) -> None:
        worktree = self.parts.worktree
        if waiting.is_due_a_sync(worktree):
            self.work.sync()
        if worktree.state == work_pb2.WORK_STATE_SYNCING and worktree.asked.then_check:
            self._enter(pb.CARD_STATE_STARTED)

    def _follow_at_rest(self) -> None:
        worktree, run = self.parts.worktree, self.parts.run
        if worktree.state == work_pb2.WORK_STATE_DROPPED:
            self._halt(pb.CARD_STATE_PLANNED)
        elif worktree.state != work_pb2.WORK_STATE_OPEN:
            return
        elif run.state == pb.RUN_STATE_PREPARING:
            self.renew()
            self.run.go_on(Prompt())
        elif run.state == pb.RUN_STATE_VERIFYING:
            self.run.checks_called_off()
        elif not (self.run.leased or worktree.card.outside):
            self.block(worktree.reason or "Its checks were called off.")

    def _hold(self) -> str:
        if self.card.waiting_for:
            return waiting_words(self.card.waiting_for)
        if self.card.state == pb.CARD_STATE_RACING or self.parts.run.state in WAITING:
            return f"Its card is under way. Stop it first with `trussctl task stop {self.card.id[:8]}`."
        return ""

    def _queue(self, dispatch: Dispatch) -> None:
        self._halt(pb.CARD_STATE_STARTED)
        self.card.ClearField("outside_time")
        self.parts.worktree.ClearField("merge")
        self.run.queue(dispatch, critical=self.card.risk == task_pb2.RISK_CRITICAL)

    def _begin_outside(self, workspace: task_pb2.Workspace.ValueType) -> None:
        worktree = self.parts.worktree
        self._halt(pb.CARD_STATE_STARTED)
        self.card.outside_time.FromDatetime(self.work.now)
        worktree.card.outside = True
        worktree.workspace = task_pb2.WORKSPACE_WORKTREE if is_stacked(worktree) else workspace
        self.work.place(worktree.host_id)
        self.work.prepare()

    def _halt(
        self,
        state: pb.CardState.ValueType,
        reason: str = "",
        ending: task_pb2.LeaseState.ValueType = task_pb2.LEASE_STATE_REVOKED,
    ) -> None:
        """Stops whatever is under way. A worktree at rest keeps what it has to say."""
        if self.parts.worktree.state != work_pb2.WORK_STATE_OPEN:
            self.work.reopen()
        self.work.jobs.cancel()
        self.run.end(ending)
        self._release_claim()
        self._enter(state, reason)

    def _finish(self, state: pb.CardState.ValueType, result: Task, reason: str = "") -> None:
        """Keeps the result, and lets go of the worktree."""
        self.card.MergeFrom(pb.Card(**picked(result, KEPT)))
        self._enter(state, reason)
        self.work.leave_card()

    def _release_claim(self) -> None:
        if self.card.kanban.claim:  # or else the card would gain an empty `kanban`
            self.card.kanban.claim = task_pb2.CLAIM_UNSPECIFIED

    def _require_working(self) -> None:
        if self.task.state not in (task_pb2.TASK_STATE_RUNNING, task_pb2.TASK_STATE_EXTERNAL):
            raise TrussError(Reason.MOVE_REFUSED, "The card is not being worked on just now.")

    def _enter(self, state: pb.CardState.ValueType, reason: str = "") -> None:
        self.card.state = state
        self.card.awaits_target = False
        self.card.reason = one_line(reason, REASON_CHARACTERS)
