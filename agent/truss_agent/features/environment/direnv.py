"""Loads an `.envrc` that the person has allowed. direnv allows one text at one path, so a changed one is refused."""

import filecmp
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from truss_agent.features.environment.asking import Changes, NotLoaded, Tool
from truss_agent.machine.git.runner import private_folder

_NAME = ".envrc"
# It says `true` up to version 2.32.
_ALLOWED = re.compile(r"^Found RC allowed (true|0)$", re.MULTILINE)
# With these a shell's hook knows what it has loaded.
_OWN_STATE = dict.fromkeys(("DIRENV_DIFF", "DIRENV_DIR", "DIRENV_FILE", "DIRENV_WATCHES"))

# direnv has allowed nothing in a worktree, so this stands in. `source_up` goes on above the checkout.
_STAND_IN = """\
{restore}
eval "in_worktree_$(declare -f find_up)"
find_up() {{ in_worktree_find_up "$@" || (cd {above} && in_worktree_find_up "$@"); }}
cd {folder}
source {file}
"""


def nearest_file(folder: Path) -> Path | None:
    return next(filter(os.path.isfile, (place / _NAME for place in (folder, *folder.parents))), None)


async def load(direnv: Tool, file: Path, checkout: Path, top: Path) -> Changes:
    """`file` is the checkout's. `top` is where the variables are for: that checkout, or a worktree of it."""
    if not _ALLOWED.search(await direnv.text(file.parent, "status")):
        raise NotLoaded(f"{file} is not allowed, or has changed since. Look it over, and run `direnv allow` there.")
    if top == checkout or not file.is_relative_to(checkout):
        return await direnv.changes(file.parent, "export", "json") | _OWN_STATE
    return await _load_in_worktree(direnv, file, top / file.relative_to(checkout), checkout) | _OWN_STATE


async def _load_in_worktree(direnv: Tool, allowed: Path, twin: Path, checkout: Path) -> Changes:
    """Runs the allowed text in the worktree's folder, whatever its own copy has become."""
    same = twin.is_file() and filecmp.cmp(allowed, twin, shallow=False)
    data_home = direnv.env.get("XDG_DATA_HOME")
    script = _STAND_IN.format(
        restore="unset XDG_DATA_HOME" if data_home is None else f"export XDG_DATA_HOME={shlex.quote(data_home)}",
        above=shlex.quote(str(checkout.parent)),
        folder=shlex.quote(str(twin.parent)),
        file=shlex.quote(str(twin if same else allowed)),
    )
    with private_folder() as scratch:
        (scratch / _NAME).write_bytes(os.fsencode(script))
        direnv = replace(direnv, writable=(scratch,))
        # The variable keeps this permission out of the person's own list.
        await direnv.text(scratch, "allow", XDG_DATA_HOME=str(scratch))
        return await direnv.changes(scratch, "export", "json", XDG_DATA_HOME=str(scratch))
