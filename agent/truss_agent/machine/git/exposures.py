"""The folders that confined agents have been able to write. What they left there may run at any later time."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from truss_agent.machine.files.atomic import replacing
from truss_agent.machine.files.folders import holds_home, is_checkout
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_OFF
from truss_link.terms_pb2 import SandboxTerms


class _Exposure(msgspec.Struct):
    terms: bytes
    was_checkout: bool
    # A confined agent may really have worked there, since the host could confine one.
    enforced: bool = True


class _Noted(msgspec.Struct):
    # Both are by path.
    folders: dict[bytes, _Exposure] = {}
    settings: dict[bytes, set[str]] = {}


class Exposures:
    """Every path that it takes has its links resolved."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._noted = msgspec.msgpack.decode(file.read_bytes(), type=_Noted) if file.exists() else _Noted()

    def note(self, folder: Path, terms: SandboxTerms, *, enforced: bool = True) -> None:
        """Where a confined agent can write, no earlier note of `off` holds."""
        before, confined = self._noted.folders.get(bytes(folder)), terms.level != SANDBOX_LEVEL_OFF
        was_checkout = bool(before and before.was_checkout) or is_checkout(folder)
        enforced = confined and (enforced or self.was_enforced_at(folder))
        exposure = _Exposure(terms.SerializeToString(), was_checkout, enforced)
        outdated = self._unconfined_below(folder) if confined else []
        if exposure != before or outdated:
            for key in outdated:
                del self._noted.folders[key]
            self._noted.folders[bytes(folder)] = exposure
            self._save()

    def was_enforced_at(self, folder: Path) -> bool:
        exposure = self._noted.folders.get(bytes(folder))
        return bool(exposure and exposure.enforced)

    def terms_at(self, folder: Path) -> SandboxTerms | None:
        exposure = self._noted.folders.get(bytes(folder))
        return SandboxTerms.FromString(exposure.terms) if exposure else None

    def nearest(self, path: Path) -> Path | None:
        """The path itself, or else the deepest folder above it, that is noted."""
        return next((place for place in (path, *path.parents) if bytes(place) in self._noted.folders), None)

    def top_of(self, folder: Path) -> Path | None:
        """The checkout that holds it. One stays so though its agent deletes `.git`, to get at the one above.

        A repository of the whole home folder, as for dotfiles, does not count.
        """
        for place in (folder, *folder.parents):
            exposure = self._noted.folders.get(bytes(place))
            if (exposure and exposure.was_checkout) or is_checkout(place):
                return None if holds_home(place) else place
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

    def _unconfined_below(self, folder: Path) -> list[bytes]:
        """But for the node's own folders, which are hidden from an agent that works above them."""
        inside, own = (bytes(place).rstrip(b"/") + b"/" for place in (folder, self._file.parent))
        below = [key for key in self._noted.folders if key.startswith(inside) and not key.startswith(own)]
        return [
            key for key in below if SandboxTerms.FromString(self._noted.folders[key].terms).level == SANDBOX_LEVEL_OFF
        ]

    def _save(self) -> None:
        with replacing(self._file) as draft:
            draft.write_bytes(msgspec.msgpack.encode(self._noted))
