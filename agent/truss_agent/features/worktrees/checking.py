"""Bringing a worktree's branch to the commit that a person will review, and noticing when that no longer holds."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees import rewrites
from truss_agent.features.worktrees.blame.blamer import Blamer
from truss_agent.features.worktrees.committing import commit_for_review, require_fit_to_land, undo_own_changes
from truss_agent.features.worktrees.elsewhere import has_all_work, merged_elsewhere
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.features.worktrees.folder import Origins, differing, touch_times
from truss_agent.features.worktrees.left_out import LITTER, MOST_NAMED, Sorted, ignored_work, sort_changes
from truss_agent.features.worktrees.messages import draft_message
from truss_agent.features.worktrees.proving import Prover
from truss_agent.features.worktrees.runs import CheckFailed
from truss_agent.features.worktrees.stacks.restacking import Restack
from truss_agent.features.worktrees.tips import card_ref
from truss_agent.features.worktrees.travel import Travel
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.files.folders import is_checkout
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.diffs import between
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import valid_text
from truss_api.errors import TrussError
from truss_api.v1.task_pb2 import Verification
from truss_link import job_pb2 as pb

MOST_PATHS = 2000
MOST_ROUNDS = 5
QUIET_SECONDS = 3


@dataclass(frozen=True)
class Checking:
    """One Verify job. `workspace` is the folder whose changes it commits, if there is one."""

    job: pb.Job
    outcome: pb.JobOutcome
    prover: Prover
    blamer: Blamer
    travel: Travel
    checkouts: Checkouts
    onto: str
    workspace: Git | None
    # Brings the folder's branch and the project's to one commit, or raises.
    carry: Callable[[], Awaitable[None]]
    # For one that is stacked, whose `onto` is what it stands on.
    restack: Restack | None

    @property
    def _git(self) -> Git:
        return self.prover.repository

    @property
    def _origins(self) -> Origins:
        return self.prover.worktrees.origins(self.job.worktree_id)

    async def run(self) -> None:
        """An edit that comes while the checks run is committed and checked in its turn."""
        if self.workspace and not self._origins.private:  # 0.1.0 did not note what it copied
            await self.prover.note_private()
        if self.job.verify.after_edit:
            await self._await_quiet()
        for _ in range(MOST_ROUNDS):
            failure = await self._round()
            if not (late := await self._late_edits()):
                await self._name_left_out()
                if failure:
                    raise failure
                return
            await self._await_quiet()
        raise _restless(late)

    async def _round(self) -> JobFailed | None:
        """Returns how the commit fails, if it does."""
        job, git = self.job, self._git
        self.outcome.ClearField("blame")
        self.outcome.ClearField("flaky")
        if self.workspace:
            async with self.checkouts.locked(self.workspace):
                await commit_for_review(self.workspace, job, self._origins, self.onto)
        await self.carry()
        tip = await repo.require_tip(git, job.branch)
        if not self.restack or self.restack.may_have_landed(tip):
            await self._require_unmerged(tip)
        commit = await (self._follow_below(self.restack, tip) if self.restack else self._follow_rewrite(tip))
        await self._describe(commit)
        try:
            await require_fit_to_land(self.workspace or git, job, self._origins, self.outcome.base, commit)
            if job.away:
                await self.travel.deliver(git, job)
            await self._check(commit)
        except JobFailed as failure:
            return failure
        return None

    async def _require_unmerged(self, tip: str) -> None:
        job, git = self.job, self._git
        if not await has_all_work(self.workspace or git, self.onto, job.branch, job.fork_point):
            return
        if not (await sort_folder_of(git, job, self.prover.worktrees)).taken:
            raise merged_elsewhere(job, self.outcome, self.onto, tip)

    async def _check(self, commit: str) -> None:
        job, outcome = self.job, self.outcome
        if not outcome.file_count:
            left = list((await self._sorted()).reasons)
            aside = f" Truss leaves out {repo.some_of(left)}." if left else ""
            other = job.below.branch or job.target
            raise JobFailed(pb.CAUSE_REJECTED, f"Nothing has changed: {job.branch} has no diff from {other}.{aside}")
        outcome.pristine = False
        if not outcome.checks:
            return
        try:
            outcome.pristine = await self._prove(commit)
        except CheckFailed as failed:
            await self.blamer.settle(self.prover, failed, outcome.base, self.onto)
            outcome.pristine = True

    async def _prove(self, commit: str) -> bool:
        """Returns whether the checks saw nothing but the commit."""
        if self.workspace is None:
            await self.prover.check_commit(commit)
            return True
        untouched = await touch_times(self.workspace)
        if await self._late_edits():
            raise JobFailed(pb.CAUSE_REJECTED, "Its folder changed before its checks could run.")
        return await self.prover.check_in_place(self.workspace, commit, untouched)

    async def _follow_rewrite(self, commit: str) -> str:
        """Returns the branch's tip, once it is rid of what the target has dropped, if that can be done."""
        job, git = self.job, self._git
        self.outcome.revives = False
        if not await rewrites.was_dropped(git, job.fork_point, self.onto, commit):
            return commit
        replayed = ""
        if job.verify.replay:
            async with self.prover.worktrees.scratch(git, job.worktree_id, commit) as scratch:
                replayed = await rewrites.replay(git, scratch, job.fork_point, self.onto, job.title)
        # With nothing left, what the target dropped was its own work, merged by hand.
        if replayed not in ("", self.onto):
            await self._move(commit, replayed, f"truss: {job.target} was rewritten")
            await self.carry()
            self._warn(await rewrites.replay_warning(git, job.fork_point, job.target, commit))
            return replayed
        self.outcome.revives = True
        self._warn(await rewrites.revival_warning(git, job.fork_point, self.onto, job.target))
        return commit

    async def _follow_below(self, restack: Restack, commit: str) -> str:
        """Returns the branch's tip, restacked if that is clean. Otherwise it is checked where it stands."""
        job, git = self.job, self._git
        if not job.verify.replay or job.below.at_work or restack.keeps_history or not await restack.is_due(git, commit):
            return commit
        async with self.prover.worktrees.scratch(git, job.worktree_id, commit) as scratch:
            replayed = await restack.replay(git, scratch, commit)
        if replayed:
            with contextlib.suppress(TrussError):  # a file is in the way, which the sync that follows names
                await self._move(commit, replayed, f"rebase: restacked on {restack.name}")
                commit = replayed
            await self.carry()
        return commit

    async def _move(self, commit: str, new_tip: str, why: str) -> None:
        if self.workspace:
            async with self.checkouts.locked(self.workspace):
                await undo_own_changes(self.workspace, self._origins)
        await repo.move_branch(self.checkouts, self.workspace or self._git, self.job.branch, commit, new_tip, why)

    async def _describe(self, commit: str) -> None:
        outcome = self.outcome
        outcome.commit = commit
        if self.restack:
            outcome.base = await self.restack.report(self._git, commit)
        else:
            outcome.base = await repo.merge_base(self._git, self.onto, commit)
        if not outcome.base:
            raise JobFailed(pb.CAUSE_UNSPECIFIED, f"{self.job.branch} shares no history with {self.job.target}.")
        outcome.fork_point = self.job.fork_point if outcome.revives else outcome.base
        outcome.message = await draft_message(self._git, self.job.title, outcome.base, commit)
        changes = [change.message() for change in await between(self._git, outcome.base, commit).changes()]
        outcome.paths[:] = [change.path for change in changes[:MOST_PATHS]]
        outcome.file_count = len(changes)
        outcome.added, outcome.removed = sum(c.added for c in changes), sum(c.removed for c in changes)

    async def _sorted(self) -> Sorted:
        return await sort_changes(self.workspace, self._origins, self.job.included) if self.workspace else Sorted()

    async def _late_edits(self) -> list[str]:
        if await _tips(self._git, self.job, self.prover.worktrees) != {self.outcome.commit}:
            return [self.job.branch]
        return [change.path for change in (await self._sorted()).taken]

    async def _await_quiet(self) -> None:
        """Waits until the workspace has not changed for a while, since one save is seldom the whole edit."""
        if not self.workspace:
            return
        deadline = time.monotonic() + self.prover.settings.background_timeout + QUIET_SECONDS
        now = await touch_times(self.workspace)
        while True:
            await asyncio.sleep(QUIET_SECONDS)
            before, now = now, await touch_times(self.workspace)
            if now == before:
                return
            if time.monotonic() > deadline:
                raise _restless(sorted(differing(before, now)))

    async def _name_left_out(self) -> None:
        found = await sort_folder_of(self._git, self.job, self.prover.worktrees)
        left_out = found.unsaved(includable=bool(self.workspace))
        if self.workspace:
            left_out += await ignored_work(self.workspace, self._origins)
        self.outcome.left_out.extend(left_out[:MOST_NAMED])
        self.outcome.left_out_count = len(left_out)

    def _warn(self, sentence: str) -> None:
        if valid_text(sentence) not in self.outcome.warnings:
            self.outcome.warnings.append(valid_text(sentence))


