"""The base of the hub's services."""

import hashlib
import json
from collections.abc import Iterator, MutableSequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol, TypeVar, cast

from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import Message

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1.feed_pb2 import Entry
from truss_api.v1.grant_pb2 import Grant
from truss_api.v1.session_pb2 import Session
from truss_api.v1.token_pb2 import Token
from truss_api.v1.turn_pb2 import Turn
from truss_server.core.store.database import Database, Write
from truss_server.core.store.hooks import Hook
from truss_server.core.store.transaction import Reader, Transaction

R = TypeVar("R", bound=Message)


class Mutation(Protocol):
    request_id: str


class Named(NamedTuple):
    name: str = ""
    # The chat whose words the name is made of. An entry that keeps the name must be deleted with that chat.
    session_id: str = ""


# What a request names by its id, for the audit log.
subject_of = Hook[Reader, [Message], Named]()


@dataclass
class Service:
    """Has a method for each RPC of its descriptor, which takes the request and the caller's token.

    Its fields are all that it needs of the hub.
    """

    descriptor: ClassVar[ServiceDescriptor]
    database: Database

    async def once(
        self,
        request: Mutation,
        caller: Token,
        response_type: type[R],
        write: Write[R],
        logged: Message | None = None,
    ) -> R:
        """Runs the write and logs the request, unless this is a retry, which gets the first answer.

        `logged` stands in for a request that should not be kept as it is.
        """

        async def run(tx: Transaction) -> R:
            if (earlier := await _earlier_answer(tx, request, response_type)) is not None:
                return earlier
            message = logged or cast(Message, request)
            subject = await subject_of(tx, message)
            response = await write(tx)
            session_id = subject.session_id or _session_changed(tx) or _session_shown(response)
            await tx.log(caller.name, session_id, message, subject=subject.name, turn_id=_turn_shown(response))
            if request.request_id:
                await tx.execute(
                    "INSERT INTO requests VALUES (?, ?, ?, ?, ?)",
                    *(request.request_id, _fingerprint(request), session_id),
                    *(response.SerializeToString(), tx.now.timestamp()),
                )
                await _note_sessions_named(tx, request.request_id, response)
            return response

        limits.check_size("The request id", len(request.request_id), limits.KIB)
        return await self.database.write(run)

    async def earlier_answer(self, request: Mutation, response_type: type[R]) -> R | None:
        """For an RPC that consults a host before `once`: a retry must not depend on the host still being there."""
        async with self.database.read() as db:
            return await _earlier_answer(db, request, response_type)


async def _note_sessions_named(tx: Transaction, request_id: str, response: Message) -> None:
    """So that the stored answer is forgotten when any of them is deleted."""
    sql = "INSERT INTO request_sessions SELECT ?, id FROM sessions WHERE id IN (SELECT value FROM json_each(?))"
    await tx.execute(sql, request_id, json.dumps(list(_strings_in(response))))


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Message):
        yield from _strings_in([field_value for _, field_value in value.ListFields()])
    elif isinstance(value, MutableSequence):
        for each in value:
            yield from _strings_in(each)


async def _earlier_answer(db: Reader, request: Mutation, response_type: type[R]) -> R | None:
    rows = await db.rows("SELECT fingerprint, response FROM requests WHERE id = ?", request.request_id)
    if not rows:
        return None
    if rows[0]["fingerprint"] != _fingerprint(request):
        raise TrussError(Reason.INVALID, "That request id was used for another request. Use a new one for each intent.")
    if rows[0]["response"] is None:
        raise TrussError(Reason.NOT_FOUND, "That request took effect, and its session has been deleted since.")
    return response_type.FromString(rows[0]["response"])


def _fingerprint(request: Mutation) -> bytes:
    message = cast(Message, request)
    return hashlib.sha256(message.DESCRIPTOR.name.encode() + message.SerializeToString(deterministic=True)).digest()


def _session_changed(tx: Transaction) -> str | None:
    changed = (subject.session_id for subject, change in tx.changes if not change.HasField("deletion"))
    deleted = {change.deletion.id for _, change in tx.changes}
    return next((session_id for session_id in changed if session_id and session_id not in deleted), None)


def _turn_shown(response: Message) -> str:
    return next((value.id for _, value in response.ListFields() if isinstance(value, Turn)), "")


def _session_shown(response: Message) -> str | None:
    """A request that leaves a transcript as it is may still hold that session's words, which must go with it."""
    for _, value in response.ListFields():
        if isinstance(value, Session):
            return value.id
        if isinstance(value, Turn | Entry | Grant):
            return value.session_id or None
    return None
