"""Turns the ways in which harnesses describe a change to a file into a Diff."""

from __future__ import annotations

import difflib
import io
from collections.abc import Iterator

from rapidfuzz.distance import Indel, Levenshtein

from truss_api.v1.common_pb2 import Body, Diff

CONTEXT_LINES = 3
# These bound the time that a diff takes on the event loop. Past both, the file is shown as rewritten.
_MOST_PAIRS_OF_LINES = 10_000 * 10_000
_MOST_CHANGED_LINES = 5_000


def text_diff(path: str, old: str, new: str) -> Diff:
    """The change from one text to another. They may be whole files, or a fragment and its replacement."""
    if not old.endswith("\n") and not new.endswith("\n"):
        # Neither ends its last line, so that is no part of the change.
        old, new = old and old + "\n", new and new + "\n"
    return _diff(path, list(_hunks(_lines(old), _lines(new))))


def patch_diff(path: str, patch: str) -> Diff:
    """From one file's unified patch, with or without its headers."""
    lines = _lines(patch)
    first_hunk = next((index for index, line in enumerate(lines) if line.startswith("@@")), len(lines))
    return _diff(path, lines[first_hunk:])


def matching_blocks(old: list[str], new: list[str]) -> list[difflib.Match]:
    """The runs of lines that both have, as difflib gives them."""
    return _Matcher(old, new).get_matching_blocks()


def _lines(text: str) -> list[str]:
    """Splits at LF alone, unlike `str.splitlines`."""
    return io.StringIO(text, newline="\n").readlines()


def _diff(path: str, lines: list[str]) -> Diff:
    signs = [line[0] for line in lines]
    return Diff(path=path, patch=Body(text="".join(lines)), added=signs.count("+"), removed=signs.count("-"))


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    for group in _Matcher(old, new).get_grouped_opcodes(CONTEXT_LINES):
        yield f"@@ -{_span(group[0][1], group[-1][2])} +{_span(group[0][3], group[-1][4])} @@\n"
        for tag, old_start, old_end, new_start, new_end in group:
            yield from _signed(" " if tag == "equal" else "-", old[old_start:old_end])
            if tag != "equal":
                yield from _signed("+", new[new_start:new_end])


def _span(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


def _signed(sign: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield sign + line if line.endswith("\n") else f"{sign}{line}\n\\ No newline at end of file\n"


class _Matcher(difflib.SequenceMatcher[str]):
    """difflib's grouping into hunks, without its own matching, which can take minutes on a large file."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        if len(old) * len(new) <= _MOST_PAIRS_OF_LINES:
            blocks = Indel.editops(old, new).as_matching_blocks()
        elif Levenshtein.distance(old, new, score_cutoff=_MOST_CHANGED_LINES, score_hint=32) <= _MOST_CHANGED_LINES:
            blocks = Levenshtein.editops(old, new, score_hint=32).as_matching_blocks()
        else:
            blocks = []
        self._blocks = [difflib.Match(block.a, block.b, block.size) for block in blocks if block.size]
        self._blocks.append(difflib.Match(len(old), len(new), 0))

    def get_matching_blocks(self) -> list[difflib.Match]:
        return self._blocks
