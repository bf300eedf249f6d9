"""The Sync job: bringing the target's news into a branch and its folder.

All is worked out in a scratch checkout first, so a conflict changes nothing, and nothing is ever stashed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from truss_agent.features.worktrees import combining, rewrites
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.committing import undo_own_changes
from truss_agent.features.worktrees.elsewhere import has_all_work, merged_elsewhere, was_picked
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.features.worktrees.left_out import sort_changes
from truss_agent.features.worktrees.obstacles import untracked_in_the_way
from truss_agent.features.worktrees.remote_branch import commits_between
from truss_agent.features.worktrees.stacks.restacking import Restack
from truss_agent.features.worktrees.submodules import GITLINK
from truss_agent.features.worktrees.updating import BEFORE_SYNC, Update, apply_update, finish_update, snapshot
from truss_agent.features.worktrees.work import Work
from truss_agent.machine.git.runner import Git, nul_joined
from truss_agent.machine.text import valid_text
from truss_link import job_pb2 as pb
from truss_link.host_work_pb2 import RemoteNews


@dataclass(frozen=True)
class _News:
    """A commit to bring in, and what to call it."""

    commit: str
    name: str
    # It is the branch on its remote, which a forge may have rebased.
    is_remote: bool = False
    # As in RemoteNews.
    own: Sequence[str] = ()


async def sync(work: Work) -> None:
    job = work.job
    onto = await work.read_target()
    await bring_in(work, onto, rebase=job.sync.rebase, leave_conflicts=job.sync.leave_conflicts)
    if job.away:
        await work.shop.travel.deliver(work.git, job)


async def bring_in(work: Work, onto: str, *, rebase: bool = False, leave_conflicts: bool = False) -> None:
    """Brings in the target at `onto`, and first what the branch got elsewhere. A conflict is left as a merge.

    One that is stacked is restacked instead, and gets its target's news by way of the one below.
    """
    job, outcome = work.job, work.outcome
    workspace = await _folder_of(work)
    git = workspace or work.git
    if workspace:
        await finish_update(workspace, work.checkouts)
    theirs = await work.carry()
    tip = outcome.commit = await repo.require_tip(git, job.branch)
    if workspace and not await _is_at_rest(work, workspace, leave_conflicts):
        return
    news = [_News(theirs, "the commits that its branch got elsewhere")] if theirs else []
    remote = await work.remote_news()
    outcome.warnings.extend(filter(None, [remote.warning]))
    if not theirs and tip in remote.heads and tip != remote.commit:
        tip = outcome.commit = await _Sync(work, git, workspace, False, leave_conflicts).follow(tip, remote)
        # With the target merged in, it would no longer be its author's pull request.
        if not leave_conflicts or (workspace and await combining.unmerged_paths(workspace)):
            await _settle(work, git, onto)
            return
    if remote.commit and not await repo.contains(git, tip, remote.commit):
        news.append(_News(remote.commit, remote.name, is_remote=True, own=remote.own))
    if rebase and remote.commit and remote.keep_history:
        rebase = False
        outcome.warnings.append(f"It was not rebased, since {remote.name} has commits that a push may not replace.")
    restack = await work.restack(onto)
    may_have_landed = job.HasField("sync") and not news and (not restack or restack.may_have_landed(tip))
    if may_have_landed and await has_all_work(git, onto, job.branch, job.fork_point):
        origins = work.worktrees.origins(job.worktree_id)
        if not (workspace and (await sort_changes(workspace, origins, job.included)).taken):
            raise merged_elsewhere(job, outcome, onto, tip)
    if restack:
        outcome.stacked.keeps_history = bool(remote.commit and remote.keep_history) or job.below.keeps_history
        rebase = not restack.keeps_history
        outcome.commit = await _Sync(work, git, workspace, False, leave_conflicts).restack(tip, news, restack)
    else:
        news.append(_News(onto, job.target))
        outcome.commit = await _Sync(work, git, workspace, rebase, leave_conflicts).run(tip, news)
    rebased = rebase and outcome.commit != tip and not await git.resolve("MERGE_HEAD")
    await _settle(work, git, onto, theirs if rebased else "")


async def _settle(work: Work, git: Git, onto: str, replacing: str = "") -> None:
    """Carries the branch's new tip, and notes where that leaves the target."""
    job, outcome = work.job, work.outcome
    await work.carry(replacing=replacing)
    outcome.warnings.extend(await work.shop.carrier.refresh(job.worktree_id))
    if restack := await work.restack(onto):
        await restack.report(git, outcome.commit)
    elif not await rewrites.was_dropped(git, job.fork_point, onto, outcome.commit):
        outcome.fork_point = await repo.merge_base(git, onto, outcome.commit)


