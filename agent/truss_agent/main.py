"""`truss-node`: runs this host's harnesses for the hub of its home."""

import argparse
import asyncio
import logging
import signal
import sys

from truss_agent.cards.jobs import Jobs
from truss_agent.cards.service import WorktreeService
from truss_agent.cards.worktrees import Worktrees
from truss_agent.catalog.catalog import Catalog
from truss_agent.checkpoints.checkouts import Checkouts
from truss_agent.checkpoints.service import CheckpointService
from truss_agent.files.service import FileService
from truss_agent.git.service import GitService
from truss_agent.link import Handlers, Link
from truss_agent.plugins.installed import Installed
from truss_agent.plugins.service import PluginService
from truss_agent.problems import Problems
from truss_agent.processes.tree import ProcessTrees
from truss_agent.services.discovery import DiscoveryService
from truss_agent.services.dispatch import Dispatcher
from truss_agent.sessions.commands import Commands
from truss_agent.sessions.launcher import Launcher
from truss_agent.sessions.probe import ModelProbe
from truss_agent.sessions.prompts import Prompts
from truss_agent.settings import Deadlines
from truss_agent.skills.service import SkillService
from truss_agent.spool.spool import Spool
from truss_agent.terminals.service import TerminalService
from truss_agent.tools.door import Door
from truss_api import __version__, inherited_environment
from truss_api.errors import TrussError
from truss_api.home import Home
from truss_api.v1.node_pb2 import Event, NodeStarted

log = logging.getLogger(__name__)


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs this machine's harnesses for the hub in TRUSS_HOME.")
    parser.add_argument("--version", action="version", version=__version__)
    parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.raiseExceptions = False  # the log's disk may be full
    home = Home.locate()
    try:
        home.create()
        with home.node_lock.hold():
            asyncio.run(serve(home))
    except TrussError as error:
        sys.exit(error.message)
    except OSError as error:
        sys.exit(f"The node cannot use {error.filename or home.node}: {error.strerror}.")


async def serve(home: Home) -> None:
    stopping = asyncio.Event()
    for signal_number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(signal_number, stopping.set)

    env = inherited_environment()
    problems = Problems()
    trees = ProcessTrees(home)
    launcher = Launcher(home, trees, Deadlines.read(env), Door(home))
    spool = Spool(home.node / "spool.db", problems)
    link = Link(home, spool, problems)
    catalog = Catalog(home, env, trees, problems, link.report)
    prompts = Prompts(home.node / "attachments", link.read_body)
    checkouts = Checkouts(home.node / "checkpoints")
    worktrees = Worktrees(home.node / "worktrees")
    jobs = Jobs(spool, trees, worktrees, catalog.user_environment)
    commands = Commands(spool, launcher, catalog, prompts, checkouts, jobs)
    probe = ModelProbe(launcher)
    terminals = TerminalService(
        trees, lambda: launcher.operator_environment(catalog.user_environment()), link.report_terminals
    )
    plugins = PluginService(Installed(home), trees, catalog.user_environment)
    services = Dispatcher(
        plugins,
        terminals,
        FileService(),
        GitService(),
        CheckpointService(checkouts, spool),
        DiscoveryService(catalog, probe),
        SkillService(catalog),
        WorktreeService(worktrees, jobs, commands),
    )

    launcher.install_trussctl()
    prompts.discard_stale()
    checkouts.discard_stale()
    await trees.end_leftovers()
    spool.put(Event(node_started=NodeStarted()))
    log.info("Truss node %s started on %s.", __version__, home.root)

    async with asyncio.TaskGroup() as group:
        group.create_task(spool.run())
        linking = group.create_task(link.run(Handlers(commands.handle, catalog.scan, services.answer, services.stream)))
        renewing = group.create_task(link.keep_renewing(commands.renewal))
        try:
            await stopping.wait()
        finally:
            await asyncio.gather(commands.close(), terminals.close(), probe.close(), catalog.close(), plugins.close())
            await launcher.door.close()
        await link.leave()
        linking.cancel()
        renewing.cancel()
        spool.close()
    log.info("The node has stopped.")


if __name__ == "__main__":
    main()
