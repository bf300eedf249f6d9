"""Cookies between a browser and an app. Truss's own never pass, either way."""

from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import quote, unquote

from truss_api.credentials import new_id
from truss_server.app.previews.origins import Site
from truss_server.app.previews.passage import Visit
from truss_server.app.previews.seal import Seal

OURS = "__truss"
# Browsers keep none for longer than 400 days.
LONGEST_LIFE = f"Max-Age={400 * 24 * 3600}"
ENDED = "Max-Age=0"
_MUST_BE_SECURE = ("__secure-", "__host-", "__http-")
_SPACE = " \t"


class Cookie(NamedTuple):
    name: str
    value: str


@dataclass(frozen=True)
class Jar:
    """The cookies that came with one request."""

    site: Site
    cookies: list[Cookie]
    # The page is in a frame of another site's, where a browser keeps only cookies that say so.
    partitioned: bool = False

    @classmethod
    def of(cls, visit: Visit, site: Site) -> "Jar":
        pairs = (pair for name, value in visit.headers if name == "cookie" for pair in value.split(";"))
        return cls(site, [_split(pair) for pair in pairs if pair.strip(_SPACE)])

    @property
    def prefix(self) -> str:
        """The name of this site's sign-in, with which the names of all its cookies of Truss's begin."""
        return f"{OURS}{self.site.mark}" if self.site.by_port else OURS

    def partitioning(self, partitioned: bool) -> "Jar":
        return replace(self, partitioned=partitioned)

    def values_of(self, name: str) -> list[str]:
        return [cookie.value for cookie in self.cookies if cookie.name == name]

    def scope(self, *, secure: bool = False) -> str:
        """The attributes with which a cookie is kept here. It is the gate that keeps other sites' requests out."""
        if self.partitioned:
            return "SameSite=None; Secure; Partitioned"
        return "SameSite=Lax; Secure" if secure or self.site.tls else "SameSite=Lax"

    def own_cookie(self, name: str, value: str, *attributes: str) -> str:
        return "; ".join([f"{name}={value}", "Path=/", self.scope(), *attributes])


class PlainCookies:
    """An app's cookies under their own names, for a site that has its cookies to itself."""

    def __init__(self, jar: Jar) -> None:
        self._jar = jar

    def for_app(self, path: str) -> str:
        return _joined(self._own())

    def for_browser(self, header: str, path: str) -> list[str]:
        """The Set-Cookie headers that stand for one of the app's."""
        cookie, attributes = _parse(header)
        if _is_ours(cookie):
            return []
        kept = [
            text for name, text in attributes.items() if name not in ("domain", "samesite", "secure", "partitioned")
        ]
        scope = self._jar.scope(secure=cookie.name.lower().startswith(_MUST_BE_SECURE))
        return ["; ".join([_joined([cookie]), *kept, scope])]

    def cleared(self) -> list[str]:
        """The Set-Cookie headers that remove those that came. A request does not say their paths."""
        return [each for name, _ in self._own() for each in self.for_browser(f"{name}=; Path=/; {ENDED}", "/")]

    def _own(self) -> list[Cookie]:
        return [cookie for cookie in self._jar.cookies if not _is_ours(cookie)]


class _Wrapped(NamedTuple):
    stored_name: str
    cookie: Cookie
    path: str
    http_only: bool


class WrappedCookies:
    """An app's cookies where neighbours share them: renamed, signed, and hidden from every script.

    So a neighbour can neither read one nor plant one. The page's `document.cookie` asks the gate instead.
    """

    def __init__(self, jar: Jar, seal: Seal, preview_id: str) -> None:
        self._jar = jar
        self._seal = seal
        self._preview_id = preview_id
        # A cookie that scripts can read. It changes with the others, so that a page knows when to ask again.
        self.stamp_name = f"{jar.prefix}|stamp"

    def for_app(self, path: str) -> str:
        return _joined([each.cookie for each in self._own() if _covers(each.path, path)])

    def for_script(self, path: str) -> str:
        return _joined([each.cookie for each in self._own() if _covers(each.path, path) and not each.http_only])

    def for_browser(self, header: str, path: str) -> list[str]:
        cookie, attributes = _parse(header)
        stored_name = self._stored_name(cookie, attributes, path)
        value = ("h" if "httponly" in attributes else "s") + cookie.value
        signature = self._seal.sign("cookie", self._preview_id, stored_name, value)
        life = [text for name, text in attributes.items() if name in ("expires", "max-age")]
        return [self._jar.own_cookie(stored_name, f"{signature}.{value}", "HttpOnly", *life), self._stamp()]

    def from_script(self, text: str, path: str) -> list[str]:
        """As `for_browser`, but a script can neither make nor replace a cookie that is HttpOnly."""
        cookie, attributes = _parse(text)
        stored_name = self._stored_name(cookie, attributes, path)
        guarded = any(each.http_only and each.stored_name == stored_name for each in self._own())
        return [] if guarded or "httponly" in attributes else self.for_browser(text, path)

    def cleared(self) -> list[str]:
        return [*(self._jar.own_cookie(each.stored_name, "", ENDED) for each in self._own()), self._stamp()]

    def _stamp(self) -> str:
        return self._jar.own_cookie(self.stamp_name, new_id(), LONGEST_LIFE)

    def _stored_name(self, cookie: Cookie, attributes: dict[str, str], asked_path: str) -> str:
        """It holds the cookie's path, since every one must come to `/.truss/` too."""
        path = attributes.get("path", "").partition("=")[2].strip(_SPACE)
        if not path.startswith("/"):
            path = asked_path.rpartition("/")[0] or "/"
        return f"{self._jar.prefix}|{quote(path, safe='')}|{cookie.name}"

    def _own(self) -> list[_Wrapped]:
        """Longer paths first, as a browser sends them."""
        found = []
        for stored_name, stored in self._jar.cookies:
            parts = stored_name.split("|", 2)
            signature, _, value = stored.partition(".")
            is_here = len(parts) == 3 and parts[0] == self._jar.prefix
            if is_here and self._seal.holds(signature, "cookie", self._preview_id, stored_name, value):
                found.append(_Wrapped(stored_name, Cookie(parts[2], value[1:]), unquote(parts[1]), value[0] == "h"))
        return sorted(found, key=lambda each: -len(each.path))


AppCookies = PlainCookies | WrappedCookies


def _split(pair: str) -> Cookie:
    """With no `=` it is a value that has no name."""
    name, equals, value = pair.partition("=")
    return Cookie(name.strip(_SPACE), value.strip(_SPACE)) if equals else Cookie("", name.strip(_SPACE))


def _parse(header: str) -> tuple[Cookie, dict[str, str]]:
    """A Set-Cookie header's cookie, and the text of each attribute by its name in lower case."""
    pair, *attributes = (part.strip(_SPACE) for part in header.split(";"))
    return _split(pair), {text.partition("=")[0].strip(_SPACE).lower(): text for text in attributes if text}


def _joined(cookies: list[Cookie]) -> str:
    return "; ".join(f"{name}={value}" if name else value for name, value in cookies)


def _is_ours(cookie: Cookie) -> bool:
    return (cookie.name or cookie.value).lower().startswith(OURS)


def _covers(cookie_path: str, path: str) -> bool:
    return path == cookie_path or path.startswith(cookie_path.removesuffix("/") + "/")
