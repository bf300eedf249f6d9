"""Tool calls: what the agent says of each, piece by piece, kept as one row."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from truss_agent.harnesses.acp.content import block_text
from truss_agent.harnesses.acp.quirks import NamedTool, Quirks
from truss_agent.harnesses.adapter import Json
from truss_agent.harnesses.diffs import text_diff
from truss_agent.harnesses.rows import Rows, ToolShape, describe_tool, first_line, text_argument
from truss_agent.machine.files.unlinked import read_unlinked
from truss_api.v1 import common_pb2, item_pb2
from truss_api.v1.common_pb2 import Diff, ToolCall
from truss_api.v1.item_pb2 import Item

STATUSES = {
    "pending": item_pb2.ITEM_STATUS_PENDING,
    "in_progress": item_pb2.ITEM_STATUS_RUNNING,
    "completed": item_pb2.ITEM_STATUS_COMPLETED,
    "failed": item_pb2.ITEM_STATUS_FAILED,
}
_KINDS = {name.removeprefix("TOOL_KIND_").lower(): kind for name, kind in common_pb2.ToolKind.items()}


@dataclass
class Tool:
    item_id: str
    # The latest value of each of the protocol's fields.
    fields: Json = field(default_factory=dict)
    # These outlast the content that gave them, which later updates replace.
    command: str = ""
    diffs: list[Diff] = field(default_factory=list)
    new_texts: dict[Path, str] = field(default_factory=dict)
    exit_code: int | None = None
    # The agent has asked for permission to run it.
    asked: bool = False
    # It ended because the turn was cancelled.
    stopped: bool = False

    @property
    def ended(self) -> bool:
        return self.fields.get("status") in ("completed", "failed")


class Tools:
    def __init__(self, rows: Rows, quirks: Quirks, folder: Path) -> None:
        self._rows = rows
        self._quirks = quirks
        self._folder = folder
        # As in Launch.
        self.is_hidden: Callable[[Path], bool] = lambda _: True
        self._open: dict[str, Tool] = {}
        # An agent may report on a call after its turn, and may use an id again for a new call.
        self._known: dict[str, Tool] = {}
        self._count = 0
        self.terminal_owners: dict[str, Tool] = {}
        # Given the id of each terminal that a call embeds, which may have written by then.
        self.on_terminal: Callable[[str], None] = lambda _: None
        self.cancelling = False

    @property
    def any_open(self) -> bool:
        return bool(self._open)

    def knows(self, call_id: str) -> bool:
        return call_id in self._known

    def update(self, change: Json, *, starts: bool = False) -> Tool:
        """Applies a `tool_call`, which `starts` a call, or a `tool_call_update`."""
        call_id = change["toolCallId"]
        tool = (self._open if starts else self._known).get(call_id)
        if tool is None:
            self._count += 1
            tool = self._open[call_id] = self._known[call_id] = Tool(f"tool-{self._count}")
        self._merge(tool, change)
        if self.cancelling and tool.ended and call_id in self._open:
            # Agents call a command that they killed "completed". An edit that completes has been made.
            tool.stopped = tool.fields["status"] == "failed" or self.kind(tool) == "execute"
        self.show(tool)
        self._write_output(tool, change)
        for part in change.get("content") or ():
            if part["type"] == "terminal":
                self.terminal_owners[part["terminalId"]] = tool
                self.on_terminal(part["terminalId"])
        if tool.ended:
            self._open.pop(call_id, None)
            tool.new_texts.clear()
        return tool

    def asked_about(self, request: Json) -> Tool:
        """The call that a permission request is about, with what the request adds to it."""
        call_id = request["toolCallId"]
        if self._quirks.permission_ids_differ and (found := self._likeliest(request)):
            call_id = found
            request = {key: request[key] for key in ("content", "rawInput") if key in request}
        # Its text is the reason for asking, and no output.
        content = [part for part in request.get("content") or () if part.get("type") != "content"]
        tool = self.update(request | {"toolCallId": call_id, "content": content or None}, starts=True)
        tool.asked = True
        return tool

    def show(self, tool: Tool) -> None:
        status = STATUSES.get(tool.fields.get("status", ""), item_pb2.ITEM_STATUS_RUNNING)
        if tool.stopped:
            status = item_pb2.ITEM_STATUS_CANCELLED
        self._rows.put(Item(id=tool.item_id, status=status, tool_call=self.describe(tool)))

    def describe(self, tool: Tool) -> ToolCall:
        fields = tool.fields
        if named := self.named(tool):
            return describe_named(fields["title"], _arguments(fields), named, self._folder)
        changed = [diff.path for diff in tool.diffs]
        paths = [str(self._folder / location["path"]) for location in fields.get("locations", ())] + changed
        title = ", ".join(path.removeprefix(f"{self._folder}/") for path in changed) or fields.get("title", "")
        call = ToolCall(
            name=fields.get("name", ""),
            kind=_KINDS.get(self.kind(tool), common_pb2.TOOL_KIND_OTHER),
            title=first_line(tool.command or title),
            paths=dict.fromkeys(paths),
            diffs=tool.diffs,
            exit_code=tool.exit_code,
        )
        if tool.command:
            call.command.text = tool.command
        if rest := _unshown_input(tool):
            call.input.text = json.dumps(rest, ensure_ascii=False, indent=2)
        return call

    def named(self, tool: Tool) -> NamedTool | None:
        return self._quirks.tools.get(tool.fields.get("title", ""))

    def kind(self, tool: Tool) -> str:
        named = self.named(tool)
        return named.kind if named else str(tool.fields.get("kind", "other"))

    def close_made_edits(self) -> None:
        """For an agent that does not say: an edit is complete once the disk has what it promised."""
        for call_id, tool in list(self._open.items()) if self._quirks.silent_edits else ():
            with contextlib.suppress(OSError, UnicodeDecodeError):
                if tool.new_texts and all(self._holds(path, text) for path, text in tool.new_texts.items()):
                    self.update({"toolCallId": call_id, "status": "completed"})

    def _holds(self, path: Path, text: str) -> bool:
        """A hidden file is not read, or an agent could learn by guessing what it holds."""
        path = Path(os.path.realpath(path))
        return not self.is_hidden(path) and read_unlinked(path).decode().replace("\r\n", "\n") == text.replace(
            "\r\n", "\n"
        )

    def end_turn(self) -> None:
        """Forgets the calls that have ended."""
        self.close_made_edits()
        self.cancelling = False
        self._open.clear()
        self._known = {call_id: tool for call_id, tool in self._known.items() if not tool.ended}
        self.terminal_owners = {key: tool for key, tool in self.terminal_owners.items() if not tool.ended}

    def _merge(self, tool: Tool, change: Json) -> None:
        tool.fields |= {key: value for key, value in change.items() if value is not None and key != "content"}
        content = change.get("content") or ()
        if edits := [part for part in content if part["type"] == "diff"]:
            tool.diffs = [text_diff(str(self._folder / e["path"]), e.get("oldText") or "", e["newText"]) for e in edits]
            if self._quirks.silent_edits:
                tool.new_texts = {self._folder / edit["path"]: edit["newText"] for edit in edits}
        if self.kind(tool) == "execute":
            tool.command = self._command(tool, change) or tool.command
        match change:
            case {"_meta": {"terminal_exit": {"exit_code": int(code)}}} | {"rawOutput": {"exit_code": int(code)}}:
                tool.exit_code = code

    def _command(self, tool: Tool, change: Json) -> str:
        match _arguments(tool.fields):
            case {"command": str(program), "args": [*args]}:
                return shlex.join([program, *args])
            case {"command": str(command)}:
                return command
            case {"command": [*words]}:
                return shlex.join(words)
        if tool.command:
            return tool.command
        if self._quirks.command_in == "content" and (text := tool_text(change)).startswith("$ "):
            return text.removeprefix("$ ")
        return str(change.get("title") or "") if self._quirks.command_in == "title" else ""

    def _write_output(self, tool: Tool, change: Json) -> None:
        match change.get("_meta"):
            # The output of a terminal that the agent runs itself: a convention among agents, outside the protocol.
            case {"terminal_output": {"data": str(data)}} | {"terminal_output_delta": {"data": str(data)}}:
                self._rows.append(tool.item_id, data)
        text = tool_text(change)
        if text and text != f"$ {tool.command}":
            self._rows.replace_text(tool.item_id, text)
        elif not change.get("content") and isinstance(output := change.get("rawOutput"), str):
            self._rows.replace_text(tool.item_id, output)

    def _likeliest(self, request: Json) -> str | None:
        """The open call of the same kind with the same command or file, or failing that the only one of its kind."""
        command = _arguments(request).get("command")
        paths = {str(self._folder / part["path"]) for part in request.get("content") or () if part["type"] == "diff"}
        alike = {key: t for key, t in self._open.items() if not t.asked and self.kind(t) == request.get("kind")}
        for call_id, tool in alike.items():
            if tool.command == command or paths.intersection(self.describe(tool).paths):
                return call_id
        return next(iter(alike)) if len(alike) == 1 else None


def describe_named(name: str, arguments: Json, named: NamedTool, folder: Path) -> ToolCall:
    """A call of which only the tool's name and its arguments are known."""
    kind = _KINDS.get(named.kind, common_pb2.TOOL_KIND_OTHER)
    edits = isinstance(arguments.get(named.new), str) and bool(text_argument(arguments, named.path))
    shape = ToolShape(kind, named.command, named.path, named.subject, (named.old, named.new) if edits else ())
    call = describe_tool(name, arguments, {name: shape}, folder)
    if edits:
        call.diffs.append(text_diff(call.paths[0], text_argument(arguments, named.old), arguments[named.new]))
    return call


def tool_text(change: Json) -> str:
    return "\n".join(block_text(part["content"]) for part in change.get("content") or () if part["type"] == "content")


def _unshown_input(tool: Tool) -> object:
    arguments = tool.fields.get("rawInput")
    if tool.diffs:
        return None
    if tool.command and isinstance(arguments, dict):
        return {key: value for key, value in arguments.items() if key != "command"}
    return arguments


def _arguments(fields: Json) -> Json:
    arguments = fields.get("rawInput")
    return arguments if isinstance(arguments, dict) else {}
