"""Claude Code's variables. Its settings files beat its environment, and only `--settings` beats them."""

import json
import sys
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from truss_agent.harnesses.adapter import HarnessError, Json
from truss_agent.harnesses.claude.memory import shared_memory
from truss_agent.harnesses.claude.storage import Storage

_MANAGED = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")


def overriding(
    variables: Mapping[str, str], command: Sequence[str], env: Mapping[str, str], folder: Path, file: Path
) -> str:
    """The argument that puts these in force, and a worktree's memory.

    They go in `file`, since other users can read a command line.
    """
    given = _given_settings(command, folder) | shared_memory(env, _layers(command, env, folder))
    file.write_text(json.dumps(given | {"env": given.get("env", {}) | dict(variables)}))
    return f"--settings={file}"


def settled_environment(command: Sequence[str], env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Its variables, once it has laid over them the `env` of each settings file that it loads."""
    settled = dict(env)
    for layer in _layers(command, env, folder):
        settled |= {name: str(value) for name, value in layer.get("env", {}).items()}
    return settled


def _layers(command: Sequence[str], env: Mapping[str, str], folder: Path) -> list[Json]:
    """The settings that it loads, weakest first."""
    files = {
        "user": Storage(env).root / "settings.json",
        "project": folder / ".claude/settings.json",
        "local": folder / ".claude/settings.local.json",
    }
    sources = _option(command, "--setting-sources")
    layers = [_read(path) for source, path in files.items() if sources is None or source in sources]
    return [*layers, _given_settings(command, folder), _read(_MANAGED / "managed-settings.json")]


def _given_settings(command: Sequence[str], folder: Path) -> Json:
    """A profile's own `--settings`, which ours replaces."""
    if (value := _option(command, "--settings")) is None:
        return {}
    return dict(json.loads(value)) if value.lstrip().startswith("{") else _read(folder / value)


def _option(command: Sequence[str], name: str) -> str | None:
    """The last one counts."""
    words = [piece for word in command for piece in (word.split("=", 1) if word[:2] == "--" else [word])]
    return next((value for word, value in reversed(list(pairwise(words))) if word == name), None)


def _read(path: Path) -> Json:
    try:
        return dict(json.loads(path.read_bytes().strip() or b"{}"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError) as error:
        raise HarnessError(f"{path} may name its provider, and cannot be read: {error}") from error
