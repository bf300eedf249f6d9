"""The variables that a harness is given."""

import re
from collections.abc import Iterable, Mapping

from truss_agent.harnesses.adapter import HarnessError
from truss_api.variables import REFERENCE, UnsetVariable, fill_in

_WHOLE_REFERENCE = re.compile(rf"(-[\w-]+=)?{REFERENCE.pattern}")
_LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
_PROVIDER_KEY = re.compile(r"\w+_(API_KEY|AUTH_TOKEN|OAUTH_TOKEN)|AWS_(ACCESS_KEY_ID|BEARER_TOKEN_BEDROCK)|HF_TOKEN")


def with_profile(env: Mapping[str, str], additions: Mapping[str, str], unset: Iterable[str]) -> dict[str, str]:
    """Raises HarnessError if a `${NAME}` in the additions is not in `env`."""
    result = {name: env[name] for name in env.keys() - set(unset)}
    for name, value in additions.items():
        result[name] = expand(value, env, name)
    return result


def expand(text: str, env: Mapping[str, str], user: str) -> str:
    """Fills in each `${NAME}`. The HarnessError for one that is not set names `user` as what needs it."""
    try:
        return fill_in(text, env)
    except UnsetVariable as unset:
        cure = "Set it there and restart the node."
        raise HarnessError(f"{user} needs {unset}, which is not set in the node's environment. {cure}") from None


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


def provider_keys(env: Mapping[str, str]) -> set[str]:
    return {name for name, value in env.items() if value and _PROVIDER_KEY.fullmatch(name)}
