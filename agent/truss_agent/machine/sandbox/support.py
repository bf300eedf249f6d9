"""Finds what this host can enforce, by trying it."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from truss_agent.machine.processes.child import Child
from truss_agent.machine.processes.tree import Untracked
from truss_agent.machine.sandbox import seatbelt
from truss_agent.machine.sandbox.mechanism import Enclosure, Mechanism
from truss_agent.machine.sandbox.policy import Policy
from truss_agent.machine.sandbox.sandbox import Sandbox
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_FILES, SANDBOX_LEVEL_NETWORK, SandboxSupport

_SECONDS = 30
# It must be able to write in its folder, and neither read the secret nor write beside it.
_TRIAL = ": >made && ! (: <../secret/key) 2>/dev/null && ! (: >../made) 2>/dev/null"
_INSTALL = "Install the package bubblewrap, and restart the node."
_PERMIT = (
    "It needs user namespaces. On Ubuntu, install apparmor-profiles and load its bwrap-userns-restrict; "
    "give a container `--security-opt seccomp=unconfined --security-opt apparmor=unconfined`. Then restart the node."
)


async def find_mechanism(
    env: Mapping[str, str], base: Policy, scratch: Path
) -> tuple[Mechanism | None, SandboxSupport]:
    """The best that works, if any does. It is tried with what every sandbox has, in a folder under `scratch`."""
    problems: list[str] = []
    for mechanism in _candidates(env, scratch, problems):
        if not (fault := await _try(mechanism, base, scratch)):
            support = SandboxSupport(levels=[SANDBOX_LEVEL_FILES], mechanism=mechanism.title, gaps=mechanism.gaps)
            try:
                (await mechanism.open_loopback()).close()
                support.levels.append(SANDBOX_LEVEL_NETWORK)
            except OSError as error:
                problems.insert(0, f"The level `network` cannot be had: {str(error).rstrip('.')}.")
            support.problem = " ".join(problems)
            return mechanism, support
        problems.append(f"{mechanism.title} failed: {fault.rstrip('.')}.")
    return None, SandboxSupport(problem=" ".join(problems))


def _candidates(env: Mapping[str, str], scratch: Path, problems: list[str]) -> Iterator[Mechanism]:
    """The best first. Before the next, it adds to `problems` how the last could be had."""
    if sys.platform == "darwin":
        if library := seatbelt.find_library():
            yield seatbelt.Seatbelt(library, seatbelt.this_mac(), scratch)
        else:
            problems.append("The package nono-py is missing. Install Truss again, and restart the node.")
        return
    if sys.platform != "linux":
        problems.append(f"Truss has no sandbox for {sys.platform}.")
        return
    from truss_agent.machine.sandbox import landlock, seccomp
    from truss_agent.machine.sandbox.bubblewrap import Bubblewrap
    from truss_agent.machine.sandbox.landlock_alone import LandlockAlone

    version = landlock.kernel_version()
    if program := shutil.which("bwrap", path=env.get("PATH")):
        yield Bubblewrap(program, version)
        problems.append(_PERMIT)
    else:
        problems.append(f"This host has no bubblewrap. {_INSTALL}")
    if version >= landlock.WITH_SOCKETS or (version >= landlock.WITH_SIGNALS and seccomp.is_possible()):
        yield LandlockAlone(version)
    else:
        problems.append("Without it, Linux 6.12 or later with Landlock turned on is needed.")


async def _try(mechanism: Mechanism, base: Policy, scratch: Path) -> str:
    """Empty if it holds."""
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        top = Path(name).resolve()
        folder, temporary, secret = top / "folder", top / "temporary", top / "secret"
        for each in (folder, temporary, secret):
            each.mkdir()
        (secret / "key").touch()
        policy = base | Policy(hidden=frozenset([secret]), readable=frozenset([top]), writable=frozenset([folder]))
        sandbox = Sandbox(SANDBOX_LEVEL_FILES, Enclosure(policy, temporary), mechanism)
        try:
            done = await Child(Untracked(sandbox)).run(["/bin/sh", "-c", _TRIAL], {}, folder, seconds=_SECONDS)
        except OSError as error:
            return str(error)
        return (done.stderr.strip() or "it did not confine a trial") if done.status else ""