@dataclass(frozen=True)
class _Sync:
    work: Work
    # Where the branch is worked on. That is `workspace`, unless the branch has no folder.
    git: Git
    workspace: Git | None
    rebase: bool
    leave_conflicts: bool

    async def run(self, tip: str, news: list[_News]) -> str:
        """Returns the branch's new tip. The last of the news is the target."""
        job, git, onto = self.work.job, self.git, news[-1].commit
        dropped = await rewrites.was_dropped(git, job.fork_point, onto, tip)
        if not dropped and all([await repo.contains(git, tip, each.commit) for each in news]):
            return tip
        await repo.require_identity(git)
        async with self.work.worktrees.scratch(git, job.worktree_id, tip) as scratch:
            replayed = await self._replay(scratch, tip, onto) if dropped and len(news) == 1 else tip
            new_tip, unfinished = await self._commits(scratch, replayed, news)
            await repo.take_objects(git, scratch, new_tip)
            await self._move(scratch, tip, new_tip, unfinished)
        return new_tip

    async def restack(self, tip: str, news: list[_News], restack: Restack) -> str:
        """As `run`, for one that is stacked. No target is among the news."""
        git = self.git
        if not (news or await restack.is_due(git, tip)):
            return tip
        await repo.require_identity(git)
        async with self.work.worktrees.scratch(git, self.work.job.worktree_id, tip) as scratch:
            new_tip, unfinished = await self._commits(scratch, tip, news)
            if not unfinished and await restack.is_due(scratch, new_tip):
                new_tip, unfinished = await self._restacked(scratch, new_tip, restack)
            await repo.take_objects(git, scratch, new_tip)
            await self._move(scratch, tip, new_tip, unfinished)
        return new_tip

    async def _restacked(self, scratch: Git, tip: str, restack: Restack) -> tuple[str, _News | None]:
        """As `_commits`. Those that clash one by one may still merge together, and are then made again as one."""
        await combining.reset_to(scratch, tip)
        if not restack.keeps_history and (replayed := await restack.replay(self.git, scratch, tip)):
            return replayed, None
        bridge = await restack.bridge(self.git, await restack.floor(scratch, tip))
        merged, unfinished = await self._commits(scratch, tip, [_News(bridge, restack.name)])
        if unfinished or restack.keeps_history:
            return merged, unfinished
        await combining.reset_to(scratch, merged)
        return await restack.replay(self.git, scratch, merged) or merged, None

    async def follow(self, tip: str, remote: RemoteNews) -> str:
        """For a branch with no commit of its own: takes the author's newest, whatever that has dropped."""
        async with self.work.worktrees.scratch(self.git, self.work.job.worktree_id, tip) as scratch:
            await self._move(scratch, tip, remote.commit, None)
        self._say(f"It has followed {remote.name}, from {tip[:12]}.")
        return remote.commit

    async def _move(self, scratch: Git, tip: str, new_tip: str, unfinished: _News | None) -> None:
        if self.workspace:
            await self._update_folder(self.workspace, scratch, tip, new_tip, unfinished)
        else:
            await self.git.run("update-ref", "-m", "truss: sync", repo.ref(self.work.job.branch), new_tip, tip)

    async def _replay(self, scratch: Git, tip: str, onto: str) -> str:
        """Returns the tip without what a rewritten target has dropped, or as it is if that cannot be done."""
        job = self.work.job
        replayed = await rewrites.replay(self.git, scratch, job.fork_point, onto, job.title)
        if not replayed:
            await scratch.unobserved().run("rebase", "--abort", ok=(0, 128))
            return tip
        self._say(await rewrites.replay_warning(self.work.git, job.fork_point, job.target, tip))
        return replayed

    async def _commits(self, scratch: Git, tip: str, news: list[_News]) -> tuple[str, _News | None]:
        """Returns the tip with as much of the news as merges cleanly, and the first that does not."""
        job = self.work.job
        for each in news:
            if await repo.contains(scratch, tip, each.commit):
                continue
            if await repo.contains(scratch, each.commit, tip):
                tip = each.commit
                continue
            if each.is_remote and await was_picked(scratch, each.commit, tip):
                self._say(f"{each.name} was rebased, and the branch has followed it. It was at {tip[:12]}.")
                tip = each.commit
                continue
            await combining.reset_to(scratch, tip)
            tip = await _supersede(scratch, tip, each)
            rebasing = self.rebase and each is news[-1]
            if rebasing:
                conflicts = await combining.merge_files(scratch, each.commit)
            else:
                conflicts = await combining.merge(scratch, each.commit, self._message(each))
            if conflicts and self.leave_conflicts and self.workspace:
                return tip, each
            if conflicts:
                raise combining.conflict(job, self.work.outcome, conflicts, other=each.name)
            tip = await (self._rebased(scratch, tip, each.commit) if rebasing else scratch.resolve("HEAD"))
        return tip, None

    async def _rebased(self, scratch: Git, tip: str, onto: str) -> str:
        job = self.work.job
        if rebased := await combining.rebase(scratch, tip, onto, await scratch.text("write-tree")):
            return rebased
        why = f"Its commits cannot be made again one by one on {job.target}, though together they merge."
        advice = f"Run `trussctl worktree sync {job.worktree_id[:8]}` to merge it in."
        raise JobFailed(pb.CAUSE_UNSPECIFIED, f"{why} {advice}")

    async def _update_folder(
        self, workspace: Git, scratch: Git, tip: str, new_tip: str, unfinished: _News | None
    ) -> None:
        job = self.work.job
        origins, other = self.work.worktrees.origins(job.worktree_id), job.below.branch or job.target
        async with self.work.checkouts.locked(workspace):
            await undo_own_changes(workspace, origins)
            files = await snapshot(workspace, origins, job.included)
            update = Update(branch=job.branch, old_tip=tip, new_tip=new_tip, old_files=files, new_files=files)
            await self._carry_uncommitted(scratch, update)
            if unfinished and not update.unmerged:
                update.merging, update.message = unfinished.commit, self._message(unfinished)
                update.files_before_merge = update.new_files
                await _merge_trees(
                    scratch, update, await _commit_of(scratch, update.new_files, new_tip), update.merging
                )
            await _take_files(workspace, scratch, update)
            if in_the_way := await untracked_in_the_way(workspace, files, update.new_files):
                why = f"{other} brings {repo.some_of(in_the_way)}, which its folder has already, outside git."
                raise JobFailed(pb.CAUSE_UNSPECIFIED, f"{why} Move that out of {workspace.folder}, and sync again.")
            if await workspace.resolve("HEAD") != tip or await snapshot(workspace, origins, job.included) != files:
                raise JobFailed(pb.CAUSE_UNSPECIFIED, "Its folder changed meanwhile. Sync again once it is at rest.")
            if files != await workspace.resolve(f"{tip}:"):
                saved = await _commit_of(workspace, files, tip)
                await workspace.run("update-ref", "--create-reflog", BEFORE_SYNC, saved)
            await apply_update(workspace, update)
        if update.unmerged:
            left = repo.some_of(await combining.unmerged_paths(workspace))
            self._say(f"Conflicts are left in {left}. A check commits them once they are resolved.")
        if unfinished and not (update.merging and unfinished.name == other):
            self._say(f"Once that is resolved and checked, sync again to bring in {other}.")

    async def _carry_uncommitted(self, scratch: Git, update: Update) -> None:
        """Makes `update.new_files` those of the new tip, with the uncommitted work on them."""
        if update.old_files == await scratch.resolve(f"{update.old_tip}:"):
            update.new_files = await scratch.resolve(f"{update.new_tip}:")
        elif update.new_tip != update.old_tip:
            # With the old tip as the one parent of both, a rebase's result merges like any other.
            ours = await _commit_of(scratch, update.old_files, update.old_tip)
            # Made where it stays, since a conflict marker is known by the commit that it names.
            theirs = await _commit_of(self.git, f"{update.new_tip}:", update.old_tip)
            conflicts = await _merge_trees(scratch, update, ours, theirs)
            if conflicts and not self.leave_conflicts:
                job = self.work.job
                raise combining.conflict(job, self.work.outcome, conflicts, "Its uncommitted work", job.below.branch)

    def _message(self, news: _News) -> str:
        return f"Merge {news.name} into {self.work.job.branch}"

    def _say(self, sentence: str) -> None:
        self.work.outcome.warnings.append(valid_text(sentence))


