"""Sign-in links for other devices."""

from urllib.parse import urlencode

import segno

from truss_api.v1.network_pb2 import ROUTE_KIND_LOOPBACK, ROUTE_KIND_PROXY
from truss_api.v1.token_pb2 import CreateLoginCodeResponse
from truss_server.fleet.network.routes import Endpoints, warnings_for


def remote_link(endpoints: Endpoints, address: str, code: str) -> CreateLoginCodeResponse:
    """A browser is sent to `tailscale serve` if that is on, since it trusts that certificate."""
    route = endpoints.route_to(address)
    served = not address and route.kind != ROUTE_KIND_PROXY and endpoints.settings.tailscale_url
    facts = {"code": code}
    if not (served and route.kind == ROUTE_KIND_LOOPBACK):
        facts["grpc"] = route.grpc_url
    if certificate := endpoints.certificate_at(route):
        facts["sha256"] = certificate.fingerprint.hex()
    url = f"{served or route.web_url}/#{urlencode(facts, safe=':/')}"
    rows = ["".join(map(str, row)) for row in segno.make_qr(url, error="L").matrix]
    return CreateLoginCodeResponse(url=url, qr_rows=rows, warnings=[] if served else warnings_for(route))
