"""What tells that checkouts on two hosts are of one project."""

from pathlib import Path

from truss_agent.machine.files.folders import is_checkout
from truss_agent.machine.git.runner import Git
from truss_agent.machine.git.urls import RemoteUrl
from truss_agent.machine.text import valid_text
from truss_api.errors import TrussError


async def origin_of(root: str) -> str:
    """HOST/PATH, whichever way the URL is written, and never with its user or password. Empty for a local path."""
    try:
        url = is_checkout(Path(root)) and await Git.at_top(root).text("config", "remote.origin.url", ok=(0, 1))
    except TrussError:
        return ""
    remote = RemoteUrl.parse(url or "")
    return valid_text(f"{remote.host}/{remote.path}".lower()) if remote and remote.path else ""
