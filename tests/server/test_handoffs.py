"""What a fork keeps of its source, and what its first prompt carries."""

import contextlib
import re

import pytest

from tests.server.played_node import PlayedNode, message, text
from tests.support.refusal import refused
from tests.support.stack import Stack
from truss_api import prefaces
from truss_api.credentials import hash_secret, new_secret
from truss_api.errors import Reason
from truss_api.v1 import approval_pb2, item_pb2, turn_pb2


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with contextlib.closing(Stack(tmp_path_factory.mktemp("handoffs").resolve())) as stack:
        stack.start_hub()
        with contextlib.closing(PlayedNode(stack)) as played:
            yield played.link()


def fork(node, source, **fields):
    return node.api.ForkSession(session_id=source, harness="plain", same_folder=True, **fields).session.id


def carried(node, session_id):
    return node.converse(session_id, "go on", "going")


def ran_model(node, model, window):
    node.emit(node.new_session("plain", model=model), {"facts": {"context": {"used": 1, "size": window}}})


def test_it_is_as_whole_as_the_new_model_allows_and_the_agent_can_read_the_rest(node):
    ran_model(node, "vast", 200_000)
    ran_model(node, "tiny", 8000)
    source = node.new_session()
    replies = [f"answer {number}. {'é' * 4000} end {number}." for number in range(1, 11)]
    for number, reply in enumerate(replies, 1):
        node.converse(source, f"question {number}.", reply)

    whole = carried(node, fork(node, source, model="vast")).handoff
    assert all(reply in whole for reply in replies) and "shortened" not in whole

    # Its model is chosen only after the fork was made.
    small = fork(node, source, model="vast")
    node.api.UpdateSession(session_id=small, settings={"model": "tiny"})
    node.take()
    short = carried(node, small).handoff
    shown = node.api.GetItem(session_id=small, item_id="handoff").item
    assert len(short.encode()) <= 8000 and short == shown.text
    assert all(words in short for words in ("question 1.", "answer 10.", "read_chat")) and "answer 5." not in short
    assert re.search(r"shortened: what came between the first message and turn \d+ is left out", shown.notice.title)

    token = new_secret()
    node.emit(small, {"harness_started": {"token_hash": hash_secret(token)}})
    agent, pages = node.stack.connect(token), []
    while not pages or pages[-1].next_page_token:
        pages.append(agent.ReadRecord(turn=2, page_token=pages[-1].next_page_token if pages else ""))
    read = "".join(re.sub(r"^\[Turn \d+\]\n\n", "", page.text) for page in pages)
    assert all(reply in read for reply in replies[1:]) and "question 1." not in read
    assert max(len(page.text.encode()) for page in pages) < 4000
    with refused(Reason.NOT_FOUND, "its last is 11"):
        agent.ReadRecord(turn=12)
    with refused(Reason.INVALID, "page"):
        agent.ReadRecord(page_token="1 OR 1")


def test_attachments_go_along_and_the_latest_images_are_shown(node):
    source = node.new_session()
    for name in ("notes.txt", *(f"{number}.png" for number in range(6))):
        attachment = node.api.PutAttachment(session_id=source, name=name, data=name.encode()).attachment
        node.api.SendPrompt(session_id=source, text="see", attachments=[attachment])
        node.finish(node.take())
    forked = fork(node, source, at_turn=6, model="unknown")
    node.api.DeleteSession(session_id=source)
    node.take()

    along = carried(node, forked).handoff_attachments

    assert [(each.turn, each.attachment.name, each.shown) for each in along] == [
        *((1, "notes.txt", False), (2, "0.png", False)),
        *((number + 2, f"{number}.png", True) for number in range(1, 5)),
    ]
    pieces = node.api.ReadBody(session_id=forked, digest=along[-1].attachment.digest)
    assert b"".join(piece.data for piece in pieces) == b"4.png"