async def _supersede(scratch: Git, tip: str, news: _News) -> str:
    """Somebody has built on commits that the branch has since rewritten. Those are first merged in with no effect, so
    that only the other's changes come, and nothing that the rewrite took out. Returns the new tip.
    """
    rewritten = await commits_between(scratch, news.own[0], [tip]) if news.own else []
    if not rewritten or not set(rewritten) <= set(news.own):
        return tip
    await combining.merge(scratch, news.own[0], f"Supersede what {news.name} had from this branch", "--strategy=ours")
    return await scratch.resolve("HEAD")


async def _folder_of(work: Work) -> Git | None:
    """Git in whichever folder the branch is worked on, which may be the person's own."""
    job = work.job
    if work.worktrees.record(job.worktree_id) and work.workspace:
        return work.workspace
    folder = await repo.tree_on(work.git, job.branch)
    return Git.at_top(str(folder)) if folder else None


async def _is_at_rest(work: Work, workspace: Git, leave_conflicts: bool) -> bool:
    """False if a merge is unfinished there, and was asked for. Raises if the folder cannot be synced."""
    job = work.job
    conflicts = await combining.unmerged_paths(workspace)
    unfinished = conflicts or await workspace.resolve("MERGE_HEAD")
    if unfinished and leave_conflicts:
        return False
    if await repo.current_branch(workspace) != job.branch:
        advice = "Finish any rebase there and switch back to it, then sync again."
        raise JobFailed(pb.CAUSE_UNSPECIFIED, f"{workspace.folder} is not on {job.branch}. {advice}")
    if unfinished:
        advice = f"Resolve it, and run `trussctl worktree check {job.worktree_id[:8]}` to commit that."
        raise JobFailed(pb.CAUSE_UNSPECIFIED, f"A merge is unfinished in its folder. {advice}")
    return True


