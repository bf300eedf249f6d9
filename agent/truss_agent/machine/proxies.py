"""Which proxy an environment says to take to a host, as companies set them."""

import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from truss_api.channel import LOOPBACK_NAMES


class Proxies:
    def __init__(self, env: Mapping[str, str]) -> None:
        http, https = (_variable(env, f"{name}_proxy") or _variable(env, "all_proxy") for name in ("http", "https"))
        # As Node's programs have it, so that one that names only HTTP_PROXY still gets out.
        self.urls = {"http": _as_url(http), "https": _as_url(https or http)}
        self._exempt = _variable(env, "no_proxy").replace(",", " ").split()

    def url_for(self, scheme: str, host: str, port: int) -> str:
        """Empty for a host that is reached directly."""
        # A company's proxy cannot reach this machine's own ports.
        if host in LOOPBACK_NAMES or any(_covers(entry, host, port) for entry in self._exempt):
            return ""
        return self.urls.get(scheme, "")


def _variable(env: Mapping[str, str], name: str) -> str:
    return str(env.get(name) or env.get(name.upper()) or "").strip()


def _as_url(address: str) -> str:
    scheme, _, rest = address.rpartition("://")
    # A desktop's settings write `socks://`.
    scheme = {"": "http", "socks": "socks5h"}.get(scheme.lower(), scheme.lower())
    return f"{scheme}://{rest}" if address else ""


def _covers(entry: str, host: str, port: int) -> bool:
    """Whether an entry of NO_PROXY, which is a name, a domain, an address or a range of them, takes in this host."""
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    return bool(proxy_bypass_environment(f"{host}:{port}", {"no": entry.removeprefix("*.")}))
