"""Each kind of job. All are harmless to repeat, since one that a crash cuts short is given again."""

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees import rewrites
from truss_agent.features.worktrees.checking import Checking, require_as_reviewed
from truss_agent.features.worktrees.committing import commit_as_it_stands, undo_own_changes
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.features.worktrees.folder import stored_name
from truss_agent.features.worktrees.landing import land
from truss_agent.features.worktrees.left_out import ignored_entries
from truss_agent.features.worktrees.merging import build_merge, merge_into
from truss_agent.features.worktrees.proving import Prover, RunCommand
from truss_agent.features.worktrees.reading import read_target
from truss_agent.features.worktrees.repository import ProjectSettings, some_of
from truss_agent.features.worktrees.target import target_tip
from truss_agent.features.worktrees.travel import Travel, card_ref, forget
from truss_agent.features.worktrees.worktrees import Record, Worktrees
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import valid_text
from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2
from truss_link import job_pb2 as pb

_BACKGROUND_POLL_SECONDS = 0.5


class Sessions(Protocol):
    """What a job needs of the chats on this node."""

    async def end(self, session_ids: Iterable[str]) -> None:
        """Ends their processes, and returns once those are gone."""

    async def background_commands(self, session_id: str) -> list[str]: ...

    def works_in(self, folder: Path) -> bool: ...


@dataclass(frozen=True)
class Workshop:
    """The parts of the node that every job works with."""

    worktrees: Worktrees
    travel: Travel
    checkouts: Checkouts
    run: RunCommand


