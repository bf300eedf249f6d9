"""What an agent is told of its sandbox."""

from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_NETWORK, SANDBOX_LEVEL_OFF, SandboxLevel

_FILES = (
    "Truss runs you in a sandbox. You can write only in your project's folder, $TMPDIR and package caches. "
    "The user's keys and logins are hidden, and sudo, Docker's socket and a `git push` that needs a login fail."
)
_NETWORK = "A connection to a new host waits until the user allows it."
_WITH_TOOLS = "Do not work round it: ask with request_access or push_branch."
_WITHOUT_TOOLS = "Do not work round it: tell the user what you need."


def describe_limits(level: SandboxLevel.ValueType, *, has_tools: bool) -> str:
    """Empty if there are none."""
    if level == SANDBOX_LEVEL_OFF:
        return ""
    hosts = [_NETWORK] if level == SANDBOX_LEVEL_NETWORK else []
    return " ".join([_FILES, *hosts, _WITH_TOOLS if has_tools else _WITHOUT_TOOLS])
