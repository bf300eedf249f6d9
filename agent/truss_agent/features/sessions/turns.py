"""Which of a session's turns are at work, and what happens when one ends."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from truss_agent.features.checkpoints.turns import TurnCheckpoints
from truss_agent.features.sessions.failures import in_plain_words
from truss_agent.features.sessions.reporter import ProcessReporter
from truss_agent.harnesses.adapter import Prompt
from truss_agent.machine.spool.events import SessionEvents
from truss_agent.machine.text import valid_text
from truss_api.credentials import new_id
from truss_api.v1 import item_pb2, turn_pb2
from truss_api.v1.turn_pb2 import FAILURE_UNSPECIFIED, Failure, TurnState
from truss_link.node_pb2 import Event, StartTurn, TurnEnded, TurnMark, TurnStarted


@dataclass(eq=False)
class Turn:
    request: StartTurn
    # Set once its command is on disk. The harness must not see it before.
    recorded: asyncio.Event = field(default_factory=asyncio.Event)
    # Set once the harness is working on it.
    delivered: asyncio.Event = field(default_factory=asyncio.Event)
    cancelled: asyncio.Event = field(default_factory=asyncio.Event)
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    # It is being offered to the running turn.
    steering: bool = False
    # The harness has finished its prompt, and is to get another once its requests are settled or it is restarted.
    paused: bool = False
    # Its prompt is being stopped since its sandbox was narrowed, and not for good.
    broken_off: bool = False
    # Where it begins in the harness's history has been said, or it is too late for that.
    start_marked: bool = False
    # Where its latest prompt's work ends there. The hub is told once no other prompt can follow.
    end_mark: TurnMark | None = None
    # What its request's handoff and asides come to.
    preface: Prompt = field(default_factory=lambda: Prompt(""))

    @property
    def id(self) -> str:
        return self.request.turn_id

    def with_preface(self, prompt: Prompt) -> Prompt:
        """It is given once."""
        request = self.request
        # A handoff leaves out the prompt of the turn that it is for.
        again = request.text if request.handoff and self.paused else ""
        request.handoff = ""
        del request.handoff_attachments[:]
        del request.asides[:]
        text = "\n\n".join(filter(None, [self.preface.text, again, prompt.text]))
        return Prompt(text, [*self.preface.files, *prompt.files])


class TurnLedger:
    """A prompted and an unprompted turn can overlap: a harness may begin one in the breath that ends the other."""

    def __init__(
        self, events: SessionEvents, on_end: Callable[[], None], checkpoints: TurnCheckpoints | None = None
    ) -> None:
        # In the order that they began.
        self.at_work: list[Turn] = []
        self.unprompted: Turn | None = None
        # Of the process that is running, if one is.
        self.reporter: ProcessReporter | None = None
        self._events = events
        self._checkpoints = checkpoints
        self._on_end = on_end

    @property
    def active_id(self) -> str:
        return self.at_work[-1].id if self.at_work else ""

    @property
    def cancelling(self) -> bool:
        return bool(self.at_work) and self.at_work[-1].cancelled.is_set()

    def begin(self, turn: Turn) -> None:
        self.at_work.append(turn)
        self._events.turn_id = turn.id
        if self._checkpoints and not turn.request.spec.HasField("copy"):
            self._checkpoints.begin(turn.id, turn.request.spec.folder)

    def end(
        self,
        turn: Turn,
        state: TurnState.ValueType,
        error: str = "",
        joined: str = "",
        failure: Failure.ValueType = FAILURE_UNSPECIFIED,
    ) -> None:
        """Also for a turn that never began. Only the first call counts."""
        if turn.ended.is_set():
            return
        turn.ended.set()
        if turn.cancelled.is_set() and not joined:
            state, error, failure = turn_pb2.TURN_STATE_CANCELLED, "", FAILURE_UNSPECIFIED
        if turn in self.at_work:
            self.at_work.remove(turn)
            self._events.turn_id = self.active_id or self._events.turn_id
            self._close_work(turn, state)
        if turn is self.unprompted:
            self.unprompted = None
        if turn.end_mark:
            self._events.emit(Event(turn_mark=turn.end_mark))
        error = valid_text(in_plain_words(error))
        ended = TurnEnded(turn_id=turn.id, state=state, error=error, joined_turn_id=joined, failure=failure)
        announce = partial(self._events.emit, Event(turn_ended=ended))
        if self._checkpoints:
            self._checkpoints.end(turn.id, turn.delivered.is_set(), announce)
        else:
            announce()
        self._on_end()

    def mark(self, native_id: str, *, before: str = "", after: str = "") -> None:
        """For the turn that the harness is working on."""
        turn = next((turn for turn in reversed(self.at_work) if turn.delivered.is_set()), None)
        if not turn or not native_id:
            return
        if before and not turn.start_marked:
            turn.start_marked = True
            self._events.emit(Event(turn_mark=TurnMark(turn_id=turn.id, native_id=native_id, before=before)))
        if after:
            turn.end_mark = TurnMark(turn_id=turn.id, native_id=native_id, after=after)

    def begin_unprompted(self) -> None:
        if not self.unprompted:
            turn = self.unprompted = Turn(StartTurn(turn_id=new_id()))
            turn.delivered.set()
            self._events.emit(Event(turn_started=TurnStarted(turn_id=turn.id)))
            self.begin(turn)

    def end_unprompted(self, error: str, failure: Failure.ValueType) -> None:
        if self.unprompted:
            state = turn_pb2.TURN_STATE_FAILED if error else turn_pb2.TURN_STATE_COMPLETED
            self.end(self.unprompted, state, error, failure=failure)

    def _close_work(self, turn: Turn, state: TurnState.ValueType) -> None:
        if not self.reporter:
            return
        self.reporter.approvals.lapse_turn(turn.id)
        if self.reporter.tapped:
            self.reporter.tapped.turn_ended(completed=state == turn_pb2.TURN_STATE_COMPLETED)
        if state == turn_pb2.TURN_STATE_CANCELLED:
            self.reporter.items.close_turn(turn.id, item_pb2.ITEM_STATUS_CANCELLED)
        elif state != turn_pb2.TURN_STATE_INTERRUPTED:  # then HarnessStopped follows, and interrupts them all
            self.reporter.items.close_turn(turn.id, item_pb2.ITEM_STATUS_INTERRUPTED)
