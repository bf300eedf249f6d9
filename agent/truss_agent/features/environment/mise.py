"""Loads a mise configuration that the person has trusted. mise trusts a folder, whatever its files become."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from truss_agent.features.checkpoints.records import Record
from truss_agent.features.environment.asking import Changes, NotLoaded, Tool

_PATTERNS = (
    *("mise*.toml", ".mise*.toml", ".tool-versions", ".config/mise*.toml"),
    *(f"{folder}/{name}" for folder in ("mise", ".mise", ".config/mise") for name in ("config*.toml", "conf.d/*.toml")),
)


def config_files(folder: Path) -> list[Path]:
    """Those in the home folder are the person's, and no project's."""
    places = takewhile(Path.home().resolve().__ne__, (folder, *folder.parents))
    return [file for place in places for pattern in _PATTERNS for file in place.glob(pattern)]


def refuse_agents_changes(files: Sequence[Path], checkpoints: Sequence[Record]) -> None:
    """A file that last changed while a turn ran in the checkout is taken for the agent's."""
    for file in files:
        changed = file.lstat().st_ctime_ns
        if any(turn.time_ns <= changed and (changed <= turn.last_step_ns or not turn.ended) for turn in checkpoints):
            raise NotLoaded(f"{file} changed while an agent was at work. Look it over, and save or `touch` it.")


async def load(mise: Tool, folder: Path, checkout: Path, top: Path) -> Changes:
    """It always reads the checkout's `folder`. Paths into the checkout then lead to `top`, which may be a worktree."""
    changes = await mise.changes(folder, "env", "--json")
    into_checkout = paths_into(checkout)
    return {name: value and into_checkout.sub(lambda _: str(top), value) for name, value in changes.items()}


def paths_into(checkout: Path) -> re.Pattern[str]:
    """Finds where one starts in a variable's value."""
    return re.compile(rf"(?<![\w.-]){re.escape(str(checkout))}(?=[/:\s]|$)")
