"""Lines of harmless text with a tone, which the command line and the terminal UI each draw their own way."""

from __future__ import annotations

import re
import time
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from google.protobuf.timestamp_pb2 import Timestamp

Tone = Literal["plain", "dim", "strong", "good", "warning", "bad"]
# A line, or several, with how to draw it.
Line = tuple[str, Tone]

SECONDS_IN = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}

# Python's heading with the frames under it, or one frame of Node's or Java's.
_FRAMES = re.compile(r"Traceback \(most recent call last\):(\r?\n[ \t].*)+\s*|\r?\n[ \t]+at .*")


def without_traceback(text: str) -> str:
    """For where there is one line: the error is kept, and the frames that would hide it are not."""
    return _FRAMES.sub("", text) if "\n" in text else text


def short_path(path: str, folder: str = "", home: str = "") -> str:
    """A path on any host: from `folder` if it is inside that, or else with `~` for `home`."""
    if folder and path.startswith(f"{folder}/"):
        return path[len(folder) + 1 :]
    return f"~{path[len(home) :]}" if home and f"{path}/".startswith(f"{home}/") else path


def when(moment: Timestamp) -> str:
    """Such as "5m ago" or "in 2h". Empty for a time that is not set."""
    if not moment.seconds:
        return ""
    age = time.time() - moment.seconds
    unit = next((unit for unit, seconds in SECONDS_IN.items() if abs(age) >= seconds), "s")
    span = f"{abs(age) / SECONDS_IN[unit]:.0f}{unit}"
    return f"{span} ago" if age >= 0 else f"in {span}"
