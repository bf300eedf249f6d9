"""What the person has told pi about trusting a folder, in the order that pi asks."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from truss_agent.harnesses.adapter import Json
from truss_agent.harnesses.stored import user_path

_FLAGS = {"--approve": True, "-a": True, "--no-approve": False, "-na": False}
_DEFAULTS = {"always": True, "never": False}


def own_trust(command: Sequence[str], env: Mapping[str, str], folder: Path) -> bool | None:
    if given := [_FLAGS[word] for word in command if word in _FLAGS]:
        return given[-1]
    root = user_path(env, env.get("PI_CODING_AGENT_DIR") or "~/.pi/agent")
    saved = _read(root / "trust.json")
    for place in (folder, *folder.parents):
        if isinstance(answer := saved.get(str(place)), bool):
            return answer
    return _DEFAULTS.get(_read(root / "settings.json").get("defaultProjectTrust", ""))


def _read(path: Path) -> Json:
    return dict(json.loads(path.read_bytes())) if path.exists() else {}
