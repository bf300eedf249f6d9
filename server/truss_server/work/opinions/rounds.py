"""Findings that go straight back to the author, as often as `review_rounds` allows."""

from truss_api.errors import TrussError
from truss_api.states import UNFINISHED_TURN_STATES
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED, Turn
from truss_api.v1.work_pb2 import WORK_STATE_OPEN, WORK_STATE_PUSHING
from truss_server.chat.turns import rules as turns
from truss_server.chat.turns.comments import with_comments
from truss_server.chat.turns.rows import TURNS
from truss_server.core.store.transaction import Transaction
from truss_server.work import hooks
from truss_server.work.comments import COMMENTS
from truss_server.work.opinions import rules
from truss_server.work.opinions.findings import findings_of
from truss_server.work.rows import WORKTREES, fittest_chat
from truss_server.work.saving import changing
from truss_server.work.states import Action, refusal
from truss_server.work.worktree_pb2 import Worktree

_ACTOR = "the second opinion"
_UNASKED = "Truss sends this by itself, and the user has not read it. When you stop, your work is checked again."
_LAST_TURN = (
    "SELECT id FROM turns WHERE session_id IN (SELECT id FROM sessions WHERE worktree_id = ? AND parent_id = '') "
    "ORDER BY seq DESC LIMIT 1"
)


async def follow(tx: Transaction, worktree_id: str) -> None:
    worktree = await WORKTREES.find(tx, worktree_id)
    if worktree.opinion_notes.turn_id and not worktree.agent_busy:
        await _check_again(tx, worktree)
    elif worktree.opinion.due_back and worktree.state != WORK_STATE_PUSHING:
        async with changing(tx, worktree_id) as machine:
            machine.worktree.opinion.due_back = False
        if rules.may_go_back(worktree):
            await _send_back(tx, worktree)


async def _send_back(tx: Transaction, worktree: Worktree) -> None:
    """The person's own comments wait for their send-back. With nobody to prompt, so do the findings."""
    found = [
        each for each in await findings_of(tx, worktree.id) if each.finding.opinion == worktree.opinion.shown.number
    ]
    if not found:
        return
    text, turn_id = with_comments(_UNASKED, found), ""
    try:
        if worktree.HasField("card"):
            await hooks.send_card_back(tx, worktree.id, text, False, _ACTOR)
        elif (chat := await fittest_chat(tx, worktree)) and not chat.archived:
            turn_id = (await turns.enqueue(tx, chat.id, text, ())).id
            await turns.advance(tx, chat.id)
        else:
            return
    except TrussError:  # a refusal must not fail the write that led to it
        return
    for comment in found:
        comment.finding.sent = True
        await COMMENTS.save(tx, comment)
    async with changing(tx, worktree.id) as machine:
        notes, shown = machine.worktree.opinion_notes, machine.worktree.opinion.shown
        notes.rounds += 1
        notes.turn_id = turn_id
        shown.rounds = notes.rounds
        shown.sent_back = True


async def _check_again(tx: Transaction, worktree: Worktree) -> None:
    """A card does so by itself. A chat that the person has stopped or prompted since is their conversation again."""
    turn = await TURNS.get(tx, worktree.opinion_notes.turn_id) or Turn()
    if turn.state in UNFINISHED_TURN_STATES:
        return
    is_answered = turn.state == TURN_STATE_COMPLETED and await tx.value(_LAST_TURN, worktree.id) == turn.id
    async with changing(tx, worktree.id) as machine:
        machine.worktree.opinion_notes.turn_id = ""
        if is_answered and worktree.state == WORK_STATE_OPEN and not refusal(worktree, Action.CHECK):
            machine.check()
