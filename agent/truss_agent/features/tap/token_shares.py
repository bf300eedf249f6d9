"""What a prompt's tokens went on. No provider says, so the reported total is shared out by characters."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from truss_api import limits
from truss_api.exchanges.parts import Part
from truss_api.v1 import call_pb2
from truss_api.v1.item_pb2 import PromptShares
from truss_api.v1.skill_pb2 import MemoryFile

# For each line of the harness's instruction and memory files, the share that it belongs to.
Loaded = Mapping[str, str]

_SHARES = {call_pb2.PART_KIND_SYSTEM: "system", call_pb2.PART_KIND_TOOL: "tools"}
_MEDIA_CHARACTERS = 6000
# A shorter line, such as a fence, could come from anywhere.
_SHORTEST_LINE = 8


def loaded_lines(files: Iterable[MemoryFile]) -> Loaded:
    lines: dict[str, str] = {}
    for file in files:
        with suppress(OSError):
            if 0 < file.size <= limits.EDITABLE_FILE:
                text = Path(file.path).read_text(encoding="utf-8-sig", errors="replace")
                telling = (line for line in map(str.strip, text.splitlines()) if len(line) >= _SHORTEST_LINE)
                lines |= dict.fromkeys(telling, "memory" if file.learned else "rules")
    return lines


def prompt_shares(parts: Iterable[Part], tokens: int, loaded: Loaded) -> PromptShares:
    """Harnesses put those files in the system prompt or in a user's message, so their lines are looked for in both."""
    characters: Counter[str] = Counter()
    for part in parts:
        share = _SHARES.get(part.kind, "conversation")
        characters[share] += _MEDIA_CHARACTERS if part.kind == call_pb2.PART_KIND_MEDIA else len(part.text)
        if loaded and part.kind in (call_pb2.PART_KIND_SYSTEM, call_pb2.PART_KIND_USER):
            for line in part.text.splitlines():
                if source := loaded.get(line.strip()):
                    characters[source] += len(line)
                    characters[share] -= len(line)
    whole = characters.total() or 1
    return PromptShares(**{share: round(tokens * count / whole) for share, count in characters.items()})
