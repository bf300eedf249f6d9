"""Rows that are messages. Saving one gives it a revision and tells its watchers."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from sqlite3 import Row
from typing import Any, Generic, Protocol, TypeVar

from truss_api.errors import Reason, TrussError
from truss_api.v1 import watch_pb2
from truss_server.core.store.paging import Listing, PageRequest
from truss_server.core.store.transaction import Reader, Subject, Transaction


class Entity(Protocol):
    id: str

    def SerializeToString(self) -> bytes: ...


M = TypeVar("M", bound=Entity)


# Who follows a row, and what of it they see.
Audience = Callable[[M], Iterable[tuple[Subject, M]]]


@dataclass
class View(Generic[M]):
    """Messages that are worked out from the rows of a table, or of an SQL view."""

    name: str
    # What one row is called, in messages and as a field of Change.
    noun: str
    read: Callable[[Row], M]
    audience: Audience[M]

    async def select(self, db: Reader, where: str = "1", *parameters: object) -> list[M]:
        rows = await db.rows(f"SELECT * FROM {self.name} WHERE {where} ORDER BY seq", *parameters)
        return list(map(self.read, rows))

    async def get(self, db: Reader, row_id: str) -> M | None:
        return next(iter(await self.select(db, "id = ?", row_id)), None)

    async def find(self, db: Reader, prefix: str, where: str = "1", *parameters: object) -> M:
        """The one row that meets `where` and whose id starts with `prefix`."""
        if not prefix:
            raise TrussError(Reason.INVALID, f"No {self.noun} was named: give its id.")
        rows = await db.rows(
            f"SELECT * FROM {self.name} WHERE id >= ? AND id < ? AND ({where}) ORDER BY id LIMIT 5",
            *(prefix, prefix + "\U0010ffff", *parameters),
        )
        if not rows:
            raise TrussError(Reason.NOT_FOUND, f"There is no {self.noun} {prefix[:80]!r}.")
        if len(rows) > 1 and rows[0]["id"] != prefix:
            matches = ", ".join(row["id"] for row in rows)
            raise TrussError(Reason.AMBIGUOUS_ID, f"{prefix!r} fits several {self.noun}s ({matches}). Give more of it.")
        return self.read(rows[0])

    async def page(
        self,
        db: Reader,
        request: PageRequest,
        where: str = "1",
        *parameters: object,
        key: str = "seq",
        descending: bool = False,
    ) -> tuple[list[M], str]:
        rows, token = await Listing(self.name, where, parameters, key, descending).page(db, request)
        return list(map(self.read, rows)), token

    def publish(self, tx: Transaction, revision: int, row: M) -> None:
        for subject, view in self.audience(row):
            tx.publish(subject, self.change(revision, view))

    def publish_deletion(self, tx: Transaction, revision: int, row: M) -> None:
        for subject, _ in self.audience(row):
            tx.publish(subject, deletion(revision, row.id))

    def change(self, revision: int, row: M) -> watch_pb2.Change:
        fields: dict[str, Any] = {self.noun: row}
        return watch_pb2.Change(revision=revision, **fields)


class Table(View[M]):
    """Messages that are stored as they are. `columns` gives the values that queries need."""

    def __init__(
        self,
        name: str,
        noun: str,
        parse: Callable[[bytes], M],
        columns: Callable[[M], Mapping[str, object]],
        audience: Audience[M],
    ) -> None:
        super().__init__(name, noun, lambda row: parse(row["data"]), audience)
        self.columns = columns

    async def save(self, tx: Transaction, row: M, **more_columns: object) -> None:
        revision = tx.next_revision()
        if hasattr(row, "revision"):
            row.revision = revision
        values = {"id": row.id, "revision": revision, "data": row.SerializeToString(), **self.columns(row)}
        values |= more_columns
        updates = ", ".join(f"{column} = excluded.{column}" for column in values if column != "id")
        await tx.execute(
            f"INSERT INTO {self.name} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))}) "
            f"ON CONFLICT (id) DO UPDATE SET {updates}",
            *values.values(),
        )
        self.publish(tx, revision, row)

    async def delete(self, tx: Transaction, row: M, topic: watch_pb2.Topic.ValueType) -> int:
        """Leaves a marker, so that a watcher of `topic` that was away learns of it. Returns its revision."""
        revision = tx.next_revision()
        await tx.execute_long(f"DELETE FROM {self.name} WHERE id = ?", row.id)  # it may cascade
        await tx.execute("INSERT INTO deletions VALUES (?, ?, ?, ?)", revision, topic, row.id, tx.now.timestamp())
        self.publish_deletion(tx, revision, row)
        return revision

    async def mirror(
        self, tx: Transaction, rows: Iterable[M], topic: watch_pb2.Topic.ValueType, where: str, *parameters: object
    ) -> None:
        """Makes these the only rows that meet `where`. One that has not changed takes no revision."""
        known = {row.id: row for row in await self.select(tx, where, *parameters)}
        for row in rows:
            if known.pop(row.id, None) != row:
                await self.save(tx, row)
        for gone in known.values():
            await self.delete(tx, gone, topic)


def deletion(revision: int, row_id: str) -> watch_pb2.Change:
    return watch_pb2.Change(revision=revision, deletion=watch_pb2.Deletion(id=row_id))


def followed_as(topic: watch_pb2.Topic.ValueType) -> Audience[M]:
    """The audience of a row that one topic shows whole."""
    return lambda row: [(Subject(topic), row)]
