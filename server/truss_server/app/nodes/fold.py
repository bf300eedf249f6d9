"""What each of a node's events does to the hub's state."""

import itertools
import json
from collections.abc import Sequence
from datetime import UTC, datetime

from truss_api.credentials import new_id
from truss_api.states import OPEN_ITEM_STATUSES
from truss_api.v1 import token_pb2
from truss_api.v1.host_pb2 import Host
from truss_api.v1.item_pb2 import Item
from truss_api.v1.node_pb2 import SessionFacts
from truss_link.node_pb2 import Event
from truss_server.chat.approvals import rules as approvals
from truss_server.chat.calls import exchanges
from truss_server.chat.items import rows as items
from truss_server.chat.items import text as texts
from truss_server.chat.lifecycle import rules as lifecycle
from truss_server.chat.practices.rows import record_briefing
from truss_server.chat.rewinds import jobs as rewinds
from truss_server.chat.sandbox import terms
from truss_server.chat.sessions.rows import editing, show_activity
from truss_server.chat.turns import elsewhere, marks
from truss_server.chat.turns import rules as turns
from truss_server.core.auth import tokens
from truss_server.core.bodies import rows as bodies
from truss_server.core.names import one_line
from truss_server.core.store.transaction import Transaction
from truss_server.extras.cost import given_prices, ledger, limiting, totals
from truss_server.fleet.hosts import outbox
from truss_server.work import host_events
from truss_server.work.pulls.news import take_news

ACTIVITY_SECONDS = 5
_UNLOGGED = ("text", "handed_out", "body_piece", "exchange_piece", "job_report", "pull_news", "turn_mark")
_OF_THE_HOST = ("node_started", "command_received", "handed_out", "job_report", "pull_news")


async def fold(tx: Transaction, host: Host, events: Sequence[Event]) -> None:
    """Drops events for a session that is gone, or that is another host's."""
    rows = await tx.rows(
        "SELECT id, activity_time, host_id FROM sessions WHERE id IN (SELECT value FROM json_each(?))",
        json.dumps(list({event.session_id for event in events})),
    )
    activity = {row["id"]: row["activity_time"] for row in rows if row["host_id"] == host.id}
    events = [event for event in events if event.session_id in activity or event.WhichOneof("kind") in _OF_THE_HOST]

    changed = set()
    for appending, run in itertools.groupby(events, _is_append):
        if appending:
            await texts.append(tx, [texts.Append(e.session_id, e.text.item_id, e.text.text) for e in run])
            continue
        for event in run:
            session_id = event.session_id if event.session_id in activity else None
            if event.WhichOneof("kind") not in _UNLOGGED:
                await log_event(tx, host, session_id, event)
                changed.add(session_id)
            await _apply(tx, host, event)

    for session_id in filter(None, changed):
        await texts.settle(tx, session_id)
    for session_id in {event.session_id for event in events if event.WhichOneof("kind") in ("text", "item")}:
        if tx.now.timestamp() - activity[session_id] >= ACTIVITY_SECONDS:
            async with editing(tx, session_id) as session:
                if session.harness_running:  # rather than an import, which keeps its own time
                    session.activity_time.FromDatetime(tx.now)


async def log_event(tx: Transaction, host: Host, session_id: str | None, event: Event) -> None:
    # The command that starts a turn has the turn's id.
    turn_id = event.turn_started.turn_id or event.turn_ended.turn_id or event.command_received.command_id
    await tx.log(host.name, session_id, event, turn_id=turn_id, item_id=event.item.id)


def _is_append(event: Event) -> bool:
    return bool(event.text.text) and not event.text.replace


