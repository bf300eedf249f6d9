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
from truss_api.v1.network_pb2 import Route
from truss_server.app.installer import wheel
from truss_server.fleet.network.routes import Reach

FOLDER = "/agent/"
_SCRIPT = Path(__file__).with_name("install.sh")


def install_line(reach: Reach, route: Route, code: str) -> str:
    """With a pin, `-k` only turns off the check of the name: curl still refuses any other key."""
    certificate = reach.certificate_at(route)
    trust = ["-k", "--pinnedpubkey", certificate.key_pin] if certificate else []
    return f"{shlex.join(['curl', '-fsS', *trust, f'{route.web_url}{FOLDER}{_SCRIPT.name}'])} | sh -s -- {code}"


class InstallerFiles:
    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        self._wheel: asyncio.Task[bytes] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (await self._answer(Request(scope)))(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        name = request.scope["path"].removeprefix(FOLDER)
        if name not in (_SCRIPT.name, wheel.NAME):
            return PlainTextResponse(f"This hub has {FOLDER}{_SCRIPT.name} and {FOLDER}{wheel.NAME}.", 404)
        self._wheel = self._wheel or asyncio.create_task(asyncio.to_thread(wheel.repack))
        packed, headers = await asyncio.shield(self._wheel), {"cache-control": "no-store"}
        if name == wheel.NAME:
            return Response(packed, media_type="application/zip", headers=headers)
        facts = {
            "version": __version__,
            "wheel_url": f"{self._base(request)}{FOLDER}{wheel.NAME}",
            "wheel_sha256": hashlib.sha256(packed).hexdigest(),
        }
        lines = "\n".join(f"{key}={shlex.quote(value)}" for key, value in facts.items())
        return PlainTextResponse(_SCRIPT.read_text().replace("# FACTS", lines, 1), headers=headers)

    def _base(self, request: Request) -> str:
        """A proxy comes by loopback, and may have changed the name and the scheme."""
        proxied = request.scope["server"][0] == LOOPBACK and self._reach.settings.public_url
        return proxied or f"{request.scope['scheme']}://{request.headers.get('host', '')}"
