"""JUnit."""

import re
from collections.abc import Iterator

import tree_sitter_java
from tree_sitter import Node

from truss_agent.features.worktrees.pointers.languages.syntax import Mark, Role, Syntax, early_return, name_in, text_of

_TEST = re.compile(r"@([\w.]+\.)?(Test|ParameterizedTest|RepeatedTest|TestFactory)\b")
_SKIPPING = re.compile(r"([\w.]+\.)?(Ignore|Disabled\w*|Enabled\w+)")
_ASSERTING = re.compile(r"(assert|verify)\w*|fail")


def _marks(nodes: list[Node]) -> Iterator[Mark]:
    for node in nodes:
        name = name_in(node, "name")
        if node.type == "class_declaration":
            yield Mark(Role.SUITE, node, name)
        elif node.type == "method_declaration":
            yield from _method(node, name)
        elif node.type != "method_invocation":
            yield from [Mark(Role.SKIP, node, text_of(node))] if _SKIPPING.fullmatch(name) else ()
        elif name.startswith("assume"):
            yield Mark(Role.SKIP, node, text_of(node))
        else:
            yield Mark(Role.ASSERTION if _ASSERTING.fullmatch(name) else Role.CALL, node, name)


def _method(node: Node, name: str) -> Iterator[Mark]:
    modifiers = [each for child in node.named_children if child.type == "modifiers" for each in child.named_children]
    is_test = any(_TEST.match(text_of(each)) for each in modifiers)
    body = node.child_by_field_name("body")
    yield Mark(Role.TEST if is_test else Role.HELPER, node, name, body, node.child_by_field_name("name"))
    yield from early_return(body if is_test else None)


JAVA = Syntax(
    tree_sitter_java.language,
    "[(class_declaration) (method_declaration) (method_invocation) (marker_annotation) (annotation)] @node",
    _marks,
    found=re.compile(r"(.*/)?(Test[^/]*|[^/]*(Test|Tests|TestCase|IT))\.java"),
    # It goes by a class's annotations.
    also_found=re.compile(r"(.*/)?src/test/.*\.java"),
    other_runners=frozenset({"gradle", "gradlew"}),
)
