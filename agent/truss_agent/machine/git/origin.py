"""What tells that checkouts on two hosts are of one project."""

import re
from pathlib import Path

from truss_agent.machine.files.folders import is_checkout
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import valid_text
from truss_api.errors import TrussError

_REMOTE = re.compile(r"(?:[\w+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/|(?:[^/:]*@)?([^/:]+):(?!//))/*(.+?)(?:\.git)?/*")


async def origin_of(root: str) -> str:
    """HOST/PATH, whichever way the URL is written, and never with its user or password. Empty for a local path."""
    try:
        url = is_checkout(Path(root)) and await Git.at_top(root).text("config", "remote.origin.url", ok=(0, 1))
    except TrussError:
        return ""
    match = _REMOTE.fullmatch(url or "")
    return valid_text(f"{match[1] or match[2]}/{match[3]}".lower()) if match else ""
