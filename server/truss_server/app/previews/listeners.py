"""The hub's ports for previews, opened and closed as previews, the settings and the machine's addresses change."""

from __future__ import annotations

import asyncio
import errno
import socket
import ssl
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from truss_api.channel import LOOPBACK
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1.network_pb2 import ServeOnTailscaleRequest, ServeOnTailscaleResponse
from truss_api.v1.preview_pb2 import PREVIEW_STATE_RUNNING, PREVIEW_STATE_STARTING
from truss_server.app.network.listeners import cause_of, listen
from truss_server.app.previews import proxy
from truss_server.app.previews.known import KnownPreviews
from truss_server.app.previews.passage import Gate
from truss_server.app.previews.ports import Holder, Ports
from truss_server.core.problems import Problems
from truss_server.core.store.database import Database
from truss_server.fleet.hosts.links import Link, Links
from truss_server.fleet.hosts.rows import find_host
from truss_server.fleet.network.routes import Endpoints

if TYPE_CHECKING:
    from truss_server.fleet.network.certificate import Certificate

# A port outlasts its preview by this long, since an offered one goes and comes back whenever its server restarts.
LINGER_SECONDS = 600
# Browsers try this first for `localhost`, so whoever else listened there would be sent the links.
_LOOPBACK_V6 = "::1"
_NO_SUCH_ADDRESS = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)


class _Listener(NamedTuple):
    address: str
    port: int
    certificate: Certificate | None


