"""A new session that goes on from another, on the same harness or any other."""

from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.states import UNFINISHED_TURN_STATES
from truss_api.v1.harness_pb2 import Harness
from truss_api.v1.session_pb2 import ForkSessionResponse, Session
from truss_api.v1.turn_pb2 import Turn
from truss_server.chat.items import text as texts
from truss_server.chat.lifecycle import rules as lifecycle
from truss_server.chat.turns import handoff
from truss_server.chat.turns.rows import TURNS, all_turns, last_held_number
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.projects.levels import require_level


async def fork(tx: Transaction, source: Session, harness: Harness, at_turn: int, model: str) -> ForkSessionResponse:
    kept = await _turns_to_keep(tx, source, at_turn)
    await require_level(tx, source.host_id, source.project_id, source.chosen_sandbox)
    same_harness = harness.name == source.harness
    draft = Session(
        title=source.title,
        folder=source.folder,
        project_id=source.project_id,
        task_id=source.task_id,
        worktree_id=source.worktree_id,
        approval_mode=source.approval_mode,
        chosen_sandbox=source.chosen_sandbox,
        forked_from=source.id,
        issues=source.issues,
        tap=source.tap and harness.tappable,
        last_turn_state=kept[-1].state,
        settings=source.settings if same_harness else [],
    )
    session = await lifecycle.create(tx, draft, harness, model or (source.model if same_harness else ""))
    await _copy_transcript(tx, source, session, kept)

    # A harness copies its whole conversation, so it can serve only a fork at the very end.
    at_end = kept[-1].number >= await last_held_number(tx, source.id) and not source.active_turn_id
    native = same_harness and harness.capabilities.fork and bool(source.native_id) and at_end
    if native:
        await tx.execute(
            "INSERT INTO native_forks (session_id, native_id, source_turn) VALUES (?, ?, ?)",
            *(session.id, source.native_id, await last_held_number(tx, source.id)),
        )
    else:
        await handoff.write(tx, session.id)
    return ForkSessionResponse(session=session, native=native)


async def _turns_to_keep(tx: Transaction, source: Session, at_turn: int) -> list[Turn]:
    turns = await all_turns(tx, source.id)
    finished = [turn for turn in turns if turn.state not in UNFINISHED_TURN_STATES]
    if source.importing or not finished:
        raise TrussError(Reason.INVALID, "There is nothing to fork until a turn of this session has ended.")
    if at_turn and at_turn not in (turn.number for turn in finished):
        raise TrussError(
            Reason.INVALID, f"This session has no finished turn {at_turn}; its last is {finished[-1].number}."
        )
    last = at_turn or finished[-1].number
    ids = {turn.id for turn in finished if turn.number <= last}
    return [turn for turn in finished if turn.id in ids or turn.joined_turn_id in ids]


async def _copy_transcript(tx: Transaction, source: Session, session: Session, kept: list[Turn]) -> None:
    """Calls, approvals and checkpoints stay behind: they are the source's spending, decisions and snapshots."""
    await texts.settle(tx, source.id)
    await tx.execute(
        "INSERT INTO body_uses SELECT ?, digest FROM body_uses WHERE session_id = ?", session.id, source.id
    )
    new_ids = {turn.id: new_id() for turn in kept}
    for turn in kept:
        turn.id, turn.session_id = new_ids[turn.id], session.id
        turn.joined_turn_id = new_ids.get(turn.joined_turn_id, "")
        await TURNS.save(tx, turn)
    rows = await tx.rows(
        "SELECT seq, turn_id FROM items WHERE session_id = ? AND NOT open AND rewind_id = '' "
        "AND kind NOT IN ('call', 'approval', 'checkpoint') ORDER BY position",
        source.id,
    )
    copied = [row for row in rows if row["turn_id"] in new_ids]
    await tx.execute_many(
        """
        INSERT INTO items (session_id, position, turn_id, revision, id, kind, open,
                           text_size, settled_size, text_digest, text_head, data)
        SELECT ?, ?, ?, ?, id, kind, 0, text_size, settled_size, text_digest, text_head, data FROM items WHERE seq = ?
        """,
        [
            (session.id, position, new_ids[row["turn_id"]], tx.next_revision(), row["seq"])
            for position, row in enumerate(copied, 1)
        ],
    )
