"""Asks a forge to merge a pull request, on what it says of that now and not on what the hub last heard."""

import contextlib
from dataclasses import dataclass

from truss_agent.features.pulls import above
from truss_agent.features.pulls.pulls import Pulls
from truss_agent.features.pulls.tracked import Tracked
from truss_api.errors import Reason, TrussError
from truss_api.v1 import pull_pb2 as pb


class Unanswered(Exception):
    """The forge may have merged it."""


@dataclass(frozen=True)
class Order:
    commit: str
    base_branch: str
    # Empty takes the one that the repository prefers.
    method: str
    message: str


async def merge(pulls: Pulls, tracked: Tracked, order: Order) -> None:
    """Returns once it is merged at that commit, or waits in the forge's own queue. It is safe to repeat."""
    try:
        await _merge(pulls, tracked, order)
    finally:
        if tracked.is_open:
            await above.move_back(pulls, tracked)


async def _merge(pulls: Pulls, tracked: Tracked, order: Order) -> None:
    await pulls.read_until(tracked, lambda pull: pb.MERGE_BLOCK_NOT_KNOWN_YET not in pull.blocks)
    if _is_taken(tracked.pull, order):
        return
    _require_mergeable(tracked.pull, order)
    pull, repository = tracked.pull, await pulls.repository(tracked)
    method = order.method or next(iter(pull.methods), "merge")
    await above.move_to_base(pulls, tracked)
    try:
        await repository.merge_pull(pull.number, order.commit, method, order.message)
    except TrussError as error:
        # It may have gone through, with its answer lost.
        with contextlib.suppress(TrussError):
            await pulls.read(tracked)
        if _is_taken(tracked.pull, order):
            return
        if error.reason is Reason.FORGE_UNREACHABLE:
            raise Unanswered(f"{error.message} If it did merge, Truss will notice.") from error
        raise
    with contextlib.suppress(TrussError):
        await pulls.read_until(tracked, lambda pull: _is_taken(pull, order))


def _is_taken(pull: pb.PullRequest, order: Order) -> bool:
    return pull.head_commit == order.commit and (pull.state == pb.PULL_STATE_MERGED or pull.queued)


def _require_mergeable(pull: pb.PullRequest, order: Order) -> None:
    """The hub has judged all this on older news, and says more once it has this."""
    if pull.state != pb.PULL_STATE_OPEN:
        ending = "merged at another commit" if pull.state == pb.PULL_STATE_MERGED else "closed"
        raise TrussError(Reason.FORGE_REFUSED, f"{pull.label} has been {ending} meanwhile.")
    if pull.head_commit != order.commit:
        why = f"{pull.label} is now at {pull.head_commit[:12]}, which you have not reviewed."
        raise TrussError(Reason.BRANCH_MOVED, f"{why} Sync to bring that in.")
    if pull.base_branch != order.base_branch:
        why = f"{pull.label} leads to {pull.base_branch}, and you reviewed it against {order.base_branch}."
        raise TrussError(Reason.FORGE_REFUSED, f"{why} Give the two the same target.")
    if why := _hindrance(pull):
        raise TrussError(Reason.FORGE_REFUSED, f"{pull.label} {why}. Merge again once that has changed.")


def _hindrance(pull: pb.PullRequest) -> str:
    if pull.draft:
        return "is a draft"
    if pull.ci == pb.CI_STATE_FAILED:
        return "has a job that failed"
    if pull.ci == pb.CI_STATE_RUNNING:
        return "has jobs that have not finished"
    names = [pb.MergeBlock.Name(block).removeprefix("MERGE_BLOCK_").replace("_", " ").lower() for block in pull.blocks]
    return f"is held by {pull.forge_name} ({', '.join(names)})" if names else ""
