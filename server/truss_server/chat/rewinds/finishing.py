"""The hub's part in a rewind or a return. It is one write, made once the host has done its own."""

from collections.abc import Sequence

from truss_api.errors import TrussError
from truss_api.states import UNFINISHED_TURN_STATES
from truss_api.v1 import item_pb2, session_pb2
from truss_api.v1.forge_pb2 import Ticket
from truss_api.v1.rewind_pb2 import Rewind
from truss_api.v1.turn_pb2 import TURN_STATE_CANCELLED, TURN_STATE_QUEUED, Turn
from truss_server.chat.approvals import rules as approvals
from truss_server.chat.items import rows as items
from truss_server.chat.rewinds import conversations, lines
from truss_server.chat.rewinds.stored_pb2 import Conversation, RewindJob
from truss_server.chat.sessions.rewinds import REWINDS
from truss_server.chat.sessions.rows import SESSIONS, editing
from truss_server.chat.turns import folder_news, handoff, marks, tickets
from truss_server.chat.turns import rules as turns
from truss_server.chat.turns.rows import TURNS, all_turns, next_number
from truss_server.core.bodies import rows as bodies
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.harnesses.rows import HARNESSES

_FILES_DIFFER = (
    "The user went back to this point of the conversation, and the files did not all go back with it. "
    "They may hold changes and commits that you do not remember: read them again before you rely on them."
)
_RESTORED = "The user has restored files since your last answer. Read them again before you rely on what you remember."


async def rearrange(tx: Transaction, job: RewindJob) -> list[Ticket]:
    """Returns the issues that the chat's prompts may now have attached."""
    session = await SESSIONS.find(tx, job.session_id)
    rewind = Rewind(id=job.id, session_id=session.id, remarks=job.end.effect.remarks)
    rewind.create_time.FromDatetime(tx.now)
    await approvals.lapse_all(tx, session.id, questions_too=True)
    await items.interrupt_open(tx, session.id, tx.now)
    since = "session_id = ? AND state = ? AND seq > ?", session.id, TURN_STATE_QUEUED, job.last_seq
    newly_queued = await TURNS.select(tx, *since)
    # Out of sight, and out of the way of the numbers that are given next, until they are saved below.
    await tx.execute(f"UPDATE turns SET rewind_id = id WHERE {since[0]}", *since[1:])
    before = await all_turns(tx, session.id)
    has_own_title = not before or session.title != lines.title_of(before[0])

    issues = await (_return(tx, job, rewind, before) if job.rewind_id else _rewind(tx, job, rewind, before))
    await _tell_of_files(tx, job)

    first = next(iter(await all_turns(tx, session.id, "number = 1")), Turn())
    async with editing(tx, session.id) as edited:
        edited.title = edited.title if has_own_title and edited.title else lines.title_of(first)
        edited.unread = False
        edited.activity_time.FromDatetime(tx.now)
    for number, turn in enumerate(newly_queued, await next_number(tx, session.id)):
        turn.number = number
        await TURNS.save(tx, turn)
    return [*session.issues, *issues]


async def send_prompt(tx: Transaction, job: RewindJob) -> None:
    """One that cannot be sent is shown, so that nothing typed is lost."""
    prompt = Turn(session_id=job.session_id, prompt=job.prompt.text, attachments=job.prompt.attachments)
    session = await SESSIONS.find(tx, job.session_id)
    if job.end.error_name:
        await turns.note_unsent(tx, prompt, "the chat could not be rewound")
    elif session.state == session_pb2.SESSION_STATE_CLOSED and not job.was_closed:
        await turns.note_unsent(tx, prompt, "the chat was closed")
    else:
        text = await bodies.read_text(tx, prompt.prompt)
        try:
            job.new_turn_id = (await turns.enqueue(tx, session.id, text, prompt.attachments, first=True)).id
        except TrussError as error:
            await turns.note_unsent(tx, prompt, "the chat takes none now")
            await items.add_notice(tx, session.id, item_pb2.NOTICE_LEVEL_WARNING, error.message)


async def keep_attached_issues(tx: Transaction, session_id: str, issues: Sequence[Ticket]) -> None:
    if not issues:
        return
    attached = tickets.attached_in(await all_turns(tx, session_id), issues)
    async with editing(tx, session_id) as session:
        session.ClearField("issues")
        session.issues.extend(attached)


async def _tell_of_files(tx: Transaction, job: RewindJob) -> None:
    """News of a restore goes with the next prompt, which may be one that has just been set aside."""
    session_id = job.session_id
    checkpoints = (items.brief_item(row).checkpoint for row in await handoff.unanswered(tx, session_id, "checkpoint-"))
    restored = any(each.restored_id and each.file_count for each in checkpoints)
    if job.end.left_changes:
        await handoff.tell(tx, session_id, "The agent will be told that the files did not all go back", _FILES_DIFFER)
    elif restored and _RESTORED not in await handoff.asides_due(tx, session_id):
        await handoff.tell(tx, session_id, "The agent will be told that files were restored", _RESTORED)


async def _rewind(tx: Transaction, job: RewindJob, rewind: Rewind, before: Sequence[Turn]) -> Sequence[Ticket]:
    session, first = await SESSIONS.find(tx, job.session_id), await TURNS.find(tx, job.turn_id)
    other = await HARNESSES.get(tx, f"{session.host_id}/{job.harness}") if job.harness else None
    cut = None if other else await marks.cut_before(tx, first)
    kept, leaving = lines.split(before, first.number)
    left = await _leave(tx, rewind, kept, leaving, returning=False)
    await conversations.begin(tx, left, kept, cut, other, job.model)
    if kept:
        await folder_news.tell_again(tx, session)
    return []


async def _return(tx: Transaction, job: RewindJob, rewind: Rewind, before: Sequence[Turn]) -> Sequence[Ticket]:
    number, way = await lines.way_to(tx, await REWINDS.find(tx, job.rewind_id))
    await _leave(tx, rewind, *lines.split(before, number), returning=True)
    await lines.bring_back(tx, way)
    earlier = Conversation.FromString(await tx.value("SELECT conversation FROM rewinds WHERE id = ?", job.rewind_id))
    await conversations.resume(tx, earlier)
    return earlier.session.issues


async def _leave(
    tx: Transaction, rewind: Rewind, kept: Sequence[Turn], leaving: Sequence[Turn], *, returning: bool
) -> Conversation:
    for turn in (turn for turn in leaving if turn.state in UNFINISHED_TURN_STATES):
        if turn.state == TURN_STATE_QUEUED:
            await turns.note_unsent(tx, turn, "the chat was rewound")
        turn.state, turn.cancelling = TURN_STATE_CANCELLED, False
        turn.ClearField("hold_end_time")
        turn.end_time.FromDatetime(tx.now)
    await lines.set_aside(tx, rewind, kept, leaving, returning=returning)
    left = await conversations.leave(tx, rewind.session_id)
    if leaving:
        await REWINDS.save(tx, rewind, conversation=left.SerializeToString())
    return left
