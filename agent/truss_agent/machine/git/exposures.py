"""The folders that confined agents have been able to write. What they left there may run at any later time."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from truss_agent.machine.files.atomic import replacing
from truss_agent.machine.files.folders import is_checkout
from truss_link.terms_pb2 import SandboxTerms


class _Exposure(msgspec.Struct):
    terms: bytes
    was_checkout: bool


class _Noted(msgspec.Struct):
    # Both are by path.
    folders: dict[bytes, _Exposure] = {}
    settings: dict[bytes, set[str]] = {}


class Exposures:
    """Every path that it takes has its links resolved."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._noted = msgspec.msgpack.decode(file.read_bytes(), type=_Noted) if file.exists() else _Noted()

    def note(self, folder: Path, terms: SandboxTerms) -> None:
        before = self._noted.folders.get(bytes(folder))
        was_checkout = bool(before and before.was_checkout) or is_checkout(folder)
        exposure = _Exposure(terms.SerializeToString(), was_checkout)
        if exposure != before:
            self._noted.folders[bytes(folder)] = exposure
            self._save()

    def terms_at(self, folder: Path) -> SandboxTerms | None:
        exposure = self._noted.folders.get(bytes(folder))
        return SandboxTerms.FromString(exposure.terms) if exposure else None

    def nearest(self, path: Path) -> Path | None:
        """The path itself, or else the deepest folder above it, that is noted."""
        return next((place for place in (path, *path.parents) if bytes(place) in self._noted.folders), None)

    def top_of(self, folder: Path) -> Path | None:
        """The checkout that holds it. One stays so though its agent deletes `.git`, to get at the one above."""
        for place in (folder, *folder.parents):
            exposure = self._noted.folders.get(bytes(place))
            if (exposure and exposure.was_checkout) or is_checkout(place):
                return place
        return None

    def trust(self, git_folder: Path, digests: Iterable[str]) -> None:
        """Notes settings of a repository that are known to be the person's."""
        if new := set(digests) - self.trusted(git_folder):
            self._noted.settings[bytes(git_folder)] = self.trusted(git_folder) | new
            self._save()

    def trusted(self, git_folder: Path) -> set[str]:
        return self._noted.settings.get(bytes(git_folder), set())

    def follow(self, old_root: Path, new_root: Path) -> None:
        """For a project that has moved."""

        def moved(key: bytes) -> bytes:
            path = Path(os.fsdecode(key))
            return bytes(new_root / path.relative_to(old_root)) if path.is_relative_to(old_root) else key

        self._noted.folders |= {moved(key): value for key, value in self._noted.folders.items()}
        self._noted.settings |= {moved(key): value for key, value in self._noted.settings.items()}
        self._save()

    def forget_missing_in(self, parent: Path) -> None:
        paths = (Path(os.fsdecode(key)) for key in self._noted.folders)
        for path in [path for path in paths if path.parent == parent and not path.exists()]:
            del self._noted.folders[bytes(path)]

    def _save(self) -> None:
        with replacing(self._file) as draft:
            draft.write_bytes(msgspec.msgpack.encode(self._noted))
