"""RSpec and Minitest."""

import re
from collections.abc import Iterator

import tree_sitter_ruby
from tree_sitter import Node

from truss_agent.features.worktrees.pointers.languages.syntax import Mark, Role, Syntax, arguments_of, name_in, text_of

_DECLARING = re.compile(r"([xf]?)(it|specify|example|scenario|test|describe|context|feature)")
_SUITES = ("describe", "context", "feature")
_SKIPPING = ("skip", "pending")
_ASSERTING = re.compile(r"(assert|refute|must_|wont_)\w*|to|to_not|not_to|should|should_not")


def _marks(nodes: list[Node]) -> Iterator[Mark]:
    for node in nodes:
        name = name_in(node, "name")
        if node.type == "class":
            yield Mark(Role.SUITE, node, name)
        elif node.type == "method":
            role = Role.TEST if name.startswith("test_") else Role.HELPER
            yield Mark(role, node, name, node.child_by_field_name("body"))
        elif node.type == "call":
            yield from _call(node)
        elif text_of(node) in _SKIPPING:
            yield Mark(Role.SKIP, node, "skip")


def _call(node: Node) -> Iterator[Mark]:
    method, block = name_in(node, "method"), node.child_by_field_name("block")
    is_bare = not node.child_by_field_name("receiver") or name_in(node, "receiver") == "RSpec"
    if is_bare and block and (declaring := _DECLARING.fullmatch(method)):
        title, *tags = map(text_of, arguments_of(node) or [block])
        yield Mark(Role.SUITE if declaring[2] in _SUITES else Role.TEST, node, title.strip("\"'"), block)
        tagged = {tag.strip(":").partition(":")[0] for tag in tags}
        if declaring[1] == "x" or tagged.intersection(_SKIPPING):
            yield Mark(Role.SKIP, node, "skip")
        if declaring[1] == "f" or "focus" in tagged:
            yield Mark(Role.ONLY, node, "only")
    elif is_bare and method in _SKIPPING:
        yield Mark(Role.SKIP, node, "skip")
    else:
        yield Mark(Role.ASSERTION if _ASSERTING.fullmatch(method) else Role.CALL, node, method)


RUBY = Syntax(
    tree_sitter_ruby.language,
    "[(class) (method) (call)] @node (body_statement (identifier) @node)",
    _marks,
    found=re.compile(r"(.*/)?(test_[^/]*|[^/]*_(spec|test))\.rb"),
)
