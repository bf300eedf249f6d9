"""Sending the calls of mm, opencode and Codex through the model tap."""

import json
from urllib.parse import urlsplit

from truss_agent.harnesses.acp import own_settings
from truss_agent.harnesses.acp.starting import opencode_asking
from truss_agent.harnesses.adapter import HarnessError, Redirection
from truss_agent.harnesses.stored import variables_in


def redirect_mm(process: Redirection) -> None:
    url = own_settings.ask([*process.command, "--base-url"], process.env, process.folder, process.owner).strip()
    if (urlsplit(url).hostname or "").endswith(".invalid"):
        raise HarnessError("Its scripted model is inside its own process, so there is no request to record.")
    process.variables["MM_SEND_TO"] = process.route(url)


def redirect_opencode(process: Redirection) -> None:
    """Its built-in providers keep their addresses to themselves, so only those given one are redirected."""
    resolved = own_settings.of_opencode(process.command, process.env, process.folder, process.owner)
    providers = resolved.get("provider", {})
    urls = {name: url for name, entry in providers.items() if (url := entry.get("options", {}).get("baseURL"))}
    if not urls:
        raise HarnessError("Give its provider an `options.baseURL` in opencode.json, for the tap to forward to.")
    # This variable takes the place of the adapter's.
    config = opencode_asking(resolved, process.env.get("OPENCODE_CONFIG_CONTENT", ""))
    for name, url in urls.items():
        config.setdefault("provider", {}).setdefault(name, {}).setdefault("options", {})["baseURL"] = process.route(url)
    process.variables["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)


def redirect_codex(process: Redirection) -> None:
    path = own_settings.codex_file(process.env)
    stored, given = own_settings.of_codex(process.env)
    name = (stored | given).get("model_provider")
    provider = stored.get("model_providers", {}).get(name, {}) | given.get("model_providers", {}).get(name, {})
    if "base_url" not in provider:
        raise HarnessError(f"Only a provider with a `base_url` under `model_providers` in {path} can be redirected.")
    given.setdefault("model_providers", {})[name] = provider | {"base_url": process.route(provider["base_url"])}
    process.variables["CODEX_CONFIG"] = json.dumps(given)
    process.env = {**process.env, **variables_in(path.with_name(".env"))}
