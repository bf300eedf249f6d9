"""A node for one lease, as a scheduler starts it."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from truss_api.home import Home


@contextmanager
def temporary_home(lasting: Home) -> Iterator[Home]:
    """New each time, so a job that is started twice has no token and is refused. It has the lasting home's plugins."""
    home = Home(Path(tempfile.mkdtemp(prefix="once-", dir=lasting.root)))
    home.create()
    home.plugins.symlink_to(lasting.plugins)
    try:
        yield home
    finally:
        home.node_token.path.unlink(missing_ok=True)
        # The node has removed each worktree whose work is safe.
        if not any((home.node / "worktrees").glob("*.json")):
            shutil.rmtree(home.root)
