"""Reading and joining the files named TRUSS.md. The hub has the global one, and nodes have projects'."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from truss_api import limits
from truss_api.v1.practice_pb2 import PRACTICE_LEVEL_GLOBAL, PRACTICE_LEVEL_PROJECT, PracticeFile

NAME = "TRUSS.md"
MOST_BYTES = 64 * limits.KIB

_SPELLINGS = (NAME, "Truss.md", "truss.md", "TRUSS.MD")


def path_in(folder: Path) -> Path:
    """In whichever case it was saved, as on a disk that ignores case."""
    return next((folder / name for name in _SPELLINGS if (folder / name).is_file()), folder / NAME)


def read(path: Path, file: PracticeFile) -> PracticeFile:
    """Fills in whether it exists, and its text or its problem."""
    file.exists = path.is_file()
    try:
        if file.exists and path.stat().st_size > MOST_BYTES:
            file.problem = f"It is over {limits.describe_size(MOST_BYTES)}."
        elif file.exists:
            file.text = path.read_text(encoding="utf-8-sig")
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
