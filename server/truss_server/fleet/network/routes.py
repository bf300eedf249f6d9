"""The ways in which the hub can be reached just now."""

from __future__ import annotations

import ipaddress
import re
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import psutil

from truss_api.channel import LOOPBACK, LOOPBACK_NAMES, Target
from truss_api.errors import Reason, TrussError
from truss_api.v1 import network_pb2 as pb
from truss_api.v1.network_pb2 import NetworkSettings, Route
from truss_server.fleet.network.settings import PREVIEW_PORTS

if TYPE_CHECKING:
    from truss_server.fleet.network.certificate import Certificate

_KINDS = {
    pb.ROUTE_KIND_TAILSCALE: r"tailscale\d*",
    pb.ROUTE_KIND_WIREGUARD: r"wg.*",
    pb.ROUTE_KIND_NETBIRD: r"wt\d+|utun100",
    pb.ROUTE_KIND_ZEROTIER: r"zt.+|feth\d+",
}
_ENCRYPTED = frozenset(_KINDS)
_BRIDGES = re.compile(r"(docker|br-|virbr|podman|cni|bridge).*")
# On macOS its interface is one more `utun`.
_TAILSCALE_RANGE = ipaddress.ip_network("100.64.0.0/10")

ONLY_HERE = "The hub answers on this machine only. For another to reach it, run `trussctl network set --listen all`."
PLAINTEXT = "Nothing is encrypted: whoever can read this network can take the tokens, and with them your machines."


def machine_addresses() -> dict[str, str]:
    """Each with its interface. Without loopback and link-local ones."""
    up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    found = {
        ipaddress.ip_address(each.address): name
        for name, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if each.family in (socket.AF_INET, socket.AF_INET6) and name in up
    }
    return {str(ip): name for ip, name in found.items() if not (ip.is_loopback or ip.is_link_local)}


