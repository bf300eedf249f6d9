"""How one agent departs from the protocol, as its manifest entry declares. docs/harness-authors.md is the reference."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from truss_agent.harnesses.adapter import HarnessError
from truss_api.manifest import HarnessEntry


class NamedTool(Struct, frozen=True, forbid_unknown_fields=True):
    """What a tool does. The other fields name those of its arguments that say what it works on."""

    kind: Literal["read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other"]
    command: str = ""
    path: str = ""
    # It makes a better title than the path.
    subject: str = ""
    # The text that an edit replaces, and what it writes.
    old: str = ""
    new: str = ""
    # A list of tasks, each with `content` and `status`.
    plan: str = ""


class Quirks(Struct, frozen=True, forbid_unknown_fields=True):
    # More arguments for a process that starts on one of these models. `{harnesses}` is the built-in ones' folder.
    model_args: dict[str, list[str]] = {}
    # Left to itself it would not ask the person. A `module:function` that is given the Launch, and gives a Start.
    start: str = ""
    # The method with which to `authenticate` when it asks for a sign-in: one that needs no person.
    auth_method: str = ""
    # Given an unknown id, its `session/load` answers with nothing and its `session/resume` starts a new chat.
    loads_unknown_ids: bool = False
    # It takes up a chat whose record has gone, and only the empty replay of a `session/load` shows that.
    loads_lost_chats: bool = False
    # It may not know a chat's cursors until it has read that chat, as it does to copy it whole.
    loads_cursors: bool = False
    # It can cut a copy of a chat, though not at a cursor. The `module:Class` of a Cutter.
    cutter: str = ""
    # Is found in its refusal to resume a chat that another program has open, which is then not taken for lost.
    in_use_text: str = ""
    # It writes files itself, and would have the client write them too.
    own_files: bool = False
    # It takes what follows `file://` for a path, without decoding it.
    unescaped_uris: bool = False
    # It takes MCP servers over HTTP, without saying so.
    http_mcp: bool = False
    # The `_meta` of each request that opens a session.
    session_meta: dict[str, Any] = {}
    # Switching its model drops its MCP tools, until the session is loaded again.
    model_drops_mcp: bool = False

    # How a prompt joins the running turn: as a second prompt, as `/steer TEXT`, or by `_session/steering`.
    steer: Literal["", "prompt", "command", "extension"] = ""
    # Matches the message with which it acknowledges `/steer`.
    steer_reply: str = ""
    # Once a cancelled prompt has failed, the process is of no more use.
    stuck_after_cancel: bool = False

    # Matches the start of a chunk that, if nothing follows it, is an error and not the model's words.
    error_text: str = ""
    # Values by dotted path. After an update that has them all, the text that follows is an error.
    error_flag: dict[str, str] = {}
    # Three ways to know a rate limit, where the error's code is not the HTTP status. The first is values by dotted path
    # in the error's data. The second matches the start of an error, which the agent itself words from the status. The
    # third is a `module:function` that is given the environment and the native id, and finds the last call's status.
    rate_limit_data: dict[str, str] = {}
    rate_limit_text: str = ""
    stored_status: str = ""
    # A turn whose answer has no `usage` has failed, unless it was a slash command.
    fails_without_usage: bool = False
    # Matches the start of a chunk that is a warning, such as of a retry.
    warning_text: str = ""
    # The dotted path at which an update may carry a warning.
    warning_path: str = ""
    estimates_context: bool = False

    # Seconds after which it takes an unanswered permission as denied.
    permission_timeout: Annotated[float, Meta(ge=0)] = 0
    # A permission request has an id of its own, and not that of its tool call.
    permission_ids_differ: bool = False
    # Where a shell call has its command, for want of `rawInput.command`. In content, it follows "$ ".
    command_in: Literal["", "title", "content"] = ""
    # It does not say when an edit has been made.
    silent_edits: bool = False
    # By name, the tools of which it gives only the name, as the title, and the arguments.
    tools: dict[str, NamedTool] = {}

    def __post_init__(self) -> None:
        for pattern in (self.steer_reply, self.error_text, self.rate_limit_text, self.warning_text):
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error
        if self.steer == "command" and not self.steer_reply:
            raise ValueError('steer = "command" needs steer_reply')


def read_quirks(entry: HarnessEntry) -> Quirks:
    try:
        return msgspec.convert(entry.quirks, Quirks)
    except msgspec.ValidationError as error:
        raise HarnessError(f"The manifest's quirks for {entry.name} are wrong: {error}") from error


def value_at(value: object, dotted_path: str) -> object:
    for key in dotted_path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def has_values(message: object, by_dotted_path: dict[str, str]) -> bool:
    """False if none are asked for."""
    return bool(by_dotted_path) and all(value_at(message, path) == value for path, value in by_dotted_path.items())
