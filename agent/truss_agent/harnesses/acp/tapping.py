"""Sending the calls of mm, opencode and Codex through the model tap."""

import json
import subprocess
import tempfile
import tomllib
from urllib.parse import urlsplit

from truss_agent.harnesses.adapter import HarnessError, Redirection
from truss_agent.harnesses.stored import user_path, variables_in

_ASKING_SECONDS = 90


def redirect_mm(process: Redirection) -> None:
    url = _ask(process, *process.command, "--base-url").strip()
    if (urlsplit(url).hostname or "").endswith(".invalid"):
        raise HarnessError("Its scripted model is inside its own process, so there is no request to record.")
    process.variables["MM_SEND_TO"] = process.route(url)


def redirect_opencode(process: Redirection) -> None:
    """Its built-in providers keep their addresses to themselves, so only those given one are redirected."""
    providers = json.loads(_ask(process, process.command[0], "debug", "config")).get("provider", {})
    urls = {name: url for name, entry in providers.items() if (url := entry.get("options", {}).get("baseURL"))}
    if not urls:
        raise HarnessError("Give its provider an `options.baseURL` in opencode.json, for the tap to forward to.")
    config = json.loads(process.env.get("OPENCODE_CONFIG_CONTENT") or "{}")
    for name, url in urls.items():
        config.setdefault("provider", {}).setdefault(name, {}).setdefault("options", {})["baseURL"] = process.route(url)
    process.variables["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)


def redirect_codex(process: Redirection) -> None:
    path = user_path(process.env, process.env.get("CODEX_HOME") or "~/.codex") / "config.toml"
    stored = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    given = json.loads(process.env.get("CODEX_CONFIG") or "{}")
    name = (stored | given).get("model_provider")
    provider = stored.get("model_providers", {}).get(name, {}) | given.get("model_providers", {}).get(name, {})
    if "base_url" not in provider:
        raise HarnessError(f"Only a provider with a `base_url` under `model_providers` in {path} can be redirected.")
    given.setdefault("model_providers", {})[name] = provider | {"base_url": process.route(provider["base_url"])}
    process.variables["CODEX_CONFIG"] = json.dumps(given)
    process.env = {**process.env, **variables_in(path.with_name(".env"))}


def _ask(process: Redirection, *command: str) -> str:
    """The harness knows its own settings best. It answers into a file, since one that exits may cut a pipe short."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as answer:
        done = subprocess.run(
            command,
            env=process.env,
            cwd=process.folder,
            stdin=subprocess.DEVNULL,
            stdout=answer,
            stderr=subprocess.PIPE,
            timeout=_ASKING_SECONDS,
        )
        if done.returncode:
            raise HarnessError(f"It did not say which provider it uses: {done.stderr.decode(errors='replace')[-500:]}")
        answer.seek(0)
        return answer.read()
