"""What the person has told Gemini CLI and Codex about trusting a folder."""

import json
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

from truss_agent.harnesses.stored import user_path
from truss_agent.machine.files.folders import checkout_of


def gemini_trust(_: Sequence[str], env: Mapping[str, str], folder: Path) -> bool | None:
    """The rule with the longest path decides."""
    if (given := env.get("GEMINI_CLI_TRUST_WORKSPACE")) in ("true", "false"):
        return given == "true"
    usual = user_path(env, env.get("GEMINI_CLI_HOME") or "~") / ".gemini/trustedFolders.json"
    rules = json.loads(Path(env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or usual).read_bytes())
    for name in sorted(rules, key=len, reverse=True):
        if folder.is_relative_to((Path(name).parent if rules[name] == "TRUST_PARENT" else Path(name)).resolve()):
            return rules[name] in ("TRUST_FOLDER", "TRUST_PARENT")
    return None


def codex_trust(_: Sequence[str], env: Mapping[str, str], folder: Path) -> bool | None:
    """It is kept for the folder itself, or for its repository."""
    file = user_path(env, env.get("CODEX_HOME") or "~/.codex") / "config.toml"
    projects = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("projects", {})
    levels = (projects.get(str(place), {}).get("trust_level") for place in (folder, checkout_of(folder)))
    return next((level == "trusted" for level in levels if level), None)