@dataclass
class PreviewListeners:
    database: Database
    links: Links
    endpoints: Endpoints
    problems: Problems
    known: KnownPreviews
    ports: Ports
    gate: Gate
    _open: dict[_Listener, AsyncExitStack] = field(default_factory=dict)
    # By port: when its preview was last known to be there.
    _seen_times: dict[int, float] = field(default_factory=dict)
    _named_problems: list[str] = field(default_factory=list)
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def start(self, named: socket.socket) -> None:
        """`named` is on loopback, and serves every preview that has a name of its own."""
        await self.known.read()
        await self.ports.read()
        self.endpoints.preview_port = named.getsockname()[1]
        await self._serve(_Listener(LOOPBACK, self.endpoints.preview_port, None), named)

    async def close(self) -> None:
        async with self._lock:
            await self._close(set(self._open))

    async def refresh(self) -> None:
        async with self._lock:
            ports = self._ports_in_use()
            named = self._listeners_of(self.endpoints.preview_port, beyond=bool(self.endpoints.settings.preview_url))
            others = {each for port in ports for each in self._listeners_for(port, self.ports.holders[port])}
            await self._close(self._open.keys() - named - others)
            problems = []
            for listener in (named | others) - self._open.keys():
                try:
                    await self._listen(listener)
                except OSError as error:
                    if listener in named:  # any other preview takes a new port when it is next opened
                        place = f"port {listener.port} of {listener.address}"
                        advice = "Stop whatever else listens there."
                        problems.append(f"The hub cannot serve previews at {place}: {cause_of(error)}. {advice}")
            self._named_problems = sorted(problems)
            self.problems.set("previews", self._named_problems)
            await self._withdraw({port for port in self.ports.served if not self._is_on_tailscale(port, ports)})

    async def named_port(self) -> int:
        """It raises TrussError while another program has that port, and so would be sent the link."""
        if self._named_problems:
            await self.refresh()
        if self._named_problems:
            raise TrussError(Reason.PORT_TAKEN, self._named_problems[0])
        return self.endpoints.preview_port

    async def port_for(self, holder: Holder) -> int:
        """The one that it had, or else a new one. It is being served when this returns."""
        live = (PREVIEW_STATE_STARTING, PREVIEW_STATE_RUNNING)
        async with self._lock:
            in_use = {preview.id for preview in self.known.by_id.values() if preview.state in live}
            allowed = self.endpoints.preview_ports
            for port in self.ports.candidates(holder, allowed, in_use):
                if port != self.endpoints.preview_port and await self._take(port, holder):
                    return port
        why = f"The hub has no port left for this preview among {allowed[0]}-{allowed[-1]}."
        raise TrussError(
            Reason.UNSUPPORTED, f"{why} Stop another, or give more: `trussctl network set --preview-ports`."
        )

    async def _take(self, port: int, holder: Holder) -> bool:
        """False if something else has that port."""
        is_new = self.ports.holders.get(port) != holder
        if is_new:
            await self._close({each for each in self._open if each.port == port})
        wanted = self._listeners_for(port, holder)
        try:
            for listener in wanted - self._open.keys():
                await self._listen(listener)
            if holder.on_tailscale and port not in self.ports.served:
                await self._tell_tailscale(port, serve=True)
        except OSError as error:
            await self._close(wanted & self._open.keys())
            if error.errno in (errno.EADDRINUSE, errno.EACCES):
                return False
            raise TrussError(Reason.UNSUPPORTED, f"The hub cannot listen on port {port}: {cause_of(error)}.") from error
        except TrussError as error:
            await self._close(wanted & self._open.keys())
            if error.reason is Reason.PORT_TAKEN:
                return False
            raise
        if is_new:
            await self.ports.give(port, holder)
        self._seen_times[port] = time.monotonic()
        return True

    def _ports_in_use(self) -> set[int]:
        now = time.monotonic()
        for port, holder in self.ports.holders.items():
            if holder.preview_id in self.known.by_id:
                self._seen_times[port] = now
        recent = (port for port, seen in self._seen_times.items() if now - seen < LINGER_SECONDS)
        return {port for port in recent if port in self.endpoints.preview_ports}

    def _is_on_tailscale(self, port: int, in_use: set[int]) -> bool:
        return bool(self.endpoints.settings.tailscale_url) and port in in_use and self.ports.holders[port].on_tailscale

    def _listeners_for(self, port: int, holder: Holder) -> set[_Listener]:
        return self._listeners_of(port, beyond=not holder.on_tailscale)

    def _listeners_of(self, port: int, *, beyond: bool) -> set[_Listener]:
        """On loopback and, if `beyond`, wherever else the hub listens, with TLS unless that was turned off."""
        endpoints = self.endpoints
        certificates: dict[str, Certificate | None] = {LOOPBACK: None, _LOOPBACK_V6: None}
        if beyond and (endpoints.certificate or endpoints.settings.insecure):
            certificates |= dict.fromkeys(endpoints.listening, endpoints.certificate)
        return {_Listener(address, port, certificate) for address, certificate in certificates.items()}

    async def _listen(self, listener: _Listener) -> None:
        """Raises OSError. An address that the machine does not have is passed over."""
        try:
            bound = listen(listener.address, listener.port)
        except OSError as error:
            if error.errno in _NO_SUCH_ADDRESS:
                return
            raise
        await self._serve(listener, bound)

    async def _serve(self, listener: _Listener, bound: socket.socket) -> None:
        async with AsyncExitStack() as stack:
            stack.enter_context(bound)
            tls = None
            if certificate := listener.certificate:
                tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                tls.load_cert_chain(certificate.chain_file, certificate.key_file)
            await stack.enter_async_context(proxy.serving(bound, self.gate, self._link_to, tls))
            self._open[listener] = stack.pop_all()

    async def _close(self, listeners: set[_Listener]) -> None:
        for listener in listeners:
            await self._open.pop(listener).aclose()

    async def _link_to(self, host_id: str) -> Link:
        if link := self.links.get(host_id):
            return await self.links.require(link.host)
        async with self.database.read() as db:
            host = await find_host(db, host_id)
        return await self.links.require(host)

    async def _withdraw(self, ports: set[int]) -> None:
        """Takes them off the tailnet. What cannot be done now is tried at the next refresh."""
        if any(link.host.local for link in self.links.all()):
            for port in ports:
                with suppress(TrussError):
                    await self._tell_tailscale(port, serve=False)

    async def _tell_tailscale(self, port: int, *, serve: bool) -> None:
        async with self.database.read() as db:
            host = await find_host(db, "")
        asked = ServeOnTailscaleRequest(request_id=new_id(), serve=serve, preview_port=port)
        await self.links.ask(host, asked, ServeOnTailscaleResponse)
        await self.ports.note_served(port, serve)
