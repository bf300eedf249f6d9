"""Outside text, made harmless for a terminal: whatever would act instead of show is spelled as an escape."""

import re

# Control characters other than tabs and line ends, and the characters that reorder text.
_ACTIVE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")
_UNUSUAL = re.compile(r"[^\t\n -~]")
# Python counts these fillers and variation selectors as printable, but they draw nothing.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def literal(text: str) -> str:
    """For prose. Joiners and other spaces stay, since emoji and many scripts need them."""
    return _ACTIVE.sub(_spell, text)


def exact(text: str) -> str:
    """For commands and diffs, where every character counts: invisible ones are spelled too."""
    return _UNUSUAL.sub(lambda m: m[0] if m[0].isprintable() and not _BLANK.match(m[0]) else _spell(m), text)


def literal_line(text: str) -> str:
    """For titles and cells, which must not start a line of their own."""
    if text.isprintable():
        return text
    return literal(text).replace("\r", r"\r").replace("\n", r"\n").replace("\t", " ")


def _spell(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()
