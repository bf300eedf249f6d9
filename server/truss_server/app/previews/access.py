"""The parts through which browsers reach previews, and the links that let one in."""

from dataclasses import replace

from truss_api import limits
from truss_api.channel import LOOPBACK_NAMES, Target
from truss_api.errors import Reason, TrussError
from truss_api.home import Home
from truss_api.v1 import preview_pb2 as pb
from truss_api.v1.token_pb2 import Token
from truss_server.app.previews.gate import PreviewGate, link_to_enter
from truss_server.app.previews.known import KnownPreviews
from truss_server.app.previews.listeners import PreviewListeners
from truss_server.app.previews.origins import Origins, Way
from truss_server.app.previews.policy import is_confined
from truss_server.app.previews.ports import Holder, Ports
from truss_server.app.previews.reports import Reports
from truss_server.app.previews.seal import Seal
from truss_server.app.previews.sign_in import SignIn, SignIns
from truss_server.core.auth.gate import SIGN_IN
from truss_server.core.auth.keyring import Keyring
from truss_server.core.problems import Problems
from truss_server.core.store.broker import Broker
from truss_server.core.store.database import Database
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import find_host
from truss_server.fleet.network.routes import Endpoints
from truss_server.work.previews.rows import PREVIEWS

_PATH_BYTES = 4 * limits.KIB


class PreviewAccess:
    def __init__(
        self,
        home: Home,
        database: Database,
        broker: Broker,
        keyring: Keyring,
        links: Links,
        endpoints: Endpoints,
        problems: Problems,
    ) -> None:
        self._database = database
        self._keyring = keyring
        self._endpoints = endpoints
        seal = Seal(home.preview_key)
        ports = Ports(database)
        self._origins = Origins(endpoints, ports, seal)
        self._sign_ins = SignIns(keyring, self._origins, seal, database.clock)
        self.known = KnownPreviews(database, broker)
        gate = PreviewGate(keyring, links, self.known, self._origins, self._sign_ins, Reports(database), seal)
        self.listeners = PreviewListeners(database, links, endpoints, problems, self.known, ports, gate)

    async def open(self, request: pb.OpenPreviewRequest, caller: Token) -> pb.OpenPreviewResponse:
        limits.check_size("The path", len(request.path.encode()), _PATH_BYTES)
        page = _page(request.web_origin or self._endpoints.web_url)
        async with self._database.read() as db:
            preview = await PREVIEWS.find(db, request.preview_id)
            host = await find_host(db, preview.host_id)
        await self.known.read()  # it may have been started this instant
        way = self._origins.way_from(page, by_port=request.by_port)
        if way is Way.PORT and page.host in LOOPBACK_NAMES and not page.tls:
            _require_no_secret(preview, is_local=host.local)
        if way in (Way.PORT, Way.TAILSCALE):
            port = await self.listeners.port_for(Holder(preview.id, on_tailscale=way is Way.TAILSCALE))
            origin = replace(page, port=port).origin
        else:
            port = await self.listeners.named_port()
            origin = self._origins.named(way, preview)
        key = self._keyring.key_of(caller.id)
        if key is None:
            raise TrussError(Reason.BAD_TOKEN, f"The token was revoked. {SIGN_IN}")
        code = self._sign_ins.new_code(SignIn(preview.id, key, page.origin), request.path)
        url = link_to_enter(origin, code, request.path)
        return pb.OpenPreviewResponse(url=url, origin=origin, if_unreachable=_advice(way, port, tls=page.tls))


def _page(web_origin: str) -> Target:
    try:
        return Target.parse(web_origin)
    except TrussError:
        raise TrussError(Reason.INVALID, f"{web_origin[:200]!r} is not an origin such as https://host:4040.") from None


def _require_no_secret(preview: pb.Preview, *, is_local: bool) -> None:
    """A cookie for loopback goes to every port, so it may open only what any process here can reach as it is."""
    if is_confined(preview) or not is_local:
        raise TrussError(
            Reason.UNSUPPORTED,
            "On this machine's own address, Safari cannot keep this preview apart from other servers. "
            "Use another browser, or open Truss over TLS: `trussctl network set --listen all` or `--tailscale-serve`.",
        )


def _advice(way: Way, port: int, *, tls: bool) -> str:
    match way:
        case Way.LOCALHOST:
            return f"If you reach Truss through a tunnel or a container, forward port {port} too, under that number."
        case Way.WILDCARD:
            needs = f"The proxy's wildcard name needs DNS and a certificate, and must lead to port {port} of the hub."
            return f"{needs} If `--preview-url` is new, reload this page."
        case Way.TAILSCALE:
            return f"Your tailnet's access rules must let this device reach port {port}."
        case Way.PORT:
            certificate = " If the browser doubts the hub's certificate, open the preview in a tab once, and accept it."
            return f"This device must reach port {port} of the hub, past any firewall.{certificate if tls else ''}"
