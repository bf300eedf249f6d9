"""Whoever owns a name chooses its addresses, so a name may not lead to this machine or to its cloud's logins."""

import asyncio
from collections.abc import Iterable

import psutil

from truss_agent.machine.sandbox.network.address import Address

# Where clouds hand a machine its logins, besides the link-local range.
_METADATA = frozenset({"fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16"})


class InwardGuard:
    def __init__(self) -> None:
        # Those of its model and of Truss, which the person may run on this machine.
        self.own_servers: set[Address] = set()

    async def usable(self, address: Address, numbers: Iterable[str]) -> set[str]:
        """Those of a host's IP addresses that may be used. Raises OSError if none may."""
        if address.ip or address.is_loopback:
            return set(numbers)
        own = await asyncio.to_thread(_own_numbers)

        def is_usable(number: str) -> bool:
            ip = Address(number, address.port).ip
            if not ip or ip.is_link_local or ip.is_unspecified or str(ip) in _METADATA:
                return False
            return address in self.own_servers or not (ip.is_loopback or str(ip) in own)

        if usable := set(filter(is_usable, numbers)):
            return usable
        raise OSError(f"{address.host} leads to this machine or its cloud's logins, and only its number can be allowed")


def _own_numbers() -> set[str]:
    """A server that is bound to 0.0.0.0 answers at each. They change as networks and containers come and go."""
    return {each.address for interface in psutil.net_if_addrs().values() for each in interface}
