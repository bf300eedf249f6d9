"""What pi's own settings need of the sandbox."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from truss_agent.harnesses.providers import of_providers
from truss_agent.harnesses.stored import json_in, user_path
from truss_api.manifest import SandboxEntry


def own_needs(command: Sequence[str], env: Mapping[str, str]) -> SandboxEntry:
    home = user_path(env, env.get("PI_CODING_AGENT_DIR") or "~/.pi/agent")
    settings, providers = json_in(home / "settings.json"), json_in(home / "models.json").get("providers", {})
    given = [value.partition("/")[0] for flag, value in pairwise(command) if flag in ("--provider", "--model")]
    names = [settings.get("defaultProvider"), *given, *providers, *json_in(home / "auth.json")]
    urls = [each.get("baseUrl") for provider in providers.values() for each in (provider, *provider.get("models", ()))]
    chats = env.get("PI_CODING_AGENT_SESSION_DIR") or settings.get("sessionDir") or ""
    # A relative one is inside each project.
    state = [f"{chats}/"] if user_path(env, chats).is_absolute() else []
    return of_providers(names, urls, env) | SandboxEntry(state=state)
