"""The variables from which every process's environment starts."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

# What agents set for their own children. A harness that inherits one takes itself for part of that agent's session,
# and may refuse to start or to sign in. Their users' settings, such as CLAUDE_CONFIG_DIR, are not among them.
_PARENT_MARKERS = re.compile(
    r"""AI_AGENT | CURSOR_AGENT | PI_CODING_AGENT | PI_SESSION_(ID|FILE) | OPENCODE(_PID)? | GEMINI_CLI(_NO_RELAUNCH)?
    | CLAUDECODE | CLAUDE_PID | CLAUDE_AGENT_SDK_VERSION
    | CLAUDE_CODE_(ENTRYPOINT|EXECPATH|SSE_PORT|SESSION_ID|CHILD_SESSION|SESSION_ACCESS_TOKEN)
    | CODEX_(THREAD_ID|SANDBOX|SANDBOX_NETWORK_DISABLED) | HERMES_SESSION_\w+ | DSH_SESSION_\w+""",
    re.VERBOSE,
)
# Those that an operator has named as a forge's token. `Child` gives them to no process but the person's own terminal.
withheld_variables: set[str] = set()


def user_environment(inherited: Mapping[str, str]) -> dict[str, str]:
    """The node's environment, less what belongs to Truss or to an agent that started it."""
    env = {
        name: value
        for name, value in inherited.items()
        if not name.startswith("TRUSS_") and not _PARENT_MARKERS.fullmatch(name)
    }
    # `uv run` activated Truss's own virtual environment, whose `python` is not the user's.
    if env.pop("UV_RUN_RECURSION_DEPTH", None) and env.get("VIRTUAL_ENV") == sys.prefix:
        del env["VIRTUAL_ENV"]
        own = str(Path(sys.prefix, "bin"))
        env["PATH"] = os.pathsep.join(folder for folder in os.get_exec_path(env) if folder != own)
    return env
