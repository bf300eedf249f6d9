"""Opening a harness's stored chats. One that is started to tell them is confined, as it loads what agents wrote."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from truss_agent.features.sessions.launcher import Launcher
from truss_agent.features.sessions.lodging import Lodging
from truss_agent.harnesses.adapter import History
from truss_agent.harnesses.catalog.located import Located
from truss_agent.machine.processes.confinement import UNCONFINED, Confinement
from truss_agent.machine.sandbox.policy import Policy, unlinked
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_FILES, SANDBOX_LEVEL_OFF
from truss_link.terms_pb2 import SandboxTerms


@contextlib.asynccontextmanager
async def opened_history(
    launcher: Launcher, harness: Located, folder: str = ""
) -> AsyncIterator[Callable[[], History]]:
    """Gives a function that makes its History, on the thread that will use it. Raises HarnessError."""
    history_type = await asyncio.to_thread(harness.load_history)
    confinement: Confinement = UNCONFINED
    env, command = harness.env, harness.command

    def make() -> History:
        history = history_type(env, command)
        history.tree = launcher.trees.new(confinement)
        return history

    if not history_type.starts_harness:
        yield make
        return
    sandboxes = launcher.sandboxes.sandboxes
    terms = SandboxTerms(level=SANDBOX_LEVEL_FILES if sandboxes.support.levels else SANDBOX_LEVEL_OFF)
    # It loads a chat only in that chat's folder, which may be a worktree or in /tmp.
    needs = Policy(readable=unlinked([Path(folder)] if folder else ()))
    confinement = sandbox = await sandboxes.open(terms, needs, "history", harness.env)
    async with contextlib.aclosing(Lodging(launcher.home, "", sandbox)) as lodging:
        lodged = await lodging.open(harness)
        env, command = lodged.env | lodging.variables, lodged.command
        yield make
