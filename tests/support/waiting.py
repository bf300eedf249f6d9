"""Waiting on conditions."""

import time


def wait_for(condition, what, timeout=60.0):
    """Polls until `condition()` is truthy and returns that value."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what}")
        time.sleep(0.02)
    return result
