"""The hub, the node and the harness each die at a bad moment."""

import os
import signal
import subprocess

import pytest

from tests.faults import promises
from tests.support.stack import SCRIPTS
from tests.support.waiting import wait_for
from truss_api.v1 import approval_pb2, item_pb2, turn_pb2


@pytest.mark.slow
def test_a_killed_hub_loses_no_word_and_stops_no_turn(stack, open_chat):
    talking, asking = open_chat(stack), open_chat(stack)
    turn = talking.send({"count": {"to": 400, "delay": 0.005}}, talking.hold, {"say": "end"})
    queued = talking.send({"say": "queued"}, request_id="retried")
    asked = asking.send({"shell": "echo ran >> proof"})
    approval = stack.api.wait_approval(asking.id)
    talking.wait_seen("80 ")

    with promises.durable(talking, [turn, queued]), promises.alive(talking, turn), promises.alive(asking, asked):
        stack.kill_hub()
        talking.wait_sent("400 ")
        stack.start_hub()

    assert talking.send({"say": "queued"}, request_id="retried").id == queued.id
    talking.release()
    for _ in range(2):
        stack.api.AnswerApproval(request_id="answer", approval_id=approval.id, option_id="yes")
    for chat, last in ((talking, queued), (asking, asked)):
        assert stack.api.wait_turn(last).state == turn_pb2.TURN_STATE_COMPLETED
        promises.whole(chat)
        promises.once(chat)
    assert talking.watcher.said().endswith("400 endqueued")
    assert (asking.folder / "proof").read_text() == "ran\n"


def test_what_a_killed_node_had_spooled_arrives_before_its_turn_is_interrupted(stack, open_chat):
    chat = open_chat(stack)
    turn = chat.send({"say": "before "}, chat.hold, {"count": {"to": 300}}, {"say": "spooled"}, {"shell": "true"})
    chat.wait_seen("before")
    stack.kill_hub()
    chat.release()
    log = stack.home.node / "spool.db-wal"
    wait_for(lambda: b"Allow" in log.read_bytes(), "the request for permission to reach the disk")
    stack.kill_node()

    stack.start()

    promises.whole(chat)
    promises.resumable(chat, turn)
    promises.once(chat)
    (approval,) = stack.api.ListApprovals(session_id=chat.id, include_closed=True).approvals
    assert approval.state == approval_pb2.APPROVAL_STATE_LAPSED


def test_a_stopped_node_interrupts_turns_and_leaves_nothing(stack, open_chat):
    chat = open_chat(stack, "--stubborn")
    child = chat.leave_child()
    turn = chat.send({"say": "working"}, chat.hold)
    chat.wait_seen("working")

    with promises.tidy([*chat.pids(), child], [stack.hub.pid], timeout=0):
        stack.node.terminate()
        assert stack.node.wait(60) == 0

    assert "node was stopped" in stack.api.wait_turn(turn).error
    stack.start_node()
    promises.resumable(chat, turn)


@pytest.mark.parametrize("resume", ["quiet", "forget", "no"])
def test_a_killed_harness_is_resumed_or_says_that_it_forgot(shared_stack, open_chat, resume):
    chat = open_chat(shared_stack, "--resume", resume)
    turn = chat.send({"say": "half"}, {"shell": "true"})
    approval = chat.api.wait_approval(chat.id)

    os.kill(chat.pids()[0], signal.SIGKILL)

    promises.resumable(chat, turn)
    promises.whole(chat)
    assert "killed by SIGKILL" in chat.api.turn(turn).error
    assert chat.api.GetApproval(approval_id=approval.id).approval.state == approval_pb2.APPROVAL_STATE_LAPSED
    assert chat.items("tool_call")[0].status == item_pb2.ITEM_STATUS_INTERRUPTED
    assert len(chat.received("session/new")) == (1 if resume == "quiet" else 2)


@pytest.mark.parametrize("resume", ["quiet", "replay"])
def test_resuming_neither_shrinks_nor_grows_the_transcript(shared_stack, open_chat, resume):
    chat = open_chat(shared_stack, "--resume", resume)
    for number in range(4):
        chat.run({"say": f"answer {number}"})
        chat.api.CloseSession(session_id=chat.id)

    assert len(chat.received("session/load")) == 3
    assert [item.text for item in chat.api.items(chat.id)][1::2] == [f"answer {number}" for number in range(4)]
    assert len(chat.api.items(chat.id)) == 8


@pytest.mark.parametrize("program", ["hub", "node"])
def test_a_second_one_on_a_home_is_refused_and_disturbs_nothing(shared_stack, chat, program):
    turn = chat.send({"say": "working"}, chat.hold)
    chat.wait_seen("working")

    with promises.alive(chat, turn):
        second = subprocess.run([SCRIPTS / f"truss-{program}"], env=shared_stack.env, capture_output=True, text=True)

    assert second.returncode == 1
    assert f"(pid {getattr(shared_stack, program).pid}) is already running" in second.stderr.splitlines()[-1]
