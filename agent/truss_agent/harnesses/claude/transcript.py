"""Claude Code's messages as rows. It prints the same messages as it stores, with the fields around them renamed."""

import re
from dataclasses import dataclass
from pathlib import Path

from truss_agent.harnesses.adapter import Json
from truss_agent.harnesses.claude import tools
from truss_agent.harnesses.claude.calls import Calls
from truss_agent.harnesses.claude.task_list import TASK_TOOLS, TaskList
from truss_agent.harnesses.rows import DENIAL, Rows, RowWriter, content_text, text_argument
from truss_api.v1 import item_pb2
from truss_api.v1.common_pb2 import Body, ToolCall
from truss_api.v1.item_pb2 import Item, Subagent

# The "model" of a message that Claude Code wrote itself: an error, or the output of a slash command.
SYNTHETIC = "<synthetic>"
SUBAGENT_TOOLS = frozenset({"Agent", "Task"})
_ENDINGS = {"completed": item_pb2.ITEM_STATUS_COMPLETED, "failed": item_pb2.ITEM_STATUS_FAILED}
_EXIT_CODE = re.compile(r"Exit code (\d{1,3})\b")
_ERROR_TAG = re.compile(r"</?tool_use_error>")


@dataclass
class _ToolUse:
    name: str
    arguments: Json
    parent_id: str
    # None for a change to the task list, which shows as the plan.
    item: Item | None = None


