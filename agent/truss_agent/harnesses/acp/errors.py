"""What an agent's failures mean to a person."""

from __future__ import annotations

import json
import shlex

from truss_agent.harnesses.adapter import HarnessError, Json, Launch

AUTH_REQUIRED = -32000
# Stop reasons that leave the work undone.
UNFINISHED = {
    "max_tokens": "The reply was cut short: the model reached its limit of output tokens.",
    "max_turn_requests": "The agent stopped: it reached its limit of model calls for one turn.",
    "refusal": "The agent refused to go on with this prompt.",
}


class Refused(HarnessError):
    """The agent answered a request with an error."""

    def __init__(self, code: int, message: str, data: object = None) -> None:
        super().__init__(plain_error(message))
        self.code = code
        self.data = data


def plain_error(text: str) -> str:
    """Some agents pass on the provider's JSON as it is. Its message then goes first."""
    try:
        return f"{json.loads(text)['error']['message']}\n{text}"
    except (ValueError, LookupError, TypeError):
        return text


def sign_in_first(launch: Launch, auth_methods: list[Json], cause: str) -> HarnessError:
    """Names the command to run: the manifest's, or else the agent's own."""
    name = launch.entry.title or launch.entry.name
    commands = [launch.entry.login] if launch.entry.login else []
    for method in auth_methods:
        if method.get("type") == "terminal":
            variables = [f"{key}={shlex.quote(value)}" for key, value in (method.get("env") or {}).items()]
            commands.append(" ".join([*variables, shlex.join([*launch.command, *(method.get("args") or ())])]))
    if commands:
        return HarnessError(f"Sign in to {name} first: run `{commands[0]}` on its host.\n{cause}")
    ways = [f"- {method.get('description') or method.get('name')}" for method in auth_methods]
    return HarnessError("\n".join([f"Sign in to {name} first, in a terminal on its host.", *ways, cause]))
