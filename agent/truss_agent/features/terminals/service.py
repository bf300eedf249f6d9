"""This host's terminals."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping
from pathlib import Path

from truss_agent.features.terminals.terminal import Terminal, terminal_environment
from truss_agent.harnesses.adapter import HarnessError
from truss_agent.harnesses.catalog.search import find_program, login_shell
from truss_agent.machine.files.folders import enterable_folder
from truss_agent.machine.paging import page
from truss_agent.machine.processes.confinement import UNCONFINED
from truss_agent.machine.processes.tree import ProcessTrees
from truss_agent.machine.text import valid_text
from truss_api import limits
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1 import terminal_pb2 as pb
from truss_link.node_pb2 import TerminalReport

_DEFAULT_SIZE = pb.TerminalSize(columns=80, rows=24)
_LARGEST_SIDE = 10_000


class TerminalService:
    def __init__(
        self,
        trees: ProcessTrees,
        environment: Callable[[], Mapping[str, str]],
        publish: Callable[[TerminalReport], None],
    ) -> None:
        self._trees = trees
        self._environment = environment
        self._publish = publish
        self._terminals: dict[str, Terminal] = {}
        # Previews' own. They can be read, typed in and resized, but are not listed.
        self.logs: dict[str, Terminal] = {}
        self._opening = asyncio.Lock()

    async def OpenTerminal(self, request: pb.OpenTerminalRequest) -> pb.OpenTerminalResponse:
        size = _checked(request.size) if request.HasField("size") else _DEFAULT_SIZE
        folder = await asyncio.to_thread(enterable_folder, request.folder or "~")
        env = terminal_environment(self._environment(), folder)
        name, *arguments = request.command or [login_shell(env), "-l"]
        row = pb.Terminal(
            id=new_id(),
            host_id=request.host_id,
            session_id=request.session_id[:64],
            folder=valid_text(str(folder)),
            title=valid_text(Path(name).name),
            size=size,
        )
        async with self._opening:
            self._make_room()
            row.create_time.GetCurrentTime()
            try:
                program = find_program(str(folder / name) if name.startswith(("./", "../")) else name, env["PATH"])
                terminal = Terminal(row, self._trees.new(UNCONFINED), self._report)
                await terminal.start([str(program), *arguments], env)
            except (HarnessError, OSError, ValueError) as error:
                raise TrussError(Reason.INVALID, f"Cannot open a terminal: {error}") from error
            self._terminals[row.id] = terminal
        self._report()
        return pb.OpenTerminalResponse(terminal=row)

    async def ListTerminals(self, request: pb.ListTerminalsRequest) -> pb.ListTerminalsResponse:
        rows, token = page(self._rows(), request.page_size, request.page_token)
        return pb.ListTerminalsResponse(terminals=rows, next_page_token=token)

    async def ReadTerminal(self, request: pb.ReadTerminalRequest) -> AsyncGenerator[pb.ReadTerminalResponse, None]:
        terminal = self._find(request.terminal_id)
        async for output in terminal.read(request.offset, until_now=request.until_now):
            yield pb.ReadTerminalResponse(output=output)

    async def WriteTerminal(self, request: pb.WriteTerminalRequest) -> pb.WriteTerminalResponse:
        limits.check_size("The input", len(request.data), limits.TERMINAL_WRITE)
        limits.check_size("The writer's id", len(request.writer_id.encode()), limits.KIB)
        self._find(request.terminal_id).write(request.writer_id, request.offset, request.data)
        return pb.WriteTerminalResponse()

    async def ResizeTerminal(self, request: pb.ResizeTerminalRequest) -> pb.ResizeTerminalResponse:
        terminal = self._find(request.terminal_id)
        if _checked(request.size) != terminal.row.size:
            terminal.resize(request.size)
            self._report()
        return pb.ResizeTerminalResponse()

    async def CloseTerminal(self, request: pb.CloseTerminalRequest) -> pb.CloseTerminalResponse:
        terminal = self._find(request.terminal_id)
        if not self._terminals.pop(request.terminal_id, None):
            raise TrussError(Reason.INVALID, "That terminal is a preview's log. Stop the preview instead.")
        self._report()
        await terminal.close()
        return pb.CloseTerminalResponse()

    async def close(self) -> None:
        await self._opening.acquire()  # for good, so that none opens after this
        await self.close_all()

    async def close_all(self) -> None:
        terminals, self._terminals = self._terminals, {}
        self._report()
        await asyncio.gather(*(terminal.close() for terminal in terminals.values()))

    def _make_room(self) -> None:
        if len(self._terminals) < limits.TERMINALS:
            return
        if not (ended := [row for row in self._rows() if row.HasField("exit_code")]):
            raise TrussError(Reason.BUSY, f"A host has at most {limits.TERMINALS} terminals. Close one first.")
        del self._terminals[ended[0].id]
        self._report()

    def _find(self, terminal_id: str) -> Terminal:
        if terminal := self._terminals.get(terminal_id) or self.logs.get(terminal_id):
            return terminal
        raise TrussError(Reason.NOT_FOUND, f"There is no terminal {terminal_id}: it was closed, or its node restarted.")

    def _rows(self) -> list[pb.Terminal]:
        return [terminal.row for terminal in self._terminals.values()]

    def _report(self) -> None:
        self._publish(TerminalReport(terminals=self._rows()))


def _checked(size: pb.TerminalSize) -> pb.TerminalSize:
    if not (0 < size.columns <= _LARGEST_SIDE and 0 < size.rows <= _LARGEST_SIDE):
        raise TrussError(
            Reason.INVALID,
            f"A terminal has 1 to {_LARGEST_SIDE:,} columns and rows, not {size.columns} by {size.rows}.",
        )
    return size
