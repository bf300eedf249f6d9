"""Starting a worktree on another, putting one there later, and taking it off."""

from truss_api.errors import Reason, TrussError
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.task_pb2 import WORKSPACE_WORKTREE
from truss_api.v1.work_service_pb2 import UpdateWorkRequest
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.hosts.links import Links
from truss_server.work import hooks, review, stacking
from truss_server.work.machine import WorktreeMachine
from truss_server.work.rows import WORKTREES, find_worktree
from truss_server.work.stacks import footing
from truss_server.work.stacks.following import restack_if_due, restanding
from truss_server.work.states import Action, require, waits_for_green
from truss_server.work.worktree_pb2 import Worktree


async def find_lower(db: Reader, prefix: str, target: str = "") -> Worktree:
    """It may be a card that has not been run. `target` is what was asked for the one that is to stand on it."""
    lower = await find_worktree(db, prefix, begun=False)
    if lower.merged_commit or not (lower.state or lower.HasField("card")):
        raise TrussError(Reason.MOVE_REFUSED, f"“{lower.title}” is merged. Start from {lower.target} instead.")
    if lower.state == pb.WORK_STATE_DROPPED:
        advice = f"Take it up again with `trussctl worktree sync {lower.id[:8]}`."
        raise TrussError(Reason.MOVE_REFUSED, f"“{lower.title}” was dropped. {advice}")
    if target.strip() not in ("", lower.target):
        why = f"A stack has one target, and that of “{lower.title}” is {lower.target}."
        raise TrussError(Reason.INVALID, f"{why} Give the two the same.")
    return lower


async def require_commit(database: Database, links: Links, lower: Worktree) -> None:
    """For a chat, which starts at once. Its host is asked, since the commit may be only a moment old."""
    if footing.own_tip(lower):
        return
    if not lower.fork_point or (await review.compare(database, links, lower)).tip in ("", lower.fork_point):
        raise _has_no_commit(lower)


def start_on(worktree: Worktree, lower: Worktree) -> None:
    """For a new one. Its files are as little the person's own as those below."""
    if worktree.HasField("pull"):
        raise TrussError(Reason.INVALID, "It can start from a pull request or on another worktree, but not both.")
    footing.stand_on(worktree, lower)
    worktree.foreign |= lower.foreign
    worktree.by_outsider |= lower.by_outsider


def start_beside(worktree: Worktree, source: Worktree) -> None:
    """For a fork, or an attempt in a race: it stands on whatever its source does."""
    if stacking.is_stacked(source):
        worktree.footing.CopyFrom(source.footing)
        worktree.footing.reached = worktree.footing.tried = ""
        worktree.foreign |= source.foreign
        worktree.by_outsider |= source.by_outsider


async def change(tx: Transaction, request: UpdateWorkRequest) -> Worktree:
    """Asking for what it has already changes nothing."""
    if request.branch or request.target or (request.stack_on and request.keep_below):
        raise TrussError(Reason.INVALID, "Change its branch or its target apart from its place in a stack.")
    found = await find_worktree(tx, request.worktree_id, begun=False)
    tx.project_id = found.project_id
    lower = await find_lower(tx, request.stack_on, found.target) if request.stack_on else None
    if stacking.below_id(found) == (lower.id if lower else ""):
        return found
    _require_movable(found)
    async with restanding(tx, found.id) as machine:
        if lower:
            await _put_on(tx, machine.worktree, lower)
        elif request.keep_below:
            _keep_below(machine)
        else:
            footing.step_off(machine.worktree)
        await restack_if_due(tx, machine, asked=True)
    return machine.worktree


def _require_movable(worktree: Worktree) -> None:
    if not worktree.state:
        return
    require(worktree, Action.EDIT)
    if worktree.workspace != WORKSPACE_WORKTREE:
        raise TrussError(Reason.MOVE_REFUSED, "It has no folder of its own, in which Truss could restack it.")
    if waits_for_green(worktree) or worktree.pull.queued:
        advice = f"Call that off with `trussctl worktree stop {worktree.id[:8]}`."
        raise TrussError(Reason.MOVE_REFUSED, f"It waits to be merged. {advice}")


async def _put_on(db: Reader, worktree: Worktree, lower: Worktree) -> None:
    if (lower.host_id, lower.root) != (worktree.host_id, worktree.root):
        raise TrussError(Reason.INVALID, f"“{lower.title}” is merged in another checkout, {lower.root}.")
    if worktree.id in await _landing_first(db, lower):
        raise TrussError(Reason.INVALID, "That would make it stand on itself, or on a card that waits for it.")
    # Its sandbox and files may be settled already, and so may those of the ones that stand on it.
    if lower.foreign and not (worktree.foreign and worktree.by_outsider >= lower.by_outsider):
        why = f"“{lower.title}” is somebody else's pull request, and this is trusted as your own work."
        raise TrussError(Reason.MOVE_REFUSED, f"{why} Start a new worktree or card on it instead.")
    if not worktree.state:
        start_on(worktree, lower)
        return
    if not footing.own_tip(lower):
        raise _has_no_commit(lower)
    await _require_restacked(db, lower)
    footing.stand_on(worktree, lower)


async def _require_restacked(db: Reader, top: Worktree) -> None:
    """One that is behind may still have the commits of the one that is put on it, and would then take them away."""
    each: Worktree | None = top
    while each:
        if stacking.is_behind(each):
            advice = f"Do that first, with `trussctl worktree sync {each.id[:8]}`."
            raise TrussError(Reason.MOVE_REFUSED, f"“{each.title}” has yet to be restacked. {advice}")
        each = await WORKTREES.get(db, stacking.below_id(each))


async def _landing_first(db: Reader, lower: Worktree) -> set[str]:
    """The ids of that one, and of all that have to land before it."""
    found, unvisited = {lower.id}, [lower]
    while unvisited:
        each = unvisited.pop()
        others = {stacking.below_id(each), *await hooks.dependencies_of(db, each.id)} - found
        found |= others
        unvisited += [other for other_id in others if (other := await WORKTREES.get(db, other_id))]
    return found


def _keep_below(machine: WorktreeMachine) -> None:
    worktree = machine.worktree
    if not worktree.footing.below_gone:
        why = f"“{worktree.footing.below_title}” would land with it, unreviewed. Merge or drop that first."
        raise TrussError(Reason.MOVE_REFUSED, why)
    footing.absorb(worktree)
    if worktree.state:
        machine.retarget(worktree.target)


def _has_no_commit(lower: Worktree) -> TrussError:
    advice = f"`trussctl worktree check {lower.id[:8]}` commits its work." if lower.state else "Run that card first."
    return TrussError(Reason.MOVE_REFUSED, f"“{lower.title}” has no commit of its own to stand on. {advice}")
