"""A transcript as lines of text, each part of it once however often its row arrives."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field

from truss_api import limits
from truss_api.enums import word
from truss_api.v1 import approval_pb2, item_pb2
from truss_api.v1.item_pb2 import Item, ItemStatus, NoticeLevel
from truss_clients.change_lines import checkpoint_lines
from truss_clients.cli.report import print_json
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.lines import Line, Tone
from truss_clients.literal import literal, literal_line
from truss_clients.tool_lines import card, outcome, quoted, tool_details, tool_title
from truss_clients.transcript import Entry

PREVIEW_LINES = 6
PREVIEW_COLUMNS = 200
# A tool call that ends sooner is shown only by how it ended, so one that is about to be refused never reads "running".
SLOW_TOOL_SECONDS = 2

_TOOL_STATES: dict[int, Line] = {
    item_pb2.ITEM_STATUS_PENDING: ("not started", "dim"),
    item_pb2.ITEM_STATUS_COMPLETED: ("ran", "good"),
    item_pb2.ITEM_STATUS_FAILED: ("failed", "bad"),
    item_pb2.ITEM_STATUS_DENIED: ("denied, not run", "bad"),
}
_NOTICE_TONES: dict[int, Tone] = {item_pb2.NOTICE_LEVEL_WARNING: "warning", item_pb2.NOTICE_LEVEL_ERROR: "bad"}
_PLAN_MARKS: dict[int, str] = {item_pb2.ITEM_STATUS_COMPLETED: "x", item_pb2.ITEM_STATUS_RUNNING: ">"}


def is_answer(item: Item) -> bool:
    """It is the agent's own text, not a subagent's."""
    return item.message.speaker == item_pb2.SPEAKER_AGENT and not item.parent_id


@dataclass
class _Progress:
    """What has been printed of one item."""

    entry: Entry
    epoch: int = 0
    data: bytearray = field(default_factory=bytearray)
    lines: list[Line] = field(default_factory=list)

    def take_text(self, ending: bytes | None = None) -> str:
        """What is new, or with `ending` only as far as the last of those. Replaced text starts again."""
        data = self.entry.data
        if self.epoch != self.entry.item.text_epoch:
            self.epoch = self.entry.item.text_epoch
            if not data.startswith(self.data):
                self.data.clear()
        new = data[len(self.data) :]
        if ending:
            new = new[: new.rfind(ending) + 1]
        elif self.entry.is_open:
            new = new.removesuffix(b"\r")  # it is harmless if a line feed follows
        self.data += new
        return new.decode()


class Printer:
    """With `whole`, everything goes to stdout in full. Otherwise only the agent's text does, and stderr gets a digest.

    With `live`, rows that are still at work are kept back until they end.
    """

    def __init__(self, client: Client, *, whole: bool, live: bool) -> None:
        self._client = client
        self._whole = whole
        self._live = live
        self._progress: dict[str, _Progress] = {}
        self._last_printed = ""
        self._unfinished_aside: _Progress | None = None

    def needs_whole_text(self, item: Item) -> bool:
        return self._whole or not item.HasField("tool_call")

    async def show(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            item = entry.item
            progress = self._progress.setdefault(item.id, _Progress(entry))
            progress.entry = entry
            if self._unfinished_aside is not progress:
                self._finish_aside()
            if is_answer(item) or item.message.speaker == item_pb2.SPEAKER_USER:
                self._show_message(progress)
            elif item.HasField("message") or item.HasField("thought"):
                self._show_aside(progress, finish=not (self._live and entry.is_open))
            elif (lines := await self._describe(entry)) and lines != progress.lines:
                progress.lines = lines
                self._print(item, lines)

    def finish(self) -> None:
        self._finish_aside()
        screen.end_line()

    def _show_message(self, progress: _Progress) -> None:
        item = progress.entry.item
        if not (self._whole or is_answer(item)):
            return
        printed = len(progress.data)
        text = progress.take_text()
        replaced = len(progress.data) != printed + len(text.encode())
        attachments = [] if progress.lines else item.message.attachments
        if not (text or attachments):
            return
        if replaced or self._last_printed != item.id:
            screen.end_line()
            speaker = "agent" if is_answer(item) else "you, steering" if item.message.steered else "you"
            progress.lines = [(f"[{speaker}{', rewritten' if replaced else ''}]", "strong")]
            progress.lines += [(f"  attached {literal_line(attachment.name)}", "dim") for attachment in attachments]
            self._print(item, progress.lines if self._whole or replaced else [])
        screen.stream(literal(text))

    def _show_aside(self, progress: _Progress, *, finish: bool) -> None:
        """Thoughts and subagents' text, a line at a time."""
        item = progress.entry.item
        self._unfinished_aside = None if finish else progress
        if lines := quoted(literal(progress.take_text(None if finish else b"\n")), "dim"):
            if self._last_printed != item.id:
                lines.insert(0, ("[thinking]" if item.HasField("thought") else "[subagent says]", "dim"))
            self._print(item, lines)

    def _finish_aside(self) -> None:
        if self._unfinished_aside:
            self._show_aside(self._unfinished_aside, finish=True)

    async def _describe(self, entry: Entry) -> list[Line]:
        item = entry.item
        match item.WhichOneof("kind"):
            case "tool_call":
                return await self._describe_tool(entry)
            case "approval" if entry.is_open:
                return await card(self._client, item.approval) if self._whole else []
            case "approval":
                if self._whole and item.approval.kind != approval_pb2.APPROVAL_KIND_PERMISSION:
                    return await card(self._client, item.approval)
                return [(f"[approval {item.approval.id}] {outcome(item.approval)}", "dim")]
            case "plan":
                steps = (
                    f"  [{_PLAN_MARKS.get(step.status, ' ')}] {literal_line(step.text)}" for step in item.plan.entries
                )
                return [("[plan]", "strong"), *((step, "plain") for step in steps)]
            case "subagent":
                title = literal_line(f"{item.subagent.name} {item.subagent.description}".strip())
                report = [] if entry.is_open else quoted(literal(entry.text), "dim")
                return [(f"[subagent {word(ItemStatus, item.status)}] {title}", "strong"), *report]
            case "notice":
                heading = f"[{word(NoticeLevel, item.notice.level)}] {literal_line(item.notice.title)}"
                return [(heading, _NOTICE_TONES.get(item.notice.level, "dim")), *self._excerpt(entry, 40)]
            case "checkpoint":
                return checkpoint_lines(item.checkpoint, None if self._whole else PREVIEW_LINES)
            case "call":
                return []
            case _:
                return [] if self._live and entry.is_open else [("[item]", "dim"), *quoted(literal(entry.text))]

    async def _describe_tool(self, entry: Entry) -> list[Line]:
        item, tool = entry.item, entry.item.tool_call
        if self._live and entry.is_open:
            if item.status == item_pb2.ITEM_STATUS_RUNNING:
                asyncio.get_running_loop().call_later(SLOW_TOOL_SECONDS, self._mention_running, item.id)
            return []
        state, tone = _TOOL_STATES.get(item.status, (word(ItemStatus, item.status), "warning"))
        lines = [(f"[{state}{f', exit {tool.exit_code}' if tool.exit_code else ''}] {tool_title(tool)}", tone)]
        if not self._whole:
            lines += [(f"  {literal_line(diff.path)} (+{diff.added} -{diff.removed})", "dim") for diff in tool.diffs]
        elif tool.diffs or tool.input.text or tool_title(tool) != f"$ {tool.command.text}":
            lines += await tool_details(self._client, item.session_id, tool)
            lines += [("  output:", "dim")] if entry.data else []
        return lines + self._excerpt(entry, PREVIEW_LINES)

    def _mention_running(self, item_id: str) -> None:
        progress = self._progress[item_id]
        item = progress.entry.item
        if item.status == item_pb2.ITEM_STATUS_RUNNING and not progress.lines:
            progress.lines = [(f"[running] {tool_title(item.tool_call)}", "dim")]
            self._print(item, progress.lines)

    def _excerpt(self, entry: Entry, most_lines: int) -> list[Line]:
        text = entry.text.removesuffix("\n")
        if self._whole:
            return quoted(literal(text), "dim")
        head = "\n".join(line[:PREVIEW_COLUMNS] for line in text.split("\n", most_lines)[:most_lines])
        lines = quoted(literal(head), "dim")
        if head != text:
            size = limits.describe_size(entry.item.text_size)
            lines.append((f"  … `trussctl session log {entry.item.session_id}` has all {size}", "dim"))
        return lines

    def _print(self, item: Item, lines: Iterable[Line]) -> None:
        self._last_printed = item.id
        indent = "    " if item.parent_id else ""
        for text, tone in lines:
            (screen.print if self._whole else screen.note)(indent + text, tone)


class JsonPrinter:
    """A line for each item, with its whole text. With `live`, it comes when the item has ended or needs an answer."""

    def __init__(self, *, live: bool) -> None:
        self._live = live
        self._printed: dict[str, tuple[int, int]] = {}

    def needs_whole_text(self, item: Item) -> bool:
        return True

    async def show(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            version = (entry.item.revision, len(entry.data))
            at_work = entry.is_open and not (entry.item.HasField("approval") or entry.item.HasField("plan"))
            if not (self._live and at_work) and self._printed.get(entry.item.id) != version:
                self._printed[entry.item.id] = version
                print_json(entry.whole_item())

    def finish(self) -> None:
        return
