"""Text, tools, approvals, and the ways in which a turn ends."""

import pytest

from tests.harnesses.conformance.steps import (
    allow_until_done,
    costly,
    lacks,
    needs,
    reply,
    requests,
    rows,
    script,
    start_long_command,
    unique,
    wait_until_gone,
)
from tests.support.scripted_model import Step
from tests.support.waiting import wait_for
from truss_api.errors import TrussError
from truss_api.states import OPEN_ITEM_STATUSES
from truss_api.v1 import approval_pb2, common_pb2, item_pb2, turn_pb2


def test_text(rig, chat):
    text = "Grüße, 世界 🌍.\u2028 One **more** line."
    turn = chat.run(f"Say héllo. {(prompt := script(rig, Step(text)))}")

    assert reply(chat, turn) == text
    assert "Say héllo." in requests(rig, prompt)[0]
    assert not [item for item in chat.api.items(chat.id) if item.status in OPEN_ITEM_STATUSES]
    assert chat.session.native_id


@needs("Streams text")
def test_text_arrives_as_it_is_written_and_can_be_stopped(rig, chat):
    turn = chat.send(script(rig, Step("word " * 6000, delay=0.05)))
    wait_for(lambda: "word word" in reply(chat, turn), "the first words", timeout=120)
    chat.api.CancelTurn(session_id=chat.id)
    chat.finish(turn, turn_pb2.TURN_STATE_CANCELLED)

    assert reply(chat, chat.run(script(rig, Step("Next.")))) == "Next."


def test_edit(rig, chat):
    path = rig.stack.project / f"{unique('notes')}.txt"
    path.write_text("one\ntwo\nthree\n")
    turn = chat.send(script(rig, *rig.edit(path, "two", "deux"), Step("Edited.")))

    for approval in allow_until_done(chat, turn):
        if approval.tool.kind == common_pb2.TOOL_KIND_EDIT:
            assert "-two\n+deux\n" in approval.tool.diffs[0].patch.text

    assert path.read_text() == "one\ndeux\nthree\n"
    (edit,) = [item for item in rows(chat, turn, "tool_call") if item.tool_call.kind == common_pb2.TOOL_KIND_EDIT]
    (diff,) = edit.tool_call.diffs
    assert (edit.status, diff.path, diff.added, diff.removed) == (item_pb2.ITEM_STATUS_COMPLETED, str(path), 1, 1)
    assert "-two\n+deux\n" in diff.patch.text


def test_allow(rig, chat):
    name = unique("allowed")
    command = f"seq 4141 4142\ntouch {name}"
    turn = chat.send(prompt := script(rig, *rig.shell(command), Step("Ran it.")))
    approval = chat.approval()

    assert approval.tool.kind == common_pb2.TOOL_KIND_EXECUTE
    assert command in approval.tool.command.text
    assert not (rig.stack.project / name).exists()
    chat.allow(approval)
    chat.finish(turn)

    assert (rig.stack.project / name).exists()
    (call,) = rows(chat, turn, "tool_call")
    assert (call.id, call.status) == (approval.item_id, item_pb2.ITEM_STATUS_COMPLETED)
    assert "4141 4142" in " ".join(call.text.split()) and "seq" not in call.text
    assert "4141" in requests(rig, prompt)[-1]
    assert reply(chat, turn) == "Ran it."


def test_deny(rig, chat):
    name, note = unique("denied"), unique("use-the-other-folder")
    turn = chat.send(prompt := script(rig, *rig.shell(f"touch {name}"), Step("Understood.")))
    chat.deny(chat.approval(), note)
    chat.finish(turn)

    assert not (rig.stack.project / name).exists()
    assert [call.status for call in rows(chat, turn, "tool_call")] == [item_pb2.ITEM_STATUS_DENIED]
    assert note in requests(rig, prompt)[-1]


def test_a_grant_answers_the_same_command_and_no_longer_one(rig, chat):
    name = unique("granted")
    command = f"mkdir -p {name}"
    first = chat.send(script(rig, *rig.shell(command), Step("Once.")))
    chat.api.AnswerApproval(
        approval_id=chat.approval().id, decision="DECISION_ALLOW", grant_scope="GRANT_SCOPE_SESSION"
    )
    chat.finish(first)
    (rig.stack.project / name).rmdir()

    again = chat.run(script(rig, *rig.shell(command), Step("Twice.")))
    (card,) = rows(chat, again, "approval")
    assert command in card.approval.answer.actor and (rig.stack.project / name).exists()

    longer = chat.send(script(rig, *rig.shell(f"{command}; touch {name}/more"), Step("Understood.")))
    chat.deny(chat.approval())
    chat.finish(longer)
    assert not (rig.stack.project / name / "more").exists()


