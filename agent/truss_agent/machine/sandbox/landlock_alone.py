"""The Linux sandbox that needs nothing installed, and no namespaces."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from pathlib import Path

from truss_agent.machine.processes.confinement import Start
from truss_agent.machine.sandbox import entry, landlock, seccomp
from truss_agent.machine.sandbox.mechanism import Command, Enclosure, Loopback
from truss_agent.machine.sandbox.mounts import DEVICES, TMP
from truss_agent.machine.sandbox.policy import Policy
from truss_agent.machine.sandbox.short_names import short_name

_HARMLESS_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")
_DEVICES = Policy(
    hidden=frozenset([Path("/dev")]), writable=DEVICES | {Path("/dev", name) for name in _HARMLESS_DEVICES}
)


@dataclass(frozen=True)
class LandlockAlone:
    version: int

    @property
    def title(self) -> str:
        return "Landlock"

    @property
    def gaps(self) -> list[str]:
        gaps = [
            "An agent shares /tmp and terminals with the person, can list the names in hidden folders and change "
            "the modes of files, and can change a checkout's git hooks (bubblewrap mends this)."
        ]
        if self.version < landlock.WITH_SOCKETS:
            gaps.append("An agent can use no Unix socket, not even its own (bubblewrap or Linux 7.1 mends this).")
        return gaps

    async def open_loopback(self) -> Loopback:
        raise OSError("Landlock alone cannot tell one host from another")

    @contextlib.asynccontextmanager
    async def enclose(self, enclosure: Enclosure, command: Command) -> AsyncIterator[Start]:
        policy = replace(enclosure.policy, frozen=frozenset()) | _DEVICES
        if enclosure.temporary and not _guards_something_in_tmp(enclosure.policy):
            policy |= Policy(writable=frozenset([TMP]))
        refuse_sockets = seccomp.refusing_unix_sockets() if self.version < landlock.WITH_SOCKETS else None
        ruleset = landlock.Ruleset(self.version)

        def restrict() -> None:
            entry.restrict(ruleset.descriptor, ruleset.handled)
            if refuse_sockets:
                refuse_sockets()

        with contextlib.closing(ruleset):
            await asyncio.to_thread(ruleset.follow, policy)
            if enclosure.temporary:
                ruleset.allow_temporary(enclosure.temporary)
            temporary = {"TMPDIR": str(short_name(enclosure.temporary))} if enclosure.temporary else {}
            yield Start(command.argv, {**command.env, **temporary}, before_exec=restrict)


def _guards_something_in_tmp(policy: Policy) -> bool:
    """Such as Truss's home or a checkout. Landlock cannot open /tmp without all that is in it."""
    return any(TMP in path.parents and path.is_dir() for path in policy.hidden | policy.readable)
