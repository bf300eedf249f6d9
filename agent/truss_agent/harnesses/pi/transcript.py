"""pi's messages as rows. A running pi sends them as events, and its session files hold the same messages."""

import re
import time
from pathlib import Path

from truss_agent.harnesses.adapter import Json
from truss_agent.harnesses.diffs import patch_diff, text_diff
from truss_agent.harnesses.records import record_time
from truss_agent.harnesses.rows import (
    DENIAL,
    Rows,
    RowWriter,
    ToolShape,
    content_text,
    describe_tool,
    set_diffs,
    text_argument,
)
from truss_api.v1 import common_pb2, item_pb2
from truss_api.v1.common_pb2 import ToolCall
from truss_api.v1.item_pb2 import Call, Item

TOOLS = {
    "bash": ToolShape(common_pb2.TOOL_KIND_EXECUTE, command="command"),
    "read": ToolShape(common_pb2.TOOL_KIND_READ, path="path"),
    "edit": ToolShape(common_pb2.TOOL_KIND_EDIT, path="path", implied=("edits", "oldText", "newText")),
    "write": ToolShape(common_pb2.TOOL_KIND_EDIT, path="path", implied=("content",)),
    "grep": ToolShape(common_pb2.TOOL_KIND_SEARCH, path="path", subject="pattern"),
    "find": ToolShape(common_pb2.TOOL_KIND_SEARCH, path="path", subject="pattern"),
    "ls": ToolShape(common_pb2.TOOL_KIND_SEARCH, path="path"),
    "ask_operator": ToolShape(common_pb2.TOOL_KIND_OTHER, implied=("questions",)),
}
_BROKEN_OFF = {"error": item_pb2.ITEM_STATUS_FAILED, "aborted": item_pb2.ITEM_STATUS_CANCELLED}
# A stored result has the code only in its text.
_EXIT_CODE = re.compile(r"Command exited with code (\d{1,3})\Z")


