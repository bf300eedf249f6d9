"""The ASGI application: checks where a request comes from, then serves an RPC or a file."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from truss_server.fleet.hosts.joining import INSTALLER_FOLDER
from truss_server.fleet.network.routes import Endpoints

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self' 'unsafe-inline'",  # the dock and the editors place things with inline styles
    "img-src 'self' data: blob:",
    "font-src 'self'",
    "connect-src 'self'",
    "manifest-src 'self'",
    "worker-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
SECURITY_HEADERS = [
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
]


class Pages(NamedTuple):
    bridge: ASGIApp
    ui: ASGIApp
    installer: ASGIApp
    metrics: ASGIApp


class WebApp:
    def __init__(self, pages: Pages, endpoints: Endpoints) -> None:
        self._pages = pages
        self._endpoints = endpoints

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = "; ".join([*_POLICY, self._frames(Headers(scope=scope).get("host", ""))])
                message["headers"] = [*message.get("headers", ()), (b"content-security-policy", policy.encode())]
            await send(message)

        await self._choose(scope)(scope, receive, send_with_policy)

    def _frames(self, host: str) -> str:
        """The panels' sandbox and previews, some of which have a port on the page's own host."""
        endpoints = self._endpoints
        sandbox = endpoints.sandbox_url or f"*:{endpoints.sandbox_port}"
        named = re.fullmatch(r"([A-Za-z0-9.-]+)(:\d+)?", host)
        beside = f"{named[1] if named else '*'}:*"  # a policy cannot name an IPv6 address
        return f"frame-src {sandbox} {beside} {endpoints.localhost_previews} {endpoints.settings.preview_url}".rstrip()

    def _choose(self, scope: Scope) -> ASGIApp:
        if scope["method"] == "GET" and scope["path"].startswith(INSTALLER_FOLDER):
            return self._pages.installer  # by any name: a join code may have one that the hub does not know
        if refusal := self._refusal(Headers(scope=scope)):
            return refusal
        if scope["method"] == "POST":
            return self._pages.bridge
        return self._pages.metrics if scope["path"] == "/metrics" else self._pages.ui

    def _refusal(self, headers: Headers) -> ASGIApp | None:
        """A strange Host is a name rebound to this machine; a strange Origin is another site's page."""
        host, origin = headers.get("host", ""), headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if not self._endpoints.answers_to(name):
                return PlainTextResponse("This hub does not answer to that name. See TRUSS_ALLOWED_HOSTS.", 403)
            if origin is not None and urlsplit(origin).netloc != host and origin not in self._endpoints.origins:
                return PlainTextResponse("Pages from other origins may not call this hub.", 403)
        except ValueError:
            return PlainTextResponse("The Host or Origin header is malformed.", 400)
        return None
