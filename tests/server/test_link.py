"""What the hub makes of a node that repeats itself, errs or does not fit."""

import random
import sqlite3
from contextlib import closing

from tests.hosts.remote import dial_as_0_1_0
from tests.server.played_node import message, text
from tests.support.refusal import refused
from truss_api import limits
from truss_api.errors import Reason
from truss_api.v1 import approval_pb2, item_pb2, turn_pb2


def test_resent_events_are_committed_once_across_a_hub_restart(node):
    session_id = node.new_session()
    node.emit(session_id, message("m"), text("m", "één "), text("m", "two "))
    node.stack.kill_hub()
    node.stack.start_hub()
    node.link().emit(session_id, text("m", "één "), text("m", "two "), text("m", "three"), again=2)

    (item,) = node.api.items(session_id)
    assert (item.text, item.text_size) == ("één two three", len("één two three".encode()))


def test_an_event_that_makes_no_sense_is_set_aside_and_holds_up_nothing(node):
    session_id = node.new_session()
    forged = {"item": {"id": "forged", "approval": {"id": "a", "state": approval_pb2.APPROVAL_STATE_DELIVERED}}}
    node.emit(session_id, message("m"), text("unknown", "lost?"), forged, {}, text("m", "after"))

    reply, *notices = node.api.items(session_id)
    assert reply.text == "after"
    assert ["could not read one event" in notice.notice.title for notice in notices] == [True, True]


def test_events_for_a_deleted_session_are_acknowledged_and_dropped(node):
    session_id = node.new_session()
    node.api.DeleteSession(session_id=session_id)
    assert node.take().HasField("stop_harness")
    node.emit(session_id, message("m"), text("m", "too late"))
    assert not node.api.ListSessions().sessions


def test_another_protocol_and_a_second_node_with_one_token_are_told_why(node):
    for hello, reason, saying in (
        ({"protocol": 99, "version": "9.0"}, Reason.VERSION_MISMATCH, "Truss 9.0, link protocol 99"),
        ({"node_id": "another"}, Reason.ALREADY_RUNNING, "Another node"),
    ):
        requests, call = node.dial(**hello)
        with refused(reason, saying):
            next(call)
        requests.put(None)
    assert node.new_session()


def test_a_node_restart_interrupts_what_it_had_and_still_delivers_what_it_had_not(node):
    had, had_not = node.new_session(), node.new_session()
    running = node.api.SendPrompt(session_id=had, text="first").turn
    node.take()
    node.emit(had, message("m"), {"approval_opened": {"id": "a1", "kind": approval_pb2.APPROVAL_KIND_PLAN}})
    node.leave()
    waiting = node.api.SendPrompt(session_id=had_not, text="second").turn

    node.link().emit("", {"node_started": {}})
    assert node.take().start_turn.turn_id == waiting.id
    assert node.api.turn(running).state == turn_pb2.TURN_STATE_INTERRUPTED
    assert node.api.GetItem(session_id=had, item_id="m").item.status == item_pb2.ITEM_STATUS_INTERRUPTED
    with refused(Reason.APPROVAL_CLOSED, "lapsed"):
        node.api.AnswerApproval(approval_id="a1", decision=approval_pb2.DECISION_ALLOW)


def test_a_long_reply_is_stored_about_once_and_goes_with_its_session(node):
    def stored(sql):
        with closing(sqlite3.connect(node.stack.home.hub / "truss.db")) as database:
            return database.execute(sql).fetchone()[0]

    session_id = node.new_session()
    chunks = [random.Random(number).randbytes(26).hex() for number in range(20_000)]
    node.emit(session_id, message("m"))
    for start in range(0, len(chunks), 2000):
        node.emit(session_id, *(text("m", chunk) for chunk in chunks[start : start + 2000]))
    node.emit(session_id, message("m", item_pb2.ITEM_STATUS_COMPLETED))

    assert len(node.api.GetItem(session_id=session_id, item_id="m").item.text) == limits.INLINE_BODY
    assert node.api.items(session_id)[0].text == "".join(chunks)
    assert stored("SELECT count(*) FROM deltas") == 0
    assert stored("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size") < 4 * limits.MIB

    node.api.DeleteSession(session_id=session_id)
    assert [stored(f"SELECT count(*) FROM {table}") for table in ("items", "body_pieces")] == [0, 0]


def test_the_hubs_own_node_of_0_1_0_is_told_to_restart(node):
    node.leave()
    with refused(Reason.VERSION_MISMATCH, "trussctl down && trussctl up"):
        dial_as_0_1_0(node.stack, node.stack.home.node_token.read())
