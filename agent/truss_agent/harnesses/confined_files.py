"""Reading and writing a file that a harness names. A process in its sandbox does it, within the same limits."""

import errno
import os
from pathlib import Path

from truss_agent.harnesses.adapter import Launch
from truss_agent.machine.processes.child import Child
from truss_api import limits

_SECONDS = 60
_MISSING, _IRREGULAR = 66, 67
# A pipe or a device could keep it waiting.
_READ = f'[ -e "$1" ] || exit {_MISSING}; [ -f "$1" ] || exit {_IRREGULAR}; exec head -c "$2" "$1"'
_WRITE = f'[ -f "$1" ] || [ ! -e "$1" ] || exit {_IRREGULAR}; mkdir -p "$2" && exec cat > "$1"'


async def read_file(launch: Launch, path: Path, limit: int) -> bytes:
    """The path is absolute. Raises OSError, also for a file of more than `limit` bytes."""
    data = await _run(launch, _READ, path, str(limit + 1), limit=limit + 1)
    if len(data) > limit:
        raise OSError(errno.EFBIG, f"{path} is over {limits.describe_size(limit)}")
    return data


async def write_file(launch: Launch, path: Path, data: bytes) -> None:
    """The path is absolute, and its folders are made. Raises OSError."""
    await _run(launch, _WRITE, path, str(path.parent), given=data)


async def _run(launch: Launch, script: str, path: Path, argument: str, *, given: bytes = b"", limit: int = 0) -> bytes:
    # Its own HOME and PATH, after the system's, since they decide what it sees of the machine's /tmp.
    env = {"HOME": launch.env.get("HOME", ""), "PATH": f"{os.defpath}{os.pathsep}{launch.env.get('PATH', '')}"}
    command = ["/bin/sh", "-c", script, "sh", str(path), argument]
    done = await Child(launch.owner).run(command, env, launch.folder, seconds=_SECONDS, given=given, limit=limit)
    if done.status == _MISSING:
        raise FileNotFoundError(errno.ENOENT, f"{path} does not exist")
    if done.status == _IRREGULAR:
        raise OSError(errno.EINVAL, f"{path} is not a regular file")
    if done.status:
        raise OSError(errno.EACCES, f"{path}: {done.stderr.strip().rpartition(': ')[2]}")
    return done.stdout
