"""Runs a check or a set-up command, and says how it went."""

import asyncio
import contextlib
import shutil
import time
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from truss_agent.features.environment.environments import NOT_LOADED, Environments, Loaded
from truss_agent.features.worktrees.confiner import Confiner
from truss_agent.features.worktrees.repository import some_of
from truss_agent.machine.concurrency import any_set
from truss_agent.machine.processes.child import DEVNULL, STDOUT, Leader
from truss_agent.machine.processes.confinement import Confinement
from truss_agent.machine.processes.tree import ProcessTree, ProcessTrees
from truss_agent.machine.sandbox.policy import Policy
from truss_agent.machine.sandbox.sandbox import Sandbox
from truss_agent.machine.sandbox.secrets import own_login_variables
from truss_api import limits
from truss_api.v1.task_pb2 import Evidence

HOW_TO_ALLOW = "To allow one, add it to `hosts` under `[sandbox]` in the target's truss.toml, and accept that."


@dataclass(frozen=True)
class CommandRunner:
    trees: ProcessTrees
    environments: Environments
    confiner: Confiner
    user_environment: Callable[[], Mapping[str, str]]

    async def run(self, project_root: str, command: str, folder: Path, seconds: float) -> Evidence:
        """Confined, with the project's own variables. If those are missing, the output ends with the reason."""
        async with self.ready_in(project_root, folder) as (tree, loaded):
            evidence = await run_command(tree, command, folder, loaded.env, seconds)
        evidence.output += _refused_hosts(tree.confinement)
        evidence.output += "".join(f"\n[{NOT_LOADED}. {problem}]\n" for problem in loaded.problems)
        return evidence

    @contextlib.asynccontextmanager
    async def ready_in(self, project_root: str, folder: Path) -> AsyncIterator[tuple[ProcessTree, Loaded]]:
        """An owner in the folder's sandbox, and the variables, for one of the project's commands."""
        env = {name: value for name, value in self.user_environment().items() if name not in own_login_variables}
        loaded = await self.environments.load(env, folder, project_root)
        async with self.confiner.owner_in(folder, Policy()) as owner:
            loaded.env |= owner.variables
            yield self.trees.new(owner.confinement), loaded


def in_shell(command: str, env: Mapping[str, str]) -> list[str]:
    return [shutil.which("bash", path=env.get("PATH")) or "/bin/sh", "-c", command]


async def run_command(
    tree: ProcessTree, command: str, folder: Path, env: Mapping[str, str], seconds: float
) -> Evidence:
    """Whatever it leaves running ends with it."""
    child = Leader(tree)
    evidence = Evidence(command=command)
    output = bytearray()

    async def read() -> None:
        async for chunk in child.output():
            output.extend(chunk)
            excess = max(len(output) - limits.INLINE_BODY, 0)
            evidence.omitted += excess
            del output[:excess]

    start = time.monotonic()
    reading = None
    try:
        await child.start(in_shell(command, env), {**env, "PWD": str(folder)}, folder, stdin=DEVNULL, stderr=STDOUT)
        reading = asyncio.create_task(read())
        evidence.timed_out = not await any_set(child.exited, timeout=seconds)
        evidence.seconds = time.monotonic() - start
    finally:
        await child.end()
        if reading:
            await asyncio.wait([reading], timeout=1)
            reading.cancel()
    evidence.exit_code = -9 if child.status is None else child.status
    evidence.passed = evidence.exit_code == 0 and not evidence.timed_out
    evidence.output = output.decode(errors="replace")
    return evidence


def _refused_hosts(confinement: Confinement) -> str:
    """Nobody is asked while a command runs."""
    gateway = confinement.gateway if isinstance(confinement, Sandbox) else None
    refused = [str(address) for address, allowed in gateway.keeper.tried.items() if not allowed] if gateway else []
    return f"\n[Its sandbox refused {some_of(refused, 10)}. {HOW_TO_ALLOW}]\n" if refused else ""
