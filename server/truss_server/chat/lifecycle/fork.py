"""A new session that goes on from another, on the same harness or any other."""

import itertools
import re
from dataclasses import dataclass

from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.states import UNFINISHED_TURN_STATES
from truss_api.v1.harness_pb2 import Harness
from truss_api.v1.item_pb2 import NOTICE_LEVEL_WARNING
from truss_api.v1.session_pb2 import ForkSessionRequest, ForkSessionResponse, Session
from truss_api.v1.turn_pb2 import Turn
from truss_link.host_work_pb2 import FindSnapshotRequest
from truss_link.job_pb2 import Job
from truss_server.chat.lifecycle import rules as lifecycle
from truss_server.chat.lifecycle.copying import copy_transcript
from truss_server.chat.lifecycle.places import Place, Places
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.chat.turns import folder_news, handoff, marks, tickets
from truss_server.chat.turns.rows import TURNS, all_turns, last_held_number
from truss_server.core.names import NAME_LENGTH, one_line
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.projects.levels import require_level

_FORK_ENDING = re.compile(r" \(fork(?: \d+)?\)$")
# What keeps a fork from having a worktree, and would again.
_LASTING = (Reason.NOT_FOUND, Reason.NOT_A_REPOSITORY, Reason.FOLDER_NOT_FOUND, Reason.INVALID, Reason.BAD_MANIFEST)


@dataclass(frozen=True)
class Span:
    """The part of its source that a fork has."""

    turns: list[Turn]
    # The last of them that is no steer, and the first after them that was sent.
    last: Turn
    following: Turn | None


@dataclass(frozen=True)
class Plan:
    # The last turn to keep. The source may go on while its host is asked.
    turn_id: str
    # Gives it a worktree with that turn's files. Without one it shares the source's folder.
    place: Place | None = None
    # Why it has none, as a sentence.
    obstacle: str = ""


async def plan(database: Database, places: Places, source: Session, request: ForkSessionRequest) -> Plan:
    if source.HasField("reviewing"):
        raise TrussError(Reason.MOVE_REFUSED, "A reviewer's chat has no folder to go on in. Ask for another opinion.")
    async with database.read() as db:
        span = await _span(db, source, request.at_turn)
        if not span.following or request.same_folder:
            return Plan(span.last.id)
        moments = await _moments(db, source, span)
        title = await _title(db, source, request.title)
    try:
        return Plan(span.last.id, await places.as_it_was(source, moments, title))
    except TrussError as error:
        if error.reason not in _LASTING:
            raise
        return Plan(span.last.id, obstacle=error.message)


async def fork(
    tx: Transaction, source: Session, harness: Harness, request: ForkSessionRequest, planned: Plan
) -> ForkSessionResponse:
    numbers = {turn.id: turn.number for turn in await all_turns(tx, source.id)}
    if planned.turn_id not in numbers:
        raise TrussError(Reason.NOT_FOUND, "That turn has just been rewound. Choose another.")
    span = await _span(tx, source, numbers[planned.turn_id])
    same_harness = harness.name == source.harness
    draft = Session(
        id=new_id(),
        title=await _title(tx, source, request.title),
        folder=source.folder,
        project_id=source.project_id,
        task_id=source.task_id,
        worktree_id=source.worktree_id,
        approval_mode=source.approval_mode,
        chosen_sandbox=source.chosen_sandbox,
        forked_from=source.id,
        issues=tickets.attached_in(span.turns, source.issues),
        tap=source.tap and harness.tappable,
        last_turn_state=span.last.state,
        settings=source.settings if same_harness else [],
    )
    if planned.place:
        await planned.place(tx, draft)
    await require_level(tx, source.host_id, draft.project_id, draft.chosen_sandbox)
    session = await lifecycle.create(tx, draft, harness, request.model or (source.model if same_harness else ""))
    new_ids = await copy_transcript(tx, source.id, session.id, span.turns, to_the_end=not span.following)

    native = same_harness and await _copy_natively(tx, source, session, span)
    if native:
        await marks.copy(tx, new_ids)
    else:
        await handoff.write(tx, session.id, handoff.FORKED)
    remark = await _tell_of_files(tx, session, span.last.number, planned) if span.following else ""
    return ForkSessionResponse(session=session, native=native, remark=remark)


async def inherited(db: Reader, fork_id: str) -> list[Job.Prepare.Inherited]:
    """The turns that a fork has copies of, in its nearest source first."""
    own, *sources = await _lineage(db, fork_id) or [{}]
    return [
        Job.Prepare.Inherited(session_id=same.session_id, turn_id=same.id, copy_id=turn.id)
        for by_origin in sources
        for origin, turn in own.items()
        if (same := by_origin.get(origin))
    ]


