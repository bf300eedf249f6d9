"""Whether grants cover a tool call. When unsure the answer is no, and a person is asked."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import TypeVar

from wcmatch import glob

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import common_pb2 as pb
from truss_api.v1.common_pb2 import ToolCall
from truss_api.v1.grant_pb2 import Grant
from truss_server.chat.grants.shell import Command, Word, simple_commands

T = TypeVar("T")

_ON_FILES = {pb.TOOL_KIND_READ, pb.TOOL_KIND_EDIT, pb.TOOL_KIND_DELETE, pb.TOOL_KIND_MOVE, pb.TOOL_KIND_SEARCH}
_ANY_ARGUMENTS = Word("*", expands=True)
# No DOTGLOB: a wildcard must not reach `.git/hooks` or `.env` unless the pattern spells out the dot.
_GLOB = glob.GLOBSTAR | glob.FORCEUNIX | glob.CASE


def check_pattern(kind: pb.ToolKind.ValueType, pattern: str) -> None:
    if not kind or kind not in pb.ToolKind.values():
        raise TrussError(Reason.INVALID, "A grant needs a kind of tool.")
    if not pattern.strip():
        raise TrussError(Reason.INVALID, "A grant needs a pattern.")
    limits.check_size("The pattern", len(pattern.encode()), 4 * limits.KIB)
    if kind == pb.TOOL_KIND_EXECUTE and len(simple_commands(pattern) or ()) != 1:
        raise TrussError(
            Reason.INVALID,
            "A command's pattern is one simple command, such as `git status` or `pytest *`: no variables, "
            "substitutions, redirections or chains. To allow every command, set the approval mode to all.",
        )
    if kind in _ON_FILES and (pattern.startswith("~") or ".." in PurePosixPath(pattern).parts):
        raise TrussError(Reason.INVALID, "A path's pattern is absolute or starts at the project, with no `~` or `..`.")


def covering(grants: Sequence[Grant], tool: ToolCall, root: str) -> list[Grant]:
    """Grants that together cover all that the call does; none if any part is left over."""
    grants = [grant for grant in grants if grant.tool_kind == tool.kind]
    if tool.kind == pb.TOOL_KIND_EXECUTE:
        return _cover(grants, _commands(tool), _command_matches)
    if tool.kind in _ON_FILES:
        return _cover(grants, _paths(tool), lambda pattern, path: _path_matches(pattern, path, root))
    return _cover(grants, _names(tool), lambda pattern, name: fnmatchcase(name, pattern))


def suggest(tool: ToolCall, root: str) -> list[str]:
    """Patterns for "always allow": these very commands, this tool, or files anywhere in the project."""
    if tool.kind == pb.TOOL_KIND_EXECUTE:
        commands = _commands(tool)
        # As a pattern, `rm *` would mean `rm` with any arguments at all.
        exact = all(command[-1] != _ANY_ARGUMENTS for command in commands)
        patterns = [" ".join(map(str, command)) for command in commands if exact]
    elif tool.kind in _ON_FILES:
        patterns = ["**" if _path_matches("**", path, root) else glob.escape(path) for path in _paths(tool)]
    else:
        patterns = [name for name in _names(tool) if tool.kind]
    patterns = list(dict.fromkeys(patterns))
    would_cover = covering([Grant(tool_kind=tool.kind, pattern=pattern) for pattern in patterns], tool, root)
    return patterns if would_cover else []


def _cover(grants: Sequence[Grant], parts: Sequence[T], matches: Callable[[str, T], bool]) -> list[Grant]:
    used: list[Grant] = []
    for part in parts:
        grant = next((grant for grant in grants if matches(grant.pattern, part)), None)
        if grant is None:
            return []
        if grant not in used:
            used.append(grant)
    return used


def _commands(tool: ToolCall) -> list[Command]:
    return [] if tool.command.digest or tool.diffs else simple_commands(tool.command.text) or []


def _paths(tool: ToolCall) -> list[str]:
    paths = [PurePosixPath(path) for path in (*tool.paths, *(diff.path for diff in tool.diffs))]
    # The hub cannot tell where `..` leads. The node resolves it, with the links.
    sure = not tool.command.text and all(path.is_absolute() and ".." not in path.parts for path in paths)
    return [str(path) for path in paths if sure]


def _names(tool: ToolCall) -> list[str]:
    return [tool.name] if tool.name and not tool.command.text and not tool.diffs else []


def _command_matches(pattern: str, command: Command) -> bool:
    wanted = (simple_commands(pattern) or [()])[0]
    if wanted[-1:] == (_ANY_ARGUMENTS,):
        return command[: len(wanted) - 1] == wanted[:-1]
    return command == wanted


def _path_matches(pattern: str, path: str, root: str) -> bool:
    return glob.globmatch(path, str(PurePosixPath(glob.escape(root), pattern)), flags=_GLOB)
