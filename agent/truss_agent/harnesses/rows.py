"""Writing a transcript's rows, alike for a running harness and for a chat that it stored."""

import copy
import itertools
import json
import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from truss_agent.harnesses.adapter import Json
from truss_api import prefaces
from truss_api.v1 import common_pb2, item_pb2
from truss_api.v1.approval_pb2 import Answer
from truss_api.v1.common_pb2 import Body, ContextUse, Diff, ToolCall, ToolKind
from truss_api.v1.item_pb2 import Call, ChatMessage, Item, ItemStatus, NoticeLevel, Thought
from truss_api.v1.node_pb2 import SessionFacts

TITLE_LENGTH = 200
# How a denial begins, for the model. By it a stored chat tells a denied call from a failed one.
DENIAL = "The user denied this."


class Rows(Protocol):
    """The part of a Reporter that a Recorder has too."""

    def put(self, item: Item) -> None: ...

    def append(self, item_id: str, text: str) -> None: ...

    def replace_text(self, item_id: str, text: str) -> None: ...

    def notice(self, level: NoticeLevel.ValueType, title: str, detail: str = "") -> None: ...

    def facts(self, facts: SessionFacts) -> None: ...


class RowWriter:
    """Numbers rows itself, since some providers give every reply's tool calls the same ids."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        # The size of the model's context window, in tokens. 0 until it is known.
        self.window = 0
        # The id of the failed call that the next one repeats.
        self.retried_call = ""
        self._ids = itertools.count(1)
        self._streaming: dict[Hashable, Item] = {}

    def add(self, status: ItemStatus.ValueType, parent_id: str = "", text: str = "", **kind: Any) -> Item:
        item = Item(id=f"row{next(self._ids)}", parent_id=parent_id, **kind)
        if item.HasField("call"):
            item.call.id = item.id
        if text:  # so that nobody sees it end without its text
            self.update(item, item_pb2.ITEM_STATUS_RUNNING)
        self.update(item, status, text or None)
        return item

    def update(self, item: Item, status: ItemStatus.ValueType, text: str | None = None) -> None:
        """Puts a copy of the item as it now is."""
        if text is not None:
            self.rows.replace_text(item.id, text)
        item.status = status
        self.rows.put(copy.copy(item))

    def stream(self, block: Hashable, delta: str, *, thought: bool) -> None:
        """Adds to the message or thought for a block of the reply. An empty block gets no row."""
        if delta:
            if block not in self._streaming:
                self._streaming[block] = self.add(item_pb2.ITEM_STATUS_RUNNING, **_prose(thought))
            self.rows.append(self._streaming[block].id, delta)

    def say(self, block: Hashable, text: str, *, thought: bool, parent_id: str = "") -> None:
        """A block's whole text, whether or not it was streamed."""
        if item := self._streaming.pop(block, None):
            self.update(item, item_pb2.ITEM_STATUS_COMPLETED, text)
        elif text.strip():
            self.add(item_pb2.ITEM_STATUS_COMPLETED, parent_id, text, **_prose(thought))

    def end_streams(self, status: ItemStatus.ValueType) -> None:
        """Closes the blocks of a reply that broke off."""
        while self._streaming:
            self.update(self._streaming.popitem()[1], status)

    def add_call(self, call: Call, status: ItemStatus.ValueType = item_pb2.ITEM_STATUS_RUNNING) -> Item:
        if not call.subagent_id:
            call.retry_of, self.retried_call = self.retried_call, ""
        return self.add(status, call.subagent_id, call=call)

    def retrying(self, call_id: str, cause: str, attempt: int, attempts: int, delay_ms: float) -> None:
        self.retried_call = call_id
        title = f"The model call failed. Retry {attempt} of {attempts} in {delay_ms / 1000:.0f} s"
        self.rows.notice(item_pb2.NOTICE_LEVEL_WARNING, title, cause)

    def compacted(self, tokens_before: int | None, tokens_after: int | None, summary: str = "") -> None:
        size = f" from {tokens_before:,} tokens" if tokens_before else ""
        title = f"The conversation was compacted{size}"
        notice = item_pb2.Notice(level=item_pb2.NOTICE_LEVEL_INFO, title=title, compaction=True)
        self.add(item_pb2.ITEM_STATUS_COMPLETED, text=summary, notice=notice)
        if tokens_after is not None:
            self.context(tokens_after, estimated=True)

    def context(self, used: int, *, estimated: bool = False) -> None:
        self.rows.facts(SessionFacts(context=ContextUse(used=used, size=self.window, estimated=estimated)))

    def tell(self, level: NoticeLevel.ValueType, text: str) -> None:
        """A notice of any length."""
        if title := first_line(text):
            self.rows.notice(level, title, "" if title == text.strip() else text)


