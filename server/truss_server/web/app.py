"""The ASGI application: checks where a request comes from, then serves an RPC or a file."""

from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

LOOPBACK_NAMES = frozenset({"localhost", "127.0.0.1", "::1"})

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


def security_headers(frame_source: str) -> list[tuple[str, str]]:
    return [
        ("content-security-policy", "; ".join([*_POLICY, f"frame-src {frame_source}"])),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "no-referrer"),
        ("cross-origin-resource-policy", "same-origin"),
    ]


class WebApp:
    def __init__(self, bridge: ASGIApp, files: ASGIApp, more_hosts: Collection[str] = ()) -> None:
        self._bridge = bridge
        self._files = files
        self._hosts = LOOPBACK_NAMES | {name.lower() for name in more_hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._refusal(Headers(scope=scope)) or (self._bridge if scope["method"] == "POST" else self._files)
        await app(scope, receive, send)

    def _refusal(self, headers: Headers) -> ASGIApp | None:
        """A strange Host is a name rebound to this machine; a strange Origin is another site's page."""
        host, origin = headers.get("host", ""), headers.get("origin")
        try:
            if urlsplit(f"//{host}").hostname not in self._hosts:
                return PlainTextResponse("This hub does not answer to that name. See TRUSS_ALLOWED_HOSTS.", 403)
            if origin is not None and urlsplit(origin).netloc != host:
                return PlainTextResponse("Pages from other origins may not call this hub.", 403)
        except ValueError:
            return PlainTextResponse("The Host or Origin header is malformed.", 400)
        return None
