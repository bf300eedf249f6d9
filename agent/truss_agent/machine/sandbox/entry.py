"""The last step into a Linux sandbox. It is a script too, which starts for every process, so it imports little."""

import _signal  # type: ignore[import-not-found]
import ctypes
import marshal
import os
import stat
import struct
import sys

_PR_CAPBSET_DROP, _PR_SET_NO_NEW_PRIVS = 24, 38
# These numbers are the same on every processor.
CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_RULE_PATH_BENEATH = 1
WRITE_FILE, TRUNCATE = 1 << 1, 1 << 14
# Root keeps its say over files, since a project may be another user's: CHOWN, DAC_OVERRIDE and FOWNER.
_DROPPED_CAPABILITIES = set(range(64)) - {0, 1, 3}

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def allow(ruleset: int, descriptor: int, rights: int) -> None:
    """Adds a rule for that file, or for all that is in that folder."""
    checked(libc.syscall(_ADD_RULE, ruleset, _RULE_PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0))


def allow_output(ruleset: int, handled: int) -> None:
    """A script may open its output again, as /dev/stderr. `handled` has the rights that the ruleset governs."""
    for stream in (1, 2):
        if stat.S_ISREG(os.fstat(stream).st_mode) or os.isatty(stream):
            allow(ruleset, stream, handled & (WRITE_FILE | TRUNCATE))


def restrict(ruleset: int) -> None:
    """For good: this thread, and all that it starts."""
    if os.geteuid() == 0:
        for capability in _DROPPED_CAPABILITIES:
            libc.prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0)
    checked(libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    checked(libc.syscall(_RESTRICT_SELF, ruleset, 0))


def _enter(orders: int) -> None:
    """Inside bubblewrap's namespaces. The command's variables come this way too, so that none acts on bubblewrap."""
    with os.fdopen(orders, "rb") as file:
        program, argv, env, ruleset, handled, new_mounts = marshal.load(file)
    if ruleset is not None:
        for folder, rights in new_mounts:
            allow(ruleset, os.open(folder, os.O_PATH | os.O_CLOEXEC), rights)
        allow_output(ruleset, handled)
        restrict(ruleset)
        os.close(ruleset)
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores them, which the command would inherit
        _signal.signal(number, _signal.SIG_DFL)
    try:
        os.execve(program, argv, env)  # noqa: TID251
    except OSError as error:
        sys.exit(f"Cannot start {program} in its sandbox: {error.strerror}.")


if __name__ == "__main__":
    _enter(int(sys.argv[1]))
