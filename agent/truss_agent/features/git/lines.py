"""Staging and unstaging some of a file's changed lines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest

from truss_agent.features.git import working
from truss_agent.machine.files.names import to_wire
from truss_agent.machine.git.diffs import Comparison, wanted_paths
from truss_agent.machine.git.runner import UNTRACKED, Git, literal, nul_joined
from truss_api.errors import Reason, TrussError
from truss_api.v1.git_pb2 import StageLinesRequest

_NO_FILE = "000000"
_PLAIN_FILES = {_NO_FILE, "100644", "100755"}


@dataclass
class _Line:
    sign: bytes
    # On its own side of the diff.
    number: int
    data: bytes
    chosen: bool = False


async def stage_lines(git: Git, request: StageLinesRequest) -> None:
    paths = wanted_paths(filter(None, (request.old_path, request.path)))
    if not (request.path and request.lines):
        raise TrussError(Reason.INVALID, "Name a file, and at least one of its changed lines.")
    if await git.files("--unmerged", "--", *literal(paths)):
        raise TrussError(Reason.GIT_FAILED, f"{request.path} has conflicts. Settle them, then stage the whole file.")
    if request.unstage:
        await _move(git, await working.staged(git, paths), request)
    elif paths[-1] in await git.files(*UNTRACKED, "--", *literal(paths)):
        async with working.as_added(git, paths[-1:]) as comparison:
            await _move(git, comparison, request)
    else:
        await _move(git, working.unstaged(git, paths[-1:]), request)


async def _move(git: Git, comparison: Comparison, request: StageLinesRequest) -> None:
    """Writes the index's new version from the diff's own bytes, so that any encoding and line ending holds."""
    changes = await comparison.changes(count_lines=False)
    if [to_wire(change.path) for change in changes] != [request.path]:
        raise _stale(request)
    change = changes[0]
    if not {change.old_mode, change.mode} <= _PLAIN_FILES:
        raise TrussError(Reason.UNSUPPORTED, f"{request.path} is a link or a submodule, which is staged only whole.")
    lines = list(_parse(await comparison.whole_patch()))
    changed = {(line.sign == b"-", line.number): line for line in lines if line.sign != b" "}
    for wanted in request.lines:
        line = changed.get((wanted.removed, wanted.number))
        if not line or _bare(line.data.decode(errors="replace")) != _bare(wanted.text):
            raise _stale(request)
        line.chosen = True

    in_index, other = (change.mode, change.old_mode) if request.unstage else (change.old_mode, change.mode)
    content = _with_chosen(lines, leaving=b"+" if request.unstage else b"-")
    blob = await git.text("hash-object", "-w", "--stdin", stdin=content)
    mode = "0" if other == _NO_FILE and not content else other if in_index == _NO_FILE else in_index
    await git.run("update-index", "-z", "--index-info", stdin=nul_joined([f"{mode} {blob}\t{change.path}"]))


def _parse(patch: bytes) -> Iterator[_Line]:
    """Of a patch that has one hunk, from the file's first line."""
    before = after = 0
    body = patch.partition(b"\n@@ ")[2].partition(b"\n")[2]
    for sign, text, unterminated in re.findall(rb"([ +-])(.*)\n(\\.*\n)?", body):
        before, after = before + (sign != b"+"), after + (sign != b"-")
        yield _Line(sign, before if sign == b"-" else after, text if unterminated else text + b"\n")


def _with_chosen(lines: Sequence[_Line], leaving: bytes) -> bytes:
    """The side whose lines are signed `leaving`, with the chosen changes made. A line goes where its like was."""
    result: list[bytes] = []
    for unchanged, group in groupby(lines, lambda line: line.sign == b" "):
        run = list(group)
        olds = [line for line in run if unchanged or line.sign == leaving]
        news = [line for line in run if not unchanged and line.sign != leaving]
        coming: list[bytes] = []
        for old, new in zip_longest(olds, news):
            if new and new.chosen:
                coming.append(new.data)
            if old and old.chosen:
                result += coming
                coming.clear()
            elif old:
                result.append(old.data)
        result += coming
    return b"".join([data.removesuffix(b"\n") + b"\n" for data in result[:-1]] + result[-1:])


def _bare(text: str) -> str:
    return text.rstrip("\r\n")


def _stale(request: StageLinesRequest) -> TrussError:
    return TrussError(Reason.CHANGED_MEANWHILE, f"{request.path} has changed since it was shown. Look at it again.")
