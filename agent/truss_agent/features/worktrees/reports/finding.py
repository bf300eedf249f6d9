"""Finds the reports that one run wrote, by comparing the XML files before and after it. No link is followed."""

import contextlib
import os
import re
from collections import deque
from pathlib import Path, PurePosixPath

from truss_agent.machine.files.unlinked import read_unlinked

# Inode and time of change, by path. A file that was only moved keeps both.
Versions = dict[Path, tuple[int, int]]

_MOST_ENTRIES = 200_000
# Tests make their own folders further down in a temporary one, with whatever files they need.
_TEMPORARY_DEPTH = 1
_FOLDER_DEPTH = 12
_FIXTURES = frozenset({"fixtures", "__fixtures__", "testdata", "test-data", "test_data", "resources", "test-classes"})
_NOT_ENTERED = _FIXTURES | {".git", "node_modules", "site-packages", ".venv", "__pycache__", ".pnpm-store", "Pods"}
_WRITTEN_BY_HAND = _FIXTURES | {"test", "tests", "__tests__", "spec", "docs", "examples", "samples"}
# Some file systems round a time down by this much.
_CLOCK_GRAIN_NS = 2 * 10**9
_HEAD_BYTES = 2048
_ROOT = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|<\?[^>]*>|<!--[^>]*-->)*<testsuites?[\s>/]")


def xml_files(top: Path, temporary: Path) -> Versions:
    return _versions_in(top, _FOLDER_DEPTH) | _versions_in(temporary, _TEMPORARY_DEPTH)


def reports_since(before: Versions, start_ns: int, top: Path, temporary: Path) -> list[Path]:
    """`before` is from when the run started. The time rules out old files that it missed, and copies of them."""
    known, earliest = set(before.values()), start_ns - _CLOCK_GRAIN_NS
    found = xml_files(top, temporary)
    written = [path for path, (inode, time) in found.items() if (inode, time) not in known and time >= earliest]
    return sorted(filter(_is_report, written))


def is_stray_report(top: Path, name: str) -> bool:
    """Whether a new file is a report that somebody's own run left. One among tests or docs is taken for a sample."""
    among_samples = not _WRITTEN_BY_HAND.isdisjoint(PurePosixPath(name).parts)
    return name.lower().endswith(".xml") and not among_samples and _is_report(top / name)


def _is_report(path: Path) -> bool:
    try:
        return bool(_ROOT.match(read_unlinked(path, _HEAD_BYTES)))
    except OSError:
        return False


def _versions_in(top: Path, depth: int) -> Versions:
    """Nearest the top first, so that in a huge folder only the deepest are missed."""
    found: Versions = {}
    folders = deque([(str(top), depth)])
    room = _MOST_ENTRIES
    while folders and room > 0:
        folder, levels = folders.popleft()
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                room -= 1
                if entry.is_dir(follow_symlinks=False):
                    if levels and entry.name not in _NOT_ENTERED:
                        folders.append((entry.path, levels - 1))
                elif entry.name.lower().endswith(".xml"):
                    status = entry.stat(follow_symlinks=False)
                    found[Path(entry.path)] = status.st_ino, status.st_mtime_ns
    return found
