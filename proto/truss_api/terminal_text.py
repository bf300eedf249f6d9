"""What a program wrote to a terminal, as lines of plain text."""

import re

# Strings such as titles and links, control sequences, and short escapes.
_ESCAPE = re.compile(r"\x1b[\]P^_X][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[ -/]*[0-~]|\x07")
_TO_FIRST_COLUMN = re.compile(r"\x1b\[[01]?G")


def plain_lines(output: bytes) -> list[str]:
    """Of a line that was written over, as a progress bar's is, the last writing stays. Stray controls do too."""
    text = _ESCAPE.sub("", _TO_FIRST_COLUMN.sub("\r", output.decode(errors="replace")))
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")]
    return lines if lines[-1] else lines[:-1]
