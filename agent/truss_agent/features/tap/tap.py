"""The tap of one harness process, from before it starts until after it ends."""

import asyncio
import logging
import tempfile
from pathlib import Path

from truss_agent.features.sessions.reporter import ProcessReporter
from truss_agent.features.skills.memory import memory_files
from truss_agent.features.tap.calls import Tapped, TappedCalls
from truss_agent.features.tap.proxy import Passage, Proxy
from truss_agent.features.tap.recording import Recorder, begun, is_model_call
from truss_agent.features.tap.shares import loaded_lines
from truss_agent.harnesses.adapter import HarnessError, Redirection
from truss_agent.harnesses.catalog.located import Located
from truss_agent.machine.concurrency import Background
from truss_api.v1 import item_pb2
from truss_api.v1.node_pb2 import SessionFacts
from truss_link.node_pb2 import Event

log = logging.getLogger(__name__)


class Tap:
    def __init__(self, harness: Located, folder: Path, reporter: ProcessReporter) -> None:
        # To be added to the process's own.
        self.args: list[str] = []
        self.variables: dict[str, str] = {}
        self._harness = harness
        self._folder = folder
        self._reporter = reporter
        self._calls = TappedCalls(reporter.events, reporter.items, harness.row.title, harness.row.capabilities.calls)
        self._scratch = tempfile.TemporaryDirectory(prefix="truss-tap-")
        self._proxy: Proxy | None = None
        self._under_way: dict[Passage, Tapped] = {}
        self._recording = asyncio.Lock()
        self._background = Background()

    async def open(self) -> None:
        """Where the harness cannot be tapped a notice says why, and it runs without."""
        try:
            self._proxy = Proxy(self._observe)
            await asyncio.to_thread(self._prepare, self._proxy)
        except Exception as error:
            await self._close_proxy()
            if not isinstance(error, HarnessError):
                log.exception("The tap could not start.")
            title = f"{self._harness.row.title} runs without the model tap"
            self._reporter.notice(item_pb2.NOTICE_LEVEL_WARNING, title, str(error))
        else:
            self._reporter.tapped = self._calls

    def route(self, base_url: str) -> str:
        return self._proxy.route(base_url) if self._proxy else base_url

    async def close(self) -> None:
        await self._close_proxy()
        await self._background.wait()
        self._calls.settle()
        self._scratch.cleanup()

    async def _close_proxy(self) -> None:
        proxy, self._proxy = self._proxy, None
        if proxy:
            await proxy.close()

    def _prepare(self, proxy: Proxy) -> None:
        harness, entry = self._harness, self._harness.declaration.entry.tap
        if entry is None:
            raise HarnessError("Its manifest does not say how to redirect it.")
        self._recorder = Recorder(loaded_lines(memory_files(harness, self._folder)))
        env = harness.env
        redirection = Redirection(harness.command, env, self._folder, self.route, Path(self._scratch.name))
        if entry.function:
            harness.load_redirector(entry.function)(redirection)
        elif entry.variable:
            redirection.variables[entry.variable] = self.route(env.get(entry.variable) or entry.default)
        proxy.outward.follow(redirection.env, self._folder)
        self.args, self.variables = redirection.args, redirection.variables

    def _observe(self, passage: Passage) -> None:
        if not is_model_call(passage):
            return
        if passage.end:
            self._background.start(self._record(passage, self._under_way.pop(passage)))
        else:
            self._under_way[passage] = self._calls.began(begun(passage))

    async def _record(self, passage: Passage, tapped: Tapped) -> None:
        call = tapped.call
        async with self._recording:
            try:
                recorded = await asyncio.to_thread(self._recorder.record, passage)
            except Exception:
                log.exception("The tap could not record a call.")
            else:
                call = recorded.call
                for piece in recorded.pieces:
                    self._reporter.events.emit(Event(exchange_piece=piece))
                if recorded.quotas:
                    self._reporter.facts(SessionFacts(quotas=recorded.quotas))
            self._calls.ended(tapped, call)
