"""One session on this node: runs its turns in order, and starts and stops its harness as they need."""

import asyncio
import contextlib
import copy
import logging
from collections import deque
from collections.abc import Coroutine, Mapping
from operator import methodcaller
from typing import Any

from truss_agent.features.checkpoints.checkpoints import Checkpoints
from truss_agent.features.checkpoints.turns import TurnCheckpoints
from truss_agent.features.sessions.briefing import Briefer
from truss_agent.features.sessions.folder import require_own_folder
from truss_agent.features.sessions.launcher import Launcher
from truss_agent.features.sessions.learning import Learner
from truss_agent.features.sessions.prompts import Prompts, readable_in
from truss_agent.features.sessions.reporter import ProcessReporter
from truss_agent.features.sessions.run import HarnessGone, HarnessRun, has_tools
from truss_agent.features.sessions.sequel import carry_over, sequel_to
from truss_agent.features.sessions.turns import Turn, TurnLedger
from truss_agent.harnesses.adapter import Adapter, ConversationLost, HarnessError, Prompt
from truss_agent.harnesses.catalog.catalog import Catalog
from truss_agent.harnesses.rows import first_line
from truss_agent.machine.concurrency import Background, any_set
from truss_agent.machine.files.folders import require_unmoved
from truss_agent.machine.sandbox.terms import allows_more
from truss_agent.machine.spool.events import SessionEvents
from truss_api.errors import TrussError
from truss_api.v1 import item_pb2, project_pb2, turn_pb2
from truss_link.node_pb2 import DeliverAnswer, Event, HarnessStopped, SessionSpec, StartTurn
from truss_link.terms_pb2 import SandboxTerms

log = logging.getLogger(__name__)

_WILL_RESUME = "The next prompt starts it again."
_WHY_NOT_NOW = "A restart now would lose its work in the background, or its context. Close the chat to force one."
_NARROWED = "Its sandbox was narrowed, so Truss ended its process."

