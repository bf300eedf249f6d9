"""Seeing and answering what waits for a person."""

from collections.abc import Sequence
from typing import Annotated, Literal

import typer

from truss_api.errors import Reason, TrussError
from truss_api.v1 import approval_pb2
from truss_api.v1.approval_pb2 import AnswerApprovalRequest, Approval, GetApprovalRequest, GrantScope, Reply
from truss_clients.cli.asking import ask, can_ask
from truss_clients.cli.attending import warn_if_offline
from truss_clients.cli.options import parse_pairs
from truss_clients.cli.report import AsJson, Quiet, print_json
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.lines import when
from truss_clients.literal import literal_line
from truss_clients.queries import approvals_of, get_session
from truss_clients.sandbox_words import widenings
from truss_clients.tool_lines import card, choice_value, outcome

ApprovalId = Annotated[str, typer.Argument(metavar="APPROVAL", help="Its id, or a unique prefix of it.")]
OptionId = Annotated[str, typer.Option("--option", metavar="OPTION_ID", help="One of those that the harness offers.")]


async def list_approvals(
    client: Client,
    session_id: Annotated[str, typer.Option("--session", metavar="SESSION", help="Only this session's.")] = "",
    closed: Annotated[bool, typer.Option("--all", "-a", help="Include those that are no longer open.")] = False,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """Show the open approvals in full, oldest first.

    $ trussctl approval list
    """
    approvals = await approvals_of(client, session_id, include_closed=closed)
    for index, approval in enumerate(approvals):
        if quiet:
            screen.print(approval.id)
            continue
        if index and not as_json:
            screen.print("")
        await _print_approval(client, approval, as_json)
    if not (approvals or quiet or as_json):
        screen.note("Nothing is waiting for an answer.")


async def show(client: Client, approval_id: ApprovalId, as_json: AsJson = False) -> None:
    """Show an approval, with its whole command or diff.

    $ trussctl approval show 81be
    """
    await _print_approval(client, await _get(client, approval_id), as_json)


async def allow(
    client: Client,
    approval_id: ApprovalId,
    option: OptionId = "",
    always: Annotated[
        Literal["session", "project"] | None, typer.Option(help="Also grant requests like it in this scope.")
    ] = None,
) -> None:
    """Allow a tool call, a plan or an opening of the sandbox.

    $ trussctl approval allow 81be --always project
    """
    request = AnswerApprovalRequest(approval_id=approval_id, decision=approval_pb2.DECISION_ALLOW, option_id=option)
    if always:
        request.grant_scope = GrantScope.Value(f"GRANT_SCOPE_{always.upper()}")
    approval = await _send(client, request)
    if scope := "project" if approval.project_id else always:
        granted = ", ".join(approval.grant_patterns or widenings(approval))
        screen.note(literal_line(f"Granted in this {scope}: {granted}"))


async def deny(
    client: Client,
    approval_id: ApprovalId,
    note: Annotated[str, typer.Option(metavar="TEXT", help="Why; the agent is told.")] = "",
    option: OptionId = "",
) -> None:
    """Refuse a tool call, a plan, an opening or a question.

    $ trussctl approval deny 81be --note "Use the staging database"
    """
    decision = approval_pb2.DECISION_DENY
    await _send(client, AnswerApprovalRequest(approval_id=approval_id, decision=decision, option_id=option, note=note))


async def answer(
    client: Client,
    approval_id: ApprovalId,
    answers: Annotated[
        list[str] | None, typer.Argument(metavar="ANSWER...", help="A choice's name or number, or your own words.")
    ] = None,
) -> None:
    """Answer an agent's questions.

    If there are several, start each answer with its question's number and `=`. With no answers, at a terminal, it asks.

    $ trussctl approval answer 81be Postgres
    $ trussctl approval answer 81be 1=Postgres 2=Linux 2=macOS
    """
    approval = await _get(client, approval_id)
    if approval.state != approval_pb2.APPROVAL_STATE_OPEN:
        raise TrussError(Reason.APPROVAL_CLOSED, f"That approval is no longer open. {outcome(approval)}")
    if answers:
        request = AnswerApprovalRequest(approval_id=approval.id, decision=approval_pb2.DECISION_ALLOW)
        request.replies.extend(_replies(approval, answers))
        await _send(client, request)
    elif can_ask():
        try:
            await ask(client, approval)
        except EOFError:
            raise TrussError(Reason.INVALID, "The input ended, so the approval is still open.") from None
        screen.note(outcome(await _get(client, approval.id)))
    else:
        raise typer.BadParameter("give the answers as arguments, since there is no terminal to ask at.")


def _replies(approval: Approval, answers: Sequence[str]) -> list[Reply]:
    questions = {str(number): question for number, question in enumerate(approval.questions, 1)}
    if not questions:
        raise TrussError(Reason.INVALID, "That approval asks no questions. Use `trussctl approval allow` or `deny`.")
    pairs = [("1", text) for text in answers] if len(questions) == 1 else parse_pairs(answers, "NUMBER=ANSWER")
    replies: dict[str, Reply] = {}
    for number, text in pairs:
        if number not in questions:
            raise TrussError(Reason.INVALID, f"There is no question {number!r}; they are 1 to {len(questions)}.")
        question = questions[number]
        replies.setdefault(number, Reply(question_id=question.id)).values.append(choice_value(question, text))
    return list(replies.values())


async def _get(client: Client, approval_id: str) -> Approval:
    return (await client.call(client.approvals.GetApproval, GetApprovalRequest(approval_id=approval_id))).approval


async def _send(client: Client, request: AnswerApprovalRequest) -> Approval:
    approval = (await client.call(client.approvals.AnswerApproval, request)).approval
    if approval.session_id and not approval.asker:
        await warn_if_offline(client, await get_session(client, approval.session_id))
    return approval


async def _print_approval(client: Client, approval: Approval, as_json: bool) -> None:
    if as_json:
        tool = approval.tool
        for body in (approval.description, tool.command, tool.input, *(diff.patch for diff in tool.diffs)):
            if body.digest:
                body.text = await client.text(approval.session_id, body)
                body.digest, body.size = "", 0
        print_json(approval)
        return
    heading, *rest = await card(client, approval)
    origin = f"  Asked {when(approval.create_time)}"
    if approval.session_id:
        session = await get_session(client, approval.session_id)
        origin += f" by {session.harness} in {session.folder} (session {session.id})"
    for line in (heading, (literal_line(origin), "dim"), *rest):
        screen.print(*line)
