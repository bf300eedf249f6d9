"""Claude Code's variables. Its settings files beat its environment, and only `--settings` beats them."""

import contextlib
import json
import sys
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from truss_agent.harnesses.adapter import CHECKOUT_VARIABLE, CONFINED_VARIABLE, HarnessError, Json
from truss_agent.harnesses.claude.storage import Storage
from truss_agent.harnesses.claude.trust import own_trust
from truss_agent.harnesses.claude.worktree import allowed_in, shared_memory
from truss_agent.harnesses.stored import json_in
from truss_agent.machine.files.folders import counterpart_of

# It reads these unasked, but not through the link in its stand-in.
_LONG_OUTPUTS = "Read(//**/projects/*/*/tool-results/**)"
_MANAGED = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")


def overriding(
    variables: Mapping[str, str], command: Sequence[str], env: Mapping[str, str], folder: Path, file: Path
) -> str:
    """The argument that puts these in force, and in a worktree the checkout's memory and permissions.

    They go in `file`, since other users can read a command line.
    """
    given = _given_settings(command, folder)
    allowed = _allowed_by_checkout(command, env, folder) if CHECKOUT_VARIABLE in env else []
    if CHECKOUT_VARIABLE in env or CONFINED_VARIABLE in env:
        given |= shared_memory(env, folder, _layers(command, env, folder))
    if CONFINED_VARIABLE in env:
        given["sandbox"] = {"enabled": False}  # its own cannot start inside another
        allowed.append(_LONG_OUTPUTS)
    if allowed:
        permissions = given.setdefault("permissions", {})
        permissions["allow"] = [*permissions.get("allow", ()), *allowed]
    file.write_text(json.dumps(given | {"env": given.get("env", {}) | dict(variables)}))
    return f"--settings={file}"


def settled_environment(command: Sequence[str], env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Its variables, once it has laid over them the `env` of each settings file that it loads."""
    return _with_variables(env, _layers(command, env, folder))


def personal_environment(command: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
    """The same, without the files of any project."""
    layers = [json_in(Storage(env).root / "settings.json")]
    if (given := _option(command, "--settings") or "").lstrip().startswith("{"):
        layers.append(json.loads(given))
    elif given.startswith("/"):
        layers.append(json_in(Path(given)))
    return _with_variables(env, [*layers, json_in(_MANAGED / "managed-settings.json")])


def _with_variables(env: Mapping[str, str], layers: list[Json]) -> dict[str, str]:
    return dict(env) | {name: str(value) for layer in layers for name, value in layer.get("env", {}).items()}


def _allowed_by_checkout(command: Sequence[str], env: Mapping[str, str], folder: Path) -> list[str]:
    """It heeds a project's rules only in a folder that the person has told it to trust, which no worktree is."""
    in_checkout = counterpart_of(folder, Path(env[CHECKOUT_VARIABLE]))
    with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):  # an unreadable file allows nothing
        if own_trust(command, env, in_checkout):
            return allowed_in(folder, _loaded(command, _project_files(in_checkout)))
    return []


def _layers(command: Sequence[str], env: Mapping[str, str], folder: Path) -> list[Json]:
    """The settings that it loads, weakest first."""
    layers = _loaded(command, {"user": Storage(env).root / "settings.json", **_project_files(folder)})
    return [*layers, _given_settings(command, folder), _read(_MANAGED / "managed-settings.json")]


def _project_files(folder: Path) -> dict[str, Path]:
    return {"project": folder / ".claude/settings.json", "local": folder / ".claude/settings.local.json"}


def _loaded(command: Sequence[str], files: Mapping[str, Path]) -> list[Json]:
    """Those of these files, by source, that it is not told to ignore."""
    sources = _option(command, "--setting-sources")
    return [_read(path) for source, path in files.items() if sources is None or source in sources]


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
