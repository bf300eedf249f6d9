"""What the index holds, and how a query is put to it.

It knows only which runs of three characters each item has. That keeps it small, and finds text inside words and in any
script; each candidate is then checked against the words as they were typed.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping

# A word in these scripts may be one or two characters long, so each is set between separators to make three.
_DENSE = "\u1100-\u11ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
_BESIDE_DENSE = re.compile(f"(?<=[{_DENSE}])|(?=[{_DENSE}])")
_SEPARATOR = "\x1f"
_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))|[\x00\x1f]")
_PRIVATE_USE = 0xE000
_MOST_TRIGRAMS = 12


def indexed(text: str) -> str:
    return _BESIDE_DENSE.sub(_SEPARATOR, _ESCAPES.sub("", text))


def original(stored: str) -> str:
    return stored.replace(_SEPARATOR, "")


def tag(name: str, value: object) -> str:
    """Three characters that stand for a value of a filter, so that the index can narrow by it too."""
    digest = hashlib.sha256(f"{name}={value}".encode()).digest()
    return "".join(chr(_PRIVATE_USE + int.from_bytes(digest[at : at + 2]) % 4096) for at in (0, 2, 4))


def match_expression(words: Iterable[str], filters: Mapping[str, Iterable[object]]) -> str:
    """Empty if there is nothing that the index could narrow by."""
    trigrams: dict[str, None] = {}
    for word in map(indexed, words):
        starts = [*range(0, len(word) - 2, 2), len(word) - 3] if len(word) >= 3 else []
        trigrams |= dict.fromkeys(word[start : start + 3] for start in starts)
    spread = list(trigrams)[:: -(-len(trigrams) // _MOST_TRIGRAMS) or 1]
    choices = [[each] for each in spread] + [[tag(name, v) for v in values] for name, values in filters.items()]
    return " AND ".join(f"({' OR '.join(map(_quoted, terms))})" for terms in choices if terms)


def _quoted(term: str) -> str:
    return '"' + term.replace('"', '""') + '"'
