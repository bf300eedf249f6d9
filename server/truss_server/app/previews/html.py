"""Edits a page as it streams by: Truss's script goes in, and the app's links to itself get the preview's origin."""

import codecs
import re

from truss_api import limits
from truss_server.app.previews.addresses import own_address
from truss_server.app.previews.passage import Headers, Passage, header_of

# All that may come before the script, for the page to be read as it would be without it.
_OPENING = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s+|<!--.*?-->|<\?[^>]*>|<!doctype[^>]*>|<html(?:\s[^>]*)?>)*+(?P<head><head(?:\s[^>]*)?>)?",
    re.IGNORECASE | re.DOTALL,
)
# A browser asks for a web manifest without cookies, and so without its sign-in, unless the link says otherwise.
_MANIFEST_LINK = re.compile(
    rb"""<link(?=[^<>]*\srel=["']?manifest)(?=[^<>]*\shref=["']?+(?!https?:|//))(?![^<>]*\scrossorigin)""",
    re.IGNORECASE,
)
_MOST_HELD_BYTES = 16 * limits.KIB


def is_page(status: int, headers: Headers) -> bool:
    return (
        status not in (204, 206, 304)
        and header_of(headers, "content-type").lower().startswith(("text/html", "text/vnd.turbo-stream.html"))
        and header_of(headers, "content-encoding") in ("", "identity")
        and not header_of(headers, "content-disposition").lower().startswith("attachment")
    )


class PageEditor:
    def __init__(self, passage: Passage, *, with_script: bool = True) -> None:
        """HTML that a page fetches, as Turbo and htmx do, needs its links mended but no second script."""
        self._script = passage.script if with_script else b""
        self._origin = passage.origin.encode()
        link = rf"""(\s(?:href|src|srcset|action|formaction|poster)=["']?){own_address(passage.preview.port)}"""
        self._link = re.compile(link.encode(), re.IGNORECASE)
        self._held = b""

    def feed(self, data: bytes) -> bytes:
        """What can be sent now. A tag that has not ended is held back."""
        text = self._held + data
        end = text.rfind(b"<", max(len(text) - _MOST_HELD_BYTES, 0))
        if end < 0 or b">" in text[end:]:
            end = len(text)
        if self._script and len(text) < _MOST_HELD_BYTES and _is_only_opening(text[:end]):
            end = 0
        self._held = text[end:]
        return self._edit(text[:end]) if end else b""

    def finish(self) -> bytes:
        return self._edit(self._held)

    def _edit(self, text: bytes) -> bytes:
        text = self._link.sub(rb"\g<1>" + self._origin, text)
        text = _MANIFEST_LINK.sub(rb'\g<0> crossorigin="use-credentials"', text)
        script, self._script = self._script, b""
        opening = _OPENING.match(text) if script else None
        if not opening or text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return text
        return text[: opening.end()] + script + text[opening.end() :]


def _is_only_opening(text: bytes) -> bool:
    """More must be read to know where the script goes."""
    opening = _OPENING.match(text)
    if not opening or opening["head"]:
        return False
    rest = text[opening.end() :]
    return len(rest) < len(codecs.BOM_UTF8) or rest.startswith(b"<!--")
