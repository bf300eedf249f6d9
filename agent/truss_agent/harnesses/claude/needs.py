"""What Claude Code's own settings need of the sandbox. A project's do not count, since an agent can write them."""

import sys
from collections.abc import Mapping, Sequence

from truss_agent.harnesses import clouds
from truss_agent.harnesses.claude.environment import personal_environment
from truss_api.manifest import Additions, SandboxEntry

_ANTHROPIC = ["api.anthropic.com", "platform.claude.com"]
_URL_VARIABLES = tuple(f"ANTHROPIC_{cloud}BASE_URL" for cloud in ("", "BEDROCK_", "VERTEX_", "FOUNDRY_"))
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_LOGIN_FOLDER = "CLAUDE_SECURESTORAGE_CONFIG_DIR"


def own_needs(command: Sequence[str], env: Mapping[str, str]) -> SandboxEntry:
    env = personal_environment(command, env)
    needs = SandboxEntry(hosts=[url for url in map(env.get, _URL_VARIABLES) if url])
    if clouds.is_on(env, "CLAUDE_CODE_USE_BEDROCK"):
        return needs | clouds.aws(env)
    if clouds.is_on(env, "CLAUDE_CODE_USE_VERTEX"):
        return needs | clouds.google(env)
    if clouds.is_on(env, "CLAUDE_CODE_USE_FOUNDRY"):
        has_key = bool(env.get("ANTHROPIC_FOUNDRY_API_KEY"))
        return needs | clouds.azure(env.get("ANTHROPIC_FOUNDRY_RESOURCE", ""), has_key=has_key)
    has_key = any(map(env.get, _KEYS))
    if not (has_key and needs.hosts):
        needs |= SandboxEntry(hosts=_ANTHROPIC)
    if sys.platform == "darwin" and not has_key:
        # Its login is in the keychain, under a name that comes from its folder, which must not be the stand-in.
        folder = env.get(_LOGIN_FOLDER, env.get("CLAUDE_CONFIG_DIR", ""))
        needs |= SandboxEntry(state=["~/Library/Keychains"], confined=Additions(env={_LOGIN_FOLDER: folder}))
    return needs
