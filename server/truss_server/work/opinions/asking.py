"""Notes that an opinion is wanted. The keeper then starts its reviewer."""

from collections.abc import Sequence

from truss_api.errors import Reason, TrussError
from truss_api.v1.opinion_pb2 import Opinion
from truss_api.v1.work_pb2 import WORK_STATE_CHECKING
from truss_server.core.store.signals import OpinionDue
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts.links import require_joined
from truss_server.work.jobs import branch_hosts
from truss_server.work.opinions import ending, findings, rules
from truss_server.work.opinions.rows import editing_opinion
from truss_server.work.rows import WORKTREES
from truss_server.work.saving import changing
from truss_server.work.states import Action, require
from truss_server.work.worktree_pb2 import OpinionNotes, StoredOpinion, Worktree

_REMEMBERED_COMMITS = 20
_SUPERSEDED = "Another was asked for."


def require_agent(harness: str) -> None:
    if not harness:
        advice = 'Name one with -H, or put `review = "HARNESS"` in truss.toml, commit that, and check the work again.'
        raise TrussError(Reason.INVALID, f"No harness was named for the review. {advice}")


async def ask(tx: Transaction, worktree_id: str, harness: str, model: str) -> None:
    """Of the work as it is now, which is first checked unless it has passed. One that is at work on that goes on."""
    worktree = await WORKTREES.find(tx, worktree_id)
    opinion, has_passed = worktree.opinion, rules.has_passed(worktree)
    on_this_commit = has_passed and opinion.shown.commit == worktree.verification.commit
    if rules.awaits_checks(opinion) or (rules.is_working(opinion) and on_this_commit):
        return
    needs_a_check = not has_passed and worktree.state != WORK_STATE_CHECKING
    if needs_a_check:
        require(worktree, Action.CHECK)
    await ending.call_off(tx, worktree_id, _SUPERSEDED)
    await findings.make_room(tx, worktree_id)
    async with changing(tx, worktree_id) as machine:
        worktree = machine.worktree
        worktree.opinion.CopyFrom(_next_after(tx, worktree.opinion, harness, model))
        worktree.opinion.shown.rounds = worktree.opinion_notes.rounds
        if has_passed:
            take_commit(tx, worktree)
        elif needs_a_check:
            machine.check()
            await require_joined(tx, *machine.awaited_hosts)


def take_commit(tx: Transaction, worktree: Worktree) -> None:
    """Gives its opinion the commit that was last checked."""
    opinion, notes = worktree.opinion, worktree.opinion_notes
    opinion.shown.commit = worktree.verification.commit
    opinion.shown.most_rounds = notes.most_rounds
    notes.commits[:] = [*notes.commits, opinion.shown.commit][-_REMEMBERED_COMMITS:]
    _set_out(opinion, [rules.change_of(worktree)], branch_hosts(worktree), notes)
    tx.signals.append(OpinionDue(worktree.id))


async def compare(
    tx: Transaction, card_id: str, changes: Sequence[StoredOpinion.Change], harness: str, model: str
) -> None:
    """One that is at work on these very commits goes on."""
    commits = {change.worktree_id: change.commit for change in changes}
    earlier = (await WORKTREES.find(tx, card_id)).comparison
    if rules.is_working(earlier) and dict(earlier.shown.attempts) == commits:
        return
    attempts = [await WORKTREES.find(tx, attempt_id) for attempt_id in commits]
    await ending.call_off(tx, card_id, _SUPERSEDED, of_race=True)
    async with editing_opinion(tx, card_id, of_race=True) as comparison:
        comparison.CopyFrom(_next_after(tx, comparison, harness, model))
        comparison.shown.attempts.update(commits)
        _set_out(comparison, changes, common_hosts(attempts), attempts[0].opinion_notes)
    tx.signals.append(OpinionDue(card_id))


def common_hosts(worktrees: Sequence[Worktree]) -> list[str]:
    """Those that have the commits of them all."""
    return [each for each in branch_hosts(worktrees[0]) if all(each in branch_hosts(other) for other in worktrees)]


def _next_after(tx: Transaction, earlier: StoredOpinion, harness: str, model: str) -> StoredOpinion:
    shown = Opinion(number=earlier.shown.number + 1, state=Opinion.STATE_WORKING, harness=harness, model=model)
    shown.time.FromDatetime(tx.now)
    return StoredOpinion(shown=shown)


def _set_out(
    opinion: StoredOpinion, changes: Sequence[StoredOpinion.Change], host_ids: Sequence[str], notes: OpinionNotes
) -> None:
    opinion.changes.extend(changes)
    opinion.host_ids.extend(host_ids)
    opinion.seconds = notes.seconds
    opinion.setup = notes.setup
