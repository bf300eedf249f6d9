"""Where a branch is pushed to, and where its pull request leads."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from truss_agent.features.pulls.ends import Ends
from truss_agent.features.worktrees import remotes
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.planning import branch_for, remote_names, slug
from truss_agent.features.worktrees.refs import HEADS, REMOTES, Listing
from truss_agent.features.worktrees.target import Fork, Upstream, target_in
from truss_agent.machine.git.runner import Git
from truss_agent.machine.git.settings import settings_of, vetted_settings
from truss_api.errors import Reason, TrussError
from truss_api.v1.pull_pb2 import PullRequest, Push

_REPOSITORY_PATH = re.compile(r"\w[\w.-]*(/[\w.][\w.-]*)+", re.ASCII)


@dataclass(frozen=True)
class Route:
    # The target on its remote, which may not have it yet.
    base: Upstream
    head: Upstream

    @property
    def ends(self) -> Ends:
        return Ends(self.base.remote, self.base.branch, self.head.remote, self.head.branch)

    def named(self, branch: str) -> "Route":
        return Route(self.base, Upstream.of(self.head.remote, branch, self.head.fork))


async def route_of(
    git: Git, branch: str, target: str, pushed: Push | None = None, pull: PullRequest | None = None
) -> Route:
    """It reads only the project's repository. An empty message is as none. Raises NOT_FOUND with no remote to use.

    A branch goes to its pull request's head, or else where it went before, or else where git would push it.
    """
    names = await _require_remotes(git)
    refs = await Listing.of(git, repo.ref(target), REMOTES)
    base = (await target_in(refs, target)).upstream
    if not base:
        holder = next((name for name in names if refs.id_of(f"{REMOTES}{name}/{target}")), "")
        base = Upstream.of(holder or await push_remote(git, target), target)
    if pull and pull.number:
        return await _route_of_pull(git, pull, [base.remote, *names])
    if pushed and pushed.remote in names:
        return Route(base, Upstream.of(pushed.remote, pushed.branch))
    return Route(base, Upstream.of(await push_remote(git, branch, base), branch))


async def push_remote(git: Git, branch: str, base: Upstream | None = None) -> str:
    """As git would choose. One that only follows `base` goes to `origin`, which may be a fork of that.

    Raises if the choice rests on a setting that an agent may have written, since it can add a remote too.
    """
    names = await _require_remotes(git)
    if len(names) == 1:
        return names[0]
    settings = {each.key: each.value for each in await settings_of(git)}
    keys = [f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote"]
    if base and (settings.get(keys[-1]), settings.get(f"branch.{branch}.merge")) == (base.remote, base.ref):
        keys.pop()
    if key := next((key for key in keys if settings.get(key) in names), None):
        if settings[key] != "origin":
            await vetted_settings(git, re.compile(re.escape(key)))
        return settings[key]
    if remote := next((name for name in ("origin", base and base.remote) if name in names), None):
        return remote
    advice = f"Run `git config remote.pushDefault NAME` there, with one of these: {', '.join(names)}."
    raise TrussError(Reason.NOT_FOUND, f"{git.folder} does not say which remote to push to. {advice}")


async def head_name(
    git: Git, route: Route, title: str, *, own: Collection[str] = (), held: Collection[str] = ()
) -> str:
    """A readable name for a branch whose own is made up, free both here and on the remote, which is asked.

    A branch there at one of its `own` commits is what an earlier try left. Other worktrees have `held` theirs.
    """
    there = await remotes.branches_beside(git, route.head)
    here = (await Listing.of(git, HEADS)).by_name.keys() - {route.head.ref}
    taken = here | {name for name, tip in there.items() if tip not in own}
    return branch_for(slug(title), {name.removeprefix(HEADS) for name in taken}.union(held))[1]


async def require_not_target(git: Git, route: Route) -> None:
    """Two remotes may be one repository."""
    base, head = route.base, route.head
    if head.ref != base.ref:
        return
    if set(await remotes.push_addresses(git, head)) & set(await remotes.push_addresses(git, base)):
        why = f"{head.name} is its target, which only a merge may move."
        raise TrussError(Reason.INVALID, f"{why} Give its branch another name, and push again.")


async def _require_remotes(git: Git) -> list[str]:
    if names := await remote_names(git):
        return names
    raise TrussError(Reason.NOT_FOUND, f"{git.folder} has no remote. `git remote add origin URL` makes one.")


async def _route_of_pull(git: Git, pull: PullRequest, names: list[str]) -> Route:
    """The first of `names` is the target's remote."""
    for branch in (pull.base_branch, pull.head_branch):
        await _require_branch_name(git, branch)
    urls = {name: await git.text("config", f"remote.{name}.url", ok=(0, 1)) for name in dict.fromkeys(names)}
    remote = next((name for name in urls if remotes.before_path(urls[name], pull.repository)), names[0])
    base, path = Upstream.of(remote, pull.base_branch), pull.head_repository
    if path.casefold() == pull.repository.casefold():
        return Route(base, Upstream.of(remote, pull.head_branch))
    if not _REPOSITORY_PATH.fullmatch(path) or ".." in path:
        raise TrussError(Reason.NOT_FOUND, f"The repository that {pull.label} came from is gone.")
    if own := next((name for name in urls if remotes.before_path(urls[name], path)), ""):
        return Route(base, Upstream.of(own, pull.head_branch))
    return Route(base, Upstream.of(remote, pull.head_branch, Fork(path, pull.repository)))


async def _require_branch_name(git: Git, branch: str) -> None:
    """A forge's word goes into a refspec, where a `*` or a `:` would name other branches."""
    ref = repo.ref(branch)
    if "\0" in ref or await git.text("check-ref-format", "--normalize", ref, ok=(0, 1)) != ref:
        raise TrussError(Reason.INVALID, f"Git does not allow {branch[:80]!r} as a branch's name.")