@dataclass
class Endpoints:
    """The listeners keep it up to date."""

    web_port: int = 0
    grpc_port: int = 0
    sandbox_port: int = 0
    # Where a proxy serves that port, if one does.
    sandbox_url: str = ""
    # It serves every preview that has a name of its own.
    preview_port: int = 0
    settings: NetworkSettings = field(default_factory=NetworkSettings)
    # From TRUSS_ALLOWED_HOSTS.
    more_hosts: frozenset[str] = frozenset()
    listening: frozenset[str] = frozenset()
    certificate: Certificate | None = None

    @property
    def web_url(self) -> str:
        return f"http://{LOOPBACK}:{self.web_port}"

    @property
    def grpc_address(self) -> str:
        return f"{LOOPBACK}:{self.grpc_port}"

    @property
    def origins(self) -> list[str]:
        """Of the proxies in front of it."""
        return [url for url in (self.settings.public_url, self.settings.tailscale_url) if url]

    @property
    def localhost_previews(self) -> str:
        return f"http://*.localhost:{self.preview_port}"

    @property
    def preview_ports(self) -> range:
        first, last = map(int, self._preview_ports_text.split("-"))
        return range(first, last + 1)

    @property
    def preview_problem(self) -> str:
        """What to change, if previews cannot be served through the reverse proxy."""
        return self.preview_problem_behind(self.settings.public_url) if self.settings.public_url else ""

    def preview_problem_behind(self, proxy_url: str) -> str:
        if not self.settings.preview_url:
            return (
                f"Previews need names of their own behind the proxy at {proxy_url}. Have it pass a wildcard name on to "
                f"port {self.preview_port}, and run `trussctl network set --preview-url 'https://*.preview.example.com'`."
            )
        if proxy_url.startswith("https:") and not self.settings.preview_url.startswith("https:"):
            return f"A page at {proxy_url} cannot show one without TLS. Give `--preview-url` an https address."
        return ""

    def answers_to(self, name: str) -> bool:
        """An address cannot be rebound as a name can, so any will do: one may be forwarded to this machine."""
        if name in (*LOOPBACK_NAMES, *self.more_hosts, *(urlsplit(url).hostname for url in self.origins)):
            return True
        if not self.listening:
            return False
        with suppress(ValueError):
            return bool(ipaddress.ip_address(name))
        machine = socket.gethostname().lower()
        short = machine.partition(".")[0]
        return name in (machine, short, f"{short}.local", *(self.certificate.names if self.certificate else ()))

    def routes(self) -> list[Route]:
        interfaces = dict.fromkeys(self.listening, "") | machine_addresses()
        routes = [self._at(address, _kind(address, name), name) for address, name in interfaces.items()]
        for route in routes:
            route.open = route.address in self.listening
        routes.sort(key=lambda each: (each.kind, ":" in each.address, bool(_BRIDGES.fullmatch(each.interface))))
        # Clients check an authority's certificate by name.
        names = self.certificate.names[:1] if self.certificate and self.listening else ()
        routes[:0] = [self._at(name, pb.ROUTE_KIND_DIRECT) for name in names]
        if url := self.settings.public_url:
            grpc = str(Target.parse(self.settings.public_grpc_url or url))
            address = Target.parse(url).host
            routes.insert(0, Route(kind=pb.ROUTE_KIND_PROXY, address=address, open=True, web_url=url, grpc_url=grpc))
            routes[0].preview_url = "" if self.preview_problem else self.settings.preview_url
        routes.append(self._at(LOOPBACK, pb.ROUTE_KIND_LOOPBACK))
        return sorted(routes, key=lambda each: not each.open)

    def route_to(self, address: str) -> Route:
        """Empty takes the best. One that is not this machine's is taken to lead to it."""
        routes, address = self.routes(), address.strip().strip("[]").lower()
        if route := next((each for each in routes if each.open and address in ("", each.address)), None):
            return route
        if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]*|[0-9a-f.]*:[0-9a-f.]*:[0-9a-f:.]*", address):
            raise TrussError(Reason.INVALID, f"{address[:80]!r} is not a name or an IP address. Give no port.")
        if not self.listening or any(each.address == address for each in routes):
            advice = "Open it with `trussctl network set --listen all`."
            raise TrussError(Reason.INVALID, f"The hub does not listen at {address}. {advice}")
        return self._at(address, pb.ROUTE_KIND_DIRECT)

    def certificate_at(self, route: Route) -> Certificate | None:
        return None if route.kind in (pb.ROUTE_KIND_PROXY, pb.ROUTE_KIND_LOOPBACK) else self.certificate

    def _at(self, address: str, kind: pb.RouteKind.ValueType, interface: str = "") -> Route:
        tls = kind != pb.ROUTE_KIND_LOOPBACK and not self.settings.insecure
        web = f"{'https' if tls else 'http'}://{Target(address, self.web_port, tls).address}"
        grpc = str(Target(address, self.grpc_port, tls))
        route = Route(kind=kind, address=address, interface=interface, open=True, web_url=web, grpc_url=grpc)
        by_port = f"{web.rpartition(':')[0]}:{self._preview_ports_text}"
        route.preview_url = self.localhost_previews if kind == pb.ROUTE_KIND_LOOPBACK else by_port
        return route

    @property
    def _preview_ports_text(self) -> str:
        return self.settings.preview_ports or PREVIEW_PORTS


def warnings_for(route: Route) -> list[str]:
    if route.kind == pb.ROUTE_KIND_LOOPBACK:
        return [ONLY_HERE]
    plain = any(url.startswith("http://") for url in (route.web_url, route.grpc_url))
    return [PLAINTEXT] if plain and route.kind not in _ENCRYPTED else []


def _kind(address: str, interface: str) -> pb.RouteKind.ValueType:
    if kind := next((kind for kind, names in _KINDS.items() if re.fullmatch(names, interface)), None):
        return kind
    tailscale = interface.startswith("utun") and ipaddress.ip_address(address) in _TAILSCALE_RANGE
    return pb.ROUTE_KIND_TAILSCALE if tailscale else pb.ROUTE_KIND_DIRECT
