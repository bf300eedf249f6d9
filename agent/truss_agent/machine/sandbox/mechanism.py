"""What each operating system's sandbox must provide."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from truss_agent.machine.processes.confinement import Start
from truss_agent.machine.sandbox.policy import Policy


@dataclass(frozen=True)
class Enclosure:
    """All that a mechanism is to enforce on one process."""

    policy: Policy
    # Its own temporary folder. None is for Truss's own brief commands, which get no network either, and start sooner.
    temporary: Path | None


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

    def enclose(self, enclosure: Enclosure, command: Command) -> contextlib.AbstractAsyncContextManager[Start]:
        """As a Confinement's. It sets TMPDIR."""
