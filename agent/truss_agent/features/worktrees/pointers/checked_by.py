"""Changes to the files that the checks run, and to the settings of their test runners and linters."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from truss_agent.features.worktrees.pointers.blobs import Edit, deed_of, line_with, pointer
from truss_agent.features.worktrees.pointers.documents import parsed, part_of, table_of
from truss_agent.features.worktrees.pointers.makefiles import Makefile
from truss_agent.features.worktrees.pointers.reach import Reach
from truss_agent.features.worktrees.repository import some_of
from truss_agent.machine.git.diffs import Change
from truss_api.v1.reading_pb2 import Pointer


@dataclass(frozen=True)
class _Tool:
    name: str
    # A pattern for the names of its own files.
    files: str
    # Its sections in the files that tools share, by the start of their names, without any `tool.` or `tool:`.
    sections: tuple[str, ...] = ()
    # The programs that mean it is used. With none it always counts, since a script may hide how tests are run.
    programs: tuple[str, ...] = ()


_TOOLS = (
    _Tool("pytest", r"conftest\.py|\.?pytest\.(ini|toml)", ("pytest",)),
    _Tool("Jest", r"jest\.(config|setup)\..+|setupTests\.\w+", ("jest",)),
    _Tool("Vitest", r"vitest\.(config|workspace|setup)\..+"),
    _Tool("Mocha", r"\.mocharc(\.\w+)?|mocha\.opts", ("mocha",)),
    _Tool("Playwright", r"playwright\.config\.\w+"),
    _Tool("RSpec", r"\.rspec|(spec|rails|test)_helper\.rb"),
    _Tool("Vitest", r"vite\.config\.\w+", programs=("vitest",)),
    _Tool(
        "coverage", r"\.coveragerc|\.nycrc.*|\.c8rc.*", ("coverage", "nyc", "c8"), ("coverage", "--cov", "nyc", "c8")
    ),
    _Tool("tox", r"tox\.toml", ("tox", "testenv"), ("tox",)),
    _Tool("nox", r"noxfile\.py", programs=("nox",)),
    _Tool("Ruff", r"\.?ruff\.toml", ("ruff",), ("ruff",)),
    _Tool("mypy", r"\.?mypy\.ini", ("mypy",), ("mypy",)),
    _Tool("Pyright", r"pyrightconfig\.json", ("pyright",), ("pyright",)),
    _Tool("Flake8", r"\.flake8", ("flake8",), ("flake8",)),
    _Tool("Pylint", r"\.?pylintrc", ("pylint",), ("pylint",)),
    _Tool("Black", "", ("black",), ("black",)),
    _Tool("ESLint", r"\.eslint(rc.*|ignore)|eslint\.config\.\w+", ("eslintConfig", "eslintIgnore"), ("eslint",)),
    _Tool("Biome", r"biome\.jsonc?", programs=("biome",)),
    _Tool("Prettier", r"\.prettier(rc.*|ignore)|prettier\.config\.\w+", ("prettier",), ("prettier",)),
    _Tool("TypeScript", r"tsconfig.*\.json", programs=("tsc", "vue-tsc")),
    _Tool("golangci-lint", r"\.golangci\.\w+", programs=("golangci-lint",)),
    _Tool("Cargo", r"\.?(clippy|rustfmt)\.toml|nextest\.toml", programs=("cargo",)),
    _Tool("RuboCop", r"\.rubocop.*\.yml", programs=("rubocop",)),
    _Tool("Rake", r"Rakefile", programs=("rake",)),
    _Tool("just", r"\.?[jJ]ustfile", programs=("just",)),
    _Tool("Task", r"Taskfile\.ya?ml", programs=("task",)),
)
_SHARED_FILES = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json")


class CheckedBy:
    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        used = {word.partition("=")[0] for word in reach.words}
        self._tools = [tool for tool in _TOOLS if not tool.programs or used.intersection(tool.programs)]

    def by_name(self, change: Change) -> Iterator[Pointer]:
        """Of a file that counts as a whole."""
        paths = {change.old_path, change.path}
        names = [PurePosixPath(path).name for path in paths]
        tool = next((tool for tool in self._tools if any(re.fullmatch(tool.files, name) for name in names)), None)
        if paths & self._reach.scripts:
            what = "a file that the checks run"
        elif tool:
            what = f"settings of {tool.name}"
        elif paths & self._reach.settings:
            what = "settings that the checks are given"
        else:
            return
        yield pointer(Pointer.KIND_CHECKED_BY, change, f"{deed_of(change)} {what}")

    def has_to_read(self, change: Change) -> bool:
        return any(
            path in self._reach.goals or PurePosixPath(path).name in _SHARED_FILES
            for path in (change.old_path, change.path)
        )

    def by_content(self, edit: Edit) -> Iterator[Pointer]:
        """Of a file in which only some parts count. One that has moved is no longer where it was read."""
        change = edit.change
        if change.old_path == change.path:
            yield from self._in_file(change, change.path, edit.old, edit.new)
        else:
            yield from self._in_file(change, change.old_path, edit.old, "")
            yield from self._in_file(change, change.path, "", edit.new)

    def _in_file(self, change: Change, path: str, old: str, new: str) -> Iterator[Pointer]:
        if goals := self._reach.goals.get(path):
            yield from _in_makefile(change, old, new, goals)
        elif PurePosixPath(path).name in _SHARED_FILES:
            before, after = parsed(path, old), parsed(path, new)
            if path.endswith("package.json"):
                yield from self._in_scripts(change, path, before, after, new)
            for tool in self._tools:
                if _sections(before, tool) != (sections := _sections(after, tool)):
                    headings = [each for name in sections for each in (f"[tool.{name}", f"{name}]", f'"{name}": {{')]
                    line = line_with(new, *headings)
                    yield pointer(Pointer.KIND_CHECKED_BY, change, f"Changes settings of {tool.name}", line)

    def _in_scripts(self, change: Change, path: str, before: object, after: object, text: str) -> Iterator[Pointer]:
        everywhere = self._reach.package_scripts.get("", set()) if before else set()
        run = sorted(self._reach.package_scripts.get(path, set()) | everywhere)
        if changed := [name for name in run if part_of(before, "scripts", name) != part_of(after, "scripts", name)]:
            words = f"Changes what the checks run: the script{'s' * (len(changed) > 1)} {some_of(changed)}"
            yield pointer(Pointer.KIND_CHECKED_BY, change, words, line_with(text, f'"{changed[0]}":'))


def _in_makefile(change: Change, old: str, new: str, goals: set[str]) -> Iterator[Pointer]:
    before, after = (Makefile(text).bearing_on(goals) for text in (old, new))
    if before.keys() != after.keys():
        line = min((line for part, line in after.items() if part not in before), default=0)
        yield pointer(Pointer.KIND_CHECKED_BY, change, "Changes what the checks run with make", line)


def _sections(document: object, tool: _Tool) -> dict[str, object]:
    tables = table_of(document) | table_of(document, "tool")
    return {name: part for name, part in tables.items() if name.removeprefix("tool:").startswith(tool.sections)}
