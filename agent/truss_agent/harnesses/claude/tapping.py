"""Sending Claude Code's calls through the model tap."""

import json
import sys
from pathlib import Path

from truss_agent.harnesses.adapter import HarnessError, Json, Redirection
from truss_agent.harnesses.claude.storage import Storage

_VARIABLE = "ANTHROPIC_BASE_URL"
_CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
_MANAGED = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")


def redirect(process: Redirection) -> None:
    """Its settings files beat the environment, and only `--settings` beats them."""
    given = _given_settings(process)
    files = [Storage(process.env).root, process.folder / ".claude"]
    layers = [*(_read(folder / "settings.json") for folder in files), _read(files[1] / "settings.local.json"), given]
    env = dict(process.env)
    for layer in (*layers, _read(_MANAGED / "managed-settings.json")):
        env |= layer.get("env", {})
    if cloud := next((name for name in _CLOUDS if str(env.get(name, "")).lower() not in ("", "0", "false")), None):
        raise HarnessError(f"It is set to use a cloud provider ({cloud}), whose calls the tap cannot read.")
    url = process.route(env.get(_VARIABLE) or "https://api.anthropic.com")
    # In a file, since other users can read a command line.
    file = process.scratch / "settings.json"
    file.write_text(json.dumps(given | {"env": given.get("env", {}) | {_VARIABLE: url}}))
    process.args.append(f"--settings={file}")


def _given_settings(process: Redirection) -> Json:
    """A profile's own `--settings`, which ours replaces."""
    words = [piece for word in process.command for piece in (word.split("=", 1) if word[:2] == "--" else [word])]
    if "--settings" not in words[:-1]:
        return {}
    value = words[words.index("--settings") + 1]
    return dict(json.loads(value)) if value.lstrip().startswith("{") else _read(process.folder / value)


def _read(path: Path) -> Json:
    try:
        return dict(json.loads(path.read_bytes().strip() or b"{}"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError) as error:
        raise HarnessError(f"{path} may name its provider, and cannot be read: {error}") from error
