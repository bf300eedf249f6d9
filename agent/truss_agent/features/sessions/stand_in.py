"""A stand-in for the folder of a harness's settings, which it can write without changing the person's.

Harnesses put locks, drafts and caches beside their settings, and replace files by renaming, so they need a folder.
"""

import os
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from pathlib import Path, PurePath


def build_stand_in(
    real: Path, stand_in: Path, copies: Mapping[PurePath, bytes | None], own: Collection[PurePath]
) -> None:
    """Links to all that is in `real`, but for `copies`, and for what `own` matches, which starts out missing.

    Both are by their path in the folder. A folder on the way to one is made in the same way.
    """
    stand_in.mkdir(mode=0o700)
    apart = [*copies, *own]
    for name in {path.parts[0] for path in apart if len(path.parts) > 1}:
        inner_copies = {path.relative_to(name): data for path, data in copies.items() if path.is_relative_to(name)}
        inner_own = [path.relative_to(name) for path in own if path.is_relative_to(name)]
        build_stand_in(real / name, stand_in / name, inner_copies, inner_own)
    for name in os.listdir(real) if real.is_dir() else ():  # noqa: PTH208 (only names are needed)
        if not any(fnmatchcase(name, path.parts[0]) for path in apart):
            (stand_in / name).symlink_to(real / name)
    for path, data in copies.items():
        if len(path.parts) == 1 and data is not None:
            (stand_in / path).touch(mode=0o600)
            (stand_in / path).write_bytes(data)