def _restless(paths: list[str]) -> JobFailed:
    why = f"Its folder keeps changing under its checks: {repo.some_of(paths)}."
    return JobFailed(pb.CAUSE_UNSPECIFIED, f"{why} Run the checks again once it is at rest.")


async def _tips(git: Git, job: pb.Job, worktrees: Worktrees) -> set[str]:
    """The branch's, in the project and in the worktree's own git folder, whose last commit may not be carried yet."""
    record = worktrees.record(job.worktree_id)
    holders = [git, worktrees.git(job.worktree_id)] if record and record.whole else [git]
    return {await repo.tip_of(each, job.branch) for each in holders}


async def sort_folder_of(git: Git, job: pb.Job, worktrees: Worktrees) -> Sorted:
    """The changes in whichever folder has the worktree's branch checked out."""
    record = worktrees.record(job.worktree_id)
    own = record and record.whole and await repo.tree_on(worktrees.git(job.worktree_id), job.branch)
    folder = own or await repo.tree_on(git, job.branch)
    if not folder or (record and not record.whole):
        return Sorted()
    return await sort_changes(Git.at_top(str(folder)), worktrees.origins(job.worktree_id), job.included)


async def require_no_stray_work(job: pb.Job, worktrees: Worktrees, reviewed: Verification, onto: str) -> None:
    """For a worktree that has left its branch. It is not watched for, since any rebase does that for a while."""
    if not (
        (record := worktrees.record(job.worktree_id)) and record.whole and is_checkout(worktrees.path(job.worktree_id))
    ):
        return
    git = Git.at_top(str(worktrees.path(job.worktree_id)))
    if await repo.current_branch(git) == job.branch:
        return
    commits = await git.text("rev-list", "--max-count=1", "HEAD", "--not", reviewed.commit, onto, "--")
    if commits or (await sort_changes(git, record, job.included)).taken:
        advice = "Bring it to that branch, or move it out of the folder."
        raise JobFailed(pb.CAUSE_UNSPECIFIED, f"Its worktree has work that is not on {job.branch}. {advice}")


