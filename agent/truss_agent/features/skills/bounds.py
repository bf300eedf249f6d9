"""How far the node follows a link among skills, instructions and memory, which an agent may have made."""

import os
from dataclasses import dataclass
from pathlib import Path

from truss_api.errors import Reason, TrussError

LEADS_OUT = "is a link that leads out of the project, or to a secret, so Truss does not follow it"


@dataclass(frozen=True)
class Bounds:
    # No link is followed out of this folder. For the person's own files it is the root of the disk.
    top: Path
    # Nor into one of these, unless the link is in there too: Truss's home holds the worktrees.
    secrets: frozenset[Path]

    def follow(self, path: Path) -> Path | None:
        """Where it leads, with every link resolved. None if that is out of bounds."""
        real = Path(os.path.realpath(path))
        # At a loop of links `realpath` gives up, and leaves the rest unresolved.
        if not (real.is_relative_to(self.top) and os.path.realpath(real) == str(real)):
            return None
        entered = self.secrets.intersection((real, *real.parents)).difference((self.top, *self.top.parents))
        return None if entered.difference((path, *path.parents)) else real

    def require(self, path: Path) -> Path:
        """As `follow`, but raises OUTSIDE_PROJECT."""
        if not (real := self.follow(path)):
            raise TrussError(Reason.OUTSIDE_PROJECT, f"{path} {LEADS_OUT}. Put a copy in its place.")
        return real
