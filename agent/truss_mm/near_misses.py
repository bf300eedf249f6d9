"""Names that are almost those which mm reads, so that what a person wrote is never ignored in silence."""

import difflib
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

_SETTINGS = re.compile(r"\.?agents?\.(yaml|yml)(\.txt|\.ya?ml)?|agent\.(json|toml)", re.IGNORECASE)
_NOTES = re.compile(r"\.?agents?\.(md|markdown|txt)(\.txt|\.md)?", re.IGNORECASE)


def settings_files(wanted: Path) -> Iterator[str]:
    return _files(wanted, _SETTINGS)


def notes_files(wanted: Path) -> Iterator[str]:
    return _files(wanted, _NOTES)


def variables(known: Collection[str]) -> Iterator[str]:
    """Other programs have AGENT_ variables too, so only a close one is named."""
    for name in sorted(os.environ.keys() - set(known)):
        if name.upper().startswith("AGENT") and (close := difflib.get_close_matches(name.upper(), known, 1, 0.9)):
            yield f"${name} is not read. Did you mean ${close[0]}?"


def _files(wanted: Path, pattern: re.Pattern[str]) -> Iterator[str]:
    with suppress(OSError):
        for path in [] if wanted.exists() else sorted(wanted.parent.iterdir()):
            if pattern.fullmatch(path.name):
                yield f"{path} is not read. If it is meant for mm, name it {wanted.name}."
