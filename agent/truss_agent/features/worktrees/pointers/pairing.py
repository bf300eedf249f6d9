"""Finds what has become of each test and helper, wherever in the diff it went and whatever it is called now."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from rapidfuzz import fuzz, process

from truss_agent.features.worktrees.pointers.outlines import Unit
from truss_agent.machine.git.diffs import Change

# How alike two bodies must be, of 100: in one file, under one name in two files, and otherwise.
_RENAMED, _MOVED, _BOTH = 65, 50, 85
# Past this many pairs of bodies, only those that are the same are looked for in other files.
_MOST_COMPARISONS = 200_000


@dataclass(frozen=True, eq=False)
class Placed:
    change: Change
    unit: Unit


class _Pairing:
    def __init__(self, before: list[Placed], after: list[Placed]) -> None:
        self.pairs: dict[Placed, Placed] = {}
        self._before = before
        self._after = after

    def join(self, key: Callable[[Placed], Hashable], likeness: int = 0) -> None:
        """Pairs those that are left and have the same key, if their bodies are at least so alike."""
        taken = set(self.pairs.values())
        left = [old for old in self._before if old not in self.pairs]
        candidates: dict[Hashable, dict[Placed, str]] = defaultdict(dict)
        for new in self._after if left else ():
            if new not in taken:
                candidates[new.unit.is_test, key(new)][new] = new.unit.gist
        allowance = _MOST_COMPARISONS
        for old in left:
            bodies = candidates[old.unit.is_test, key(old)]
            if not likeness:
                found = next(iter(bodies), None)
            elif (allowance := allowance - len(bodies)) >= 0:
                best = process.extractOne(old.unit.gist, bodies, scorer=fuzz.ratio, score_cutoff=likeness)
                found = best[2] if best else None
            else:
                return
            if found:
                self.pairs[old] = found
                del bodies[found]


def pair(before: list[Placed], after: list[Placed]) -> dict[Placed, Placed]:
    """By each that is still there. The surest signs go first."""
    pairing = _Pairing(before, after)
    pairing.join(lambda each: (each.change.path, _whole_name(each.unit), each.unit.gist))
    pairing.join(lambda each: (each.change.path, _whole_name(each.unit)))
    pairing.join(lambda each: (each.change.path, each.unit.name, each.unit.gist))
    pairing.join(lambda each: each.unit.gist or each)
    pairing.join(lambda each: (each.change.path, each.unit.name))
    pairing.join(lambda each: each.unit.name or each, _MOVED)
    pairing.join(lambda each: each.change.path if each.unit.gist else each, _RENAMED)
    pairing.join(lambda each: "anywhere" if each.unit.gist else each, _BOTH)
    return pairing.pairs


def _whole_name(unit: Unit) -> tuple[str, ...]:
    return tuple(each.name for each in unit.lineage)
