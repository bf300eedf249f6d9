import random

from tests.server.played_node import message, text
from tests.support.refusal import refused
from truss_api import limits
from truss_api.errors import Reason
from truss_api.v1 import item_pb2, watch_pb2


class Follower:
    """Holds a transcript's text as a client would, and insists that every append fits."""

    def __init__(self, api, session_id):
        self.api, self.session_id = api, session_id
        self.cursor, self.items, self.stream = None, {}, None

    def connect(self):
        if self.stream:
            self.stream.cancel()
        interest = {"topic": watch_pb2.TOPIC_TRANSCRIPT, "session_id": self.session_id, "cursor": self.cursor}
        self.stream = self.api.Watch(interests=[interest])

    def read(self):
        updates = next(self.stream).updates
        for update in updates:
            for change in update.changes:
                if change.HasField("item"):
                    self.items[change.item.id] = [change.item.text, change.item.text_size]
                elif change.HasField("append"):
                    held = self.items[change.append.item_id]
                    assert change.append.offset == held[1]
                    held[:] = held[0] + change.append.text, held[1] + len(change.append.text.encode())
            self.cursor = update.cursor
        return updates

    def catch_up(self):
        revision = self.api.GetSession(session_id=self.session_id).cursor.revision
        while not self.cursor or self.cursor.revision < revision:
            self.read()


def test_a_watcher_converges_however_it_is_cut(node):
    chance, session_id = random.Random(7), node.new_session()
    follower = Follower(node.api, session_id)
    follower.connect()
    node.emit(session_id, *(message(f"m{number}") for number in range(2500)))
    for _ in range(150):
        item_id = f"m{chance.randrange(5)}"
        whole = message(item_id, item_pb2.ITEM_STATUS_COMPLETED)
        edits = [text(item_id, "é𝄞 "), text(item_id, "x"), text(item_id, "new", replace=True), whole]
        node.emit(session_id, *chance.choices(edits, k=3))
        chance.choice([follower.connect, follower.read, follower.catch_up, lambda: None])()
    follower.catch_up()
    assert follower.items == {item.id: [item.text, item.text_size] for item in node.api.items(session_id)}


def test_a_watcher_that_stops_reading_holds_nobody_up_and_catches_up_with_less(node):
    session_id = node.new_session()
    stalled = Follower(node.api, session_id)
    stalled.connect()
    stalled.catch_up()
    node.emit(session_id, message("m"))
    for _ in range(48):
        node.emit(session_id, text("m", "x" * limits.MIB))

    stalled.catch_up()
    held, size = stalled.items["m"]
    assert size == 48 * limits.MIB
    assert len(held) < size


def test_a_cursor_from_elsewhere_is_reset_and_a_deleted_session_says_so(api, new_session):
    session = new_session()
    cursor = api.ListSessions().cursor
    for foreign in ({"database_id": "other", "revision": 1}, {"database_id": cursor.database_id, "revision": 1 << 40}):
        (update,) = next(api.Watch(interests=[{"topic": watch_pb2.TOPIC_SESSIONS, "cursor": foreign}])).updates
        assert update.reset and session.id in [change.session.id for change in update.changes]

    interest = {"topic": watch_pb2.TOPIC_TRANSCRIPT, "session_id": session.id, "cursor": cursor}
    live = api.Watch(interests=[interest])
    next(live)
    api.DeleteSession(session_id=session.id)
    for stream in (live, api.Watch(interests=[interest])):
        assert next(stream).updates[0].changes[-1].deletion.id == session.id


def test_an_unknown_topic_and_too_many_interests_are_refused(api):
    with refused(Reason.INVALID, "no topic 999"):
        next(api.Watch(interests=[{"topic": 999}]))
    with refused(Reason.TOO_LARGE, "200"):
        next(api.Watch(interests=[{"topic": watch_pb2.TOPIC_HOSTS}] * 201))
