"""Sending Claude Code's calls through the model tap."""

import json
import sys
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from truss_agent.harnesses.adapter import HarnessError, Json, Redirection
from truss_agent.harnesses.claude.storage import Storage
from truss_api.channel import LOOPBACK

_VARIABLE = "ANTHROPIC_BASE_URL"
_CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
_MANAGED = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")


def redirect(process: Redirection) -> None:
    """Its settings files beat the environment, and only `--settings` beats them."""
    given = given_settings(process.command, process.folder)
    env = process.env = settled_environment(process.command, process.env, process.folder)
    if cloud := next((name for name in _CLOUDS if env.get(name, "").lower() not in ("", "0", "false")), None):
        raise HarnessError(f"It is set to use a cloud provider ({cloud}), whose calls the tap cannot read.")
    url = process.route(env.get(_VARIABLE) or "https://api.anthropic.com")
    # In a file, since other users can read a command line.
    file = process.scratch / "settings.json"
    # A proxy that its settings name must not get between it and the tap.
    exempt = ",".join(filter(None, (env.get("no_proxy") or env.get("NO_PROXY"), LOOPBACK)))
    ours = {_VARIABLE: url} | ({} if exempt.startswith("*,") else dict.fromkeys(("no_proxy", "NO_PROXY"), exempt))
    file.write_text(json.dumps(given | {"env": given.get("env", {}) | ours}))
    process.args.append(f"--settings={file}")


def settled_environment(command: Sequence[str], env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Its variables, once it has laid over them the `env` of each settings file that it loads."""
    files = {
        "user": Storage(env).root / "settings.json",
        "project": folder / ".claude/settings.json",
        "local": folder / ".claude/settings.local.json",
    }
    sources = _option(command, "--setting-sources")
    layers = [_read(path) for source, path in files.items() if sources is None or source in sources]
    settled = dict(env)
    for layer in (*layers, given_settings(command, folder), _read(_MANAGED / "managed-settings.json")):
        settled |= {name: str(value) for name, value in layer.get("env", {}).items()}
    return settled


def given_settings(command: Sequence[str], folder: Path) -> Json:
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
