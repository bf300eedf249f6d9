"""TailscaleService, through the `tailscale` command."""

import json
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from truss_agent.machine.processes.child import Child
from truss_agent.machine.processes.tree import PERSON
from truss_api.channel import LOOPBACK
from truss_api.errors import Reason, TrussError
from truss_api.v1 import network_pb2 as pb

_MAC_APP = "/Applications/Tailscale.app/Contents/MacOS/Tailscale"
_HTTPS_PORTS = (443, 8443)
_SECONDS = 20
_TAKEN = "Tailscale serves other things there. See `tailscale serve status`."


class TailscaleService:
    def __init__(self, environment: Callable[[], Mapping[str, str]]) -> None:
        self._environment = environment

    async def GetTailscale(self, request: pb.GetTailscaleRequest) -> pb.GetTailscaleResponse:
        return pb.GetTailscaleResponse(tailscale=await self._look())

    async def ServeOnTailscale(self, request: pb.ServeOnTailscaleRequest) -> pb.ServeOnTailscaleResponse:
        found = await self._look()
        if request.serve and found.problem:
            raise TrussError(Reason.UNSUPPORTED, found.problem)
        if not found.installed:
            return pb.ServeOnTailscaleResponse()
        served = _served(await self._json("serve", "status"))
        if request.preview_port:
            await self._serve_preview(request.preview_port, served, serve=request.serve)
            return pb.ServeOnTailscaleResponse()
        web, sandbox = (f"http://{LOOPBACK}:{port}" for port in (request.web_port, request.sandbox_port))
        if not request.serve:
            for port in (port for port, target in served.items() if target in (web, sandbox)):
                await self._run("serve", f"--https={port}", "off")
            return pb.ServeOnTailscaleResponse()
        free = sorted((p for p in _HTTPS_PORTS if served.get(p, web) == web), key=lambda port: port not in served)
        if not free or served.get(request.sandbox_port, sandbox) != sandbox:
            raise TrussError(Reason.PORT_TAKEN, _TAKEN)
        for port, target in ((free[0], web), (request.sandbox_port, sandbox)):
            await self._run("serve", "--bg", f"--https={port}", target)
        return pb.ServeOnTailscaleResponse(url=f"https://{found.name}:{free[0]}".removesuffix(":443"))

    async def _serve_preview(self, port: int, served: dict[int, str], *, serve: bool) -> None:
        target = f"http://{LOOPBACK}:{port}"
        if serve and served.get(port, target) != target:
            raise TrussError(Reason.PORT_TAKEN, _TAKEN)
        if serve:
            await self._run("serve", "--bg", f"--https={port}", target)
        elif served.get(port) == target:
            await self._run("serve", f"--https={port}", "off")

    @property
    def _program(self) -> str | None:
        return shutil.which("tailscale", path=self._environment().get("PATH", "")) or shutil.which(_MAC_APP)

    async def _look(self) -> pb.Tailscale:
        if not self._program:
            return pb.Tailscale(problem="Tailscale is not installed on the hub's machine.")
        try:
            status = await self._json("status", "--peers=false")
        except TrussError as error:
            return pb.Tailscale(installed=True, problem=error.message)
        if status.get("BackendState") != "Running":
            return pb.Tailscale(installed=True, problem="Tailscale is not connected. Run `tailscale up`.")
        name = (status.get("Self") or {}).get("DNSName", "").rstrip(".").lower()
        found = pb.Tailscale(installed=True, name=name, addresses=status.get("TailscaleIPs"))
        if name not in (status.get("CertDomains") or ()):
            found.problem = "Turn on MagicDNS and HTTPS certificates on the DNS page of Tailscale's admin console."
        return found

    async def _json(self, *args: str) -> dict[str, Any]:
        try:
            return dict(json.loads(await self._run(*args, "--json") or "{}") or {})
        except (ValueError, TypeError) as error:
            raise TrussError(
                Reason.UNSUPPORTED, f"`tailscale {args[0]}` gave no JSON. It needs version 1.52."
            ) from error

    async def _run(self, *args: str) -> bytes:
        command = [self._program or "tailscale", *args]
        try:
            done = await Child(PERSON).run(command, self._environment(), Path("/"), seconds=_SECONDS)
        except OSError as error:
            raise TrussError(Reason.UNSUPPORTED, f"`tailscale {args[0]}` failed: {error}") from error
        if done.status:
            said = " ".join(done.stderr.split())
            raise TrussError(Reason.UNSUPPORTED, f"`tailscale {args[0]}` failed: {said}")
        return done.stdout


def _served(config: dict[str, Any]) -> dict[int, str]:
    """Each port in use, with its target if that is all that it serves."""
    served = {int(port): "" for port in config.get("TCP") or ()}
    for address, site in (config.get("Web") or {}).items():
        if list(handlers := site.get("Handlers") or {}) == ["/"]:
            served[int(address.rpartition(":")[2])] = handlers["/"].get("Proxy", "")
    return served
