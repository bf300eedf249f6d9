"""Approvals, from the agent's request to the answer that it gets."""

import json

import pytest

from tests.faults import promises
from tests.faults.watcher import Watcher
from tests.support.waiting import wait_for
from truss_api.errors import Reason, TrussError
from truss_api.v1 import approval_pb2, item_pb2, session_pb2, turn_pb2


def test_a_late_client_sees_an_open_approval_and_the_first_answer_wins(chat):
    turn = chat.send({"shell": "touch proof"})
    approval = chat.api.wait_approval(chat.id)
    late = Watcher(chat.api, chat.id)
    try:
        wait_for(lambda: any(item.approval.id == approval.id for item in list(late.items.values())), "the card")
        with pytest.raises(TrussError, match="maybe") as refusal:
            chat.api.AnswerApproval(approval_id=approval.id, option_id="maybe")
        assert refusal.value.reason == Reason.OPTION_NOT_OFFERED

        chat.api.AnswerApproval(approval_id=approval.id, option_id="no")
        with pytest.raises(TrussError) as refusal:
            chat.api.AnswerApproval(approval_id=approval.id, option_id="yes")
        assert refusal.value.reason == Reason.APPROVAL_CLOSED

        chat.api.wait_turn(turn)
        promises.whole(chat)
        wait_for(lambda: late.rows() == chat.watcher.rows(), "both clients to agree")
    finally:
        late.close()
    assert chat.items("tool_call")[0].status == item_pb2.ITEM_STATUS_DENIED
    assert not (chat.folder / "proof").exists()
    promises.once(chat)


@pytest.mark.parametrize("mode", [session_pb2.APPROVAL_MODE_ASK, session_pb2.APPROVAL_MODE_ALL])
def test_a_choice_among_options_is_left_to_a_person(shared_stack, open_chat, mode):
    chat = open_chat(shared_stack, approval_mode=mode)
    options = [{"optionId": label.lower(), "name": label, "kind": "allow_once"} for label in "ABC"]
    params = {"toolCall": {"toolCallId": "q", "title": "Which?"}, "options": options}
    turn = chat.send({"request": {"method": "session/request_permission", "params": params}})

    approval = chat.api.wait_approval(chat.id)
    assert [option.label for option in approval.options] == ["A", "B", "C"]
    chat.api.AnswerApproval(approval_id=approval.id, option_id="c")

    chat.api.wait_turn(turn)
    assert json.loads(chat.sent_text())["outcome"]["optionId"] == "c"


def test_cancelling_lapses_an_approval_and_keeps_the_process(chat):
    turn = chat.send({"shell": "touch proof"})
    approval = chat.api.wait_approval(chat.id)
    chat.api.CancelTurn(session_id=chat.id)

    assert chat.api.wait_turn(turn).state == turn_pb2.TURN_STATE_CANCELLED
    assert chat.api.GetApproval(approval_id=approval.id).approval.state == approval_pb2.APPROVAL_STATE_LAPSED
    assert chat.items("tool_call")[0].status == item_pb2.ITEM_STATUS_CANCELLED
    cancel, answer = chat.log("received")[-2:]
    assert (cancel["method"], answer["result"]["outcome"]["outcome"]) == ("session/cancel", "cancelled")
    assert chat.run({"say": "on"}).state == turn_pb2.TURN_STATE_COMPLETED
    assert len(chat.pids()) == 1 and not (chat.folder / "proof").exists()


def test_a_huge_command_can_be_read_whole_before_answering(chat):
    command = "echo " + "é" * 100_000
    chat.send({"shell": command})
    body = chat.api.wait_approval(chat.id).tool.command
    pieces = chat.api.ReadBody(session_id=chat.id, digest=body.digest)
    assert b"".join(piece.data for piece in pieces).decode() == command
    assert command.startswith(body.text) and body.size == len(command.encode())
