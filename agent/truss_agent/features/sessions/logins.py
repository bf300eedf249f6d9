"""Keeps a harness's copy of its login in step with the person's, since renewing one makes the other worthless."""

import contextlib
import json
import os
import re
import stat
from pathlib import Path

from truss_agent.machine.files.atomic import replacing, write_new
from truss_api import limits
from truss_api.credentials import new_id

# The fields that a renewal changes. Others may name a server or a command.
_RENEWED = re.compile(r"access|(last_)?refresh|(access|refresh|id)_?token|agent_key(_id)?|.*(expir|obtained).*", re.I)
_PLAIN = re.compile(r"[\w.:;=+/~#,@ -]*")


class Login:
    """A file of JSON. The agent can do anything to its copy, so no link there is followed. The caller closes it."""

    def __init__(self, real: Path, copy: Path) -> None:
        self._real = real.resolve()
        self._folder = os.open(copy.parent, os.O_RDONLY | os.O_DIRECTORY)
        self._name = copy.name
        # What each held when they were last brought into step.
        self._last_real = self._last_copy = self._read_copy()

    def close(self) -> None:
        os.close(self._folder)

    def keep_in_step(self) -> None:
        """Where both have changed, the person's wins. One that is half written waits for the next time."""
        with contextlib.suppress(OSError, ValueError, RecursionError):
            real = self._real.read_bytes()
            login = json.loads(real)
            if real != self._last_real:
                self._write_copy(real)
                self._last_real = self._last_copy = real
            elif (copy := self._read_copy()) != self._last_copy:
                if (newer := renewed(login, json.loads(copy))) != login:
                    real = json.dumps(newer, indent=2).encode()
                    with replacing(self._real) as draft:
                        write_new(draft, real, 0o600)
                self._last_real, self._last_copy = real, copy

    def _read_copy(self) -> bytes:
        with contextlib.suppress(OSError), open(self._name, "rb", opener=self._open) as file:
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return file.read(limits.MIB)
        return b""

    def _write_copy(self, data: bytes) -> None:
        draft = f".truss-{new_id()}"
        with open(draft, "xb", opener=self._open) as file:
            file.write(data)
        os.replace(draft, self._name, src_dir_fd=self._folder, dst_dir_fd=self._folder)

    def _open(self, name: str, flags: int) -> int:
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=self._folder)


def renewed(login: object, theirs: object, field: str = "") -> object:
    """`login` with the tokens and times of `theirs`. Nothing is added to it or taken away."""
    match login, theirs:
        case dict(old), dict(new):
            return {name: renewed(value, new.get(name), name) for name, value in old.items()}
        case list(old), list(new) if len(old) == len(new):
            return [renewed(one, other) for one, other in zip(old, new, strict=True)]
        case str() | int() | float(), str() | int() | float() if field and _RENEWED.fullmatch(field):
            return theirs if theirs and _PLAIN.fullmatch(str(theirs)) else login
    return login
