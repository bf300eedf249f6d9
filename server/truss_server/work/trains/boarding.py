"""An operator's word for several worktrees, which is taken for all of them or for none."""

import copy
from collections.abc import Mapping, Sequence

from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1.task_pb2 import MERGE_METHOD_REBASE, MERGE_METHOD_SQUASH, Train
from truss_api.v1.token_pb2 import Token
from truss_api.v1.work_service_pb2 import MergeTogetherRequest, MergeWorkRequest
from truss_server.chat.hooks import race_of
from truss_server.core.names import one_line
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.hosts.links import require_joined
from truss_server.work import gate, hooks, review, stacking
from truss_server.work.machine import WorktreeMachine
from truss_server.work.rows import find_worktree
from truss_server.work.saving import save
from truss_server.work.states import Action, has_open_pull, require
from truss_server.work.trains import words
from truss_server.work.trains.order import ordered
from truss_server.work.worktree_pb2 import Worktree

MOST_MEMBERS = 50

_TITLE_CHARACTERS = 60
_REWRITING = (MERGE_METHOD_SQUASH, MERGE_METHOD_REBASE)


async def named_in(db: Reader, request: MergeTogetherRequest) -> list[Worktree]:
    """In the request's order."""
    if not 2 <= len(request.merges) <= MOST_MEMBERS:
        raise TrussError(Reason.INVALID, f"Name from 2 to {MOST_MEMBERS} worktrees to merge together.")
    worktrees = [await find_worktree(db, each.worktree_id) for each in request.merges]
    ids = [each.id for each in worktrees]
    if twice := next((each for each in worktrees if ids.count(each.id) > 1), None):
        raise TrussError(Reason.INVALID, f"{_name(twice)} is named twice. Name each worktree once.")
    return worktrees


async def board(tx: Transaction, request: MergeTogetherRequest, caller: Token) -> list[str]:
    """Returns their ids in the order in which they would land."""
    worktrees = await named_in(tx, request)
    by_id = {each.id: each for each in worktrees}
    tx.project_id = worktrees[0].project_id
    _require_one_way(worktrees)
    await _require_no_rivals(tx, worktrees)
    await require_joined(tx, worktrees[0].host_id)
    members = [WorktreeMachine(each, tx.now) for each in worktrees]
    for member, word in zip(members, request.merges, strict=True):
        try:
            _seat(member, word, caller, by_id, await hooks.awaited_cards(tx, member.worktree.id))
        except TrussError as error:
            raise TrussError(error.reason, f"None was merged. {_name(member.worktree)}: {error.message}") from None
    _require_stacks_fit(by_id)
    follows = {each.id: each.seat.after_ids for each in worktrees}
    overlaps = {each.id: by_id.keys() & await review.shared_paths(tx, each) for each in worktrees}
    train = Train(id=new_id(), worktree_ids=ordered(worktrees, follows, overlaps))
    for member in members:
        member.worktree.merge.train.CopyFrom(train)
        member.job_waits(words.waiting(len(members), member.worktree.target))
        await save(tx, member)
    return list(train.worktree_ids)


def _seat(
    member: WorktreeMachine,
    word: MergeWorkRequest,
    caller: Token,
    by_id: Mapping[str, Worktree],
    awaited_ids: Sequence[str],
) -> None:
    """What waits for other members need not wait to be given the word, since it lands after them."""
    worktree = member.worktree
    if word.when_green:
        raise TrussError(Reason.INVALID, "A train does not wait for green. Merge it by itself with --when-green.")
    as_if_landed = copy.deepcopy(worktree)
    after_ids: list[str] = []
    if awaited_ids and all(each in by_id for each in awaited_ids):
        as_if_landed.card.hold = ""
        after_ids += awaited_ids
    if below := by_id.get(stacking.below_id(worktree)):
        if why := stacking.why_not_merged(worktree, [below]):
            raise TrussError(Reason.MOVE_REFUSED, why)
        as_if_landed.ClearField("footing")
        after_ids.append(below.id)
        worktree.seat.below_commit = below.verification.commit
    require(as_if_landed, Action.MERGE)
    member.merge(gate.word_of(word, caller), revive=word.revive)
    worktree.seat.after_ids[:] = dict.fromkeys(after_ids)


def _require_one_way(worktrees: Sequence[Worktree]) -> None:
    first = worktrees[0]
    for each in worktrees:
        both = f"{_name(first)} and {_name(each)}"
        if (each.project_id, each.host_id, each.root) != (first.project_id, first.host_id, first.root):
            raise _refusal(f"{both} are of different checkouts. Merge each one's work apart.")
        if each.target != first.target:
            raise _refusal(f"{both} are for {first.target} and {each.target}. Merge each target's work apart.")
        if has_open_pull(each) != has_open_pull(first):
            why = f"Only one of {both} has a pull request, and a forge cannot land what Truss merges here."
            raise _refusal(f"{why} Merge those with pull requests apart from the others.")
        if each.foreign and not has_open_pull(each):
            raise _refusal(f"{_name(each)} is somebody else's pull request, which is closed. Merge it by itself.")


async def _require_no_rivals(db: Reader, worktrees: Sequence[Worktree]) -> None:
    races = [race_id for each in worktrees if (race_id := await race_of(db, each.id))]
    if len(set(races)) < len(races):
        raise _refusal("Two of them are attempts in one race. Choose one of those.")


def _require_stacks_fit(by_id: Mapping[str, Worktree]) -> None:
    for upper in by_id.values():
        if not (lower := by_id.get(stacking.below_id(upper))):
            continue
        stands = f"{_name(upper)} stands on {_name(lower)}"
        if lower.merge.method in _REWRITING and upper.merge.method not in _REWRITING:
            raise _refusal(f"{stands}, whose commits are made anew as they land. Squash or rebase this one too.")


def _refusal(why: str) -> TrussError:
    return TrussError(Reason.MOVE_REFUSED, f"None was merged. {why}")


def _name(worktree: Worktree) -> str:
    return f"“{one_line(worktree.title, _TITLE_CHARACTERS)}” ({worktree.id[:8]})"
