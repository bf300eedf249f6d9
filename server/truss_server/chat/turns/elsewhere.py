"""Turns that were taken in a harness's own terminal. Only a chat that was handed out is ever read for them."""

import asyncio
import contextlib
from functools import partial

from truss_api.v1.item_pb2 import Item
from truss_api.v1.session_pb2 import Session
from truss_api.v1.token_pb2 import Token
from truss_api.v1.turn_pb2 import (
    TURN_STATE_CANCELLED,
    TURN_STATE_FAILED,
    TURN_STATE_INTERRUPTED,
    TURN_STATE_RUNNING,
    Turn,
)
from truss_link.node_pb2 import Command, ImportHistory, StopHarness
from truss_server.chat.items import rows as items
from truss_server.chat.sessions.rows import SESSIONS, editing, find_session
from truss_server.chat.turns.record import THE_MODELS
from truss_server.chat.turns.rows import all_turns
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader, Transaction, transcript
from truss_server.fleet.harnesses.rows import HARNESSES
from truss_server.fleet.hosts import outbox
from truss_server.fleet.hosts.rows import HOSTS

_BROKEN_OFF = (TURN_STATE_CANCELLED, TURN_STATE_FAILED, TURN_STATE_INTERRUPTED)
_PROMPT_CHARACTERS = 2000
# A caller goes on after this long, and the turns come when they do.
_WAIT_SECONDS = 25


def may_have_more(session: Session) -> bool:
    able = session.capabilities
    return session.handed_out and bool(session.native_id) and able.native_terminal and able.history


async def handed_out(tx: Transaction, host_id: str, native_id: str) -> None:
    """An idle harness is stopped: it would go on from what it last saw, and some hold a lock on the chat."""
    for chat in await SESSIONS.select(tx, "host_id = ? AND native_id = ? AND native_id != ''", host_id, native_id):
        async with editing(tx, chat.id) as session:
            session.handed_out = True
            # The chat may last have run under a Truss that could not read its harness's chats.
            if harness := await HARNESSES.get(tx, f"{host_id}/{chat.harness}"):
                session.capabilities.history = harness.capabilities.history
        if chat.harness_running:
            await outbox.post(tx, chat, Command(stop_harness=StopHarness(if_idle=True)))


async def look(tx: Transaction, session_id: str) -> None:
    """Has its host look for them, unless the chat is busy. Its queue waits until ImportEnded."""
    async with editing(tx, session_id) as session:
        busy = session.active_turn_id or session.importing or session.catching_up or session.rewinding
        if busy or not may_have_more(session):
            return
        session.catching_up = True
    await request_history(tx, session)


async def request_history(tx: Transaction, session: Session) -> None:
    """All of it, or with `catching_up` the rest. Where that begins is filled in as the command leaves."""
    await outbox.post(tx, session, Command(import_history=ImportHistory()))


async def catch_up(database: Database, prefix: str, caller: Token) -> Session:
    """Looks, if its host is online, and returns the session once that is done."""
    async with database.read() as db:
        session = await find_session(db, prefix, caller)
        if not may_have_more(session) or not (await HOSTS.find(db, session.host_id)).online:
            return session
    await database.write(lambda tx: look(tx, session.id))
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_WAIT_SECONDS):
            await database.until(transcript(session.id), partial(_has_caught_up, session.id))
    async with database.read() as db:
        return await SESSIONS.find(db, session.id)


async def terminal_ended(tx: Transaction, session_id: str) -> None:
    """One that was opened for a chat may have run its harness."""
    if await SESSIONS.get(tx, session_id):
        await look(tx, session_id)


async def since(db: Reader, session_id: str) -> ImportHistory.Since:
    """A turn that got no answer does not count: it may have failed because the chat was open in the terminal."""
    started = [turn for turn in await all_turns(db, session_id) if turn.HasField("start_time")]
    answers, _ = await items.listing(session_id, descending=True, where=THE_MODELS).after(db, None, 1)
    answer = items.brief_item(answers[0]) if answers else Item()
    taken = [turn for turn in started if turn.state not in _BROKEN_OFF or turn.id == answer.turn_id]
    found = ImportHistory.Since()
    found.time.FromNanoseconds(max((_last_at_work(turn, answer) for turn in taken), default=0))
    for turn in started:
        is_later = turn.end_time.ToNanoseconds() > found.time.ToNanoseconds()
        if is_later and turn.state in _BROKEN_OFF and turn.id != answer.turn_id:
            found.unanswered.add(start=turn.start_time, end=turn.end_time)
    if taken:
        found.turn_id = taken[-1].id
    if prompts := [turn.prompt.text[:_PROMPT_CHARACTERS] for turn in taken if turn.prompt.text]:
        found.prompt = prompts[-1]
        found.prompt_count = prompts.count(found.prompt)
    return found


async def _has_caught_up(session_id: str, db: Reader) -> bool:
    return not (await SESSIONS.find(db, session_id)).catching_up


def _last_at_work(turn: Turn, last_answer: Item) -> int:
    """An interrupted turn ends when its node is back, and the person may have gone on in the terminal meanwhile."""
    if turn.state == TURN_STATE_RUNNING:  # it was being read
        return turn.start_time.ToNanoseconds() - 1
    if turn.state == TURN_STATE_INTERRUPTED:
        return last_answer.create_time.ToNanoseconds()
    return turn.end_time.ToNanoseconds()
