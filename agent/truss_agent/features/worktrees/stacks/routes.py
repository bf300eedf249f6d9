"""Where a stacked worktree's pull request leads: to the branch below, until that has landed."""

from truss_agent.features.worktrees.route import Route, route_of
from truss_agent.features.worktrees.target import Upstream
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError
from truss_link.pulls_pb2 import Bases


async def stacked_route(git: Git, route: Route, branch: str, target: str, bases: Bases, *, for_pull: bool) -> Route:
    """`route` is the one that it would have by itself, or that its pull request has now."""
    if not (bases.branch or route.base.branch in bases.former):
        return route
    home = (await route_of(git, branch, target)).base
    if not bases.branch:
        return Route(home, route.head)
    below = Upstream.of(bases.remote or home.remote, bases.branch)
    if for_pull and below.remote != home.remote:
        why = f"It stands on {below.name}, and a pull request in {home.remote} cannot lead to another repository."
        raise TrussError(Reason.MOVE_REFUSED, f"{why} Open it once that has been merged.")
    return Route(below, route.head)
