"""Waiting on conditions."""

import socket
import time


def wait_for(condition, what, timeout=60.0):
    """Polls until `condition()` is truthy and returns that value. The longer it takes, the less often it looks."""
    start = time.monotonic()
    while not (result := condition()):
        if (waited := time.monotonic() - start) > timeout:
            raise AssertionError(f"waited {timeout:g} s for {what}")
        time.sleep(min(0.02 + waited / 20, 0.2))
    return result


def free_port():
    """For a program that cannot be told to pick one."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
