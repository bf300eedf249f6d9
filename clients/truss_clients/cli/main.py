"""Running a command, and how a failure reaches the user. Only the command that runs is imported."""

from __future__ import annotations

import asyncio
import dataclasses
import functools
import gc
import importlib
import inspect
import io
import os
import sys
from typing import TYPE_CHECKING, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from truss_api import __version__
from truss_api.errors import TrussError
from truss_clients.cli.screen import screen
from truss_clients.cli.synonyms import command_word
from truss_clients.cli.tree import COMMANDS, Group
from truss_clients.client import Client
from truss_clients.endpoint import Endpoint
from truss_clients.literal import literal

if TYPE_CHECKING:
    from typer._click import Command, Context


_COMPLETING = "_TRUSSCTL_COMPLETE" in os.environ


def _off_by_default(flag: TyperOption | None) -> TyperOption | None:
    """Typer loads pydantic to check any value but a plain bool, which is a quarter of a short command's time."""
    if flag:
        flag.default = False
    return flag


class _Command(TyperCommand):
    def get_help_option(self, ctx: Context) -> TyperOption | None:
        return _off_by_default(super().get_help_option(ctx))


class LazyGroup(TyperGroup):
    def __init__(self, name: str, group: Group) -> None:
        settings = {"help_option_names": ["--help", "-h"], "max_content_width": 100}
        super().__init__(name=name, help=group.help, rich_markup_mode=None, context_settings=settings)
        self._members = group.members
        self._usual = group.usual
        self.commands = dict.fromkeys(group.members, self)  # typer lists and suggests names from the keys

    def get_help_option(self, ctx: Context) -> TyperOption | None:
        return _off_by_default(super().get_help_option(ctx))

    def get_command(self, ctx: Context, cmd_name: str) -> Command | None:
        member = self._members.get(cmd_name) or self._members.get(command_word(cmd_name))
        if isinstance(member, Group):
            return LazyGroup(cmd_name, member)
        return _load(cmd_name, member) if member else None

    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:
        if (
            self._usual
            and not _COMPLETING
            and (not args or (args[0].startswith("-") and args[0] not in ("-h", "--help")))
        ):
            args = [self._usual, *args]
        return super().parse_args(ctx, args if args or _COMPLETING else ["--help"])


def _load(name: str, reference: str) -> Command:
    module, _, attribute = reference.partition(":")
    function = getattr(importlib.import_module(f"truss_clients.cli.commands.{module}"), attribute)
    signature = inspect.signature(function)
    # A dataclass stands for options that several commands share, one for each of its fields.
    shared = {each.name: each.annotation for each in signature.parameters.values() if _is_shared(each)}

    async def run(arguments: dict[str, Any]) -> None:
        for name, kind in shared.items():
            arguments[name] = kind(**{field.name: arguments.pop(field.name) for field in dataclasses.fields(kind)})
        screen.start_progress()
        try:
            if "client" not in signature.parameters:
                await function(**arguments)
                return
            async with Client(Endpoint.from_environment(), on_link=_report_link) as client:
                await function(client, **arguments)
        finally:
            screen.stop_progress()

    @functools.wraps(function)
    def command(**arguments: Any) -> None:
        asyncio.run(run(arguments))

    given = [parameter for parameter in signature.parameters.values() if parameter.name != "client"]
    options = [option for parameter in given for option in _options_of(parameter)]
    if _COMPLETING:
        from truss_clients.cli.completion import add_completion

        add_completion(options)
    command.__signature__ = signature.replace(parameters=options)  # type: ignore[attr-defined]
    summary, _, examples = (inspect.getdoc(function) or "").partition("\n\n$ ")
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(name, cls=_Command, help=summary, epilog=f"\b\nExample:\n$ {examples}")(command)
    return typer.main.get_command(app)


def _is_shared(parameter: inspect.Parameter) -> bool:
    return isinstance(parameter.annotation, type) and dataclasses.is_dataclass(parameter.annotation)


def _options_of(parameter: inspect.Parameter) -> list[inspect.Parameter]:
    if not _is_shared(parameter):
        return [parameter]
    return [field.replace(kind=parameter.kind) for field in inspect.signature(parameter.annotation).parameters.values()]


def _report_link(linked: bool) -> None:
    screen.note("The hub is back." if linked else "The hub is unreachable; waiting for it.", "dim")


def _fail(message: str, status: int = 1) -> NoReturn:
    screen.note(f"trussctl: {literal(message)}", "bad")
    sys.exit(status)


def main() -> None:
    gc.freeze()  # so that no collection, at exit least of all, walks what has been imported
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:]
    if _COMPLETING:
        from typer.completion import completion_init  # type: ignore[attr-defined]

        completion_init()
    elif not arguments and sys.stdin.isatty() and sys.stdout.isatty() and not os.environ.get("TRUSS_NO_TUI"):
        arguments = ["tui"]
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
