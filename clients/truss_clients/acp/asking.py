"""Putting an approval to the editor, as a request for permission."""

from collections.abc import Awaitable, Callable
from typing import Any

from truss_api.states import ALLOWING_OPTION_KINDS
from truss_api.v1 import approval_pb2 as pb
from truss_api.v1.approval_pb2 import AnswerApprovalRequest, Approval
from truss_api.v1.common_pb2 import ToolCall
from truss_clients.acp.updates import Json, tool_fields
from truss_clients.client import Client
from truss_clients.sandbox_words import can_stand, widenings

_KINDS = {
    pb.OPTION_KIND_ALLOW_ONCE: "allow_once",
    pb.OPTION_KIND_ALLOW_ALWAYS: "allow_always",
    pb.OPTION_KIND_DENY_ALWAYS: "reject_always",
}


def fits(approval: Approval) -> bool:
    """A permission can offer one pick among choices, and no more."""
    questions = approval.questions
    return not approval.url and (not questions or (len(questions) == 1 and bool(questions[0].choices)))


async def ask(client: Client, approval: Approval, request: Callable[[Json], Awaitable[Any]]) -> None:
    """If the editor takes the question back, the approval stays open for Truss's other clients."""
    tool = ToolCall()
    tool.CopyFrom(approval.tool)
    for body in (tool.command, tool.input, *(diff.patch for diff in tool.diffs)):
        if body.digest:
            body.text = await client.text(approval.session_id, body)
    tool.title = approval.questions[0].text if approval.questions else tool.title or approval.title
    description = await client.text(approval.session_id, approval.description)
    call = tool_fields(tool, "\n\n".join(filter(None, (*widenings(approval), description))))
    offers = {str(number): offer for number, offer in enumerate(_offers(approval), 1)}
    options = [{"optionId": key, "name": name, "kind": kind} for key, (name, kind, _) in offers.items()]
    reply = await request({"toolCall": {"toolCallId": approval.item_id or approval.id, **call}, "options": options})
    if chosen := offers.get(((reply or {}).get("outcome") or {}).get("optionId", "")):
        chosen[2].approval_id = approval.id
        await client.call(client.approvals.AnswerApproval, chosen[2])


def _offers(approval: Approval) -> list[tuple[str, str, AnswerApprovalRequest]]:
    allow, deny = pb.DECISION_ALLOW, pb.DECISION_DENY
    offers = [
        (option.label, _KINDS.get(option.kind, "reject_once"), AnswerApprovalRequest(option_id=option.id))
        for option in (() if approval.questions else approval.options)
    ]
    for question in approval.questions:
        for choice in question.choices:
            reply = pb.Reply(question_id=question.id, values=[choice.value])
            offers.append(
                (choice.name or choice.value, "allow_once", AnswerApprovalRequest(decision=allow, replies=[reply]))
            )
    if not approval.questions and not any(option.kind in ALLOWING_OPTION_KINDS for option in approval.options):
        offers.insert(0, ("Allow", "allow_once", AnswerApprovalRequest(decision=allow)))
    if approval.grant_patterns and sum(kind == "allow_once" for _, kind, _ in offers) == 1:
        granting = AnswerApprovalRequest(decision=allow, grant_scope=pb.GRANT_SCOPE_SESSION)
        offers.append((f"Always allow {', '.join(approval.grant_patterns)} in this chat", "allow_always", granting))
    if can_stand(approval):
        granting = AnswerApprovalRequest(decision=allow, grant_scope=pb.GRANT_SCOPE_PROJECT)
        offers.append(("Always allow in this project", "allow_always", granting))
    if not any(kind == "reject_once" for _, kind, _ in offers):
        offers.append(("Deny", "reject_once", AnswerApprovalRequest(decision=deny)))
    return offers
