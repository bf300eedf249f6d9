"""A short name for a temporary folder, where no mount can make it /tmp. A socket's path must fit in about 100 bytes."""

import contextlib
import hashlib
import os
from pathlib import Path

from truss_agent.machine.files.unlinked import unlinked_folder

# Chromium adds 45 bytes, and macOS allows 103.
_SHORT_ENOUGH = 58
# No agent can write there, so none can move another's.
_LINKS = Path(os.path.realpath("/var/tmp"), f"truss-{os.getuid()}")


def short_name(folder: Path) -> Path:
    """A link to it if it is long, or else, as where no link can be made, itself."""
    if len(os.fsencode(folder)) <= _SHORT_ENOUGH:
        return folder
    link = _LINKS / hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
    with contextlib.suppress(OSError):
        _LINKS.mkdir(mode=0o700, exist_ok=True)
        with unlinked_folder(_LINKS) as links:
            if os.fstat(links).st_uid != os.getuid():
                return folder
        if not link.is_symlink():
            _remove_dead_links()
            with contextlib.suppress(FileExistsError):
                link.symlink_to(folder)
        return link
    return folder


def _remove_dead_links() -> None:
    for link in _LINKS.iterdir():
        if not link.exists():
            link.unlink(missing_ok=True)
