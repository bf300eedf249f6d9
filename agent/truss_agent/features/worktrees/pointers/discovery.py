"""Which files hold tests, and whether their runner would find them."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from truss_agent.features.worktrees.pointers.languages.go import GO
from truss_agent.features.worktrees.pointers.languages.java import JAVA
from truss_agent.features.worktrees.pointers.languages.javascript import JAVASCRIPT, TYPESCRIPT
from truss_agent.features.worktrees.pointers.languages.python import PYTHON
from truss_agent.features.worktrees.pointers.languages.ruby import RUBY
from truss_agent.features.worktrees.pointers.languages.rust import RUST
from truss_agent.features.worktrees.pointers.languages.syntax import Syntax

_BY_EXTENSION = {
    ".py": PYTHON,
    ".go": GO,
    ".rs": RUST,
    ".rb": RUBY,
    ".java": JAVA,
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".tsx"), JAVASCRIPT),
    **dict.fromkeys((".ts", ".mts", ".cts"), TYPESCRIPT),
}
_TEST_FOLDER = re.compile(r"(^|/)(tests?|testing|specs?|__tests__|e2e)/")
_OTHERS_CODE = re.compile(r"(^|/)(node_modules|vendor|testdata|fixtures|__fixtures__)/")
_IN_ANOTHER_LANGUAGE = re.compile(
    r"(test[_-].*|.*[_.-](test|spec)s?|.*(Tests?|Spec))\.(c|cc|cpp|cs|clj|dart|exs|hs|kt|lua|php|scala|sh|swift)|.*\.bats"
)


def syntax_of(path: str) -> Syntax | None:
    return _BY_EXTENSION.get(PurePosixPath(path).suffix)


def may_hold_tests(path: str) -> bool:
    """Or their helpers, in a language that the rules read."""
    syntax = syntax_of(path)
    if not syntax or _OTHERS_CODE.search(path):
        return False
    return _ease_of_finding(path) > 0 or bool(_TEST_FOLDER.search(path))


def is_test_in_another_language(path: str) -> bool:
    return bool(_IN_ANOTHER_LANGUAGE.fullmatch(PurePosixPath(path).name)) and not _OTHERS_CODE.search(path)


def is_lost(old_path: str, path: str, programs: Collection[str], named: Collection[str]) -> bool:
    """Whether tests that move so are no longer run, by checks that run these programs and name these paths."""
    if old_path == path:
        return False
    syntax, ease = syntax_of(path), _ease_of_finding(path)
    if not syntax or (_is_among(old_path, named) and not _is_among(path, named)):
        return True
    looks_further = ease > 0 and not syntax.other_runners.isdisjoint(programs)
    return ease < _ease_of_finding(old_path) and not looks_further


def _ease_of_finding(path: str) -> int:
    """2 if its language's usual runner looks there, 1 if only another does, and otherwise 0."""
    if not (syntax := syntax_of(path)):
        return 0
    if syntax.found.fullmatch(path):
        return 2
    return 1 if syntax.also_found and syntax.also_found.fullmatch(path) else 0


def _is_among(path: str, named: Collection[str]) -> bool:
    return any(f"{path}/".startswith(f"{each}/") or each == "." for each in named)
