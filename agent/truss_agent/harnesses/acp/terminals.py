"""The `terminal/*` requests: commands that the agent has the client run."""

from __future__ import annotations

import asyncio
import codecs
import contextlib
import os
import shlex
import signal
import subprocess
from collections.abc import Callable

from acp.exceptions import RequestError
from acp.schema import CreateTerminalRequest

from truss_agent.harnesses.acp.tools import Tools
from truss_agent.harnesses.adapter import Json, Launch, Reporter
from truss_agent.machine.concurrency import Background
from truss_api import limits

# Of a command's output, the agent and the transcript get the end, and never more than this.
MOST_OUTPUT = limits.MIB
# After a command exits, how long its last output may take. Something that it left running may hold the pipe open.
_DRAIN_SECONDS = 1.0
# A call may be announced after its terminal was released, so the output of the latest few is kept.
_MOST_RELEASED = 8
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class _Terminal(asyncio.SubprocessProtocol):
    transport: asyncio.SubprocessTransport

    def __init__(self, command_line: str, limit: int, on_text: Callable[[str], None]) -> None:
        self.command_line = command_line
        self._limit = limit
        self._on_text = on_text
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._tail = bytearray()
        self.size = 0
        self.exited = asyncio.Event()
        # Its output is whole too.
        self.ended = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.size += len(data)
        self._tail += data
        del self._tail[: max(len(self._tail) - MOST_OUTPUT, 0)]
        if self.size <= MOST_OUTPUT:
            self._on_text(self._decode(data))

    def process_exited(self) -> None:
        self.exited.set()
        asyncio.get_running_loop().call_later(_DRAIN_SECONDS, self.ended.set)

    def connection_lost(self, exc: Exception | None) -> None:
        self.ended.set()

    def tail(self, limit: int) -> str:
        """At most `limit` bytes, from the start of a character."""
        return self._tail[max(len(self._tail) - limit, 0) :].lstrip(_CONTINUATION_BYTES).decode(errors="replace")

    def report(self) -> Json:
        report: Json = {"output": self.tail(self._limit), "truncated": self.size > self._limit}
        return report | ({"exitStatus": self.exit_status()} if self.ended.is_set() else {})

    def exit_status(self) -> Json:
        code = self.transport.get_returncode() or 0
        return {"exitCode": code} if code >= 0 else {"signal": signal.Signals(-code).name}

    def kill(self) -> None:
        # Once it has been reaped, its id may be another's. What it left is ended with the session.
        if self.transport.get_returncode() is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.transport.get_pid(), signal.SIGKILL)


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
        terminal = _Terminal(command_line, limit, lambda text: self._stream(terminal_id, terminal, text))
        # With no arguments, agents send a whole command line.
        command = [request.command, *request.args] if request.args else ["/bin/sh", "-c", request.command]
        variables = {variable.name: variable.value for variable in request.env or ()}
        terminal.transport, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: terminal,
            *command,
            cwd=self._launch.folder / (request.cwd or ""),
            env={**self._launch.env, **variables, **self._launch.tree.variables},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._launch.tree.adopt(terminal.transport.get_pid())
        self._terminals[terminal_id] = terminal
        self._report_running()
        self._background.start(self._await_exit(terminal))
        return {"terminalId": terminal_id}

    async def output(self, params: Json) -> Json:
        return self._find(params).report()

    async def wait_for_exit(self, params: Json) -> Json:
        terminal = self._find(params)
        await terminal.ended.wait()
        self._show(params["terminalId"], terminal)
        return terminal.exit_status()

    async def kill(self, params: Json) -> Json:
        self._find(params).kill()
        return {}

    async def release(self, params: Json) -> Json:
        terminal, terminal_id = self._find(params), params["terminalId"]
        self._released[terminal_id] = self._terminals.pop(terminal_id)
        if len(self._released) > _MOST_RELEASED:
            del self._released[next(iter(self._released))]
        terminal.kill()
        await terminal.ended.wait()
        self._show(terminal_id, terminal)
        self._shown.discard(terminal_id)
        terminal.transport.close()
        return {}

    async def close(self) -> None:
        await self._background.cancel()
        for terminal in self._terminals.values():
            terminal.kill()
            terminal.transport.close()

    async def _await_exit(self, terminal: _Terminal) -> None:
        await terminal.exited.wait()
        self._report_running()
        await self._launch.tree.disown(terminal.transport.get_pid())

    def _report_running(self) -> None:
        self._reporter.background([each.command_line for each in self._terminals.values() if not each.exited.is_set()])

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
            cut = f"[The last {limits.describe_size(MOST_OUTPUT)} of {terminal.size:,} bytes]\n"
            self._reporter.replace_text(tool.item_id, cut * (terminal.size > MOST_OUTPUT) + terminal.tail(MOST_OUTPUT))
            if terminal.ended.is_set():
                tool.exit_code = terminal.exit_status().get("exitCode")
                self._tools.show(tool)
