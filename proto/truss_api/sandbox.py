"""Sandbox levels and openings: how they compare, how they are written, and what they are called."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import TypeAlias

from truss_api.enums import word
from truss_api.errors import Reason, TrussError
from truss_api.v1 import sandbox_pb2 as pb
from truss_api.v1.sandbox_pb2 import Opening, OpeningKind, SandboxLevel

Level: TypeAlias = SandboxLevel.ValueType

PATH_KINDS = (pb.OPENING_KIND_READ, pb.OPENING_KIND_WRITE, pb.OPENING_KIND_SOCKET)
# Each ends the target of such a push, for which no grant can stand.
FORCED = " (forced)"
MAY_MERGE = " (may merge)"

_NARROWEST_FIRST = (pb.SANDBOX_LEVEL_NETWORK, pb.SANDBOX_LEVEL_FILES, pb.SANDBOX_LEVEL_OFF)
_LONGEST_TARGET = 4096
_HOST = re.compile(r"(?P<name>(?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])\.?(?::(?P<port>[0-9]{1,5}))?")
_LOOPBACK = re.compile(r"localhost|127(\.[0-9]+){3}|\[::1\]")
_VERBS = {
    pb.OPENING_KIND_READ: "read",
    pb.OPENING_KIND_WRITE: "write",
    pb.OPENING_KIND_SOCKET: "connect to",
    pb.OPENING_KIND_HOST: "reach",
    pb.OPENING_KIND_PUSH: "push",
}


def level_word(level: Level) -> str:
    return word(SandboxLevel, level or pb.SANDBOX_LEVEL_FILES)


def is_wider(level: Level, other: Level) -> bool:
    return _width(level) > _width(other)


def narrowest(levels: Iterable[Level]) -> Level:
    return min(levels, key=_width)


def describe_opening(opening: Opening) -> str:
    """Such as "write ~/.m2"."""
    return f"{_VERBS.get(opening.kind, word(OpeningKind, opening.kind))} {opening.target}"


def checked_opening(kind: OpeningKind.ValueType, target: str) -> Opening:
    """In the one way that it is stored. Raises INVALID."""
    target = target.strip()
    if kind not in _VERBS:
        raise TrussError(Reason.INVALID, "An opening is to read, to write, a socket, a host or a push.")
    if not target.isprintable() or not 0 < len(target) <= _LONGEST_TARGET:
        raise TrussError(Reason.INVALID, f"Name what the agent may {_VERBS[kind]}, on one line.")
    if kind in PATH_KINDS:
        return Opening(kind=kind, target=_checked_path(target))
    if kind == pb.OPENING_KIND_HOST:
        return Opening(kind=kind, target=_checked_host(target))
    if target.endswith(FORCED):
        raise TrussError(Reason.INVALID, "No grant can stand for a forced push. Allow it just this once.")
    if target.endswith(MAY_MERGE):
        raise TrussError(Reason.INVALID, "No grant can stand for a push that may be merged. Allow it just this once.")
    if not re.fullmatch(r"[^\s*]+/[^\s*]+", target):
        raise TrussError(Reason.INVALID, f"{target[:80]!r} is not REMOTE/BRANCH, such as origin/fix-login.")
    return Opening(kind=kind, target=target)


def covers(granted: Opening, asked: Opening) -> bool:
    """A path covers only itself, since what is hidden inside it stays hidden."""
    if granted.kind == asked.kind == pb.OPENING_KIND_HOST:
        return _host_covers(granted.target, asked.target.lower())
    writes_too = (granted.kind, asked.kind) == (pb.OPENING_KIND_WRITE, pb.OPENING_KIND_READ)
    return granted.target == asked.target and (granted.kind == asked.kind or writes_too)


def _width(level: Level) -> int:
    return _NARROWEST_FIRST.index(level or pb.SANDBOX_LEVEL_FILES)


def _checked_path(target: str) -> str:
    path = PurePosixPath(re.sub("/+", "/", target))
    if path.parts[:1] not in (("/",), ("~",)) or ".." in path.parts:
        raise TrussError(Reason.INVALID, f"{target[:80]!r} must start with / or ~/, and have no `..`.")
    if "*" in target:
        raise TrussError(Reason.INVALID, f"{target[:80]!r} is a pattern. Name a folder, which opens what is in it.")
    return "~/" if path.parts == ("~",) else str(path)


def _checked_host(target: str) -> str:
    found = _HOST.fullmatch(target.lower())
    if not found or not 0 < int(found["port"] or 1) < 2**16:
        advice = "Give a name such as pypi.org, *.example.com or db.example.com:5432, with no scheme or path."
        raise TrussError(Reason.INVALID, f"{target[:80]!r} is not a host. {advice}")
    if not found["port"] and _LOOPBACK.fullmatch(found["name"]):
        advice = f"Name one, such as {found['name']}:5432."
        raise TrussError(Reason.INVALID, f"This machine is opened one port at a time. {advice}")
    return f"{found['name']}:{int(found['port'])}" if found["port"] else found["name"]


def _host_covers(granted: str, asked: str) -> bool:
    given, wanted = _HOST.fullmatch(granted), _HOST.fullmatch(asked)
    if not given or not wanted or given["port"] not in (None, wanted["port"]):
        return False
    name = given["name"]
    return wanted["name"].endswith(name[1:]) if name.startswith("*.") else wanted["name"] == name
