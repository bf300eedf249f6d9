"""Tells from a project's lock files, scripts and Makefile how it is set up and checked. All of this blocks."""

import contextlib
import json
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

_NODE_INSTALLS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "bun.lockb": "bun install --frozen-lockfile",
    "package-lock.json": "npm ci",
    "npm-shrinkwrap.json": "npm ci",
}
_NODE_SCRIPTS = ("lint", "typecheck", "type-check", "check", "test")
# Such a script never ends, rewrites files, or is the one that `npm init` leaves.
_UNFIT_SCRIPT = re.compile(r"--(watch|watchAll|fix|write)(\s|$)|no test specified")
# How each installs, and runs a program.
_PYTHON_MANAGERS = {
    "uv.lock": ("uv sync --locked", "uv run "),
    "poetry.lock": ("poetry install", "poetry run "),
    "pdm.lock": ("pdm sync", "pdm run "),
    "Pipfile.lock": ("pipenv sync --dev", "pipenv run "),
}
_REQUIREMENTS = ("requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt")
_PYTHON_CHECKS = {"ruff": "ruff check", "mypy": "mypy .", "pytest": "pytest"}
# Not `install`, which usually puts the program on the machine.
_MAKE_SETUPS = ("setup", "bootstrap", "deps")
_MAKE_RULE = re.compile(r"^([\w -]+)::?(?![:=])", re.MULTILINE)
# Their lock files are not the project's own.
ASIDE = re.compile(r"\..*|docs?|examples?|samples?|tests?|fixtures|vendor|third[-_]party|templates?")


@dataclass
class Commands:
    setup: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)


def commands_for(root: Path, subfolders: list[str]) -> Commands:
    """A toolchain counts at the top, or else in each of these subfolders. The Makefile's word comes first."""
    found = Commands()
    subfolders = [name for name in subfolders if not ASIDE.fullmatch(name)]
    for toolchain in (_node, _python, _rust, _go, _ruby, _php, _elixir, _java):
        for commands in _wherever_used(toolchain, root, subfolders):
            found.setup += commands.setup
            found.checks += commands.checks
    made = _make(root)
    return Commands(made.setup or found.setup, made.checks or found.checks)


def node_manager(folder: Path) -> str:
    """Empty if it has no lock file."""
    return _NODE_INSTALLS.get(_first_in(folder, *_NODE_INSTALLS), "").partition(" ")[0]


def python_runner(folder: Path) -> str:
    """What runs Python with the packages that its set-up installs. Empty if there is no such set-up."""
    if lock := _first_in(folder, *_PYTHON_MANAGERS):
        return f"{_PYTHON_MANAGERS[lock][1]}python"
    return ".venv/bin/python" if _python(folder) else ""


def _wherever_used(
    toolchain: Callable[[Path], Commands | None], root: Path, subfolders: list[str]
) -> Iterator[Commands]:
    if at_top := toolchain(root):
        yield at_top
        return
    for name in subfolders:
        if below := toolchain(root / name):
            enter = f"cd {shlex.quote(f'./{name}')}"
            yield Commands(
                [f"({enter} && {command})" for command in below.setup],
                [f"{enter} && {command}" for command in below.checks],
            )


def _make(folder: Path) -> Commands:
    text = text_of(folder / (_first_in(folder, "GNUmakefile", "makefile") or "Makefile"))
    targets = {target for rule in _MAKE_RULE.findall(text) for target in rule.split()}
    tests = [name for name in ("test", "check") if name in targets][:1]
    return Commands(
        [f"make {name}" for name in _MAKE_SETUPS if name in targets][:1],
        [f"make {name}" for name in ("lint", *tests) if name in targets],
    )


def _node(folder: Path) -> Commands | None:
    if not (folder / "package.json").is_file():
        return None
    install = _NODE_INSTALLS.get(_first_in(folder, *_NODE_INSTALLS), "npm install --no-package-lock")
    manager = install.split()[0]
    if manager == "yarn" and "__metadata:" in text_of(folder / "yarn.lock"):  # Yarn 2 and later
        install = "yarn install --immutable"
    scripts = scripts_in(folder / "package.json")
    fit = [name for name in _NODE_SCRIPTS if name in scripts and not _UNFIT_SCRIPT.search(scripts[name])]
    # Without the variable, some test runners wait for files to change.
    return Commands([install], [f"{'CI=true ' if name == 'test' else ''}{manager} run {name}" for name in fit])


def _python(folder: Path) -> Commands | None:
    requirements = [name for name in _REQUIREMENTS if (folder / name).is_file()]
    project = text_of(folder / "pyproject.toml")
    if lock := _first_in(folder, *_PYTHON_MANAGERS):
        install, runner = _PYTHON_MANAGERS[lock]
        installed = text_of(folder / lock)
    elif requirements:
        install = f"python3 -m venv .venv && .venv/bin/pip install {' '.join(f'-r {name}' for name in requirements)}"
        runner = ".venv/bin/python -m "
        installed = "\n".join(text_of(folder / name) for name in requirements)
    elif "[project]" in project:
        return Commands(["python3 -m venv .venv && .venv/bin/pip install -e ."])
    else:
        return None
    tools = [tool for tool in _PYTHON_CHECKS if re.search(rf'^\s*(name = )?"?{tool}(?![\w.-])', installed, re.M)]
    return Commands([install], [runner + _PYTHON_CHECKS[tool] for tool in tools])


def _rust(folder: Path) -> Commands | None:
    if not (folder / "Cargo.toml").is_file():
        return None
    return Commands(checks=["cargo test --locked" if (folder / "Cargo.lock").is_file() else "cargo test"])


def _go(folder: Path) -> Commands | None:
    return Commands(["go mod download"], ["go vet ./...", "go test ./..."]) if (folder / "go.mod").is_file() else None


def _ruby(folder: Path) -> Commands | None:
    if not (folder / "Gemfile").is_file():
        return None
    if (folder / "spec").is_dir():
        return Commands(["bundle install"], ["bundle exec rspec"])
    has_tests = (folder / "Rakefile").is_file() and (folder / "test").is_dir()
    return Commands(["bundle install"], ["bundle exec rake test"] if has_tests else [])


def _php(folder: Path) -> Commands | None:
    if not (folder / "composer.json").is_file():
        return None
    return Commands(["composer install"], ["composer test"] if "test" in scripts_in(folder / "composer.json") else [])


def _elixir(folder: Path) -> Commands | None:
    return Commands(["mix deps.get"], ["mix test"]) if (folder / "mix.exs").is_file() else None


def _java(folder: Path) -> Commands | None:
    checks = {"gradlew": "./gradlew check", "mvnw": "./mvnw -B verify", "pom.xml": "mvn -B verify"}
    found = _first_in(folder, *checks)
    return Commands(checks=[checks[found]]) if found else None


def scripts_in(file: Path) -> dict[str, str]:
    """None, if the file is not valid."""
    with contextlib.suppress(ValueError, AttributeError):
        return {name: str(script) for name, script in json.loads(text_of(file)).get("scripts", {}).items()}
    return {}


def _first_in(folder: Path, *names: str) -> str:
    return next((name for name in names if (folder / name).is_file()), "")


def text_of(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
