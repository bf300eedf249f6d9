"""One session's way into the spool."""

import asyncio
from datetime import datetime
from typing import Protocol

from google.protobuf.json_format import MessageToJson

from truss_agent.machine.spool.bodies import fit, pieces
from truss_agent.machine.text import clip, valid_text
from truss_api.credentials import new_id
from truss_api.v1 import item_pb2
from truss_api.v1.common_pb2 import TOOL_KIND_OTHER
from truss_api.v1.item_pb2 import Item, Notice, NoticeLevel
from truss_link.node_pb2 import Event

TITLE_CHARACTERS = 500


class Sink(Protocol):
    """The spool, or something that stands in for it."""

    has_room: asyncio.Event

    def put(self, event: Event) -> None: ...

    def put_text(self, session_id: str, item_id: str, text: str, replace: bool = False) -> None: ...


class SessionEvents:
    def __init__(self, session_id: str, sink: Sink) -> None:
        self.session_id = session_id
        self.sink = sink
        # The turn that new items belong to: the one at work, or else the last.
        self.turn_id = ""
        # The time to give events. None is the present.
        self.time: datetime | None = None
        self._sent_bodies: set[str] = set()
        self._shortened: set[str] = set()

    def emit(self, event: Event) -> None:
        """Takes an event of any size."""
        fitted = fit(event)
        for digest in fitted.bodies.keys() - self._sent_bodies:
            self._sent_bodies.add(digest)
            for piece in pieces(digest, fitted.bodies[digest]):
                self._put(Event(body_piece=piece))
        if fitted.shortened and fitted.event.approval_opened.HasField("tool"):
            # No grant for paths or commands may answer on the strength of a part of them.
            fitted.event.approval_opened.tool.kind = TOOL_KIND_OTHER
        self._put(fitted.event)
        subject = event.item.id or event.approval_opened.id or str(event.WhichOneof("kind"))
        if fitted.shortened and subject not in self._shortened:
            self._shortened.add(subject)
            whole = MessageToJson(event, ensure_ascii=False)
            self.notice(
                item_pb2.NOTICE_LEVEL_WARNING, "A report was too large and is shortened; here it is whole", whole
            )

    def notice(self, level: NoticeLevel.ValueType, title: str, detail: str = "", item_id: str = "") -> None:
        """What does not fit on the title's line goes before the detail."""
        title = valid_text(title)
        line, _, rest = title.partition("\n")
        notice = Notice(level=level, title=clip(line, TITLE_CHARACTERS))
        item = Item(id=item_id or new_id(), turn_id=self.turn_id, status=item_pb2.ITEM_STATUS_COMPLETED, notice=notice)
        self._put(Event(item=item))
        if text := f"{rest if notice.title == line else title}\n{detail}".strip("\n"):
            self.sink.put_text(self.session_id, item.id, text, replace=bool(item_id))

    def _put(self, event: Event) -> None:
        event.session_id = self.session_id
        if self.time:
            event.time.FromDatetime(self.time)
        self.sink.put(event)
