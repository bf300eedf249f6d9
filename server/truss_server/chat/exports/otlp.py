"""A session as OpenTelemetry traces, by the GenAI conventions: a trace a turn, with spans for its work."""

import asyncio
import importlib
from collections.abc import AsyncIterator

from truss_api.v1.session_pb2 import Session
from truss_server.chat.items.rows import brief_item
from truss_server.chat.turns.rows import all_turns
from truss_server.core.store.database import Database


async def as_otlp(database: Database, session: Session) -> AsyncIterator[str]:
    async with database.read() as db:
        turns = await all_turns(db, session.id)
        work = "rewind_id = '' AND kind IN ('call', 'tool_call', 'subagent')"
        rows = await db.rows(f"SELECT * FROM items WHERE session_id = ? AND {work} ORDER BY position", session.id)
    spans = await asyncio.to_thread(
        importlib.import_module, "truss_server.chat.exports.spans"
    )  # the SDK is slow to load
    yield await asyncio.to_thread(spans.encode, session, turns, list(map(brief_item, rows)), db.now)
