"""Names and titles, which are shown on one line."""

import textwrap

from truss_api.errors import Reason, TrussError

NAME_LENGTH = 200


def one_line(text: str, length: int = NAME_LENGTH) -> str:
    """Cut at a word where there is one to cut at."""
    line = " ".join(text.strip()[: length * 4].split())
    if len(line) <= length:
        return line
    shortened = textwrap.shorten(line, length, placeholder="…")
    return shortened if len(shortened) > length // 2 else line[: length - 1] + "…"


def required_name(owner: str, text: str) -> str:
    name = " ".join(text.split())
    if not name:
        raise TrussError(Reason.INVALID, f"{owner} needs a name that is not blank.")
    if len(name) > NAME_LENGTH:
        raise TrussError(Reason.TOO_LARGE, f"{owner} can have a name of at most {NAME_LENGTH} characters.")
    return name
