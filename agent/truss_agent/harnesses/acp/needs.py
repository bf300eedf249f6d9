"""What the settings of mm, opencode, Gemini CLI and Codex need of the sandbox. A project's never count."""

import contextlib
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml
from platformdirs import user_config_path, user_data_path

from truss_agent.harnesses import clouds
from truss_agent.harnesses.acp import own_settings
from truss_agent.harnesses.acp.starting import CODEX_PROFILE
from truss_agent.harnesses.adapter import Json
from truss_agent.harnesses.providers import of_providers
from truss_agent.harnesses.stored import json_in, user_path
from truss_api.manifest import SandboxEntry

_MM_SERVERS = {
    "dmr": "localhost:12434",
    "llamacpp": "localhost:8080",
    "ollama": "localhost:11434",
    "lmstudio": "localhost:1234",
    "openai": "api.openai.com",
}


def mm(_: Sequence[str], env: Mapping[str, str]) -> SandboxEntry:
    home = user_path(env, env["MM_HOME"]) if env.get("MM_HOME") else None
    file = user_path(env, env.get("AGENT_CONFIG") or str((home or user_config_path("mm")) / "agent.yaml"))
    settings = {}
    with contextlib.suppress(OSError, TypeError, ValueError, yaml.YAMLError):
        settings = dict(yaml.safe_load(file.read_bytes())) if file.is_absolute() else {}
    provider = str(env.get("AGENT_PROVIDER") or settings.get("provider") or "dmr").lower()
    server = env.get("AGENT_BASE_URL") or settings.get("baseUrl") or _MM_SERVERS.get(provider, "")
    return SandboxEntry(state=[f"{mm_chats(env)}/"], hosts=[str(server)])


def mm_chats(env: Mapping[str, str]) -> Path:
    if env.get("MM_HOME"):
        return user_path(env, env["MM_HOME"]) / "chats"
    return (Path(env["XDG_DATA_HOME"], "mm") if env.get("XDG_DATA_HOME") else user_data_path("mm")) / "chats"


def opencode(_: Sequence[str], env: Mapping[str, str]) -> SandboxEntry:
    """Its logins name no provider here, since they are in a file that it can write."""
    folder = user_path(env, env.get("XDG_CONFIG_HOME") or "~/.config") / "opencode"
    files = [folder / name for name in ("config.json", "opencode.json", "opencode.jsonc")]
    if (named := user_path(env, env.get("OPENCODE_CONFIG", ""))).is_absolute():
        files.append(named)
    layers = [*map(json_in, files), json.loads(env.get("OPENCODE_CONFIG_CONTENT") or "{}")]
    providers = [item for layer in layers for item in layer.get("provider", {}).items()]
    models = [layer[key].partition("/")[0] for layer in layers for key in ("model", "small_model") if key in layer]
    urls = [provider.get("options", {}).get("baseURL") for _, provider in providers]
    return of_providers([*models, *dict(providers)] or ["opencode"], urls, env)


def gemini(_: Sequence[str], env: Mapping[str, str]) -> SandboxEntry:
    settings = json_in(user_path(env, env.get("GEMINI_CLI_HOME") or "~") / ".gemini/settings.json")
    method = settings.get("security", {}).get("auth", {}).get("selectedType")
    if method == "vertex-ai" or clouds.is_on(env, "GOOGLE_GENAI_USE_VERTEXAI"):
        return clouds.google(env)
    if method == "oauth-personal":
        return SandboxEntry(hosts=["cloudcode-pa.googleapis.com", "oauth2.googleapis.com"])
    return SandboxEntry()


def codex(_: Sequence[str], env: Mapping[str, str]) -> SandboxEntry:
    stored, given = own_settings.of_codex(env)
    settings = stored | given
    settings |= settings.get("profiles", {}).get(settings.get("profile"), {})
    name = settings.get("model_provider", "openai")
    provider = stored.get("model_providers", {}).get(name, {}) | given.get("model_providers", {}).get(name, {})
    urls = [provider.get("base_url"), settings.get("openai_base_url"), env.get("OPENAI_BASE_URL")]
    index = settings.get("sqlite_home")
    rewritten = {"config.toml": _with_codex_profile(own_settings.codex_file(env), stored)}
    return of_providers([name], urls, {}) | SandboxEntry(state=[f"{index}/"] if index else [], rewritten=rewritten)


def _with_codex_profile(file: Path, stored: Json) -> str:
    """Its own sandbox cannot start inside another. With this profile it leaves files to Truss's, and needs none.

    On Linux it still shuts off the network, for which it asks. It refuses profiles unless one is the default.
    """
    default = "" if "default_permissions" in stored else 'default_permissions = ":workspace"'
    return f"""{default}
{file.read_text(encoding="utf-8-sig") if file.exists() else ""}
[permissions.{CODEX_PROFILE}]
filesystem = {{ ":root" = "write" }}
network.enabled = {json.dumps(sys.platform != "linux")}
"""
