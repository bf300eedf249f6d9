"""What became of a prompt that was sent to steer.

A harness takes one at once, and gives it to the model only with its next call. If the turn ends before that, the prompt
was never read, and must not look as if it had been.
"""

from truss_api.states import UNFINISHED_TURN_STATES
from truss_api.v1 import item_pb2
from truss_api.v1.item_pb2 import Item
from truss_api.v1.turn_pb2 import TURN_STATE_CANCELLED, TURN_STATE_COMPLETED, TURN_STATE_JOINED, Turn
from truss_server.chat.items import rows as items
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.chat.turns.rows import TURNS, in_states, prompt_item_id
from truss_server.core.bodies import rows as bodies
from truss_server.core.store.transaction import Transaction

_UNREAD = "The turn ended before the agent read what you added. Send it again if you still want it"
_GAVE_A_RESULT = (item_pb2.ITEM_STATUS_COMPLETED, item_pb2.ITEM_STATUS_FAILED, item_pb2.ITEM_STATUS_DENIED)


async def settle(tx: Transaction, ended: Turn) -> None:
    """For each turn as it ends. A steer and the turn that it joined may end in either order."""
    if ended.steer and ended.state != TURN_STATE_JOINED:
        await _unmark(tx, ended, item_pb2.ITEM_STATUS_COMPLETED)
    work = await TURNS.get(tx, ended.joined_turn_id) if ended.joined_turn_id else ended
    if not work or work.state in UNFINISHED_TURN_STATES:
        return
    for steer in await in_states(tx, work.session_id, TURN_STATE_JOINED):
        if steer.joined_turn_id == work.id and not await _was_read(tx, steer, work):
            await _withdraw(tx, steer)


async def _was_read(tx: Transaction, steer: Turn, work: Turn) -> bool:
    """Whether the model answered a call that began after it joined. Every time here is by the node's clock.

    Where a harness does not report its calls, a tool's result shows that the next is about to begin.
    """
    sql = "SELECT data FROM items WHERE session_id = ? AND turn_id = ?"
    rows = (Item.FromString(row["data"]) for row in await tx.rows(sql, work.session_id, work.id))
    own = [item for item in rows if not item.parent_id]
    joined = steer.end_time.ToNanoseconds()
    denials = [item.end_time.ToNanoseconds() for item in own if item.status == item_pb2.ITEM_STATUS_DENIED]
    # An agent that finishes has read all that it took, unless it is one that stops at a denial.
    if work.state == TURN_STATE_COMPLETED and max(denials, default=0) < joined:
        return True
    if (await SESSIONS.find(tx, steer.session_id)).capabilities.calls:
        starts = [item.call.start_time for item in own if item.HasField("call")]
    else:
        starts = [item.end_time for item in own if item.HasField("tool_call") and item.status in _GAVE_A_RESULT]
    last_answer = max((item.create_time.ToNanoseconds() for item in own if _is_the_models(item)), default=0)
    return any(joined <= start.ToNanoseconds() <= last_answer for start in starts)


def _is_the_models(item: Item) -> bool:
    return item.WhichOneof("kind") in ("thought", "tool_call", "plan", "subagent") or (
        item.message.speaker == item_pb2.SPEAKER_AGENT
    )


async def _withdraw(tx: Transaction, steer: Turn) -> None:
    """It ends like a prompt that was taken out of the queue, but its words stay in the transcript."""
    words = await bodies.read_text(tx, steer.prompt)
    await items.add_notice(
        tx, steer.session_id, item_pb2.NOTICE_LEVEL_WARNING, f"{_UNREAD}\n{words}", steer.joined_turn_id
    )
    await _unmark(tx, steer, item_pb2.ITEM_STATUS_CANCELLED)
    steer.state, steer.joined_turn_id = TURN_STATE_CANCELLED, ""
    steer.ClearField("start_time")
    await TURNS.save(tx, steer)


async def _unmark(tx: Transaction, steer: Turn, status: item_pb2.ItemStatus.ValueType) -> None:
    (prompt,) = await items.assemble(tx, [await items.require_row(tx, steer.session_id, prompt_item_id(steer))])
    prompt.message.steered, prompt.status = False, status
    await items.put(tx, steer.session_id, prompt, tx.now)
