"""Join codes, and the first meeting with a hub's certificate."""

import base64
import hashlib
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from google.protobuf.message import DecodeError

from truss_api.channel import Target
from truss_api.errors import Reason, TrussError
from truss_api.v1.host_pb2 import JoinTicket

_PREFIX = "truss1_"
_CONNECT_SECONDS = 10


def spell(ticket: JoinTicket) -> str:
    return _PREFIX + base64.urlsafe_b64encode(ticket.SerializeToString()).decode().rstrip("=")


def read_code(code: str) -> JoinTicket:
    """White space is dropped, since terminals and mail wrap long lines."""
    text = "".join(code.split())
    try:
        ticket = JoinTicket.FromString(base64.urlsafe_b64decode(text.removeprefix(_PREFIX) + "=="))
    except (ValueError, DecodeError):
        ticket = JoinTicket()
    if not (text.startswith(_PREFIX) and ticket.hub and ticket.secret):
        raise TrussError(Reason.BAD_JOIN_CODE, f"That is not a whole join code. One starts with {_PREFIX}.")
    return ticket


@contextmanager
def pinned(target: Target, fingerprint: bytes) -> Iterator[Target]:
    """With the hub's certificate in a file that lasts as long as the block, if there is a fingerprint to check."""
    if not fingerprint:
        yield target
        return
    with tempfile.NamedTemporaryFile("w", suffix=".pem") as file:
        print(_fetch_certificate(target, fingerprint), file=file, flush=True)
        yield replace(target, certificate=Path(file.name))


def _fetch_certificate(target: Target, fingerprint: bytes) -> str:
    try:
        pem = ssl.get_server_certificate((target.host, target.port), timeout=_CONNECT_SECONDS)
    except OSError as error:
        cause = "it does not speak TLS" if isinstance(error, ssl.SSLError) else error.strerror or "no answer"
        advice = "Check that the hub listens there (`trussctl network`), and any firewall between."
        raise TrussError(Reason.HUB_UNREACHABLE, f"Cannot reach {target.address}: {cause}. {advice}") from error
    found = hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem)).digest()
    if found != fingerprint:
        raise TrussError(
            Reason.BAD_CERTIFICATE,
            f"Wrong fingerprint: the certificate at {target.address} is {found.hex()[:16]}…, "
            f"not {fingerprint.hex()[:16]}…. Something else answers there, so nothing was sent to it.",
        )
    return pem
