"""What the person has answered to Claude Code's own question, "Do you trust this folder?"."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from truss_agent.harnesses.stored import user_path
from truss_agent.machine.files.folders import checkout_of


def own_trust(_: Sequence[str], env: Mapping[str, str], folder: Path) -> bool | None:
    """It keeps only a yes. One covers the folders below, but no repository there."""
    file = user_path(env, env.get("CLAUDE_CONFIG_DIR") or "~") / ".claude.json"
    projects = json.loads(file.read_bytes()).get("projects", {})
    top = checkout_of(folder) or folder.anchor
    places = (place for place in (folder, *folder.parents) if place.is_relative_to(top))
    return any(projects.get(str(place), {}).get("hasTrustDialogAccepted") is True for place in places) or None
