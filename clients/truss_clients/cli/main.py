"""The tree of commands, and how a failure reaches the user. Only the command that runs is imported."""

from __future__ import annotations

import asyncio
import functools
import importlib
import inspect
import io
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import typer
from typer.core import TyperGroup

from truss_api import __version__
from truss_api.errors import TrussError
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.endpoint import Endpoint
from truss_clients.literal import literal

if TYPE_CHECKING:
    from typer._click import Command, Context


@dataclass(frozen=True)
class Group:
    help: str
    # A command is `module:function` in `commands/`: a coroutine, which is given a Client if it takes `client`.
    members: Mapping[str, str | Group]
    # The member that runs when none is named.
    usual: str = ""


COMMANDS = Group(
    "Run, watch and govern AI coding agents. Start with `trussctl up`.",
    {
        "up": "service:up",
        "down": "service:down",
        "restart": "service:restart",
        "status": "service:status",
        "doctor": "doctor:doctor",
        "service": Group(
            "Have Truss start by itself.", {"install": "service:install", "uninstall": "service:uninstall"}
        ),
        "login-url": "tokens:login_url",
        "login": "contexts:login",
        "context": Group(
            "Choose which hub commands go to.",
            {"list": "contexts:list_contexts", "use": "contexts:use", "remove": "contexts:remove"},
            usual="list",
        ),
        "network": Group(
            "See and set how other machines reach the hub.",
            {"show": "network:show", "set": "network:set_network"},
            usual="show",
        ),
        "run": "prompts:run",
        "session": Group(
            "List, continue, read and manage chats.",
            {
                "list": "sessions:list_sessions",
                "show": "sessions:show",
                "send": "prompts:send",
                "wait": "transcripts:wait",
                "cancel": "sessions:cancel",
                "close": "sessions:close",
                "log": "transcripts:log",
                "calls": "transcripts:calls",
                "call": "transcripts:call_body",
                "export": "transcripts:export",
                "checkpoints": "checkpoints:list_checkpoints",
                "diff": "checkpoints:diff",
                "restore": "checkpoints:restore",
                "set": "sessions:set_settings",
                "queue": Group(
                    "See and change the prompts that wait their turn.",
                    {
                        "list": "queue:list_queue",
                        "edit": "queue:edit",
                        "remove": "queue:remove",
                        "steer": "queue:steer",
                    },
                ),
                "rename": "sessions:rename",
                "archive": "sessions:archive",
                "delete": "sessions:delete",
                "fork": "moving:fork",
                "import": "moving:import_sessions",
                "native": "moving:native",
            },
        ),
        "task": Group(
            "The board: agents do the work, checks prove it, and you merge.",
            {
                "add": "tasks:add",
                "chain": "tasks:chain",
                "list": "tasks:list_tasks",
                "show": "tasks:show",
                "edit": "tasks:edit",
                "move": "tasks:move",
                "delete": "tasks:delete",
                "run": "task_runs:run",
                "approve": "task_runs:approve",
                "wait": "task_runs:wait",
                "stop": "task_runs:stop",
                "start-external": "task_runs:start_external",
                "ready": "task_runs:ready",
                "limits": "task_runs:limits",
                "diff": "task_reviews:diff",
                "evidence": "task_reviews:evidence",
                "send-back": "task_reviews:send_back",
                "complete": "task_reviews:complete",
                "worktrees": "task_reviews:worktrees",
                "remove-worktree": "task_reviews:remove_worktree",
            },
        ),
        "agent": Group(
            "For an agent: report on the card that it works on.",
            {name: f"agent:{name}" for name in ("heartbeat", "verify", "blocked", "done")},
        ),
        "feed": Group(
            "The inbox: what needs you, from every agent.",
            {
                "list": "feed:list_feed",
                **{n: f"feed:{n}" for n in ("show", "read", "save", "dismiss", "share", "post")},
            },
            usual="list",
        ),
        "todo": Group(
            "Things for you to do, which agents can file too.",
            {
                "list": "todos:list_todos",
                **{n: f"todos:{n}" for n in ("add", "show", "edit", "done", "delete", "share")},
            },
            usual="list",
        ),
        "notify": Group(
            "Choose where notifications go.",
            {"list": "notifying:list_targets", **{n: f"notifying:{n}" for n in ("add", "test", "remove")}},
        ),
        "plugin": Group(
            "Add panels and harnesses.",
            {
                "list": "plugins:list_plugins",
                **{n: f"plugins:{n}" for n in ("new", "add", "enable", "disable", "remove")},
            },
        ),
        "mcp": "tools:mcp",
        "search": "finding:search",
        "timeline": "finding:timeline",
        "cost": "costs:cost",
        "budget": Group(
            "Limit what a day or a session may cost.",
            {"list": "costs:list_budgets", "set": "costs:set_budget", "remove": "costs:remove_budget"},
        ),
        "approval": Group(
            "Answer permissions and questions.",
            {
                "list": "approvals:list_approvals",
                "show": "approvals:show",
                "allow": "approvals:allow",
                "deny": "approvals:deny",
                "answer": "approvals:answer",
            },
        ),
        "grant": Group(
            "Allow some tool calls without being asked.",
            {"list": "grants:list_grants", "add": "grants:add", "revoke": "grants:revoke"},
        ),
        "harness": Group(
            "See and add the agent programs that hosts can run.",
            {
                "list": "harnesses:list_harnesses",
                "add": "harnesses:add",
                "remove": "harnesses:remove",
                "rescan": "harnesses:rescan",
                "models": "harnesses:models",
            },
        ),
        "host": Group(
            "Add and manage the machines that run harnesses.",
            {
                "list": "hosts:list_hosts",
                "set": "hosts:set_host",
                **{n: f"hosts:{n}" for n in ("add", "rotate", "revoke", "remove")},
            },
        ),
        "top": "top:top",
        "project": Group(
            "See and name the projects that group sessions.",
            {"list": "projects:list_projects", "rename": "projects:rename", "add-checkout": "projects:add_checkout"},
        ),
        "db": Group(
            "See, back up and prune the hub's database.",
            {"stats": "storage:stats", "backup": "storage:backup", "prune": "storage:prune"},
        ),
        "token": Group(
            "Control who may call the hub.",
            {"list": "tokens:list_tokens", "create": "tokens:create", "revoke": "tokens:revoke"},
        ),
    },
)


