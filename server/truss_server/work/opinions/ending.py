"""An opinion's end, and what becomes of its reviewer's chat."""

from truss_api import limits
from truss_api.v1.opinion_pb2 import Opinion
from truss_api.v1.session_pb2 import SESSION_STATE_CLOSED, Session
from truss_server.chat.grants.rows import GRANTS, revoke
from truss_server.chat.lifecycle import rules as lifecycle
from truss_server.chat.sessions.rows import SESSIONS, editing
from truss_server.core.store.transaction import Transaction
from truss_server.work.opinions.rows import editing_opinion
from truss_server.work.opinions.rules import is_working
from truss_server.work.worktree_pb2 import StoredOpinion

_SUMMARY_CHARACTERS = 16 * limits.KIB
_FAILURE_CHARACTERS = 2000


async def finish(tx: Transaction, worktree_id: str, last_words: str, *, of_race: bool) -> None:
    await _end(tx, worktree_id, of_race, Opinion(state=Opinion.STATE_DONE, summary=last_words))


async def fail(tx: Transaction, worktree_id: str, why: str, *, of_race: bool = False) -> None:
    await _end(tx, worktree_id, of_race, Opinion(state=Opinion.STATE_FAILED, failure=why[:_FAILURE_CHARACTERS]))


async def call_off(tx: Transaction, worktree_id: str, why: str, *, of_race: bool = False) -> None:
    await _end(tx, worktree_id, of_race, Opinion(state=Opinion.STATE_FAILED, failure=why, called_off=True))


async def put_away(tx: Transaction, chat: Session) -> None:
    """Its host removes its copy as its harness ends."""
    if chat.state != SESSION_STATE_CLOSED:
        await lifecycle.close(tx, chat.id)
    async with editing(tx, chat.id) as session:
        session.archived = True
        session.unread = False
    for grant in await GRANTS.select(tx, "session_id = ?", chat.id):
        await revoke(tx, grant)


async def _end(tx: Transaction, worktree_id: str, of_race: bool, result: Opinion) -> None:
    """Nothing happens unless one is at work."""
    async with editing_opinion(tx, worktree_id, of_race=of_race) as opinion:
        if not is_working(opinion):
            return
        opinion.shown.MergeFrom(result)
        opinion.shown.time.FromDatetime(tx.now)
        if result.state == Opinion.STATE_DONE:
            opinion.shown.summary = _summary(opinion, result.summary)
            opinion.due_back = bool(opinion.shown.finding_count)
        del opinion.changes[:]
    if chat := await SESSIONS.get(tx, opinion.shown.session_id):
        await put_away(tx, chat)


def _summary(opinion: StoredOpinion, last_words: str) -> str:
    """A comparison's ends by saying whose the attempts are, which its reviewer was not told."""
    text = last_words.strip()
    if len(text) > _SUMMARY_CHARACTERS:
        text = f"{text[:_SUMMARY_CHARACTERS]}\n\n(Its chat has the rest.)"
    legend = [f"{each.name} is {each.worktree_id[:8]}, by {each.author}." for each in opinion.changes if each.name]
    return "\n\n".join(filter(None, (text, " ".join(legend))))
