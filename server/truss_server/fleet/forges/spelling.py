"""What an operator types to name a forge. No refusal repeats it, since it may be a token."""

import re
from urllib.parse import urlsplit

from truss_api import limits
from truss_api.errors import Reason, TrussError

_USUAL_PORTS = {"http": 80, "https": 443}
_API_PATH = re.compile(r"/api/v\d$")
_TOKEN = re.compile(r"(gh[pousr]_|github_pat_|gl[a-z]+-)[\w.-]{16,}|[0-9a-f]{32,}")
# Every process needs these, and a forge's variable is kept from agents.
_NEEDED_BY_ALL = {"PATH", "HOME", "USER", "SHELL", "LANG", "TMPDIR"}


def forge_url(typed: str) -> str:
    """The one spelling of the top of its web pages."""
    limits.check_size("A forge's URL", len(typed), limits.KIB)
    typed = typed.strip()
    invalid = TrussError(Reason.INVALID, "Give the top of the forge's web pages, such as https://git.example.com.")
    try:
        parts = urlsplit(typed if "://" in typed else f"https://{typed}")
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        raise invalid from None
    path = _API_PATH.sub("", parts.path.rstrip("/"))
    if parts.scheme not in _USUAL_PORTS or parts.query or parts.fragment or path.endswith(".git"):
        raise invalid
    if not (re.fullmatch(r"[\w.:-]+", host) and re.fullmatch(r"(/[\w~%-][\w.~%-]*)*", path, re.ASCII)):
        raise invalid
    if parts.username is not None:
        raise TrussError(Reason.INVALID, "Leave the login out of the URL. Name the variable that holds the token.")
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}{'' if port in (None, _USUAL_PORTS[parts.scheme]) else f':{port}'}{path}"


def token_variable(typed: str) -> str:
    name = typed.strip().removeprefix("$")
    if _TOKEN.fullmatch(name) or not re.fullmatch(r"([A-Za-z_]\w{,127})?", name, re.ASCII):
        raise TrussError(
            Reason.INVALID,
            "Truss stores no token. Set it as a variable where the node starts, and name that, such as GITEA_TOKEN.",
        )
    if name in _NEEDED_BY_ALL or name == "TRUSS_TOKEN":
        raise TrussError(Reason.INVALID, f"{name} has another use. Give the token a variable of its own.")
    return name
