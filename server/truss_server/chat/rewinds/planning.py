"""What a rewind or a return would set aside, and what it asks of the chat's host."""

from dataclasses import dataclass, field

from truss_api.errors import Reason, TrussError
from truss_api.states import UNFINISHED_TURN_STATES
from truss_api.v1.rewind_pb2 import Rewind, RewindFiles, RewindPoint
from truss_api.v1.session_pb2 import Session
from truss_api.v1.turn_pb2 import TURN_STATE_QUEUED, Turn
from truss_link.rewinding_pb2 import Undoing
from truss_server.chat import hooks
from truss_server.chat.rewinds import lines
from truss_server.chat.sessions.children import open_below
from truss_server.chat.sessions.rewinds import REWINDS
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.chat.turns.rows import TURNS, all_turns
from truss_server.core.store.transaction import Reader


@dataclass
class Plan:
    session: Session
    kept: list[Turn]
    leaving: list[Turn]
    # For a rewind: the turn that was named, which is the first to leave or a steer that joined it.
    point: Turn | None = None
    # For a return.
    rewind: Rewind | None = None
    # Sentences, as in Rewind.
    remarks: list[str] = field(default_factory=list)


async def to_rewind(db: Reader, session: Session, point: RewindPoint) -> Plan:
    turns = await all_turns(db, session.id)
    turn = await _find_point(db, session, turns, point)
    first = next((each for each in turns if each.id == turn.joined_turn_id), turn)
    plan = Plan(session, *lines.split(turns, first.number), point=turn)
    if first.id != turn.id:
        plan.remarks.append(f"That prompt was added to turn {first.number}, so the chat goes back to before that one.")
    children = await open_below(db, session.id) if session.manager else []
    if any(child.create_time.ToNanoseconds() > first.create_time.ToNanoseconds() for child in children):
        plan.remarks.append("The chats that it has started since stay open.")
    return plan


async def to_return(db: Reader, prefix: str) -> Plan:
    rewind = await REWINDS.find(db, prefix)
    if rewind.returned:
        raise TrussError(Reason.CHANGED_MEANWHILE, "Those turns are back in the chat already.")
    number, _ = await lines.way_to(db, rewind)
    session = await SESSIONS.find(db, rewind.session_id)
    return Plan(session, *lines.split(await all_turns(db, session.id), number), rewind=rewind)


async def require_possible(db: Reader, session: Session) -> None:
    if session.rewinding:
        raise TrussError(Reason.BUSY, "This chat is being rewound already. Wait for that.")
    if session.importing or session.catching_up:
        raise TrussError(Reason.BUSY, "This chat's history is still arriving. Wait for that.")
    await hooks.check_prompt(db, session.id)
    await hooks.check_rewind(db, session.worktree_id)


async def undoing_for(db: Reader, plan: Plan, files: RewindFiles) -> Undoing:
    session = plan.session
    sql = "SELECT DISTINCT turn_id FROM items WHERE session_id = ? AND kind IN ('tool_call', 'subagent', 'checkpoint')"
    used_tools = {turn_id for (turn_id,) in await db.rows(sql, session.id)}
    return Undoing(
        session_id=session.id,
        folder=session.folder,
        checkpoint_ids=[plan.rewind.id] if plan.rewind else [turn.id for turn in plan.leaving],
        ran={turn.id: turn.number for turn in plan.leaving if turn.id in used_tools},
        returning=bool(plan.rewind),
        files=files,
        pushed=await hooks.pushed_commits(db, session.worktree_id),
    )


async def _find_point(db: Reader, session: Session, turns: list[Turn], point: RewindPoint) -> Turn:
    if point.turn_id:
        turn = await TURNS.find(db, point.turn_id, "session_id = ?", session.id)
    elif not (found := [turn for turn in turns if turn.number == point.number]):
        last = f"its last is {turns[-1].number}" if turns else "it has none yet"
        raise TrussError(Reason.INVALID, f"This chat has no turn {point.number}; {last}.")
    else:
        (turn,) = found
    if turn.rewind_id:
        raise TrussError(Reason.CHANGED_MEANWHILE, "That turn has been rewound meanwhile. Look at the chat again.")
    if turn.state == TURN_STATE_QUEUED:
        raise TrussError(Reason.INVALID, f"Turn {turn.number} is still in the queue. Edit it or remove it there.")
    if any(each.state in UNFINISHED_TURN_STATES for each in lines.split(turns, turn.number)[0]):
        raise TrussError(Reason.BUSY, "An earlier turn has not ended. Wait for it, or rewind to before that one.")
    return turn
