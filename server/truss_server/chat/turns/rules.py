"""A turn goes queued, sent, running, ended. The hub sends one at a time, except to steer."""

from collections.abc import Sequence
from datetime import UTC, datetime

from truss_api import limits
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.states import UNFINISHED_TURN_STATES
from truss_api.v1 import item_pb2, session_pb2
from truss_api.v1.common_pb2 import Attachment
from truss_api.v1.session_pb2 import Session
from truss_api.v1.turn_pb2 import (
    TURN_STATE_CANCELLED,
    TURN_STATE_FAILED,
    TURN_STATE_JOINED,
    TURN_STATE_QUEUED,
    TURN_STATE_RUNNING,
    TURN_STATE_SENT,
    Turn,
)
from truss_link import node_pb2
from truss_server.chat import hooks
from truss_server.chat.items import rows as items
from truss_server.chat.sessions.rows import editing, refresh
from truss_server.chat.turns import elsewhere, handoff, steers
from truss_server.chat.turns.rows import TURNS, in_states, next_number, prompt_item_id
from truss_server.core.bodies import rows as bodies
from truss_server.core.names import one_line
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts import outbox

TITLE_LENGTH = 60


async def enqueue(
    tx: Transaction, session_id: str, text: str, attachments: Sequence[Attachment], *, first: bool = False
) -> Turn:
    """`first` puts it ahead of the queue. Call `advance` or `steer` next."""
    await hooks.check_prompt(tx, session_id)
    gone = "SELECT name FROM hosts WHERE removed AND id = (SELECT host_id FROM sessions WHERE id = ?)"
    if host := await tx.value(gone, session_id):
        raise TrussError(Reason.HOST_REMOVED, f"This chat's host, {host}, was removed. It can be read and exported.")
    turn = Turn(
        id=new_id(),
        session_id=session_id,
        number=await next_number(tx, session_id),
        state=TURN_STATE_QUEUED,
        attachments=attachments,
    )
    turn.create_time.FromDatetime(tx.now)
    if first:
        await _go_before_queue(tx, turn)
    await reword(tx, turn, text)
    async with editing(tx, session_id) as session:
        session.state = session_pb2.SESSION_STATE_WORKING
        session.archived = False
        session.unread = False
        session.title = session.title or title_from(text) or title_from(attachments[0].name)
        session.activity_time.FromDatetime(tx.now)
    return turn


def title_from(prompt: str) -> str:
    return one_line(prompt.strip().partition("\n")[0], TITLE_LENGTH)


async def reword(tx: Transaction, turn: Turn, text: str) -> None:
    limits.check_size("The prompt", len(text.encode()), limits.PROMPT)
    if not text.strip() and not turn.attachments:
        raise TrussError(Reason.INVALID, "The prompt is empty.")
    turn.prompt.CopyFrom(await bodies.put_text(tx, turn.session_id, text))
    await TURNS.save(tx, turn)


async def advance(tx: Transaction, session_id: str, *, caught_up: bool = False) -> None:
    """Sends the next prompt unless a turn, an edit, its worktree or a spent budget holds it.

    Turns that were taken elsewhere come first, unless they have just been looked for.
    """
    session = await refresh(tx, session_id)
    if session.catching_up or session.rewinding:
        return
    if not session.queued_turns or session.active_turn_id or session.importing:
        return
    if session.worktree_id and not await hooks.takes_prompts(tx, session.worktree_id):
        return
    reason = await hooks.spent_budget(tx, session)
    if reason and not session.held_by:
        advice = "Raise or remove the budget in the Cost panel or with `trussctl budget`, and it is sent."
        await items.add_notice(tx, session_id, item_pb2.NOTICE_LEVEL_WARNING, f"The prompt waits. {reason}\n{advice}")
    if reason != session.held_by:
        async with editing(tx, session_id) as session:
            session.held_by = reason
    first = (await in_states(tx, session_id, TURN_STATE_QUEUED))[0]
    if reason or first.HasField("hold_end_time"):
        return
    if elsewhere.may_have_more(session) and not caught_up:
        await elsewhere.look(tx, session_id)
    else:
        await _send(tx, session, first)


async def steer(tx: Transaction, turn: Turn) -> None:
    """Sends a queued prompt into the turn at work, if there is one."""
    session = await refresh(tx, turn.session_id)
    if not session.active_turn_id or session.importing or session.rewinding:
        await advance(tx, session.id)
    elif session.capabilities.steer:
        turn.steer = True
        await _go_before_queue(tx, turn)
        await _send(tx, session, turn)
    else:
        raise TrussError(
            Reason.UNSUPPORTED, f"{session.harness} cannot be steered. Queue the prompt, or stop the turn."
        )


async def cancel(tx: Transaction, session: Session, turn: Turn) -> None:
    if turn.state == TURN_STATE_QUEUED:
        turn.state = TURN_STATE_CANCELLED
        turn.end_time.FromDatetime(tx.now)
        await TURNS.save(tx, turn)
        await refresh(tx, session.id)
    elif turn.state == TURN_STATE_SENT and await outbox.withdraw(tx, turn.id):
        await ended(tx, session.id, node_pb2.TurnEnded(turn_id=turn.id, state=TURN_STATE_CANCELLED), tx.now)
    elif turn.state in UNFINISHED_TURN_STATES and not turn.cancelling:
        turn.cancelling = True
        await TURNS.save(tx, turn)
        await outbox.post(tx, session, node_pb2.Command(stop_turn=node_pb2.StopTurn(turn_id=turn.id)))


