"""What a language's module has to say of a file."""

import itertools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property
from typing import NamedTuple

from tree_sitter import Language, Node, Parser, Query, QueryCursor

_LONGEST_NAME = 200


class Role(IntEnum):
    """Of two marks on one node, the earlier here holds the other."""

    SUITE = auto()
    TEST = auto()
    # It reads as a test, but is where its runner does not look.
    STRAY_TEST = auto()
    HELPER = auto()
    SKIP = auto()
    # It skips every other test.
    ONLY = auto()
    ASSERTION = auto()
    CALL = auto()


class Mark(NamedTuple):
    """It belongs to the innermost suite, test or helper whose node holds its own."""

    role: Role
    node: Node
    # A name. For a skip, what says when it applies.
    words: str = ""
    # Of a test or a helper.
    body: Node | None = None
    # Where it is shown, if that is not where its node starts.
    at: Node | None = None


@dataclass(frozen=True)
class Syntax:
    grammar: Callable[[], object]
    # A query for the nodes that `marks` is given, in the order in which they start.
    wanted: str
    marks: Callable[[list[Node]], Iterable[Mark]]
    # The paths in which its usual runner looks for tests.
    found: re.Pattern[str]
    # Those in which these other runners do too.
    also_found: re.Pattern[str] | None = None
    other_runners: frozenset[str] = frozenset()

    def marks_in(self, source: bytes) -> list[Mark]:
        """Outer ones come before those that they hold."""
        language, query = self._compiled
        nodes = QueryCursor(query).captures(Parser(language).parse(source).root_node).get("node", [])
        nodes.sort(key=lambda node: node.start_byte)
        return sorted(self.marks(nodes), key=lambda mark: (mark.node.start_byte, -mark.node.end_byte, mark.role))

    @cached_property
    def _compiled(self) -> tuple[Language, Query]:
        language = Language(self.grammar())
        return language, Query(language, self.wanted)


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def name_in(node: Node, field: str) -> str:
    """The text of a short child. A long one is no name, and copying each link of a long chain would take too long."""
    child = node.child_by_field_name(field)
    return text_of(child) if child and child.end_byte - child.start_byte <= _LONGEST_NAME else ""


def arguments_of(call: Node) -> list[Node]:
    arguments = call.child_by_field_name("arguments")
    return [each for each in arguments.named_children if each.type != "comment"] if arguments else []


def early_return(body: Node | None) -> Iterable[Mark]:
    """One that always happens skips what follows it."""
    statements = [each for each in body.named_children if "comment" not in each.type] if body else []
    for statement, following in itertools.pairwise(statements):
        if statement.type == "return_statement" and following.type != "function_declaration":
            return [Mark(Role.SKIP, statement, "return")]
    return []
