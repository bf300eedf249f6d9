"""What an app's answer may tell a browser, and what the gate adds to it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from truss_api.v1.preview_pb2 import Preview
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_NETWORK
from truss_server.app.previews.cookies import AppCookies
from truss_server.app.previews.origins import Site
from truss_server.app.previews.passage import Headers, header_of

OWN_FOLDER = "/.truss/"
PAGE_SCRIPT = f"{OWN_FOLDER}page.js"
POLICY = "content-security-policy"

# The starts of the names of headers that are not the app's to send.
_WITHHELD = (
    # They would let other origins in, or keep Truss's page out.
    *("access-control-", "cross-origin-resource-policy", "timing-allow-origin", "origin-agent-cluster"),
    "x-frame-options",
    # They bind the whole host, Truss's page too, or report the addresses that are asked for, a link's too.
    *("strict-transport-security", "alt-svc", "nel", "report-to", "reporting-endpoints"),
    # They are orders to a reverse proxy.
    *("x-accel-", "x-sendfile", "surrogate-control", "cdn-cache-control", "cloudflare-cdn-cache-control"),
)
_HOST = re.compile(r"(\*\.)?[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:\d{1,5})?")


def is_confined(preview: Preview) -> bool:
    return preview.sandbox == SANDBOX_LEVEL_NETWORK


def framed_only_by(framer: str) -> str:
    return f"frame-ancestors 'self' {_as_source(framer)}"


@dataclass(frozen=True)
class Answering:
    """Edits the answer to one request."""

    preview: Preview
    site: Site
    framer: str
    cookies: AppCookies
    path: str
    # That of Truss's script.
    nonce: str

    def __call__(self, status: int, answered: Headers) -> Headers:
        headers = [edited for name, value in answered for edited in self._edit(name, value)]
        headers += [(POLICY, self._own_policy()), ("cross-origin-resource-policy", "same-origin")]
        if self.site.tls:
            headers.append(("origin-agent-cluster", "?1"))  # so `document.domain` joins no two previews
        # A 304 that says nothing of caching leaves in force what the browser has stored.
        silent = status == 304 and not header_of(headers, "cache-control")
        return _private(headers) if self.site.shares_cookies and not silent else headers

    def _edit(self, name: str, value: str) -> Iterator[tuple[str, str]]:
        if name == "set-cookie":
            yield from ((name, each) for each in self.cookies.for_browser(value, self.path))
        elif name == "clear-site-data":
            yield from self._clearing(value)
        elif name in (POLICY, f"{POLICY}-report-only"):
            yield from ((name, policy) for policy in map(self._admitting_truss, value.split(",")) if policy)
        elif name == "referrer-policy" and self.site.shares_cookies and not self.site.tls:
            # Its own forms would say `Origin: null`, and without TLS nothing else tells them from a stranger's.
            yield name, re.sub(r"no-referrer(?![\w-])", "same-origin", value)
        elif not name.startswith(_WITHHELD):
            yield name, value

    def _clearing(self, value: str) -> Iterator[tuple[str, str]]:
        """The browser would clear the sign-in too, and every neighbour's cookies."""
        kinds = {kind.strip() for kind in value.replace('"*"', '"cache", "cookies", "storage"').split(",")}
        if '"cookies"' in kinds:
            yield from (("set-cookie", each) for each in self.cookies.cleared())
        if others := sorted(kinds & {'"cache"', '"storage"'}):
            yield "clear-site-data", ", ".join(others)

    def _admitting_truss(self, policy: str) -> str:
        """The app's policy, changed only so that Truss's page may frame it and Truss's script may work."""
        directives: dict[str, list[str]] = {}
        for name, *sources in filter(None, (directive.split() for directive in policy.split(";"))):
            directives.setdefault(name.lower(), sources)
        directives.pop("frame-ancestors", None)
        if not self.site.tls:
            directives.pop("upgrade-insecure-requests", None)
        if is_confined(self.preview):
            directives.pop("report-uri", None)
        origin = _as_source(self.site.origin)
        for name in ("script-src", "connect-src"):
            if name not in directives and "default-src" in directives:
                directives[name] = directives["default-src"]
        for name in directives.keys() & {"script-src", "script-src-elem", "connect-src"}:
            sources = [source for source in directives[name] if source.lower() != "'none'"]
            if name == "connect-src":
                sources.append(origin + OWN_FOLDER)
            elif "'strict-dynamic'" in map(str.lower, sources):
                sources.append(f"'nonce-{self.nonce}'")  # anywhere else it would turn 'unsafe-inline' off
            else:
                sources.append(origin + PAGE_SCRIPT)
            directives[name] = sources
        return "; ".join(" ".join([name, *sources]) for name, sources in directives.items())

    def _own_policy(self) -> str:
        """Under `network`, a page reaches only what its server may."""
        framing = framed_only_by(self.framer)
        if not is_confined(self.preview):
            return framing
        sources = ["'self'", "ws" + _as_source(self.site.origin).removeprefix("http")]
        for host in filter(_HOST.fullmatch, map(str.lower, self.preview.allowed_hosts)):
            sources += [f"{scheme}://{host}" for scheme in ("http", "https", "ws", "wss")]
        reach = " ".join(sources)
        return f"{framing}; default-src {reach} data: blob: 'unsafe-inline' 'unsafe-eval'; form-action {reach}"


def _as_source(origin: str) -> str:
    """A policy cannot name an IPv6 address, so there only the port is named."""
    return re.sub(r"\[.*\]", "*", origin)


def _private(headers: Headers) -> Headers:
    """A cache on the way would hand the answer to somebody who is not signed in."""
    given = (word.strip() for name, value in headers if name == "cache-control" for word in value.split(","))
    kept = [word for word in given if word and not word.lower().startswith(("public", "private", "s-maxage"))]
    return [*(each for each in headers if each[0] != "cache-control"), ("cache-control", ", ".join(["private", *kept]))]
