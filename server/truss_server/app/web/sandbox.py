"""The page that frames a third party's panel. It is all that the third port serves, so that origin holds nothing."""

import json
import re
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

_PAGE = Path(__file__).with_name("sandbox.html")
_ORIGIN = re.compile(r"(https?|wss?)://(\*\.)?[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:\d{1,5})?/?", re.IGNORECASE)


async def sandbox_app(scope: Scope, receive: Receive, send: Send) -> None:
    await _answer(Request(scope))(scope, receive, send)


def policy_for(declared: object) -> str:
    """Nothing is allowed that the panel did not declare, and nothing that is not an origin counts as declared."""

    def origins(key: str) -> list[str]:
        given = declared.get(key) if isinstance(declared, dict) else None
        return (
            [each for each in given if isinstance(each, str) and _ORIGIN.fullmatch(each)]
            if isinstance(given, list)
            else []
        )

    resources = origins("resourceDomains")
    directives = {
        "default-src": [],
        "script-src": ["'unsafe-inline'", *resources],
        "style-src": ["'unsafe-inline'", *resources],
        **{name: ["data:", "blob:", *resources] for name in ("img-src", "font-src", "media-src")},
        "connect-src": origins("connectDomains"),
        "frame-src": origins("frameDomains"),
        "base-uri": origins("baseUriDomains"),
        "form-action": [],
    }
    return "; ".join(" ".join([name, *(sources or ["'none'"])]) for name, sources in directives.items())


def _answer(request: Request) -> Response:
    if (request.method, request.url.path) != ("GET", "/"):
        return PlainTextResponse("This port only frames panels.", 404)
    try:
        declared = json.loads(request.query_params.get("csp") or "{}")
    except ValueError:
        return PlainTextResponse("csp is not JSON.", 400)
    headers = {"content-security-policy": policy_for(declared), "cache-control": "no-cache"}
    return HTMLResponse(_PAGE.read_bytes(), headers=headers)
