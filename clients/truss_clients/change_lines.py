"""Changed files as lines of text."""

import re

from truss_api.enums import word
from truss_api.v1 import common_pb2
from truss_api.v1.checkpoint_pb2 import Checkpoint
from truss_api.v1.common_pb2 import ChangeKind, FileChange, FilePatch
from truss_api.wording import plural
from truss_clients.lines import Line
from truss_clients.literal import exact, literal_line

_NEEDS_ESCAPE = re.compile(r'[\x00-\x1f\x7f"\\]')


def change_line(change: FileChange) -> str:
    name = f"{change.old_path} -> {change.path}" if change.old_path else change.path
    size = "binary" if change.binary else f"+{change.added} -{change.removed}"
    return f"{word(ChangeKind, change.kind):<8} {literal_line(exact(name))} ({size})"


def restore_deed(checkpoint: Checkpoint) -> str:
    return f"{'took back changes of' if checkpoint.partial else 'restored to before'} {checkpoint.restored_id}"


def checkpoint_lines(checkpoint: Checkpoint, most_files: int | None = None) -> list[Line]:
    count, files = checkpoint.file_count, checkpoint.files[:most_files]
    deed = f"{restore_deed(checkpoint)}: " if checkpoint.restored_id else ""
    total = f"{plural(count, 'file')} changed (+{checkpoint.added} -{checkpoint.removed})"
    lines: list[Line] = [(f"[checkpoint {checkpoint.id}] {deed}{total}", "strong")]
    lines += [(f"  {change_line(change)}", "dim") for change in files]
    if count > len(files):
        lines.append((f"  … and {count - len(files):,} more", "dim"))
    return lines


def patch_header(patch: FilePatch) -> list[str]:
    """As git writes it, so that `git apply` reads it."""
    change = patch.change
    old, new = _quoted(f"a/{change.old_path or change.path}"), _quoted(f"b/{change.path}")
    lines = [f"diff --git {old} {new}"]
    if change.kind == common_pb2.CHANGE_KIND_ADDED:
        old = "/dev/null"
        lines.append(f"new file mode {patch.new_mode}")
    elif change.kind == common_pb2.CHANGE_KIND_DELETED:
        new = "/dev/null"
        lines.append(f"deleted file mode {patch.old_mode}")
    elif patch.old_mode:
        lines += [f"old mode {patch.old_mode}", f"new mode {patch.new_mode}"]
    if change.old_path:
        lines += [f"rename from {_quoted(change.old_path)}", f"rename to {_quoted(change.path)}"]
    if change.binary:
        lines.append(f"Binary files {old} and {new} differ")
    elif patch.hunks:
        lines += [f"--- {old}", f"+++ {new}"]
    return lines


def _quoted(path: str) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda found: f"\\{ord(found[0]):03o}", path)
    return path if escaped == path else f'"{escaped}"'
