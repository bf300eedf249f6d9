"""The tap of one harness process, from before it starts until after it ends."""

import asyncio
import logging
from pathlib import Path

from truss_agent.features.skills.memory import memory_files
from truss_agent.features.tap.calls import Items, TappedCall, TappedCalls
from truss_agent.features.tap.proxy import Proxy, RoundTrip
from truss_agent.features.tap.recording import Recorder, call_at_start, is_model_call
from truss_agent.features.tap.token_shares import loaded_lines
from truss_agent.harnesses.adapter import CHECKOUT_VARIABLE, HarnessError, Redirection
from truss_agent.harnesses.catalog.located import Located
from truss_agent.machine.concurrency import Background
from truss_agent.machine.processes.tree import Owner
from truss_agent.machine.sandbox.network.gateway import Gateway
from truss_agent.machine.spool.events import SessionEvents
from truss_api.v1 import item_pb2
from truss_api.v1.node_pb2 import SessionFacts
from truss_link.node_pb2 import Event

log = logging.getLogger(__name__)


class Tap:
    def __init__(self, harness: Located, folder: Path, events: SessionEvents, items: Items, owner: Owner) -> None:
        # To be added to the process's own.
        self.args: list[str] = []
        self.variables: dict[str, str] = {}
        self._harness = harness
        self._folder = folder
        self._events = events
        self._owner = owner
        self._calls = TappedCalls(events, items, harness.row.title, harness.row.capabilities.calls)
        self._proxy: Proxy | None = None
        self._under_way: dict[RoundTrip, TappedCall] = {}
        self._recording = asyncio.Lock()
        self._background = Background()

    async def open(self, scratch: Path, gateway: Gateway | None) -> TappedCalls | None:
        """Starts the proxy. None if the harness cannot be tapped: a notice says why, and it runs without."""
        try:
            self._proxy = Proxy(self._observe, gateway)
            await asyncio.to_thread(self._prepare, self._proxy, scratch)
        except Exception as error:
            await self._close_proxy()
            if not isinstance(error, HarnessError):
                log.exception("The tap could not start.")
            title = f"{self._harness.row.title} runs without the model tap"
            self._events.notice(item_pb2.NOTICE_LEVEL_WARNING, title, str(error))
            return None
        return self._calls

    def route(self, base_url: str) -> str:
        return self._proxy.route(base_url) if self._proxy else base_url

    async def close(self) -> None:
        await self._close_proxy()
        await self._background.wait()
        self._calls.settle()

    async def _close_proxy(self) -> None:
        proxy, self._proxy = self._proxy, None
        if proxy:
            await proxy.close()

    def _prepare(self, proxy: Proxy, scratch: Path) -> None:
        harness = self._harness
        entry = harness.declaration.entry.tap
        if entry is None:
            raise HarnessError("Its manifest does not say how to redirect it.")
        files = memory_files(harness, self._folder, harness.env.get(CHECKOUT_VARIABLE, ""), secrets=frozenset())
        self._recorder = Recorder(loaded_lines(files))
        env = harness.env
        redirection = Redirection(harness.command, env, self._folder, self.route, scratch, self._owner)
        if entry.function:
            harness.load_redirector(entry.function)(redirection)
        elif entry.variable:
            redirection.variables[entry.variable] = self.route(env.get(entry.variable) or entry.default)
        proxy.upstream.follow(redirection.env, self._folder)
        self.args, self.variables = redirection.args, redirection.variables

    def _observe(self, trip: RoundTrip) -> None:
        if not is_model_call(trip):
            return
        if trip.end:
            self._background.start(self._record(trip, self._under_way.pop(trip)))
        else:
            self._under_way[trip] = self._calls.began(call_at_start(trip))

    async def _record(self, trip: RoundTrip, tapped: TappedCall) -> None:
        call = tapped.call
        async with self._recording:
            try:
                recorded = await asyncio.to_thread(self._recorder.record, trip)
            except Exception:
                log.exception("The tap could not record a call.")
            else:
                call = recorded.call
                for piece in recorded.pieces:
                    self._events.emit(Event(exchange_piece=piece))
                if recorded.quotas:
                    self._events.emit(Event(facts=SessionFacts(quotas=recorded.quotas)))
            self._calls.ended(tapped, call)
