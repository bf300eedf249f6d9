import pytest

from tests.support.refusal import refused
from truss_api import limits
from truss_api.errors import Reason
from truss_api.v1 import session_pb2, turn_pb2


def test_the_queue_survives_a_crash_can_be_edited_and_runs_in_order(node):
    session_id = node.new_session()
    first, second, third, fourth = (node.api.SendPrompt(session_id=session_id, text=t).turn for t in "1234")
    running = node.take()
    node.api.EditPrompt(turn_id=second.id, text="2, reworded")
    node.api.CancelTurn(session_id=session_id, turn_id=third.id)
    with refused(Reason.TURN_STARTED):
        node.api.EditPrompt(turn_id=first.id, text="too late")
    node.stack.kill_hub()
    node.stack.start_hub()
    node.link()
    assert node.api.GetSession(session_id=session_id).session.queued_turns == 2

    for expected in ("2, reworded", "4"):
        node.finish(running)
        running = node.take()
        assert running.start_turn.text == expected
    node.finish(running)
    assert [item.text for item in node.api.items(session_id)] == ["1", "2, reworded", "4"]
    assert node.api.turn(fourth).state == turn_pb2.TURN_STATE_COMPLETED
    session = node.api.GetSession(session_id=session_id).session
    assert (session.state, session.unread) == (session_pb2.SESSION_STATE_IDLE, True)
    assert not node.api.UpdateSession(session_id=session_id, unread=False).session.unread


def test_steering_goes_at_once_where_the_harness_can_and_is_refused_where_it_cannot(node):
    able, unable = node.new_session("steerable"), node.new_session("plain")
    for session_id in (able, unable):
        node.api.SendPrompt(session_id=session_id, text="work", steer=True)
        assert not node.take().start_turn.steer

    queued = node.api.SendPrompt(session_id=able, text="this way").turn
    node.api.EditPrompt(turn_id=queued.id, steer=True)
    sent = node.take().start_turn
    assert (sent.text, sent.steer) == ("this way", True)
    with refused(Reason.UNSUPPORTED, "Queue the prompt"):
        node.api.SendPrompt(session_id=unable, text="this way", steer=True)
    assert len(node.api.ListTurns(session_id=unable).turns) == 1


def test_a_prompt_cancelled_while_its_host_is_away_is_never_sent(node):
    session_id = node.new_session()
    node.leave()
    node.api.SendPrompt(session_id=session_id, text="regretted")
    assert node.api.CancelTurn(session_id=session_id).turn.state == turn_pb2.TURN_STATE_CANCELLED
    node.api.SendPrompt(session_id=session_id, text="meant")
    assert node.link().take().start_turn.text == "meant"


def test_a_retry_gets_the_first_answer_across_a_crash_and_an_id_serves_one_intent(node):
    create = {"request_id": "create", "harness": "plain", "folder": "/project"}
    created = node.api.CreateSession(**create)
    send = {"request_id": "send", "session_id": created.session.id, "text": "once"}
    sent = node.api.SendPrompt(**send)
    node.stack.kill_hub()
    node.stack.start_hub()

    assert (node.api.CreateSession(**create), node.api.SendPrompt(**send)) == (created, sent)
    assert len(node.api.ListTurns(session_id=created.session.id).turns) == 1
    with refused(Reason.INVALID, "another request"):
        node.api.SendPrompt(**send | {"text": "twice"})


def test_a_prompt_or_attachment_past_its_limit_is_refused_and_leaves_nothing(api, new_session):
    session = new_session()
    with refused(Reason.TOO_LARGE, "1 MiB"):
        api.SendPrompt(session_id=session.id, text="é" * (limits.PROMPT // 2 + 1))
    with refused(Reason.TOO_LARGE, "10 MiB"):
        api.PutAttachment(session_id=session.id, name="big.bin", data=bytes(limits.ATTACHMENT + 1))
    with refused(Reason.INVALID, "empty"):
        api.SendPrompt(session_id=session.id, text=" \n")
    with refused(Reason.NOT_FOUND, "attachment"):
        api.SendPrompt(session_id=session.id, text="see", attachments=[{"name": "a", "digest": "0" * 64}])
    assert not api.ListTurns(session_id=session.id).turns
    assert api.PutAttachment(session_id=session.id, name="..\\../x.png", data=b"1").attachment.name == "x.png"


def steering(node):
    """A session, with the commands of its running turn and of a steer."""
    session_id = node.new_session()
    node.api.SendPrompt(session_id=session_id, text="work")
    work = node.take()
    node.api.SendPrompt(session_id=session_id, text="this way", steer=True)
    return session_id, work, node.take()


@pytest.mark.parametrize("state", [turn_pb2.TURN_STATE_FAILED, turn_pb2.TURN_STATE_INTERRUPTED])
@pytest.mark.parametrize("order", [1, -1])
def test_a_steer_is_unread_however_its_turn_breaks_off(node, state, order):
    session_id, work, steer = steering(node)
    joined = {"turn_id": steer.id, "state": turn_pb2.TURN_STATE_JOINED, "joined_turn_id": work.id}
    ends = [{"turn_ended": joined}, {"turn_ended": {"turn_id": work.id, "state": state}}]
    node.emit(session_id, *ends[::order])

    turns = node.api.ListTurns(session_id=session_id).turns
    assert [turn.state for turn in turns] == [state, turn_pb2.TURN_STATE_CANCELLED]
    _, prompt, notice = node.api.items(session_id)
    assert (prompt.text, prompt.message.steered, notice.text) == ("this way", False, "this way")
    assert node.api.GetSession(session_id=session_id).session.last_turn_state == state
    fork = node.api.ForkSession(session_id=session_id, harness="plain").session
    assert "this way" not in node.api.GetItem(session_id=fork.id, item_id="handoff").item.text


def test_a_steer_that_ran_as_a_turn_of_its_own_did_not_steer(node):
    session_id, work, steer = steering(node)
    node.finish(work)
    node.finish(steer)

    assert [item.message.steered for item in node.api.items(session_id)] == [False, False]


@pytest.mark.parametrize("end", ["saved", "let go", "removed", pytest.param("left", marks=pytest.mark.slow)])
def test_a_prompt_that_is_being_edited_holds_the_queue(node, end):
    session_id = node.new_session()
    _, edited, _ = (node.api.SendPrompt(session_id=session_id, text=text).turn for text in ("1", "old", "3"))
    with refused(Reason.INVALID, "at most 600"):
        node.api.EditPrompt(turn_id=edited.id, hold_seconds=601)
    node.api.EditPrompt(turn_id=edited.id, hold_seconds=600)
    node.finish(node.take())
    session = node.api.GetSession(session_id=session_id).session
    assert (session.active_turn_id, session.queued_turns) == ("", 2)
    assert (session.state, session.asks) == (session_pb2.SESSION_STATE_WAITING, "Waiting for your edit")

    if end == "removed":
        node.api.CancelTurn(session_id=session_id, turn_id=edited.id)
    else:
        change = {"saved": {"text": "new"}, "let go": {"hold_seconds": 0}, "left": {"hold_seconds": 1}}[end]
        node.api.EditPrompt(turn_id=edited.id, **change)
    assert node.take().start_turn.text == {"saved": "new", "removed": "3"}.get(end, "old")
    session = node.api.GetSession(session_id=session_id).session
    assert (session.state, session.asks) == (session_pb2.SESSION_STATE_WORKING, "")
