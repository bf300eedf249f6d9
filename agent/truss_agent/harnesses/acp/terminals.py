"""The `terminal/*` requests: commands that the agent has the client run."""

from __future__ import annotations

import asyncio
import codecs
import shlex
import signal
from collections.abc import Callable
from functools import partial

from acp.exceptions import RequestError
from acp.schema import CreateTerminalRequest

from truss_agent.harnesses.acp.tools import Tools
from truss_agent.harnesses.adapter import Json, Launch, Reporter
from truss_agent.machine.concurrency import Background
from truss_agent.machine.processes.child import DEVNULL, STDOUT, Child
from truss_api import limits

# Of a command's output, the agent and the transcript get the end, and never more than this.
MOST_OUTPUT = limits.MIB
# After a command exits, how long its last output may take. Something that it left running may hold the pipe open.
_DRAIN_SECONDS = 1.0
# A call may be announced after its terminal was released, so the output of the latest few is kept.
_MOST_RELEASED = 8
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class _Terminal:
    def __init__(self, child: Child, command_line: str, limit: int) -> None:
        self.child = child
        self.command_line = command_line
        self._limit = limit
        self._tail = bytearray()
        self.size = 0
        # It has exited, and its output is whole.
        self.ended = asyncio.Event()

    async def read(self, on_text: Callable[[str], None]) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        async for data in self.child.output():
            self.size += len(data)
            self._tail += data
            del self._tail[: max(len(self._tail) - MOST_OUTPUT, 0)]
            if self.size <= MOST_OUTPUT:
                on_text(decoder.decode(data))

    def tail(self, limit: int) -> str:
        """At most `limit` bytes, from the start of a character."""
        return self._tail[max(len(self._tail) - limit, 0) :].lstrip(_CONTINUATION_BYTES).decode(errors="replace")

    def report(self) -> Json:
        report: Json = {"output": self.tail(self._limit), "truncated": self.size > self._limit}
        return report | ({"exitStatus": self.exit_status()} if self.ended.is_set() else {})

    def exit_status(self) -> Json:
        code = self.child.status or 0
        return {"exitCode": code} if code >= 0 else {"signal": signal.Signals(-code).name}


class Terminals:
    def __init__(self, launch: Launch, reporter: Reporter, tools: Tools) -> None:
        self._launch = launch
        self._reporter = reporter
        self._tools = tools
        self._terminals: dict[str, _Terminal] = {}
        self._released: dict[str, _Terminal] = {}
        # Those whose output so far is in their tool call's row, so that more can be appended.
        self._shown: set[str] = set()
        self._count = 0
        self._background = Background()
        tools.on_terminal = self._embedded

    async def create(self, params: Json) -> Json:
        request = CreateTerminalRequest.model_validate(params)
        self._count += 1
        terminal_id = f"terminal-{self._count}"
        limit = MOST_OUTPUT if request.output_byte_limit is None else min(request.output_byte_limit, MOST_OUTPUT)
        command_line = shlex.join([request.command, *request.args]) if request.args else request.command
        # With no arguments, agents send a whole command line.
        command = [request.command, *request.args] if request.args else ["/bin/sh", "-c", request.command]
        variables = {variable.name: variable.value for variable in request.env or ()}
        folder = self._launch.folder / (request.cwd or "")
        child = Child(self._launch.owner)
        await child.start(command, {**self._launch.env, **variables}, folder, stdin=DEVNULL, stderr=STDOUT)
        terminal = _Terminal(child, command_line, limit)
        self._terminals[terminal_id] = terminal
        self._report_running()
        self._background.start(self._follow(terminal_id, terminal))
        return {"terminalId": terminal_id}

    async def output(self, params: Json) -> Json:
        return self._find(params).report()

    async def wait_for_exit(self, params: Json) -> Json:
        terminal = self._find(params)
        await terminal.ended.wait()
        self._show(params["terminalId"], terminal)
        return terminal.exit_status()

    async def kill(self, params: Json) -> Json:
        self._find(params).child.kill()
        return {}

    async def release(self, params: Json) -> Json:
        terminal = self._find(params)
        terminal_id = params["terminalId"]
        self._released[terminal_id] = self._terminals.pop(terminal_id)
        if len(self._released) > _MOST_RELEASED:
            del self._released[next(iter(self._released))]
        terminal.child.kill()
        await terminal.ended.wait()
        self._show(terminal_id, terminal)
        self._shown.discard(terminal_id)
        await terminal.child.end()
        return {}

    async def close(self) -> None:
        await self._background.cancel()
        for terminal in list(self._terminals.values()):
            terminal.child.kill()
            await terminal.child.end()

    async def _follow(self, terminal_id: str, terminal: _Terminal) -> None:
        reading = self._background.start(terminal.read(partial(self._stream, terminal_id, terminal)))
        await terminal.child.exited.wait()
        self._report_running()
        await asyncio.wait([reading], timeout=_DRAIN_SECONDS)
        terminal.ended.set()

    def _report_running(self) -> None:
        running = [each for each in self._terminals.values() if not each.child.exited.is_set()]
        self._reporter.background([each.command_line for each in running])

    def _find(self, params: Json) -> _Terminal:
        if terminal := self._terminals.get(params["terminalId"]):
            return terminal
        raise RequestError.resource_not_found(params["terminalId"])

    def _embedded(self, terminal_id: str) -> None:
        if terminal := self._terminals.get(terminal_id) or self._released.get(terminal_id):
            self._show(terminal_id, terminal)

    def _stream(self, terminal_id: str, terminal: _Terminal, text: str) -> None:
        if terminal_id in self._shown and (tool := self._tools.terminal_owners.get(terminal_id)):
            self._reporter.append(tool.item_id, text)
        else:
            self._show(terminal_id, terminal)

    def _show(self, terminal_id: str, terminal: _Terminal) -> None:
        """Brings the row of the tool call that embeds a terminal up to date."""
        if tool := self._tools.terminal_owners.get(terminal_id):
            self._shown.add(terminal_id)
            text = terminal.tail(MOST_OUTPUT)
            if terminal.size > MOST_OUTPUT:
                text = f"[The last {limits.describe_size(MOST_OUTPUT)} of {terminal.size:,} bytes]\n{text}"
            self._reporter.replace_text(tool.item_id, text)
            if terminal.ended.is_set():
                tool.exit_code = terminal.exit_status().get("exitCode")
                self._tools.show(tool)