async def _merge_trees(scratch: Git, update: Update, ours: str, theirs: str) -> list[str]:
    """Makes the merged files, with any conflict markers, those of the update. Returns the paths that conflict."""
    await combining.reset_to(scratch, ours)
    conflicts = await combining.merge_files(scratch, theirs)
    git = scratch.unobserved().patient()
    update.unmerged = await git.run("ls-files", "--unmerged", "-z")
    if conflicts:
        await git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=nul_joined(conflicts))
    update.new_files = await git.text("write-tree")
    return conflicts


async def _take_files(workspace: Git, scratch: Git, update: Update) -> None:
    """Each tree goes as a commit on the new tip, so that only what differs from that is sent."""
    trees = {update.new_files, update.files_before_merge} - {"", await scratch.resolve(f"{update.new_tip}:")}
    wanted = [await _commit_of(scratch, tree, update.new_tip) for tree in trees]
    entries = [entry.decode(errors="replace").split(" ", 2) for entry in update.unmerged.split(b"\0") if entry]
    wanted += {blob for mode, blob, _ in entries if mode != GITLINK}
    if wanted:
        await repo.take_objects(workspace, scratch, *wanted)


async def _commit_of(git: Git, tree: str, parent: str) -> str:
    return await repo.loose_commit(git, tree, parent, "Uncommitted work")
