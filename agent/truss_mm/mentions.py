"""`@path` in a prompt. The model is told where the file is, and reads it if it needs to."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from truss_mm.config import expand

_MENTION = re.compile(r"""(?<![^\s(\["'`])@(?:"([^"\n]+)"|(\S+))""")
_CLOSING = ".,;:!?)]\"'`"
_LONGEST_PATH = 4096


def mentioned(text: str, folder: Path) -> list[Path]:
    """The paths that exist. One with spaces is typed `@"like this"`."""
    paths = []
    for quoted, bare in _MENTION.findall(text):
        name = quoted or bare
        if len(name) > _LONGEST_PATH:
            continue
        while name and not _exists(name, folder) and name[-1] in _CLOSING:
            name = name[:-1]
        if name and _exists(name, folder):
            paths.append(expand(name, folder))
    return list(dict.fromkeys(paths))


def attachment(path: Path) -> str:
    return f"[attached {'directory' if os.path.isdir(path) else 'file'}: {path}]"  # noqa: PTH112 (Path may raise)


def with_attachments(text: str, paths: Iterable[Path]) -> str:
    return "\n".join([text, *map(attachment, dict.fromkeys(paths))]).strip()


def _exists(name: str, folder: Path) -> bool:
    return "\0" not in name and os.path.exists(expand(name, folder))  # noqa: PTH110 (Path may raise)