class LazyGroup(TyperGroup):
    def __init__(self, name: str, group: Group) -> None:
        settings = {"help_option_names": ["--help", "-h"], "max_content_width": 100}
        super().__init__(name=name, help=group.help, rich_markup_mode=None, context_settings=settings)
        self._members = group.members
        self._usual = group.usual
        self.commands = dict.fromkeys(group.members, self)  # typer lists and suggests names from the keys

    def get_command(self, ctx: Context, cmd_name: str) -> Command | None:
        member = self._members.get(cmd_name)
        if isinstance(member, Group):
            return LazyGroup(cmd_name, member)
        return _load(cmd_name, member) if member else None

    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:
        if self._usual and (not args or (args[0].startswith("-") and args[0] not in ("-h", "--help"))):
            args = [self._usual, *args]
        return super().parse_args(ctx, args or ["--help"])


def _load(name: str, reference: str) -> Command:
    module, _, attribute = reference.partition(":")
    function = getattr(importlib.import_module(f"truss_clients.cli.commands.{module}"), attribute)
    signature = inspect.signature(function)

    async def run(arguments: dict[str, Any]) -> None:
        if "client" not in signature.parameters:
            await function(**arguments)
            return
        async with Client(Endpoint.from_environment(), on_link=_report_link) as client:
            await function(client, **arguments)

    @functools.wraps(function)
    def command(**arguments: Any) -> None:
        asyncio.run(run(arguments))

    options = [parameter for parameter in signature.parameters.values() if parameter.name != "client"]
    command.__signature__ = signature.replace(parameters=options)  # type: ignore[attr-defined]
    summary, _, examples = (inspect.getdoc(function) or "").partition("\n\n$ ")
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(name, help=summary, epilog=f"\b\nExample:\n$ {examples}")(command)
    return typer.main.get_command(app)


def _report_link(linked: bool) -> None:
    screen.note("The hub is back." if linked else "The hub is unreachable; waiting for it.", "dim")


def _fail(message: str, status: int = 1) -> NoReturn:
    screen.note(f"trussctl: {literal(message)}", "bad")
    sys.exit(status)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:]
    if arguments == ["--version"]:
        screen.print(f"trussctl {__version__}")
        return
    try:
        "".join(arguments).encode()
    except UnicodeEncodeError:
        _fail("An argument is not valid UTF-8. Convert it, with `iconv` for instance.", 2)
    try:
        sys.exit(LazyGroup("trussctl", COMMANDS).main(arguments, "trussctl", standalone_mode=False))
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        advice = f"\nSee `{context.command_path if context else 'trussctl'} --help`."
        _fail(" ".join(error.format_message().split()) + advice, error.exit_code)
    except TrussError as error:
        _fail(error.message)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
    except Exception as error:
        if os.environ.get("TRUSS_DEBUG"):
            raise
        _fail(f"Unexpected {type(error).__name__}: {error}\nSet TRUSS_DEBUG=1 for a traceback to report.")