def test_cancel_mid_tool_and_go_on(rig, chat):
    word = unique("before")
    usual = chat.run(script(rig, Step(word)))
    _, turn, process, _ = start_long_command(rig, chat)
    chat.api.CancelTurn(session_id=chat.id)
    chat.finish(turn, turn_pb2.TURN_STATE_CANCELLED)

    wait_until_gone(process)
    (call,) = rows(chat, turn, "tool_call")
    assert call.status == item_pb2.ITEM_STATUS_CANCELLED
    assert all(item.notice in [i.notice for i in rows(chat, usual, "notice")] for item in rows(chat, turn, "notice"))
    assert reply(chat, chat.run(prompt := script(rig, Step("Going on.")))) == "Going on."
    assert word in requests(rig, prompt)[0]


def test_cancel_while_it_asks(rig, chat):
    name = unique("unanswered")
    turn = chat.send(script(rig, *rig.shell(f"touch {name}")))
    approval = chat.approval()
    chat.api.CancelTurn(session_id=chat.id)
    chat.finish(turn, turn_pb2.TURN_STATE_CANCELLED)

    assert chat.api.GetApproval(approval_id=approval.id).approval.state == approval_pb2.APPROVAL_STATE_LAPSED
    assert reply(chat, chat.run(script(rig, Step("Going on.")))) == "Going on."
    assert not (rig.stack.project / name).exists()


def test_queue(rig, chat):
    _, first, _, go = start_long_command(rig, chat, Step("First."))
    second = chat.send(prompt := script(rig, Step("Second.")))
    assert second.state == turn_pb2.TURN_STATE_QUEUED
    go.touch()
    chat.finish(second)

    assert (reply(chat, chat.finish(first)), reply(chat, second)) == ("First.", "Second.")
    assert "First." in requests(rig, prompt)[0]


@needs("Steer")
def test_steer(rig, chat):
    prompt, turn, _, go = start_long_command(rig, chat, Step("Steered."))
    steer = chat.send(word := unique("turn-left"), steer=True)
    assert chat.finish(steer, turn_pb2.TURN_STATE_JOINED).joined_turn_id == turn.id
    go.touch()
    chat.finish(turn)

    assert word in requests(rig, prompt)[-1]
    assert reply(chat, turn).startswith("Steered.")


@needs("Steer")
def test_stop_leaves_only_a_steer_that_was_read_as_steered(rig, chat):
    held = unique("held")
    prompt, turn, _, go = start_long_command(rig, chat, *rig.shell(f"touch {held}; sleep 600"))
    read = chat.finish(chat.send(first := unique("read"), steer=True), turn_pb2.TURN_STATE_JOINED)
    go.touch()
    chat.allow(chat.approval())
    wait_for((rig.stack.project / held).exists, "the second command")
    unread = chat.finish(chat.send(second := unique("unread"), steer=True), turn_pb2.TURN_STATE_JOINED)
    chat.api.CancelTurn(session_id=chat.id)
    chat.finish(turn, turn_pb2.TURN_STATE_CANCELLED)

    assert first in requests(rig, prompt)[-1] and second not in requests(rig, prompt)[-1]
    chat.finish(read, turn_pb2.TURN_STATE_JOINED)
    chat.finish(unread, turn_pb2.TURN_STATE_CANCELLED)
    steered = {item.text: item.message.steered for item in chat.items("message")}
    assert (steered[first], steered[second]) == (True, False)
    assert [item.text for item in rows(chat, turn, "notice") if "before the agent read" in item.notice.title] == [
        second
    ]


@needs("Steer")
@costly
def test_a_steer_beside_a_denial_shows_as_steered_only_if_it_was_read(rig, chat):
    turn = chat.send(prompt := script(rig, *rig.shell("touch never")))
    approval = chat.approval()
    steer = chat.finish(chat.send(word := unique("turn-left"), steer=True), turn_pb2.TURN_STATE_JOINED)
    chat.deny(approval)
    chat.finish(turn)

    was_read = word in requests(rig, prompt)[-1]
    chat.finish(steer, turn_pb2.TURN_STATE_JOINED if was_read else turn_pb2.TURN_STATE_CANCELLED)


@lacks("Steer")
def test_a_steer_is_refused_and_leaves_the_turn_alone(rig, chat):
    _, turn, _, go = start_long_command(rig, chat, Step("Undisturbed."))
    with pytest.raises(TrussError, match="cannot be steered"):
        chat.send("Turn left.", steer=True)
    go.touch()

    assert reply(chat, chat.finish(turn)) == "Undisturbed."


def test_a_400_fails_the_turn_with_its_cause(rig, chat):
    cause = unique("no-such-parameter")
    # Some try again with fewer of the API's optional features, more or less often by what came before in the chat.
    turn = chat.run(script(rig, *[Step(cause, status=400)] * 20), turn_pb2.TURN_STATE_FAILED)

    assert cause in turn.error and "{" not in turn.error
    assert reply(chat, turn) == ""
    assert reply(chat, chat.run(script(rig, Step("Recovered.")))) == "Recovered."


def test_a_429_is_retried(rig, chat):
    turn = chat.run(prompt := script(rig, Step(status=429), Step("At last.")))

    assert len(requests(rig, prompt)) == 2
    assert reply(chat, turn) == "At last."
