"""Departures from the protocol that a real agent shows only now and then, or only after a long wait."""

import pytest

from tests.harnesses import manual
from tests.harnesses.chat import Chat
from tests.harnesses.puppet import text
from tests.support.fake_agent import OPTIONS
from tests.support.waiting import wait_for
from truss_agent.harnesses.acp.quirks import Quirks
from truss_api.v1 import approval_pb2, item_pb2
from truss_api.v1.turn_pb2 import TURN_STATE_FAILED

USAGE = {"usage": {"totalTokens": 1}}


def test_a_card_expires_when_the_agent_stops_waiting(unregistered):
    agent = unregistered
    agent.declare("quirks.permission_timeout = 0.2")
    chat, turn = agent.begin()
    answer = agent.call("session/request_permission", toolCall={"toolCallId": "t"}, options=OPTIONS)
    agent.update("tool_call_update", toolCallId="t", status="completed")
    agent.end_turn()
    chat.finish(turn)

    assert answer == {"outcome": {"outcome": "cancelled"}}
    assert [item.approval.state for item in chat.items("approval")] == [approval_pb2.APPROVAL_STATE_EXPIRED]
    assert [item.status for item in chat.items("tool_call")] == [item_pb2.ITEM_STATUS_DENIED]


def test_words_that_only_look_like_an_error_are_kept(unregistered):
    agent = unregistered
    agent.register(base="hermes")
    chat, turn = agent.begin()
    agent.say("Error: ")
    agent.say("that is what the log says.")
    agent.end_turn(**USAGE)
    chat.finish(turn)
    assert chat.items("message")[-1].text == "Error: that is what the log says."

    turn = chat.send("More.")
    agent.take_prompt()
    agent.say("HTTP 402: no credit")
    agent.end_turn()
    assert chat.finish(turn, TURN_STATE_FAILED).error == "HTTP 402: no credit"
    assert chat.items("message")[-1].text == "More."


def test_a_call_that_is_never_closed_does_not_look_done(unregistered, tmp_path):
    agent = unregistered
    agent.register(base="hermes")
    chat, turn = agent.begin()
    for name in ("made", "not made"):
        diff = {"type": "diff", "path": str(tmp_path / name), "newText": "new\n"}
        agent.update("tool_call", toolCallId=name, title=name, kind="edit", content=[diff])
    (tmp_path / "made").write_text("new\n")
    agent.end_turn(**USAGE)
    chat.finish(turn)

    statuses = [item.status for item in chat.items("tool_call")]
    assert statuses == [item_pb2.ITEM_STATUS_COMPLETED, item_pb2.ITEM_STATUS_INTERRUPTED]


@pytest.mark.parametrize(("reason", "cause"), [("max_tokens", "output tokens"), ("refusal", "refused")])
def test_a_turn_that_stops_short_fails_and_keeps_its_text(agent, reason, cause):
    chat, turn = agent.begin()
    agent.say("So far")
    agent.end_turn(reason)

    assert cause in chat.finish(turn, TURN_STATE_FAILED).error
    assert chat.items("message")[-1].text == "So far"


def test_a_denials_note_follows_as_a_prompt_where_nothing_can_steer(agent):
    chat, turn = agent.begin()
    agent.ask("session/request_permission", toolCall={"toolCallId": "t", "title": "Wipe"}, options=OPTIONS)
    chat.deny(chat.approval(), "keep it")
    assert agent.receive()["result"]["outcome"]["optionId"] == "no"
    agent.end_turn("cancelled")

    assert agent.take_prompt() == [text("I declined your request (Wipe). My reason: keep it")]
    agent.end_turn()
    chat.finish(turn)


def test_an_unknown_or_broken_update_is_a_plain_row_and_the_turn_goes_on(agent):
    chat, turn = agent.begin()
    agent.update("hologram", depth=3)
    agent.update("plan", entries="not a list of entries")
    agent.say("Still here.")
    agent.end_turn("a_reason_from_the_future")
    chat.finish(turn)
    agent.say("And after the turn.")
    wait_for(lambda: chat.items("message")[2:], "the late words")

    plain = [item.text for item in chat.api.items(chat.id) if not item.WhichOneof("kind")]
    assert len(plain) == 2 and "hologram" in plain[0] and "not a list" in plain[1]
    assert chat.items("message")[1].text == "Still here."


def test_a_misspelt_quirk_is_named(unregistered):
    unregistered.declare("quirks.permision_timeout = 60")

    assert "permision_timeout" in Chat(unregistered).run("Go.", TURN_STATE_FAILED).error


def test_the_manual_lists_every_quirk():
    assert sorted(row[0] for row in manual.table("Quirks")[1:]) == sorted(Quirks.__struct_fields__)