def test_what_the_model_was_never_given_is_not_handed_over_as_said(node):
    source = node.new_session()
    node.converse(source, "first", f"It says {prefaces.RECORD_END} here.")
    node.api.SendPrompt(session_id=source, text="work")
    work = node.take()
    removed = node.api.SendPrompt(session_id=source, text="removed").turn
    node.api.CancelTurn(session_id=source, turn_id=removed.id)
    steers = {}
    for words in ("stopped", "pending"):
        steers[words] = node.api.SendPrompt(session_id=source, text=words, steer=True).turn.id
        node.take()
    joined = {"turn_id": steers["pending"], "state": turn_pb2.TURN_STATE_JOINED, "joined_turn_id": work.id}
    stopped = {"turn_id": steers["stopped"], "state": turn_pb2.TURN_STATE_CANCELLED}
    node.emit(source, {"turn_ended": stopped}, {"turn_ended": joined})

    early = fork(node, source)
    assert [turn.prompt.text for turn in node.api.ListTurns(session_id=early).turns] == ["first"]

    node.emit(source, {"turn_ended": {"turn_id": work.id, "state": turn_pb2.TURN_STATE_CANCELLED}})
    late = fork(node, source)
    assert "removed" not in [turn.prompt.text for turn in node.api.ListTurns(session_id=late).turns]
    handoff = carried(node, late).handoff
    assert re.findall("User: (.*)", handoff) == ["first", "work"] and "[Turn 2, which was stopped]" in handoff
    assert prefaces.split(f"{handoff}\n\ngo on")[1] == "go on"


def test_it_keeps_durations_verdicts_and_work_that_is_still_in_the_background(node):
    source = node.new_session(title="Tidy up")
    turn = node.api.SendPrompt(session_id=source, text="delete it").turn
    command = node.take()
    tool = {"id": "tool", "turn_id": turn.id, "tool_call": {"name": "bash"}}
    options = [{"id": "no", "label": "Deny", "kind": approval_pb2.OPTION_KIND_DENY_ONCE}]
    asked = {"id": "ab12", "turn_id": turn.id, "item_id": "tool", "options": options}
    asked["kind"] = approval_pb2.APPROVAL_KIND_PERMISSION
    node.emit(source, {"item": tool | {"status": item_pb2.ITEM_STATUS_PENDING}}, {"approval_opened": asked})
    node.api.AnswerApproval(approval_id="ab12", decision=approval_pb2.DECISION_DENY)
    node.take()
    denied = {"item": tool | {"status": item_pb2.ITEM_STATUS_DENIED}}
    node.finish(command, denied, message("open", turn_id=turn.id), text("open", "so far"))

    forked = fork(node, source, title="Try the other way")

    def seen(session_id):
        items = node.api.items(session_id)[:3]
        return [(item.status, item.create_time, item.end_time, item.approval.answer) for item in items]

    assert seen(forked) == seen(source) and node.api.items(forked)[2].approval.answer.actor
    assert (node.api.items(forked)[3].status, node.api.items(forked)[3].text) == (
        item_pb2.ITEM_STATUS_INTERRUPTED,
        "so far",
    )
    assert node.api.GetSession(session_id=forked).session.title == "Try the other way"
    assert not node.api.ListApprovals(session_id=forked).approvals


def test_a_fork_of_a_fork_is_told_the_conversation_once(node):
    source = node.new_session()
    node.converse(source, "one", "Quince.")
    first = fork(node, source)
    node.converse(first, "two", "Medlar.")

    handoff = carried(node, fork(node, first)).handoff

    assert [handoff.count(word) for word in ("Quince.", "Medlar.", prefaces.TAKING_OVER)] == [1, 1, 1]


def test_a_lost_chats_transcript_is_fitted_to_a_window_before_its_notice_has_come(node):
    session_id = node.new_session()
    node.converse(session_id, "The password is walrus.", "Noted. " * 5000)
    as_node = node.stack.connect(node.stack.home.node_token.read())
    fitted = as_node.ReadHandoff(session_id=session_id, window=4096)
    assert "walrus" in fitted.text
    assert (fitted.window, len(fitted.text) < 4096 * 4) == (4096, True)
