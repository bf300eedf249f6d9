"""Tests that a diff deletes or skips, and assertions that it removes."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from truss_agent.features.worktrees.pointers.blobs import Edit, is_deleted, pointer
from truss_agent.features.worktrees.pointers.discovery import syntax_of
from truss_agent.features.worktrees.pointers.languages.python import PYTHON
from truss_agent.features.worktrees.pointers.languages.syntax import Role
from truss_agent.features.worktrees.pointers.outlines import Statement, Unit, outline
from truss_agent.features.worktrees.pointers.pairing import Placed, pair
from truss_agent.features.worktrees.repository import some_of
from truss_api.v1.reading_pb2 import Pointer
from truss_api.wording import plural

# A file that loses more gets one pointer for them all.
_NAMED_APART = 3
# A new test that runs only where it can takes nothing from the proof.
_CONDITIONAL = re.compile(r"(skip_?(if|unless)|runIf|importorskip|assume)(?!True)", re.IGNORECASE)


def lost_proof(edits: list[Edit], is_lost: Callable[[str, str], bool]) -> Iterator[Pointer]:
    """`is_lost` says whether tests that move from one path to another are no longer run."""
    before = [Placed(edit.change, unit) for edit in edits for unit in _units(edit.change.old_path, edit.old)]
    after = [Placed(edit.change, unit) for edit in edits for unit in _units(edit.change.path, edit.new)]
    pairs = pair(before, after)
    gone: dict[tuple[str, bool], list[Placed]] = defaultdict(list)
    for old in (each for each in before if each.unit.is_test):
        new = pairs.get(old)
        if not new:
            is_hidden = not is_deleted(old.change) and is_lost(old.change.old_path, old.change.path)
            gone[old.change.path, is_hidden].append(old)
        elif new.unit.role > old.unit.role or is_lost(old.change.old_path, new.change.path):
            gone[old.change.path, True].append(old)
    for (_, is_hidden), tests in gone.items():
        yield from _gone(tests, is_hidden=is_hidden)
    yield from _newly_skipped(after, {new: old for old, new in pairs.items()})
    yield from _removed_assertions(before, after, pairs)


def _units(path: str, text: str) -> list[Unit]:
    syntax = syntax_of(path)
    units = outline(syntax, text) if syntax and text else []
    if syntax is PYTHON:  # where the last of one name replaces the others
        return list({(unit.holder, unit.name): unit for unit in units}.values())
    return units


def _gone(tests: list[Placed], *, is_hidden: bool) -> Iterator[Pointer]:
    for group in [tests] if is_hidden or len(tests) > _NAMED_APART else [[test] for test in tests]:
        first, names = group[0], _names([each.unit for each in group])
        text = f"Its runner no longer finds {names}" if is_hidden else f"Deletes {names}"
        yield pointer(Pointer.KIND_TEST_DELETED, first.change, text, first.unit.line, old=True)


def _newly_skipped(after: list[Placed], origins: dict[Placed, Placed]) -> Iterator[Pointer]:
    """One for each line, however many tests it skips."""
    by_line: dict[tuple[str, Statement], list[Placed]] = defaultdict(list)
    for new in after:
        old = origins.get(new)
        if new.unit.is_test or (old and new.unit.name):
            for skip in _beyond(new.unit.skips, Counter(each.gist for each in old.unit.skips) if old else Counter()):
                if old or not _CONDITIONAL.match(skip.gist):
                    by_line[new.change.path, skip].append(new)
    for (_, skip), skipped in by_line.items():
        names = _names([each.unit for each in skipped])
        if skip.role == Role.ONLY:
            text = f"Skips all but {names}"
        elif not skipped[0].unit.is_test:
            text = f"Skips the tests that use {names}"
        else:
            text = f"Skips {names}" if any(each in origins for each in skipped) else f"Adds, but skips, {names}"
        yield pointer(Pointer.KIND_TEST_SKIPPED, skipped[0].change, text, skip.line)


def _removed_assertions(before: list[Placed], after: list[Placed], pairs: dict[Placed, Placed]) -> Iterator[Pointer]:
    """A test has to end with fewer than it had. Those that went to another test, or to a helper, are not removed."""
    origins = {new: old for old, new in pairs.items()}
    arrived: Counter[str] = Counter()
    for new in after:
        had = origins[new].unit.assertions if new in origins else []
        arrived.update(each.gist for each in _beyond(new.unit.assertions, _gists(had)))
    in_helpers = {each.unit.name: len(each.unit.assertions) for each in after if each.unit.role == Role.HELPER}
    for old in before:
        if not (now := pairs.get(old)):
            continue
        lost = len(old.unit.assertions) - len(now.unit.assertions)
        lost -= sum(in_helpers.get(name, 0) for name in now.unit.calls - old.unit.calls if name)
        if lost <= 0:
            continue
        missing = _beyond(old.unit.assertions, _gists(now.unit.assertions))
        removed = _beyond(missing, arrived)
        if (lost := lost - (len(missing) - len(removed))) > 0:
            count = "an assertion" if lost == 1 else plural(lost, "assertion")
            text = f"Removes {count} from {_names([old.unit])}" if old.unit.name else f"Removes {count}"
            yield pointer(Pointer.KIND_ASSERTION_REMOVED, old.change, text, removed[0].line, old=True)


def _gists(statements: Iterable[Statement]) -> Counter[str]:
    return Counter(each.gist for each in statements)


def _beyond(statements: list[Statement], known: Counter[str]) -> list[Statement]:
    """Those that are not known. Each that is known is used up."""
    others = []
    for statement in statements:
        if known[statement.gist] > 0:
            known[statement.gist] -= 1
        else:
            others.append(statement)
    return others


def _names(units: list[Unit]) -> str:
    names = [unit.name if unit.name.isidentifier() else f"“{unit.name}”" for unit in units]
    return names[0] if len(names) == 1 else f"{plural(len(names), 'test')}: {some_of(names, _NAMED_APART)}"
