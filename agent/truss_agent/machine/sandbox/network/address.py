"""Where a connection is to go."""

from __future__ import annotations

import ipaddress
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from truss_api.sandbox import checked_opening
from truss_api.v1.sandbox_pb2 import OPENING_KIND_HOST, Opening

_USUAL_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443, "socks5": 1080, "socks5h": 1080}


@dataclass(frozen=True)
class Address:
    # In lower case, with no brackets or last dot.
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Address:
        """From a URL or `HOST:PORT`. Raises ValueError."""
        parts = urlsplit(text if "://" in text else f"//{text}")
        host, port = (parts.hostname or "").removesuffix("."), parts.port or _USUAL_PORTS.get(parts.scheme)
        if not host or not port or "*" in host:
            raise ValueError(f"{text[:80]!r} names no host and port.")
        return cls(host, port)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def opening(self) -> Opening:
        """Raises INVALID for a name that no host has."""
        return checked_opening(OPENING_KIND_HOST, str(self))

    @property
    def ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
        """None for a name."""
        with suppress(ValueError):
            ip = ipaddress.ip_address(self.host)
            return (ip.ipv4_mapped or ip) if isinstance(ip, ipaddress.IPv6Address) else ip
        return None

    @property
    def is_loopback(self) -> bool:
        return self.host == "localhost" or bool(self.ip and self.ip.is_loopback)
