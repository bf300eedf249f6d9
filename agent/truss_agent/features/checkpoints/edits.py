"""What a session's own turns and restores did to each file."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from truss_agent.features.checkpoints.records import Record, Step
from truss_agent.features.checkpoints.snapshot import Entry, Snapshot
from truss_agent.machine.files.names import is_among
from truss_agent.machine.git.runner import Git

_ABSENT = "000000"

# A file before and after. None where there was none.
_Pair = tuple[Entry | None, Entry | None]


class Span(NamedTuple):
    old: Snapshot
    new: Snapshot
    step: Step


@dataclass(frozen=True)
class Edit:
    old: Entry | None
    new: Entry | None
    # Why it may be another worker's.
    doubt: str = ""


def spans_of(records: Sequence[Record], load: Callable[[str], Snapshot]) -> list[Span]:
    snapshots = {name: load(name) for name in {name for record in records for name in record.snapshots}}
    return [
        Span(snapshots[start], snapshots[step.snapshot], step)
        for record in records
        for start, step in zip(record.snapshots, record.steps, strict=False)
    ]


async def own_edits(git: Git, spans: Sequence[Span]) -> dict[str, list[Edit]]:
    """By path, oldest first."""
    edits = defaultdict(list)
    for span, pairs in zip(spans, await _differences(git, spans), strict=True):
        theirs, claimed = set(span.step.theirs), set(span.step.claimed)
        for path, (old, new) in (await _changed_modes(git, span, pairs) | pairs).items():
            # What was there unsaved cannot be put back, and must not be deleted.
            unsaved = not old and (not span.old.lacked(path) or span.old.hid(path, span.new))
            if not (unsaved or is_among(path, theirs) or (not new and span.new.hid(path, span.old))):
                edits[path].append(Edit(old, new, "" if path in claimed else span.step.doubt))
    return edits


async def _differences(git: Git, spans: Sequence[Span]) -> list[dict[str, _Pair]]:
    """For each span, from one run of git."""
    found: list[dict[str, _Pair]] = [{} for _ in spans]
    differing = [(span, pairs) for span, pairs in zip(spans, found, strict=True) if span.old.tree != span.new.tree]
    trees = "".join(f"{span.old.tree} {span.new.tree}\n" for span, _ in differing).encode()
    fields: Iterator[str] = iter(await git.records("diff-tree", "-r", "-z", "--no-renames", "--stdin", stdin=trees))
    waiting = iter(differing)
    for field, path in zip(fields, fields, strict=True):
        heading, _, facts = field.rpartition(":")
        if heading:  # git repeats each line that it was given
            span, pairs = next(waiting)
        old_kind, new_kind, old_blob, new_blob, _ = facts.split()
        pairs[path] = (
            None if old_kind == _ABSENT else span.old.entry(path, old_kind, old_blob),
            None if new_kind == _ABSENT else span.new.entry(path, new_kind, new_blob),
        )
    return found


async def _changed_modes(git: Git, span: Span, known: dict[str, _Pair]) -> dict[str, _Pair]:
    """A tree does not show most changes of mode."""
    odd = {path for path, _ in span.old.modes.items() ^ span.new.modes.items()}
    if span.old.usual_mode == span.new.usual_mode and odd <= known.keys():
        return {}
    old, new = await span.old.entries(git), await span.new.entries(git)
    return {path: (old[path], new[path]) for path in old.keys() & new.keys() if old[path] != new[path]}
