"""Decides each request to a preview's origin: whose it is, who asks, and from where."""

import re
from dataclasses import dataclass, replace
from urllib.parse import parse_qs, quote, unquote, urlencode

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1.preview_pb2 import PREVIEW_STATE_STARTING, Preview
from truss_server.app.previews import notices, scripts
from truss_server.app.previews.cookies import ENDED, OURS, AppCookies, Jar, PlainCookies, WrappedCookies
from truss_server.app.previews.known import KnownPreviews
from truss_server.app.previews.notices import OWN_HEADERS, TEXT, Notice
from truss_server.app.previews.origins import Origins, Site
from truss_server.app.previews.passage import Headers, Passage, Reply, Visit
from truss_server.app.previews.policy import OWN_FOLDER, PAGE_SCRIPT, Answering, is_confined
from truss_server.app.previews.reports import Reports
from truss_server.app.previews.seal import Seal
from truss_server.app.previews.sign_in import SignIn, SignIns
from truss_server.core.auth.keyring import Keyring
from truss_server.fleet.hosts.links import Links

ENTER = f"{OWN_FOLDER}enter"
_LAND = f"{OWN_FOLDER}land"
_COOKIES = f"{OWN_FOLDER}cookies"
_PROBLEMS = f"{OWN_FOLDER}problems"
# What a login in front of Truss says of the person, some of which would sign the app in as them.
_PROXIES_OWN = ("cf-access-", "tailscale-", "x-auth-request-", "x-goog-iap-", "x-amzn-oidc-", "proxy-authorization")
_STATUSES = {Reason.INVALID: 400, Reason.TOO_LARGE: 413, Reason.RATE_LIMITED: 429}
_COOKIE_BYTES = 8 * limits.KIB
_CONTROLS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_KEPT_IN_ADDRESS = "/?#%&=:@!$'()*+,;[]"


def link_to_enter(origin: str, code: str, path: str) -> str:
    return f"{origin}{ENTER}?{urlencode({'code': code, **({'to': path} if path else {})}, safe='/')}"


