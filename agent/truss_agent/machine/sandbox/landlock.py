"""A policy as a Landlock ruleset, which governs files, signals and Unix sockets.

It calls the kernel itself, since no library for Python has the right that guards sockets.
"""

import contextlib
import os
import stat
import struct
import weakref
from collections.abc import Collection, Iterator
from pathlib import Path

from truss_agent.machine.sandbox import entry
from truss_agent.machine.sandbox.policy import Access, Parts, Policy

# The first version that lets files move between folders, that keeps signals in, and that guards sockets.
USABLE, WITH_SIGNALS, WITH_SOCKETS = 2, 6, 9

_ASK_VERSION = 1
_EXECUTE, _READ_FILE, _READ_DIR = 1 << 0, 1 << 2, 1 << 3
_MAKE_CHAR, _MAKE_BLOCK = 1 << 6, 1 << 11
_REFER, _RESOLVE_UNIX = 1 << 13, 1 << 16
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1 << 0, 1 << 1
_OF_FIRST_VERSION = (1 << 13) - 1
_OF_A_FILE = _EXECUTE | _READ_FILE | entry.WRITE_FILE | entry.TRUNCATE | _RESOLVE_UNIX

READING = _EXECUTE | _READ_FILE | _READ_DIR
WRITING = (_OF_FIRST_VERSION | _REFER | entry.TRUNCATE) & ~(_MAKE_CHAR | _MAKE_BLOCK)
_RIGHTS = {Access.HIDDEN: 0, Access.READ: READING, Access.WRITE: WRITING}


def kernel_version() -> int:
    """Of Landlock. 0 if the kernel has none."""
    return max(int(entry.libc.syscall(entry.CREATE_RULESET, None, 0, _ASK_VERSION)), 0)


class Ruleset:
    """It is closed by `close`, or else once nobody holds it."""

    def __init__(self, version: int) -> None:
        self.handled = _OF_FIRST_VERSION | _REFER
        self.handled |= entry.TRUNCATE if version > USABLE else 0
        self.handled |= _RESOLVE_UNIX if version >= WITH_SOCKETS else 0
        scoped = _SCOPE_ABSTRACT_SOCKETS | _SCOPE_SIGNALS if version >= WITH_SIGNALS else 0
        attributes = struct.pack("=QQQ", self.handled, 0, scoped)
        self.descriptor = entry.checked(entry.libc.syscall(entry.CREATE_RULESET, attributes, len(attributes), 0))
        self.close = weakref.finalize(self, os.close, self.descriptor)
        # What the rules were made from: the folders that were listed, and the paths that were named.
        self._listed: dict[str, tuple[int, int] | None] = {}
        self._named: dict[str, int | None] = {}

    @property
    def is_current(self) -> bool:
        """Rules are bound to files, so they go out of date when one of those is added or replaced."""
        unchanged = all(_stamp(folder) == stamp for folder, stamp in self._listed.items())
        return unchanged and all(_inode(path) == inode for path, inode in self._named.items())

    def follow(self, policy: Policy, mounted_over: Collection[Path] | None = None) -> None:
        """Landlock can only allow, so a folder that holds something narrower is allowed entry by entry.

        Nothing can then be made in it, and what the person puts there later stays hidden. Names can be listed anywhere.
        With `mounted_over`, mounts replace those folders and guard what is narrower in a writable one.
        """
        self._allow("/", _READ_DIR)
        hidden = [path.parts for path, access in policy.rules.items() if access is Access.HIDDEN]
        narrower = {
            Access.READ: [*hidden, *(path.parts for path in mounted_over or ())],
            Access.WRITE: [path.parts for path, access in policy.rules.items() if access is not Access.WRITE],
        }
        for top, access in {Path("/"): Access.READ, **policy.rules}.items():
            if access is not Access.HIDDEN:
                self._named[str(top)] = _inode(str(top))
            if access is Access.WRITE and mounted_over is not None:
                self._allow(str(top), WRITING)
            elif access is not Access.HIDDEN:
                depth = len(top.parts)
                left_out = [parts[depth:] for parts in narrower[access] if parts[:depth] == top.parts]
                for path in self._all_but(str(top), left_out):
                    self._allow(path, _RIGHTS[access])
        for socket in policy.sockets:
            self._allow(str(socket), _RESOLVE_UNIX)

    def allow_temporary(self, folder: Path, *, with_sockets: bool = True) -> None:
        """Its sockets are those of the sandbox's other processes, such as an ACP terminal's."""
        self._allow(str(folder), WRITING | (_RESOLVE_UNIX if with_sockets else 0))

    def _allow(self, path: str, rights: int) -> None:
        """A link gets no rule: what it leads to has its own."""
        try:
            descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW | os.O_CLOEXEC)
        except OSError:
            return
        try:
            mode = os.fstat(descriptor).st_mode
            rights &= self.handled if stat.S_ISDIR(mode) else self.handled & _OF_A_FILE
            if rights and not stat.S_ISLNK(mode):
                entry.allow(self.descriptor, descriptor, rights)
        finally:
            os.close(descriptor)

    def _all_but(self, top: str, left_out: Collection[Parts]) -> Iterator[str]:
        """The fewest paths that cover a folder without those, which are relative to it."""
        if not left_out:
            yield top
        elif all(left_out):
            self._listed[top] = _stamp(top)
            by_entry: dict[str, list[Parts]] = {}
            for parts in left_out:
                by_entry.setdefault(parts[0], []).append(parts[1:])
            with contextlib.suppress(OSError), os.scandir(top) as entries:
                for each in entries:
                    if not each.is_symlink():
                        yield from self._all_but(each.path, by_entry.get(each.name, ()))


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def _inode(path: str) -> int | None:
    return stamp[0] if (stamp := _stamp(path)) else None
