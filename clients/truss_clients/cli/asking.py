"""Asking a person, at a terminal, to answer an approval."""

from __future__ import annotations

import asyncio
import os
import re
import shutil
import sys
import termios
from collections.abc import Iterable

from truss_api.errors import Reason, TrussError
from truss_api.states import ALLOWING_OPTION_KINDS
from truss_api.v1 import approval_pb2
from truss_api.v1.approval_pb2 import AnswerApprovalRequest, Approval, Question, Reply
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.lines import Line
from truss_clients.literal import exact, literal_line
from truss_clients.sandbox_words import can_stand
from truss_clients.tool_lines import choice_value, question_lines, request_lines

_WORTH_ANOTHER_TRY = {Reason.INVALID, Reason.OPTION_NEEDED, Reason.OPTION_NOT_OFFERED}
_ERASE_LINE = "\r\x1b[K"
_DECLINE = "/deny"


def can_ask() -> bool:
    """Someone can see a question and type an answer: this is a terminal's foreground job."""
    try:
        return sys.stderr.isatty() and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


async def ask(client: Client, approval: Approval) -> None:
    """Returns once it is answered, here or elsewhere. Raises EOFError if the input ends first."""
    lines = await request_lines(client, approval)
    with screen.dialog():
        termios.tcflush(0, termios.TCIFLUSH)  # what was typed before it appeared is no answer to it
        _say(lines)
        columns, rows = shutil.get_terminal_size()
        height = sum(len(text.expandtabs()) // columns + 1 for text, _ in lines)
        if height + len(approval.options) + 4 > rows:
            screen.say(f"  This request is {height} lines long. Scroll up to read all of it.", "warning")
        while True:
            request = await (_ask_questions(approval) if approval.questions else _ask_permission(approval))
            request.approval_id = approval.id
            try:
                await client.call(client.approvals.AnswerApproval, request)
                return
            except TrussError as error:
                if error.reason == Reason.APPROVAL_CLOSED:
                    return
                if error.reason not in _WORTH_ANOTHER_TRY:
                    raise
                screen.say(f"  {literal_line(error.message)}", "bad")


async def _ask_permission(approval: Approval) -> AnswerApprovalRequest:
    menu = {
        str(number): AnswerApprovalRequest(option_id=option.id) for number, option in enumerate(approval.options, 1)
    }
    for number, option in enumerate(approval.options, 1):
        screen.say(
            f"  {number}. {literal_line(option.label)}", "good" if option.kind in ALLOWING_OPTION_KINDS else "bad"
        )
    hints = [f"1-{len(menu)}"] if len(menu) > 1 else list(menu)
    if sum(option.kind == approval_pb2.OPTION_KIND_ALLOW_ONCE for option in approval.options) <= 1:
        menu["y"] = menu["yes"] = AnswerApprovalRequest(decision=approval_pb2.DECISION_ALLOW)
        hints.append("y")
        if approval.grant_patterns:
            patterns = literal_line(exact(", ".join(f"`{pattern}`" for pattern in approval.grant_patterns)))
            screen.say(f"  s. Always allow {patterns} in this session\n  p. The same, in this project", "good")
            for key, scope in (("s", approval_pb2.GRANT_SCOPE_SESSION), ("p", approval_pb2.GRANT_SCOPE_PROJECT)):
                menu[key] = AnswerApprovalRequest(decision=approval_pb2.DECISION_ALLOW, grant_scope=scope)
            hints += ["s", "p"]
        elif can_stand(approval):
            screen.say("  p. Always allow it in this project", "good")
            scope = approval_pb2.GRANT_SCOPE_PROJECT
            menu["p"] = AnswerApprovalRequest(decision=approval_pb2.DECISION_ALLOW, grant_scope=scope)
            hints.append("p")
    while True:
        typed = await read_line(f"Allow? [{', '.join(hints)}, n, n REASON] ")
        key, _, note = typed.partition(" ")
        if key.lower() in ("n", "no"):
            return AnswerApprovalRequest(decision=approval_pb2.DECISION_DENY, note=note.strip())
        if typed.lower() in menu:
            return menu[typed.lower()]


async def _ask_questions(approval: Approval) -> AnswerApprovalRequest:
    request = AnswerApprovalRequest(decision=approval_pb2.DECISION_ALLOW)
    for number, question in enumerate(approval.questions, 1):
        _say(question_lines(number, question))
        prompt = f"Answer ({_DECLINE} declines): "
        while not (typed := await read_line(prompt)) and not question.optional:
            pass
        if typed == _DECLINE:
            return AnswerApprovalRequest(decision=approval_pb2.DECISION_DENY)
        if typed:
            request.replies.append(Reply(question_id=question.id, values=_typed_values(question, typed)))
    return request


def _typed_values(question: Question, typed: str) -> list[str]:
    """Numbers pick from the menu that was just shown, even where a choice's own value is a number."""
    by_number = {str(number): choice.value for number, choice in enumerate(question.choices, 1)}
    parts = re.split(r"[,\s]+", typed) if question.multiple else [typed]
    if all(part in by_number for part in parts):
        return [by_number[part] for part in parts]
    named = [choice_value(question, part.strip()) for part in typed.split(",")]
    return named if question.multiple and set(named) <= set(by_number.values()) else [choice_value(question, typed)]


def _say(lines: Iterable[Line]) -> None:
    for text, tone in lines:
        screen.say(text, tone)


async def read_line(prompt: str) -> str:
    """If it is cancelled, the prompt and whatever was typed at it disappear."""
    loop = asyncio.get_running_loop()
    entered = asyncio.Event()
    screen.say(prompt, "strong", end="")
    loop.add_reader(0, entered.set)
    line = b""
    try:
        await entered.wait()
        line = os.read(0, 1 << 16)
    finally:
        loop.remove_reader(0)
        if not line:
            termios.tcflush(0, termios.TCIFLUSH)
            screen.say(_ERASE_LINE, end="")
    if not line:
        raise EOFError
    return line.decode(errors="replace").strip()
