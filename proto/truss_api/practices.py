"""Reading and joining the files named TRUSS.md. The hub has the global one, and nodes have projects'."""

import hashlib
from collections.abc import Callable, Container, Iterable
from pathlib import Path

from truss_api import limits
from truss_api.v1.practice_pb2 import PRACTICE_LEVEL_GLOBAL, PRACTICE_LEVEL_PROJECT, PracticeFile

NAME = "TRUSS.md"
MOST_BYTES = 64 * limits.KIB

# How an editor or a slip of the hand may save it, in lower case.
_NEAR_MISSES = ("truss.md.txt", "truss.md.md", "truss.txt", "truss.markdown", ".truss.md")


def path_in(folder: Path) -> Path:
    """In whichever case it was saved, as on a disk that ignores case."""
    return next(iter(spellings_in(folder)), folder / NAME)


def spellings_in(folder: Path) -> list[Path]:
    """Only the first is read."""
    return sorted(_files_named(folder, [NAME.lower()]), key=lambda path: path.name != NAME)


def _files_named(folder: Path, names: Container[str]) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.name.lower() in names and path.is_file())
    except OSError:
        return []


def read(path: Path, file: PracticeFile, opener: Callable[[str, int], int] | None = None) -> PracticeFile:
    """Fills in whether it exists, and its text or its problem."""
    file.exists = path.is_file()
    if not file.exists and (missed := _files_named(path.parent, _NEAR_MISSES)):
        file.problem = f"It is saved as {missed[0].name}; rename that to {NAME}."
    try:
        if file.exists and path.stat().st_size > MOST_BYTES:
            file.problem = f"It is over {limits.describe_size(MOST_BYTES)}."
        elif file.exists:
            with open(path, encoding="utf-8-sig", opener=opener) as opened:
                file.text = opened.read()
    except UnicodeDecodeError:
        file.problem = "It is not UTF-8; save it as UTF-8."
    except OSError as error:
        file.problem = f"It cannot be read: {error.strerror}."
    if "\0" in file.text:
        file.text, file.problem = "", "It is not UTF-8; save it as UTF-8."
    return file


def label(file: PracticeFile) -> str:
    if file.level == PRACTICE_LEVEL_GLOBAL:
        return "Everywhere"
    return "In this project" if file.level == PRACTICE_LEVEL_PROJECT else f"In {file.path.rpartition('/')[0]}/"


def join(files: Iterable[PracticeFile]) -> str:
    parts = [f"## {label(file)}\n\n{file.text.strip()}" for file in files if file.text.strip()]
    heading = "# The user's practices\n\nFollow these. Where they differ, the later one wins."
    return "\n\n".join([heading, *parts]) if parts else ""


def digest(text: str) -> str:
    return text and hashlib.sha256(text.encode()).hexdigest()
