"""One session on this node: runs its turns in order, and starts and stops its harness as they need."""

import asyncio
import contextlib
import logging
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from operator import methodcaller

from truss_agent.features.checkpoints.checkpoints import Checkpoints
from truss_agent.features.checkpoints.turns import TurnCheckpoints
from truss_agent.features.sessions.briefing import Briefer
from truss_agent.features.sessions.launcher import Launcher
from truss_agent.features.sessions.prompts import Prompts
from truss_agent.features.sessions.reporter import ProcessReporter
from truss_agent.features.sessions.run import HarnessGone, HarnessRun, has_tools
from truss_agent.features.sessions.turns import Turn, TurnLedger
from truss_agent.harnesses.adapter import Adapter, ConversationLost, HarnessError, Prompt
from truss_agent.harnesses.catalog.catalog import Catalog
from truss_agent.harnesses.rows import first_line
from truss_agent.machine.concurrency import Background, any_set
from truss_agent.machine.files.folders import require_unmoved
from truss_agent.machine.spool.events import SessionEvents
from truss_api.errors import TrussError
from truss_api.v1 import item_pb2, project_pb2, turn_pb2
from truss_link.node_pb2 import DeliverAnswer, Event, HarnessStopped, SessionSpec, StartTurn

log = logging.getLogger(__name__)

_WILL_RESUME = "The next prompt starts it again."
_WHY_NOT_NOW = "A restart now would lose its work in the background, or its context. Close the chat to force one."


