"""Sends a worktree to its remote, for a person or at the end of a card's run."""

from truss_api.errors import Reason, TrussError
from truss_api.v1.pull_service_pb2 import PullWish, PushWorkRequest
from truss_api.v1.work_pb2 import WORK_STATE_PUSHING
from truss_server.core.fields import picked
from truss_server.core.names import printable, required_name
from truss_server.core.store.transaction import Reader
from truss_server.work import gate
from truss_server.work.machine import WorktreeMachine
from truss_server.work.pulls import drafting
from truss_server.work.states import Action, has_open_pull, require
from truss_server.work.worktree_pb2 import AskedPull, Worktree

BODY_CHARACTERS = 60_000


async def push(db: Reader, machine: WorktreeMachine, request: PushWorkRequest) -> None:
    worktree = machine.worktree
    wish = await _made_whole(db, worktree, request.pull) if request.HasField("pull") else None
    if _is_under_way(worktree, wish):
        gate.require_shown(worktree.verification, request.commit)
        return
    require(worktree, Action.PUSH)
    machine.push(request.commit, wish, despite_checks=request.despite_checks)


async def end_in_draft(db: Reader, machine: WorktreeMachine) -> None:
    """One that a person has closed, or has made ready for review, gets nothing that they have not seen."""
    worktree = machine.worktree
    is_draft = has_open_pull(worktree) and worktree.pull.draft
    if worktree.HasField("pull") and not is_draft:
        return
    wish = None if is_draft else await _made_whole(db, worktree, PullWish(draft=True))
    try:
        require(worktree, Action.PUSH)
        machine.push(worktree.verification.commit, wish)
    except TrussError as error:
        machine.not_pushed(error.message)


def _is_under_way(worktree: Worktree, wish: AskedPull | None) -> bool:
    """So that a second press is harmless."""
    asked = worktree.asked
    return worktree.state == WORK_STATE_PUSHING and (wish is None or (asked.HasField("pull") and asked.pull == wish))


async def _made_whole(db: Reader, worktree: Worktree, wish: PullWish) -> AskedPull:
    if len(wish.body) > BODY_CHARACTERS:
        raise TrussError(Reason.TOO_LARGE, f"A pull request's body can have at most {BODY_CHARACTERS:,} characters.")
    if "\0" in wish.body:
        raise TrussError(Reason.INVALID, "A pull request's body cannot have a NUL character.")
    whole = AskedPull(**picked(wish, ("body", "draft")))
    if wish.title.strip():
        whole.title = printable(required_name("A pull request", wish.title))
    whole.drafted_title = await drafting.title_of(db, worktree)
    if not wish.HasField("body"):
        whole.drafted_body = await drafting.whole_body_of(db, worktree, wish.extras)
    return whole