async def cancel_all(tx: Transaction, session: Session) -> None:
    # The queue first, so that none of it is sent when another turn ends.
    for states in ((TURN_STATE_QUEUED,), (TURN_STATE_SENT, TURN_STATE_RUNNING)):
        for turn in await in_states(tx, session.id, *states):
            await cancel(tx, session, turn)


async def fail_queue(tx: Transaction, session_id: str, why: str) -> None:
    """For prompts that cannot be sent. Each stays in the transcript, where it can be sent again."""
    for turn in await in_states(tx, session_id, TURN_STATE_QUEUED):
        await _show_prompt(tx, turn)
        await ended(tx, session_id, node_pb2.TurnEnded(turn_id=turn.id, state=TURN_STATE_FAILED, error=why), tx.now)


async def note_unsent(tx: Transaction, turn: Turn, why: str) -> None:
    """A queued prompt has no item yet, so it would show nowhere."""
    attached = [f"Attached: {attachment.name}" for attachment in turn.attachments]
    lines = [f"This prompt was not sent, since {why}", await bodies.read_text(tx, turn.prompt), *attached]
    await items.add_notice(tx, turn.session_id, item_pb2.NOTICE_LEVEL_WARNING, "\n".join(filter(None, lines)))


async def received(tx: Transaction, turn_id: str, time: datetime) -> None:
    turn = await TURNS.find(tx, turn_id)
    if turn.state == TURN_STATE_SENT:
        turn.state = TURN_STATE_RUNNING
        turn.start_time.FromDatetime(time)
        await TURNS.save(tx, turn)


async def adopt(tx: Transaction, session_id: str, started: node_pb2.TurnStarted, time: datetime) -> None:
    """Records a turn that the hub did not send."""
    async with editing(tx, session_id) as session:
        session.importing |= started.elsewhere and session.catching_up
        session.title = session.title or title_from(started.prompt.text)
        if started.elsewhere:
            session.activity_time.FromDatetime(max(time, session.activity_time.ToDatetime(UTC)))
    if known := await TURNS.get(tx, started.turn_id):
        if started.elsewhere and not known.rewind_id:  # it had not ended when it was last read
            known.state = TURN_STATE_RUNNING
            await TURNS.save(tx, known)
        return
    turn = Turn(id=started.turn_id, session_id=session_id, state=TURN_STATE_RUNNING, prompt=started.prompt)
    turn.elsewhere = started.elsewhere
    turn.create_time.FromDatetime(time)
    turn.start_time.FromDatetime(time)
    turn.number = await next_number(tx, session_id)
    await _go_before_queue(tx, turn)
    await TURNS.save(tx, turn)
    await refresh(tx, session_id)


async def ended(tx: Transaction, session_id: str, end: node_pb2.TurnEnded, time: datetime) -> None:
    turn = await TURNS.find(tx, end.turn_id, "session_id = ?", session_id)
    if turn.state not in UNFINISHED_TURN_STATES:
        return
    # The notice goes first, so that a client that stops at the turn's end has seen it.
    if end.error:
        level = item_pb2.NOTICE_LEVEL_ERROR if end.state == TURN_STATE_FAILED else item_pb2.NOTICE_LEVEL_WARNING
        await items.add_notice(tx, session_id, level, end.error, turn.id)
    turn.state = end.state
    turn.error = end.error
    turn.joined_turn_id = end.joined_turn_id
    turn.cancelling = False
    turn.failure = end.failure
    turn.end_time.FromDatetime(time)
    await TURNS.save(tx, turn)
    await steers.settle(tx, turn)
    async with editing(tx, session_id) as session:
        if end.state != TURN_STATE_JOINED:
            session.last_turn_state = end.state
        if not session.importing:
            session.activity_time.FromDatetime(tx.now)
            session.unread = end.state not in (TURN_STATE_JOINED, TURN_STATE_CANCELLED)
    await advance(tx, session_id)


async def _go_before_queue(tx: Transaction, turn: Turn) -> None:
    """Gives a turn the queue's first number, so that numbers go in the order that prompts do. Save it next."""
    queue = await in_states(tx, turn.session_id, TURN_STATE_QUEUED)
    await tx.execute("UPDATE turns SET number = 0 WHERE id = ?", turn.id)
    for queued in reversed([each for each in queue if each.number < turn.number]):
        queued.number, turn.number = turn.number, queued.number
        await TURNS.save(tx, queued)


async def _show_prompt(tx: Transaction, turn: Turn) -> str:
    """Puts it in the transcript, and returns its text."""
    text = await bodies.read_text(tx, turn.prompt)
    message = item_pb2.ChatMessage(speaker=item_pb2.SPEAKER_USER, attachments=turn.attachments, steered=turn.steer)
    item = item_pb2.Item(
        id=prompt_item_id(turn), turn_id=turn.id, status=item_pb2.ITEM_STATUS_COMPLETED, message=message
    )
    await items.put(tx, turn.session_id, item, tx.now, text)
    return text


async def _send(tx: Transaction, session: Session, turn: Turn) -> None:
    start = node_pb2.StartTurn(turn_id=turn.id, attachments=turn.attachments, steer=turn.steer)
    if not turn.steer:
        carried = await handoff.due(tx, session)
        start.handoff = carried.text
        start.handoff_window = carried.window
        start.handoff_attachments.extend(carried.attachments)
        start.asides.extend(await handoff.asides_due(tx, session.id))
    start.text = await _show_prompt(tx, turn)
    turn.state = TURN_STATE_SENT
    await TURNS.save(tx, turn)
    await outbox.post(tx, session, node_pb2.Command(id=turn.id, start_turn=start))
    await refresh(tx, session.id)
