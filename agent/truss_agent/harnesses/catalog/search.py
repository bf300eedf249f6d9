"""Where to look for programs. A node that runs as a service has a bare PATH, and harnesses are seldom on that."""

import os
import pwd
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from truss_agent.harnesses.adapter import HarnessError
from truss_agent.machine.processes.child import Leader
from truss_agent.machine.processes.confinement import UNCONFINED
from truss_agent.machine.processes.tree import ProcessTrees
from truss_api import limits

_SHELL_SECONDS = 5
_USUAL_FOLDERS = (
    *("~/.local/bin", "~/bin", "~/.npm-global/bin", "~/.bun/bin", "~/.volta/bin", "~/.cargo/bin", "~/.claude/local"),
    *("~/.opencode/bin", "~/.local/share/pnpm", "~/Library/pnpm", "~/.local/share/mise/shims", "~/.asdf/shims"),
    *("/opt/homebrew/bin", "/usr/local/bin", "/home/linuxbrew/.linuxbrew/bin"),
)


@dataclass(frozen=True)
class SearchPath:
    # As the value of PATH.
    folders: str
    # A sentence on what could not be searched, if anything.
    gap: str = ""


async def discover_search_path(env: Mapping[str, str], configured: str | None, trees: ProcessTrees) -> SearchPath:
    """PATH, then either `configured` (TRUSS_HARNESS_PATH) or the login shell's PATH and the usual install folders."""
    folders, gap = os.get_exec_path(env), ""
    if configured is not None:
        folders += [os.path.expanduser(folder) for folder in configured.split(os.pathsep)]  # noqa: PTH111
    else:
        shell = login_shell(env)
        try:
            folders += await _shell_folders(shell, env, trees)
        except TimeoutError:
            gap = f"The login shell {shell} did not give its PATH within {_SHELL_SECONDS} s."
        except OSError as error:
            gap = f"The login shell {shell} could not be run: {error.strerror}."
        folders += _usual_folders()
    # A relative entry would let a project's own files stand in for a harness.
    return SearchPath(os.pathsep.join(dict.fromkeys(folder for folder in folders if folder.startswith("/"))), gap)


def find_program(name: str, path: str) -> Path:
    """Raises HarnessError, which says what is missing and where it was looked for."""
    name = os.path.expanduser(name)  # noqa: PTH111 (Path raises for an unknown user)
    if "/" not in name:
        if found := shutil.which(name, path=path):
            return Path(found)
        raise HarnessError(f"`{name}` was not found. {_where(path)}")
    if not name.startswith("/"):
        raise HarnessError(f"{name} is a relative path. Give an absolute one, or the name of a program on PATH.")
    if not shutil.which(name):
        raise HarnessError(f"{name} {'is not executable' if os.path.lexists(name) else 'does not exist'}.")
    return Path(name)


def own_script(name: str) -> Path | None:
    """A program from the same installation as this node."""
    candidates = (Path(sys.argv[0]).resolve().with_name(name), Path(sys.executable).with_name(name))
    return next(filter(Path.exists, candidates), None)


def interpreter_of(program: Path) -> str:
    """The name or path that a script's `#!` line gives. Empty for any other program."""
    try:
        with program.open("rb") as file:
            first_line = file.readline(512)
    except OSError:
        return ""  # a program can be executable without being readable
    if not first_line.startswith(b"#!") or not (words := os.fsdecode(first_line[2:]).split()):
        return ""
    if first_line.endswith(b"\r\n"):
        raise HarnessError(f"{program} has Windows line endings (CRLF), so it cannot be run. Save it with LF.")
    name = words[0]
    if Path(name).name == "env":
        name = next((word for word in words[1:] if not word.startswith("-") and "=" not in word), name)
    return name


def path_for_interpreter(program: Path, name: str, path: str) -> str:
    """The PATH on which a script finds its interpreter. Raises HarnessError if there is none."""
    found = shutil.which(name, path=path)
    # Version managers install a script beside the interpreter that it was installed for.
    if (beside := shutil.which(name, path=program.parent)) and beside != found:
        return f"{program.parent}{os.pathsep}{path}"
    if not found:
        raise HarnessError(f"{program} needs `{name}`, which was not found. {'' if '/' in name else _where(path)}")
    return path


def _where(path: str) -> str:
    return f"Looked in {', '.join(path.split(os.pathsep))}; TRUSS_HARNESS_PATH adds folders."


def login_shell(env: Mapping[str, str]) -> str:
    try:
        return env.get("SHELL") or pwd.getpwuid(os.getuid()).pw_shell
    except KeyError:
        return "/bin/sh"


async def _shell_folders(shell: str, env: Mapping[str, str], trees: ProcessTrees) -> list[str]:
    # Interactive too, since version managers hook into the rc file. `env` reads the same in every shell's syntax.
    argv = [shell, "-i", "-l", "-c", "echo; /usr/bin/env"]
    output = (
        await Leader(trees.new(UNCONFINED)).run(argv, env, Path("/"), seconds=_SHELL_SECONDS, limit=limits.MIB)
    ).stdout
    values = [line.removeprefix("PATH=") for line in os.fsdecode(output).split("\n") if line.startswith("PATH=")]
    return values[-1].split(os.pathsep) if values else []


def _usual_folders() -> list[str]:
    nvm = sorted(Path.home().glob(".nvm/versions/node/*/bin"), reverse=True)
    folders = [*(Path(folder).expanduser() for folder in _USUAL_FOLDERS), *nvm]
    return [str(folder) for folder in folders if os.access(folder, os.X_OK)]
