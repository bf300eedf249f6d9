"""What Hermes's own settings need of the sandbox."""

from collections.abc import Mapping, Sequence

import yaml

from truss_agent.harnesses.providers import of_providers
from truss_agent.harnesses.stored import json_in, user_path, variables_in
from truss_api.manifest import SandboxEntry


def own_needs(_: Sequence[str], env: Mapping[str, str]) -> SandboxEntry:
    home = user_path(env, env.get("HERMES_HOME") or "~/.hermes")
    env = {**env, **variables_in(home / ".env")}
    model = yaml.safe_load((home / "config.yaml").read_bytes()).get("model")
    model = model if isinstance(model, dict) else {}
    names = [model.get("provider"), *json_in(home / "auth.json").get("providers", ())]
    urls = [model.get("base_url"), *(env.get(f"{name}_BASE_URL") for name in ("CUSTOM", "DEEPSEEK", "OPENROUTER"))]
    return of_providers(names, urls, env)
