"""The variables that a harness is given."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from truss_agent.harnesses.adapter import HarnessError
from truss_api.manifest import REFERENCE

# What agents set for their own children. A harness that inherits one takes itself for part of that agent's session,
# and may refuse to start or to sign in. Their users' settings, such as CLAUDE_CONFIG_DIR, are not among them.
_PARENT_MARKERS = re.compile(
    r"""AI_AGENT | CURSOR_AGENT | PI_CODING_AGENT | PI_SESSION_(ID|FILE) | OPENCODE(_PID)? | GEMINI_CLI(_NO_RELAUNCH)?
    | CLAUDECODE | CLAUDE_PID | CLAUDE_AGENT_SDK_VERSION
    | CLAUDE_CODE_(ENTRYPOINT|EXECPATH|SSE_PORT|SESSION_ID|CHILD_SESSION|SESSION_ACCESS_TOKEN)
    | CODEX_(THREAD_ID|SANDBOX|SANDBOX_NETWORK_DISABLED) | HERMES_SESSION_\w+ | DSH_SESSION_\w+""",
    re.VERBOSE,
)
_WHOLE_REFERENCE = re.compile(rf"(-[\w-]+=)?{REFERENCE.pattern}")
_LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
_PROVIDER_KEY = re.compile(r"\w+_(API_KEY|AUTH_TOKEN|OAUTH_TOKEN)|AWS_(ACCESS_KEY_ID|BEARER_TOKEN_BEDROCK)|HF_TOKEN")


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


def with_profile(env: Mapping[str, str], additions: Mapping[str, str], unset: Iterable[str]) -> dict[str, str]:
    """Raises HarnessError if a `${NAME}` in the additions is not in `env`."""
    result = {name: env[name] for name in env.keys() - set(unset)}
    for name, value in additions.items():
        result[name] = expand(value, env, name)
    return result


def expand(text: str, env: Mapping[str, str], user: str) -> str:
    """`user` names what needs a variable that is missing."""
    return REFERENCE.sub(partial(_resolve, env, user), text)


def expand_argument(word: str, env: Mapping[str, str]) -> str:
    """Only `${NAME}` and `--flag=${NAME}`: any other may be a script for a shell."""
    return expand(word, env, "An argument") if _WHOLE_REFERENCE.fullmatch(word) else word


def loopback_exempt(env: Mapping[str, str]) -> dict[str, str]:
    """The variables that keep a proxy from the calls to Truss's tools and to the tap, which carry tokens.

    They are needed even where `env` names no proxy, since a harness's own settings may.
    """
    exempt = {}
    for name in ("NO_PROXY", "no_proxy"):
        hosts = (env.get(name) or env.get(name.swapcase(), "")).replace(",", " ").split()
        # A star counts only where it stands alone.
        exempt[name] = "*" if hosts == ["*"] else ",".join(dict.fromkeys((*hosts, *_LOOPBACK_HOSTS)))
    return exempt


def _resolve(env: Mapping[str, str], user: str, reference: re.Match[str]) -> str:
    name, default = reference.groups()
    if default is not None:
        return env.get(name) or os.path.expanduser(default)  # noqa: PTH111 (it need not be a path)
    if name not in env:
        raise HarnessError(
            f"{user} needs ${{{name}}}, which is not set in the node's environment. Set it there and restart the node."
        )
    return env[name]


def provider_keys(env: Mapping[str, str]) -> set[str]:
    return {name for name, value in env.items() if value and _PROVIDER_KEY.fullmatch(name)}
