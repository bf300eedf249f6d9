"""The files through which a commit could instruct its reviewer's harness, or have that run something."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from truss_agent.harnesses.catalog.environment import expand
from truss_agent.harnesses.catalog.located import Located
from truss_agent.machine.files.folders import remove_folder


@dataclass(frozen=True)
class Steering:
    """Patterns, in lower case. A folder counts whole, since it may be a link to where the files really are."""

    # Names, at any depth.
    anywhere: frozenset[str]
    # Paths from the top.
    at_top: frozenset[str]

    @classmethod
    def of(cls, reviewer: Located, others: Iterable[Located]) -> "Steering":
        """Every harness's own names count, since they read one another's, and one that was added declares none."""
        anywhere, at_top = set(), set()
        if (trust := reviewer.declaration.entry.trust) and trust.gates_tools:
            at_top.add(".env")
        for harness in (reviewer, *others):
            entry = harness.declaration.entry
            files = _in_project([*(entry.trust.files if entry.trust else ()), *entry.reads.rules, *entry.local_files])
            skills = entry.reads.skills
            if harness is reviewer:
                skills = [expand(pattern, harness.env, harness.row.name) for pattern in skills]
            for path in [*files, *_in_project(skills)]:
                first, _, rest = path.partition("/")
                if first.startswith(".") or (path in files and not rest):
                    anywhere.add(first)
                elif harness is reviewer:  # such as `skills`, which elsewhere may be the project's own code
                    at_top.add(path)
        return cls(frozenset(anywhere), frozenset(at_top))

    def exclusions(self) -> bytes:
        """For a sparse checkout. They hold in any case of letters, as some file systems and harnesses do."""
        patterns = [*sorted(self.anywhere), *(f"/{path}" for path in sorted(self.at_top))]
        return os.fsencode("".join(f"!{_in_any_case(pattern)}\n" for pattern in patterns))

    def remove_from(self, top: Path) -> None:
        """For submodules, which a sparse checkout does not reach. It blocks."""
        for parent, folders, files in os.walk(top):
            for name in [*folders, *files]:
                if any(fnmatchcase(name.lower(), pattern) for pattern in self.anywhere):
                    path = Path(parent, name)
                    if path.is_dir() and not path.is_symlink():
                        remove_folder(path)
                    else:
                        path.unlink()
            folders[:] = [name for name in folders if name != ".git"]


def _in_project(patterns: Iterable[str]) -> list[str]:
    inside = (text.removeprefix("^") for text in patterns if text and not text.startswith(("/", "~", "..", "$")))
    return [name.removeprefix("./").rstrip("/").lower() for text in inside for name in text.split("|")]


def _in_any_case(pattern: str) -> str:
    return "".join(f"[{each}{each.upper()}]" if each.isascii() and each.isalpha() else each for each in pattern)
