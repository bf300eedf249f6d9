"""What differs between two states, from git's plumbing: `diff-tree`, `diff-index` or `diff-files`."""

import os
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing
from dataclasses import dataclass
from typing import TypeVar

from truss_agent.machine.files.names import from_wire, to_wire
from truss_agent.machine.git.images import Version
from truss_agent.machine.git.runner import Git, literal
from truss_api import limits
from truss_api.v1 import common_pb2
from truss_api.v1.checkpoint_pb2 import ReadCheckpointDiffRequest
from truss_api.v1.common_pb2 import ChangeKind, FileChange, FilePatch, Images
from truss_api.v1.git_pb2 import ReadGitDiffRequest
from truss_api.v1.task_worktree_pb2 import ReadBranchDiffRequest

Request = TypeVar("Request", bound=ReadGitDiffRequest | ReadCheckpointDiffRequest | ReadBranchDiffRequest)
Response = TypeVar("Response")

KINDS = {"A": common_pb2.CHANGE_KIND_ADDED, "D": common_pb2.CHANGE_KIND_DELETED, "R": common_pb2.CHANGE_KIND_RENAMED}

_CONTEXT_LINES = 3
_EVERY_LINE = 10**8
_HUNK_BYTES = 4 * limits.MIB
# Conflicts have no two sides to compare. Past the threshold a file counts as binary.
_OPTIONS = ("-r", "--diff-filter=u", "--no-ext-diff", "--no-textconv")
_THRESHOLD = "core.bigFileThreshold=32m"
_ESCAPES = {byte: f"\\{byte:03o}" for byte in (*range(0x20), *range(0x7F, 0x100))} | {
    ord(character): f"\\{letter}" for character, letter in zip('\a\b\t\n\v\f\r"\\', 'abtnvfr"\\', strict=True)
}


@dataclass
class Change:
    kind: ChangeKind.ValueType
    # The same, unless it was renamed.
    old_path: str
    path: str
    old_mode: str = ""
    mode: str = ""
    # Lines added and removed, where they were counted.
    lines: tuple[int, int] | None = None
    binary: bool = False
    # Zeros for a file on disk that git has not read.
    old_blob: str = ""
    blob: str = ""
    # As in FilePatch.
    version: str = ""

    @property
    def versions(self) -> tuple[Version, Version]:
        return Version(self.old_path, self.old_mode, self.old_blob), Version(self.path, self.mode, self.blob)

    def message(self) -> FileChange:
        added, removed = self.lines or (None, None)
        old_path = "" if self.old_path == self.path else to_wire(self.old_path)
        return FileChange(
            path=to_wire(self.path), old_path=old_path, kind=self.kind, added=added, removed=removed, binary=self.binary
        )


