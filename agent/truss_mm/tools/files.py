"""The file tools. The model sees every line ending as LF, and a file keeps those that it has."""

import difflib
import os
import re
import shutil
import uuid
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from truss_mm.config import Config, expand
from truss_mm.events import Change
from truss_mm.tools.tool import Outcome, Plan, Progress, ToolError, clip

_LARGEST_FILE = 5 * 1024 * 1024
_BOM = "\ufeff"
_LINE_END = re.compile(r"\r?\n")

_Path = Annotated[str, Meta(min_length=1)]


class ReadFile(Struct):
    """Read a text file, from the line `offset`, and at most `limit` lines if that is given."""

    path: _Path
    offset: Annotated[int, Meta(ge=0)] = 1
    limit: Annotated[int, Meta(ge=0)] = 0


class WriteFile(Struct):
    """Create a file, or replace all of it."""

    path: _Path
    content: str


class EditFile(Struct):
    """Replace `old_text`, which must be in the file exactly once, with `new_text`."""

    path: _Path
    old_text: Annotated[str, Meta(min_length=1)]
    new_text: str


def plan_read(config: Config, call: ReadFile) -> Plan:
    path = expand(call.path, config.folder)

    async def run(_: Progress) -> Outcome:
        return Outcome(read_lines(path, config.output_limit, max(call.offset, 1), call.limit))

    return Plan("read", _short(path, config), run, path=str(path))


def read_lines(path: Path, room: int, first: int = 1, count: int = 0) -> str:
    """As many whole lines as fit the room, and then where to go on."""
    lines = re.findall(r".*\n|.+", _read(path, errors="replace").removeprefix(_BOM).replace("\r\n", "\n"))
    if first > max(len(lines), 1):
        raise ToolError(f"{path} has only {len(lines)} lines.")
    shown: list[str] = []
    left = room
    for line in lines[first - 1 :][: count or None]:
        if (left := left - len(line)) < 0 and shown:
            break
        shown.append(clip(line, room))
    if (last := first - 1 + len(shown)) < len(lines):
        shown.append(f"[lines {first} to {last} of {len(lines)}; read_file with offset={last + 1} goes on]")
    return "".join(shown)


def plan_write(config: Config, call: WriteFile) -> Plan:
    path = expand(call.path, config.folder)
    if (old := _read_if_there(path)) is None:
        return _plan_change(config, path, Change(None, call.content))
    mark = _BOM if old.startswith(_BOM) else ""
    return _plan_change(config, path, Change(old, mark + _with_endings_of(old, call.content.removeprefix(_BOM))))


def plan_edit(config: Config, call: EditFile) -> Plan:
    path = expand(call.path, config.folder)
    text = _read(path)
    wanted = re.compile(_LINE_END.pattern.join(map(re.escape, _LINE_END.split(call.old_text))))
    if not (found := wanted.search(text)):
        raise ToolError(f"old_text is not in {path}. Read the file, and copy the text exactly, indentation included.")
    # A second match may overlap the first, but not by starting inside its CRLF.
    if wanted.search(text, found.start() + (2 if found[0].startswith("\r\n") else 1)):
        raise ToolError(f"old_text is in {path} more than once. Add the lines around it to make it unique.")
    new = _with_endings_of(found[0] if "\n" in found[0] else text, call.new_text)
    return _plan_change(config, path, Change(text, text[: found.start()] + new + text[found.end() :]))


def diff_lines(change: Change) -> list[str]:
    before, after = (
        _LINE_END.split(text.removesuffix("\n").removesuffix("\r")) if text else [] for text in (change.old, change.new)
    )
    return list(difflib.unified_diff(before, after, lineterm=""))[2:]


def _plan_change(config: Config, path: Path, change: Change) -> Plan:
    if change.old == change.new:
        raise ToolError(f"That would not change {path}.")
    target, project = Path(os.path.realpath(path)), config.folder.resolve()
    # What git's own folder holds gets run, so leave to edit the project does not reach it.
    in_project = target.is_relative_to(project) and ".git" not in map(str.lower, target.relative_to(project).parts)

    async def run(_: Progress) -> Outcome:
        if _read_if_there(path) != change.old:
            raise ToolError(f"{path} changed while this waited, so it was left alone. Read it again.")
        _replace(target, change.new)
        return Outcome(f"{'Created' if change.old is None else 'Changed'} {_short(path, config)}.")

    scope = f"edits in {project}" if in_project else f"edits to {target}"
    return Plan("edit", _short(path, config), run, scope, str(path), change)


def _read(path: Path, errors: str = "strict") -> str:
    if not path.is_file():
        fault = (
            "is a folder; list it with bash" if path.is_dir() else "is not a file" if path.exists() else "is missing"
        )
        raise ToolError(f"{path} {fault}.")
    if path.stat().st_size > _LARGEST_FILE:
        raise ToolError(f"{path} is over 5 MiB, the most that this tool takes. Use bash.")
    try:
        text = path.read_bytes().decode(errors=errors)
    except UnicodeDecodeError as error:
        raise ToolError(f"{path} is not UTF-8, so this tool would damage it.") from error
    if "\0" in text:
        raise ToolError(f"{path} is binary, or text that is not UTF-8.")
    return text


def _read_if_there(path: Path) -> str | None:
    return _read(path) if path.exists() else None


def _with_endings_of(model: str, text: str) -> str:
    if "\n" not in model:
        return text
    return _LINE_END.sub("\r\n" if model.count("\r\n") * 2 > model.count("\n") else "\n", text)


def _replace(path: Path, text: str) -> None:
    """Whole or not at all, even on a full disk."""
    if path.exists() and not os.access(path, os.W_OK):
        raise ToolError(f"{path} is read-only.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".mm-{uuid.uuid4().hex}")
    try:
        draft.touch()
        if path.exists():
            shutil.copymode(path, draft)
        draft.write_bytes(text.encode())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _short(path: Path, config: Config) -> str:
    return str(path.relative_to(config.folder) if path.is_relative_to(config.folder) else path)
