"""Jest, Vitest, Mocha, Playwright and Node's own runner, in JavaScript and TypeScript."""

import re
from collections.abc import Iterator
from dataclasses import replace

import tree_sitter_typescript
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

_DECLARING = re.compile(r"([xf]?)(it|test|specify|describe|context|suite)")
_SUITES = {"describe", "context", "suite"}
_SKIPPING = {"skip", "skipIf", "runIf", "todo", "failing", "fails", "fixme", "fail"}
_MODIFIERS = {*_SKIPPING, "only", "each", "for", "concurrent", "sequential", "serial", "parallel", "describe"}
_FUNCTIONS = ("arrow_function", "function_expression", "generator_function")
_ASSERTING = re.compile(r"(expect|assert)\w*")
_IDLE_ASSERTION = re.compile(r"(expect|assert(\.ok)?)\((true|false|\d+)\)")
_LONGEST_CHAIN = 8
_EXTENSION = r"\.[cm]?[jt]sx?"
_NOT_PASSED_OVER = r"(?!(.*/)?node_modules/)(.*/)?"


def _marks(nodes: list[Node]) -> Iterator[Mark]:
    for node in nodes:
        if node.type == "call_expression":
            yield from _call(node)
        elif node.type == "member_expression":
            if name_in(node, "property") == "should":
                yield Mark(Role.ASSERTION, _whole_chain(node))
        else:
            function = node.child_by_field_name("value") or node
            if function is node or function.type in _FUNCTIONS:
                yield Mark(Role.HELPER, node, name_in(node, "name"), function.child_by_field_name("body"))


def _call(node: Node) -> Iterator[Mark]:
    first, *rest = chain = _chain(node)
    if (declaring := _DECLARING.fullmatch(first)) and _MODIFIERS.issuperset(rest):
        yield from _declaration(node, declaring[1], {declaring[2], *rest})
    elif first in ("this", "t", "ctx") and rest == ["skip"]:
        yield Mark(Role.SKIP, node, "skip")
    elif _is_assertion(node, chain):
        yield Mark(Role.ASSERTION, _whole_chain(node))
    else:
        yield Mark(Role.CALL, node, chain[-1])


def _declaration(node: Node, prefix: str, words: set[str]) -> Iterator[Mark]:
    if node.parent and node.parent.type in ("call_expression", "member_expression"):
        return  # the first half of `test.each(…)(…)`
    arguments = arguments_of(node)
    function = next((each for each in arguments[1:] if each.type in _FUNCTIONS), None)
    has_title = bool(arguments) and arguments[0].type in ("string", "template_string")
    options = "".join(text_of(each) for each in arguments[1:2] if each.type == "object")
    words |= set(re.findall(r"\b(skip|only|todo)\s*:(?!\s*false)", options))
    if function or has_title:
        title = text_of(arguments[0])[1:-1] if has_title else text_of(arguments[0])
        body = function.child_by_field_name("body") if function else None
        yield Mark(Role.SUITE if words & _SUITES else Role.TEST, node, title.replace("\\", ""), body)
        yield from early_return(body if body and body.type == "statement_block" else None)
    if prefix == "x" or words & _SKIPPING or (has_title and len(arguments) == 1):
        is_conditional = words & {"skipIf", "runIf"}
        yield Mark(Role.SKIP, node, name_in(node, "function") if is_conditional else "skip")
    if prefix == "f" or "only" in words:
        yield Mark(Role.ONLY, node, "only")


def _is_assertion(node: Node, chain: list[str]) -> bool:
    """Each is counted at the call that starts it."""
    callee = name_in(node, "function")
    if callee in ("expect", "expect.soft", "expect.poll"):
        has_matcher = node.parent and node.parent.type == "member_expression"
        return bool(has_matcher) and not _IDLE_ASSERTION.fullmatch(text_of(node))
    if chain[0] == "expect" or "(" in callee or _IDLE_ASSERTION.fullmatch(text_of(node) if callee else ""):
        return chain[-1] == "expect" and chain[0] != "expect"  # supertest's
    return bool(callee) and any(_ASSERTING.fullmatch(name) for name in chain[:2])


def _chain(call: Node) -> list[str]:
    """The names in what it calls, such as `test`, `skip` and `each`. The first is empty unless that starts with one."""
    names: list[str] = []
    link = call.child_by_field_name("function")
    while link and link.type in ("call_expression", "member_expression") and len(names) < _LONGEST_CHAIN:
        if link.type == "member_expression":
            names.append(name_in(link, "property"))
        link = link.child_by_field_name("object") or link.child_by_field_name("function")
    return [text_of(link) if link and link.type in ("identifier", "this") else "", *reversed(names)]


def _whole_chain(node: Node) -> Node:
    """With the matchers that follow it."""
    for _ in range(_LONGEST_CHAIN):
        if not (node.parent and node.parent.type in ("call_expression", "member_expression")):
            break
        node = node.parent
    return node


# The grammar of TSX reads JavaScript too.
JAVASCRIPT = Syntax(
    tree_sitter_typescript.language_tsx,
    "[(call_expression) (member_expression) (function_declaration) (variable_declarator value: (_))] @node",
    _marks,
    found=re.compile(rf"{_NOT_PASSED_OVER}(__tests__/.*|([^/]*\.)?(test|spec)){_EXTENSION}"),
    also_found=re.compile(rf"{_NOT_PASSED_OVER}tests?/.*{_EXTENSION}"),
    other_runners=frozenset({"mocha", "ava", "tap", "--test"}),
)
TYPESCRIPT = replace(JAVASCRIPT, grammar=tree_sitter_typescript.language_typescript)