async def require_as_reviewed(git: Git, job: pb.Job, worktrees: Worktrees, reviewed: Verification, onto: str) -> None:
    """Raises JobFailed if a merge `onto` the target would add to what was shown, or leave out what was not named.

    A host that does not merge it knows only of its own folder, and gives no `onto`.
    """
    delivered = await git.resolve(card_ref(job.worktree_id, "shared")) if job.away else reviewed.commit
    if await _tips(git, job, worktrees) != {delivered}:
        raise JobFailed(pb.CAUSE_BRANCH_MOVED, f"{job.branch} has moved since it was reviewed.")
    on_target = onto and not job.HasField("below")
    if on_target and await repo.merge_base(git, onto, reviewed.commit) not in (reviewed.base, reviewed.commit):
        why = f"{job.target} was rewritten, or took in part of this work, since it was reviewed."
        raise JobFailed(pb.CAUSE_BRANCH_MOVED, why)
    if not job.fork_point:  # every verification gives one, but for those of 0.1.0
        raise JobFailed(pb.CAUSE_BRANCH_MOVED, "An earlier Truss checked it, less strictly.")
    named = {(each.path, each.reason) for each in reviewed.left_out}
    unsaved = (await sort_folder_of(git, job, worktrees)).unsaved(includable=False)[:MOST_NAMED]
    if edited := [each.path for each in unsaved if each.reason != LITTER and (each.path, each.reason) not in named]:
        raise JobFailed(pb.CAUSE_EDITED, f"Its folder was edited after its checks: {repo.some_of(edited)}.")
