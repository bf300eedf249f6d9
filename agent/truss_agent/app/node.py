"""The parts of a running node, and the order in which they start and stop."""

import asyncio
import logging
import signal
from functools import partial

from truss_agent.app.dispatch import Dispatcher
from truss_agent.app.link import Handlers, Link
from truss_agent.features.checkpoints.checkpoints import Checkpoints
from truss_agent.features.checkpoints.service import CheckpointService
from truss_agent.features.discovery import DiscoveryService
from truss_agent.features.environment.environments import Environments
from truss_agent.features.files.service import FileService
from truss_agent.features.forges.forges import Forges
from truss_agent.features.forges.tickets import TicketService
from truss_agent.features.git.discards import Discards
from truss_agent.features.git.service import GitService
from truss_agent.features.host.service import HostWorkService
from truss_agent.features.host.tailscale import TailscaleService
from truss_agent.features.opinions.copies import Copies
from truss_agent.features.opinions.service import HostOpinionService
from truss_agent.features.plugins.service import PluginService
from truss_agent.features.previews.previews import Previews
from truss_agent.features.previews.service import HostPreviewService
from truss_agent.features.pulls.pace import Pace
from truss_agent.features.pulls.polling import Poller
from truss_agent.features.pulls.pulls import Pulls
from truss_agent.features.rewinds.commits import Branches
from truss_agent.features.rewinds.service import HostRewindService
from truss_agent.features.rewinds.undoing import Undoer
from truss_agent.features.sessions.asking.desk import RequestDesk
from truss_agent.features.sessions.asking.pushes import Pushes
from truss_agent.features.sessions.commands import Commands
from truss_agent.features.sessions.confining import ChatSandboxes
from truss_agent.features.sessions.handoff import read_handoff
from truss_agent.features.sessions.launcher import Launcher
from truss_agent.features.sessions.lodging import scratch_folders
from truss_agent.features.sessions.probe import ModelProbe
from truss_agent.features.sessions.prompts import Prompts
from truss_agent.features.sessions.surroundings import Surroundings
from truss_agent.features.skills.service import SkillService
from truss_agent.features.terminals.service import TerminalService
from truss_agent.features.tools.listener import ToolListener
from truss_agent.features.vitals.service import VitalsService
from truss_agent.features.worktrees.blame.target_runs import TargetRuns
from truss_agent.features.worktrees.carrying import Carrier
from truss_agent.features.worktrees.commands import CommandRunner
from truss_agent.features.worktrees.confiner import Confiner
from truss_agent.features.worktrees.forks import Forks
from truss_agent.features.worktrees.freshness import keep_targets_fresh
from truss_agent.features.worktrees.jobs import Jobs
from truss_agent.features.worktrees.moved_chats import MovedChats
from truss_agent.features.worktrees.pull_branches import PullBranches
from truss_agent.features.worktrees.pull_service import HostPullService
from truss_agent.features.worktrees.remotes import Remotes
from truss_agent.features.worktrees.removing import Remover
from truss_agent.features.worktrees.service import WorktreeService
from truss_agent.features.worktrees.standing import Standings
from truss_agent.features.worktrees.travel import Travel
from truss_agent.features.worktrees.trials import Trials
from truss_agent.features.worktrees.work import Workshop
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.harnesses.catalog.catalog import Catalog
from truss_agent.harnesses.catalog.plugins import InstalledPlugins
from truss_agent.machine.concurrency import cancel_all_others
from truss_agent.machine.credentials import Credentials
from truss_agent.machine.files.folders import remove_folder
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.runner import Git
from truss_agent.machine.problems import Problems
from truss_agent.machine.processes.tree import ProcessTrees
from truss_agent.machine.sandbox.sandboxes import Sandboxes
from truss_agent.machine.settings import Deadlines
from truss_agent.machine.spool.spool import Spool
from truss_api import __version__, inherited_environment
from truss_api.errors import Reason
from truss_api.home import Home
from truss_link.node_pb2 import Event, NodeStarted, Scan

log = logging.getLogger(__name__)

_LAST_WORK_SECONDS = 5


