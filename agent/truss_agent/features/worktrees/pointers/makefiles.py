"""The part of a Makefile that some goals depend on."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

_ASSIGNMENT = re.compile(r"(?:export\s+|override\s+)?([\w.-]+)\s*(?:[:?+!]|::)?=\s*(.*)")
_RULE = re.compile(r"([^:=#]+)::?(?!=)([^;#]*)(?:;(.*))?.*")
_INCLUDE = re.compile(r"-?s?include\s+(.*)")
_REFERENCE = re.compile(r"\$[({]([\w.-]+)[)}]")
_DEEPEST_REFERENCE = 3
_LONGEST_LINE = 10_000


@dataclass
class Rule:
    line: int
    targets: list[str]
    needs: list[str]
    recipe: list[str] = field(default_factory=list)

    @property
    def may_apply_to_any(self) -> bool:
        """A pattern, a name that make works out, or a special target such as `.IGNORE`."""
        return any("%" in each or "$" in each or re.fullmatch(r"\.[A-Z_]+", each) for each in self.targets)


class Makefile:
    def __init__(self, text: str) -> None:
        self.rules: list[Rule] = []
        self.includes: list[str] = []
        # Its lines that are in no rule, by their numbers.
        self._settings: dict[int, str] = {}
        self._variables = {"MAKE": "make", "CURDIR": "."}
        for number, line in _logical_lines(text):
            self._read(number, line)

    def rules_for(self, goals: Iterable[str]) -> list[Rule]:
        """An empty goal is the default one."""
        first = next((rule.targets[0] for rule in self.rules if rule.targets and not rule.may_apply_to_any), "")
        waiting = [goal or self._variables.get(".DEFAULT_GOAL", first) for goal in goals]
        wanted: set[str] = set()
        while waiting:
            if (goal := waiting.pop()) not in wanted:
                wanted.add(goal)
                waiting += [need for rule in self.rules if goal in rule.targets for need in rule.needs]
        return [rule for rule in self.rules if wanted.intersection(rule.targets)]

    def commands_for(self, goals: Iterable[str]) -> list[str]:
        return [self._expanded(line).lstrip("@+- ") for rule in self.rules_for(goals) for line in rule.recipe]

    def bearing_on(self, goals: Iterable[str]) -> dict[str, int]:
        """All that can change what the goals do, each with its line."""
        rules = [*self.rules_for(goals), *(rule for rule in self.rules if rule.may_apply_to_any)]
        parts = {f"{rule.targets} {rule.needs} {rule.recipe}": rule.line for rule in rules}
        return parts | {line: number for number, line in self._settings.items()}

    def _read(self, number: int, line: str) -> None:
        words = " ".join(line.split())
        if not words or words.startswith(("#", ".PHONY")):
            return
        if line.startswith("\t") and self.rules:
            self.rules[-1].recipe.append(words)
        elif not _ASSIGNMENT.fullmatch(words) and (rule := _RULE.fullmatch(words)):
            targets, needs = (self._expanded(each).split() for each in rule.group(1, 2))
            self.rules.append(Rule(number, targets, needs, [rule[3]] if rule[3] else []))
        else:
            self._settings[number] = words
            if assignment := _ASSIGNMENT.fullmatch(words):
                self._variables.setdefault(assignment[1], assignment[2])
            elif include := _INCLUDE.fullmatch(words):
                self.includes += self._expanded(include[1]).split()

    def _expanded(self, text: str) -> str:
        for _ in range(_DEEPEST_REFERENCE):
            text = _REFERENCE.sub(lambda found: self._variables.get(found[1], found[0]), text)[:_LONGEST_LINE]
        return text


def _logical_lines(text: str) -> Iterable[tuple[int, str]]:
    """A backslash at a line's end joins the next to it."""
    number = 1
    for line in re.split(r"(?<!\\)\n", text):
        yield number, line.replace("\\\n", " ")[:_LONGEST_LINE]
        number += line.count("\n") + 1