class PiTranscript(RowWriter):
    def __init__(self, rows: Rows, folder: Path) -> None:
        super().__init__(rows)
        self.folder = folder
        # The latest model call, and the HTTP status that our extension saw for the one under way.
        self.call = Item()
        self.http_status: int | None = None
        # A tool that fails meanwhile was stopped.
        self.cancelling = False
        self._tools: dict[str, Item] = {}

    def reply_began(self, message: Json) -> None:
        # After an abort pi makes up an empty reply, for which it asked no model.
        if message.get("stopReason") != "aborted" or message["content"]:
            call = Call(model=message["model"], provider=message["provider"])
            if started := record_time(message.get("timestamp")):
                call.start_time.FromDatetime(started)
            self.call = self.add_call(call)

    def reply_grew(self, event: Json) -> None:
        call = self.call.call
        if not call.HasField("first_token_ms"):
            call.first_token_ms = max(0, round(time.time() * 1000) - call.start_time.ToMilliseconds())
        if event["type"] in ("text_delta", "thinking_delta"):
            self.stream(event["contentIndex"], event["delta"], thought=event["type"] == "thinking_delta")

    def reply_ended(self, message: Json) -> None:
        status = _BROKEN_OFF.get(message.get("stopReason", ""), item_pb2.ITEM_STATUS_COMPLETED)
        for index, block in enumerate(message["content"]):
            if block["type"] in ("text", "thinking"):
                self.say(index, block[block["type"]], thought=block["type"] == "thinking")
            elif block["type"] == "toolCall" and status == item_pb2.ITEM_STATUS_COMPLETED:
                self._add_tool(block["id"], block["name"], block["arguments"])
        self.end_streams(status)
        if self.call.status == item_pb2.ITEM_STATUS_RUNNING:
            self.call.call.response_id = message.get("responseId") or ""
            self._end_call(message, status)
        if message.get("stopReason") == "length":
            self.rows.notice(item_pb2.NOTICE_LEVEL_WARNING, "The reply was cut off at the model's output limit")

    def side_call(self, usage: Json | None, model: str = "", provider: str = "") -> None:
        """A call that is no reply, such as the one that writes a summary."""
        if usage:
            call = Call(model=model, provider=provider, side=True)
            _set_usage(call, usage)
            self.add(item_pb2.ITEM_STATUS_COMPLETED, call=call)

    def tool_began(self, tool_id: str, name: str, arguments: Json) -> Item:
        """Also for a call that another tool makes, which is in no reply."""
        item = self._tools.get(tool_id) or self._add_tool(tool_id, name, arguments)
        self.update(item, item_pb2.ITEM_STATUS_RUNNING)
        return item

    def tool_previewed(self, tool_id: str, name: str, arguments: Json, preview: Json) -> Item:
        """With the arguments as pi has mended them, and what our extension found that they would do."""
        item = self._tools[tool_id]
        if "path" in preview:
            arguments = arguments | {"path": preview["path"]}
        item.tool_call.CopyFrom(self._describe(name, arguments, preview))
        self.update(item, item.status)
        return item

    def tool_item_id(self, tool_id: str) -> str:
        return self._tools[tool_id].id

    def tool_grew(self, tool_id: str, result: Json) -> None:
        self.rows.replace_text(self._tools[tool_id].id, content_text(result.get("content")))

    def tool_ended(self, tool_id: str, result: Json, failed: bool) -> None:
        if not (item := self._tools.pop(tool_id, None)):
            return
        tool, text, details = item.tool_call, content_text(result.get("content")), result.get("details")
        status = item_pb2.ITEM_STATUS_FAILED if failed else item_pb2.ITEM_STATUS_COMPLETED
        if failed and text.startswith(DENIAL):
            status = item_pb2.ITEM_STATUS_DENIED
        elif failed and (self.cancelling or text.endswith("Command aborted")):
            status = item_pb2.ITEM_STATUS_CANCELLED
        elif tool.name == "bash" and not failed:
            tool.exit_code = 0
        elif tool.name == "bash" and (code := _EXIT_CODE.search(text)):
            tool.exit_code = int(code[1])
        elif tool.name == "edit" and tool.paths and isinstance(details, dict) and "patch" in details:
            set_diffs(tool, [patch_diff(tool.paths[0], details["patch"])])
        self.update(item, status, text)

    def shell_ran(self, message: Json) -> None:
        """A command that the person ran with `!` in pi's own terminal."""
        tool = self._describe("bash", {"command": message["command"]}, {})
        status = item_pb2.ITEM_STATUS_CANCELLED
        if (code := message.get("exitCode")) is not None:
            tool.exit_code = code
            status = item_pb2.ITEM_STATUS_FAILED if code else item_pb2.ITEM_STATUS_COMPLETED
        self.add(status, text=message["output"], tool_call=tool)

    def extension_spoke(self, message: Json) -> None:
        if message.get("display"):
            self.tell(item_pb2.NOTICE_LEVEL_INFO, content_text(message["content"]))

    def _add_tool(self, tool_id: str, name: str, arguments: Json) -> Item:
        tool = self._describe(name, arguments if isinstance(arguments, dict) else {}, {})
        self._tools[tool_id] = self.add(item_pb2.ITEM_STATUS_PENDING, tool_call=tool)
        return self._tools[tool_id]

    def _describe(self, name: str, arguments: Json, preview: Json) -> ToolCall:
        tool = describe_tool(name, arguments, TOOLS, self.folder)
        if tool.kind != common_pb2.TOOL_KIND_EDIT or not tool.paths:
            return tool
        path = tool.paths[0]
        if name == "write":
            set_diffs(tool, [text_diff(path, preview.get("before", ""), text_argument(arguments, "content"))])
        elif "patch" in preview:
            set_diffs(tool, [patch_diff(path, preview["patch"])])
        else:
            edits = arguments["edits"] if isinstance(arguments.get("edits"), list) else [arguments]
            pairs = [(text_argument(e, "oldText"), text_argument(e, "newText")) for e in edits if isinstance(e, dict)]
            set_diffs(tool, (text_diff(path, old, new) for old, new in pairs))
        return tool

    def _end_call(self, message: Json, status: item_pb2.ItemStatus.ValueType) -> None:
        call = self.call.call
        call.model = message.get("responseModel") or call.model
        call.stop_reason = message.get("stopReason", "")
        if status == item_pb2.ITEM_STATUS_FAILED:
            call.error = message.get("errorMessage") or "The model call failed."
        if self.http_status:
            call.http_status, self.http_status = self.http_status, None
        if (duration := message.get("durationMs")) is not None:
            call.duration_ms = round(duration)
            if call.HasField("first_token_ms"):
                # That is timed as it is read here, which a busy machine can put after the end.
                call.first_token_ms = min(call.first_token_ms, call.duration_ms)
        used = _set_usage(call, message.get("usage") or {})
        self.update(self.call, status)
        if used:
            self.context(used)


def _set_usage(call: Call, usage: Json) -> int:
    """Returns the tokens in all. pi writes zeros for usage that it was not told, and for a price that it lacks."""
    counts: list[int] = [usage.get(key, 0) for key in ("input", "output", "cacheRead", "cacheWrite")]
    if any(counts):
        call.input_tokens, call.output_tokens, call.cached_tokens, call.cache_write_tokens = counts
    if cost := usage.get("cost", {}).get("total"):
        call.cost_usd = cost
    return sum(counts)
