"""The Linux sandbox at its best: bubblewrap's namespaces, and Landlock inside them."""

import asyncio
import contextlib
import marshal
import os
import sys
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from truss_agent.machine.processes.confinement import Start
from truss_agent.machine.sandbox import entry, landlock, seccomp
from truss_agent.machine.sandbox.landlock_alone import LandlockAlone
from truss_agent.machine.sandbox.mechanism import Command, Enclosure
from truss_agent.machine.sandbox.mounts import TMP, mount_options, needed_from_tmp
from truss_agent.machine.sandbox.private_loopback import PrivateLoopback

_OWN_PROCESSES = ("--unshare-pid", "--proc", "/proc")
_ROOTS_OPTIONS = (
    *("--cap-drop", "ALL"),
    *(word for name in ("CHOWN", "DAC_OVERRIDE", "FOWNER") for word in ("--cap-add", f"CAP_{name}")),
)
_NEW_MOUNTS = {"/dev": landlock.WRITING, "/proc": landlock.READING}


@dataclass(frozen=True)
class Bubblewrap:
    program: str
    # Of Landlock. Mounts and a namespace of processes stand in for what it lacks.
    version: int

    @property
    def title(self) -> str:
        return "bubblewrap and Landlock" if self.version >= landlock.USABLE else "bubblewrap"

    @property
    def gaps(self) -> list[str]:
        by_version = {
            landlock.USABLE: "A secret that is written while an agent runs can be read (Linux 5.19 mends this).",
            landlock.WITH_SIGNALS: "Abstract sockets, such as X11's, can be reached (Linux 6.12 mends this).",
            landlock.WITH_SOCKETS: "A socket that opens while an agent runs can be reached, unless it is in /tmp "
            "or a hidden folder (Linux 7.1 mends this).",
        }
        return [gap for version, gap in by_version.items() if self.version < version]

    async def open_loopback(self) -> PrivateLoopback:
        return await PrivateLoopback.make(self.program)

    @contextlib.asynccontextmanager
    async def enclose(self, enclosure: Enclosure, command: Command) -> AsyncIterator[Start]:
        if enclosure.inert and self.version >= landlock.WITH_SIGNALS and seccomp.is_possible():  # it starts sooner
            async with LandlockAlone(self.version).enclose(enclosure, command) as start:
                yield start
            return
        with contextlib.ExitStack() as held:
            if not enclosure.temporary:
                yield self._brief(enclosure, command, held)
                return
            yield await asyncio.to_thread(self._lasting, enclosure, enclosure.temporary, command, held)

    def _brief(self, enclosure: Enclosure, command: Command, held: contextlib.ExitStack) -> Start:
        """Namespaces alone, for a command that needs no network and is soon over.

        A filter refuses every socket, which costs less than a namespace for the network and a mask for each Unix one.
        """
        shown = needed_from_tmp(enclosure.policy, command)
        options, inherited = mount_options(enclosure, shown, mask_sockets=not seccomp.is_possible()), []
        if seccomp.is_possible():
            code = held.enter_context(os.fdopen(os.memfd_create("filter"), "w+b"))
            os.pwrite(code.fileno(), seccomp.filter_code(only_unix=False), 0)
            options += ["--seccomp", str(code.fileno())]
            inherited.append(code.fileno())
        else:
            options.append("--unshare-net")
        argv = [*self._common(command), *options, *_OWN_PROCESSES, "--", *command.argv]
        return Start(argv, {**command.env, "TMPDIR": str(TMP)}, inherited, wrapped=True)

    def _lasting(self, enclosure: Enclosure, temporary: Path, command: Command, held: contextlib.ExitStack) -> Start:
        shown = needed_from_tmp(enclosure.policy, command)
        options = mount_options(enclosure, shown, mask_sockets=self.version < landlock.WITH_SOCKETS)
        options += _OWN_PROCESSES if self.version < landlock.WITH_SIGNALS else ()
        rules: tuple[int | None, int, list[tuple[str, int]]] = (None, 0, [])
        inherited = []
        if self.version >= landlock.USABLE:
            ruleset = held.enter_context(contextlib.closing(landlock.Ruleset(self.version)))
            ruleset.follow(enclosure.policy, [TMP, *map(Path, _NEW_MOUNTS)])
            # Its rule also covers what is mounted in it from the machine's /tmp, where a socket is the person's.
            ruleset.allow_temporary(temporary, with_sockets=not shown)
            new_mounts = [(folder, rights & ruleset.handled) for folder, rights in _NEW_MOUNTS.items()]
            rules = (ruleset.descriptor, ruleset.handled, new_mounts)
            inherited.append(ruleset.descriptor)
        env = {**command.env, "TMPDIR": str(TMP)}
        orders = held.enter_context(os.fdopen(os.memfd_create("orders"), "w+b"))
        marshal.dump((command.program, list(command.argv), env, *rules), orders)
        orders.seek(0)
        entering = [sys.executable, "-I", "-S", entry.__file__, str(orders.fileno())]
        argv = [*self._common(command), *options, "--", *entering]
        joining = None
        if enclosure.loopback:
            assert isinstance(enclosure.loopback, PrivateLoopback)
            joining = enclosure.loopback.join
        return Start(argv, {}, [*inherited, orders.fileno()], joining, wrapped=True)

    def _common(self, command: Command) -> list[str]:
        as_root = _ROOTS_OPTIONS if os.geteuid() == 0 else ()
        return [self.program, *as_root, "--unshare-ipc", "--chdir", os.path.realpath(command.folder)]
