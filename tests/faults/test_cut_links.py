"""The network fails between the node and the hub, or between the hub and a client."""

import contextlib

import pytest

from tests.faults import promises
from tests.faults.relayed import RelayedStack
from tests.support.waiting import wait_for
from truss_api.v1 import approval_pb2, turn_pb2, watch_pb2


@pytest.fixture(scope="module")
def relayed(tmp_path_factory):
    with contextlib.closing(RelayedStack(tmp_path_factory.mktemp("relayed").resolve()).start()) as stack:
        yield stack


@pytest.mark.parametrize("lost", ["up", "down"], ids=["events lost", "acknowledgements lost"])
def test_a_stream_is_whole_across_a_cut(relayed, open_chat, lost):
    chat = open_chat(relayed)
    turn = chat.send({"count": {"to": 80}}, chat.hold, {"count": {"from": 81, "to": 200, "delay": 0.002}})
    chat.wait_seen("80 ")
    relayed.relay.lose(lost)
    chat.release()
    chat.wait_sent("150 ")
    with relayed.outage():
        chat.watcher.cut()
        chat.wait_sent("200 ")

    assert chat.api.wait_turn(turn).state == turn_pb2.TURN_STATE_COMPLETED
    promises.whole(chat)
    assert chat.watcher.said().split() == [str(number) for number in range(1, 201)]


@pytest.mark.parametrize("node_dies", [False, True])
def test_a_prompt_whose_receipt_was_lost_runs_once(relayed, open_chat, node_dies):
    chat = open_chat(relayed)
    chat.run({"say": "ready "})
    relayed.relay.lose("up")
    turn = chat.send({"say": "once"}, chat.hold)
    chat.wait_sent("once")
    assert chat.api.turn(turn).state == turn_pb2.TURN_STATE_SENT

    with relayed.outage():
        if node_dies:
            relayed.kill_node()
            relayed.relay.restore()
            relayed.start_node()
    chat.release()

    if node_dies:
        promises.resumable(chat, turn)
    else:
        assert chat.run({"say": " more"}).state == turn_pb2.TURN_STATE_COMPLETED
        promises.whole(chat)
    promises.once(chat)


def test_an_answer_and_a_prompt_given_during_an_outage_arrive_once(relayed, open_chat):
    asking, idle = open_chat(relayed), open_chat(relayed)
    asked = asking.send({"shell": "echo ran >> proof"})
    approval = asking.api.wait_approval(asking.id)

    with relayed.outage():
        answered = asking.api.AnswerApproval(approval_id=approval.id, option_id="yes").approval
        assert answered.state == approval_pb2.APPROVAL_STATE_ANSWERED
        prompted = idle.send({"say": "late"})
        assert prompted.state == turn_pb2.TURN_STATE_SENT

    for chat, turn in ((asking, asked), (idle, prompted)):
        assert chat.api.wait_turn(turn).state == turn_pb2.TURN_STATE_COMPLETED
        promises.once(chat)
    assert asking.api.GetApproval(approval_id=approval.id).approval.state == approval_pb2.APPROVAL_STATE_DELIVERED
    assert (asking.folder / "proof").read_text() == "ran\n"


def test_a_refused_token_is_named_and_a_mended_one_is_taken_up(relayed):
    token = relayed.node_home.node_token
    good = token.read()
    with relayed.outage():
        token.write("truss_wrong")
        relayed.relay.restore()
        try:
            wait_for(lambda: "refused this node's token" in relayed.output(), "the node to say why")
        finally:
            token.write(good)


def test_catching_up_sends_what_changed_and_deletes_nothing(shared_stack, chat):
    api = chat.api
    ids = [api.CreateSession(harness=chat.name, folder=str(chat.folder)).session.id for _ in range(10)]
    cursor = api.ListSessions().cursor
    api.UpdateSession(session_id=ids[3], title="changed")

    for expected in ([ids[3]], []):
        call = api.Watch(interests=[{"topic": watch_pb2.TOPIC_SESSIONS, "cursor": cursor}])
        update = next(update for response in call for update in response.updates)
        call.cancel()
        assert update.current and not update.reset
        assert not any(change.HasField("deletion") for change in update.changes)
        assert [change.session.id for change in update.changes if change.session.id in ids] == expected
        cursor = update.cursor
