"""Running a project's set-up and checks, so that evidence is only ever about the commit that it names."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from truss_agent.features.environment.environments import NAME_VARIABLE
from truss_agent.features.worktrees import folder, submodules
from truss_agent.features.worktrees.confiner import Confiner
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.features.worktrees.folder import Stamps
from truss_agent.features.worktrees.reports.watching import with_reports
from truss_agent.features.worktrees.repository import ProjectSettings
from truss_agent.features.worktrees.runs import Check, CheckFailed, Run, failure_words
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.git.borrowing import GitFolders, disable_hooks
from truss_agent.machine.git.runner import Git
from truss_api.v1 import task_pb2
from truss_api.v1.task_pb2 import Evidence, EvidenceKind
from truss_link import job_pb2 as pb

RunCommand = Callable[[str, Path, float], Awaitable[Evidence]]


@dataclass(frozen=True)
class _Touched:
    """The files that changed in a workspace while a check ran there."""

    folder: Path
    names: set[str]
    stamps: Stamps
    # What was Truss's own before the check.
    ours: set[str]


@dataclass(frozen=True)
class Prover:
    """Its methods report each command's evidence, and raise at the first that fails: CheckFailed, for a check."""

    worktree_id: str
    repository: Git
    worktrees: Worktrees
    settings: ProjectSettings
    checks: Sequence[Check]
    run: RunCommand
    confiner: Confiner
    report: Callable[[Evidence], None]
    warn: Callable[[list[str]], None]
    # As in Work.
    foreign: bool
    # The check that has just failed. If it fails again, that evidence is left to the caller to report.
    rerun_of: Check | None = None

    async def set_up_worktree(self, workspace: Git) -> None:
        """Copies `.worktreeinclude` and runs the set-up command, and records what that made."""
        copied = await self.note_private()
        if not (copied or self.settings.setup or (workspace.folder / ".gitmodules").exists()):
            return
        before = await folder.loose_files(workspace)
        try:
            await self._copy_and_set_up(workspace, await workspace.resolve("HEAD"), copied)
        finally:
            self._claim(before, await folder.loose_files(workspace))

    async def note_private(self) -> list[str]:
        """Records that the files which `.worktreeinclude` names are the person's, and returns them."""
        if copied := await self._included():
            with self.worktrees.editing(self.worktree_id) as origins:
                origins.private = sorted({*origins.private, *map(folder.stored_name, copied)})
        return copied

    async def check_scratch(self, scratch: Git, commit: str, kind: EvidenceKind.ValueType) -> None:
        async with self._set_up_apart(scratch, commit):
            await self._prove(scratch, commit, kind)

    async def check_commit(self, commit: str, kind: EvidenceKind.ValueType = task_pb2.EVIDENCE_KIND_CHECK) -> None:
        async with self.worktrees.scratch(self.repository, self.worktree_id, commit) as scratch:
            await self.check_scratch(scratch, commit, kind)

    async def survey(self, commit: str) -> list[Run]:
        """Runs every check in a scratch checkout, however each goes, and reports none of them."""
        async with (
            self.worktrees.scratch(self.repository, self.worktree_id, commit) as scratch,
            self._set_up_apart(scratch, commit),
        ):
            return [await self._run_check(check, scratch) for check in self.checks]

    async def check_in_place(self, workspace: Git, commit: str, untouched: dict[str, int]) -> bool:
        """`untouched` are the folder's touch times from when it matched the commit. Returns whether it was pristine.

        Others can reach this folder. If it changes under a check, that says nothing, and a scratch worktree decides.
        """
        origins, changes = self.worktrees.origins(self.worktree_id), await folder.changes_in(workspace)
        bare = await folder.is_bare(workspace, changes)
        ignored = {} if bare else await folder.ignored_files(workspace)
        ours = {change.path for change in changes if origins.owns(workspace.folder, change.path)}
        reports: set[str] = set()
        try:
            for check in self.checks:
                run = await self._run_check(check, workspace)
                self._claim({}, folder.stamp(workspace.folder, run.reports))
                reports.update(run.reports)
                touched = folder.differing(untouched, await folder.touch_times(workspace)) - reports
                if touched or await workspace.resolve("HEAD") != commit:
                    break
                self._judge(check, run, commit, task_pb2.EVIDENCE_KIND_CHECK)
            else:
                return bare
        finally:
            self._claim(ignored, await folder.ignored_files(workspace))
        stamps = await asyncio.to_thread(folder.stamp, workspace.folder, touched)
        await self._check_apart(commit, _Touched(workspace.folder, touched, stamps, ours))
        return True

    async def _check_apart(self, commit: str, touched: _Touched) -> None:
        """Of what was `touched` in the workspace, it claims what the checks touch here too."""
        async with (
            self.worktrees.scratch(self.repository, self.worktree_id, commit) as scratch,
            self._set_up_apart(scratch, commit),
        ):
            untouched = await folder.touch_times(scratch)
            try:
                await self._prove(scratch, commit, task_pb2.EVIDENCE_KIND_CHECK)
            except JobFailed:
                await self._claim_alike(scratch, untouched, touched)
                raise
            await self._claim_alike(scratch, untouched, touched)

    @contextlib.asynccontextmanager
    async def _set_up_apart(self, scratch: Git, commit: str) -> AsyncIterator[None]:
        async with self.confiner.afresh(scratch.folder):
            try:
                await self._copy_and_set_up(scratch, commit, await self._included())
                yield
            except JobFailed:
                await self._tear_down(scratch, commit)
                raise
            await self._tear_down(scratch, commit)

    async def _tear_down(self, scratch: Git, commit: str) -> None:
        """Only in a project that uses its unique name. Any other's teardown may end what the worktree still needs."""
        if not (self.settings.setup and self.settings.teardown):
            return
        if await scratch.text("grep", "-lIF", NAME_VARIABLE, commit, "--", ok=(0, 1)):
            evidence = await self.run(self.settings.teardown, scratch.folder, self.settings.timeout)
            if not evidence.passed:
                self.warn(["The teardown command failed in the copy that was checked, and may have left something."])

    async def _claim_alike(self, scratch: Git, untouched: dict[str, int], touched: _Touched) -> None:
        changed = {change.path for change in await folder.changes_in(scratch)}
        made = changed & folder.differing(untouched, await folder.touch_times(scratch))
        alike = made & touched.names
        # A name with a time or a random part differs between runs, so for those the folder decides.
        places = {Path(name).parent for name in made - alike}
        new_there = {name for name in touched.names - alike - untouched.keys() if Path(name).parent in places}
        # A person may have put a file beside the project's, or edited one that the check rewrites too.
        project_places = {Path(name).parent for name in untouched}
        doubtful = {name for name in new_there if Path(name).parent in project_places}
        for name in (alike & untouched.keys()) - touched.ours:
            if not await asyncio.to_thread(folder.is_alike, touched.folder / name, scratch.folder / name):
                doubtful.add(name)
        with self.worktrees.editing(self.worktree_id) as origins:
            origins.claim({}, {key: touched.stamps[key] for key in map(folder.stored_name, alike | new_there)})
            origins.doubtful = sorted({*origins.doubtful, *map(folder.stored_name, doubtful)})

    async def _included(self) -> list[str]:
        return [] if self.foreign else await folder.included_files(self.repository)

    async def _copy_and_set_up(self, workspace: Git, commit: str, copied: list[str]) -> None:
        await asyncio.to_thread(folder.copy_files, self.repository.folder, copied, workspace.folder)
        if (workspace.folder / ".gitmodules").exists():
            self.warn(await submodules.fill(workspace, (await GitFolders.of(self.repository)).common))
        if self.settings.setup:
            evidence = await self.run(self.settings.setup, workspace.folder, self.settings.timeout)
            if self.foreign:  # a set-up often installs the commit's own
                await disable_hooks(workspace)
            evidence.kind, evidence.commit = task_pb2.EVIDENCE_KIND_SETUP, commit
            self.report(evidence)
            if not evidence.passed:
                said = failure_words("The set-up command", Run(evidence), self.settings.timeout)
                raise JobFailed(pb.CAUSE_UNSPECIFIED, said)

    async def _prove(self, workspace: Git, commit: str, kind: EvidenceKind.ValueType) -> None:
        for check in self.checks:
            self._judge(check, await self._run_check(check, workspace), commit, kind)

    async def _run_check(self, check: Check, workspace: Git) -> Run:
        place = workspace.folder / check.place
        if not place.is_dir():
            raise JobFailed(pb.CAUSE_REJECTED, f"Its checks run in {check.place}, which the commit lacks.")
        run = partial(self.run, check.command, place, self.settings.timeout)
        return await with_reports(run, workspace, check.place, self.confiner.temporary_of(workspace.folder))

    def _judge(self, check: Check, run: Run, commit: str, kind: EvidenceKind.ValueType) -> None:
        evidence = run.evidence
        evidence.kind, evidence.commit = kind, commit
        evidence.rerun = check == self.rerun_of
        if evidence.passed or not evidence.rerun:
            self.report(evidence)
        if not evidence.passed:
            raise CheckFailed(check, run, self.settings.timeout)

    def _claim(self, before: Stamps, after: Stamps) -> None:
        if before != after:
            with self.worktrees.editing(self.worktree_id) as origins:
                origins.claim(before, after)
