"""Reaching a hub, and the gRPC settings on which both ends must agree."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import grpc

from truss_api import limits
from truss_api.errors import Reason, TrussError

HEARTBEAT_SECONDS = 15
LOOPBACK = "127.0.0.1"
LOOPBACK_NAMES = frozenset({"localhost", LOOPBACK, "::1"})
# In a sandbox with no network of its own: the proxy through which a hub on another machine is reached.
HUB_PROXY_VARIABLE = "TRUSS_HUB_PROXY"
# A certificate that the hub made has this name. It is pinned, so it holds at any address.
PINNED_NAME = "truss-hub.invalid"

ChannelOptions = list[tuple[str, int | str]]

_PEM = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)
_TARGET = re.compile(r"(?:(https?)://)?(\[[0-9a-f:.]+\]|[a-z0-9_][a-z0-9_.-]*)(?::(\d{1,5}))?/?", re.IGNORECASE)

# With these a silent link is noticed in about 15 s; without `ping_timeout_ms` it takes over a minute.
_COMMON: ChannelOptions = [
    ("grpc.max_receive_message_length", limits.MESSAGE),
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 5_000),
    ("grpc.http2.ping_timeout_ms", 5_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
]
SERVER_OPTIONS: ChannelOptions = [
    *_COMMON,
    ("grpc.so_reuseport", 0),  # or two hubs would share one port
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]
CLIENT_OPTIONS: ChannelOptions = [
    *_COMMON,
    ("grpc.enable_http_proxy", 0),  # or `https_proxy` would capture loopback
    ("grpc.use_local_subchannel_pool", 1),  # or a new channel would inherit an old one's backoff
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
]


def bearer(token: str) -> tuple[tuple[str, str]]:
    """The metadata that every call carries."""
    return (("authorization", f"Bearer {token}"),)


@dataclass(frozen=True)
class Target:
    """A hub's gRPC API."""

    host: str
    port: int
    tls: bool
    # A PEM file to trust: the hub's own certificate, or an authority besides the system's.
    certificate: Path | None = None

    @classmethod
    def parse(cls, text: str, certificate: Path | None = None) -> Target:
        """`https://HOST[:PORT]`, `http://HOST[:PORT]`, or `HOST:PORT`, which means TLS unless it is loopback."""
        match = _TARGET.fullmatch(text.strip())
        if not match or not (match[1] or match[3]) or int(match[3] or 0) > 65535:
            raise TrussError(Reason.INVALID, f"{text[:200]!r} is not a hub's gRPC HOST:PORT, or an http(s) URL of it.")
        scheme, host = (match[1] or "").lower(), match[2].strip("[]").lower()
        tls = scheme == "https" or (not scheme and host not in LOOPBACK_NAMES)
        return cls(host, int(match[3] or (443 if tls else 80)), tls, certificate if tls else None)

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def origin(self) -> str:
        """As a browser writes it."""
        url = f"{'https' if self.tls else 'http'}://{self.address}"
        return url.removesuffix(":443" if self.tls else ":80")

    def __str__(self) -> str:
        if self.tls:
            return f"https://{self.address}"
        return self.address if self.host in LOOPBACK_NAMES else f"http://{self.address}"

    @property
    def variables(self) -> dict[str, str]:
        return {"TRUSS_HUB": str(self), "TRUSS_CA": str(self.certificate or "")}

    def open(self) -> grpc.aio.Channel:
        options = [*CLIENT_OPTIONS]
        if self.host not in LOOPBACK_NAMES and (proxy := os.environ.get(HUB_PROXY_VARIABLE)):
            options = [*{**dict(options), "grpc.enable_http_proxy": 1, "grpc.http_proxy": proxy}.items()]
        if not self.tls:
            return grpc.aio.insecure_channel(self.address, options)
        roots, pinned = _roots(self.certificate)
        if pinned:
            options.append(("grpc.ssl_target_name_override", PINNED_NAME))
        return grpc.aio.secure_channel(self.address, grpc.ssl_channel_credentials(roots), options)

    def explain(self, error: TrussError) -> TrussError:
        """gRPC takes a certificate that it does not trust for one more hub that is away."""
        if error.reason is Reason.HUB_UNREACHABLE and re.search("CERTIFICATE_VERIFY|Hostname Verif", error.message):
            why = (
                "is not the one that was stored. If it was replaced, join or log in again."
                if self.certificate
                else "is not trusted here. Set TRUSS_CA to a PEM file of its authority, or join or log in again."
            )
            return TrussError(Reason.BAD_CERTIFICATE, f"The certificate at {self.address} {why}")
        return error


def given_certificate() -> Path | None:
    return Path(path).expanduser() if (path := os.environ.get("TRUSS_CA")) else None


def _roots(certificate: Path | None) -> tuple[bytes | None, bool]:
    """What to trust, and whether that is one hub's own certificate."""
    import ssl

    if certificate is None:
        return _system_roots() or None, False  # None means the list that comes with gRPC
    try:
        pem = certificate.read_text(encoding="utf-8-sig")
        given = [ssl.PEM_cert_to_DER_cert(each) for each in _PEM.findall(pem) or [""]]
    except (OSError, ValueError) as error:
        cause = "it is not a PEM certificate" if isinstance(error, ValueError) else error.strerror
        raise TrussError(Reason.BAD_CERTIFICATE, f"Cannot trust {certificate}: {cause}.") from error
    if any(PINNED_NAME.encode() in each for each in given):
        return pem.encode(), True
    # One that an authority signed will be renewed, and must then still be trusted.
    return pem.encode() + b"\n" + _system_roots(), False


def _system_roots() -> bytes:
    """The authorities that OpenSSL trusts here, in its file and in its folder. gRPC would look at neither."""
    import ssl

    paths = ssl.get_default_verify_paths()
    files = [Path(paths.cafile)] if paths.cafile else []
    files += Path(paths.capath).glob("????????.[0-9]") if paths.capath else ()
    found: list[str] = []
    for file in files:
        with suppress(OSError):  # such as a link to one that was removed
            found += _PEM.findall(file.read_text(encoding="ascii", errors="ignore"))
    return "\n".join(dict.fromkeys(found)).encode()
