"""Following the hub's changes, with no gap and no repeat, across cuts and restarts."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass

from grpc import aio

from truss_api.channel import HEARTBEAT_SECONDS
from truss_api.errors import Reason, TrussError
from truss_api.v1.common_pb2 import Cursor
from truss_api.v1.host_pb2 import Host
from truss_api.v1.item_pb2 import GetItemRequest, Item, ListItemsRequest, ListItemsResponse, ReadItemTextRequest
from truss_api.v1.turn_pb2 import ListTurnsRequest
from truss_api.v1.watch_pb2 import TOPIC_HOSTS, TOPIC_TRANSCRIPT, Change, Interest, Topic, WatchRequest, WatchResponse
from truss_clients.client import RETRY_SECONDS, Client
from truss_clients.queries import get_session
from truss_clients.transcript import Entry, Transcript

SILENCE_SECONDS = 3 * HEARTBEAT_SECONDS


async def watch(client: Client, interests: Sequence[Interest]) -> AsyncGenerator[WatchResponse, None]:
    """Goes on from the latest cursors whenever the stream ends or falls silent. Only a refusal to resume raises."""
    request = WatchRequest(interests=interests)

    async def connect() -> tuple[aio.UnaryStreamCall[WatchRequest, WatchResponse], object]:
        stream = client.watches.Watch(request, metadata=client.metadata)
        return stream, await stream.read()

    while True:
        stream, response = await client.retrying(connect)
        try:
            while isinstance(response, WatchResponse):
                for update in response.updates:
                    request.interests[update.interest].cursor.CopyFrom(update.cursor)
                yield response
                response = None
                with suppress(aio.AioRpcError, TimeoutError):
                    async with asyncio.timeout(SILENCE_SECONDS):
                        response = await stream.read()
        finally:
            stream.cancel()
        await asyncio.sleep(RETRY_SECONDS)


async def current_rows(client: Client, topic: Topic.ValueType) -> list[Change]:
    """All of a topic's rows as they are now."""
    changes: list[Change] = []
    async with aclosing(watch(client, [Interest(topic=topic)])) as responses:
        async for response in responses:
            changes += [each for update in response.updates for each in update.changes if not each.HasField("deletion")]
            if any(update.current for update in response.updates):
                break
    return changes


async def open_at_end(client: Client, session_id: str, items: int) -> tuple[Transcript, ListItemsResponse]:
    """With a session's last items and its unfinished turns. Follow it from the page's cursor."""
    page = await client.call(
        client.items.ListItems, ListItemsRequest(session_id=session_id, page_size=items, from_end=True)
    )
    transcript = Transcript(await get_session(client, session_id))
    turns = ListTurnsRequest(session_id=session_id, unfinished=True)
    transcript.turns = {turn.id: turn for turn in await client.rows(client.turns.ListTurns, turns, lambda p: p.turns)}
    for item in page.items:
        transcript.put(item)
    return transcript, page


@dataclass(frozen=True)
class News:
    # In transcript order.
    changed: Sequence[Entry]
    # The session's host, if it was asked for.
    host: Host | None
    # All that the hub says needs a person now.
    problems: Sequence[str]
    # What has been rewound.
    dropped: Sequence[Item] = ()


async def follow(
    client: Client,
    transcript: Transcript,
    cursor: Cursor | None = None,
    *,
    needs_whole_text: Callable[[Item], bool] = lambda _: True,
    with_host: bool = False,
) -> AsyncGenerator[News, None]:
    """Keeps `transcript` up to date from `cursor`, and yields whenever it holds a state that the hub was in.

    Raises NOT_FOUND once the session is deleted.
    """
    interests = [Interest(topic=TOPIC_TRANSCRIPT, session_id=transcript.session.id, cursor=cursor)]
    if with_host:
        interests.append(Interest(topic=TOPIC_HOSTS))
    host = None
    current = False
    async with aclosing(watch(client, interests)) as responses:
        async for response in responses:
            for update in response.updates:
                if interests[update.interest].topic == TOPIC_TRANSCRIPT:
                    transcript.apply(update)
                    current = update.current
                else:
                    rows = (change.host for change in reversed(update.changes))
                    host = next((row for row in rows if row.id == transcript.session.host_id), host)
            if transcript.deleted:
                raise TrussError(Reason.NOT_FOUND, f"Session {transcript.session.id} was deleted.")
            if current:
                changed = await complete(client, transcript, needs_whole_text)
                yield News(changed, host, response.problems, transcript.take_dropped())


async def complete(client: Client, transcript: Transcript, needs_whole_text: Callable[[Item], bool]) -> list[Entry]:
    """The changed entries, once what the stream did not carry has been fetched."""
    session_id = transcript.session.id
    changed: dict[str, Entry] = {}
    while True:
        for item_id in list(transcript.stale):
            found = await client.call(client.items.GetItem, GetItemRequest(session_id=session_id, item_id=item_id))
            transcript.put(found.item)
        for entry in transcript.take_changed():
            changed[entry.item.id] = entry
            if entry.is_whole or not needs_whole_text(entry.item):
                continue
            request = ReadItemTextRequest(session_id=session_id, item_id=entry.item.id, offset=len(entry.data))
            pieces = await client.pieces(client.items.ReadItemText, request)
            if pieces[0].text_epoch == entry.item.text_epoch:
                entry.extend(request.offset, b"".join(piece.data for piece in pieces))
            else:
                transcript.stale.add(entry.item.id)
        if not transcript.stale:
            held = (entry for entry in changed.values() if entry.item.id in transcript.entries)
            return sorted(held, key=lambda entry: entry.item.position)
