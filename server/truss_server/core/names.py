"""Names and titles, which are shown on one line."""

import re
import textwrap

from truss_api.errors import Reason, TrussError

NAME_LENGTH = 200

# A terminal's colour or cursor sequence.
ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_CONTROL = re.compile(rf"{ESCAPE.pattern}|[\x00-\x1f\x7f-\x9f]")


def one_line(text: str, length: int = NAME_LENGTH) -> str:
    """Cut at a word where there is one to cut at."""
    line = " ".join(text.strip()[: length * 4].split())
    if len(line) <= length:
        return line
    shortened = textwrap.shorten(line, length, placeholder="…")
    return shortened if len(shortened) > length // 2 else line[: length - 1] + "…"


def printable(name: str) -> str:
    """The name without what a terminal would act on, for where others print it raw, as git does a commit message."""
    return " ".join(_CONTROL.sub(" ", name).split()) or "Untitled"


def required_name(owner: str, text: str) -> str:
    name = " ".join(text.split())
    if not name:
        raise TrussError(Reason.INVALID, f"{owner} needs a name that is not blank.")
    if len(name) > NAME_LENGTH:
        raise TrussError(Reason.TOO_LARGE, f"{owner} can have a name of at most {NAME_LENGTH} characters.")
    return name
