"""Sending Claude Code's calls through the model tap."""

from truss_agent.harnesses.adapter import HarnessError, Redirection
from truss_agent.harnesses.catalog.environment import loopback_exempt
from truss_agent.harnesses.claude.environment import overriding, settled_environment
from truss_agent.harnesses.clouds import is_on

_VARIABLE = "ANTHROPIC_BASE_URL"
_CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")


def redirect(process: Redirection) -> None:
    env = process.env = settled_environment(process.command, process.env, process.folder)
    if cloud := next((name for name in _CLOUDS if is_on(env, name)), None):
        raise HarnessError(f"It is set to use a cloud provider ({cloud}), whose calls the tap cannot read.")
    ours = {_VARIABLE: process.route(env.get(_VARIABLE) or "https://api.anthropic.com"), **loopback_exempt(env)}
    process.args.append(overriding(ours, process.command, env, process.folder, process.scratch / "settings.json"))
