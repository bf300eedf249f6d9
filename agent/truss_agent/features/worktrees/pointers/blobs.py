"""The files that the rules read. They come from git's objects, whatever a folder or its attributes say."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from truss_agent.machine.files.names import to_wire
from truss_agent.machine.git.diffs import Change
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import clip, valid_text
from truss_api import limits
from truss_api.v1 import common_pb2
from truss_api.v1.reading_pb2 import Pointer

_FILE_BYTES = limits.MIB
_ALL_BYTES = 16 * limits.MIB
_TEXT_CHARACTERS = 200


@dataclass(frozen=True)
class Edit:
    """A changed file, with its text before and after. A side that it lacks is empty."""

    change: Change
    old: str
    new: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.change.path).name


async def read_texts(git: Git, names: Iterable[str]) -> dict[str, str]:
    """By a blob's id, or by COMMIT:PATH. It leaves out what is no file, is too large, or comes after 16 MiB."""
    asked = [name for name in dict.fromkeys(names) if name.isprintable()]
    if not asked:
        return {}
    listed = await git.run("cat-file", "--batch-check=%(objecttype) %(objectsize)", "--buffer", stdin=_lines(asked))
    sizes: dict[str, int] = {}
    room = _ALL_BYTES
    for name, answer in zip(asked, listed.splitlines(), strict=True):
        kind, _, size = answer.partition(b" ")
        if kind == b"blob" and size.isdigit() and int(size) <= min(room, _FILE_BYTES):
            sizes[name] = int(size)
            room -= int(size)
    contents = await git.run("cat-file", "--batch=", "--buffer", stdin=_lines(sizes)) if sizes else b""
    texts, start = {}, 0
    for name, length in sizes.items():
        start = contents.index(b"\n", start) + 1
        texts[name] = contents[start : start + length].decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        start += length + 1
    return texts


async def read_edits(git: Git, changes: list[Change]) -> tuple[list[Edit], list[Change]]:
    """Those that could be read, and the others."""
    sides = [(_blob(each.old_mode, each.old_blob), _blob(each.mode, each.blob)) for each in changes]
    texts = await read_texts(git, (blob for both in sides for blob in both if blob)) | {"": ""}
    edits, unread = [], []
    for change, (old, new) in zip(changes, sides, strict=True):
        if old in texts and new in texts:
            edits.append(Edit(change, texts[old], texts[new]))
        else:
            unread.append(change)
    return edits, unread


def is_added(change: Change) -> bool:
    return change.kind == common_pb2.CHANGE_KIND_ADDED


def is_deleted(change: Change) -> bool:
    return change.kind == common_pb2.CHANGE_KIND_DELETED


def deed_of(change: Change) -> str:
    if is_added(change) or is_deleted(change):
        return "Adds" if is_added(change) else "Deletes"
    return "Changes" if change.old_path == change.path else "Moves"


def pointer(kind: Pointer.Kind.ValueType, change: Change, text: str, line: int = 0, *, old: bool = False) -> Pointer:
    words = clip(" ".join(valid_text(text).split()), _TEXT_CHARACTERS)
    return Pointer(kind=kind, path=to_wire(change.path), line=line, old_side=old, text=words)


def line_with(text: str, *candidates: str) -> int:
    """The first line that has the first of these that any has, from 1. Otherwise 0."""
    place = next((place for each in candidates if (place := text.find(each)) >= 0), -1)
    return text.count("\n", 0, place) + 1 if place >= 0 else 0


def _blob(mode: str, blob: str) -> str:
    """Empty for a side that is missing, or is a link or a submodule."""
    return blob if mode.startswith("100") else ""


def _lines(names: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{name}\n" for name in names))
