"""One process of a harness with its adapter, from start to end. No fault of either gets past this."""

import asyncio
import contextlib
import importlib
import logging
import os
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import psutil

from truss_agent.features.previews.occupant import Occupant
from truss_agent.features.sessions.asking.requests import Requests
from truss_agent.features.sessions.background import left_running, short_names, work_among
from truss_agent.features.sessions.failures import with_sandbox_advice
from truss_agent.features.sessions.hosts import put_hosts_to_the_person
from truss_agent.features.sessions.launcher import Launcher
from truss_agent.features.sessions.limits import describe_limits
from truss_agent.features.sessions.lodging import Lodging
from truss_agent.features.sessions.reporter import ProcessReporter
from truss_agent.features.sessions.trust import ProjectTrust
from truss_agent.features.tools.offer import ToolOffer
from truss_agent.harnesses.adapter import Adapter, ConversationLost, HarnessError, HarnessUnusable, Launch, Process
from truss_agent.harnesses.catalog.located import Located, mcp_policy, policy_warning
from truss_agent.harnesses.catalog.needs import model_hosts
from truss_agent.harnesses.process import HarnessProcess
from truss_agent.machine.concurrency import any_set
from truss_agent.machine.files.folders import enterable_folder
from truss_agent.machine.processes.child import Leader
from truss_agent.machine.sandbox.policy import Access
from truss_agent.machine.sandbox.sandbox import Sandbox
from truss_api.credentials import hash_secret, new_secret
from truss_api.errors import TrussError
from truss_api.v1.item_pb2 import NOTICE_LEVEL_WARNING
from truss_api.v1.node_pb2 import SessionFacts
from truss_link.node_pb2 import Event, HarnessStarted, SessionSpec
from truss_link.terms_pb2 import SandboxTerms

if TYPE_CHECKING:
    from truss_agent.features.tap.tap import Tap

log = logging.getLogger(__name__)

T = TypeVar("T")

# For a process that closed its output to exit, and for an adapter to finish with a process that has ended.
_SETTLE_SECONDS = 2.0
_LEAVE_SECONDS = 1.0


def has_tools(harness: Located) -> bool:
    """A profile can turn Truss's tools off, as for a small model whose context they would crowd. So can a company."""
    turned_off = harness.env.get("TRUSS_TOOLS", "").lower() in ("off", "0", "false", "no")
    return not turned_off and not mcp_policy(harness.declaration.entry)


class HarnessGone(HarnessError):
    """The process ended before the call did."""


