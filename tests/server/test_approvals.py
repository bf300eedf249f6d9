import itertools

import pytest

from tests.support.refusal import refused
from truss_api.errors import Reason
from truss_api.v1 import approval_pb2 as pb
from truss_api.v1 import common_pb2, session_pb2

_ids = (f"{number:08x}" for number in itertools.count())
YES_NO = [
    {"id": "always", "kind": pb.OPTION_KIND_ALLOW_ALWAYS},
    {"id": "yes", "kind": pb.OPTION_KIND_ALLOW_ONCE},
    {"id": "never", "kind": pb.OPTION_KIND_DENY_ALWAYS},
    {"id": "no", "kind": pb.OPTION_KIND_DENY_ONCE},
]


def ask(node, session_id, **fields):
    fields = {"id": next(_ids), "kind": pb.APPROVAL_KIND_PERMISSION, **fields}
    node.emit(session_id, {"approval_opened": fields})
    return node.api.GetApproval(approval_id=fields["id"]).approval


def ask_to_run(node, session_id, command):
    tool = {"kind": common_pb2.TOOL_KIND_EXECUTE, "command": {"text": command}}
    return ask(node, session_id, tool=tool, options=YES_NO)


def test_a_plain_answer_never_picks_an_option_that_the_harness_would_remember(node):
    session_id = node.new_session()
    for decision, option_id in ((pb.DECISION_ALLOW, "yes"), (pb.DECISION_DENY, "no")):
        approval = ask_to_run(node, session_id, "ls")
        with refused(Reason.OPTION_NOT_OFFERED, "always"):
            node.api.AnswerApproval(approval_id=approval.id, option_id="maybe")
        with refused(Reason.INVALID, "not what you said"):
            node.api.AnswerApproval(approval_id=approval.id, option_id="never", decision=pb.DECISION_ALLOW)
        node.api.AnswerApproval(approval_id=approval.id, decision=decision)
        assert node.take().deliver_answer.answer.option_id == option_id


def test_replies_must_fit_their_questions(node):
    questions = [
        {"id": "colour", "text": "Which?", "choices": [{"value": "red"}, {"value": "blue"}]},
        {"id": "count", "text": "How many?", "format": pb.QUESTION_FORMAT_INTEGER, "optional": True},
    ]
    approval = ask(node, node.new_session(), kind=pb.APPROVAL_KIND_QUESTION, questions=questions)

    def answer(**replies):
        given = [{"question_id": key, "values": values} for key, values in replies.items()]
        return node.api.AnswerApproval(approval_id=approval.id, decision=pb.DECISION_ALLOW, replies=given)

    for replies, reason, saying in (
        ({}, Reason.INVALID, "needs an answer"),
        ({"colour": ["red", "blue"]}, Reason.INVALID, "takes one answer"),
        ({"colour": ["green"]}, Reason.OPTION_NOT_OFFERED, "red, blue"),
        ({"colour": ["red"], "count": ["1.5"]}, Reason.INVALID, "whole number"),
        ({"colour": ["red"], "size": ["9"]}, Reason.OPTION_NOT_OFFERED, "no question"),
    ):
        with refused(reason, saying):
            answer(**replies)
    answer(colour=["blue"])
    assert node.take().deliver_answer.answer.replies[0].values == ["blue"]


@pytest.mark.parametrize("mode", [session_pb2.APPROVAL_MODE_ALL, session_pb2.APPROVAL_MODE_NONE])
def test_the_approval_mode_answers_permissions_and_never_a_question_or_plan(node, mode):
    session_id = node.new_session()
    earlier = ask_to_run(node, session_id, "ls")
    node.api.UpdateSession(session_id=session_id, approval_mode=mode)
    for approval in (node.api.GetApproval(approval_id=earlier.id).approval, ask_to_run(node, session_id, "pwd")):
        assert approval.answer.actor == "approval mode"
        assert approval.answer.allowed == (mode == session_pb2.APPROVAL_MODE_ALL)
    for kind in (pb.APPROVAL_KIND_QUESTION, pb.APPROVAL_KIND_PLAN):
        assert ask(node, session_id, kind=kind, options=YES_NO).state == pb.APPROVAL_STATE_OPEN


@pytest.mark.parametrize("scope", [pb.GRANT_SCOPE_SESSION, pb.GRANT_SCOPE_PROJECT])
def test_always_allow_answers_the_same_command_in_its_scope_until_it_is_revoked(node, scope):
    session_id, neighbour = node.new_session(), node.new_session()
    first, waiting = (ask_to_run(node, session_id, "git status") for _ in range(2))
    node.api.AnswerApproval(approval_id=first.id, decision=pb.DECISION_ALLOW, grant_scope=scope)
    (grant,) = node.api.ListGrants(session_id=session_id).grants

    answer = node.api.GetApproval(approval_id=waiting.id).approval.answer
    assert (answer.grant_id, answer.option_id) == (grant.id, "yes") and "git status" in answer.actor
    assert ask_to_run(node, neighbour, "git  'status'").answer.allowed == (scope == pb.GRANT_SCOPE_PROJECT)
    risky = ask_to_run(node, session_id, "git status $(rm x)")
    with refused(Reason.INVALID, "just this once"):
        node.api.AnswerApproval(approval_id=risky.id, decision=pb.DECISION_ALLOW, grant_scope=scope)
    assert node.api.GetApproval(approval_id=risky.id).approval.state == pb.APPROVAL_STATE_OPEN

    node.api.RevokeGrant(grant_id=grant.id)
    assert ask_to_run(node, session_id, "git status").state == pb.APPROVAL_STATE_OPEN
