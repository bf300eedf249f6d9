"""Trading a join code for this host's token."""

import asyncio

import grpc

from truss_agent.machine.credentials import Credentials
from truss_api import __version__
from truss_api.channel import Target, given_certificate
from truss_api.credentials import hash_secret, new_id
from truss_api.errors import Reason, TrussError
from truss_api.home import Home, LineFile
from truss_api.joining import pinned, read_code
from truss_api.v1.host_pb2 import JoinHostRequest, JoinHostResponse
from truss_api.v1.host_pb2_grpc import HostServiceStub
from truss_link import LINK_PROTOCOL

_CALL_SECONDS = 20
_ATTEMPTS = 3


def join(home: Home, code: str) -> str:
    """Returns a sentence for the user. The same code again changes nothing, so an installer can be run twice."""
    ticket = read_code(code)
    if home.grpc_address.read():
        why = f"{home.root} is a hub's home, and its node works for that hub. Set TRUSS_HOME to another folder."
        raise TrussError(Reason.ALREADY_RUNNING, why)
    spent = LineFile(home.node / "joined-with")
    if home.joined_hub.target() and spent.read() == hash_secret(ticket.secret):
        return "This machine has joined with that code already."
    # A connection that is cut after the hub has answered must not waste the code.
    attempt = LineFile(home.node / "join-request")
    attempt.write(request_id := attempt.read() or new_id())
    request = JoinHostRequest(request_id=request_id, secret=ticket.secret, protocol=LINK_PROTOCOL, version=__version__)
    with pinned(Target.parse(ticket.hub, given_certificate()), ticket.fingerprint) as target:
        joined = asyncio.run(_exchange(target, request))
        Credentials(home).drop_next()
        home.joined_hub.save(target, joined.token)
    spent.write(hash_secret(ticket.secret))
    attempt.path.unlink()
    return f"Joined the hub at {target} as {joined.host.name}."


async def _exchange(target: Target, request: JoinHostRequest) -> JoinHostResponse:
    for _ in range(_ATTEMPTS):
        try:
            async with target.open() as channel:
                return await HostServiceStub(channel).JoinHost(request, timeout=_CALL_SECONDS)
        except grpc.RpcError as failure:
            error = target.explain(TrussError.from_rpc(failure))
            if error.reason not in (Reason.HUB_UNREACHABLE, Reason.TIMED_OUT):
                raise error from None
        await asyncio.sleep(0.5)
    advice = "Check that it listens there (`trussctl network`), and any firewall between."
    raise TrussError(Reason.HUB_UNREACHABLE, f"The hub at {target} does not answer. {advice}")
