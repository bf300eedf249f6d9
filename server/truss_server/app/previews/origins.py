"""A preview's origin on each route: a name of its own where names can be had, and else a port of its own."""

import enum
import ipaddress
import re
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass

from truss_api.channel import LOOPBACK_NAMES, Target
from truss_api.errors import Reason, TrussError
from truss_api.v1.preview_pb2 import Preview
from truss_server.app.previews.passage import Visit
from truss_server.app.previews.ports import Ports
from truss_server.app.previews.seal import Seal
from truss_server.fleet.network.routes import Endpoints


class Way(enum.Enum):
    LOCALHOST = enum.auto()
    WILDCARD = enum.auto()
    PORT = enum.auto()
    TAILSCALE = enum.auto()


@dataclass(frozen=True)
class Site:
    """Where a request came to."""

    origin: str
    way: Way
    # What tells it from its neighbours: the first label of its name, or its port.
    mark: str

    @property
    def tls(self) -> bool:
        return self.origin.startswith("https:")

    @property
    def by_port(self) -> bool:
        return self.way in (Way.PORT, Way.TAILSCALE)

    @property
    def shares_cookies(self) -> bool:
        """Cookies ignore ports, and one name under a domain can set them for the next. `localhost` is no domain."""
        return self.way is not Way.LOCALHOST


class Origins:
    def __init__(self, endpoints: Endpoints, ports: Ports, seal: Seal) -> None:
        self._endpoints = endpoints
        self._ports = ports
        self._seal = seal

    def way_from(self, page: Target, *, by_port: bool) -> Way:
        """For a device that has Truss's page there. It raises TrussError, with what to change, if there is none."""
        endpoints, settings = self._endpoints, self._endpoints.settings
        if page.origin == settings.tailscale_url:
            return Way.TAILSCALE
        if page.origin != settings.public_url:
            if page.host in LOOPBACK_NAMES and not page.tls:
                return Way.PORT if by_port else Way.LOCALHOST
            if self._is_direct(page):
                return Way.PORT
        if problem := endpoints.preview_problem_behind(page.origin):
            raise TrussError(Reason.UNSUPPORTED, problem)
        return Way.WILDCARD

    def named(self, way: Way, preview: Preview) -> str:
        words = re.sub(r"[^a-z0-9]+", "-", preview.name.lower())[:24].strip("-") or "preview"
        pattern = self._endpoints.settings.preview_url if way is Way.WILDCARD else self._endpoints.localhost_previews
        return pattern.replace("*", f"{words}-{self._suffix(preview.id)}")

    def site_of(self, visit: Visit) -> Site | None:
        """None if its Host is no preview's."""
        holder = self._ports.holders.get(visit.port)
        on_tailscale = bool(holder and holder.on_tailscale)
        try:
            asked = Target.parse(f"{'https' if visit.tls or on_tailscale else 'http'}://{visit.header('host')}")
        except TrussError:
            return None
        if visit.port != self._endpoints.preview_port:
            way = Way.TAILSCALE if on_tailscale else Way.PORT
            return Site(asked.origin, way, str(visit.port)) if self._endpoints.answers_to(asked.host) else None
        label, _, domain = asked.host.partition(".")
        wildcard = self._endpoints.settings.preview_url
        if wildcard and domain == wildcard.partition("*.")[2].partition(":")[0]:
            return Site(wildcard.replace("*", label), Way.WILDCARD, label)
        return Site(asked.origin, Way.LOCALHOST, label) if domain == "localhost" else None

    def is_of(self, site: Site, preview_id: str) -> bool:
        if not site.by_port:
            return site.mark.rpartition("-")[2] == self._suffix(preview_id)
        holder = self._ports.holders.get(int(site.mark))
        return holder is not None and holder.preview_id == preview_id

    def ports_of(self, preview_ids: Container[str]) -> list[int]:
        return [port for port, holder in self._ports.holders.items() if holder.preview_id in preview_ids]

    def _is_direct(self, page: Target) -> bool:
        """No proxy is between. Under another port, an address is taken to be forwarded, and a name to be a proxy's."""
        endpoints = self._endpoints
        has_tls = endpoints.certificate is not None
        if not endpoints.answers_to(page.host) or (page.tls and not has_tls):
            return False
        return page.port == endpoints.web_port or (_is_address(page.host) and page.tls == has_tls)

    def _suffix(self, preview_id: str) -> str:
        """A neighbour must not guess it: every port of this machine is sent that name's cookies."""
        return self._seal.sign("name", preview_id)[:16]


def _is_address(host: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(host))
    return False
