"""A file's tests and their helpers, with what each asserts and what skips it."""

import bisect
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from truss_agent.features.worktrees.pointers.languages.syntax import Mark, Role, Syntax

# What a formatter adds, takes away or swaps.
_LAYOUT = str.maketrans("", "", " \t\n\\,;()'\"`")
_STRING = re.compile(r"""["][^"\n]*"|'[^'\n]*'""")
_COMPARED_CHARACTERS = 2000


class Statement(NamedTuple):
    line: int
    # Its text, in a form that reformatting does not change.
    gist: str
    role: Role


@dataclass(eq=False)
class Unit:
    """A test, a helper, a suite or the file itself."""

    role: Role
    name: str
    line: int
    holder: "Unit | None" = None
    gist: str = ""
    assertions: list[Statement] = field(default_factory=list)
    own_skips: list[Statement] = field(default_factory=list)
    calls: set[str] = field(default_factory=set)

    @property
    def is_test(self) -> bool:
        return self.role in (Role.TEST, Role.STRAY_TEST)

    @property
    def lineage(self) -> list["Unit"]:
        """Itself, and all that hold it."""
        units = [self]
        while holder := units[-1].holder:
            units.append(holder)
        return units

    @property
    def skips(self) -> list[Statement]:
        return [skip for unit in (self.lineage if self.is_test else [self]) for skip in unit.own_skips]


def outline(syntax: Syntax, text: str) -> list[Unit]:
    """Its tests and helpers, in order, and last the file itself, which has the assertions that are in none."""
    source = text.encode()
    line_ends = [found.start() for found in re.finditer(b"\n", source)]
    file = Unit(Role.HELPER, "", 0)
    units: list[Unit] = []
    enclosing = [(file, len(source) + 1)]
    for mark in syntax.marks_in(source):
        while enclosing[-1][1] <= mark.node.start_byte:
            enclosing.pop()
        holder = enclosing[-1][0]
        line = bisect.bisect_left(line_ends, (mark.at or mark.node).start_byte) + 1
        if mark.role > Role.HELPER:
            _add(holder, mark, line, source)
        elif not (holder.is_test or (holder is not file and holder.role == mark.role == Role.HELPER)):
            body = _gist(source, mark.body.start_byte, mark.body.end_byte) if mark.body else ""
            units.append(Unit(mark.role, mark.words, line, holder, body))
            enclosing.append((units[-1], mark.node.end_byte))
    return [*(unit for unit in units if unit.role != Role.SUITE), file]


def _add(holder: Unit, mark: Mark, line: int, source: bytes) -> None:
    if mark.role == Role.CALL:
        holder.calls.add(mark.words)
    elif mark.role == Role.ASSERTION:
        holder.assertions.append(Statement(line, _gist(source, mark.node.start_byte, mark.node.end_byte), mark.role))
    else:
        holder.own_skips.append(Statement(line, _condition_of(mark.words), mark.role))


def _gist(source: bytes, start: int, end: int) -> str:
    return source[start : min(end, start + _COMPARED_CHARACTERS)].decode(errors="replace").translate(_LAYOUT)


def _condition_of(skip: str) -> str:
    """Without its reason, and without the module that its name is from."""
    condition = re.split(r"\breason\s*=", skip)[0]
    condition = _STRING.sub(lambda found: "" if " " in found[0] else found[0], condition)
    return re.sub(r"^(\w+\.)+", "", condition).translate(_LAYOUT)