class Session:
    """`work` is the only task that starts turns and retires processes. The other methods tell it what to do."""

    def __init__(
        self, events: SessionEvents, launcher: Launcher, catalog: Catalog, prompts: Prompts, checkpoints: Checkpoints
    ) -> None:
        self._events = events
        self._launcher = launcher
        self._catalog = catalog
        self._prompts = prompts
        self._news = asyncio.Event()
        self._checkpoints = TurnCheckpoints(checkpoints, events)
        self._turns = TurnLedger(events, self._news.set, self._checkpoints)
        self._briefer = Briefer(events)
        self._queue: deque[Turn] = deque()
        self._run: HarnessRun | None = None
        # It may be newer than the one in a turn that has waited here.
        self._native_id = ""
        self._preparing: asyncio.Task[object] | None = None
        self._steering = asyncio.Lock()
        self._configuring = asyncio.Lock()
        self._background = Background()

    async def work(self) -> None:
        """Returns when it has no turn and no process, without giving way to another task after seeing so."""
        while self._queue or self._run:
            self._news.clear()
            if self._run and self._run.ending.is_set():
                await self._retire(self._run)
            elif self._turns.unprompted or (self._queue and self._queue[0].steering):
                await self._news.wait()
            elif self._queue:
                await self._take(self._queue.popleft())
            elif self._run:
                await self._rest(self._run)

    def submit(self, turn: Turn) -> None:
        if turn.request.steer and (ahead := self._turns.at_work[-1:] or list(self._queue)[:1]):
            turn.steering = True
            self._background.start(self._steer(turn, ahead[0]))
        self._queue.append(turn)
        self._news.set()

    def cancel(self, turn_id: str) -> None:
        turn = next((turn for turn in (*self._turns.at_work, *self._queue) if turn.id == turn_id), None)
        if not turn or turn.cancelled.is_set():
            return
        turn.cancelled.set()
        if not turn.delivered.is_set():
            self._withdraw(turn, turn_pb2.TURN_STATE_CANCELLED)
        elif self._run:
            self._background.start(self._interrupt(turn, self._run))

    def answer(self, delivery: DeliverAnswer) -> None:
        if self._run:
            self._run.reporter.approvals.deliver(delivery.approval_id, delivery.answer)

    def configure(self, settings: Mapping[str, str]) -> None:
        for turn in (*self._turns.at_work, *self._queue):
            turn.request.spec.settings.update(settings)
        if self._run:
            self._background.start(self._configure(self._run, settings))

    async def background_commands(self) -> list[str]:
        """Those that its agent started, and that still run."""
        return await self._run.background_commands() if self._run else []

    def stop(self, cause: str = "") -> None:
        """Ends its turns and its process. With a cause the turns are interrupted, and without one cancelled."""
        for turn in (*self._turns.at_work, *self._queue):
            if not cause:
                turn.cancelled.set()
            if not turn.delivered.is_set():
                self._withdraw(turn, turn_pb2.TURN_STATE_INTERRUPTED, cause)
        if self._run:
            self._run.stop(cause if self._turns.at_work else "")

    def _withdraw(self, turn: Turn, state: turn_pb2.TurnState.ValueType, cause: str = "") -> None:
        """Ends a turn that the harness has not seen, unless it is being steered: then that decides."""
        if turn in self._queue:
            if turn.steering and not cause:
                return
            self._queue.remove(turn)
        elif self._preparing:
            self._preparing.cancel()
        self._turns.end(turn, state, cause)

    async def _take(self, turn: Turn) -> None:
        self._turns.begin(turn)
        state, error = turn_pb2.TURN_STATE_COMPLETED, ""
        kind = turn_pb2.FAILURE_UNSPECIFIED
        try:
            await self._deliver(turn)
        except (HarnessError, TrussError) as failure:
            died = isinstance(failure, HarnessGone) and turn.delivered.is_set()
            state, error = turn_pb2.TURN_STATE_INTERRUPTED if died else turn_pb2.TURN_STATE_FAILED, str(failure)
            if isinstance(failure, HarnessError):
                kind = failure.failure
        except Exception as failure:
            log.exception("A turn failed in the node.")
            state, error = turn_pb2.TURN_STATE_FAILED, f"The node failed: {failure!r}"
        self._turns.end(turn, state, error, failure=kind)
        await self._checkpoints.settle()
        if error and self._run and self._run.life.done():
            await self._retire(self._run, explained=True)

    async def _deliver(self, turn: Turn) -> None:
        preparing = self._preparing = asyncio.create_task(self._prepare(turn))
        await asyncio.wait([preparing])
        self._preparing = None
        if preparing.cancelled():
            return
        run, prompt = preparing.result()

        async def converse(adapter: Adapter) -> None:
            await adapter.prompt(prompt)
            if not run.stopped:  # in this very step, so that what the harness says next falls outside the turn
                self._turns.end(turn, turn_pb2.TURN_STATE_COMPLETED)

        if not turn.ended.is_set():
            turn.delivered.set()
            if run.sandbox.gateway:
                run.sandbox.gateway.keeper.forget_refusals()
            if handoff := turn.request.handoff:
                prompt = replace(prompt, text=f"{handoff}\n\n{prompt.text}")
            prompt = self._briefer.add_to(prompt)
            await run.call(converse)

    async def _prepare(self, turn: Turn) -> tuple[HarnessRun, Prompt]:
        """All that comes before the harness sees the prompt. It is cancelled if the turn is."""
        await turn.recorded.wait()
        require_unmoved(turn.request.spec.project_root)
        prompt = await self._prompts.prepare(self._events.session_id, turn.request)
        await self._briefer.read(turn.request.spec)
        if self._run and self._run.wants_tap != turn.request.spec.tap:
            await self._stop_for_tap(self._run)
        if (running := self._run) and await running.trust.is_outdated(turn.request.spec):
            await self._stop_for_trust(running, turn.request.spec)
        while True:
            if self._run and self._run.ending.is_set():
                await self._retire(self._run)
            run = self._run or await self._resume(turn.request)
            prompt = await self._checkpoints.ready(turn.id, prompt)
            async with self._configuring:  # a switch that was asked for first comes first
                if not (unprompted := self._turns.unprompted):
                    return run, prompt
            await any_set(unprompted.ended, run.ending)

    async def _stop_for_tap(self, run: HarnessRun) -> None:
        """A process is behind the tap, or not, for as long as it lives."""
        if await run.is_dispensable() and not self._turns.unprompted:
            run.stop()
        else:
            title = f"The tap switches when {run.title} next starts"
            self._events.notice(item_pb2.NOTICE_LEVEL_INFO, title, _WHY_NOT_NOW)

    async def _stop_for_trust(self, run: HarnessRun, spec: SessionSpec) -> None:
        """A harness is told what to load as it starts. Trust that was withdrawn cannot wait for a good moment."""
        if spec.trust == project_pb2.TRUST_UNTRUSTED or (await run.is_dispensable() and not self._turns.unprompted):
            run.stop()
        else:
            title = f"The project's trust applies when {run.title} next starts"
            self._events.notice(item_pb2.NOTICE_LEVEL_INFO, title, _WHY_NOT_NOW)

    async def _resume(self, request: StartTurn) -> HarnessRun:
        spec = request.spec
        spec.native_id = self._native_id or spec.native_id
        try:
            return await self._start(spec)
        except ConversationLost as loss:
            assert self._run
            cause = first_line(str(loss))
            title = f"{self._run.title} lost its context, so it is given this chat's transcript. {cause}"
            await self._retire(self._run, explained=True)
        handoff = await self._prompts.read_handoff(self._events.session_id)
        request.handoff = handoff.text
        self._native_id = spec.native_id = spec.fork_native_id = ""
        try:
            return await self._start(spec)
        finally:
            # Once a new conversation stands in for the old, the hub must know, even if this turn goes no further.
            if self._run and self._run.reporter.known.native_id:
                self._events.notice(item_pb2.NOTICE_LEVEL_WARNING, title, handoff.text, handoff.item_id)

    async def _start(self, spec: SessionSpec) -> HarnessRun:
        harness = await self._catalog.available(spec.harness)
        harness = await self._launcher.surroundings.provide(harness, spec, self._events)
        sandbox = await self._launcher.sandboxes.open(harness, spec, self._events.session_id)
        limit = harness.declaration.entry.instruction_limit if has_tools(harness) else 0
        instructions = self._briefer.instructions(spec, limit)
        reporter = self._turns.reporter = ProcessReporter(self._events, self._turns)
        run = self._run = HarnessRun(self._launcher, harness, spec, reporter, sandbox, instructions=instructions)
        run.life.add_done_callback(lambda _: self._news.set())
        try:
            await run.start()
        except asyncio.CancelledError:
            run.stop()
            raise
        return run

    async def _steer(self, turn: Turn, target: Turn) -> None:
        """Joins it to `target`, or leaves it in the queue to run as a turn of its own."""
        joined = False
        try:
            async with self._steering:
                await any_set(turn.recorded, turn.cancelled)
                await any_set(target.delivered, target.ended, turn.cancelled)
                prompt = await self._prompts.prepare(self._events.session_id, turn.request)
                if self._run and not any(e.is_set() for e in (target.ended, target.cancelled, turn.cancelled)):
                    joined = await self._run.call(lambda adapter: adapter.steer(prompt))
        except HarnessError:
            pass  # as a turn of its own it either works or says why not
        finally:
            turn.steering = False
            self._news.set()
        if turn in self._queue and (joined or turn.cancelled.is_set()):
            self._queue.remove(turn)
            self._turns.end(turn, turn_pb2.TURN_STATE_JOINED, joined=target.id if joined else "")

    async def _interrupt(self, turn: Turn, run: HarnessRun) -> None:
        async def ask() -> None:
            with contextlib.suppress(HarnessError):
                await run.call(lambda adapter: self._cancel_then_lapse(adapter, turn, run))

        asking = self._background.start(ask())
        seconds = self._launcher.deadlines.cancel
        if not await any_set(turn.ended, run.ending, timeout=seconds):
            title = f"{run.title} did not stop within {seconds:g} s, so Truss ended its process"
            self._events.notice(item_pb2.NOTICE_LEVEL_WARNING, title, _WILL_RESUME)
            run.stop()
            asking.cancel()

    async def _cancel_then_lapse(self, adapter: Adapter, turn: Turn, run: HarnessRun) -> None:
        """A harness that heard of the lapse first would take it for a refusal, and go on with its turn."""
        if not turn.ended.is_set():
            asyncio.get_running_loop().call_soon(run.reporter.approvals.lapse_turn, turn.id)
            await adapter.cancel()

    async def _configure(self, run: HarnessRun, settings: Mapping[str, str]) -> None:
        async with self._configuring:
            for setting_id, value in settings.items():
                if not await run.ready():
                    return
                try:
                    async with asyncio.timeout(self._launcher.deadlines.start):
                        await run.call(methodcaller("configure", setting_id, value))
                except (HarnessError, TimeoutError) as error:
                    title = f"{run.title} did not switch {setting_id} to {value}"
                    self._events.notice(item_pb2.NOTICE_LEVEL_WARNING, title, str(error) or "It did not answer.")

    async def _rest(self, run: HarnessRun) -> None:
        """Waits for news, and stops a harness that has long been idle."""
        seconds = self._launcher.deadlines.idle
        wait = seconds
        while not await any_set(self._news, timeout=wait):
            if run.silent_seconds >= seconds and await run.is_dispensable() and run.silent_seconds >= seconds:
                if not self._news.is_set() and not self._turns.unprompted:
                    run.stop()
                return
            wait = max(seconds - run.silent_seconds, seconds / 10)

    async def _retire(self, run: HarnessRun, explained: bool = False) -> None:
        """Reports the end of a process."""
        await asyncio.shield(run.life)
        if turn := self._turns.unprompted:
            self._turns.end(turn, turn_pb2.TURN_STATE_INTERRUPTED, run.cause)
        elif run.cause and not explained:
            self._events.notice(item_pb2.NOTICE_LEVEL_WARNING, run.cause, _WILL_RESUME)
        run.reporter.approvals.lapse_all()
        if not run.cause:
            run.reporter.items.close_all(item_pb2.ITEM_STATUS_INTERRUPTED)
        self._native_id = run.reporter.known.native_id or self._native_id
        self._run = self._turns.reporter = None
        self._events.emit(Event(harness_stopped=HarnessStopped()))