async def _apply(tx: Transaction, host: Host, event: Event) -> None:
    session_id = event.session_id
    time = event.time.ToDatetime(UTC) if event.HasField("time") else tx.now
    match event.WhichOneof("kind"):
        case "item":
            await _put_item(tx, session_id, event.item, time)
        case "text" if event.text.replace:
            await items.replace_text(tx, session_id, event.text.item_id, event.text.text)
        case "body_piece":
            piece = event.body_piece
            await bodies.put_piece(tx, session_id, piece.digest, piece.offset, piece.data)
        case "exchange_piece":
            await exchanges.put_piece(tx, session_id, event.exchange_piece)
        case "facts":
            await _record_facts(tx, session_id, event.facts, time)
        case "command_received":
            command = await outbox.take_received(tx, host.id, event.command_received.command_id)
            if command and command.HasField("start_turn"):
                await turns.received(tx, command.start_turn.turn_id, time)
        case "turn_started":
            await turns.adopt(tx, session_id, event.turn_started, time)
        case "turn_ended":
            await limiting.turn_ending(tx, session_id, event.turn_ended)
            await turns.ended(tx, session_id, event.turn_ended, time)
        case "turn_mark":
            await marks.record(tx, session_id, event.turn_mark)
        case "approval_opened":
            await approvals.opened(tx, session_id, event.approval_opened, time)
        case "approval_ended":
            await approvals.ended(tx, session_id, event.approval_ended)
        case "harness_started":
            await totals.process_started(tx, session_id)
            await _admit_agent(tx, host, session_id, event.harness_started.token_hash)
        case "harness_stopped":
            await lifecycle.harness_stopped(tx, session_id, time)
        case "handed_out":
            await elsewhere.handed_out(tx, host.id, event.handed_out.native_id)
        case "import_ended":
            await lifecycle.import_ended(tx, session_id)
        case "rewind_ended":
            await rewinds.ended(tx, session_id, event.rewind_ended)
        case "node_started":
            await lifecycle.node_restarted(tx, host, time)
            await rewinds.node_restarted(tx, host.id)
            await host_events.node_restarted(tx, host.id)
        case "job_report":
            await host_events.job_reported(tx, host.id, event.job_report)
        case "pull_news":
            await take_news(tx, host.id, event.pull_news)


async def _put_item(tx: Transaction, session_id: str, item: Item, time: datetime) -> None:
    if item.HasField("approval"):
        raise ValueError("an approval's item is the hub's to write")
    if item.HasField("call"):
        item.call.id = item.id
        await given_prices.apply(tx, item.call)
    await items.put(tx, session_id, item, time)
    if item.HasField("call") and item.status not in OPEN_ITEM_STATUSES:
        await ledger.record_call(tx, session_id, item.call, time)
    if item.HasField("tool_call") and not item.parent_id:
        await _show_running_tool(tx, session_id, item, time)


async def _show_running_tool(tx: Transaction, session_id: str, item: Item, time: datetime) -> None:
    title = item.tool_call.command.text or item.tool_call.title
    async with editing(tx, session_id) as session:
        if item.status not in OPEN_ITEM_STATUSES:
            show_activity(session, "")
        elif session.activity != one_line(title):
            show_activity(session, title, time)


async def _record_facts(tx: Transaction, session_id: str, facts: SessionFacts, time: datetime) -> None:
    async with editing(tx, session_id) as session:
        if facts.HasField("native_id"):
            session.native_id = facts.native_id
        if facts.HasField("settings"):
            session.ClearField("settings")
            session.settings.extend(facts.settings.settings)
        if facts.HasField("commands"):
            session.ClearField("commands")
            session.commands.extend(facts.commands.commands)
        if facts.HasField("capabilities"):
            session.capabilities.CopyFrom(facts.capabilities)
        if facts.HasField("context"):
            session.context.CopyFrom(facts.context)
        terms.record_facts(session, facts)
    await ledger.record_totals(tx, session, facts, time)
    if facts.HasField("briefing"):
        await record_briefing(tx, session_id, facts.briefing, time)
    for quota in facts.quotas:
        await ledger.record_quota(tx, session, quota, time)


async def _admit_agent(tx: Transaction, host: Host, session_id: str, token_hash: str) -> None:
    await tokens.revoke_agents(tx, session_id)
    async with editing(tx, session_id) as session:
        session.harness_running = True
    name = f"{session.harness} in session {session_id[:8]}"
    role = token_pb2.ROLE_MANAGER if session.manager else token_pb2.ROLE_AGENT
    if session.HasField("reviewing"):
        role = token_pb2.ROLE_REVIEWER
    token = token_pb2.Token(id=new_id(), name=name, role=role, host_id=host.id, session_id=session_id)
    await tokens.register(tx, token, token_hash)
