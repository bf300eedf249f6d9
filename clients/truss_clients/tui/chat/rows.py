"""How each kind of item is drawn."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from truss_api import limits
from truss_api.enums import word
from truss_api.v1 import item_pb2
from truss_api.v1.item_pb2 import ItemStatus
from truss_api.wording import plural
from truss_clients.change_lines import checkpoint_lines
from truss_clients.lines import Line, Tone, short_path
from truss_clients.literal import exact, literal, literal_line
from truss_clients.tool_lines import outcome, tool_title
from truss_clients.transcript import Entry
from truss_clients.tui.drawing import FAINT, blocks, lines, patch_lines, row

_FOLDED_OUTPUT = 4
_FOLDED_DIFF = 16
_FOLDED_COLUMNS = 400
# Each status has a mark of its own, for where there is no colour.
_MARKS: dict[int, tuple[str, str]] = {
    item_pb2.ITEM_STATUS_PENDING: ("○", FAINT),
    item_pb2.ITEM_STATUS_RUNNING: ("◐", "cyan"),
    item_pb2.ITEM_STATUS_COMPLETED: ("✓", "green"),
}
_NOTICE_TONES: dict[int, Tone] = {item_pb2.NOTICE_LEVEL_WARNING: "warning", item_pb2.NOTICE_LEVEL_ERROR: "bad"}


def parts_of(entry: Entry, folder: str, *, unfolded: bool) -> Iterator[RenderableType]:
    """A string is a block of Markdown."""
    item = entry.item
    match item.WhichOneof("kind"):
        case "message" if item.message.speaker == item_pb2.SPEAKER_USER:
            said: list[Line] = [(f"▌ {line}", "strong") for line in literal(entry.text).splitlines()]
            said += [(f"▌ attached {literal_line(each.name)}", "dim") for each in item.message.attachments]
            text = lines(_folded(said, None if unfolded else 40))
            text.highlight_regex("(?m)^▌", "magenta")
            yield text
        case "message":
            yield from blocks(entry.text)
        case "thought":
            thought = Text(literal(entry.text).strip(), f"italic {FAINT}")
            yield (
                thought
                if unfolded
                else row(("▸ Thinking:", FAINT), (entry.text[-200:].strip().rpartition("\n")[2], FAINT))
            )
        case "tool_call":
            yield from _tool(entry, folder, unfolded)
        case "subagent":
            yield _heading(entry, f"Subagent {item.subagent.name} {item.subagent.description}")
            yield from _output(entry, None if unfolded else _FOLDED_OUTPUT)
        case "plan":
            yield Text("\n").join(row(_MARKS.get(step.status, ("○", FAINT)), step.text) for step in item.plan.entries)
        case "approval" if not entry.is_open:
            yield lines([(f"  {outcome(item.approval)}", "dim")])
        case "notice":
            yield lines([(f"! {literal_line(item.notice.title)}", _NOTICE_TONES.get(item.notice.level, "dim"))])
            yield from _output(entry, None if unfolded else _FOLDED_OUTPUT)
            if item.notice.failed_job.sent:
                yield lines([("  Sent to the agent.", "dim")])
        case "checkpoint":
            yield lines((text, "dim") for text, _ in checkpoint_lines(item.checkpoint, None if unfolded else 4))
        case None:
            yield Text(literal(entry.text))


def _tool(entry: Entry, folder: str, unfolded: bool) -> Iterator[RenderableType]:
    tool = entry.item.tool_call
    yield _heading(entry, tool_title(tool), f"exit {tool.exit_code}" if tool.exit_code else "")
    if unfolded and (asked := tool.command.text or tool.input.text):
        yield lines((f"  {line}", "plain") for line in exact(asked).split("\n"))
    for diff in tool.diffs:
        yield row(" ", short_path(diff.path, folder), (f"+{diff.added}", "green"), (f"-{diff.removed}", "red"))
        hunks: list[Line] = [(f"  {text}", tone) for text, tone in patch_lines(diff.patch.text)]
        yield lines(_folded(hunks, None if unfolded else _FOLDED_DIFF))
    if unfolded or not tool.diffs:
        yield from _output(entry, None if unfolded else _FOLDED_OUTPUT)


def _heading(entry: Entry, title: str, remark: str = "") -> Text:
    status = entry.item.status
    ending = "" if status in _MARKS else word(ItemStatus, status)
    return row(_MARKS.get(status, ("✗", "red")), title, (", ".join(filter(None, (ending, remark))), "red"))


def _output(entry: Entry, most: int | None) -> Iterator[Text]:
    if text := entry.text.strip("\n"):
        shown = _folded([(f"  {line.removesuffix(chr(13))}", "dim") for line in text.split("\n")], most)
        if most is None and not entry.is_whole:
            shown.append((f"  … `trussctl session log` has all {limits.describe_size(entry.item.text_size)}", "dim"))
        yield lines((literal(line), tone) for line, tone in shown)


def _folded(whole: list[Line], most: int | None) -> list[Line]:
    if most is None:
        return whole
    shown = [(text[:_FOLDED_COLUMNS] + "…" * (len(text) > _FOLDED_COLUMNS), tone) for text, tone in whole[:most]]
    return [*shown, (f"  … {plural(len(whole) - most, 'more line')}", "dim")] if len(whole) > most else shown
