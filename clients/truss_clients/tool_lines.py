"""Tool calls and approvals as lines of text. Nothing that would run is ever shortened here."""

from __future__ import annotations

import shlex

from truss_api.enums import word
from truss_api.v1 import approval_pb2
from truss_api.v1.approval_pb2 import Approval, ApprovalState, OptionKind, Question
from truss_api.v1.common_pb2 import ToolCall, ToolKind
from truss_clients.client import Client
from truss_clients.lines import Line, Tone, when
from truss_clients.literal import exact, literal, literal_line
from truss_clients.sandbox_words import can_stand, widenings

GUTTER = "  | "
PATCH_TONES: dict[str, Tone] = {"+": "good", "-": "bad", "@": "dim"}


def quoted(text: str, tone: Tone = "plain") -> list[Line]:
    """Sets harmless text off by a gutter, so that none of its lines can pass for one of ours."""
    return [(GUTTER + line, tone) for line in text.removesuffix("\n").split("\n")] if text else []


def tool_title(tool: ToolCall) -> str:
    if tool.command.text:
        first, more, _ = tool.command.text.partition("\n")
        return f"$ {exact(first[:200])}{' …' if more or len(first) > 200 else ''}"
    name = tool.name or word(ToolKind, tool.kind or ToolKind.Value("TOOL_KIND_OTHER"))
    return literal_line(tool.title if tool.title.lower().startswith(name.lower()) else f"{name} {tool.title}".strip())


async def tool_details(client: Client, session_id: str, tool: ToolCall) -> list[Line]:
    """All that the call does: its command, arguments, paths and diffs."""
    lines = quoted(exact(await client.text(session_id, tool.command)), "strong")
    lines += quoted(exact(await client.text(session_id, tool.input)))
    shown = {tool.title, *(diff.path for diff in tool.diffs)}
    lines += [(f"  {literal_line(exact(path))}", "plain") for path in tool.paths if path not in shown]
    for diff in tool.diffs:
        lines.append((f"  {literal_line(exact(diff.path))} (+{diff.added} -{diff.removed})", "strong"))
        patch = quoted(exact(await client.text(session_id, diff.patch)))
        lines += [(text, PATCH_TONES.get(text.removeprefix(GUTTER)[:1], "plain")) for text, _ in patch]
    return lines


async def request_lines(client: Client, approval: Approval) -> list[Line]:
    """What is asked, without the questions and the ways to answer."""
    lines: list[Line] = [(f"[approval {approval.id}] {literal_line(approval.title)}", "warning")]
    lines += quoted(literal(await client.text(approval.session_id, approval.description)))
    if approval.HasField("tool"):
        if not approval.tool.command.text:
            lines.append((f"  {tool_title(approval.tool)}", "strong"))
        lines += await tool_details(client, approval.session_id, approval.tool)
    lines += [(f"  It really leads to {literal_line(exact(path))}", "warning") for path in _hidden_paths(approval)]
    lines += [(f"  {widening}", "strong") for widening in widenings(approval)]
    if approval.url:
        lines.append((f"  Visit {literal_line(exact(approval.url))}", "plain"))
    if approval.state == approval_pb2.APPROVAL_STATE_OPEN and approval.HasField("expire_time"):
        lines.append((f"  The harness stops waiting {when(approval.expire_time)}.", "warning"))
    return lines


def _hidden_paths(approval: Approval) -> list[str]:
    """Those that the call reaches through a link."""
    named = {*approval.tool.paths, *(diff.path for diff in approval.tool.diffs)}
    return [path for path in dict.fromkeys(approval.real_paths) if path not in named]


def question_lines(number: int, question: Question) -> list[Line]:
    traits = {
        "pick any": question.multiple,
        "or your own words": question.free_text and bool(question.choices),
        "optional": question.optional,
    }
    remark = ", ".join(trait for trait, applies in traits.items() if applies)
    lines: list[Line] = [(f"  Question {number}: {literal_line(question.text)}{remark and f' ({remark})'}", "strong")]
    for index, choice in enumerate(question.choices, 1):
        detail = choice.description and f": {choice.description}"
        lines.append((literal_line(f"    {index}. {choice.name or choice.value}{detail}"), "plain"))
    return lines


async def card(client: Client, approval: Approval) -> list[Line]:
    """The whole approval, and then the commands that answer it or how it ended."""
    lines = await request_lines(client, approval)
    for number, question in enumerate(approval.questions, 1):
        lines += question_lines(number, question)
    if approval.state != approval_pb2.APPROVAL_STATE_OPEN:
        return [*lines, (f"  {outcome(approval)}", "plain")]
    return [*lines, *((f"  {command}", "plain") for command in _answering_commands(approval))]


def _answering_commands(approval: Approval) -> list[str]:
    allow, deny = f"trussctl approval allow {approval.id}", f"trussctl approval deny {approval.id}"
    if approval.questions:
        numbered = " ".join(f"{number}=ANSWER" for number in range(1, len(approval.questions) + 1))
        allow = f"trussctl approval answer {approval.id} {numbered if len(approval.questions) > 1 else 'ANSWER'}"
    commands = [f"Answer with `{allow}` or `{deny}`."]
    if can_stand(approval):
        commands.append("  --always project: also in every later chat and card of its project")
    for option in approval.options:
        kind = word(OptionKind, option.kind)
        commands.append(literal_line(f"  --option {shlex.quote(option.id)}: {option.label} ({kind})"))
    return commands


def outcome(approval: Approval) -> str:
    """How an approval that is no longer open ended."""
    if approval.state == approval_pb2.APPROVAL_STATE_EXPIRED:
        return "Expired: the harness stopped waiting, and took that as a refusal."
    if approval.state == approval_pb2.APPROVAL_STATE_LAPSED and approval.project_id:
        return "Lapsed: truss.toml has changed since."
    if approval.state == approval_pb2.APPROVAL_STATE_LAPSED or not approval.HasField("answer"):
        return f"{word(ApprovalState, approval.state).capitalize()}: the harness got no answer."
    answer = approval.answer
    verb = "Denied" if not answer.allowed else "Answered" if approval.questions else "Allowed"
    details = [option.label for option in approval.options if option.id == answer.option_id]
    if len(approval.options) <= 2:
        details = []
    details += [", ".join(reply.values) for reply in answer.replies] + [answer.note]
    detail = "; ".join(filter(None, details))
    return literal_line(f"{verb} by {answer.actor}{detail and f': {detail}'}")


def choice_value(question: Question, answer: str) -> str:
    """The choice that `answer` names by value, name or number; failing that, the answer as free text."""
    by_number = {str(number): choice.value for number, choice in enumerate(question.choices, 1)}
    by_name = {choice.name.casefold(): choice.value for choice in question.choices}
    if answer in by_number.values():
        return answer
    return by_name.get(answer.casefold(), by_number.get(answer, answer))
