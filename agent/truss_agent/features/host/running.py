"""Starting and stopping a joined node in the background."""

import asyncio
import shutil
import sys
import time
from pathlib import Path

import grpc

from truss_agent.machine.credentials import Credentials
from truss_api.channel import bearer
from truss_api.daemon import Daemon, stop
from truss_api.errors import Reason, TrussError
from truss_api.home import Home
from truss_api.user_service import user_service
from truss_api.v1.hub_pb2 import GetStatusRequest
from truss_api.v1.hub_pb2_grpc import HubServiceStub

_START_SECONDS = 60
_CALL_SECONDS = 15


async def start(home: Home, *, as_service: bool, restart: bool) -> list[str]:
    """Returns what to tell the user."""
    if not home.joined_hub.target():
        raise TrussError(Reason.NOT_FOUND, f"{home.root} has joined no hub. Run `truss-node join CODE` first.")
    service, notes = user_service(home, "node"), []
    # With its links unresolved, so that the service follows an upgrade.
    script = Path(sys.argv[0]).absolute()
    if as_service and not service.file.exists():
        try:
            service.require_manager()
        except TrussError as error:
            notes.append(f"{error.message} So it will not start at boot: run `TRUSS_HOME={home.root} {script} start`.")
            as_service = False
        restart |= as_service
    if restart:
        await stop(home.node_lock.holder())
    if as_service:
        notes += filter(None, [service.install(script)])
    daemon = None if home.node_lock.holder() else Daemon(home, "node", script)
    deadline = time.monotonic() + _START_SECONDS
    while not home.node_lock.holder():
        if cause := (daemon and daemon.cause_of_exit()) or (time.monotonic() > deadline and f"see {home.logs}."):
            raise TrussError(Reason.INTERNAL, f"The node did not start: {cause}")
        await asyncio.sleep(0.05)
    await _check_token(home)
    return [f"The node is running{f' as the service {service.name}' if service.file.exists() else ''}.", *notes]


async def leave(home: Home) -> None:
    """Its worktrees, checkpoints and logs stay."""
    if not home.joined_hub.target():
        return
    user_service(home, "node").remove()
    await stop(home.node_lock.holder())
    for name in ("hub", "hub.pem", "token", "next-token", "joined-with"):
        (home.node / name).unlink(missing_ok=True)
    shutil.rmtree(home.node / "bin", ignore_errors=True)


async def _check_token(home: Home) -> None:
    target, token = Credentials(home).read()
    try:
        async with target.open() as channel:
            await HubServiceStub(channel).GetStatus(GetStatusRequest(), metadata=bearer(token), timeout=_CALL_SECONDS)
    except grpc.RpcError as failure:
        error = target.explain(TrussError.from_rpc(failure))
        cause = "it has been revoked, and needs a new code" if error.reason is Reason.BAD_TOKEN else error.message
        raise TrussError(error.reason, f"The node runs, but cannot link to {target}: {cause}") from None
