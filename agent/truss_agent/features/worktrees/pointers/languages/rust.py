"""`cargo test`. Tests may be in any file, so no other function counts as a helper."""

import re
from collections.abc import Iterator

import tree_sitter_rust
from tree_sitter import Node

from truss_agent.features.worktrees.pointers.languages.syntax import Mark, Role, Syntax, name_in, text_of

_TEST = re.compile(r"#\[(\w+::)*(test|rstest|test_case)\b")
_IGNORING = re.compile(r"#\[(ignore\b|cfg_attr\(.*,\s*ignore\b|cfg\(any\(\)\))", re.DOTALL)


def _marks(nodes: list[Node]) -> Iterator[Mark]:
    test_end = 0
    for node in nodes:
        if node.type == "macro_invocation":
            if node.start_byte < test_end and "assert" in name_in(node, "macro"):
                yield Mark(Role.ASSERTION, node)
            continue
        attributes = _attributes_of(node)
        if node.type == "mod_item":
            yield Mark(Role.SUITE, node, name_in(node, "name"))
        elif any(_TEST.match(text_of(each)) for each in attributes):
            test_end = node.end_byte
            yield Mark(Role.TEST, node, name_in(node, "name"), node.child_by_field_name("body"))
        else:
            continue
        yield from (Mark(Role.SKIP, node, text_of(at), at=at) for at in attributes if _IGNORING.match(text_of(at)))


def _attributes_of(node: Node) -> list[Node]:
    found = []
    before = node.prev_named_sibling
    while before and before.type in ("attribute_item", "line_comment", "block_comment"):
        found.append(before)
        before = before.prev_named_sibling
    return found


RUST = Syntax(
    tree_sitter_rust.language,
    "[(function_item) (mod_item) (macro_invocation)] @node",
    _marks,
    found=re.compile(r".*\.rs"),
)
