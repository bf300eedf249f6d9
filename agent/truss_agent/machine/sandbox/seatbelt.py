"""The macOS sandbox: Seatbelt, through the library nono."""

import asyncio
import contextlib
import importlib.util
import marshal
import os
import sys
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from truss_agent.machine.processes.confinement import Start
from truss_agent.machine.sandbox import seatbelt_entry
from truss_agent.machine.sandbox.mechanism import Command, Enclosure
from truss_agent.machine.sandbox.policy import resolved
from truss_agent.machine.sandbox.seatbelt_rules import Mac, rules_for
from truss_agent.machine.sandbox.shared_loopback import SharedLoopback
from truss_agent.machine.sandbox.short_names import short_name

# As in Apple's unistd.h. Python has no name for it.
_CS_DARWIN_USER_TEMP_DIR = 65537


@dataclass(frozen=True)
class Seatbelt:
    # nono's native module.
    library: Path
    mac: Mac
    # Hidden from agents, who could otherwise rewrite the orders for a process that is starting.
    scratch: Path

    @property
    def title(self) -> str:
        return "Seatbelt"

    @property
    def gaps(self) -> list[str]:
        return [
            "An agent shares /tmp with the person, and can ask most of macOS's own services.",
            "A harness that keeps its login in the keychain can ask for the keychain's other items too.",
            "Under `network`, names can still be looked up. A port of this machine, even a test's own, must be "
            "allowed before the agent starts, and stays open until it ends.",
        ]

    async def open_loopback(self) -> SharedLoopback:
        return SharedLoopback()

    @contextlib.asynccontextmanager
    async def enclose(self, enclosure: Enclosure, command: Command) -> AsyncIterator[Start]:
        rules = await asyncio.to_thread(rules_for, enclosure, self.mac)
        temporary = {"TMPDIR": str(short_name(enclosure.temporary))} if enclosure.temporary else {}
        with tempfile.TemporaryFile(dir=self.scratch) as orders:
            env = {**command.env, **temporary}
            marshal.dump((command.program, list(command.argv), env, str(self.library), rules), orders)
            orders.seek(0)
            entering = [sys.executable, "-I", "-S", seatbelt_entry.__file__, str(orders.fileno())]
            yield Start(entering, {}, [orders.fileno()])


def find_library() -> Path | None:
    """Without importing its package."""
    package = importlib.util.find_spec("nono_py")
    return next(Path(package.origin).parent.glob("_nono_py.*so"), None) if package and package.origin else None


def this_mac() -> Mac:
    temporaries = resolved(filter(None, ["/tmp", os.confstr(_CS_DARWIN_USER_TEMP_DIR)]))
    return Mac((Path.home() / "Library/Keychains").resolve(), tuple(sorted(temporaries)))
