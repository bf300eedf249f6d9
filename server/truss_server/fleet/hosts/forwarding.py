"""Host-bound RPCs: the hub finds the host and passes bytes."""

import asyncio
import copy
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1.token_pb2 import Token
from truss_server.core.loops import Loops
from truss_server.core.rpc.handlers import Implementation, path_of
from truss_server.core.store.database import Database
from truss_server.core.store.topics import topic_of
from truss_server.core.store.transaction import Transaction
from truss_server.fleet import hooks
from truss_server.fleet.hosts.links import Link, Links, is_change, path_for
from truss_server.fleet.hosts.rows import find_host

# How many of a caller's latest changes a retry is looked for among.
_RETRY_REACH = 200
# Failures that may come after part of a change was made.
_IN_DOUBT = (Reason.TIMED_OUT, Reason.INTERNAL)
# For the topics whose changes are edits: the field that says where.
_EDITED_FOLDER = {"file": "root", "git": "root", "checkpoint": "folder"}


def forwarder(database: Database, links: Links, loops: Loops, method: MethodDescriptor) -> Implementation:
    path = path_of(method)

    async def link_for(request: Any) -> Link:
        # A message past gRPC's limit would end the link, so room is left for what wraps the request.
        limits.check_size("The request", request.ByteSize(), limits.MESSAGE - limits.KIB)
        async with database.read() as db:
            host = await find_host(db, request.host_id)
        request.host_id = host.id
        return await links.require(host)

    async def forward(request: Any, caller: Token) -> bytes:
        link = await link_for(request)
        if not is_change(request):
            return await link.call(path, request)
        return await asyncio.shield(loops.start(_change(database, loops, link, caller, request)))

    async def forward_stream(request: Any, _: Token) -> AsyncIterator[bytes]:
        link = await link_for(request)
        async with aclosing(link.stream(path, request.SerializeToString())) as responses:
            async for response in responses:
                yield response

    return forward_stream if method.server_streaming else forward


async def _change(database: Database, loops: Loops, link: Link, caller: Token, request: Message) -> bytes:
    """It is logged before it is sent, so no crash or cut leaves it made and not logged. A refusal is struck out."""
    audit = partial(_audit, caller, request)
    seq, disk_full = None, False
    try:
        seq = await database.write(audit)
    except TrussError as error:
        if error.reason is not Reason.DISK_FULL:
            raise
        disk_full = True  # it goes ahead, since it may be what makes room

    refused = False
    try:
        return await link.call(path_for(request), request)
    except TrussError as error:
        if not link.closed:
            refused = error.reason not in _IN_DOUBT
            raise
        advice = "The change may have been made all the same: look before you try again."
        raise TrussError(error.reason, f"The link to {link.host.name} was lost. {advice}") from error
    finally:
        if refused and seq:
            with suppress(TrussError):
                await database.write(lambda tx: tx.execute("DELETE FROM events WHERE seq = ?", seq))
        elif disk_full and not refused:
            loops.start(database.write_patiently(audit))


async def _audit(caller: Token, request: Any, tx: Transaction) -> int | None:
    """Its place in the log. None for a retry, which is there already."""
    logged = copy.copy(request)
    if "text" in logged.DESCRIPTOR.fields_by_name:  # a file's content, which may hold keys
        logged.ClearField("text")
    lately = "SELECT data FROM events WHERE actor = ? AND topic != 'trace' ORDER BY seq DESC LIMIT ?"
    if request.request_id and await tx.value(
        f"SELECT 1 FROM ({lately}) WHERE data = ?", caller.name, _RETRY_REACH, logged.SerializeToString()
    ):
        return None
    session_id = await tx.value("SELECT id FROM sessions WHERE id = ?", getattr(request, "session_id", ""))
    await tx.log(caller.name, session_id, logged)
    seq = int(await tx.value("SELECT max(seq) FROM events"))
    if field := _EDITED_FOLDER.get(topic_of(request)):
        await hooks.folder_edited(tx, request.host_id, getattr(request, field, ""))
    return seq
