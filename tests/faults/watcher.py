"""A client that follows one transcript through Watch, and goes on from its cursor after any cut."""

import threading

import grpc

from truss_api.errors import TrussError
from truss_api.v1.item_pb2 import SPEAKER_AGENT
from truss_api.v1.watch_pb2 import TOPIC_TRANSCRIPT


class Watcher:
    def __init__(self, api, session_id):
        self.items, self.texts, self.turns = {}, {}, {}
        # What a correct hub never causes: a gap or repeat in text, or a revision that goes back.
        self.faults = []
        self._api = api
        self._session_id = session_id
        self._cursor = None
        self._call = None
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def rows(self):
        """(id, status, text) in transcript order."""
        with self._lock:
            items = sorted(self.items.values(), key=lambda item: item.position)
            return [(item.id, item.status, self.texts[item.id].decode(errors="replace")) for item in items]

    def said(self):
        return "".join(text for key, _, text in self.rows() if self.items[key].message.speaker == SPEAKER_AGENT)

    def cut(self):
        if self._call:
            self._call.cancel()

    def close(self):
        self._closed.set()
        while self._thread.is_alive():
            self.cut()
            self._thread.join(0.05)

    def _follow(self):
        while not self._closed.wait(0.02):
            interest = {"topic": TOPIC_TRANSCRIPT, "session_id": self._session_id, "cursor": self._cursor}
            self._call = self._api.Watch(interests=[interest], timeout=None)
            try:
                for response in self._call:
                    for update in response.updates:
                        self._apply(update)
            except (grpc.RpcError, TrussError):
                continue

    def _apply(self, update):
        # Read first, so that an update is applied whole or not at all.
        texts = [self._whole_text(change.item) for change in update.changes]
        with self._lock:
            if update.reset or (self._cursor and update.cursor.revision < self._cursor.revision):
                self.faults.append(f"the hub went back from {self._cursor} to {update.cursor}")
            for change, text in zip(update.changes, texts, strict=True):
                match change.WhichOneof("kind"):
                    case "item":
                        self.items[change.item.id], self.texts[change.item.id] = change.item, text
                    case "turn":
                        self.turns[change.turn.id] = change.turn
                    case "append":
                        self._append(change.append)
            self._cursor = update.cursor

    def _append(self, append):
        held = self.texts.get(append.item_id)
        if held is None or append.offset != len(held):
            self.faults.append(f"an append at {append.offset} met {held and len(held)} bytes")
        else:
            held += append.text.encode()

    def _whole_text(self, item):
        text = bytearray(item.text.encode())
        if len(text) < item.text_size:
            for piece in self._api.ReadItemText(session_id=self._session_id, item_id=item.id, offset=len(text)):
                text += piece.data
        return text[: item.text_size]
