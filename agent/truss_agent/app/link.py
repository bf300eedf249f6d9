"""The one stream between this node and its hub, dialled again whenever it ends."""

import asyncio
import contextlib
import logging
import os
import platform
import random
import sys
import time
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import grpc
import psutil

from truss_agent.app.relay import Relays
from truss_agent.app.tunnels import Destinations, Tunnels
from truss_agent.machine.concurrency import Background, any_set
from truss_agent.machine.credentials import Credentials, Metadata
from truss_agent.machine.problems import Problems
from truss_agent.machine.spool.spool import Spool
from truss_agent.machine.spool.store import Batch
from truss_agent.machine.text import valid_text
from truss_api import __version__, limits
from truss_api.channel import bearer
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1.body_pb2 import ReadBodyRequest
from truss_api.v1.body_pb2_grpc import BodyServiceStub
from truss_api.v1.sandbox_pb2 import SandboxSupport
from truss_api.v1.vitals_pb2 import Sample
from truss_link import LINK_PROTOCOL
from truss_link import node_pb2 as pb
from truss_link.job_pb2 import Renewal
from truss_link.node_pb2_grpc import NodeServiceStub
from truss_link.previews_pb2 import PreviewReport

log = logging.getLogger(__name__)

_Call: TypeAlias = "grpc.aio.StreamStreamCall[pb.LinkRequest, pb.LinkResponse]"

_FIRST_RETRY_SECONDS = 0.05
_LAST_RETRY_SECONDS = 2.0
_FAREWELL_SECONDS = 2.0
_RENEWAL_SECONDS = 1.0
_IDLE_RENEWAL_SECONDS = 3.0
# What may be unacknowledged. Beyond it batches wait in the spool, and are joined when their turn comes.
_WINDOW_BATCHES = 32
_WINDOW_BYTES = 8 * limits.MIB

_REFUSED = (
    "The hub refused this node's token, so its agents, checks and terminals are stopped. "
    "If its host was revoked, `trussctl host rotate NAME` gives a new code."
)
_ADVICE = {
    Reason.FORBIDDEN: "The hub refused this node's token",
    Reason.VERSION_MISMATCH: f"The hub does not speak to this node (Truss {__version__}, protocol {LINK_PROTOCOL})",
    Reason.HUB_UNREACHABLE: "No link to the hub",
}


@dataclass(frozen=True)
class Handlers:
    command: Callable[[pb.Command], None]
    scan: Callable[[pb.Scan], None]
    call: Callable[[pb.HostCall], Awaitable[pb.HostCallResult]]
    stream: Callable[[pb.HostCall], AsyncGenerator[pb.RelayRequest, None]]
    previews: Destinations


class Link:
    def __init__(self, credentials: Credentials, spool: Spool, problems: Problems, sandbox: SandboxSupport) -> None:
        self._sandbox = sandbox
        self._credentials = credentials
        self._node_id = new_id()
        self._sample: Sample | None = None
        self._spool = spool
        self._problems = problems
        self._stream: _Stream | None = None
        self._terminals = pb.TerminalReport()
        self._previews = PreviewReport()
        problems.on_change = self._send_condition

    async def run(self, handlers: Handlers, on_refusal: Callable[[Reason], None]) -> None:
        """Never gives up: a hub that refuses may yet be upgraded or issue a new token."""
        delay, last_failure = _FIRST_RETRY_SECONDS, ""
        while True:
            stream = _Stream(self._spool, handlers)
            try:
                await self._converse(stream)
                failure = "The hub ended the link."
            except TrussError as error:
                if error.reason is Reason.BAD_TOKEN and self._credentials.take_next():
                    log.info("The token was rotated.")
                    continue
                if error.reason in (Reason.BAD_TOKEN, Reason.VERSION_MISMATCH):
                    on_refusal(error.reason)
                failure = (
                    _REFUSED
                    if error.reason is Reason.BAD_TOKEN
                    else f"{_ADVICE.get(error.reason, 'The link failed')}: {error.message}"
                )
            if stream.accepted:
                delay, last_failure = _FIRST_RETRY_SECONDS, ""
            if stream.leaving:
                return
            if failure != last_failure:
                log.warning("%s", failure)
            last_failure = failure
            await asyncio.sleep(delay * random.uniform(0.8, 1.2))  # so that a rack of nodes does not dial in step
            delay = min(delay * 1.5, _LAST_RETRY_SECONDS)

    def report(self, report: pb.HarnessReport) -> None:
        """Dropped if there is no link, since the next one starts with a scan."""
        if self._stream:
            self._stream.send(pb.LinkRequest(report=report))

    def report_terminals(self, report: pb.TerminalReport) -> None:
        self._terminals = report
        if self._stream:
            self._stream.send(pb.LinkRequest(terminals=report))

    def report_previews(self, report: PreviewReport) -> None:
        self._previews = report
        if self._stream:
            self._stream.send(pb.LinkRequest(previews=report))

    def report_sample(self, sample: Sample) -> None:
        self._sample = sample
        if self._stream:
            self._stream.send(pb.LinkRequest(sample=sample))

    async def keep_renewing(self, renewal: Callable[[], Renewal]) -> None:
        """The node vouches for its cards' leases, so a slow model is never taken for a dead one."""
        idle_due = 0.0
        while True:
            await asyncio.sleep(_RENEWAL_SECONDS)
            at_work = renewal()
            if self._stream and (at_work.ByteSize() or time.monotonic() >= idle_due):
                idle_due = time.monotonic() + _IDLE_RENEWAL_SECONDS
                self._stream.send(pb.LinkRequest(renewal=at_work))

    async def leave(self) -> None:
        """Gives the hub a moment to take the last events, and says goodbye."""
        if self._stream:
            await self._stream.leave()

    async def read_body(self, session_id: str, digest: str) -> bytes:
        """Waits for as long as the hub is away."""
        request = ReadBodyRequest(session_id=session_id, digest=digest)

        async def read(channel: grpc.aio.Channel, metadata: Metadata) -> bytes:
            return b"".join(
                [piece.data async for piece in BodyServiceStub(channel).ReadBody(request, metadata=metadata)]
            )

        return await self._credentials.call(read)

    async def _converse(self, stream: "_Stream") -> None:
        target, token = self._credentials.read()
        async with target.open() as channel, target.open() as relay_channel, target.open() as tunnel_channel:
            self._stream = stream
            stream.send(pb.LinkRequest(hello=self._hello()))
            self._send_condition()
            stream.send(pb.LinkRequest(terminals=self._terminals))
            stream.send(pb.LinkRequest(previews=self._previews))
            if self._sample:
                self.report_sample(self._sample)
            relays, tunnels = Relays(relay_channel, token), Tunnels(tunnel_channel, token)
            try:
                await stream.run(NodeServiceStub(channel).Link(metadata=bearer(token)), relays, tunnels)
            except grpc.RpcError as error:
                raise target.explain(TrussError.from_rpc(error)) from error
            finally:
                self._stream = None

    def _hello(self) -> pb.Hello:
        return pb.Hello(
            protocol=LINK_PROTOCOL,
            version=__version__,
            platform=f"{sys.platform}-{platform.machine()}",
            home_folder=valid_text(str(Path.home())),
            pid=os.getpid(),
            node_id=self._node_id,
            cpu_count=os.cpu_count() or 0,
            memory_size=psutil.virtual_memory().total,
            sandbox=self._sandbox,
        )

    def _send_condition(self) -> None:
        if self._stream:
            self._stream.send(pb.LinkRequest(condition=pb.Condition(problems=map(valid_text, self._problems.all()))))


