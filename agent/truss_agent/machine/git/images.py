"""One side of a changed image, wherever it is kept: in git, in Git LFS or on disk."""

import asyncio
import contextlib
import hashlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from truss_agent.machine.files.unlinked import read_unlinked
from truss_agent.machine.git import lfs
from truss_agent.machine.git.runner import Git
from truss_api import limits
from truss_api.v1.common_pb2 import Images

# Two fit in one message.
_LARGEST = 7 * limits.MIB
_TOO_LARGE = f"It is larger than {limits.describe_size(_LARGEST)}."
_NOT_FETCHED = "It is in Git LFS, and this host has not fetched it."
# Those that browsers draw.
_MEDIA_TYPES = {
    **{f".{name}": f"image/{name}" for name in ("png", "apng", "jpeg", "gif", "webp", "avif", "bmp")},
    ".jpg": "image/jpeg",
    ".svg": "image/svg+xml",
    ".ico": "image/x-icon",
}


@dataclass(frozen=True)
class Version:
    """A path on one side of a comparison, as git's raw diff gives it."""

    path: str
    mode: str
    blob: str

    @property
    def is_image(self) -> bool:
        """False too for a link, and for a side on which there is no file."""
        return self.mode.startswith("100") and self._suffix in _MEDIA_TYPES

    async def read(self, git: Git) -> Images.Side | None:
        if not self.is_image:
            return None
        try:
            content = await self._content(git)
        except OSError as error:
            return Images.Side(problem=f"It cannot be read: {error.strerror}.")
        if content is not None and (name := lfs.name_in(content)):
            places = [git.folder / self.path, *(lfs.file_in(store, name) for store in await lfs.stores_near(git))]
            return await asyncio.to_thread(self._from_lfs, name, content, places)
        if content is None or len(content) > _LARGEST:
            return Images.Side(problem=_TOO_LARGE)
        return Images.Side(media_type=_MEDIA_TYPES[self._suffix], data=content)

    @property
    def _suffix(self) -> str:
        return PurePosixPath(self.path).suffix.lower()

    async def _content(self, git: Git) -> bytes | None:
        """None if git says that it is too large."""
        if not self.blob.strip("0"):
            return await asyncio.to_thread(read_unlinked, git.folder / self.path, _LARGEST + 1)
        if int(await git.text("cat-file", "-s", self.blob)) > _LARGEST:
            return None
        return await git.run("cat-file", "blob", self.blob)

    def _from_lfs(self, name: str, pointer: bytes, places: list[Path]) -> Images.Side:
        """A file counts only if it is what the name says, so it does not matter who chose the places."""
        size = pointer.rpartition(b"\nsize ")[2].strip()
        if size.isdigit() and int(size) > _LARGEST:
            return Images.Side(problem=_TOO_LARGE)
        for place in places:
            with contextlib.suppress(OSError):
                content = read_unlinked(place, _LARGEST)
                if hashlib.sha256(content).hexdigest() == name:
                    return Images.Side(media_type=_MEDIA_TYPES[self._suffix], data=content)
        return Images.Side(problem=_NOT_FETCHED)
