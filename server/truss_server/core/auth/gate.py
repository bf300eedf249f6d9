"""Admits or refuses each call, before its request is read."""

from collections.abc import Iterable

from truss_api import __version__
from truss_api.errors import Reason, TrussError
from truss_api.v1.token_pb2 import Role, Token
from truss_server.core.auth.keyring import Key, Keyring
from truss_server.core.auth.roles import PUBLIC, ROLES

Metadata = Iterable[tuple[str, str | bytes]]

SIGN_IN = "Sign in with a link from `trussctl login-url`, or check TRUSS_TOKEN."
# Where a 0.1.0 node dials. Its Hello reads as today's, so today's Link answers there, and tells it how to upgrade.
OLD_NODE_SERVICE = "truss_api.v1.NodeService"


def admit(keyring: Keyring, method: str, metadata: Metadata | None) -> Key:
    """The caller's key, which for a public RPC has no role."""
    if method == f"/{OLD_NODE_SERVICE}/Link":
        method = "/truss_link.NodeService/Link"
    if method in PUBLIC:
        return Key(Token())
    scheme, _, secret = str(dict(metadata or ()).get("authorization", "")).partition(" ")
    if scheme.lower() != "bearer" or not secret:
        raise TrussError(Reason.BAD_TOKEN, f"The call carried no token. {SIGN_IN}")
    key = keyring.look_up(secret.strip())
    if key is None:
        raise TrussError(Reason.BAD_TOKEN, f"The token is unknown or was revoked. {SIGN_IN}")
    name = method.rpartition("/")[2]
    if method not in ROLES:
        raise TrussError(Reason.VERSION_MISMATCH, f"This hub (Truss {__version__}) does not offer {name}.")
    if key.token.role not in ROLES[method]:
        role = Role.Name(key.token.role).removeprefix("ROLE_").lower()
        raise TrussError(Reason.FORBIDDEN, f"A token with the {role} role may not call {name}.")
    keyring.note_use(key.token)
    return key
