"""Finds the lines that comments are on, in files that have changed since."""

import asyncio
from difflib import SequenceMatcher
from pathlib import Path

from truss_agent.machine.files.folders import checkout_of, enterable_folder
from truss_agent.machine.files.unlinked import link_at, read_unlinked
from truss_agent.machine.git.runner import Git
from truss_api import limits
from truss_api.v1.comment_pb2 import Comment
from truss_link.host_work_pb2 import FindLinesRequest, FindLinesResponse

_NEIGHBOURS = 3
_LINE_CHARACTERS = 300
_MOST_FILES_TRIED = 20


async def find_lines(request: FindLinesRequest) -> FindLinesResponse:
    folder = enterable_folder(request.folder).resolve()
    top = checkout_of(folder) or folder
    response = FindLinesResponse(comments=request.comments)
    # A removed line and a whole file have no place in today's text.
    on_lines = [comment for comment in response.comments if comment.line and not comment.old_side]
    for path in {comment.path for comment in on_lines}:
        here = [comment for comment in on_lines if comment.path == path]
        try:
            await asyncio.to_thread(_follow_in_file, top, path, here)
        except (FileNotFoundError, NotADirectoryError):
            for comment in here:
                await _follow_to_another_file(top, comment)
        except OSError:
            continue  # it cannot be read, which says nothing of its lines
    return response


def follow(comment: Comment, lines: list[str]) -> None:
    """Moves the comment to where its line is now, or marks it outdated at the nearest place."""
    if not (comment.quote or comment.before or comment.after):
        index = comment.line - 1 if comment.line <= len(lines) else None
    elif (index := _among_its_neighbours(comment, lines)) is None:
        index = _by_alignment(comment, lines)
    comment.outdated = index is None
    if index is not None:
        comment.line = index + 1
        comment.quote = lines[index]
        comment.before[:] = lines[max(index - _NEIGHBOURS, 0) : index]
        comment.after[:] = lines[index + 1 : index + 1 + _NEIGHBOURS]


def _follow_in_file(top: Path, path: str, comments: list[Comment]) -> None:
    lines = _read_lines(top, path)
    for comment in comments:
        follow(comment, lines)


async def _follow_to_another_file(top: Path, comment: Comment) -> None:
    """Its file is gone. One other file that has the line among the same neighbours is taken for its new name."""
    comment.outdated = True
    if not comment.quote.strip() or "\0" in comment.quote or not checkout_of(top):
        return
    search = "grep", "-z", "-l", "-I", "-F", "--untracked", "-e", comment.quote
    paths = await Git.at_top(str(top)).unobserved().records(*search, ok=(0, 1))
    fitting = await asyncio.to_thread(_files_with_its_line, top, comment, paths[:_MOST_FILES_TRIED])
    if len(fitting) == 1:
        comment.path, lines = fitting.popitem()
        follow(comment, lines)


def _files_with_its_line(top: Path, comment: Comment, paths: list[str]) -> dict[str, list[str]]:
    fitting = {}
    for path in filter(str.isprintable, paths):
        try:
            lines = _read_lines(top, path)
        except OSError:
            continue
        if _among_its_neighbours(comment, lines) is not None:
            fitting[path] = lines
    return fitting


def _read_lines(top: Path, path: str) -> list[str]:
    """As a diff shows them: a link is the one line that says where it leads."""
    named = top / path
    file = named.parent.resolve() / named.name
    if not file.parent.is_relative_to(top):
        raise FileNotFoundError(path)
    if link := link_at(file):
        return [link.as_posix().encode(errors="replace").decode()]
    if not file.is_file():
        raise FileNotFoundError(path)
    content = read_unlinked(file, limits.READABLE_FILE + 1)
    if len(content) > limits.READABLE_FILE:
        raise OSError(f"{path} is too large")
    return lines_of(content)


def lines_of(content: bytes) -> list[str]:
    """As a comment quotes them."""
    lines = content.decode(errors="replace").split("\n")
    if not lines[-1]:
        lines.pop()
    return [line.removesuffix("\r")[:_LINE_CHARACTERS] for line in lines]


def _among_its_neighbours(comment: Comment, lines: list[str]) -> int | None:
    """The nearest place at which the line and all its neighbours stand as they did."""
    passage = [*comment.before, comment.quote, *comment.after]
    offset = len(comment.before)
    places = [
        index
        for index in range(offset, len(lines))
        if lines[index] == comment.quote and lines[index - offset : index - offset + len(passage)] == passage
    ]
    return min(places, key=lambda index: abs(index + 1 - comment.line), default=None)


def _by_alignment(comment: Comment, lines: list[str]) -> int | None:
    """Lines up the passage with the file, as a diff would. If the line has gone, it sets the nearest place."""
    passage = [*comment.before, comment.quote, *comment.after]
    offset = len(comment.before)
    # Indentation changes without the line becoming another.
    stripped = [line.strip() for line in lines]
    matcher = SequenceMatcher(None, [line.strip() for line in passage], stripped, autojunk=False)
    blocks = [block for block in matcher.get_matching_blocks() if any(stripped[block.b : block.b + block.size])]
    own = next((block for block in blocks if block.a <= offset < block.a + block.size), None)
    others = [block for block in blocks if block != own]
    if own:
        index = own.b + offset - own.a
        has_a_neighbour = sum(map(bool, stripped[own.b : own.b + own.size])) > 1
        twins_in_passage = sum(stripped[each.b : each.b + each.size].count(stripped[index]) for each in others)
        is_alone = stripped.count(stripped[index]) - twins_in_passage == 1
        # With no neighbour left it may be a stranger that reads the same, such as a closing brace.
        if has_a_neighbour or (others and is_alone):
            return index
    if stripped[comment.line - 1 : comment.line] == [comment.quote.strip()] and not comment.outdated:
        return comment.line - 1
    nearest = comment.line
    if others:
        longest = max(others, key=lambda block: block.size)
        nearest = longest.b + offset - longest.a + 1
    comment.line = max(min(nearest, len(lines)), 1)
    return None
