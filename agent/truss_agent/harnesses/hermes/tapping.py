"""Sending Hermes's calls through the model tap."""

from urllib.parse import urlsplit

import yaml

from truss_agent.harnesses.adapter import HarnessError, Redirection
from truss_agent.harnesses.stored import user_path, variables_in
from truss_api.channel import LOOPBACK_NAMES


def redirect(process: Redirection) -> None:
    """A variable beats its `config.yaml` for these two providers. One in its `.env` wins, and bypasses the tap."""
    home = user_path(process.env, process.env.get("HERMES_HOME") or "~/.hermes")
    path = home / "config.yaml"
    try:
        model = yaml.safe_load(path.read_bytes())["model"]
        provider, url = str(model.get("provider", "auto")).lower(), model.get("base_url")
    except (OSError, yaml.YAMLError, LookupError, TypeError, AttributeError) as error:
        raise HarnessError(f"Its provider cannot be read from {path}.") from error
    if provider == "deepseek":
        upstream = process.env.get("DEEPSEEK_BASE_URL") or url or "https://api.deepseek.com/v1"
        process.variables["DEEPSEEK_BASE_URL"] = process.route(upstream)
    elif provider == "custom" and (upstream := process.env.get("CUSTOM_BASE_URL") or url):
        if not model.get("api_key") and urlsplit(upstream).hostname not in LOOPBACK_NAMES:
            raise HarnessError(f"It chooses a key by the provider's address. Set model.api_key in {path}.")
        process.variables["CUSTOM_BASE_URL"] = process.route(upstream)
    else:
        raise HarnessError(f"Only its providers `custom` and `deepseek` can be redirected, and it uses `{provider}`.")
    process.env = {**process.env, **variables_in(home / ".env")}
