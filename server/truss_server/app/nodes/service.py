"""One node's link, from its Hello to its end."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime

from truss_api.home import Home
from truss_api.v1.task_pb2 import TASK_STATE_QUEUED
from truss_api.v1.token_pb2 import Token
from truss_link import node_pb2 as pb
from truss_link.tunnel_pb2 import TunnelRequest, TunnelResponse
from truss_server.app.nodes.checkpoints import gather_checkpoints
from truss_server.app.nodes.ingest import ingest
from truss_server.app.nodes.spec import add_spec
from truss_server.board import leases
from truss_server.board.board import settle
from truss_server.core.loops import Loops
from truss_server.core.problems import Problems
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.harnesses.rows import record_report
from truss_server.fleet.harnesses.scans import scan
from truss_server.fleet.hosts import outbox
from truss_server.fleet.hosts.links import Link, Links
from truss_server.fleet.hosts.rows import HOSTS, mark_offline, mark_online
from truss_server.fleet.hosts.upgrades import check_hello
from truss_server.fleet.network.routes import Endpoints
from truss_server.fleet.terminals.rows import record_terminals
from truss_server.work import branch_transfer
from truss_server.work.previews.rows import record_previews

# Batches read from a node and not yet committed. Past this the hub stops reading.
BATCH_BACKLOG = 64

log = logging.getLogger(__name__)


@dataclass
class NodeService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["NodeService"]
    links: Links
    endpoints: Endpoints
    loops: Loops
    problems: Problems
    home: Home

    async def Link(self, requests: AsyncIterator[pb.LinkRequest], caller: Token) -> AsyncIterator[pb.LinkResponse]:
        requests = aiter(requests)
        hello = (await anext(requests, pb.LinkRequest())).hello
        async with self.database.read() as db:
            link = Link(await HOSTS.find(db, caller.host_id), hello, db.now)
        await check_hello(self.database, self.endpoints, link.host, hello)
        self.links.add(link)
        serving = asyncio.create_task(_LinkLoops(self, link).run(requests))
        serving.add_done_callback(lambda _: link.outgoing.put_nowait(pb.LinkResponse()))
        try:
            while (response := await link.outgoing.get()).WhichOneof("kind"):
                yield response
            serving.result()
        finally:
            serving.cancel()
            self.links.remove(link)
            self.loops.start(self._record_departure(link.host.id, link.heard_time))

    async def Relay(self, requests: AsyncIterator[pb.RelayRequest], caller: Token) -> pb.RelayResponse:
        requests = aiter(requests)
        first = await anext(requests, None)
        if first and (link := self.links.get(caller.host_id)):
            await link.relay(first, requests)
        return pb.RelayResponse()

    async def Tunnel(self, requests: AsyncIterator[TunnelRequest], caller: Token) -> AsyncIterator[TunnelResponse]:
        requests = aiter(requests)
        first, link = await anext(requests, None), self.links.get(caller.host_id)
        if first and link and (tunnel := link.accept_tunnel(first.id)):
            async with aclosing(tunnel.carry(requests)) as pieces:
                async for piece in pieces:
                    yield piece

    def FetchPack(self, request: pb.FetchPackRequest, caller: Token) -> AsyncIterator[pb.FetchPackResponse]:
        return branch_transfer.fetch_pack(self.database, self.links, request, caller)

    async def DeliverBranch(self, request: pb.DeliverBranchRequest, caller: Token) -> pb.DeliverBranchResponse:
        tip = await branch_transfer.deliver_branch(self.database, self.links, request, caller)
        return pb.DeliverBranchResponse(tip=tip)

    async def _record_departure(self, host_id: str, heard_time: datetime) -> None:
        async def record(tx: Transaction) -> None:
            host = await HOSTS.find(tx, host_id)
            if host.online and not self.links.get(host_id):
                host.seen_time.FromDatetime(heard_time)
                await mark_offline(tx, host)
                log.info("%s is offline", host.name, extra={"host": host.id})

        if not self.links.get(host_id):
            self.problems.set(host_id, [])
        await self.database.write_patiently(record)


class _LinkLoops:
    """Listening, committing and delivering run side by side, so that none waits for another."""

    def __init__(self, service: NodeService, link: Link) -> None:
        self._service = service
        self._link = link
        self._batches: asyncio.Queue[pb.EventBatch] = asyncio.Queue(BATCH_BACKLOG)
        self._terminals = pb.TerminalReport()
        self._reported = asyncio.Event()

    async def run(self, requests: AsyncIterator[pb.LinkRequest]) -> None:
        work = (self._listen(requests), self._commit(), self._deliver(), self._mirror(), self._link.replaced.wait())
        tasks = [asyncio.create_task(part) for part in work]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()

    async def _listen(self, requests: AsyncIterator[pb.LinkRequest]) -> None:
        host = self._link.host
        self._service.problems.set(host.id, [])
        async for request in requests:
            self._link.heard_time = self._service.database.clock()
            match request.WhichOneof("kind"):
                case "batch":
                    await self._batches.put(request.batch)
                case "result":
                    self._link.finish_call(request.result)
                case "report":
                    await self._record(request.report)
                case "terminals":
                    self._terminals = request.terminals
                    self._reported.set()
                case "previews":
                    self._link.previews = request.previews
                    self._reported.set()
                case "renewal":
                    await leases.renew(self._service.database, host.id, request.renewal)
                case "sample":
                    self._link.samples.append(request.sample)
                case "condition":
                    self._service.problems.set(host.id, [f"{host.name}: {text}" for text in request.condition.problems])
                case "goodbye":
                    break
        await self._batches.join()

    async def _record(self, report: pb.HarnessReport) -> None:
        await self._service.database.write_patiently(lambda tx: record_report(tx, self._link.host.id, report.harnesses))
        self._link.finish_scans(report.scan_id)

    async def _mirror(self) -> None:
        """Apart from listening, so that a terminal still works while the hub's disk is full."""
        link = self._link

        async def record(tx: Transaction) -> None:
            await record_terminals(tx, link.host.id, self._terminals.terminals)
            await record_previews(tx, link.host.id, link.previews)

        while await self._reported.wait():
            self._reported.clear()
            await self._service.database.write_patiently(record)

    async def _commit(self) -> None:
        while True:
            batches = [await self._batches.get()]
            batches += [self._batches.get_nowait() for _ in range(self._batches.qsize())]
            for ack in await ingest(self._service.database, self._link.host, batches):
                self._link.outgoing.put_nowait(pb.LinkResponse(ack=ack))
            for _ in batches:
                self._batches.task_done()

    async def _deliver(self) -> None:
        link, database = self._link, self._service.database

        async def arrive(tx: Transaction) -> None:
            if self._service.links.get(link.host.id) is link:
                await mark_online(tx, link.host.id, link.hello)
                await outbox.offer_all(tx, link.host.id)
                if await tx.value("SELECT 1 FROM tasks WHERE state = ?", TASK_STATE_QUEUED):
                    await settle(tx)

        await scan(database, link)
        await database.write_patiently(arrive)
        self._service.links.set_online(link)
        self._service.loops.start(gather_checkpoints(database, self._service.links, link.host))
        log.info("%s is online", link.host.name, extra={"host": link.host.id})
        sent = 0
        while True:
            link.outbox_changed.clear()
            async with database.read() as db:
                for seq, command in await outbox.offered_after(db, link.host.id, sent):
                    await add_spec(db, self._service.home, command)
                    link.outgoing.put_nowait(pb.LinkResponse(command=command))
                    sent = seq
            await link.outbox_changed.wait()
