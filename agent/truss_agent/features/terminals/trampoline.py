"""Run as a script between fork and a terminal's program, since Python code is not safe in a fork of the node."""

import fcntl
import os
import signal
import sys
import termios

if __name__ == "__main__":
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    # What Python ignores, or `nohup` had the node ignore, the program would ignore too.
    for number in signal.valid_signals():
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(sys.argv[1], sys.argv[1:])  # noqa: TID251 (this is already the Child)
    except OSError as error:
        print(f"Cannot run {sys.argv[1]}: {error.strerror}.", file=sys.stderr)
        sys.exit(126)
