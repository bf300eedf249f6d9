"""Proposes a project's `truss.toml` and `.worktreeinclude`, and writes them."""

import asyncio
import json
import os
import tomllib
from fnmatch import fnmatch
from pathlib import Path

import msgspec

from truss_agent.features.worktrees.dev_commands import dev_commands
from truss_agent.features.worktrees.folder import INCLUDE_FILE
from truss_agent.features.worktrees.local_files import exact_pattern
from truss_agent.features.worktrees.repository import SETTINGS_FILE, ProjectSettings
from truss_agent.features.worktrees.toolchains import Commands, commands_for
from truss_agent.machine.files.atomic import write_new
from truss_agent.machine.files.folders import checkout_of, enterable_folder
from truss_agent.machine.files.project import naming_failures
from truss_agent.machine.files.unlinked import read_unlinked
from truss_agent.machine.git.runner import UNTRACKED, Git
from truss_agent.machine.text import valid_text
from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_worktree_pb2 as pb

_NAMES = (SETTINGS_FILE, INCLUDE_FILE)
# Ignored files that a project needs in order to run, and that no set-up command can make.
_LOCAL_FILES = (
    ".env",
    ".env.*",
    "*.env",
    ".envrc",
    ".envrc.*",
    ".dev.vars",
    ".npmrc",
    "master.key",
    "*mise.local.toml",
)


async def init_project(request: pb.InitProjectRequest) -> pb.InitProjectResponse:
    """A file that is there is returned as it is."""
    folder = enterable_folder(request.folder).resolve()
    if not (top := checkout_of(folder)):
        raise TrussError(Reason.NOT_A_REPOSITORY, f"{folder} is not in a git repository. Run `git init` first.")
    git = Git.at_top(str(top))
    edited = {file.name: file.text for file in request.files if not file.exists} if request.write else {}
    texts = edited if request.write and request.files else await _propose(git)
    _require_valid(texts)
    response = pb.InitProjectResponse(root=valid_text(str(git.folder)))
    for name in _NAMES:
        with naming_failures("write" if request.write else "read", name):
            if present := _spelling_of(name, git.folder):
                response.files.add(name=present.name, text=_text_of(present), exists=True)
            elif texts.get(name):
                if request.write:
                    write_new(git.folder / name, texts[name].encode(), None)
                response.files.add(name=name, text=texts[name])
    return response


async def has_settings(git: Git, target: str) -> bool:
    """On the target, or in the checkout and not committed yet."""
    return bool(_spelling_of(SETTINGS_FILE, git.folder) or await git.resolve(f"{target}:{SETTINGS_FILE}"))


def _spelling_of(name: str, root: Path) -> Path | None:
    """In any case, since a second spelling could not be checked out on every disk."""
    return next((path for path in root.iterdir() if path.name.lower() == name), None)


def _text_of(file: Path) -> str:
    """For one at the top of a checkout. Empty if it is no file, or a link leads out of there."""
    real = Path(os.path.realpath(file))
    if not (real.is_relative_to(file.parent) and real.is_file()):
        return ""
    return read_unlinked(real).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


async def _propose(git: Git) -> dict[str, str]:
    names = await git.files("--cached", *UNTRACKED)
    subfolders = sorted({name.partition("/")[0] for name in names if "/" in name and name.isprintable()})
    commands = await asyncio.to_thread(commands_for, git.folder, subfolders)
    previews = await asyncio.to_thread(dev_commands, git.folder, subfolders)
    ignored = await git.files(*UNTRACKED, "--ignored", "--directory")
    return {SETTINGS_FILE: _settings_text(commands) + _previews_text(previews), INCLUDE_FILE: _include_text(ignored)}


def _settings_text(commands: Commands) -> str:
    setup = f"setup = {_quoted(' && '.join(commands.setup))}" if commands.setup else '# setup = "make setup"'
    listed = "".join(f"  {_quoted(check)},\n" for check in commands.checks)
    checks = f"checks = [\n{listed}]" if listed else '# checks = ["make test"]'
    return (
        "# Truss reads this file from the branch that work is merged into, so it counts once it is committed.\n\n"
        f"# Runs once in each new worktree.\n{setup}\n\n"
        f"# Work is merged only when all of these pass.\n{checks}\n"
    )


def _previews_text(commands: dict[str, str]) -> str:
    tables = "\n".join(f"[preview.{name}]\ncommand = {_quoted(command)}\n" for name, command in commands.items())
    example = '# [preview.web]\n# command = "npm run dev -- --port $PORT"\n'
    return f"\n# A dev server for each worktree, on a $PORT of its own.\n{tables or example}"


def _quoted(text: str) -> str:
    """JSON's strings are TOML's too."""
    return json.dumps(text, ensure_ascii=False)


def _include_text(ignored: list[str]) -> str:
    """Empty if there is nothing to copy."""
    local = [
        name
        for name in ignored
        if name.isprintable() and any(fnmatch(name.rpartition("/")[2], pattern) for pattern in _LOCAL_FILES)
    ]
    patterns = "".join(f"{exact_pattern(name)}\n" for name in local)
    return patterns and f"# Ignored files that each new worktree gets a copy of. They are never committed.\n{patterns}"


def _require_valid(texts: dict[str, str]) -> None:
    if strays := sorted(texts.keys() - set(_NAMES)):
        raise TrussError(Reason.INVALID, f"Only {' and '.join(_NAMES)} can be written, not {strays[0][:80]!r}.")
    try:
        msgspec.convert(tomllib.loads(texts.get(SETTINGS_FILE, "")), ProjectSettings)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise TrussError(Reason.BAD_MANIFEST, f"Nothing was written: {SETTINGS_FILE} is not valid: {error}.") from error
