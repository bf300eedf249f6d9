"""What each operating system's sandbox must provide."""

import contextlib
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from truss_agent.machine.processes.confinement import Start
from truss_agent.machine.sandbox.policy import Policy


class Loopback(Protocol):
    """All the network that a sandbox has at the level `network`. Its methods raise OSError."""

    def listen(self) -> socket.socket:
        """On a free port that its processes can reach."""

    def open_port(self, port: int) -> socket.socket | None:
        """Lets them reach a port of this machine: through this listener, which the caller relays, or else directly."""

    @property
    def is_private(self) -> bool:
        """Nothing outside it can reach the ports that its processes open."""

    async def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        """For TCP, as if one of its processes had made it."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Enclosure:
    """All that a mechanism is to enforce on one process."""

    policy: Policy
    # Its own temporary folder. None is for Truss's own brief commands, which get no network either, and start sooner.
    temporary: Path | None
    # One that the same mechanism opened. None leaves it the machine's network.
    loopback: Loopback | None = None
    # The brief command runs nothing of an agent's, so all that matters is where that one's links lead it.
    inert: bool = False


@dataclass(frozen=True)
class Command:
    # Where `argv[0]` was found.
    program: str
    argv: Sequence[str]
    env: Mapping[str, str]
    folder: Path


class Mechanism(Protocol):
    # These two are as in SandboxSupport.
    @property
    def title(self) -> str: ...

    @property
    def gaps(self) -> list[str]: ...

    async def open_loopback(self) -> Loopback:
        """Raises OSError if it cannot confine the network."""

    def enclose(self, enclosure: Enclosure, command: Command) -> contextlib.AbstractAsyncContextManager[Start]:
        """As a Confinement's. It sets TMPDIR."""