@dataclass(frozen=True)
class Comparison:
    git: Git
    # Such as ("diff-tree", "-M", OLD, NEW).
    command: tuple[str, ...]
    # Empty means every file.
    paths: Sequence[str] = ()
    # The changes to show, where the caller has read and sifted them already.
    known: list[Change] | None = None

    async def changes(self, *, count_lines: bool = True) -> list[Change]:
        if self.known is not None:
            return self.known
        arguments = self._arguments("-z", "--raw", *(["--numstat"] if count_lines else []))
        fields = iter(await self.git.using(_THRESHOLD).records(*arguments))
        by_path: dict[str, Change] = {}
        for field in fields:
            if field.startswith(":"):
                old_mode, mode, old_blob, blob, status = field[1:].split()
                old_path = next(fields)
                path = next(fields) if status[0] == "R" else old_path
                kind = KINDS.get(status[0], common_pb2.CHANGE_KIND_MODIFIED)
                by_path[path] = Change(kind, old_path, path, old_mode, mode, old_blob=old_blob, blob=blob)
                continue
            added, removed, path = field.split("\t", 2)
            if not path:
                _, path = next(fields), next(fields)
            by_path[path].binary = added == "-"
            by_path[path].lines = None if added == "-" else (int(added), int(removed))
        return list(by_path.values())

    async def patches(self, context: int, *, images: bool = False) -> AsyncGenerator[FilePatch, None]:
        """One for each change. A file that was only touched has none."""
        by_header = {_header(change): change for change in await self.changes()}
        if not by_header:
            return
        section = _Section(None)
        arguments = self._arguments("--patch", f"--unified={min(context, _EVERY_LINE)}")
        async with aclosing(self.git.using(_THRESHOLD).lines(*arguments)) as batches:
            async for lines in batches:
                for line in lines:
                    if not line.startswith(b"diff --git "):
                        section.add(line)
                    elif (change := by_header.get(line)) is section.change:
                        section.in_hunks = False  # a file that became a link is a deletion and then an addition
                    else:
                        if section.change:
                            yield await self._patch(section, images)
                        section = _Section(change)
        if section.change:
            yield await self._patch(section, images)

    async def whole_patch(self) -> bytes:
        """As git writes it, with every unchanged line."""
        return await self.git.using(_THRESHOLD).run(*self._arguments("--patch", f"--unified={_EVERY_LINE}"))

    async def _patch(self, section: "_Section", images: bool) -> FilePatch:
        assert section.change
        patch = section.patch()
        if images and patch.HasField("images"):
            before, after = section.change.versions
            patch.images.MergeFrom(Images(before=await before.read(self.git), after=await after.read(self.git)))
        return patch

    def _arguments(self, *options: str) -> list[str]:
        return [self.command[0], *_OPTIONS, *options, *self.command[1:], "--", *literal(self.paths)]


def between(git: Git, old: str, new: str, paths: Sequence[str] = (), *, renames: bool = True) -> Comparison:
    """Compares two commits or trees."""
    return Comparison(git, ("diff-tree", "-M" if renames else "--no-renames", old, new), paths)


async def read_diff(
    request: Request,
    comparing: Callable[[Request, list[str]], AbstractAsyncContextManager[Comparison]],
    response_type: Callable[..., Response],
) -> AsyncGenerator[Response, None]:
    """Answers a diff RPC, a file at a time. `comparing` gives the two sides, and keeps them while they are read."""
    context = request.context_lines if request.HasField("context_lines") else _CONTEXT_LINES
    async with (
        comparing(request, wanted_paths(request.paths)) as comparison,
        aclosing(comparison.patches(context, images=request.images)) as patches,
    ):
        async for patch in patches:
            yield response_type(patch=patch)


def wanted_paths(paths: Iterable[str]) -> list[str]:
    return [from_wire(path) for path in paths]


class _Section:
    """One file's part of a patch."""

    def __init__(self, change: Change | None) -> None:
        self.change = change
        self.in_hunks = False
        self._lines: list[str] = []
        self._size = 0
        # The ids of both, from the `index` line, which has that of a file on disk too. A plain rename has no such line.
        self._contents = change.old_blob if change else ""

    def add(self, line: bytes) -> None:
        self.in_hunks = self.in_hunks or line.startswith(b"@@")
        if not self.in_hunks and line.startswith(b"index "):
            self._contents = line.split()[1].decode()
        if self.change and self.in_hunks and self._size <= _HUNK_BYTES:
            text = line.decode(errors="replace")
            self._size += len(text.encode())
            if self._size <= _HUNK_BYTES:
                self._lines.append(text)

    def patch(self) -> FilePatch:
        assert self.change
        patch = FilePatch(change=self.change.message(), hunks="".join(self._lines), truncated=self._size > _HUNK_BYTES)
        patch.version = self.change.version
        old, new = self.change.old_mode, self.change.mode
        if old != new:
            patch.old_mode, patch.new_mode = old.lstrip("0"), new.lstrip("0")
        if any(version.is_image for version in self.change.versions):
            patch.images.version = self._contents
        return patch


def _header(change: Change) -> bytes:
    """The line that starts its patch. Writing it is exact, where reading names out of it would be a guess."""
    return f"diff --git {_quoted(f'a/{change.old_path}')} {_quoted(f'b/{change.path}')}\n".encode()


def _quoted(path: str) -> str:
    escaped = os.fsencode(path).decode("latin-1").translate(_ESCAPES)
    return path if escaped == path else f'"{escaped}"'
