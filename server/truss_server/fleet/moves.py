"""A checkout that is now in another folder."""

from dataclasses import dataclass
from pathlib import PurePosixPath


@dataclass(frozen=True)
class Move:
    project_id: str
    host_id: str
    old_root: str
    new_root: str
    # The project that a chat in the new folder had made meanwhile, whose chats and cards now go to `project_id`.
    stand_in_id: str

    @property
    def project_ids(self) -> tuple[str, str]:
        return self.project_id, self.stand_in_id or self.project_id

    def follow(self, path: str) -> str:
        """Where a path on that host is now."""
        place = PurePosixPath(path)
        if not place.is_relative_to(self.old_root):
            return path
        return str(self.new_root / place.relative_to(self.old_root))