class ClaudeTranscript(RowWriter):
    def __init__(self, rows: Rows, folder: Path) -> None:
        super().__init__(rows)
        self.folder = folder
        self.calls = Calls(self)
        self.tasks = TaskList()
        # A tool that fails meanwhile was stopped.
        self.cancelling = False
        self._plan: Item | None = None
        self._tools: dict[str, _ToolUse] = {}
        # By the id of the tool call that started each, and by its own id.
        self._subagents: dict[str, Item] = {}

    def turn_ended(self) -> None:
        self.calls.stream_broke(item_pb2.ITEM_STATUS_CANCELLED if self.cancelling else item_pb2.ITEM_STATUS_INTERRUPTED)
        # The next turn shows the plan anew, beside its own work.
        self._plan, self.retried_call = None, ""

    def subagent_id(self, key: str | None) -> str:
        return item.id if (item := self._subagents.get(key or "")) else ""

    def command_of(self, tool_id: str) -> str:
        """Of a call that has yet to end."""
        return text_argument(use.arguments, "command") if (use := self._tools.get(tool_id)) else ""

    def stream_event(self, event: Json, first_token_ms: int | None) -> None:
        """Only the main agent streams, and a block at a time."""
        match event:
            case {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}}:
                self.stream("text", text, thought=False)
            case {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": text}}:
                self.stream("thinking", text, thought=True)
            case {"type": "message_start"}:
                self.calls.stream_began(event["message"], first_token_ms)
            case {"type": "message_delta"}:
                self.calls.stream_ended(event)

    def reply(self, message: Json, parent_id: str) -> None:
        """One or more whole blocks of a reply."""
        if message["model"] != SYNTHETIC:
            self.calls.saw(message, parent_id)
        for block in message["content"]:
            if (kind := block["type"]) in ("text", "thinking"):
                self.say(None if parent_id else kind, block[kind], thought=kind == "thinking", parent_id=parent_id)
            elif kind == "tool_use":
                self._tool_used(block["id"], _ToolUse(block["name"], block["input"], parent_id))

    def tool_previewed(self, tool_id: str, tool: ToolCall) -> str:
        """Returns the id of the call's row, if it has one."""
        use = self._tools.get(tool_id)
        if not (use and use.item):
            return ""
        if use.item.HasField("tool_call"):
            use.item.tool_call.CopyFrom(tool)
            self.update(use.item, use.item.status)
        return use.item.id

    def tool_ended(self, block: Json, structured: object, refused: bool) -> None:
        """`refused` says that it never ran."""
        if not (use := self._tools.pop(block["tool_use_id"], None)):
            return
        result = structured if isinstance(structured, dict) else {}
        text, status = content_text(block.get("content")), item_pb2.ITEM_STATUS_COMPLETED
        if block.get("is_error"):
            text, status = _ERROR_TAG.sub("", text), item_pb2.ITEM_STATUS_FAILED
            if self.cancelling:
                status = item_pb2.ITEM_STATUS_CANCELLED
            elif refused or text.startswith(DENIAL):
                status = item_pb2.ITEM_STATUS_DENIED
        if use.item is None:
            self._task_tool_ended(use, status, text, result)
        elif use.item.HasField("tool_call"):
            _add_outcome(use.item.tool_call, status, text, result)
            self.update(use.item, status, text)
        elif result.get("status") == "async_launched":
            self.subagent_running(block["tool_use_id"], background=True)
        elif use.item.status == item_pb2.ITEM_STATUS_RUNNING:
            self.update(use.item, status, content_text(result.get("content")) or text)

    def subagent_started(self, task: Json) -> None:
        """A skill or a workflow starts one without the usual tool, and a message can wake one that had ended."""
        tool_id = task.get("tool_use_id") or task["task_id"]
        item = self._subagents.get(task["task_id"]) or self._subagents.get(tool_id)
        item = item or self._add_subagent(task, self.subagent_id(task.get("parent_task_id")))
        self._subagents[task["task_id"]] = self._subagents[tool_id] = item
        item.subagent.name = task.get("subagent_type", item.subagent.name)
        item.subagent.background = task.get("is_backgrounded", False)
        self.update(item, item_pb2.ITEM_STATUS_RUNNING)

    def subagent_running(self, key: str, *, background: bool) -> None:
        if (item := self._subagents.get(key)) and item.subagent.background != background:
            item.subagent.background = background
            self.update(item, item.status)

    def subagent_ended(self, key: str, ending: str, report: str) -> bool:
        """False if the task was no subagent."""
        if item := self._subagents.get(key):
            self.update(item, _ENDINGS.get(ending, item_pb2.ITEM_STATUS_CANCELLED), report)
        return item is not None

    def _tool_used(self, tool_id: str, use: _ToolUse) -> None:
        self._tools[tool_id] = use
        if use.name in SUBAGENT_TOOLS:
            use.item = self._subagents[tool_id] = self._add_subagent(use.arguments, use.parent_id)
        elif use.name not in TASK_TOOLS:
            tool = tools.describe(use.name, use.arguments, self.folder)
            use.item = self.add(item_pb2.ITEM_STATUS_RUNNING, use.parent_id, tool_call=tool)

    def _add_subagent(self, fields: Json, parent_id: str) -> Item:
        name, description, prompt = (text_argument(fields, key) for key in ("subagent_type", "description", "prompt"))
        subagent = Subagent(name=name or "general-purpose", description=description, prompt=Body(text=prompt))
        return self.add(item_pb2.ITEM_STATUS_RUNNING, parent_id, subagent=subagent)

    def _task_tool_ended(self, use: _ToolUse, status: item_pb2.ItemStatus.ValueType, text: str, result: Json) -> None:
        # A subagent's TodoWrite is a list of its own.
        if status != item_pb2.ITEM_STATUS_COMPLETED or (use.parent_id and use.name == "TodoWrite"):
            self.add(status, use.parent_id, text, tool_call=tools.describe(use.name, use.arguments, self.folder))
            return
        self.tasks.apply(use.name, use.arguments, result)
        if self._plan:
            self._plan.plan.CopyFrom(self.tasks.plan())
            self.update(self._plan, item_pb2.ITEM_STATUS_COMPLETED)
        else:
            self._plan = self.add(item_pb2.ITEM_STATUS_COMPLETED, plan=self.tasks.plan())


def _add_outcome(tool: ToolCall, status: item_pb2.ItemStatus.ValueType, text: str, result: Json) -> None:
    tools.set_applied_diff(tool, result)
    # Success does not mean 0: it passes a command that is still in the background, or a grep that found nothing.
    if tool.name == "Bash" and status == item_pb2.ITEM_STATUS_FAILED and (code := _EXIT_CODE.match(text)):
        tool.exit_code = int(code[1])
