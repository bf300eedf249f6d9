"""The side of a pull request that is in git: where its branch goes, and what a merge on the forge brings home."""

import contextlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from truss_agent.features.pulls.ends import Ends
from truss_agent.features.worktrees import remotes
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.landing import move_target
from truss_agent.features.worktrees.pull_template import read_template
from truss_agent.features.worktrees.refs import REMOTES, Listing
from truss_agent.features.worktrees.remote_branch import commits_between, never_had
from truss_agent.features.worktrees.route import route_of
from truss_agent.features.worktrees.stacks.routes import stacked_route
from truss_agent.features.worktrees.target import Upstream, find_target
from truss_agent.features.worktrees.trials import Trials
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.runner import Git
from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.pull_pb2 import PULL_STATE_OPEN, PullRequest
from truss_link.pulls_pb2 import Followed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PullBranches:
    checkouts: Checkouts
    remotes: remotes.Remotes
    trials: Trials

    async def ends_of(self, git: Git, followed: Followed) -> Ends | None:
        pull = followed.pull if followed.pull.state == PULL_STATE_OPEN else None
        try:
            return (await route_of(git, followed.branch, followed.target, followed.push, pull)).ends
        except TrussError as error:
            if error.reason is not Reason.NOT_FOUND:
                raise
            return None

    async def base_of(self, git: Git, followed: Followed) -> str:
        branch, target = followed.branch, followed.target
        route = await route_of(git, branch, target)
        return (await stacked_route(git, route, branch, target, followed.bases, for_pull=True)).base.branch

    async def on_a_remote(self, git: Git, branches: set[str]) -> set[str]:
        return set(filter((await Listing.of(git, REMOTES)).on_a_remote, branches))

    async def is_its_work(self, git: Git, followed: Followed, pull: PullRequest, pull_ref: str) -> bool:
        base = (await route_of(git, followed.branch, followed.target)).base
        await self.remotes.refresh(git, followed.target)
        await _fetch_head(git, base.remote, pull, pull_ref)
        commits = await commits_between(git, pull.head_commit, [await git.resolve(base.tracking)])
        tip = await repo.tip_of(git, followed.branch)
        return bool(commits) and not await never_had(git, followed.branch, tip, commits[-1])

    async def may_have_a_pull(self, git: Git, followed: Followed) -> bool:
        route = await route_of(git, followed.branch, followed.target, followed.push)
        tip = (await remotes.branches_beside(git, route.head)).get(route.head.ref)
        return bool(tip) and tip in await remotes.pull_tips(git, route.base)

    async def template(self, git: Git, target: str) -> str:
        return await read_template(git, target)

    async def quote_lines(self, git: Git, commit: str, comments: Sequence[Comment]) -> None:
        bare = [each for each in comments if each.line and not (each.quote or each.outdated or each.old_side)]
        for path in {each.path for each in bare}:
            with contextlib.suppress(TrussError, ValueError):
                blob = await git.resolve(f"{commit}:{path}")
                lines = (await git.run("cat-file", "blob", blob)).decode(errors="replace").split("\n")
                for comment in bare:
                    if comment.path == path and comment.line <= len(lines):
                        comment.quote = lines[comment.line - 1].removesuffix("\r")[: limits.QUOTE_CHARACTERS]

    async def take_merge(self, git: Git, followed: Followed, pull: PullRequest, pull_ref: str) -> None:
        try:
            base = (await route_of(git, followed.branch, followed.target)).base
            await self.remotes.require_fetch(git, base)
            await _fetch_head(git, base.remote, pull, pull_ref)
            await self.trials.take_out(git, followed.worktree_id)
            for branch in dict.fromkeys((followed.target, base.branch)):
                await self._bring_forward(git, branch, base, f"truss: merge {pull.label}")
        except (TrussError, OSError) as error:
            log.info("The checkout %s did not follow the merge of %s: %s", git.folder, pull.label, error)

    async def _bring_forward(self, git: Git, branch: str, base: Upstream, why: str) -> None:
        """Only a branch that is merely behind, and never under uncommitted changes or an agent at work."""
        target = await find_target(git, branch)
        follows = target.upstream and target.upstream.tracking == base.tracking
        if not (follows and target.local_tip) or target.tip == target.local_tip:
            return
        if folder := await repo.tree_on(git, branch):
            changed = await Git.at_top(str(folder)).run("status", "--porcelain", "--untracked-files=no")
            if changed or any(worker.session_id for worker in self.checkouts.workers_in(folder)):
                return
        await move_target(self.checkouts, git, target, target.tip, why)


async def _fetch_head(git: Git, remote: str, pull: PullRequest, pull_ref: str) -> None:
    """Only its history tells which of the worktree's commits the pull request has."""
    if await git.resolve(f"{pull.head_commit}^{{commit}}"):
        return
    passing = f"{REMOTES}{remote}/truss-pull-{pull.number}"
    with contextlib.suppress(TrussError):
        await remotes.fetch(git, Upstream(remote, pull_ref, passing))
        await git.run("update-ref", "-d", passing)
