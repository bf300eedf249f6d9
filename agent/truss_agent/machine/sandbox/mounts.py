"""A policy as bubblewrap's mounts."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from truss_agent.machine.sandbox import entry
from truss_agent.machine.sandbox.mechanism import Command, Enclosure
from truss_agent.machine.sandbox.policy import Access, Policy

TMP = Path("/tmp")
# Graphics processors, which bubblewrap's own /dev lacks.
DEVICES = frozenset(path for pattern in ("dri", "kfd", "dxg", "nvidia*") for path in Path("/dev").glob(pattern))
_SOCKET_TABLE = Path("/proc/net/unix")
_LISTENING = b"00010000"


def mount_options(enclosure: Enclosure, shown: list[Path], *, mask_sockets: bool) -> list[str]:
    """The machine read-only, a /tmp of its own with what is `shown` of the real one, and then each rule."""
    policy, temporary = enclosure.policy, enclosure.temporary
    options = ["--ro-bind", "/", "/", "--dev", "/dev"]
    for device in DEVICES if temporary else ():
        options += ["--dev-bind-try", str(device), str(device)]
    options += ["--bind", str(temporary), str(TMP)] if temporary else ["--tmpfs", str(TMP)]
    for top in shown:
        if temporary and (temporary / top.name).is_symlink():  # it would move the mount
            (temporary / top.name).unlink()
        options += ["--ro-bind-try", str(top), str(top)]

    rules = {path: access for path, access in policy.rules.items() if os.access(path, os.F_OK)}
    rules = _pins(policy, rules) | rules
    rules |= dict.fromkeys(_other_sockets(policy), Access.HIDDEN) if mask_sockets else {}
    emptied = []
    for path, access in sorted(rules.items(), key=lambda rule: rule[0].parts):
        if _top_in_tmp(path) not in (None, *shown):
            continue
        match access, _kind_of(path):
            case _, None | stat.S_IFLNK:
                pass
            case Access.HIDDEN, stat.S_IFDIR:
                options += ["--tmpfs", str(path)]
                emptied += ["--remount-ro", str(path)]
            case Access.HIDDEN, _:
                options += ["--ro-bind", os.devnull, str(path)]
            case _:
                options += ["--bind" if access is Access.WRITE else "--ro-bind", str(path), str(path)]
    return [*options, *emptied]


def needed_from_tmp(policy: Policy, command: Command) -> list[Path]:
    """The entries of the machine's own /tmp in which it has a folder, a home or programs."""
    programs = [command.program, *command.env.get("PATH", "").split(os.pathsep), sys.executable, entry.__file__]
    named = [*programs, os.path.realpath(command.program), command.env.get("HOME", "")]
    paths = [*map(Path, named), command.folder, *policy.readable, *policy.writable, *policy.sockets]
    return sorted({top for path in paths if (top := _top_in_tmp(path))})


def _top_in_tmp(path: Path) -> Path | None:
    return Path(*path.parts[:3]) if path.parts[:2] == TMP.parts and path != TMP else None


def _pins(policy: Policy, rules: dict[Path, Access]) -> dict[Path, Access]:
    """A mount cannot be renamed. So each writable folder above a guarded path is one, or a rename would free that."""
    above = {folder for path, access in rules.items() if access is not Access.WRITE for folder in path.parents}
    return {folder: Access.WRITE for folder in above if policy.access(folder) is Access.WRITE}


def _other_sockets(policy: Policy) -> Iterator[Path]:
    """Those that listen now, and that it could see but may not use. A read-only mount does not stop a connection."""
    for path in _listening(_SOCKET_TABLE.read_bytes().splitlines()):
        is_allowed = not policy.sockets.isdisjoint((path, *path.parents))
        if not is_allowed and _kind_of(path) == stat.S_IFSOCK and policy.access(path) is not Access.HIDDEN:
            yield path


def _listening(table: Iterable[bytes]) -> set[Path]:
    rows = (line.split(maxsplit=7) for line in table if _LISTENING in line)
    names = {os.fsdecode(row[7]) for row in rows if len(row) == 8 and row[7].startswith(b"/")}
    return {Path(os.path.realpath(name)) for name in names}


def _kind_of(path: Path) -> int | None:
    try:
        return stat.S_IFMT(path.lstat().st_mode)
    except OSError:
        return None
