"""A dev server is spoken to as on its own machine, so its checks of Host and Origin pass with no settings."""

import re
from functools import lru_cache

from truss_server.app.previews.passage import Headers, Passage, header_of

_ONE_HOP = frozenset({"connection", "keep-alive", "proxy-connection", "te", "trailer", "upgrade", "http2-settings"})
# A reverse proxy's, which would give the app another name than its Host.
_FORWARDED = ("forwarded", "x-forwarded-", "x-real-ip")
_ADDRESSES = frozenset({"location", "content-location", "refresh", "link", "access-control-allow-origin"})
_SWITCHING: Headers = [("connection", "Upgrade"), ("upgrade", "websocket")]


def own_address(port: int) -> str:
    """A pattern for the origins by which a server on that port may name itself."""
    return rf"(?:https?:)?//(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):{port}(?![\w.@-])"


def toward_app(passage: Passage, *, wants_html: bool) -> Headers:
    host = f"localhost:{passage.preview.port}" if passage.preview.port else "localhost"
    headers = [("host", host)]
    for name, value in _end_to_end(passage.headers):
        if name == "host" or name.startswith(_FORWARDED):
            continue
        if name in ("origin", "referer") and f"{value}/".startswith(f"{passage.origin}/"):
            headers.append((name, f"http://{host}{value.removeprefix(passage.origin)}"))
        elif name == "accept-encoding" and wants_html:
            headers.append((name, "identity"))  # so that it can be edited
        else:
            headers.append((name, value))
    return headers


def toward_browser(passage: Passage, status: int, answered: Headers) -> Headers:
    own = _pattern(passage.preview.port)
    return passage.answer_headers(
        status,
        [
            (name, own.sub(passage.origin, value) if name in _ADDRESSES else value)
            for name, value in _end_to_end(answered)
        ],
    )


def _end_to_end(headers: Headers) -> Headers:
    """No other switch than to a WebSocket is passed on: with HTTP/2, later requests would go by the gate."""
    chunked = bool(header_of(headers, "transfer-encoding"))
    kept = [each for each in headers if each[0] not in _ONE_HOP and not (chunked and each[0] == "content-length")]
    return [*kept, *_SWITCHING] if header_of(headers, "upgrade").lower() == "websocket" else kept


@lru_cache
def _pattern(port: int) -> re.Pattern[str]:
    """Not within a query, where it is the app's own data, such as the address that a login returns to."""
    return re.compile(rf"(?:^|(?<=<)|(?<=;url=)|(?<= url=)){own_address(port)}", re.IGNORECASE)
