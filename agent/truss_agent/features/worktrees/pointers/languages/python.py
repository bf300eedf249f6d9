"""pytest and unittest."""

import re
from collections.abc import Iterator

import tree_sitter_python
from tree_sitter import Node

from truss_agent.features.worktrees.pointers.languages.syntax import Mark, Role, Syntax, early_return, name_in, text_of

_SKIPPING = re.compile(r"(\w+\.)*mark\.(skip|skipif|xfail)|unittest\.(skip|skipIf|skipUnless|expectedFailure)")
_SKIPPING_DECORATOR = re.compile(r"@\s*((\w+\.)*(skip\w*|xfail\w*|expectedFailure))\b")
_SKIPPING_CALL = re.compile(r"(pytest\.)?(xfail|importorskip|skip)|self\.skipTest|(unittest\.)?SkipTest")
_ASSERTING_CALL = re.compile(r"(.*\.)?_?assert\w*|pytest\.(fail|deprecated_call)|self\.fail|(pytest\.)?(raises|warns)")
_IDLE_ASSERTION = re.compile(r"assert (True|1)\b[^=<>!]*|self\.assertTrue\(True\)")
_NEVER = ("False", "0", "None")
# pytest's `norecursedirs`.
_NOT_PASSED_OVER = r"(?!(.*/)?(\.[^/]+|build|dist|node_modules|venv)/)(.*/)?"


def _marks(nodes: list[Node]) -> Iterator[Mark]:
    bases = " ".join(name_in(node, "superclasses") for node in nodes if node.type == "class_definition")
    inherited = set(re.findall(r"\w+", bases))
    # Such as `needs_network = pytest.mark.skipif(…)`, which skips nothing until it is used.
    aliases: dict[str, str] = {}
    for node in nodes:
        match node.type:
            case "class_definition":
                yield Mark(Role.SUITE, _with_decorators(node), name_in(node, "name"))
            case "function_definition":
                yield from _function(node, inherited)
            case "assert_statement":
                yield from _assertion(node)
            case "call":
                yield from _call(node)
            case "decorator":
                yield from _decorator(node, aliases)
            case "assignment" if name_in(node, "left") == "__test__" and name_in(node, "right") == "False":
                yield Mark(Role.SKIP, node, "__test__")
            case "if_statement" if name_in(node, "condition") in _NEVER:
                yield Mark(Role.SKIP, node, "if False")
            case "attribute" if node.end_byte - node.start_byte < 60 and _SKIPPING.fullmatch(text_of(node)):
                yield from _marker(node, aliases)


def _function(node: Node, inherited: set[str]) -> Iterator[Mark]:
    name, body, owner = name_in(node, "name"), node.child_by_field_name("body"), _owner(node)
    if owner and owner.type == "function_definition":
        return
    whole = _with_decorators(node)
    decorators = " ".join(text_of(each).partition("(")[0] for each in whole.named_children if each.type == "decorator")
    if not name.startswith("test") or "fixture" in decorators:
        yield Mark(Role.HELPER, whole, name, body, node)
        return
    suite = name_in(owner, "name") if owner else ""
    is_found = not owner or suite.startswith("Test") or suite in inherited or name_in(owner, "superclasses")
    yield Mark(Role.TEST if is_found else Role.STRAY_TEST, whole, name, body, node)
    yield from early_return(body)


def _call(node: Node) -> Iterator[Mark]:
    callee = name_in(node, "function")
    if _SKIPPING_CALL.fullmatch(callee) and node.parent and node.parent.type != "decorator":
        yield Mark(Role.SKIP, node, callee.rpartition(".")[2])
    elif _ASSERTING_CALL.fullmatch(callee):
        yield from _assertion(node)
    else:
        yield Mark(Role.CALL, node, callee.rpartition(".")[2])


def _assertion(node: Node) -> Iterator[Mark]:
    if not _IDLE_ASSERTION.fullmatch(text_of(node)):
        yield Mark(Role.ASSERTION, node)


def _decorator(node: Node, aliases: dict[str, str]) -> Iterator[Mark]:
    text = text_of(node)
    named = _SKIPPING_DECORATOR.match(text)
    if text[1:].strip() in aliases:
        yield Mark(Role.SKIP, node, aliases[text[1:].strip()])
    elif named and not _SKIPPING.fullmatch(named[1]):  # or else it is a marker
        yield Mark(Role.SKIP, node, text[1:])


def _marker(node: Node, aliases: dict[str, str]) -> Iterator[Mark]:
    whole = node.parent if node.parent and node.parent.type == "call" else node
    holder = whole.parent
    if holder and holder.type == "assignment" and name_in(holder, "left") != "pytestmark":
        aliases[name_in(holder, "left")] = text_of(whole)
    else:
        yield Mark(Role.SKIP, whole, text_of(whole))


def _with_decorators(node: Node) -> Node:
    return node.parent if node.parent and node.parent.type == "decorated_definition" else node


def _owner(node: Node) -> Node | None:
    """The class or the function that it is defined in."""
    owner = node.parent
    while owner and owner.type not in ("class_definition", "function_definition"):
        owner = owner.parent
    return owner


PYTHON = Syntax(
    tree_sitter_python.language,
    """
    [(class_definition) (function_definition) (assert_statement) (call) (decorator) (assignment) (if_statement)
     (attribute)] @node
    """,
    _marks,
    found=re.compile(rf"{_NOT_PASSED_OVER}(test_[^/]*|[^/]*_test)\.py"),
    also_found=re.compile(r"(.*/)?test[^/]*\.py"),
    other_runners=frozenset({"unittest", "manage.py", "django-admin", "nose2"}),
)