async def _span(db: Reader, source: Session, at_turn: int) -> Span:
    """A steer goes with the turn that it joined. A prompt that was taken out of the queue is no part of any."""
    turns = await all_turns(db, source.id)
    shown = {row[0] for row in await db.rows("SELECT DISTINCT turn_id FROM items WHERE session_id = ?", source.id)}
    turns = [turn for turn in turns if turn.id in shown or turn.HasField("start_time")]
    finished = [turn for turn in turns if turn.state not in UNFINISHED_TURN_STATES and not turn.joined_turn_id]
    at_work = [turn for turn in turns if turn.state in UNFINISHED_TURN_STATES]
    finished = [turn for turn in finished if not at_work or turn.number < at_work[0].number]
    if source.importing or not finished:
        raise TrussError(Reason.INVALID, "There is nothing to fork until a turn of this session has ended.")
    asked = next((turn.joined_turn_id or turn.id for turn in turns if turn.number == at_turn), "")
    last = next((turn for turn in finished if turn.id == asked), None) if at_turn else finished[-1]
    if not last:
        raise TrussError(
            Reason.INVALID, f"This session has no finished turn {at_turn}; its last is {finished[-1].number}."
        )
    ids = {turn.id for turn in finished if turn.number <= last.number}
    kept = [turn for turn in turns if turn.id in ids or turn.joined_turn_id in ids]
    later = [turn for turn in turns if turn.number > last.number and (turn in at_work or marks.ran_by_itself(turn))]
    return Span(kept, last, later[0] if later else None)


async def _moments(db: Reader, source: Session, span: Span) -> list[FindSnapshotRequest.Moment]:
    """Those at which the files were as the span left them. A fork's earlier turns have their sources' checkpoints."""
    ran = [turn for turn in span.turns if marks.ran_by_itself(turn)]
    ends = [(turn, False) for turn in ran[-1:]]
    if span.following:
        ends.append((span.following, True))
    moments = [
        FindSnapshotRequest.Moment(session_id=same.session_id, turn_id=same.id, before=before)
        for by_origin in await _lineage(db, source.id)
        for turn, before in ends
        if (same := by_origin.get(_origin(turn)))
    ]
    return sorted(moments, key=lambda moment: moment.before)


async def _lineage(db: Reader, session_id: str) -> list[dict[tuple[int, int], Turn]]:
    """The turns of a chat, of its source, of that one's source and so on, each by `_origin`."""
    lineage = []
    while chat := await SESSIONS.get(db, session_id):
        lineage.append({_origin(turn): turn for turn in await TURNS.select(db, "session_id = ?", chat.id)})
        session_id = chat.forked_from
    return lineage


def _origin(turn: Turn) -> tuple[int, int]:
    """It is the same for a turn and its copies."""
    return turn.number, turn.create_time.ToNanoseconds()


async def _title(db: Reader, source: Session, given: str) -> str:
    if title := one_line(given):
        return title
    stem = one_line(_FORK_ENDING.sub("", source.title), NAME_LENGTH - 12) or "Untitled"
    taken = {other.title for other in await SESSIONS.select(db, "project_id = ?", source.project_id)}
    titles = itertools.chain([f"{stem} (fork)"], (f"{stem} (fork {number})" for number in itertools.count(2)))
    return next(title for title in titles if title not in taken)


async def _copy_natively(tx: Transaction, source: Session, session: Session, span: Span) -> bool:
    """Has its harness copy the source's conversation, if such a copy would end where the span does."""
    # A mark is proof enough: an ACP agent that declares nothing shows that it can cut only once it runs.
    if cut := await marks.cut_after(tx, span.last):
        await marks.copy_later(tx, session.id, cut)
        return True
    if span.following or not (session.capabilities.fork and source.native_id) or await handoff.is_due(tx, source.id):
        return False
    await tx.execute(
        "INSERT INTO native_forks (session_id, native_id, source_turn) VALUES (?, ?, ?)",
        *(session.id, source.native_id, await last_held_number(tx, source.id)),
    )
    return True


async def _tell_of_files(tx: Transaction, session: Session, number: int, planned: Plan) -> str:
    """For a fork that leaves out later turns. Returns what the person is told."""
    forked = f"this chat was forked after turn {number}"
    if planned.place:
        remark = f"It has a worktree of its own, with the files as turn {number} left them"
        news = (
            f"{forked}, and now works in {session.folder}. That has the project's files as turn {number} left them, "
            "without those that git ignores. The folder of the earlier turns is another chat's: work only in this one."
        )
        await folder_news.tell(tx, session, remark, news)
    else:
        remark = f"It shares its source's folder, whose files may have changed since turn {number}"
        news = (
            f"{forked}, and shares its folder with the chat that went on from there. The files were not put back, so "
            "they may differ from what you remember: read them again before you rely on it."
        )
        if planned.obstacle:
            remark = f"{remark}. {planned.obstacle}"
        await handoff.tell(tx, session.id, one_line(remark, 2 * NAME_LENGTH), news, NOTICE_LEVEL_WARNING)
    return f"{remark.rstrip('.')}."
