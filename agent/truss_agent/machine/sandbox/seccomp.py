"""Refuses sockets: all for a brief command, or Unix ones where Landlock cannot tell one from another."""

import ctypes
import errno
import functools
import platform
import socket
import struct
from collections.abc import Callable

from truss_agent.machine.sandbox import entry

# By processor: its number to the kernel's audit, and that of its `socket` call.
_PROCESSORS = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
# A ring could make a socket unseen, and so could a call by its number on x32.
_IO_URING_SETUP, _FIRST_X32_CALL = 425, 0x40000000
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_CALL, _PROCESSOR, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.EACCES
_PR_SET_SECCOMP, _MODE_FILTER = 22, 2
_STEP = struct.Struct("=HBBI")


def is_possible() -> bool:
    return platform.machine() in _PROCESSORS


def filter_code(*, only_unix: bool) -> bytes:
    processor, socket_call = _PROCESSORS[platform.machine()]
    # Each is an operation, the steps to skip if it holds and if not, and its operand.
    steps = [
        (_LOAD, 0, 0, _PROCESSOR),
        (_IF_EQUAL, 0, 7, processor),
        (_LOAD, 0, 0, _CALL),
        (_IF_AT_LEAST, 5, 0, _FIRST_X32_CALL),
        (_IF_EQUAL, 4, 0, _IO_URING_SETUP),
        (_IF_EQUAL, 0, 2, socket_call),
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
        (_IF_EQUAL, 1, 0 if only_unix else 1, socket.AF_UNIX),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _REFUSE),
    ]
    return b"".join(_STEP.pack(*step) for step in steps)


@functools.cache
def refusing_sockets(*, only_unix: bool) -> Callable[[], None]:
    """A function that applies the filter to its thread, which must have given up new privileges."""
    code = ctypes.create_string_buffer(filter_code(only_unix=only_unix))

    def apply() -> None:
        program = struct.pack("HP", len(code) // _STEP.size, ctypes.addressof(code))
        entry.checked(entry.libc.prctl(_PR_SET_SECCOMP, _MODE_FILTER, program, 0, 0))

    return apply
