"""Removing a worktree's folder. It removes none that holds anybody's work, unless that is to go to the trash."""

import asyncio
import contextlib
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from send2trash import send2trash  # type: ignore[import-untyped]

from truss_agent.features.worktrees import folder, submodules
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.carrying import Carrier
from truss_agent.features.worktrees.commands import CommandRunner
from truss_agent.features.worktrees.drafts import target_of
from truss_agent.features.worktrees.mirroring import mirrored_commits
from truss_agent.features.worktrees.repository import some_of
from truss_agent.features.worktrees.tips import card_ref
from truss_agent.features.worktrees.worktrees import Record, Worktrees
from truss_agent.machine.git.borrowing import GitFolders
from truss_agent.machine.git.runner import UNTRACKED, Git
from truss_api.errors import TrussError

_QUOTED_OUTPUT = 120
# Folders that dev servers own and make again at every start, but do not mark as caches.
_DEV_SERVER_CACHE = re.compile(
    r"""(^|/)( node_modules/\.(vite|vite-temp|cache|astro) | \.vitepress/cache | tmp/cache/(bootsnap|assets)
    | \.(next|nuxt|svelte-kit|astro|angular|react-router|docusaurus|parcel-cache|jekyll-cache|turbo) )/""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Remover:
    worktrees: Worktrees
    carrier: Carrier
    runner: CommandRunner
    # Stops a worktree's previews, lets none start meanwhile, and gives whether any ran.
    without_previews: Callable[[str], contextlib.AbstractAsyncContextManager[bool]]

    async def work_at_risk(self, worktree_id: str, *, dropped: bool = False, merged: bool = False) -> str:
        """What would be lost with it. Empty if nothing would. Once it is `merged`, ignored files do not count."""
        record = self.worktrees.record(worktree_id)
        if not record or not record.whole:
            return ""
        try:
            git = self.worktrees.git(worktree_id)
            changed = folder.without_caches([change.path for change in await folder.changes_in(git)])
            if theirs := [name for name in changed if not record.may_destroy(git.folder, name)]:
                return f"uncommitted changes: {some_of(theirs)}"
            if at_risk := await _commits_at_risk(git, worktree_id, record, dropped):
                return at_risk
            if nested := await folder.nested_repositories(git):
                return f"a repository of its own in {some_of(nested)}"
            ignored = [] if merged else await _ignored_work(git, record)
        except TrussError as error:
            return f"whatever it holds, since git cannot read it: {error.message}"
        return f"ignored files: {some_of(ignored)}" if ignored else ""

    async def remove(
        self, worktree_id: str, *, trash: bool = False, dropped: bool = False, merged: bool = False
    ) -> str:
        """Removes it, or returns the work at risk. With `trash`, one that holds work goes to the host's trash."""
        if not (record := self.worktrees.record(worktree_id)):
            async with self.without_previews(worktree_id):
                await self.worktrees.destroy(worktree_id)
            return ""
        with contextlib.suppress(TrussError):  # then its commits are found to be at risk
            await self.carrier.carry(worktree_id, in_job=dropped)
        at_risk = await self.work_at_risk(worktree_id, dropped=dropped, merged=merged)
        if at_risk and not (trash or dropped):
            return at_risk
        async with self.without_previews(worktree_id) as previewed:
            if at_risk and not trash:
                return at_risk
            failure, torn_down = await self._tear_down(worktree_id, record) if record.whole else ("", False)
            if failure and not trash:
                return failure
            if previewed or torn_down:
                at_risk = await self.work_at_risk(worktree_id, dropped=dropped, merged=merged)
            if at_risk and not trash:
                return at_risk
            async with self.carrier.alone(worktree_id):
                if at_risk:
                    await asyncio.to_thread(send2trash, self.worktrees.path(worktree_id))
                elif merged and record.whole:
                    await self._trash_ignored(worktree_id)
                await self.worktrees.destroy(worktree_id)
        await self.runner.confiner.discard(worktree_id)
        return ""

    async def _tear_down(self, worktree_id: str, record: Record) -> tuple[str, bool]:
        """Runs the target's teardown command. Returns how that failed, and whether there was one."""
        try:
            project, git = Git.at_top(record.root), self.worktrees.git(worktree_id)
            commit = await target_of(worktree_id, record) or record.fork_point
            settings = await repo.settings_at(project, commit, record.target) if commit else repo.ProjectSettings()
            if not settings.teardown:
                return "", False
            before = await folder.loose_files(git)
            evidence = await self.runner.run(record.root, settings.teardown, git.folder, settings.timeout)
            after = await folder.loose_files(git)
        except TrussError as error:
            return f"a teardown command that could not be looked for or run: {error.message}", False
        with self.worktrees.editing(worktree_id) as origins:
            origins.claim(before, after)
        if evidence.passed:
            return "", True
        how = f"took over {settings.timeout:g} s" if evidence.timed_out else f"exited with {evidence.exit_code}"
        said = evidence.output.strip().rpartition("\n")[2][-_QUOTED_OUTPUT:]
        return f"a teardown command that {how}" + (f" (“{said}”)" if said else ""), True

    async def _trash_ignored(self, worktree_id: str) -> None:
        """They go as one folder, named as the worktree's was. The originals stay until that has worked."""
        git = self.worktrees.git(worktree_id)
        if names := await _ignored_work(git, self.worktrees.origins(worktree_id)):
            await asyncio.to_thread(_trash_copies, git.folder, names, self.worktrees.file(worktree_id, ".trash"))


async def _commits_at_risk(git: Git, worktree_id: str, record: Record, dropped: bool) -> str:
    project = Git.at_top(record.root)
    if record.away:
        kept = await project.resolve(card_ref(worktree_id, "shared"))
    else:
        kept = await (repo.tip_of(project, record.branch) if dropped else target_of(worktree_id, record))
    safe = {kept, record.merged_commit}
    if await _leads_beyond(git, safe, "HEAD"):
        return f"commits that are not {'on the host that merges it' if record.away else f'in {record.target}'}"
    if await git.resolve("refs/stash"):
        return "stashed changes"
    if await _leads_beyond(git, safe | mirrored_commits(git.folder / ".git"), "--branches", "--tags"):
        return "commits on another branch of its own"
    for inner in await submodules.filled(git):
        known = mirrored_commits((await GitFolders.of(inner)).own)
        pinned = {await inner.resolve(submodules.PLACED)} if record.merged_commit else set()
        unpublished = ("HEAD", "--branches", "--not", "--remotes", "--tags")
        if await inner.resolve("refs/stash") or await _leads_beyond(inner, known | pinned, *unpublished):
            return f"commits or stashed changes in the submodule {inner.folder.relative_to(git.folder)}"
    return ""


async def _leads_beyond(git: Git, safe: set[str], *starts: str) -> bool:
    """Whether a commit that `starts` lead to is in the history of none that is `safe`."""
    excluded = "".join(f"^{commit}\n" for commit in safe if commit).encode()
    return bool(await git.text("rev-list", "--max-count=1", "--ignore-missing", "--stdin", *starts, stdin=excluded))


async def _ignored_work(git: Git, origins: folder.Origins) -> list[str]:
    """The ignored files that Truss did not put there, its submodules' too. Caches are left out."""
    names = []
    for each in (git, *await submodules.filled(git)):
        prefix = "" if each is git else f"{each.folder.relative_to(git.folder)}/"
        names += [prefix + name for name in folder.without_caches(await each.files(*UNTRACKED, "--ignored"))]
    names = [name for name in names if not _DEV_SERVER_CACHE.search(name)]
    return await asyncio.to_thread(lambda: [name for name in names if not origins.owns(git.folder, name)])


def _trash_copies(top: Path, names: list[str], staging: Path) -> None:
    shutil.rmtree(staging, ignore_errors=True)
    try:
        for name in names:
            copy = staging / top.name / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if name.endswith("/"):  # a repository
                shutil.copytree(top / name, copy, symlinks=True, copy_function=folder.link_or_copy)
            elif os.path.lexists(top / name):
                folder.link_or_copy(top / name, copy)
        send2trash(staging / top.name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