@dataclass(frozen=True)
class ToolShape:
    """What a known tool does, and the names of the arguments that say on what."""

    kind: ToolKind.ValueType
    command: str = ""
    path: str = ""
    # It makes a better title than the path.
    subject: str = ""
    # They need not be shown: the diff, say, has all that they do.
    implied: tuple[str, ...] = ()


def describe_tool(name: str, arguments: Json, shapes: Mapping[str, ToolShape], folder: Path) -> ToolCall:
    """The arguments are the model's, so any of them may be missing or of the wrong type."""
    shape = shapes.get(name, ToolShape(common_pb2.TOOL_KIND_OTHER))
    command, path, subject = (text_argument(arguments, key) for key in (shape.command, shape.path, shape.subject))
    tool = ToolCall(name=name, kind=shape.kind)
    if command:
        tool.command.text = command
    if path:
        absolute = Path(os.path.normpath(folder / os.path.expanduser(path)))  # noqa: PTH111 (Path raises on ~nobody)
        tool.paths.append(str(absolute))
        path = str(absolute.relative_to(folder) if absolute.is_relative_to(folder) else absolute)
    tool.title = first_line(command or subject or path or name)
    shown = {shape.command if command else None, shape.path if path else None, *shape.implied}
    if rest := {key: value for key, value in arguments.items() if key not in shown}:
        tool.input.text = json.dumps(rest, ensure_ascii=False, indent=2)
    return tool


def set_diffs(tool: ToolCall, diffs: Iterable[Diff]) -> None:
    """Shows them as one change to the tool's file, in place of any that it had."""
    parts = list(diffs)
    del tool.diffs[:]
    if parts:
        patch = Body(text="".join(part.patch.text for part in parts))
        added, removed = sum(part.added for part in parts), sum(part.removed for part in parts)
        tool.diffs.add(path=parts[0].path, patch=patch, added=added, removed=removed)


def text_argument(arguments: Json, key: str) -> str:
    value = arguments.get(key) if key else None
    return value if isinstance(value, str) else ""


def content_text(content: str | list[Json] | None) -> str:
    """The text of a message's content, with a placeholder for each block that has none."""
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] if block["type"] == "text" else f"[{block['type']}]" for block in content or ())


def first_line(text: str) -> str:
    """As it was written, spaces and all, since it may be a command. An ellipsis marks what is left out."""
    first, more, _ = text.strip().partition("\n")
    return first[:TITLE_LENGTH].rstrip() + (" …" if more or len(first) > TITLE_LENGTH else "")


def chat_title(given: str, prompt: str) -> str:
    """A stored chat's own, or else from its first prompt. Neither may come from what Truss put before that."""
    return first_line(prefaces.typed(prompt) if not given or prefaces.is_preface(given) else given)


def denial(answer: Answer | None) -> str:
    """What the model is told of a request that was denied, or that lapsed."""
    if answer is None:
        return "The request was withdrawn before the user answered it."
    return f"{DENIAL} They said: {answer.note}" if answer.note else DENIAL


def _prose(thought: bool) -> Json:
    return {"thought": Thought()} if thought else {"message": ChatMessage(speaker=item_pb2.SPEAKER_AGENT)}
