"""The Linux sandbox that needs nothing installed, and no namespaces."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from pathlib import Path

from truss_agent.machine.processes.confinement import Start
from truss_agent.machine.sandbox import entry, landlock, seccomp
from truss_agent.machine.sandbox.mechanism import Command, Enclosure, Loopback
from truss_agent.machine.sandbox.mounts import DEVICES, TMP
from truss_agent.machine.sandbox.policy import Policy
from truss_agent.machine.sandbox.short_names import short_name

_KEPT_RULESETS = 64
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
        if enclosure.inert and seccomp.is_possible():
            yield Start(command.argv, command.env, in_thread=self._entering_inert(enclosure.policy))
            return
        policy, temporary = _enforceable(enclosure.policy), enclosure.temporary
        if temporary and not _guards_something_in_tmp(enclosure.policy):
            policy |= Policy(writable=frozenset([TMP]))
        needs_filter = self.version < landlock.WITH_SOCKETS or (not temporary and seccomp.is_possible())
        refuse_sockets = seccomp.refusing_sockets(only_unix=bool(temporary)) if needs_filter else None
        ruleset = landlock.Ruleset(self.version)

        def restrict() -> None:
            entry.allow_output(ruleset.descriptor, ruleset.handled)
            entry.restrict(ruleset.descriptor)
            if refuse_sockets:
                refuse_sockets()

        await asyncio.to_thread(ruleset.follow, policy)
        with contextlib.closing(ruleset):
            if temporary:
                ruleset.allow_temporary(temporary)
            variables = {"TMPDIR": str(short_name(temporary))} if temporary else {}
            yield Start(command.argv, {**command.env, **variables}, before_exec=restrict)

    def _entering_inert(self, policy: Policy) -> Callable[[], None]:
        """Most runs of git come this way, so their ruleset is kept for as long as it is current."""
        ruleset = _kept_ruleset(self.version, policy)
        if not ruleset.is_current:
            _kept_ruleset.cache_clear()
            ruleset = _kept_ruleset(self.version, policy)
        refuse_sockets = seccomp.refusing_sockets(only_unix=False)

        def restrict() -> None:
            entry.restrict(ruleset.descriptor)
            refuse_sockets()

        return restrict


@functools.lru_cache(_KEPT_RULESETS)
def _kept_ruleset(version: int, policy: Policy) -> landlock.Ruleset:
    ruleset = landlock.Ruleset(version)
    ruleset.follow(_enforceable(policy))
    return ruleset


def _enforceable(policy: Policy) -> Policy:
    """To freeze a file, Landlock would have to stop any from being made beside it."""
    return replace(policy, frozen=frozenset()) | _DEVICES


def _guards_something_in_tmp(policy: Policy) -> bool:
    """Such as Truss's home or a checkout. Landlock cannot open /tmp without all that is in it."""
    return any(TMP in path.parents and path.is_dir() for path in policy.hidden | policy.readable)
