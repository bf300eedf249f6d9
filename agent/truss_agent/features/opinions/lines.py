"""Checks the place of a finding against the commit that is reviewed. Its errors are for a model."""

import difflib
from collections.abc import Sequence
from pathlib import PurePosixPath

from truss_agent.features.git.commented_lines import follow, lines_of
from truss_agent.features.worktrees.repository import some_of
from truss_agent.machine.git.diffs import Change, between
from truss_agent.machine.git.runner import Git
from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.common_pb2 import CHANGE_KIND_ADDED, CHANGE_KIND_DELETED

_WHOLE_FILE = "Give line 0, for the whole file."
# A comment keeps only the start of a long line.
_COMPARED_CHARACTERS = 100


async def place_in(git: Git, base: str, commit: str, given: Comment) -> Comment:
    changes = await between(git, base, commit).changes(count_lines=False)
    change = next((each for each in changes if each.path == given.path), None)
    was_deleted = bool(change and change.kind == CHANGE_KIND_DELETED)
    place = Comment(path=given.path, line=given.line, old_side=bool(given.line) and (given.old_side or was_deleted))
    if not change and await _size_of(git, f"{commit}:{place.path}") is None:
        raise _no_such_file(place.path, changes)
    if not place.line:
        return place
    version = f"{commit}:{place.path}"
    if place.old_side:
        if not change or change.kind == CHANGE_KIND_ADDED:
            raise TrussError(Reason.NOT_FOUND, f"No line was removed from {place.path}. Leave out `removed`.")
        version = f"{base}:{change.old_path}"
    lines = await _lines_in(git, version, place.path)
    _require_line(lines, place, given.quote)
    follow(place, lines)
    return place


async def _size_of(git: Git, version: str) -> int | None:
    """None unless it is a file."""
    described = await git.text("cat-file", "--batch-check=%(objecttype) %(objectsize)", stdin=f"{version}\n".encode())
    kind, _, size = described.partition(" ")
    return int(size) if kind == "blob" else None


async def _lines_in(git: Git, version: str, path: str) -> list[str]:
    size = await _size_of(git, version)
    if size is None or size > limits.READABLE_FILE:
        raise TrussError(Reason.NOT_FOUND, f"{path} has no lines that can be shown. {_WHOLE_FILE}")
    content = await git.run("cat-file", "blob", version)
    if b"\0" in content:
        raise TrussError(Reason.NOT_FOUND, f"{path} is not text. {_WHOLE_FILE}")
    return lines_of(content)


def _require_line(lines: Sequence[str], place: Comment, quote: str) -> None:
    words = " ".join(quote.strip().partition("\n")[0].split())[:_COMPARED_CHARACTERS]
    fitting = [number for number, line in enumerate(lines, 1) if words in " ".join(line.split())]
    if place.line in fitting:
        return
    version = "before this work" if place.old_side else "in the commit"
    if place.line > len(lines):
        fault = f"{place.path} ends at line {len(lines)} {version}."
    else:
        fault = f"Line {place.line} of {place.path} reads `{lines[place.line - 1].strip()}` {version}."
    if words and fitting:
        advice = f"Your quote is on line {some_of(list(map(str, fitting)))}."
    else:
        advice = "Give a number from the diff, with `removed` for a line marked -. Your own edits do not count."
    raise TrussError(Reason.NOT_FOUND, f"{fault} {advice}")


def _no_such_file(path: str, changes: Sequence[Change]) -> TrussError:
    changed = [each.path for each in changes]
    name = PurePosixPath(path).name
    alike = [each.path for each in changes if each.old_path == path or PurePosixPath(each.path).name == name]
    if meant := alike or difflib.get_close_matches(path, changed):
        advice = f"Did you mean {some_of(meant)}?"
    else:
        advice = f"It changes {some_of(changed, 10)}."
    return TrussError(
        Reason.NOT_FOUND, f"The commit has no file {path}. Paths start at the top of your folder. {advice}"
    )
