"""Each kind of job. All are harmless to repeat, since one that a crash cuts short is given again."""

import contextlib
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from truss_agent.cards import repository as repo
from truss_agent.cards.committing import commit_as_it_stands, commit_for_review
from truss_agent.cards.repository import ProjectSettings, ref, some_of
from truss_agent.cards.setback import Setback
from truss_agent.cards.travel import Travel, forget
from truss_agent.cards.worktrees import Worktrees, copy_included, ignored_files
from truss_agent.git.runner import Git
from truss_agent.text import valid_text
from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_job_pb2 as pb
from truss_api.v1 import task_pb2
from truss_api.v1.task_pb2 import Evidence, EvidenceKind

MOST_PATHS = 2000
_QUOTED_OUTPUT = 4000

RunCommand = Callable[[str, Path, float], Awaitable[Evidence]]


class Work:
    """One job. Its methods fill in `outcome`, and raise Setback or TrussError."""

    def __init__(
        self, job: pb.Job, worktrees: Worktrees, travel: Travel, run: RunCommand, report: Callable[[Evidence], None]
    ) -> None:
        self.outcome = pb.JobOutcome()
        self._job = job
        self._worktrees = worktrees
        self._travel = travel
        self._root = job.root
        self._run = run
        self._report = report
        self._settings = ProjectSettings()

    @property
    def _git(self) -> Git:
        return Git.at_top(self._root)

    async def find_repository(self) -> None:
        if self._job.away:
            self._root = str((await self._travel.repository(self._job.root, self._job.project_id)).folder)

    async def prepare(self) -> None:
        job, git = self._job, self._git
        onto = await self._read_target()
        if not await repo.tip_of(git, job.branch):
            await git.run("branch", "--no-track", job.branch, onto)
        if job.workspace == task_pb2.WORKSPACE_UNSPECIFIED:
            self.outcome.folder = str(await repo.tree_on(git, job.branch) or "")
            return
        await repo.require_identity(git)
        workspace = await (
            self._take_checkout() if job.workspace == task_pb2.WORKSPACE_CHECKOUT else self._take_worktree()
        )
        self.outcome.folder = str(workspace.folder)
        if job.prepare.merge_target and not await workspace.resolve("MERGE_HEAD"):
            await self._merge(workspace, onto, f"Merge {job.target} into {job.branch}")

    async def verify(self) -> None:
        job, git = self._job, self._git
        onto = await self._read_target()
        workspace = self._workspace() if job.verify.commit else None
        if workspace:
            self.outcome.folder = str(workspace.folder)
            await commit_for_review(workspace, job.branch, job.title)
        commit = await repo.require_tip(git, job.branch)
        await self._describe(onto, commit)
        if job.away:
            await self._travel.deliver(git, job, commit)
        if not self.outcome.file_count:
            raise Setback(pb.SETBACK_REJECTED, f"Nothing has changed: {job.branch} has no diff from {job.target}.")
        if not self.outcome.checks:
            return
        if workspace is None:
            async with self._worktrees.scratch(git, job.task_id, commit) as scratch:
                await self._furnish(scratch, commit)
                await self._check(scratch, commit, task_pb2.EVIDENCE_KIND_CHECK)
            self.outcome.pristine = True
            return
        bare = not await ignored_files(workspace) and not await repo.uncommitted(workspace)
        own = job.workspace == task_pb2.WORKSPACE_WORKTREE
        async with self._worktrees.claiming(job.task_id) if own else contextlib.nullcontext():
            await self._check(workspace, commit, task_pb2.EVIDENCE_KIND_CHECK)
        self.outcome.pristine = (
            bare and not await repo.uncommitted(workspace) and await workspace.resolve("HEAD") == commit
        )

    async def hand_in(self) -> None:
        job, git = self._job, self._git
        if workspace := self._workspace():
            await commit_as_it_stands(workspace, job.branch, f"Unfinished: {job.title}")
        await self._travel.deliver(git, job, await repo.require_tip(git, job.branch))

    async def build_merge(self) -> None:
        job, git, reviewed = self._job, self._git, self._job.build_merge.reviewed
        onto = self.outcome.base = await self._read_target()
        if await repo.tip_of(git, job.branch) != reviewed.commit:
            raise Setback(pb.SETBACK_BRANCH_MOVED, f"{job.branch} has moved since it was reviewed.")
        forward = await repo.contains(git, reviewed.commit, onto)
        proved = not self.outcome.checks or (reviewed.pristine and set(self.outcome.checks) <= set(reviewed.checks))
        self.outcome.commit = reviewed.commit
        if forward and proved:
            return
        async with self._worktrees.scratch(git, job.task_id, reviewed.commit if forward else onto) as scratch:
            if not forward:
                await repo.require_identity(git)
                if conflicts := await self._merge(
                    scratch, reviewed.commit, f"Merge card {job.task_id[:8]}: {job.title}"
                ):
                    self.outcome.paths.extend(conflicts[:MOST_PATHS])
                    raise Setback(pb.SETBACK_CONFLICT, f"It conflicts with {job.target} in {some_of(conflicts)}.")
            commit = self.outcome.commit = await scratch.resolve("HEAD")
            if self.outcome.checks:
                await self._furnish(scratch, commit)
                await self._check(scratch, commit, task_pb2.EVIDENCE_KIND_MERGE_CHECK)

    async def land(self) -> None:
        job, git = self._job, self._git
        onto, commit = job.land.onto, job.land.commit
        try:
            if await repo.tip_of(git, job.target) == onto != commit:
                await self._move_target(onto, commit)
        except TrussError:
            if await repo.tip_of(git, job.target) == onto:
                raise
        if not await repo.contains(git, await repo.tip_of(git, job.target), commit):
            raise Setback(pb.SETBACK_TARGET_MOVED, f"{job.target} moved while the merge was being checked.")
        self.outcome.commit = commit

    async def tidy(self) -> None:
        """It never fails: what cannot be tidied stays, with the reason."""
        job = self._job
        try:
            if job.workspace != task_pb2.WORKSPACE_CHECKOUT:
                self.outcome.kept = await self._worktrees.remove(job.task_id, dropped=job.tidy.dropped)
                if job.away and not self.outcome.kept:
                    await forget(self._git, job.task_id)
            elif await repo.current_branch(self._git) == job.branch:
                if changed := await repo.uncommitted(self._git):
                    self.outcome.kept = f"uncommitted changes: {some_of(changed)}"
                else:
                    await self._git.patient().run("switch", "--no-overwrite-ignore", "--no-guess", job.target)
        except (TrussError, OSError) as error:
            self.outcome.kept = str(error)
        self.outcome.kept = valid_text(self.outcome.kept)
        if self.outcome.kept:
            own = job.workspace != task_pb2.WORKSPACE_CHECKOUT
            self.outcome.folder = str(self._worktrees.path(job.task_id)) if own else job.root

    async def _read_target(self) -> str:
        job = self._job
        onto = await (self._travel.catch_up(self._git, job) if job.away else repo.require_tip(self._git, job.target))
        settings = self._settings = await repo.settings_at(self._git, onto, self._job.target)
        self.outcome.project_checks.extend(settings.checks)
        self.outcome.checks.extend(self._job.checks or settings.checks)
        self.outcome.retries = settings.retries
        return onto

    def _workspace(self) -> Git | None:
        if self._job.workspace == task_pb2.WORKSPACE_CHECKOUT:
            return self._git
        task_id = self._job.task_id
        return Git.at_top(str(self._worktrees.path(task_id))) if self._worktrees.record(task_id) else None

    async def _take_checkout(self) -> Git:
        git, branch = self._git, self._job.branch
        if await repo.current_branch(git) != branch:
            if changed := await repo.uncommitted(git):
                advice = "Commit or stash them, or run the card in a worktree."
                raise TrussError(
                    Reason.WORK_AT_RISK, f"{git.folder} has uncommitted changes ({some_of(changed)}). {advice}"
                )
            await git.patient().run("switch", "--no-overwrite-ignore", "--no-guess", branch)
        return git

    async def _take_worktree(self) -> Git:
        job = self._job
        record = await self._worktrees.open(self._git, job.task_id, job.branch, job.target, away=job.away)
        workspace = Git.at_top(str(self._worktrees.path(job.task_id)))
        if not record.ready:
            async with self._worktrees.claiming(job.task_id):
                await self._furnish(workspace, await workspace.resolve("HEAD"))
            record = self._worktrees.record(job.task_id) or record
            record.ready = True
            self._worktrees.save(job.task_id, record)
        return workspace

    async def _furnish(self, workspace: Git, commit: str) -> None:
        await copy_included(self._git, workspace.folder)
        if self._settings.setup:
            await self._prove(workspace, commit, task_pb2.EVIDENCE_KIND_SETUP, [self._settings.setup])

    async def _check(self, workspace: Git, commit: str, kind: EvidenceKind.ValueType) -> None:
        await self._prove(workspace, commit, kind, self.outcome.checks)

    async def _prove(self, workspace: Git, commit: str, kind: EvidenceKind.ValueType, commands: Sequence[str]) -> None:
        for command in commands:
            evidence = await self._run(command, workspace.folder, self._settings.timeout)
            evidence.kind, evidence.commit = kind, commit
            self._report(evidence)
            if not evidence.passed:
                how = (
                    f"took over {self._settings.timeout:g} s"
                    if evidence.timed_out
                    else f"exited with {evidence.exit_code}"
                )
                setting_up = kind == task_pb2.EVIDENCE_KIND_SETUP
                what = "The set-up command" if setting_up else "The check"
                said = f"{what} `{' '.join(command.split())}` {how}.\n{evidence.output[-_QUOTED_OUTPUT:]}".rstrip()
                raise Setback(pb.SETBACK_UNSPECIFIED if setting_up else pb.SETBACK_REJECTED, said)

    async def _merge(self, workspace: Git, commit: str, message: str) -> list[str]:
        """Returns the paths that conflict, which are left so."""
        try:
            options = ("--no-ff", "--commit", "--no-squash", "--no-edit", "--no-overwrite-ignore", "--no-autostash")
            await workspace.using("rerere.enabled=false").patient().run("merge", *options, "--message", message, commit)
        except TrussError:
            if conflicts := await workspace.records("diff", "-z", "--name-only", "--diff-filter=U"):
                return list(map(valid_text, conflicts))
            raise
        return []

    async def _describe(self, onto: str, commit: str) -> None:
        outcome = self.outcome
        outcome.commit, outcome.base = commit, await repo.merge_base(self._git, onto, commit)
        if not outcome.base:
            raise Setback(pb.SETBACK_UNSPECIFIED, f"{self._job.branch} shares no history with {self._job.target}.")
        changes = [change.message() for change in await repo.between(self._git, outcome.base, commit).changes()]
        outcome.paths.extend(change.path for change in changes[:MOST_PATHS])
        outcome.file_count = len(changes)
        outcome.added, outcome.removed = sum(c.added for c in changes), sum(c.removed for c in changes)

    async def _move_target(self, onto: str, commit: str) -> None:
        git, target = self._git, self._job.target
        if folder := await repo.tree_on(git, target):
            # By default git would overwrite ignored files, and a setting may have it stash the user's changes.
            options = ("--ff-only", "--commit", "--no-squash", "--no-overwrite-ignore", "--no-autostash", "--no-stat")
            await Git.at_top(str(folder)).patient().run("merge", *options, commit)
            return
        for tree in await repo.trees(git):
            for state in ("rebase-merge", "rebase-apply") if not tree.branch else ():
                file = tree.path / await Git(tree.path).text("rev-parse", "--git-path", f"{state}/head-name")
                if file.is_file() and file.read_text(errors="replace").strip() == ref(target):
                    raise TrussError(Reason.BUSY, f"{target} is being rebased in {tree.path}. Finish that first.")
        await git.run("update-ref", "-m", f"truss: merge card {self._job.task_id[:8]}", ref(target), commit, onto)
