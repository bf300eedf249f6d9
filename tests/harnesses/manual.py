"""What the manual's pages on harnesses claim, for the tests that hold it to its word."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
TEXT = (DOCS / "harnesses.md").read_text() + (DOCS / "harness-authors.md").read_text()


def table(heading):
    """The rows of the first table under a heading, its header first, without code marks."""
    lines = re.search(r"(^\|.*\n)+", TEXT.partition(f"# {heading}\n")[2], re.MULTILINE)[0].splitlines()
    return [[cell.strip().strip("`") for cell in line.split("|")[1:-1]] for line in (lines[0], *lines[2:])]


def code_block(heading, language):
    return TEXT.partition(f"# {heading}\n")[2].partition(f"```{language}\n")[2].partition("```")[0]


(_, *_names), (_, *_versions), *_rows = table("What each can do")
VERSIONS = dict(zip(_names, _versions, strict=True))
# By harness, then by the row's name.
CAPABILITIES = {name: {row[0]: row[column] != "no" for row in _rows} for column, name in enumerate(_names, 1)}
