"""File names on the wire. A name may be any bytes, and protobuf takes only Unicode."""

import os
import re
from collections.abc import Container

from truss_api.errors import Reason, TrussError

# A byte that is not UTF-8 travels as the private-use character this far above it.
_STAND_IN = 0xEF00
_NEEDS_STAND_IN = re.compile("[\udc80-\udcff\uef80-\uefff]")
_BYTES = {_STAND_IN + byte: 0xDC00 + byte for byte in range(0x80, 0x100)}


def to_wire(path: str) -> str:
    return _NEEDS_STAND_IN.sub(lambda found: "".join(chr(_STAND_IN + byte) for byte in os.fsencode(found[0])), path)


def from_wire(path: str) -> str:
    """The inverse of `to_wire`, for a path that must be relative and stay below its root. The root itself is "."."""
    if "\0" in path:
        raise TrussError(Reason.INVALID, "A path cannot hold a NUL character.")
    normal = os.path.normpath(os.fsdecode(os.fsencode(path.translate(_BYTES))))
    if normal.partition("/")[0] in ("", ".."):
        raise TrussError(Reason.OUTSIDE_PROJECT, f"{path} is outside the project: give a path below its top folder.")
    return normal


def parents_of(path: str) -> list[str]:
    """The folders above a relative path, outermost first, each with its `/`."""
    return [path[: index + 1] for index, letter in enumerate(path[:-1]) if letter == "/"]


def is_among(path: str, names: Container[str]) -> bool:
    """It is named, or a folder above it is, with or without its `/`. The root is "."."""
    above = parents_of(path)
    return any(name in names for name in (path, ".", *above, *(folder[:-1] for folder in above)))
