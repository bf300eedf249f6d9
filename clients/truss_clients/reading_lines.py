"""Where to look in a diff, and what is left out of it, as lines of text."""

from collections.abc import Mapping

from truss_api.enums import word
from truss_api.v1.common_pb2 import FilePatch
from truss_api.v1.reading_pb2 import Fold, Pointer
from truss_api.v1.task_worktree_pb2 import CompareBranchResponse
from truss_api.v1.work_pb2 import Work
from truss_clients.lines import Line, when
from truss_clients.literal import exact, literal_line
from truss_clients.reading import is_read


def pointer_place(pointer: Pointer) -> str:
    return f"{pointer.path}:{pointer.line}" if pointer.line else pointer.path


def pointer_line(pointer: Pointer) -> str:
    return literal_line(exact(f"{pointer.text} ({pointer_place(pointer)})" if pointer.path else pointer.text))


def pointer_lines(guide: CompareBranchResponse, most: int | None = None) -> list[Line]:
    shown = guide.pointers[:most]
    lines: list[Line] = [
        (f"! {pointer_line(each)}", "bad" if each.kind <= Pointer.KIND_CHECKED_BY else "warning") for each in shown
    ]
    if more := guide.pointer_count - len(shown):
        lines.append((f"! … and {more:,} more to look at", "warning"))
    return lines


def pointer_summary(guide: CompareBranchResponse) -> str:
    return "; ".join(text.removeprefix("! ") for text, _ in pointer_lines(guide, 3))


def why_folded(patch: FilePatch, guide: CompareBranchResponse, marks: Mapping[str, str]) -> str:
    """A word or two. Empty if it is shown."""
    if is_read(patch, marks):
        return "read"
    return word(Fold, guide.folds[patch.change.path]) if patch.change.path in guide.folds else ""


def since_words(work: Work, file_count: int) -> str:
    looked = f"since you looked, {when(work.reading.look_time)}."
    return f"Only what has changed {looked}" if file_count else f"Nothing has changed {looked}"
