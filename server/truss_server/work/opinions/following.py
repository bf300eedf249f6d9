"""Keeps opinions in step with their worktrees, their races and their reviewers, at the end of every write."""

from truss_api.errors import Reason, TrussError
from truss_api.v1 import turn_pb2, watch_pb2
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.opinion_pb2 import Opinion
from truss_api.v1.session_pb2 import SESSION_STATE_CLOSED, Session
from truss_api.v1.task_pb2 import TASK_STATE_RACING
from truss_api.v1.work_pb2 import Work
from truss_server.chat.items.rows import last_reply
from truss_server.chat.lifecycle import rules as lifecycle
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.chat.turns import rules as turns
from truss_server.chat.turns.rows import all_turns
from truss_server.core.bodies import rows as bodies
from truss_server.core.store.transaction import Changes, Reader, Transaction
from truss_server.work.opinions import asking, ending, findings, prompts, rounds, rules
from truss_server.work.opinions.rows import editing_opinion, opinion_of
from truss_server.work.rows import WORKTREES, is_at_work
from truss_server.work.saving import changing
from truss_server.work.states import ENDED
from truss_server.work.worktree_pb2 import StoredOpinion


async def follow(tx: Transaction, changes: Changes) -> None:
    about = tx.project_id, tx.task_id
    for subject, change in changes:
        if change.work.reviewer or change.work.HasField("opinion"):
            await _follow_worktree(tx, change.work)
        elif subject.topic == watch_pb2.TOPIC_SESSIONS and change.session.HasField("reviewing"):
            await _follow_chat(tx, change.session.id)
        elif change.task.race.comparison.state == Opinion.STATE_WORKING and change.task.state != TASK_STATE_RACING:
            if await WORKTREES.get(tx, change.task.id):
                await ending.call_off(tx, change.task.id, "Its race is over.", of_race=True)
        elif subject.topic == watch_pb2.TOPIC_TASKS and change.HasField("deletion"):
            for chat in await SESSIONS.select(tx, "task_id = ?", change.deletion.id):
                await _follow_chat(tx, chat.id)
    tx.project_id, tx.task_id = about


async def check_prompt(db: Reader, session_id: str) -> None:
    chat = await SESSIONS.find(db, session_id)
    if chat.HasField("reviewing") and chat.state == SESSION_STATE_CLOSED:
        raise TrussError(Reason.MOVE_REFUSED, "This review is over, and its copy is gone. Ask for another opinion.")


async def chat_deleting(tx: Transaction, chat: Session) -> None:
    """A chat's words go with it: an author's prompts from its reviewers' chats, and a reviewer's summary."""
    if not chat.HasField("reviewing"):
        for other in await SESSIONS.select(tx, "project_id = ? AND worktree_id = ''", chat.project_id):
            if chat.id in other.reviewing.quoted_session_ids:
                await lifecycle.delete(tx, other)
    elif await WORKTREES.get(tx, chat.reviewing.worktree_id):
        await _forget_reviewer(tx, chat)


async def _forget_reviewer(tx: Transaction, chat: Session) -> None:
    worktree_id, of_race = chat.reviewing.worktree_id, chat.reviewing.of_race
    async with editing_opinion(tx, worktree_id, of_race=of_race) as opinion:
        if opinion.shown.session_id != chat.id:
            return
        opinion.shown.session_id = opinion.shown.summary = ""
    await ending.call_off(tx, worktree_id, "Its chat was deleted.", of_race=of_race)


async def _follow_worktree(tx: Transaction, changed: Work) -> None:
    """`changed` tells of a merge even if a prompt has taken the worktree on since."""
    if not (worktree := await WORKTREES.get(tx, changed.id)):
        return
    if changed.state in ENDED:
        await _conclude(tx, changed)
    elif rules.awaits_checks(worktree.opinion):
        if rules.has_passed(worktree) or rules.has_just_failed(worktree):
            async with changing(tx, worktree.id) as machine:
                asking.take_commit(tx, machine.worktree)
        elif worktree.state != pb.WORK_STATE_CHECKING:
            why = worktree.failure.text or worktree.reason or "Its checks were called off."
            await ending.fail(tx, worktree.id, f"There is no commit to review. {why}")
    elif rules.is_due(worktree):
        await asking.ask(tx, worktree.id, *rules.agent_named("", "", worktree.opinion_notes.reviewer))
    await rounds.follow(tx, worktree.id)


async def _conclude(tx: Transaction, ended: Work) -> None:
    is_merged = ended.state == pb.WORK_STATE_MERGED
    await ending.call_off(tx, ended.id, f"The work was {'merged' if is_merged else 'dropped'} meanwhile.")
    if is_merged:
        await findings.clear(tx, ended.id)
        async with changing(tx, ended.id) as machine:
            notes = machine.worktree.opinion_notes
            notes.rounds = 0
            del notes.dismissed[:]


async def _follow_chat(tx: Transaction, chat_id: str) -> None:
    chat = await SESSIONS.get(tx, chat_id)
    if not (chat and chat.HasField("reviewing")):
        return
    opinion, is_closed = await opinion_of(tx, chat), chat.state == SESSION_STATE_CLOSED
    if not opinion:
        if not is_closed:  # its worktree has been deleted
            await ending.put_away(tx, chat)
    elif is_closed:
        await ending.call_off(tx, chat.reviewing.worktree_id, "Its chat was closed.", of_race=chat.reviewing.of_race)
    elif not (is_at_work(chat) or chat.importing or chat.catching_up):
        await _came_to_rest(tx, chat, opinion)


async def _came_to_rest(tx: Transaction, chat: Session, opinion: StoredOpinion) -> None:
    worktree_id, of_race = chat.reviewing.worktree_id, chat.reviewing.of_race
    taken = await all_turns(tx, chat.id)
    last = next((turn for turn in reversed(taken) if turn.state == chat.last_turn_state), turn_pb2.Turn())
    if last.state == turn_pb2.TURN_STATE_COMPLETED:
        last_words = await last_reply(tx, chat.id, last.id)
        if last_words.strip() or opinion.shown.finding_count:
            await ending.finish(tx, worktree_id, last_words, of_race=of_race)
        else:
            await ending.fail(tx, worktree_id, "Its reviewer ended without a word.", of_race=of_race)
    elif last.state == turn_pb2.TURN_STATE_INTERRUPTED and not opinion.resumed:
        async with editing_opinion(tx, worktree_id, of_race=of_race) as resumed:
            resumed.resumed = True
        # The whole of it, since the first may never have reached the model.
        await turns.enqueue(tx, chat.id, f"{prompts.RESUMING}\n\n{await bodies.read_text(tx, taken[0].prompt)}", ())
        await turns.advance(tx, chat.id)
    elif last.state in (turn_pb2.TURN_STATE_INTERRUPTED, turn_pb2.TURN_STATE_FAILED):
        cause = last.error.removesuffix("\nSend a prompt to go on.")
        await ending.fail(tx, worktree_id, f"Its reviewer did not finish. {cause}".strip(), of_race=of_race)
    else:
        await ending.call_off(tx, worktree_id, "It was stopped.", of_race=of_race)