async def serve(home: Home, *, once: bool = False) -> None:
    """With `once` it stops when the hub lets it go, and leaves only worktrees that hold undelivered work."""
    stopping = asyncio.Event()
    for signal_number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(signal_number, stopping.set)

    env = inherited_environment()
    problems = Problems()
    trees = ProcessTrees(home)
    deadlines = Deadlines.read(env)
    spool = Spool(home.node / "spool.db", problems)
    credentials = Credentials(home)
    sandboxes = Sandboxes(home, env)
    link = Link(credentials, spool, problems, sandboxes.support)
    vitals = VitalsService(trees, link.report_sample)
    catalog = Catalog(home, env, trees, problems, link.report)
    sandboxes.harness_logins = catalog.logins
    prompts = Prompts(home.node / "attachments", link.read_body, partial(read_handoff, credentials))
    checkouts = Checkouts()
    worktrees = Worktrees(home.node / "worktrees")
    confiner = Git.guard = Confiner(worktrees, sandboxes, trees, catalog.user_environment)
    checkpoints = Checkpoints(home.node / "checkpoints", checkouts, worktrees.project_of)
    checkouts.watch = checkpoints.watch
    environments = Environments(
        checkpoints.stores, deadlines.start, confiner.owner_in, worktrees.is_foreign, worktrees.unique_name
    )
    surroundings = Surroundings(environments, worktrees, confiner)
    chat_sandboxes = ChatSandboxes(sandboxes, worktrees, prompts)
    runner = CommandRunner(trees, environments, confiner, catalog.user_environment)
    forges = Forges(catalog.user_environment)
    remotes = Remotes(deadlines.fetch)
    travel = Travel(home.node / "clones", credentials, checkouts, remotes)
    carrier = Carrier(worktrees, checkouts, travel)
    standings = Standings(worktrees, carrier, travel, checkouts, spool)
    trials = Trials(worktrees, checkouts, checkpoints)
    terminals = TerminalService(
        trees, lambda: launcher.operator_environment(catalog.user_environment()), link.report_terminals
    )
    previews = Previews(
        home.node / "previews", runner, worktrees, sandboxes, terminals.logs, deadlines.unused, link.report_previews
    )
    remover = Remover(worktrees, carrier, runner, previews.without)
    moved_chats = MovedChats(checkouts, checkpoints, spool)
    forks = Forks(checkouts, checkpoints, spool)
    pulls = Pulls(forges, PullBranches(checkouts, remotes, trials), spool, Pace(deadlines.poll))
    target_runs = TargetRuns(home.node / "target-runs")
    shop = Workshop(
        worktrees, travel, carrier, remover, checkouts, runner, trials, moved_chats, forks, pulls, target_runs
    )
    jobs = Jobs(spool, shop, standings)
    desk = RequestDesk(home, Pushes(worktrees, carrier, spool, pulls))
    copies = Copies(worktrees, travel, confiner, sandboxes, catalog)
    launcher: Launcher = Launcher(
        home, trees, deadlines, ToolListener(home), surroundings, chat_sandboxes, desk, previews, copies
    )
    rewinds = HostRewindService(Undoer(checkpoints, checkouts, Branches(worktrees, carrier)), spool)
    commands = Commands(spool, launcher, catalog, prompts, checkpoints, jobs, rewinds)
    probe = ModelProbe(launcher)
    plugins = PluginService(InstalledPlugins(home), trees, catalog.user_environment)
    tickets = TicketService(forges, worktrees.checkout_behind)
    services = Dispatcher(
        tickets,
        plugins,
        terminals,
        vitals,
        HostOpinionService(travel, copies),
        HostPreviewService(previews),
        rewinds,
        HostPullService(pulls, worktrees),
        HostWorkService(credentials, travel, catalog, carrier, worktrees, checkpoints, trials, tickets, pulls),
        TailscaleService(catalog.user_environment),
        FileService(checkouts, worktrees.project_of),
        GitService(checkouts, Discards(home.node / "discarded"), worktrees.project_of),
        CheckpointService(checkpoints, checkouts, spool),
        DiscoveryService(catalog, probe, launcher, spool),
        SkillService(catalog, checkouts, worktrees, sandboxes),
        WorktreeService(worktrees, remover, jobs, commands, remotes),
    )

    def scan(request: Scan) -> None:
        forges.define(request.forges)
        catalog.scan(request)

    def on_refusal(reason: Reason) -> None:
        if once:
            stopping.set()
        elif reason is Reason.BAD_TOKEN:  # nobody could see its work, or stop it
            group.create_task(commands.stop_all("This host's token was revoked."))
            group.create_task(terminals.close_all())
            group.create_task(previews.stop_all("Its host's token was revoked."))

    launcher.install_trussctl()
    prompts.discard_stale()
    await trees.end_leftovers()
    remove_folder(scratch_folders(home))
    copies.discard_leftovers()
    await sandboxes.start()
    checkpoints.start(home.node / "clones")
    previews.recall()
    spool.put(Event(node_started=NodeStarted()))
    log.info("Truss node %s started on %s.", __version__, home.root)

    async with asyncio.TaskGroup() as group:
        group.create_task(spool.run())
        handlers = Handlers(commands.handle, scan, services.answer, services.stream, previews)
        linking = group.create_task(link.run(handlers, on_refusal))
        renewing = group.create_task(link.keep_renewing(commands.renewal))
        watching = group.create_task(standings.run())
        fetching = group.create_task(keep_targets_fresh(worktrees, travel, standings, deadlines.refetch))
        polling = group.create_task(Poller(pulls).run())
        sampling = group.create_task(vitals.run())
        try:
            await stopping.wait()
        finally:
            closing = (commands, terminals, previews, probe, catalog, plugins)
            await asyncio.gather(*(part.close() for part in closing))
            await launcher.tools.close()
        watching.cancel()
        fetching.cancel()
        polling.cancel()
        await remotes.close()
        await forges.close()
        await link.leave()
        linking.cancel()
        renewing.cancel()
        sampling.cancel()
        spool.close()
    for worktree_id in worktrees.worktree_ids() if once else ():
        if at_risk := await remover.remove(worktree_id):
            log.warning("%s is kept, since it has %s.", worktrees.path(worktree_id), at_risk)
    await cancel_all_others(_LAST_WORK_SECONDS)
    log.info("The node has stopped.")
