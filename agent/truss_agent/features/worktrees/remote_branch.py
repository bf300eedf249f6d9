"""A worktree's branch on its remote, as that is now: whose commits it has, and what a push would do to it."""

from collections.abc import Iterable
from dataclasses import dataclass

from truss_agent.features.worktrees import remotes
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.planning import BRANCH_PREFIX
from truss_agent.features.worktrees.refs import REMOTES, Listing
from truss_agent.features.worktrees.route import Route, head_name
from truss_agent.features.worktrees.trail import Trail
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.git.runner import Git
from truss_api.v1.pull_pb2 import Push


@dataclass(frozen=True)
class RemoteBranch:
    # The project's repository.
    git: Git
    trail: Trail
    route: Route
    # Empty if there is no such branch.
    tip: str
    # The same of its target.
    base_tip: str
    # The tips of the branches beside its target.
    beside_base: dict[str, str]

    @classmethod
    async def read(cls, git: Git, trail: Trail, route: Route) -> "RemoteBranch":
        """The project then has its commits, and its target's."""
        # A replacement would show other commits than those that are sent.
        git, base, head = git.using(GIT_NO_REPLACE_OBJECTS="1"), route.base, route.head
        beside_head = await remotes.branches_beside(git, head)
        beside_base = beside_head if base.place == head.place else await remotes.branches_beside(git, base)
        base_tip = await remotes.fetch_tip(git, base, beside_base)
        return cls(git, trail, route, await remotes.fetch_tip(git, head, beside_head), base_tip, beside_base)

    async def others_commits(self, but_those_of: str = "") -> list[str]:
        """Those that Truss did not push, and never a parent before its child."""
        own = self.trail.own
        return [each for each in await self._commits(but_those_of) if each not in own]

    async def lacks(self, commit: str) -> list[str]:
        """What a push of that commit adds to it, beyond the target. With no target there, beyond any branch."""
        bases = [self.base_tip] if self.base_tip else self.beside_base.values()
        return await commits_between(self.git, commit, [self.tip, *bases])

    async def is_namesake(self, branch: str, commit: str) -> bool:
        """It is other work, which only has the name of the local `branch`, whose tip is `commit`."""
        if self.trail.has_place or not (commits := await self._commits()) or self.trail.own.intersection(commits):
            return False
        local = (await Listing.of(self.git, repo.ref(branch))).by_name.get(repo.ref(branch))
        is_followed = bool(local and local.tracking == self.route.head.tracking)
        return not is_followed and await never_had(self.git, branch, commit, commits[-1])

    async def push(self, commit: str, advice: str, replacing: str, worktree: Git | None) -> Push:
        """As `remotes.push`, with a note of which commits are Truss's."""
        base = await repo.merge_base(self.git, self.base_tip, commit) if self.base_tip else ""
        self.trail.sending(await self.lacks(commit), filter(None, [base]))
        if self.tip != commit:
            await remotes.push(self.git, self.route.head, commit, advice, replacing, worktree)
        return self.trail.arrived(self.route.head, commit)

    async def _commits(self, but_those_of: str = "") -> list[str]:
        left_out = [but_those_of, self.base_tip, *self.trail.settled]
        return await commits_between(self.git, self.tip, left_out) if self.tip else []


async def destination(
    git: Git, worktrees: Worktrees, worktree_id: str, branch: str, target: str, title: str = ""
) -> Route:
    """Where its next push goes. Give its `title` if the branch's name is made up.

    A name that Truss chose, and that other work has taken on the remote since, gets a number.
    """
    trail = Trail(worktrees, worktree_id)
    route = await trail.route(git, branch, target)
    if trail.has_place or not (title or branch.startswith(BRANCH_PREFIX)):
        return route
    if not title:
        there = await RemoteBranch.read(git, trail, route)
        if not await there.is_namesake(branch, await repo.tip_of(git, branch)):
            return route
    held = set(worktrees.branches_of(str(git.folder))) - {branch}
    words = title or branch.removeprefix(BRANCH_PREFIX)
    return route.named(await head_name(git, route, words, own=trail.own, held=held))


async def is_on_a_remote(git: Git, trail: Trail, branch: str) -> bool:
    """As far as is known without asking one."""
    return trail.is_in_use or (await Listing.of(git, REMOTES)).on_a_remote(branch)


async def never_had(git: Git, branch: str, tip: str, commit: str) -> bool:
    """Whether a commit is in neither the branch's history nor, by its reflog, any that it had before."""
    earlier = await git.text("rev-list", "--walk-reflogs", "--ignore-missing", repo.ref(branch), "--")
    return bool(await commits_between(git, commit, [tip, *earlier.split()]))


async def commits_between(git: Git, tip: str, left_out: Iterable[str]) -> list[str]:
    """Those of `tip` that none of the others has, which this repository need not know."""
    revisions = "".join(f"{each}\n" for each in (tip, *(f"^{each}" for each in left_out if each)))
    return (await git.text("rev-list", "--topo-order", "--ignore-missing", "--stdin", stdin=revisions.encode())).split()