_Prepared = tuple[HarnessRun, Prompt]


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
        self._learner = Learner(launcher.lessons, events)
        self._queue: deque[Turn] = deque()
        self._run: HarnessRun | None = None
        # It may be newer than the one in a turn that has waited here.
        self._native_id = ""
        # The process that the hub last stopped. The next turn says what to resume, as a rewind may have changed that.
        self._dismissed: HarnessRun | None = None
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
        if turn.paused or not turn.delivered.is_set():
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

    def apply_terms(self, terms: SandboxTerms) -> None:
        """A process that may do more than these allow is ended now, and its turn goes on in another."""
        for turn in (*self._turns.at_work, *self._queue):
            turn.request.spec.sandbox.CopyFrom(terms)
        if not (run := self._run):
            return
        if run.sandbox.gateway:
            run.sandbox.gateway.follow(terms.openings)
        if not allows_more(run.terms, terms) or not run.is_ready:  # one that is starting is judged before its prompt
            return
        prompted = (turn for turn in self._turns.at_work if turn is not self._turns.unprompted)
        if working := next((turn for turn in prompted if turn.delivered.is_set() and not turn.paused), None):
            working.broken_off = True
            self._background.start(self._interrupt(working, run, _NARROWED))
        else:
            run.stop(_NARROWED if self._turns.unprompted else "")

    async def background_commands(self) -> list[str]:
        """Those that its agent started, and that still run."""
        return await self._run.background_commands() if self._run else []

    def stop(self, cause: str = "") -> None:
        """Ends its turns and its process. With a cause the turns are interrupted, and without one cancelled."""
        for turn in (*self._turns.at_work, *self._queue):
            if not cause:
                turn.cancelled.set()
            if turn.paused or not turn.delivered.is_set():
                self._withdraw(turn, turn_pb2.TURN_STATE_INTERRUPTED, cause)
        self._native_id, self._dismissed = "", self._run
        if self._run:
            self._run.stop(cause if self._turns.at_work else "")

    @property
    def is_at_work(self) -> bool:
        return bool(self._turns.at_work or self._queue)

    async def stop_if_idle(self) -> None:
        """Ends its process if nothing would be lost."""
        if (run := self._run) and await run.is_dispensable() and not self.is_at_work:
            run.stop()

    def _withdraw(self, turn: Turn, state: turn_pb2.TurnState.ValueType, cause: str = "") -> None:
        """Ends a turn that the harness is not working on, unless it is being steered: then that decides."""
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
        await self._learner.end()
        await self._checkpoints.settle()
        if error and self._run and self._run.life.done():
            await self._retire(self._run, explained=True)

    async def _deliver(self, turn: Turn) -> None:
        """A turn takes more than one prompt if its agent has asked for something, or its sandbox was narrowed."""
        preparation = self._prepare(turn)
        while (prepared := await self._unless_withdrawn(preparation)) and not turn.ended.is_set():
            run, prompt = prepared
            if allows_more(run.terms, turn.request.spec.sandbox):
                run.stop()
                preparation = self._find_run(turn, prompt)
                continue
            await self._converse(turn, run, prompt)
            if turn.ended.is_set() or turn.cancelled.is_set() or not turn.paused:
                return
            preparation = self._prepare_sequel(turn, run)

    async def _unless_withdrawn(self, preparation: Coroutine[Any, Any, _Prepared]) -> _Prepared | None:
        preparing = self._preparing = asyncio.create_task(preparation)
        await asyncio.wait([preparing])
        self._preparing = None
        return None if preparing.cancelled() else preparing.result()

    async def _converse(self, turn: Turn, run: HarnessRun, prompt: Prompt) -> None:
        """One prompt, after which the turn has ended or is paused."""

        async def converse(adapter: Adapter) -> None:
            try:
                await adapter.prompt(prompt)
            finally:
                run.requests.end_prompt()
            if run.stopped:
                return
            if (run.requests.left_over or turn.broken_off) and not turn.cancelled.is_set():
                turn.paused = True
            else:  # in this very step, so that what the harness says next falls outside the turn
                self._turns.end(turn, turn_pb2.TURN_STATE_COMPLETED)

        prompt = self._briefer.add_to(readable_in(run.sandbox, turn.with_preface(prompt)))
        if gateway := run.sandbox.gateway:
            gateway.follow(turn.request.spec.sandbox.openings)
            if not turn.paused:
                gateway.keeper.forget_refusals()
        turn.start_marked, turn.end_mark = turn.delivered.is_set(), None
        turn.delivered.set()
        original, cut = run.take_origin()
        self._turns.mark(original, before=cut)
        turn.paused = turn.broken_off = False
        run.requests.begin_prompt()
        await run.call(converse)

    async def _prepare(self, turn: Turn) -> _Prepared:
        """All that comes before the harness sees the prompt. It is cancelled if the turn is."""
        await turn.recorded.wait()
        require_unmoved(turn.request.spec.project_root)
        if turn.request.spec.HasField("copy"):
            await self._launcher.copies.provide(self._events.session_id, turn.request.spec)
        prompt = await self._prompts.prepare(self._events.session_id, turn.request)
        require_own_folder(turn.request.spec, self._launcher.surroundings.worktrees)
        await self._briefer.read(turn.request.spec, self._launcher.sandboxes.sandboxes.secrets)
        if self._run and self._run.wants_tap != turn.request.spec.tap:  # it is behind the tap, or not, for life
            await self._stop_if_dispensable(self._run, f"The tap switches when {self._run.title} next starts")
        if (running := self._run) and await running.trust.is_outdated(turn.request.spec):
            await self._stop_for_trust(running, turn.request.spec)
        if self._run:
            await self._stop_for_terms(self._run, turn.request.spec.sandbox)
        return await self._find_run(turn, prompt)

    async def _prepare_sequel(self, turn: Turn, run: HarnessRun) -> _Prepared:
        """Waits until the agent's requests are settled, and restarts its harness if its sandbox has changed."""
        if turn.broken_off:
            run.stop()
        prompt = await sequel_to(turn, run)
        if run.requests.needs_restart:
            run.stop()
        carry_over(run.reporter.known, turn.request.spec)
        return await self._find_run(turn, prompt)

    async def _find_run(self, turn: Turn, prompt: Prompt) -> _Prepared:
        """A process that is free to take the prompt, which it starts if need be."""
        while True:
            if self._run and self._run.ending.is_set():
                await self._retire(self._run)
            run = self._run or await self._resume(turn.request)
            await self._learner.begin(turn.id, run.sandbox)
            prompt = await self._checkpoints.ready(turn.id, prompt)
            window = run.reporter.known.context.size
            turn.preface = await self._prompts.preface(self._events.session_id, turn.request, window)
            async with self._configuring:  # a switch that was asked for first comes first
                if not (unprompted := self._turns.unprompted):
                    return run, prompt
            await any_set(unprompted.ended, run.ending)

    async def _stop_for_trust(self, run: HarnessRun, spec: SessionSpec) -> None:
        """A harness is told what to load as it starts. Trust that was withdrawn cannot wait for a good moment."""
        if spec.trust == project_pb2.TRUST_UNTRUSTED:
            run.stop()
        else:
            await self._stop_if_dispensable(run, f"The project's trust applies when {run.title} next starts")

    async def _stop_for_terms(self, run: HarnessRun, terms: SandboxTerms) -> None:
        """A process keeps the sandbox that it starts in. Only one that is wider can wait for a good moment."""
        if allows_more(run.terms, terms) or run.requests.needs_restart:
            run.stop()
        elif allows_more(terms, run.terms):
            await self._stop_if_dispensable(run, f"Its wider sandbox applies when {run.title} next starts")

    async def _stop_if_dispensable(self, run: HarnessRun, otherwise: str) -> None:
        if await run.is_dispensable() and not self._turns.unprompted:
            run.stop()
        else:
            self._events.notice(item_pb2.NOTICE_LEVEL_INFO, otherwise, _WHY_NOT_NOW)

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
        handoff = await self._prompts.renew_handoff(self._events.session_id, request)
        if handoff.shortening:
            title = f"{title.rstrip('.')}. That is shortened: {handoff.shortening}."
        self._native_id = spec.native_id = spec.fork_native_id = spec.fork_cut = ""
        try:
            return await self._start(spec)
        finally:
            # Once a new conversation stands in for the old, the hub must know, even if this turn goes no further.
            if self._run and self._run.reporter.known.native_id:
                self._events.notice(item_pb2.NOTICE_LEVEL_WARNING, title, handoff.text, handoff.item_id)

    async def _start(self, spec: SessionSpec) -> HarnessRun:
        harness = await self._catalog.available(spec.harness)
        if spec.copy.takes_findings and not has_tools(harness):
            raise HarnessError(f"{harness.row.title} runs without Truss's tools, so it could file no finding.")
        harness = await self._launcher.surroundings.provide(harness, spec, self._events)
        require_own_folder(spec, self._launcher.surroundings.worktrees)
        await self._learner.before_start(harness, spec)
        settled = copy.deepcopy(spec)  # the terms may change while the sandbox is made
        sandbox = await self._launcher.sandboxes.open(harness, settled, self._events.session_id)
        limit = harness.declaration.entry.instruction_limit if has_tools(harness) else None
        instructions = self._briefer.instructions(spec, limit, sandbox.level)
        reporter = self._turns.reporter = ProcessReporter(self._events, self._turns)
        reporter.on_tool_call = self._learner.follow
        run = self._run = HarnessRun(
            self._launcher, harness, spec, reporter, sandbox, settled.sandbox, instructions=instructions
        )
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
                is_over = target.paused or any(e.is_set() for e in (target.ended, target.cancelled, turn.cancelled))
                if self._run and not is_over:
                    prompt = readable_in(self._run.sandbox, prompt)
                    joined = await self._run.call(lambda adapter: adapter.steer(prompt))
        except HarnessError:
            pass  # as a turn of its own it either works or says why not
        finally:
            turn.steering = False
            self._news.set()
        if turn in self._queue and (joined or turn.cancelled.is_set()):
            self._queue.remove(turn)
            self._turns.end(turn, turn_pb2.TURN_STATE_JOINED, joined=target.id if joined else "")

    async def _interrupt(self, turn: Turn, run: HarnessRun, cause: str = "") -> None:
        async def ask() -> None:
            with contextlib.suppress(HarnessError):
                await run.call(lambda adapter: self._cancel_then_lapse(adapter, turn, run))

        asking = self._background.start(ask())
        seconds = self._launcher.deadlines.cancel
        if not await any_set(turn.ended, run.ending, timeout=seconds):
            title = f"{run.title} did not stop within {seconds:g} s, so Truss ended its process"
            self._events.notice(item_pb2.NOTICE_LEVEL_WARNING, title, _WILL_RESUME)
            run.stop(cause)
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
        if run is not self._dismissed:
            self._native_id = run.reporter.known.native_id or self._native_id
        self._run = self._dismissed = self._turns.reporter = None
        self._events.emit(Event(harness_stopped=HarnessStopped()))