@dataclass
class PreviewGate:
    keyring: Keyring
    links: Links
    known: KnownPreviews
    origins: Origins
    sign_ins: SignIns
    reports: Reports
    seal: Seal

    async def __call__(self, visit: Visit) -> Reply | Passage:
        site = self.origins.site_of(visit)
        if site is None:
            return notices.NO_SUCH_SITE.reply(visit)
        jar, path = Jar.of(visit, site), unquote(_path(visit))
        found = self.sign_ins.find(visit, jar)
        if (visit.method, path) == ("GET", ENTER):
            return self._enter(visit, jar, found[0] if found else None)
        if found is None:
            return (notices.COOKIE_REFUSED if path == _LAND else notices.NOT_SIGNED_IN).reply(visit)
        sign_in, partitioned = found
        preview = self.known.by_id.get(sign_in.preview_id)
        if preview is None:
            return notices.GONE.reply(visit, sign_in.framer)
        if _is_foreign(visit, site):
            asks_to_open = visit.method == "GET" and visit.wants_page
            notice = notices.sent_by_another(preview, site.origin + visit.target) if asks_to_open else notices.FOREIGN
            return notice.reply(visit, sign_in.framer)
        self.keyring.note_use(sign_in.key.token)
        jar = jar.partitioning(partitioned)
        if visit.header("service-worker"):
            refused = is_confined(preview)
            return notices.NO_WORKERS.reply(visit) if refused else scripts.worker_wrapper(site.origin, visit.target)
        if f"{path}/".startswith(OWN_FOLDER):
            try:
                return await self._serve_own(visit, jar, sign_in, preview)
            except TrussError as error:
                return Reply(_STATUSES.get(error.reason, 503), [*TEXT, *OWN_HEADERS], f"{error.message}\n".encode())
        if self._is_starting(preview) and visit.method == "GET" and visit.wants_page:
            return notices.starting(preview).reply(visit, sign_in.framer)
        return self._passage(visit, jar, sign_in, preview)

    def _enter(self, visit: Visit, jar: Jar, earlier: SignIn | None) -> Reply:
        """Trades a link's code for a cookie. A spent link still leads on where it has signed in, as after Back."""
        site = jar.site
        code, to = _parameter(visit, "code"), _parameter(visit, "to")
        sign_in = self.sign_ins.redeem(code, site)
        headers: Headers = []
        if sign_in:
            in_frame = visit.header("sec-fetch-dest") in ("iframe", "frame")
            jar = jar.partitioning(in_frame and visit.header("sec-fetch-site") == "cross-site")
            cookies = [self.sign_ins.cookie_for(sign_in, visit, jar), *self._swept(visit, jar)]
            headers += [("set-cookie", cookie) for cookie in cookies]
        elif earlier and self.sign_ins.was_made_for(code, earlier.preview_id, to):
            sign_in = earlier
        else:
            return notices.BAD_LINK.reply(visit)
        if not visit.wants_page:
            return _redirect(site, to, headers)
        # A page of this origin leads on, so that the request for the app is not a stranger's.
        notice = Notice(200, "entered", next=f"{_LAND}?{urlencode({'to': to})}")
        preview = self.known.by_id.get(sign_in.preview_id)
        if site.by_port and not self.sign_ins.has_entered(jar, sign_in.preview_id):  # the port may have been another's
            headers.append(("clear-site-data", '"cache", "storage"'))
            notice = replace(notice, forget="all")
        elif preview and is_confined(preview):
            notice = replace(notice, forget="workers")
        return notice.reply(visit, sign_in.framer, headers)

    def _swept(self, visit: Visit, jar: Jar) -> list[str]:
        """Ends the cookies of previews that have gone, once they weigh on every request to this host."""
        if not jar.site.by_port or len(visit.header("cookie")) < _COOKIE_BYTES:
            return []
        living = {f"{OURS}{port}" for port in self.origins.ports_of(self.known.by_id)}
        names = (name for name, _ in jar.cookies if name.startswith(OURS) and name.partition("|")[0] not in living)
        return [jar.own_cookie(name, "", ENDED) for name in names]

    async def _serve_own(self, visit: Visit, jar: Jar, sign_in: SignIn, preview: Preview) -> Reply:
        asked, cookies = (visit.method, _path(visit)), self._cookies(jar, preview)
        if asked == ("GET", _LAND):
            return _redirect(jar.site, _parameter(visit, "to"), [])
        if asked == ("GET", PAGE_SCRIPT):
            stamp = cookies.stamp_name if isinstance(cookies, WrappedCookies) else ""
            facts = {"parent": sign_in.framer, "port": preview.port, "partitioned": jar.partitioned, "stamp": stamp}
            return scripts.page_script(facts)
        if asked == ("GET", scripts.WORKER_SCRIPT):
            return scripts.worker_script()
        if asked == ("POST", _PROBLEMS):
            await self.reports.take(visit, preview)
            return Reply(200, [*TEXT, *OWN_HEADERS])
        if asked == ("GET", _COOKIES) and isinstance(cookies, WrappedCookies):
            return Reply(200, [*TEXT, *OWN_HEADERS], cookies.for_script(_parameter(visit, "path")).encode("latin-1"))
        if asked == ("POST", _COOKIES) and isinstance(cookies, WrappedCookies):
            text = (await visit.body(_COOKIE_BYTES)).decode("latin-1")
            made = [] if _CONTROLS.search(text) else cookies.from_script(text, _parameter(visit, "path"))
            return Reply(200, [*TEXT, *OWN_HEADERS, *(("set-cookie", cookie) for cookie in made)])
        return notices.NOT_FOUND.reply(visit, sign_in.framer)

    def _passage(self, visit: Visit, jar: Jar, sign_in: SignIn, preview: Preview) -> Passage:
        cookies, path = self._cookies(jar, preview), _path(visit)
        headers = [(name, value) for name, value in visit.headers if not self._is_withheld(name, value)]
        if own := cookies.for_app(path):
            headers.append(("cookie", own))
        nonce = self.seal.sign("nonce", preview.id)  # always the same, since a page may come from the cache

        def failure(error: TrussError) -> Reply:
            return notices.failed(self.known.by_id.get(preview.id, preview), error).reply(visit, sign_in.framer)

        return Passage(
            preview=preview,
            origin=jar.site.origin,
            target=scripts.as_the_app_knows(visit.target),
            headers=headers,
            answer_headers=Answering(preview, jar.site, sign_in.framer, cookies, path, nonce),
            script=f'<script src="{PAGE_SCRIPT}" nonce="{nonce}"></script>'.encode(),
            revoked=sign_in.key.revoked,
            failure=failure,
        )

    def _cookies(self, jar: Jar, preview: Preview) -> AppCookies:
        return WrappedCookies(jar, self.seal, preview.id) if jar.site.shares_cookies else PlainCookies(jar)

    def _is_starting(self, preview: Preview) -> bool:
        return preview.state == PREVIEW_STATE_STARTING and self.links.get(preview.host_id) is not None

    def _is_withheld(self, name: str, value: str) -> bool:
        """From the app, as a credential that is not its own."""
        if name == "authorization":
            return self.keyring.look_up(value.rpartition(" ")[2]) is not None
        if name == "referer":
            return OWN_FOLDER in value
        return name == "cookie" or name.startswith(_PROXIES_OWN)


def _is_foreign(visit: Visit, site: Site) -> bool:
    """Another origin's page made this request. Only a secure origin is told so, and never of a WebSocket."""
    if relation := visit.header("sec-fetch-site"):
        return relation not in ("same-origin", "none")
    source = visit.header("origin") or visit.header("referer")
    return bool(source) and not f"{source}/".startswith(f"{site.origin}/")


def _redirect(site: Site, path: str, headers: Headers) -> Reply:
    address = f"{site.origin}/{quote(path.removeprefix('/'), safe=_KEPT_IN_ADDRESS)}"
    return Reply(303, [("location", address), *OWN_HEADERS, *headers])


def _path(visit: Visit) -> str:
    return visit.target.partition("?")[0]


def _parameter(visit: Visit, name: str) -> str:
    return parse_qs(visit.target.partition("?")[2]).get(name, [""])[0]
