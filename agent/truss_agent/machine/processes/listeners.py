"""The TCP ports on which processes listen. All of this blocks."""

import contextlib
import ipaddress
import os
import struct
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import psutil

from truss_api.channel import LOOPBACK

_LISTENING = "0A"


class Bound(NamedTuple):
    host: str
    port: int


# By what a descriptor's link in /proc reads.
Table = Mapping[str, Bound]


@dataclass(frozen=True)
class Listener:
    bound: Bound
    process: psutil.Process
    # The addresses at which it, and no other socket, is reached.
    hosts: tuple[str, ...]
    # On Linux: the process's descriptor in /proc, and what that read.
    link: tuple[Path, str] | None = None

    def is_held(self) -> bool:
        """That process still listens with it. On Linux this takes microseconds."""
        with contextlib.suppress(OSError, psutil.Error):
            if self.link:
                return str(self.link[0].readlink()) == self.link[1]
            return self.process.is_running() and self.bound in _bound_by(self.process)
        return False


def listening_in(pid: int) -> Table | None:
    """All of that process's network, which is far cheaper to read than its processes. None where there is no /proc."""
    if sys.platform != "linux":
        return None
    table = {}
    for name in ("tcp", "tcp6"):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/net/{name}") as lines:  # noqa: PTH123
            next(lines, "")
            # The kernel lists these first, and the rest is slow to read.
            for fields in takewhile(lambda fields: fields[3] == _LISTENING, map(str.split, lines)):
                table[f"socket:[{fields[9]}]"] = _parsed(fields[1])
    return table


def listeners_of(pids: Iterable[int], table: Table | None) -> list[Listener]:
    """Of the sockets in `table`, so none that a process has in a network of its own."""
    found: list[Listener] = []
    for pid in sorted(pids):
        with contextlib.suppress(OSError, psutil.Error):
            process = psutil.Process(pid)
            if table is None:
                found += (Listener(bound, process, _hosts_of(bound, None)) for bound in _bound_by(process))
                continue
            for link in _descriptors_of(pid):
                if bound := table.get(link[1]):
                    found.append(Listener(bound, process, _hosts_of(bound, table), link))
    return found


def _descriptors_of(pid: int) -> Iterator[tuple[Path, str]]:
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            yield descriptor, os.readlink(descriptor)  # noqa: PTH115


def _bound_by(process: psutil.Process) -> list[Bound]:
    return [Bound(*each.laddr) for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN]


def _hosts_of(bound: Bound, table: Table | None) -> tuple[str, ...]:
    if bound.host != "::":
        return (LOOPBACK if bound.host == "0.0.0.0" else bound.host,)
    # A machine may have no IPv6 loopback. But that socket may take IPv6 alone, and leave the port's other half free.
    is_alone = table is not None and all(other == bound for other in table.values() if other.port == bound.port)
    return ("::1", LOOPBACK) if is_alone else ("::1",)


def _parsed(text: str) -> Bound:
    """The address is in words of 32 bits, each in the machine's own order."""
    digits, _, port = text.partition(":")
    words = [int(digits[start : start + 8], 16) for start in range(0, len(digits), 8)]
    ip = ipaddress.ip_address(struct.pack(f"={len(words)}I", *words))
    mapped = ip.ipv4_mapped if isinstance(ip, ipaddress.IPv6Address) else None
    return Bound(str(mapped or ip), int(port, 16))
