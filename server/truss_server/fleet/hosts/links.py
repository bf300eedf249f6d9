"""The nodes that are linked now, and asking them things."""

import asyncio
import itertools
import secrets
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeVar

from google.protobuf.message import Message

from truss_api.errors import Reason, TrussError
from truss_api.v1.forge_pb2 import Forge
from truss_api.v1.harness_pb2 import HarnessDefinition
from truss_api.v1.host_pb2 import HOST_STATE_INVITED, HOST_STATE_JOINED, HOST_STATE_REMOVED, Host
from truss_api.v1.vitals_pb2 import Sample
from truss_link.node_pb2 import Hello, HostCall, HostCallResult, LinkResponse, RelayRequest, Scan
from truss_link.previews_pb2 import PreviewReport
from truss_link.routing import HOST_BOUND_SERVICES
from truss_link.tunnel_pb2 import OpenTunnel
from truss_server.core.rpc.handlers import path_of
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.fleet.hosts.tunnels import Tunnel

T = TypeVar("T")
R = TypeVar("R", bound=Message)

ANSWER_SECONDS = 120
# How long after its own start the hub waits for a node rather than call it offline.
RETURN_SECONDS = 10
KEPT_SAMPLES = 40
# As many as a browser opens to two origins.
SPARE_TUNNELS = 12
_PATHS = {method.input_type.full_name: path_of(method) for service in HOST_BOUND_SERVICES for method in service.methods}


def path_for(request: Message) -> str:
    """Of the host-bound RPC that takes this request."""
    return _PATHS[request.DESCRIPTOR.full_name]


def is_change(request: Message) -> bool:
    return "request_id" in request.DESCRIPTOR.fields_by_name


class _Relay(NamedTuple):
    first: RelayRequest
    rest: AsyncIterator[RelayRequest]


class Link:
    def __init__(self, host: Host, hello: Hello, now: datetime) -> None:
        self.host = host
        self.hello = hello
        self.heard_time = now
        self.outgoing: asyncio.Queue[LinkResponse] = asyncio.Queue()
        self.outbox_changed = asyncio.Event()
        self.replaced = asyncio.Event()
        # Held from reading the definitions to sending them, so that the last scan has the latest.
        self.scan_order = asyncio.Lock()
        self.samples: deque[Sample] = deque(maxlen=KEPT_SAMPLES)
        # The latest. None until the first.
        self.previews: PreviewReport | None = None
        self._ids = itertools.count(1)
        self._calls: dict[int, asyncio.Future[bytes]] = {}
        self._scans: dict[int, asyncio.Future[bytes]] = {}
        self._relays: dict[int, asyncio.Future[_Relay]] = {}
        # Each is set when its stream is over, however early.
        self._streams: dict[int, asyncio.Event] = {}
        self._asked_tunnels: dict[int, asyncio.Future[Tunnel]] = {}
        self._spare_tunnels: list[Tunnel] = []
        self.closed = False

    def call(self, method: str, request: Message) -> Awaitable[bytes]:
        """Calls a host-bound RPC. A node runs a change to its end, so one is awaited while the link lasts."""
        call = HostCall(id=next(self._ids), method=method, request=request.SerializeToString())
        return self._ask(self._calls, call.id, LinkResponse(call=call), patient=is_change(request))

    async def stream(self, method: str, request: bytes) -> AsyncGenerator[bytes, None]:
        """Calls a host-bound RPC whose responses stream. They are read from the node no faster than they are taken."""
        # Random, so that a relay that was asked for on an earlier link cannot be taken for this one.
        call = HostCall(id=secrets.randbits(63), method=method, request=request, streaming=True)
        self._streams[call.id] = asyncio.Event()
        try:
            relay = await self._ask(self._relays, call.id, LinkResponse(call=call))
            message: RelayRequest | None = relay.first
            while message and not message.last:
                yield message.result.response
                message = await anext(relay.rest, None)
        finally:
            self._streams.pop(call.id).set()
        if message is None:
            raise offline(self.host)
        if message.result.error_name:
            raise TrussError.named(message.result.error_name, message.result.error_message)

    async def relay(self, first: RelayRequest, rest: AsyncIterator[RelayRequest]) -> None:
        """Hands a node's Relay to the `stream` that asked for it, and returns when that is over."""
        future, over = self._relays.get(first.result.id), self._streams.get(first.result.id)
        if future and over and not future.done():
            future.set_result(_Relay(first, rest))
            await over.wait()

    async def take_tunnel(self) -> Tunnel:
        """Give it back with `return_tunnel`."""
        while self._spare_tunnels:
            if not (tunnel := self._spare_tunnels.pop()).closed:
                return tunnel
        wanted = OpenTunnel(id=secrets.randbits(63))
        return await self._ask(self._asked_tunnels, wanted.id, LinkResponse(open_tunnel=wanted))

    def return_tunnel(self, tunnel: Tunnel, *, reusable: bool) -> None:
        if reusable and not self.closed and len(self._spare_tunnels) < SPARE_TUNNELS:
            tunnel.disconnect()
            self._spare_tunnels.append(tunnel)
        else:
            tunnel.close()

    def accept_tunnel(self, tunnel_id: int) -> Tunnel | None:
        """None if nobody waits for it now."""
        future = self._asked_tunnels.get(tunnel_id)
        if future is None or future.done():
            return None
        future.set_result(tunnel := Tunnel())
        return tunnel

    def scan(self, definitions: Iterable[HarnessDefinition], forges: Iterable[Forge]) -> Awaitable[bytes]:
        scan = Scan(id=next(self._ids), definitions=definitions, forges=forges)
        return self._ask(self._scans, scan.id, LinkResponse(scan=scan))

    def finish_call(self, result: HostCallResult) -> None:
        future = self._calls.get(result.id)
        if future is None or future.done():
            return
        if result.error_name:
            future.set_exception(TrussError.named(result.error_name, result.error_message))
        else:
            future.set_result(result.response)

    def finish_scans(self, latest: int) -> None:
        for scan_id, future in self._scans.items():
            if scan_id <= latest and not future.done():
                future.set_result(b"")

    def close(self) -> None:
        self.closed = True
        asked: list[dict[int, asyncio.Future[Any]]] = [self._calls, self._scans, self._relays, self._asked_tunnels]
        for future in [future for waiting in asked for future in waiting.values()]:
            if not future.done():
                future.set_exception(offline(self.host))

    def _ask(
        self, waiting: dict[int, asyncio.Future[T]], key: int, message: LinkResponse, *, patient: bool = False
    ) -> Awaitable[T]:
        """Sends at once; only the answer is awaited."""
        if self.closed:
            raise offline(self.host)
        future = waiting[key] = asyncio.get_running_loop().create_future()
        future.add_done_callback(lambda _: waiting.pop(key))
        self.outgoing.put_nowait(message)
        return future if patient else self._answer(future)

    async def _answer(self, future: asyncio.Future[T]) -> T:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                return await future
        except TimeoutError:
            raise TrussError(Reason.TIMED_OUT, f"{self.host.name} did not answer in {ANSWER_SECONDS} s.") from None


