"""Harnesses that break the protocol, flood it, die or hang."""

import json

import pytest

from tests.faults import promises
from tests.support.waiting import wait_for
from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import item_pb2, turn_pb2


def raw_chunk(text: bytes):
    """A step that writes a message chunk byte by byte, with `text` between its quotes."""
    update = b'{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"%s"}}' % text
    line = b'{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"SESSION_ID","update":%s}}\n' % update
    return {"bytes": line.hex()}


def tool(**fields):
    return {"update": {"sessionUpdate": "tool_call", "toolCallId": "t", "title": "work", **fields}}


def agent_text(chat):
    return "".join(item.text for item in chat.items("message") if item.message.speaker == item_pb2.SPEAKER_AGENT)


def test_an_unknown_harness_and_a_missing_folder_are_named(chat):
    for fields, reason, word in (
        ({"harness": "nonesuch", "folder": str(chat.folder)}, Reason.UNKNOWN_HARNESS, "nonesuch"),
        ({"harness": chat.name, "folder": str(chat.folder / "absent")}, Reason.FOLDER_NOT_FOUND, "absent"),
    ):
        with pytest.raises(TrussError, match=word) as refusal:
            chat.api.CreateSession(**fields)
        assert refusal.value.reason == reason


def test_a_folder_that_has_gone_fails_the_turn_until_it_is_back(chat):
    chat.folder.rmdir()
    assert f"{chat.folder} does not exist" in chat.run({"say": "no"}).error
    chat.folder.mkdir()
    assert chat.run({"say": "yes"}).state == turn_pb2.TURN_STATE_COMPLETED


def test_unicode_separators_do_not_split_a_record(chat):
    text = "a\u2028b\u2029c\x85d 🙂"
    assert chat.run(raw_chunk(text.encode())).state == turn_pb2.TURN_STATE_COMPLETED
    assert (agent_text(chat), chat.notices()) == (text, [])


def test_junk_and_invalid_unicode_give_a_few_notices_and_lose_nothing_else(chat):
    junk = {"bytes": (b"Loading plugins...\n\x00\xff{\n[1]\n" * 20).hex()}
    turn = chat.run({"say": "a"}, junk, raw_chunk(b"b\xffc"), raw_chunk(rb"d\ud800e"), {"say": "f"})

    assert turn.state == turn_pb2.TURN_STATE_COMPLETED
    assert agent_text(chat) == "ab\ufffdcd\ufffdef"
    notices = chat.notices()
    assert "not a JSON message\nLoading plugins..." in notices[0]
    assert "invalid Unicode" in notices[-1]
    assert len(notices) == 5


def test_long_lines_survive_every_hop(chat):
    sizes = [70 * limits.KIB, 5 * limits.MIB, 20 * limits.MIB]
    turn = chat.run(*({"say_large": size} for size in sizes), {"say": "next"})
    assert turn.state == turn_pb2.TURN_STATE_COMPLETED
    assert agent_text(chat) == "x" * sum(sizes) + "next"
    promises.whole(chat)


def test_a_line_past_the_limit_is_named_and_the_next_one_works(chat):
    assert chat.run({"say_large": limits.HARNESS_LINE}, {"say": "next"}).state == turn_pb2.TURN_STATE_COMPLETED
    assert agent_text(chat) == "next"
    assert "over the limit of 64 MiB" in chat.notices()[0]


def test_an_update_of_an_unknown_kind_becomes_a_plain_row(chat):
    chat.run({"update": {"sessionUpdate": "hologram", "depth": 3}}, {"say": "after"})
    assert json.loads(chat.items(None)[0].text)["depth"] == 3
    promises.whole(chat)


def test_output_after_the_turn_is_stored_and_shown(chat):
    turn = chat.run({"say": "now "}, {"later": [chat.hold, tool(status="completed"), {"say": "later"}]})
    chat.release()
    chat.wait_seen("later")
    promises.whole(chat)
    assert [item.turn_id for item in chat.items("tool_call")] == [turn.id]


def test_a_harness_that_dies_is_reported_with_its_status_and_stderr(shared_stack, chat, open_chat):
    other = chat.send({"say": "working"}, chat.hold)
    chat.wait_seen("working")
    at_once, midway = open_chat(shared_stack, "--exit", "7"), open_chat(shared_stack)

    with promises.alive(chat, other):
        failed = at_once.run({"say": "never"})
        died = midway.run({"say": "last words"}, {"exit": {"status": 3, "stderr": "out of memory"}})

    assert failed.state == turn_pb2.TURN_STATE_FAILED
    assert "exited with status 7" in failed.error and "told to exit" in failed.error
    assert "exited with status 3" in died.error and "out of memory" in died.error
    promises.whole(midway)
    promises.resumable(midway, died)


def test_a_death_between_turns_is_told_even_if_a_child_holds_the_pipes(chat):
    chat.run({"run": "sleep 600 &"}, {"later": [chat.hold, {"exit": {"status": 9, "stderr": "gave up"}}]})
    chat.release()
    wait_for(lambda: not chat.session().harness_running, "the harness to be gone")
    (notice,) = chat.notices()
    assert "status 9" in notice and "gave up" in notice


def test_a_provider_error_fails_the_turn_and_keeps_the_process(chat):
    failed = chat.run({"fail": "quota exceeded"})
    assert (failed.state, "quota exceeded" in failed.error) == (turn_pb2.TURN_STATE_FAILED, True)
    assert chat.run({"say": "fine"}).state == turn_pb2.TURN_STATE_COMPLETED
    assert len(chat.pids()) == 1


@pytest.mark.slow
def test_a_harness_that_ignores_cancel_is_ended_and_resumed(bare_stack, open_chat):
    bare_stack.env["TRUSS_CANCEL_SECONDS"] = "0.5"
    chat = open_chat(bare_stack.start(), "--stubborn")
    turn = chat.send({"deaf": True}, tool(status="in_progress"), {"say": "stuck"}, chat.hold)
    chat.wait_seen("stuck")

    with promises.tidy(chat.pids()):
        chat.api.CancelTurn(session_id=chat.id)
        assert chat.api.wait_turn(turn).state == turn_pb2.TURN_STATE_CANCELLED

    assert "did not stop within 0.5 s" in chat.notices()[0]
    assert chat.items("tool_call")[0].status == item_pb2.ITEM_STATUS_CANCELLED
    assert chat.run({"say": " again"}).state == turn_pb2.TURN_STATE_COMPLETED
    assert len(chat.received("session/load")) == 1


@pytest.mark.slow
def test_a_harness_that_never_becomes_ready_can_be_cancelled_and_times_out(bare_stack):
    bare_stack.env["TRUSS_START_SECONDS"] = "8"
    api, pid_file = bare_stack.start().api, bare_stack.project / "pid"
    command = ["sh", "-c", "echo waiting for a licence >&2; echo $$ > pid.new; mv pid.new pid; exec sleep 600"]
    api.AddHarness(definition={"name": "mute", "command": command})
    session = api.CreateSession(harness="mute", folder=str(bare_stack.project)).session

    turn = api.SendPrompt(session_id=session.id, text="hello").turn
    wait_for(pid_file.exists, "the harness to start")
    with promises.tidy([int(pid_file.read_text())]):
        api.CancelTurn(session_id=session.id)
        assert api.wait_turn(turn).state == turn_pb2.TURN_STATE_CANCELLED

    error = api.wait_turn(api.SendPrompt(session_id=session.id, text="hello").turn).error
    assert "not ready within 8 s" in error and "waiting for a licence" in error
