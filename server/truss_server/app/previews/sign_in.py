"""One-time links, and the cookie that one is traded for. It opens one preview, and ends with the device's token."""

from dataclasses import dataclass
from urllib.parse import quote, unquote

from cachetools import TTLCache

from truss_api.channel import LOOPBACK_NAMES
from truss_api.credentials import new_secret
from truss_server.app.previews.cookies import LONGEST_LIFE, Jar
from truss_server.app.previews.origins import Origins, Site
from truss_server.app.previews.passage import Visit
from truss_server.app.previews.seal import Seal
from truss_server.core.auth.keyring import Key, Keyring
from truss_server.core.store.database import Clock

CODE_SECONDS = 300
_MOST_CODES = 1000


@dataclass(frozen=True)
class SignIn:
    preview_id: str
    key: Key
    # The origin of Truss's page on that device, which alone may frame the preview.
    framer: str


class SignIns:
    def __init__(self, keyring: Keyring, origins: Origins, seal: Seal, clock: Clock) -> None:
        self._keyring = keyring
        self._origins = origins
        self._seal = seal
        self._codes = TTLCache[str, SignIn](_MOST_CODES, CODE_SECONDS, lambda: clock().timestamp())

    def new_code(self, sign_in: SignIn, path: str) -> str:
        secret = new_secret()
        code = f"{secret}.{self._seal.sign('link', sign_in.preview_id, secret, path)}"
        self._codes[code] = sign_in
        return code

    def was_made_for(self, code: str, preview_id: str, path: str) -> bool:
        """It holds of a spent code too."""
        secret, _, signature = code.partition(".")
        return self._seal.holds(signature, "link", preview_id, secret, path)

    def redeem(self, code: str, site: Site) -> SignIn | None:
        sign_in = self._codes.pop(code, None)
        good = sign_in and not sign_in.key.revoked.is_set() and self._origins.is_of(site, sign_in.preview_id)
        return sign_in if good else None

    def cookie_for(self, sign_in: SignIn, visit: Visit, jar: Jar) -> str:
        """The value of a Set-Cookie header."""
        facts = [sign_in.preview_id, sign_in.key.token.id, quote(sign_in.framer, safe=""), str(int(jar.partitioned))]
        facts.append(self._seal.sign("entered", sign_in.preview_id))
        signature = self._seal.sign("sign-in", *facts, *_bounds(sign_in.key, visit, jar.site))
        return jar.own_cookie(jar.prefix, "|".join([*facts, signature]), LONGEST_LIFE, "HttpOnly")

    def has_entered(self, jar: Jar, preview_id: str) -> bool:
        """This browser's last sign-in here was to that preview, though it may have ended."""
        return any(self._seal.sign("entered", preview_id) in value for value in jar.values_of(jar.prefix))

    def find(self, visit: Visit, jar: Jar) -> tuple[SignIn, bool] | None:
        """The request's sign-in, and whether its cookie is partitioned. A page can add false ones of that name."""
        for value in jar.values_of(jar.prefix):
            *facts, signature = value.split("|")
            if len(facts) != 5:
                continue
            preview_id, token_id, framer, partitioned, _ = facts
            key = self._keyring.key_of(token_id)
            sealed = key and self._seal.holds(signature, "sign-in", *facts, *_bounds(key, visit, jar.site))
            if key and sealed and self._origins.is_of(jar.site, preview_id):
                return SignIn(preview_id, key, unquote(framer)), partitioned == "1"
        return None


def _bounds(key: Key, visit: Visit, site: Site) -> tuple[str, str, str]:
    """What a cookie is good for. Without TLS any server on that host can be sent it, so it is tied to its device."""
    device = visit.peer if site.by_port and not site.tls and visit.peer not in LOOPBACK_NAMES else ""
    return key.secret_hash, site.origin, device
