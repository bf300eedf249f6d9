"""Which of a folder's files a page may not read. Its scripts may be a stranger's, and run as soon as it is shown."""

import os
from pathlib import Path

from truss_agent.machine.files.folders import checkout_of, holds_home
from truss_agent.machine.git.runner import Git, nul_joined
from truss_api.errors import TrussError

_PAGE_PARTS = ("text/html", "text/css", "text/javascript", "application/javascript", "application/wasm")
_MEDIA = ("image/", "font/", "audio/", "video/", "text/vtt")


async def is_private(file: Path, media_type: str) -> bool:
    """Data that git ignores or knows nothing of, unless a built site holds it. The path's links must be resolved."""
    if media_type.startswith(_PAGE_PARTS + _MEDIA):
        return False
    top = checkout_of(file.parent)
    if not top or holds_home(top):
        return True
    name = file.relative_to(top)
    # A site's own page is ignored too, so it cannot have come with a clone.
    pages = [folder / "index.html" for folder in name.parents[:-1] if os.path.isfile(top / folder / "index.html")]  # noqa: PTH113
    asked = nul_joined(f"./{each}" for each in (name, *pages))
    try:
        ignored = await Git.at_top(str(top)).records("check-ignore", "-z", "--stdin", stdin=asked, ok=(0, 1))
    except TrussError:
        return True
    return ignored == [f"./{name}"]