class HarnessRun:
    """Starts at once. `life` finishes when the process and all that it started are gone."""

    def __init__(
        self,
        launcher: Launcher,
        harness: Located,
        spec: SessionSpec,
        reporter: ProcessReporter,
        sandbox: Sandbox,
        terms: SandboxTerms,
        probe: bool = False,
        instructions: str = "",
    ) -> None:
        self.reporter = reporter
        self.title = harness.row.title
        # Set once it is ending, for whatever reason.
        self.ending = asyncio.Event()
        # Why it ended, for a person. Empty if it was stopped with no reason to give.
        self.cause = ""
        self.sandbox = sandbox
        # Those that the sandbox was made under.
        self.terms = terms
        folder = Path(os.path.realpath(spec.folder))
        self.requests = Requests(reporter, partial(launcher.desk.prepare, folder, sandbox))
        self._launcher = launcher
        self._harness = harness
        self._spec = spec
        self._origin = ("", "") if spec.native_id else (spec.fork_native_id, spec.fork_cut)
        self.wants_tap = spec.tap
        self._tap: Tap | None = None
        self._probe = probe
        self.trust = ProjectTrust(harness, reporter)
        self._token = new_secret()
        if has_tools(harness) and not probe:
            launcher.tools.offers[self._token] = self._offer(instructions)
        self._child = Leader(launcher.trees.new(sandbox, "" if probe else reporter.events.session_id))
        self._lodging = Lodging(launcher.home, "" if probe else reporter.events.session_id, sandbox)
        self._among_previews = contextlib.AsyncExitStack()
        self._adapter: Adapter | None = None
        # It ended its output of its own accord.
        self._left = False
        self._read_error: Exception | None = None
        self._trust_settled = asyncio.Event()
        self._opened = asyncio.Event()
        self._ready = asyncio.Event()
        self._pids_when_ready: set[int] = set()
        self.life = asyncio.create_task(self._live())

    async def start(self) -> None:
        """Returns once it is ready for a prompt. Raises HarnessError after the process has ended."""
        await any_set(self._trust_settled, self.ending)  # a person may take as long as they like
        seconds = self._launcher.deadlines.start
        timer = asyncio.get_running_loop().call_later(
            seconds, lambda: self.stop(self._with_stderr(f"{self.title} was not ready within {seconds:g} s."))
        )
        try:
            await any_set(self._opened, self.ending)
            await self.call(lambda adapter: adapter.start())
        except HarnessError as error:
            error.args = (self._advised(str(error)),)
            self.stop()
            await asyncio.shield(self.life)
            if isinstance(self._read_error, ConversationLost):
                raise self._read_error from None
            raise
        finally:
            timer.cancel()
        self._pids_when_ready = set(psutil.pids())
        self._ready.set()

    async def ready(self) -> bool:
        """False if it is ending instead."""
        await any_set(self._ready, self.ending)
        return not self.ending.is_set()

    @property
    def is_ready(self) -> bool:
        return self._ready.is_set()

    def take_origin(self) -> tuple[str, str]:
        """The conversation that it copied, and the cut. They mark its first turn only, whatever befalls the copy."""
        origin, self._origin = self._origin, ("", "")
        return origin

    async def call(self, method: Callable[[Adapter], Coroutine[Any, Any, T]]) -> T:
        """Raises only HarnessError, and HarnessGone if the process ended meanwhile."""
        if self._adapter is None or self.ending.is_set():
            await asyncio.shield(self.life)
            raise self._gone()
        task = asyncio.create_task(method(self._adapter))
        try:
            await asyncio.wait((task, self.life), return_when=asyncio.FIRST_COMPLETED)
        finally:
            finished = not task.cancel() and not task.cancelled()
        error = task.exception() if finished else None
        if finished and error is None and not self.stopped:
            return task.result()
        if isinstance(error, ConversationLost):
            raise error
        if self.ending.is_set() or self._child.exited.is_set():
            await asyncio.shield(self.life)
            raise self._gone(error)
        if isinstance(error, HarnessError) and not isinstance(error, HarnessUnusable):
            raise error
        self.stop(cause := self._explain(error))
        await asyncio.shield(self.life)
        raise HarnessUnusable(cause)

    def stop(self, cause: str = "") -> None:
        if not self.ending.is_set():
            self.cause = cause
            self.ending.set()

    @property
    def stopped(self) -> bool:
        """The node is ending it, or what a dead launcher left of it, so a call that returns now was cut short."""
        return (self.ending.is_set() and not self._left) or self._child.status not in (None, 0)

    @property
    def silent_seconds(self) -> float:
        return time.monotonic() - self._child.last_output

    async def background_commands(self) -> list[str]:
        """Those that its adapter names, and those that only the process tree shows."""
        if not self._ready.is_set() or self.ending.is_set():
            return []
        members, commands = await self._child.tree.pids(), list(self.reporter.commands_run)
        found = await asyncio.to_thread(left_running, members, self._pids_when_ready, commands)
        return short_names([*self.reporter.background_commands, *found])

    async def is_dispensable(self) -> bool:
        """Nothing would be lost if it were stopped now. Helpers that it had before its first prompt do not count."""
        known = self.reporter.known
        capabilities = known.capabilities if known.HasField("capabilities") else self._harness.row.capabilities
        return (
            capabilities.resume
            and await self._child.tree.pids() <= self._pids_when_ready
            and not self.reporter.approvals.any_open
            and not self.reporter.items.has_open_subagent
        )

    def _offer(self, instructions: str) -> ToolOffer:
        spec, shows_instructions = self._spec, self._harness.declaration.entry.instruction_limit
        if spec.HasField("copy"):
            return ToolOffer(spec.folder, instructions, reviewer=True, takes_findings=spec.copy.takes_findings)
        return ToolOffer(
            spec.folder,
            instructions,
            has_card=bool(spec.task_id),
            in_worktree=bool(spec.worktree_id),
            manager=spec.manager,
            ask=self.requests.answer if self.sandbox.mechanism else None,
            limits="" if shows_instructions else describe_limits(self.sandbox.level, has_tools=True),
        )

    async def _live(self) -> None:
        reading = asyncio.create_task(self._read())
        await self.ending.wait()
        self._launcher.tools.offers.pop(self._token, None)
        self.requests.close()
        if not self._opened.is_set():
            reading.cancel()
            await asyncio.wait([reading], timeout=_SETTLE_SECONDS)
        if self._left:
            await any_set(self._child.exited, timeout=_SETTLE_SECONDS)
        elif self._adapter and self._ready.is_set() and not reading.done():
            with contextlib.suppress(Exception):  # it is only a courtesy
                await asyncio.wait_for(self._adapter.leave(), _LEAVE_SECONDS)
        exit_description = self._child.describe_exit()
        await self._child.end()
        await asyncio.wait([reading], timeout=_SETTLE_SECONDS)
        reading.cancel()
        if self._left:
            self.cause = self._with_stderr(f"{self.title} {exit_description}.")
        if self._tap:
            await self._tap.close()
        if self._adapter:
            try:
                await asyncio.wait_for(self._adapter.close(), _SETTLE_SECONDS * 5)
            except Exception:
                log.exception("The adapter of %s failed to close.", self.title)
        await self._among_previews.aclose()
        await self._lodging.aclose()
        await self.sandbox.close()

    async def _read(self) -> None:
        try:
            if not self._probe:
                self._harness = await self.trust.settle(self._spec)
            self._trust_settled.set()
            if not self._spec.native_id and (why := policy_warning(self._harness.declaration.entry)):
                self._complain(f"{self.title} runs without Truss's tools", why)
            adapter_type = await asyncio.to_thread(self._harness.load_adapter)
            self._harness = await self._lodging.open(self._harness)
            if self._lodging.warning:
                self._complain(f"{self.title} cannot write its own folder", self._lodging.warning)
            if gateway := self.sandbox.gateway:
                gateway.admit(self._launcher.tools.url, *await asyncio.to_thread(model_hosts, self._harness))
                put_hosts_to_the_person(gateway.keeper, self.reporter)
            if not (self._probe or self._spec.HasField("copy")):
                await self._join_previews()
            if self.wants_tap:
                await self._open_tap()
            self._adapter = adapter_type(self._launch(), self.reporter)
            await self._adapter.open()
            self._opened.set()
            await self._adapter.read()
        except Exception as error:
            self._read_error = error
            self.stop(self._explain(error))
        self._left = not self.ending.is_set()
        self.stop()

    async def _join_previews(self) -> None:
        """It can reach those of its worktree or checkout, and the ports that its commands open are offered there."""

        def work(members: set[int]) -> set[int]:
            commands = self.reporter.commands_run.copy()
            return work_among(members, self._pids_when_ready, commands) if self.is_ready else set()

        agent = Occupant(self._child.tree, self.reporter.events.session_id, work)
        hosting = self._launcher.previews.hosting(self._spec, agent)
        self.reporter.on_step = await self._among_previews.enter_async_context(hosting)

    async def _open_tap(self) -> None:
        # Its HTTP libraries are slow to load.
        module = await asyncio.to_thread(importlib.import_module, "truss_agent.features.tap.tap")
        folder = enterable_folder(self._spec.folder)
        self._tap = module.Tap(self._harness, folder, self.reporter.events, self.reporter.items, self._child.tree)
        self.reporter.tapped = await self._tap.open(self._lodging.scratch, self.sandbox.gateway)

    def _launch(self) -> Launch:
        spec, token = self._spec, self._token
        folder = enterable_folder(spec.folder)
        env = self._launcher.environment(self._harness, token) | {"PWD": str(folder)}
        settings = {key: value for key, value in spec.settings.items() if value}
        if self._harness.row.default_model:
            settings.setdefault("model", self._harness.row.default_model)

        async def spawn(command: Sequence[str], variables: Mapping[str, str]) -> Process:
            self.reporter.events.emit(Event(harness_started=HarnessStarted(token_hash=hash_secret(token))))
            self.reporter.facts(SessionFacts(sandbox=self.sandbox.level))
            if self._tap:
                command, variables = [*command, *self._tap.args], {**variables, **self._tap.variables}
            if self._harness.names_interpreter and command[0] == self._harness.command[0]:
                command = [self._harness.interpreter, *command]
            try:
                await self._child.start(command, {**env, **variables, **self._lodging.variables}, folder)
            except (OSError, ValueError) as error:
                raise HarnessError(f"Cannot start {self.title}: {error}") from error
            return HarnessProcess(self._child, self._complain, self.reporter.events.sink.has_room)

        entry, command = self._harness.declaration.entry, self._harness.command
        return Launch(
            entry,
            command,
            env,
            folder,
            settings,
            spec.native_id,
            spec.fork_native_id,
            spawn,
            self._child.tree,
            self._lodging.scratch,
            lambda path: self.sandbox.enclosure.policy.access(path) is Access.HIDDEN,
            self._probe,
            spec.cost_usd,
            self._tap.route if self._tap else None,
            self._launcher.tools.url if token in self._launcher.tools.offers else "",
            spec.fork_cut,
        )

    def _complain(self, title: str, sample: str) -> None:
        self.reporter.notice(NOTICE_LEVEL_WARNING, title, sample)

    def _explain(self, error: BaseException | None) -> str:
        if isinstance(error, HarnessError | TrussError):
            return str(error)
        log.error("The adapter of %s failed.", self.title, exc_info=error)
        return f"The adapter of {self.title} failed: {error!r}\nThe node's log has the details."

    def _gone(self, last_word: BaseException | None = None) -> HarnessGone:
        cause = self.cause or f"{self.title} was stopped."
        if isinstance(last_word, HarnessError) and str(last_word) not in cause:
            cause += f"\n{last_word}"
        return HarnessGone(cause)

    def _with_stderr(self, sentence: str) -> str:
        stderr = self._child.stderr.strip()
        return self._advised(f"{sentence}\n{stderr}") if stderr else sentence

    def _advised(self, cause: str) -> str:
        return with_sandbox_advice(cause, self._harness) if self.sandbox.mechanism else cause