class Links:
    def __init__(self) -> None:
        self._by_host: dict[str, Link] = {}
        self._online: set[Link] = set()
        self._arrival = asyncio.Event()
        self._awaited_news: dict[str, asyncio.Event] = {}
        self._patient_until = time.monotonic() + RETURN_SECONDS

    def add(self, link: Link) -> None:
        if earlier := self._by_host.get(link.host.id):
            if earlier.hello.node_id != link.hello.node_id:
                raise TrussError(
                    Reason.ALREADY_RUNNING,
                    f"Another node (pid {earlier.hello.pid}) is linked as {link.host.name}. "
                    "If this one's home is a copy, it needs a join code of its own: `trussctl host add NAME`.",
                )
            earlier.replaced.set()
        self._by_host[link.host.id] = link

    def set_online(self, link: Link) -> None:
        self._online.add(link)
        self._arrival.set()
        self._arrival = asyncio.Event()

    def remove(self, link: Link) -> None:
        link.close()
        self._online.discard(link)
        if self._by_host.get(link.host.id) is link:
            del self._by_host[link.host.id]

    def get(self, host_id: str) -> Link | None:
        return self._by_host.get(host_id)

    def all(self) -> list[Link]:
        return list(self._by_host.values())

    def wake(self, host_id: str) -> None:
        if link := self.get(host_id):
            link.outbox_changed.set()

    @contextmanager
    def expecting_news(self, news_id: str) -> Iterator[asyncio.Event]:
        """The event is set once what a node spooled under this id is stored."""
        stored = self._awaited_news[news_id] = asyncio.Event()
        try:
            yield stored
        finally:
            del self._awaited_news[news_id]

    def news_stored(self, news_id: str) -> None:
        if stored := self._awaited_news.get(news_id):
            stored.set()

    async def require(self, host: Host) -> Link:
        if host.state != HOST_STATE_JOINED:
            raise offline(host)
        if (link := self.get(host.id)) and link in self._online:
            return link
        with suppress(TimeoutError):
            async with asyncio.timeout(max(self._patient_until - time.monotonic(), 0)):
                return await self.once_online(host)
        raise offline(host)

    async def ask(self, host: Host, request: Message, response_type: type[R]) -> R:
        """The hub's own call to a host-bound RPC."""
        link = await self.require(host)
        return response_type.FromString(await link.call(path_for(request), request))

    async def once_online(self, host: Host) -> Link:
        while (link := self.get(host.id)) is None or link not in self._online:
            await self._arrival.wait()
        return link


async def record_heard(tx: Transaction, links: Links) -> None:
    """Keeps "last seen" true of a hub that dies with its links open."""
    for link in links.all():
        host = await HOSTS.find(tx, link.host.id)
        if host.online and link.heard_time > host.seen_time.ToDatetime(UTC):
            host.seen_time.FromDatetime(link.heard_time)
            await HOSTS.save(tx, host)


async def require_joined(db: Reader, *host_ids: str) -> None:
    """Work may wait for a host that is offline, but not for one that cannot come back by itself."""
    for host_id in host_ids:
        if (host := await HOSTS.get(db, host_id)) and host.state != HOST_STATE_JOINED:
            raise offline(host)


def offline(host: Host) -> TrussError:
    if host.state == HOST_STATE_REMOVED:
        return TrussError(Reason.HOST_REMOVED, f"The host {host.name} was removed.")
    if host.state != HOST_STATE_JOINED:
        how = "has not joined yet" if host.state == HOST_STATE_INVITED else "was revoked"
        return TrussError(Reason.HOST_OFFLINE, f"{host.name} {how}. `trussctl host rotate {host.name}` gives a code.")
    advice = "Start its node with `trussctl up`." if host.local else "Start its node, or wait for it to return."
    return TrussError(Reason.HOST_OFFLINE, f"{host.name} is offline. {advice}")
