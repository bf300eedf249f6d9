"""A checkout's uncommitted work: its status, its diffs and its index."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from truss_agent.machine.git import data
from truss_agent.machine.git.diffs import KINDS, Change, Comparison
from truss_agent.machine.git.runner import UNTRACKED, Git, literal, nul_joined
from truss_api import limits
from truss_api.v1.common_pb2 import (
    CHANGE_KIND_CONFLICTED,
    CHANGE_KIND_DELETED,
    CHANGE_KIND_MODIFIED,
    CHANGE_KIND_UNTRACKED,
    FilePatch,
)
from truss_api.v1.git_pb2 import GetGitStatusResponse

_MOST_FILES = 2000
_STATUS = ("status", "--porcelain=v2", "-z", "--branch", "--ahead-behind", "--renames")
_PATHS_ON_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")
# By what git keeps in its folder meanwhile. A rebase comes first, since it may stop in a merge.
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


async def staged(git: Git, paths: Sequence[str] = (), renames: str = "-M") -> Comparison:
    command = ("diff-index", "--cached", "--ita-invisible-in-index", renames, await git.commit_or_nothing())
    return Comparison(git, command, paths)


def unstaged(git: Git, paths: Sequence[str] = ()) -> Comparison:
    """A conflicted file is compared with our side."""
    return WithFilesOnDisk(git, ("diff-files", "--ours"), paths)


@asynccontextmanager
async def as_added(git: Git, untracked: Sequence[str]) -> AsyncIterator[Comparison]:
    """Git compares only what an index names, so they are named in a scratch one."""
    with git.unobserved().using("core.sparseCheckout=false").with_empty_index() as (naming, _):
        await naming.run("add", "--intent-to-add", *_PATHS_ON_STDIN, stdin=nul_joined(literal(untracked)))
        yield Comparison(naming, ("diff-files", "--ita-invisible-in-index"))


async def unstaged_change(git: Git, path: str) -> Change | None:
    _, _, in_files = _parse_status(await git.records(*_STATUS, "--untracked-files=all", "--", *literal([path])))
    return next((change for change in in_files if change.path == path), None)


async def read_status(git: Git, branch_only: bool) -> GetGitStatusResponse:
    # No file is ever named `.git`, so with that path git looks at none.
    scope = ("--untracked-files=no", "--", ".git") if branch_only else ("--untracked-files=all",)
    records, git_folder = await asyncio.gather(
        git.records(*_STATUS, *scope), git.text("rev-parse", "--absolute-git-dir")
    )
    headers, in_index, in_files = _parse_status(records)
    ahead, behind = headers.get("branch.ab", "0 0").split()
    status = GetGitStatusResponse(
        branch=headers["branch.head"].replace("(detached)", ""),
        head=headers["branch.oid"].replace("(initial)", ""),
        upstream=headers.get("branch.upstream", ""),
        ahead=int(ahead),
        behind=abs(int(behind)),
        operation=next((name for mark, name in _OPERATIONS.items() if Path(git_folder, mark).exists()), ""),
        prepared_message=await _prepared_message(git, git_folder),
        omitted=sum(len(changes[_MOST_FILES:]) for changes in (in_index, in_files)),
    )
    status.has_remote = bool(status.upstream or await git.text("remote"))
    if 0 < len(in_index) <= _MOST_FILES:
        await _count_lines(in_index, await staged(git))
    if 0 < sum(change.kind != CHANGE_KIND_UNTRACKED for change in in_files) <= _MOST_FILES:
        await _count_lines(in_files, unstaged(git))
    status.staged.extend(change.message() for change in in_index[:_MOST_FILES])
    status.unstaged.extend(change.message() for change in in_files[:_MOST_FILES])
    return status


class WithFilesOnDisk(Comparison):
    """A comparison whose new side is the files on disk. Its patches mark the conflicts, and add what is untracked."""

    async def patches(self, context: int, *, images: bool = False) -> AsyncGenerator[FilePatch, None]:
        paths = ("--", *literal(self.paths))
        changes, unmerged, untracked = await asyncio.gather(
            self.changes(), self.git.files("--unmerged", *paths), self.git.files(*UNTRACKED, *paths)
        )
        conflicts = {record.partition("\t")[2] for record in unmerged}
        changes = [change for change in changes if change.lines or change.binary]
        for change in changes:
            if change.path in conflicts:
                change.kind = CHANGE_KIND_CONFLICTED
        tracked = Comparison(self.git, self.command, self.paths, known=changes)
        async with aclosing(tracked.patches(context, images=images)) as patches:
            async for patch in patches:
                yield patch
        for path in sorted(conflicts - {change.path for change in changes}):
            yield FilePatch(change=Change(CHANGE_KIND_CONFLICTED, path, path).message())
        async with aclosing(_untracked_patches(self.git, untracked, images)) as patches:
            async for patch in patches:
                yield patch


async def stage(git: Git, paths: Sequence[str]) -> None:
    # Git refuses a path that is in neither the files nor the index, as the old name of a staged rename is.
    changes = await (await staged(git, paths, "--no-renames")).changes(count_lines=False) if paths else []
    removed = {change.path for change in changes if change.kind == CHANGE_KIND_DELETED}
    if left := [path for path in paths or ["."] if path not in removed or os.path.lexists(git.folder / path)]:
        # Or git would list a file outside a sparse checkout as changed, and refuse to stage it.
        sparse = await git.text("config", "--type=bool", "--default=false", "core.sparseCheckout") == "true"
        await git.patient().run(
            "add", "--all", *["--sparse"] * sparse, *_PATHS_ON_STDIN, stdin=nul_joined(literal(left))
        )


async def unstage(git: Git, paths: Sequence[str]) -> None:
    """Names each staged file, since a plain reset would also forget a merge and its conflicts."""
    if changes := await (await staged(git, paths, "--no-renames")).changes(count_lines=False):
        await git.run("reset", "--quiet", *_PATHS_ON_STDIN, stdin=nul_joined(literal(each.path for each in changes)))


async def _prepared_message(git: Git, git_folder: str) -> str:
    for name in ("SQUASH_MSG", "MERGE_MSG"):
        if prepared := data.read(Path(git_folder, name)):
            message = await git.run("stripspace", "--strip-comments", stdin=prepared)
            return limits.utf8_head(message.strip(), limits.MIB)
    return ""


async def _untracked_patches(git: Git, paths: Sequence[str], images: bool) -> AsyncGenerator[FilePatch, None]:
    readable = [
        path
        for path in paths[:_MOST_FILES]
        if not path.endswith("/") and ((git.folder / path).is_symlink() or os.access(git.folder / path, os.R_OK))
    ]
    if readable:
        async with as_added(git, readable) as comparison, aclosing(comparison.patches(0, images=images)) as patches:
            async for patch in patches:
                patch.change.kind = CHANGE_KIND_UNTRACKED
                yield patch
    for path in sorted(set(paths).difference(readable)):
        yield FilePatch(change=Change(CHANGE_KIND_UNTRACKED, path, path).message(), truncated=True)


def _parse_status(records: list[str]) -> tuple[dict[str, str], list[Change], list[Change]]:
    headers: dict[str, str] = {}
    in_index: list[Change] = []
    in_files: list[Change] = []
    fields = iter(records)
    for record in fields:
        if record[0] == "#":
            _, name, value = record.split(" ", 2)
            headers[name] = os.fsencode(value).decode(errors="replace")
            continue
        path = record.split(" ", {"?": 1, "1": 8, "2": 9, "u": 10}[record[0]])[-1]
        old_path = next(fields) if record[0] == "2" else path
        if record[0] in "?u":
            in_files.append(Change(CHANGE_KIND_UNTRACKED if record[0] == "?" else CHANGE_KIND_CONFLICTED, path, path))
            continue
        for letter, changes in zip(record[2:4], (in_index, in_files), strict=True):
            if letter != ".":
                changes.append(
                    Change(KINDS.get(letter, CHANGE_KIND_MODIFIED), old_path if letter == "R" else path, path)
                )
    return headers, in_index, in_files


async def _count_lines(changes: list[Change], comparison: Comparison) -> None:
    counted = {change.path: change for change in await comparison.changes()}
    for change in changes:
        if found := counted.get(change.path):
            change.lines, change.binary = found.lines, found.binary
