"""Join codes, and the tokens that hosts get for them."""

import shlex
from datetime import timedelta

from truss_api import __version__
from truss_api.credentials import hash_secret, new_secret
from truss_api.errors import Reason, TrussError
from truss_api.joining import spell
from truss_api.v1 import host_pb2 as pb
from truss_api.v1.host_pb2 import Host
from truss_api.v1.network_pb2 import Route
from truss_api.v1.token_pb2 import ROLE_NODE, Token
from truss_link import LINK_PROTOCOL
from truss_server.core.auth import tokens
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.fleet.network.routes import Endpoints, warnings_for

INSTALLER_FOLDER = "/agent/"
CODE_LIFE = timedelta(hours=1)
LONGEST_CODE_LIFE = timedelta(days=7)


def mismatch(protocol: int, version: str) -> str:
    node = f"Truss {version[:40] or 'unknown'}, link protocol {protocol}"
    return f"The node ({node}) cannot work with the hub (Truss {__version__}, link protocol {LINK_PROTOCOL})."


def token_of(host: Host) -> Token:
    return Token(id=f"node-{host.id}", name=f"node on {host.name}", role=ROLE_NODE, host_id=host.id)


async def invite(
    tx: Transaction, host: Host, endpoints: Endpoints, route: Route, life: timedelta = CODE_LIFE
) -> pb.Invitation:
    """Voids the host's token and its earlier codes."""
    await void(tx, host)
    host.state = pb.HOST_STATE_INVITED
    host.ClearField("upgrade")
    await HOSTS.save(tx, host)
    secret = new_secret()
    expiry = tx.now + life
    certificate = endpoints.certificate_at(route)
    await tx.execute(
        "INSERT INTO join_codes (code_hash, host_id, expire_time) VALUES (?, ?, ?)",
        *(hash_secret(secret), host.id, expiry.timestamp()),
    )
    fingerprint = certificate.fingerprint if certificate else b""
    code = spell(pb.JoinTicket(hub=route.grpc_url, fingerprint=fingerprint, secret=secret))
    line = f"{install_line(endpoints, route)} -s -- {code}"
    invitation = pb.Invitation(code=code, install_line=line, warnings=warnings_for(route))
    invitation.expire_time.FromDatetime(expiry)
    return invitation


async def void(tx: Transaction, host: Host) -> None:
    await tx.execute("UPDATE join_codes SET revoked = 1 WHERE host_id = ?", host.id)
    await tokens.revoke(tx, token_of(host))


async def redeem(tx: Transaction, request: pb.JoinHostRequest) -> pb.JoinHostResponse:
    if request.protocol != LINK_PROTOCOL:
        advice = "Upgrade the older one; the hub's installer brings a node to its version."
        raise TrussError(Reason.VERSION_MISMATCH, f"{mismatch(request.protocol, request.version)} {advice}")
    rows = await tx.rows("SELECT * FROM join_codes WHERE code_hash = ?", hash_secret(request.secret))
    if not rows:
        raise TrussError(Reason.BAD_JOIN_CODE, "That join code is not from this hub. Run `trussctl host add NAME`.")
    (code,) = rows
    host = await HOSTS.find(tx, code["host_id"])
    advice = (
        f"Get a new one with `trussctl host {'add' if host.state == pb.HOST_STATE_REMOVED else 'rotate'} {host.name}`."
    )
    if code["revoked"]:
        raise TrussError(Reason.JOIN_CODE_REVOKED, f"That join code was revoked. {advice}")
    if code["request_id"] is not None and code["request_id"] != (request.request_id or None):
        raise TrussError(Reason.JOIN_CODE_USED, f"That join code has been used already. {advice}")
    if code["expire_time"] <= tx.now.timestamp():
        raise TrussError(Reason.JOIN_CODE_EXPIRED, f"That join code has expired. {advice}")
    await tx.execute("UPDATE join_codes SET request_id = ? WHERE code_hash = ?", request.request_id, code["code_hash"])
    host.state = pb.HOST_STATE_JOINED
    await HOSTS.save(tx, host)
    await tx.log(host.name, None, pb.JoinHostRequest(version=request.version[:40]), subject=host.name)
    return pb.JoinHostResponse(host=host, token=await tokens.issue(tx, token_of(host)))


def install_line(endpoints: Endpoints, route: Route) -> str:
    """Runs the hub's installer, which with no code upgrades a node."""
    certificate = endpoints.certificate_at(route)
    # With a pin, `-k` only turns off the check of the name: curl still refuses any other key.
    trust = ["-k", "--pinnedpubkey", certificate.key_pin] if certificate else []
    return f"{shlex.join(['curl', '-fsS', *trust, f'{route.web_url}{INSTALLER_FOLDER}install.sh'])} | sh"
