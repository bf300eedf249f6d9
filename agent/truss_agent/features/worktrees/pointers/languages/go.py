"""Go's `testing`, and testify."""

import re
from collections.abc import Iterator

import tree_sitter_go
from tree_sitter import Node

from truss_agent.features.worktrees.pointers.languages.syntax import (
    Mark,
    Role,
    Syntax,
    arguments_of,
    early_return,
    name_in,
    text_of,
)

_TEST = re.compile(r"(Test|Fuzz|Example)(?![a-z])\w*")
_SKIPPING = re.compile(r"(t|tb|b|f|\w+\.T\(\))\.Skip(f|Now)?")
_ASSERTING = re.compile(
    r"""(t|tb|f|\w+\.T\(\))\.(Errorf?|Fatalf?|Fail|FailNow) | (assert|require)\.(?!New$)\w+ | (assert|expect)[A-Z]\w*
    | \w+\.(Require|Assert)\(\)\.\w+ | (s|suite)\.(Equal|NotEqual|True|False|Nil|NotNil|NoError|Len|Contains)
    | Expect""",
    re.VERBOSE,
)


def _marks(nodes: list[Node]) -> Iterator[Mark]:
    for node in nodes:
        if node.type == "comment":
            if text_of(node).startswith("//go:build"):
                yield Mark(Role.SKIP, node, text_of(node))
        elif node.type == "call_expression":
            yield _call(node)
        else:
            yield from _function(node)


def _function(node: Node) -> Iterator[Mark]:
    name, body = name_in(node, "name"), node.child_by_field_name("body")
    if not _TEST.fullmatch(name) or name == "TestMain":
        yield Mark(Role.HELPER, node, name, body)
        return
    yield Mark(Role.TEST, node, name, body)
    for statements in body.named_children if body else ():
        yield from early_return(statements)


def _call(node: Node) -> Mark:
    callee = name_in(node, "function")
    if _SKIPPING.fullmatch(callee):
        return Mark(Role.SKIP, node, "Skip")
    if _ASSERTING.fullmatch(callee) and (arguments_of(node) or "Fail" in callee):
        return Mark(Role.ASSERTION, node)
    return Mark(Role.CALL, node, callee.rpartition(".")[2])


GO = Syntax(
    tree_sitter_go.language,
    "[(function_declaration) (method_declaration) (call_expression) (comment)] @node",
    _marks,
    found=re.compile(r"(?!(.*/)?([._]|(testdata|vendor)/)).*_test\.go"),
)
