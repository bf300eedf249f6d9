"""`/agent/install.sh` and the wheel that it installs. Neither holds a secret, so neither needs a token."""

import asyncio
import hashlib
import shlex
from pathlib import Path

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from truss_api import __version__
from truss_api.channel import LOOPBACK
from truss_server.app.installer import wheel
from truss_server.fleet.hosts.joining import INSTALLER_FOLDER
from truss_server.fleet.network.routes import Endpoints

_SCRIPT = Path(__file__).with_name("install.sh")


class InstallerFiles:
    def __init__(self, endpoints: Endpoints) -> None:
        self._endpoints = endpoints
        self._wheel: asyncio.Task[bytes] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (await self._answer(Request(scope)))(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        name = request.scope["path"].removeprefix(INSTALLER_FOLDER)
        if name not in (_SCRIPT.name, wheel.NAME):
            return PlainTextResponse(
                f"This hub has {INSTALLER_FOLDER}{_SCRIPT.name} and {INSTALLER_FOLDER}{wheel.NAME}.", 404
            )
        self._wheel = self._wheel or asyncio.create_task(asyncio.to_thread(wheel.repack))
        packed = await asyncio.shield(self._wheel)
        headers = {"cache-control": "no-store"}
        if name == wheel.NAME:
            return Response(packed, media_type="application/zip", headers=headers)
        facts = {
            "version": __version__,
            "wheel_url": f"{self._base(request)}{INSTALLER_FOLDER}{wheel.NAME}",
            "wheel_sha256": hashlib.sha256(packed).hexdigest(),
        }
        lines = "\n".join(f"{key}={shlex.quote(value)}" for key, value in facts.items())
        return PlainTextResponse(_SCRIPT.read_text().replace("# FACTS", lines, 1), headers=headers)

    def _base(self, request: Request) -> str:
        """A proxy comes by loopback, and may have changed the name and the scheme."""
        proxied = request.scope["server"][0] == LOOPBACK and self._endpoints.settings.public_url
        return proxied or f"{request.scope['scheme']}://{request.headers.get('host', '')}"