class _Stream:
    """One call of Link. A single task writes to it, since concurrent writes would end it."""

    def __init__(self, spool: Spool, handlers: Handlers) -> None:
        # The hub has answered on it.
        self.accepted = False
        self.leaving = False
        self._spool = spool
        self._handlers = handlers
        self._outbox: deque[pb.LinkRequest] = deque()
        self._in_flight: deque[Batch] = deque()
        self._due = asyncio.Event()
        self._ended = asyncio.Event()
        self._background = Background()

    def send(self, request: pb.LinkRequest) -> None:
        """Goes ahead of any events that wait."""
        self._outbox.append(request)
        self._due.set()

    async def run(self, call: _Call, relays: Relays, tunnels: Tunnels) -> None:
        self._spool.on_written = self._due.set
        reading = asyncio.create_task(self._read(call, relays, tunnels))
        writing = asyncio.create_task(self._write(call))
        try:
            for finished in asyncio.as_completed((reading, writing)):
                await finished
                if reading.done():
                    return reading.result()
        finally:
            self._ended.set()
            reading.cancel()
            writing.cancel()
            await self._background.cancel()

    async def leave(self) -> None:
        self.leaving = True
        self._due.set()
        if self.accepted:
            await any_set(self._ended, timeout=_FAREWELL_SECONDS)

    async def _read(self, call: _Call, relays: Relays, tunnels: Tunnels) -> None:
        async for response in call:
            if not self.accepted:
                self.accepted = True
                self._due.set()
                log.info("Linked to the hub.")
            match response.WhichOneof("kind"):
                case "ack":
                    self._acknowledge(response.ack)
                case "command":
                    self._handlers.command(response.command)
                case "scan":
                    self._handlers.scan(response.scan)
                case "call" if response.call.streaming:
                    self._background.start(relays.send(self._handlers.stream(response.call)))
                case "call":
                    self._background.start(self._answer(response.call))
                case "open_tunnel":
                    self._background.start(tunnels.carry(response.open_tunnel, self._handlers.previews))

    async def _write(self, call: _Call) -> None:
        # When the call has ended, the reader learns why.
        with contextlib.suppress(grpc.RpcError, asyncio.InvalidStateError):
            while not (self.leaving and self._spool.delivered):
                self._due.clear()
                if request := self._outbox.popleft() if self._outbox else await self._next_events():
                    await call.write(request)
                else:
                    await self._due.wait()
            await call.write(pb.LinkRequest(goodbye=pb.Goodbye()))
            await call.done_writing()

    async def _next_events(self) -> pb.LinkRequest | None:
        sent = self._in_flight
        if not self.accepted or len(sent) >= _WINDOW_BATCHES or sum(len(each.events) for each in sent) >= _WINDOW_BYTES:
            return None
        if not (batch := await self._spool.after(sent[-1].number if sent else 0)):
            return None
        sent.append(batch)
        request = pb.LinkRequest(batch=pb.EventBatch(spool_id=batch.spool_id, sequence=batch.first))
        request.batch.MergeFromString(batch.events)
        return request

    def _acknowledge(self, ack: pb.Ack) -> None:
        # The hub commits in order, so an acknowledgement also covers the earlier spools.
        covered = [each for each in self._in_flight if each.spool_id == ack.spool_id and each.last <= ack.sequence]
        while covered and self._in_flight and self._in_flight[0].number <= covered[-1].number:
            self._spool.acknowledge(self._in_flight.popleft())
        self._due.set()

    async def _answer(self, call: pb.HostCall) -> None:
        self.send(pb.LinkRequest(result=await self._handlers.call(call)))
