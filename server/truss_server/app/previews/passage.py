"""What the proxy shows the gate of each request, and what the gate may decide."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from truss_api.errors import TrussError
from truss_api.v1.preview_pb2 import Preview

# In order, with names in lower case. Latin-1 keeps their bytes as they were.
Headers = list[tuple[str, str]]

# For whatever the hub answers itself. Else a page could frame that, and act from there free of its own policy.
INERT = ("content-security-policy", "default-src 'none'; form-action 'none'")


@dataclass(frozen=True)
class Visit:
    """One request from a browser."""

    method: str
    # The path and any query, as they were sent. It begins with "/".
    target: str
    headers: Headers
    # The hub's port that it came to, and whether by TLS.
    port: int
    tls: bool
    # The address that it came from.
    peer: str
    # Reads its whole body, for a request that the gate answers itself. Past the size given it raises TrussError.
    body: Callable[[int], Awaitable[bytes]]

    def header(self, name: str) -> str:
        return header_of(self.headers, name)

    @property
    def wants_page(self) -> bool:
        """It is for a tab or a frame to show. Only secure origins are told that in so many words."""
        if destination := self.header("sec-fetch-dest"):
            return destination in ("document", "iframe", "frame")
        return self.header("accept").startswith("text/html")


@dataclass(frozen=True)
class Reply:
    """The hub's own answer. The proxy adds its length."""

    status: int
    headers: Headers = field(default_factory=list)
    body: bytes = b""


@dataclass(frozen=True)
class Passage:
    """Leave to go on to a preview."""

    preview: Preview
    # The preview's own, as this browser knows it.
    origin: str
    # The path and query that the app is asked for.
    target: str
    # The request's, as the app may see them. The proxy then mends those that name an address.
    headers: Headers
    # Turns the app's answer's headers into the browser's, given its status.
    answer_headers: Callable[[int, Headers], Headers]
    # HTML that goes first in a page's head.
    script: bytes
    # Once this is set, the connection is cut.
    revoked: asyncio.Event
    # The answer when the app gives none.
    failure: Callable[[TrussError], Reply]


Gate = Callable[[Visit], Awaitable[Reply | Passage]]


def header_of(headers: Headers, name: str) -> str:
    """The first of that name. Empty if there is none."""
    return next((value for each, value in headers if each == name), "")
