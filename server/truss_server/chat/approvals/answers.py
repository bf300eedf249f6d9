"""Checks an answer against what was offered."""

import math

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.states import ALLOWING_OPTION_KINDS
from truss_api.v1 import approval_pb2 as pb
from truss_api.v1.approval_pb2 import Answer, Approval, ApprovalOption, Question


def answer_from(request: pb.AnswerApprovalRequest, approval: Approval) -> Answer:
    limits.check_size("The answer", request.ByteSize(), limits.INLINE_BODY)
    if request.option_id:
        answer = _by_option(approval, request.option_id, request.decision)
    elif request.decision == pb.DECISION_DENY:
        answer = denial(approval)
    elif request.decision != pb.DECISION_ALLOW:
        raise TrussError(Reason.INVALID, "Say whether to allow or deny it, or name an option.")
    elif plain := permission(approval):
        answer = plain
    else:
        raise TrussError(Reason.OPTION_NEEDED, f"Name the option to choose: {_offered(approval)}.")
    answer.note = request.note
    if answer.allowed:
        _check_replies(approval, request)
        answer.replies.extend(request.replies)
    return answer


def permission(approval: Approval) -> Answer | None:
    """A plain yes, if there is just one. Several ways to allow once are a question in all but name."""
    once = _of_kind(approval, pb.OPTION_KIND_ALLOW_ONCE)
    if len(once) == 1:
        return Answer(allowed=True, option_id=once[0].id)
    return None if approval.options else Answer(allowed=True)


def denial(approval: Approval) -> Answer:
    """A plain no. It never picks an option that the harness would remember."""
    return Answer(option_id=next((option.id for option in _of_kind(approval, pb.OPTION_KIND_DENY_ONCE)), ""))


def _of_kind(approval: Approval, kind: pb.OptionKind.ValueType) -> list[ApprovalOption]:
    return [option for option in approval.options if option.kind == kind]


def _offered(approval: Approval) -> str:
    return ", ".join(f"{option.id} ({option.label})" for option in approval.options) or "none"


def _by_option(approval: Approval, option_id: str, decision: pb.Decision.ValueType) -> Answer:
    option = next((option for option in approval.options if option.id == option_id), None)
    if option is None:
        raise TrussError(
            Reason.OPTION_NOT_OFFERED, f"{option_id[:80]!r} was not offered. The options are: {_offered(approval)}."
        )
    allowed = option.kind in ALLOWING_OPTION_KINDS if option.kind else decision != pb.DECISION_DENY
    if decision and allowed != (decision == pb.DECISION_ALLOW):
        does = "allows" if allowed else "denies"
        raise TrussError(
            Reason.INVALID, f"The option {option.id} ({option.label}) {does} it, which is not what you said."
        )
    return Answer(allowed=allowed, option_id=option.id)


def _check_replies(approval: Approval, request: pb.AnswerApprovalRequest) -> None:
    replies = {reply.question_id: list(reply.values) for reply in request.replies}
    if len(replies) < len(request.replies):
        raise TrussError(Reason.INVALID, "A question has two replies. Put all of its values in one.")
    for question in approval.questions:
        _check_reply(question, replies.pop(question.id, []))
    for question_id in replies:
        raise TrussError(Reason.OPTION_NOT_OFFERED, f"There is no question {question_id[:80]!r} on this card.")


def _check_reply(question: Question, values: list[str]) -> None:
    if not values and not question.optional:
        raise TrussError(Reason.INVALID, f"This needs an answer: {question.text}")
    if len(values) > 1 and not question.multiple:
        raise TrussError(Reason.INVALID, f"This takes one answer: {question.text}")
    choices = [choice.value for choice in question.choices]
    for value in values:
        if value in choices:
            continue
        if choices and not question.free_text:
            raise TrussError(
                Reason.OPTION_NOT_OFFERED, f"{value[:80]!r} was not offered. The choices are: {', '.join(choices)}."
            )
        if question.format in _NUMBERS:
            parse, name = _NUMBERS[question.format]
            try:
                valid = math.isfinite(parse(value))
            except (ValueError, OverflowError):
                valid = False
            if not valid:
                raise TrussError(Reason.INVALID, f"{value[:80]!r} is not {name}: {question.text}")


_NUMBERS: dict[int, tuple[type[float] | type[int], str]] = {
    pb.QUESTION_FORMAT_NUMBER: (float, "a number"),
    pb.QUESTION_FORMAT_INTEGER: (int, "a whole number"),
}
