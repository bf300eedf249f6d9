"""Reading and saving one file."""

import contextlib
import hashlib
import mimetypes
import os
import re
import stat
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from truss_agent.harnesses.diffs import matching_blocks, text_diff
from truss_agent.machine.files.atomic import write_new
from truss_agent.machine.files.project import Project, naming_failures
from truss_agent.machine.files.unlinked import open_unlinked, unlinked_folder
from truss_api import limits
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1.file_pb2 import FileFacts, WriteFileRequest

_MARK = "\ufeff"
# What the mark of UTF-16 reads as in the wrong byte order.
_SWAPPED_MARK = "\ufffe"
_LINE_ENDING = re.compile(r"(\r\n|\r|\n)")
# Of two saves from the same base, the second must see the first.
_saving = threading.Lock()


def read_file(root: str, path: str, encoding: str) -> tuple[FileFacts, bytes]:
    """A text comes as UTF-8, and anything else as it is."""
    project, encoding = Project(root), _known(encoding)
    with naming_failures("read", path):
        target = project.target(path)
        data = _read(target, path)
        facts = _facts(project, target, data, encoding)
        return facts, data.decode(encoding).encode() if facts.text else data


def write_file(request: WriteFileRequest) -> FileFacts:
    limits.check_size("The text", len(request.text.encode()), limits.EDITABLE_FILE)
    project, path, encoding = Project(request.root), request.path, _known(request.encoding)
    with _saving, naming_failures("save", path):
        project.entry(path)
        target = project.target(path)
        old = _read_unchanged(target, request)
        if reason := _read_only_reason(project, target, old, encoding):
            raise TrussError(Reason.FILE_FAILED, f"Cannot save {path}. {reason}")
        data = _encoded(_in_style_of(old.decode(encoding), request.text) if old else request.text, encoding, path)
        limits.check_size("The file", len(data), limits.EDITABLE_FILE)
        with _replacing(target, data, None if old is None else target.stat()):
            _read_unchanged(target, request)  # an agent may have written while the disk was busy
        return _facts(project, target, data, encoding)


@contextlib.contextmanager
def _replacing(target: Path, data: bytes, old: os.stat_result | None) -> Iterator[None]:
    """A draft with the old file's mode and owner takes its place, unless the block raises. It follows no link."""
    draft = f".truss-{new_id()}"
    with unlinked_folder(target.parent, make=True) as folder:
        try:
            write_new(Path(draft), data, stat.S_IMODE(old.st_mode) if old else None, folder)
            if old:
                with contextlib.suppress(PermissionError):
                    os.chown(draft, old.st_uid, old.st_gid, dir_fd=folder, follow_symlinks=False)
            yield
            os.replace(draft, target.name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)


def _known(encoding: str) -> str:
    try:
        "".encode(encoding := encoding or "UTF-8")
    except (LookupError, ValueError):
        raise TrussError(Reason.INVALID, f"{encoding[:40]!r} is not an encoding that this host knows.") from None
    return encoding


def _encoded(text: str, encoding: str, path: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        line = len(_LINE_ENDING.findall(text, 0, error.start)) + 1
        fault = f"{encoding} has no “{text[error.start]}”, which is on line {line}"
        raise TrussError(Reason.INVALID, f"Cannot save {path}: {fault}. Write it another way.") from None


def _read(target: Path, path: str) -> bytes:
    status = target.stat()
    if not stat.S_ISREG(status.st_mode):
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe, socket or device"
        raise TrussError(Reason.FILE_FAILED, f"{path} is {kind}, not a file.")
    limits.check_size(path, status.st_size, limits.READABLE_FILE)
    with open(target, "rb", opener=open_unlinked) as file:
        data = file.read(limits.READABLE_FILE + 1)
    limits.check_size(path, len(data), limits.READABLE_FILE)
    return data


def _read_unchanged(target: Path, request: WriteFileRequest) -> bytes | None:
    """None if there is no file, and none was expected."""
    try:
        data = _read(target, request.path)
    except FileNotFoundError:
        if request.base_digest:
            raise TrussError(Reason.FILE_CHANGED, f"{request.path} was deleted after it was read.") from None
        return None
    if hashlib.sha256(data).hexdigest() == request.base_digest:
        return data
    on_disk = data.decode(_known(request.encoding), "replace").removeprefix(_MARK)
    theirs, ours = (_LINE_ENDING.sub("\n", text) for text in (on_disk, request.text))
    fault = "changed on disk after it was read" if request.base_digest else "exists already"
    diff = text_diff(request.path, theirs, ours).patch.text
    raise TrussError(Reason.FILE_CHANGED, f"{request.path} {fault}. Saving would do this to it:\n{diff}")


def _facts(project: Project, target: Path, data: bytes, encoding: str) -> FileFacts:
    facts = FileFacts(
        size=len(data),
        digest=hashlib.sha256(data).hexdigest(),
        media_type=mimetypes.guess_type(target)[0] or "",
        text=_is_text(data, encoding),
        read_only_reason=_read_only_reason(project, target, data, encoding),
    )
    facts.change_time.FromNanoseconds(target.stat().st_mtime_ns)
    return facts


def _read_only_reason(project: Project, target: Path, data: bytes | None, encoding: str) -> str:
    if project.belongs_to_git(target):
        return "It belongs to git."
    if data is None:
        return ""
    if len(data) > limits.EDITABLE_FILE:
        return f"It is larger than {limits.describe_size(limits.EDITABLE_FILE)}."
    if not _is_text(data, encoding):
        return f"It is not {encoding} text."
    if data and data.decode(encoding).encode(encoding, "replace") != data:
        return f"Saving it as {encoding} would change characters that you did not touch."
    if not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        return "It is read-only."
    return "" if os.access(target.parent, os.W_OK) else "Its folder is read-only."


def _is_text(data: bytes, encoding: str) -> bool:
    try:
        text = data.decode(encoding)
    except UnicodeError:
        return False
    return "\0" not in text and not text.startswith(_SWAPPED_MARK)


def _in_style_of(old: str, text: str) -> str:
    """The text with the old content's byte-order mark and line endings."""
    mark = _MARK if old.startswith(_MARK) else ""
    old_parts = _LINE_ENDING.split(old.removeprefix(mark))
    old_lines, old_endings = old_parts[:-1:2], old_parts[1::2]
    *lines, rest = _LINE_ENDING.split(text.removeprefix(mark))[::2]
    counts = Counter(old_endings)
    endings = [max(counts, key=counts.__getitem__, default="\n")] * len(lines)
    if len(counts) > 1:
        for was, now, size in matching_blocks(old_lines, lines):
            endings[now : now + size] = old_endings[was : was + size]
        for index in range(1, len(lines)):
            if (endings[index - 1], lines[index], endings[index]) == ("\r", "", "\n"):
                endings[index] = "\r\n"  # or the two endings would read as one
    return mark + "".join(line + ending for line, ending in zip(lines, endings, strict=True)) + rest
