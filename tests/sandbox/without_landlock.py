"""Runs a command as on a kernel that has no Landlock."""

import ctypes
import errno
import os
import struct
import sys

from truss_agent.machine.sandbox.entry import CREATE_RULESET, checked, libc

_NO_NEW_PRIVILEGES, _SET_SECCOMP, _FILTER = 38, 22, 2
# Load the call's number; unless it makes a ruleset, skip the refusal.
_STEPS = [(0x20, 0, 0, 0), (0x15, 0, 1, CREATE_RULESET), (0x06, 0, 0, 0x50000 | errno.ENOSYS), (0x06, 0, 0, 0x7FFF0000)]

if __name__ == "__main__":
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in _STEPS))
    checked(libc.prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0))
    checked(libc.prctl(_SET_SECCOMP, _FILTER, struct.pack("HP", len(_STEPS), ctypes.addressof(code)), 0, 0))
    os.execv(sys.argv[1], sys.argv[1:])
