"""The previews' rows, in memory, so that passing a request reads nothing from disk."""

from collections.abc import Awaitable, Callable

from truss_api.v1.preview_pb2 import Preview
from truss_api.v1.watch_pb2 import TOPIC_PREVIEWS
from truss_server.core.loops import Rounds
from truss_server.core.store.broker import Broker
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Subject
from truss_server.work.previews.rows import PREVIEWS


class KnownPreviews:
    def __init__(self, database: Database, broker: Broker) -> None:
        self._database = database
        self._broker = broker
        self._revision = 0
        self.by_id: dict[str, Preview] = {}

    async def read(self) -> None:
        async with self._database.read() as db:
            previews = await PREVIEWS.select(db)
            if db.revision >= self._revision:  # or a later reading has overtaken this one
                self._revision = db.revision
                self.by_id = {preview.id: preview for preview in previews}

    async def keep_up(self, changed: Callable[[], Awaitable[None]]) -> Rounds:
        with self._broker.subscribe([Subject(TOPIC_PREVIEWS)]) as mailbox:
            while True:
                mailbox.wake.clear()
                mailbox.behind.clear()
                mailbox.take()
                await self.read()
                await changed()
                yield
                await mailbox.wake.wait()
