"""A declared preview: one run of its command after another, and how it stands."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from truss_agent.features.environment.environments import NOT_LOADED
from truss_agent.features.previews.answering import Answering
from truss_agent.features.previews.declaring import Declarations, declared_in
from truss_agent.features.previews.occupant import Occupant
from truss_agent.features.previews.place import Place
from truss_agent.features.previews.register import Register, is_free
from truss_agent.features.previews.served import show_site
from truss_agent.features.terminals.terminal import Terminal, terminal_environment
from truss_agent.features.worktrees.commands import HOW_TO_ALLOW, CommandRunner, in_shell
from truss_agent.features.worktrees.preview_tables import port_variable
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.concurrency import Background
from truss_agent.machine.files.folders import holds_home
from truss_agent.machine.sandbox.sandboxes import Sandboxes
from truss_agent.machine.sandbox.terms import allows_more
from truss_agent.machine.text import clip, valid_text
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.sandbox import is_wider
from truss_api.terminal_text import plain_lines
from truss_api.v1 import preview_pb2 as pb
from truss_api.v1 import terminal_pb2
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_OFF
from truss_link.terms_pb2 import SandboxTerms

log = logging.getLogger(__name__)

ACTIVE = (pb.PREVIEW_STATE_STARTING, pb.PREVIEW_STATE_RUNNING)
DISTRUSTED = "This project is not trusted, so its previews are not run. `trussctl project trust` changes that."

_SIZE = terminal_pb2.TerminalSize(columns=120, rows=30)
_PATIENCE_SECONDS = 120
_QUOTED_CHARACTERS = 200


@dataclass(frozen=True)
class Kit:
    """The parts of the node that every dev server works with."""

    runner: CommandRunner
    worktrees: Worktrees
    sandboxes: Sandboxes
    register: Register
    # As in TerminalService.
    logs: dict[str, Terminal]
    # A place's server of that name, which is made if need be.
    server: Callable[[Place, str], "DevServer"]
    servers_in: Callable[[Place], Iterable["DevServer"]]


class DevServer:
    """Its row changes as soon as it is told to start or stop, and its runs follow, one at a time."""

    def __init__(self, place: Place, name: str, kit: Kit) -> None:
        self.place = place
        self.row = place.new_row(pb.PREVIEW_KIND_DECLARED, name)
        self.row.state = pb.PREVIEW_STATE_STOPPED
        self._kit = kit
        self._alone = asyncio.Lock()
        self._background = Background()
        # Counts starts and stops, so that a run knows when it is no longer wanted.
        self._number = 0
        self._work: asyncio.Task[str] | None = None
        # These are of the run that is wanted, once it has got that far.
        self._terms: SandboxTerms | None = None
        self._ports: set[int] = set()
        self._answering: Answering | None = None

    @property
    def is_active(self) -> bool:
        return self.row.state in ACTIVE

    def start(self, why: str = "") -> None:
        """Or restarts it. `why` goes in its log."""
        self._call_off()
        self.row.dormant = False
        self.row.ClearField("exit_code")
        self.row.start_time.GetCurrentTime()
        show_site(self.row, self.place.site)
        self.place.use()
        self._show(pb.PREVIEW_STATE_STARTING)
        self._background.start(self._live(self._number, [why] if why else []))

    async def stop(self, why: str, *, dormant: bool = False) -> None:
        """Returns once its processes are gone."""
        self.begin_stopping(why, dormant=dormant)
        async with self._alone:
            pass

    def begin_stopping(self, why: str, *, dormant: bool = False) -> None:
        if self.is_active or (self.row.dormant and not dormant):
            self._call_off()
            self.row.dormant = dormant
            self._show(pb.PREVIEW_STATE_STOPPED, why)

    def follow_site(self) -> None:
        """As for a chat, hosts count at once, a narrower sandbox by a restart, and a wider one from the next start."""
        site = self.place.site
        if site.distrusted:
            self.begin_stopping(DISTRUSTED)
        elif self._terms and allows_more(self._terms, site.sandbox):
            self.start("Its sandbox was narrowed, so Truss restarted it.")
        elif self._answering:
            occupant = self._answering.occupant
            if occupant.sandbox and occupant.sandbox.gateway:
                occupant.sandbox.gateway.follow(site.sandbox.openings)
            self.row.project_id, self.row.allowed_hosts[:] = site.project_id, occupant.allowed_hosts
        else:
            show_site(self.row, site)

    async def connect(self) -> socket.socket:
        """Waits while it starts, and while it restarts by itself after an edit."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while self.is_active:
                    running = self._answering if self.row.state == pb.PREVIEW_STATE_RUNNING else None
                    if running and (connection := await running.connect()):
                        return connection
                    await self._settle()
        lateness = f"It has not answered within {_PATIENCE_SECONDS} s. " if self.is_active else ""
        raise TrussError(Reason.PREVIEW_UNAVAILABLE, f"{lateness}{self.row.why}".strip() or "It is not running.")

    def discard_log(self) -> None:
        self._kit.logs.pop(self.row.terminal_id, None)
        self.row.terminal_id = ""

    def _call_off(self) -> None:
        self._number += 1
        self._terms = self._answering = None
        self._ports = set()
        if self._work:
            self._work.cancel()

    def _show(self, state: pb.PreviewState.ValueType, why: str = "") -> None:
        self.row.state, self.row.why = state, valid_text(why)
        self.place.changed()

    async def _live(self, number: int, notes: list[str]) -> None:
        """Only the work is ever cancelled, so what that holds is always let go of, before the next run begins."""
        async with self._alone, contextlib.AsyncExitStack() as held:
            if number != self._number:
                return
            work = self._work = asyncio.create_task(self._run(held, notes))
            await asyncio.wait([work])
            why = "" if work.cancelled() else _ending_of(work)
            if number == self._number:
                self._call_off()
                self._show(pb.PREVIEW_STATE_EXITED, why)

    async def _run(self, held: contextlib.AsyncExitStack, notes: list[str]) -> str:
        """Returns why it exited."""
        self.discard_log()
        await self._wait_for_set_up()
        declared = await declared_in(self.place.site, self._kit.worktrees)
        table = declared.require(self.row.name)
        self.row.command = table.command
        await self._wait_for([self._kit.server(self.place, name) for name in table.needs])
        occupant, env = await self._confine(held, declared.root, notes)
        env |= self._take_ports(declared, notes)

        def show(answers: bool, why: str) -> None:
            if self._answering is answering:
                self._show(pb.PREVIEW_STATE_RUNNING if answers else pb.PREVIEW_STATE_STARTING, why)

        answering = self._answering = Answering(self.place, occupant, self.row.port, show)
        await held.enter_async_context(self.place.housing(occupant))
        if occupant.loopback and occupant.loopback.is_private:
            await held.enter_async_context(self.place.relays.out_of(occupant.loopback, self.row.port, self.connect))
        terminal = self._open_log(occupant, notes)
        held.push_async_callback(terminal.close)
        await terminal.start_server(in_shell(table.command, env), env)
        self.follow_site()
        self._show(pb.PREVIEW_STATE_STARTING)

        attending = self._background.start(answering.attend())
        try:
            how = await terminal.wait()
        finally:
            attending.cancel()
        self.row.exit_code = terminal.row.exit_code
        return _why_it_exited(how, terminal, had_answered=answering.has_answered)

    async def _wait_for_set_up(self) -> None:
        place = self.place
        if place.site.preparing:
            self._show(pb.PREVIEW_STATE_STARTING, "It waits for its worktree's set-up.")
            await place.until(lambda: not place.site.preparing)
        if place.leaving:
            raise TrussError(Reason.BUSY, "Its folder is being removed.")
        if place.site.distrusted:
            raise TrussError(Reason.FORBIDDEN, DISTRUSTED)
        record = self._kit.worktrees.record(place.site.worktree_id) if place.site.worktree_id else None
        if record and not record.ready:
            advice = f"`trussctl worktree show {place.site.worktree_id[:8]}` says why, and a prompt tries again."
            raise TrussError(Reason.PREVIEW_UNAVAILABLE, f"Its worktree's set-up has not passed. {advice}")

    async def _wait_for(self, needed: list["DevServer"]) -> None:
        for server in needed:
            if not server.is_active:
                server.start()
        for server in needed:
            self._show(pb.PREVIEW_STATE_STARTING, f"It waits for {server.row.name}.")
            await server._settle()
            if not server.is_active:
                why = f"It needs {server.row.name}, which is not running. {server.row.why}"
                raise TrussError(Reason.PREVIEW_UNAVAILABLE, why)

    async def _settle(self) -> None:
        await self.place.until(lambda: self.row.state != pb.PREVIEW_STATE_STARTING)

    async def _confine(
        self, held: contextlib.AsyncExitStack, root: str, notes: list[str]
    ) -> tuple[Occupant, dict[str, str]]:
        """Its sandbox, and the project's variables."""
        folder, runner = self.place.folder, self._kit.runner
        terms = self._terms = self.place.site.sandbox
        self._kit.sandboxes.require(terms)
        if terms.level != SANDBOX_LEVEL_OFF and holds_home(folder):  # its agents may have been given only a part
            advice = "Give the app a repository of its own, with `git init`."
            raise TrussError(Reason.FORBIDDEN, f"It would be able to change all of your home folder. {advice}")
        await runner.confiner.admit(folder, terms)
        tree, loaded = await held.enter_async_context(runner.ready_in(root, folder))
        occupant = Occupant(tree)
        if is_wider(occupant.level, terms.level):
            raise TrussError(Reason.CHANGED_MEANWHILE, "A chat with a wider sandbox began just then. Start it again.")
        self.row.sandbox = occupant.level
        notes += [f"{NOT_LOADED}. {problem}" for problem in loaded.problems]
        return occupant, terminal_environment(loaded.env, folder) | {"BROWSER": "none"}

    def _take_ports(self, declared: Declarations, notes: list[str]) -> dict[str, str]:
        """The variables that give its own and its siblings'."""
        register, folder, name = self._kit.register, self.place.site.folder, self.row.name
        if not is_free(usual := register.port_of(folder, name)):
            notes.append(f"Another program has port {usual}, so {name} has {register.new_port(folder, name)} from now.")
            for sibling in self._kit.servers_in(self.place):
                if usual in sibling._ports:
                    sibling.start(notes[-1])
        ports = {each: register.port_of(folder, each) for each in declared.tables}
        self.row.port, self._ports = ports[name], set(ports.values())
        return {"PORT": str(self.row.port)} | {port_variable(each): str(port) for each, port in ports.items()}

    def _open_log(self, occupant: Occupant, notes: list[str]) -> Terminal:
        row = terminal_pb2.Terminal(id=new_id(), folder=self.row.folder, title=self.row.name, size=_SIZE)
        terminal = self._kit.logs[row.id] = Terminal(row, occupant.tree, lambda: None)
        self.row.terminal_id = row.id
        for note in notes:
            terminal.note(note)
        if occupant.sandbox and occupant.sandbox.gateway:
            occupant.sandbox.gateway.keeper.report = lambda address, allowed: (
                None if allowed else terminal.note(f"Its sandbox refused {address}. {HOW_TO_ALLOW}")
            )
        return terminal


def _ending_of(work: asyncio.Task[str]) -> str:
    try:
        return work.result()
    except TrussError as error:
        return error.message
    except (OSError, ValueError) as error:
        return f"Its command could not be run: {error}"
    except Exception as error:
        log.exception("A preview failed in the node.")
        return f"The node failed: {error!r}. Its log has more."


def _why_it_exited(how: str, terminal: Terminal, *, had_answered: bool) -> str:
    last = next((line.strip() for line in reversed(plain_lines(terminal.last_output())) if line.strip()), "")
    last = clip("".join(filter(str.isprintable, last)), _QUOTED_CHARACTERS)
    said = f" Its last line was “{last}”." if last else ""
    if terminal.row.exit_code == 0 and not had_answered:
        return f"Its command ended before it answered. It must listen on $PORT, and stay in the foreground.{said}"
    return f"Its command {how}.{said}"