class Work:
    """One job. Its methods fill in `outcome`, and raise JobFailed or TrussError."""

    def __init__(self, job: pb.Job, shop: Workshop, sessions: Sessions, report: Callable[[pb.JobReport], None]) -> None:
        self.outcome = pb.JobOutcome()
        self._job = job
        self._shop = shop
        self._worktrees = shop.worktrees
        self._checkouts = shop.checkouts
        self._sessions = sessions
        self._root = job.root
        self._report = report
        self._settings = ProjectSettings()

    @property
    def folder(self) -> Path:
        """Where its agent works."""
        in_checkout = self._job.workspace == task_pb2.WORKSPACE_CHECKOUT
        return Path(self._job.root) if in_checkout else self._worktrees.path(self._job.worktree_id)

    @property
    def _git(self) -> Git:
        return Git.at_top(self._root)

    @property
    def _prover(self) -> Prover:
        return Prover(
            worktree_id=self._job.worktree_id,
            repository=self._git,
            worktrees=self._worktrees,
            settings=self._settings,
            checks=self.outcome.checks,
            run=self._shop.run,
            report=lambda evidence: self._report(pb.JobReport(evidence=evidence)),
        )

    async def find_repository(self) -> None:
        if self._job.away:
            self._root = str((await self._shop.travel.repository(self._job.root, self._job.project_id)).folder)

    async def prepare(self) -> None:
        job, git = self._job, self._git
        onto = await self._read_target()
        if not (tip := await repo.tip_of(git, job.branch)):
            await git.run("branch", "--no-track", job.branch, onto)
            tip = onto
        if await rewrites.was_dropped(git, job.fork_point, onto, tip):
            self.outcome.fork_point = job.fork_point
        else:
            self.outcome.fork_point = onto if job.prepare.merge_target else await repo.merge_base(git, onto, tip)
        if job.workspace == task_pb2.WORKSPACE_UNSPECIFIED:
            self.outcome.folder = str(await repo.tree_on(git, job.branch) or "")
            return
        await repo.require_identity(git)
        workspace = await (
            self._take_checkout() if job.workspace == task_pb2.WORKSPACE_CHECKOUT else self._take_worktree()
        )
        self.outcome.folder = str(workspace.folder)
        if job.prepare.merge_target and not await workspace.resolve("MERGE_HEAD"):
            async with self._checkouts.locked(workspace):
                await undo_own_changes(workspace, self._worktrees.origins(job.worktree_id))
                await merge_into(workspace, onto, f"Merge {job.target} into {job.branch}")

    async def verify(self) -> None:
        job = self._job
        onto = await self._read_target()
        if job.verify.awaited_session_id:
            await self._await_background(job.verify.awaited_session_id)
        workspace = self._workspace() if job.verify.commit else None
        if workspace:
            self.outcome.folder = str(workspace.folder)
        await Checking(job, self.outcome, self._prover, self._shop.travel, self._checkouts, onto, workspace).run()

    async def look(self) -> None:
        """Raises JobFailed if the card is no longer as it was reviewed."""
        job, git = self._job, self._git
        onto = "" if job.away else await target_tip(git, job.target)
        await require_as_reviewed(git, job, self._worktrees, job.watch.reviewed, onto)

    async def hand_in(self) -> None:
        job, git = self._job, self._git
        if workspace := self._workspace():
            onto = await git.resolve(card_ref(job.worktree_id, "target"))
            async with self._checkouts.locked(workspace):
                await commit_as_it_stands(workspace, job, self._worktrees.origins(job.worktree_id), onto)
        await self._shop.travel.deliver(git, job, await repo.require_tip(git, job.branch))

    async def build_merge(self) -> None:
        job = self._job
        if job.away:
            await require_as_reviewed(self._git, job, self._worktrees, job.build_merge.reviewed, "")
            return
        onto = await self._read_target()
        await build_merge(job, self.outcome, self._prover, onto)

    async def land(self) -> None:
        await land(self._git, self._job, self._checkouts, self.outcome)
        await self.tidy()

    async def tidy(self) -> None:
        """Gives the folder back. It never fails: what cannot be tidied stays, with the reason."""
        try:
            in_checkout = self._job.workspace == task_pb2.WORKSPACE_CHECKOUT
            kept = await (self._leave_checkout() if in_checkout else self._remove_worktree())
        except (TrussError, OSError) as error:
            kept = str(error)
        if kept:
            self.outcome.kept = valid_text(kept)
            self.outcome.folder = str(self.folder)

    async def _remove_worktree(self) -> str:
        job = self._job
        if self._worktrees.record(job.worktree_id):
            if job.used_by:
                return f"a chat that uses it, “{job.used_by}”"
            if self._sessions.works_in(self.folder):
                return "a chat at work in it"
        kept = await self._worktrees.remove(job.worktree_id, dropped=job.tidy.dropped)
        if job.away and not kept:
            await forget(self._git, job.worktree_id)
        return kept

    async def _leave_checkout(self) -> str:
        job, git = self._job, self._git
        if not self._worktrees.record(job.worktree_id):
            self._worktrees.forget(job.worktree_id)
        if await repo.current_branch(git) != job.branch:
            return ""
        # Untracked files, such as those left out, are in nobody's way.
        if changed := await git.records("diff", "-z", "--name-only", "--no-renames", "HEAD", "--"):
            return f"uncommitted changes: {some_of(changed)}"
        await self._switch(job.target)
        return ""

    async def _read_target(self) -> str:
        onto, self._settings = await read_target(self._git, self._job, self._shop.travel, self.outcome)
        return onto

    async def _await_background(self, session_id: str) -> None:
        """Waits for what the agent left running, and ends that once its time is up."""
        seconds = self._settings.background_timeout
        deadline = time.monotonic() + seconds
        shown = ""
        while running := await self._sessions.background_commands(session_id):
            first = f"`{running[0]}`"
            if time.monotonic() >= deadline:
                await self._sessions.end([session_id])
                self.outcome.warnings.append(f"Its agent left {first} running, which was ended after {seconds:g} s.")
                break
            if first != shown:
                shown = first
                waiting = f"Its checks wait up to {seconds:g} s for {first}, which its agent left running."
                self._report(pb.JobReport(waiting=waiting))
            await asyncio.sleep(_BACKGROUND_POLL_SECONDS)
        if shown:
            # A harness may wake its agent for the result, which calls this job off.
            await asyncio.sleep(_BACKGROUND_POLL_SECONDS)
            self._report(pb.JobReport(waiting=""))

    def _workspace(self) -> Git | None:
        if self._job.workspace == task_pb2.WORKSPACE_CHECKOUT:
            return self._git
        record = self._worktrees.record(self._job.worktree_id)
        return Git.at_top(str(self.folder)) if record and record.whole else None

    async def _take_checkout(self) -> Git:
        git, job = self._git, self._job
        if await repo.current_branch(git) != job.branch:
            if changed := await repo.uncommitted(git):
                advice = "Commit or stash them, or run the card in a worktree."
                raise TrussError(
                    Reason.WORK_AT_RISK, f"{git.folder} has uncommitted changes ({some_of(changed)}). {advice}"
                )
            if not self._worktrees.record(job.worktree_id):
                private = list(map(stored_name, await ignored_entries(git)))
                self._worktrees.save(job.worktree_id, Record(job.root, job.branch, job.target, private=private))
            await self._switch(job.branch)
        return git

    async def _switch(self, branch: str) -> None:
        async with self._checkouts.locked(self._git) as git:
            await git.patient().run("switch", "--no-overwrite-ignore", "--no-guess", branch)

    async def _take_worktree(self) -> Git:
        job = self._job
        record = await self._worktrees.open(self._git, job.worktree_id, job.branch, job.target, away=job.away)
        workspace = Git.at_top(str(self.folder))
        if not record.ready:
            try:
                await self._prover.set_up_worktree(workspace)
            except (JobFailed, TrussError):
                self._worktrees.mark_whole(job.worktree_id, ready=False)
                raise
            self._worktrees.mark_whole(job.worktree_id, ready=True)
        return workspace
