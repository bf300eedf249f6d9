"""The agent programs that hosts can run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from truss_api.v1 import harness_pb2
from truss_api.v1.discovery_pb2 import ListModelsRequest
from truss_api.v1.harness_pb2 import Harness, HarnessDefinition
from truss_api.v1.hub_pb2 import GetStatusRequest
from truss_clients.cli.options import HostName, parse_pairs
from truss_clients.cli.report import AsJson, Quiet, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal_line
from truss_clients.queries import all_harnesses, hosts_by_id

HarnessName = Annotated[str, typer.Argument(metavar="NAME")]


async def list_harnesses(client: Client, host: HostName = "", as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List what each host can run, and how to install the rest.

    $ trussctl harness list
    """
    harnesses = await all_harnesses(client, host)
    hosts = await hosts_by_id(client)

    def state(harness: Harness) -> str:
        if not harness.available:
            return "unusable" if harness.path else "missing"
        return "ready" if hosts[harness.host_id].online else "offline"

    print_list(
        harnesses,
        {
            "NAME": lambda harness: harness.name,
            "STATE": state,
            "HOST": lambda harness: hosts[harness.host_id].name,
            "VERSION": lambda harness: harness.version,
            "TITLE": lambda harness: harness.title,
            "PROGRAM": lambda harness: harness.path,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="No host has reported its harnesses. See `trussctl doctor`.",
    )
    if not (as_json or quiet) and (advice := list(dict.fromkeys(filter(None, map(_advice, harnesses))))):
        screen.print("\n" + "\n".join(advice), "dim")
    # A manifest that cannot be read has no row, and is among these.
    for problem in (await client.call(client.hub.GetStatus, GetStatusRequest())).problems:
        screen.note(literal_line(problem), "warning")


def _advice(harness: Harness) -> str:
    if not harness.available and harness.install_command:
        return literal_line(f"To install {harness.name}: {harness.install_command}")
    trouble = harness.warning if harness.available else harness.problem
    return trouble and literal_line(f"{harness.name}: {trouble}")


async def add(
    client: Client,
    name: HarnessName,
    command: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="-- COMMAND...",
            help="The program and its arguments. With --base it replaces that harness's, or if it starts with `-` "
            "is added to it.",
        ),
    ] = None,
    base: Annotated[str, typer.Option(metavar="NAME", help="Make it a profile of this harness.")] = "",
    env: Annotated[
        list[str] | None,
        typer.Option(metavar="K=V", help="A variable. Give a key as ${NAME}, which the node fills in."),
    ] = None,
    unset: Annotated[list[str] | None, typer.Option(metavar="K", help="A variable that it must not inherit.")] = None,
    model: Annotated[str, typer.Option("--model", "-m", metavar="MODEL", help="Its default model.")] = "",
    tap: Annotated[bool, typer.Option("--tap", help="Start its sessions with the model tap on.")] = False,
    state: Annotated[
        list[str] | None, typer.Option(metavar="FOLDER", help="A folder of its own, which its sandbox lets it write.")
    ] = None,
    reach: Annotated[
        list[str] | None, typer.Option(metavar="HOST", help="Its model's host, which it may reach under `network`.")
    ] = None,
) -> None:
    """Register an ACP agent, or a profile of a known harness.

    $ trussctl harness add goose -- goose acp
    $ trussctl harness add work --base claude --env 'ANTHROPIC_API_KEY=${WORK_KEY}'
    """
    if not (command or base):
        raise typer.BadParameter("give the agent's command after `--`, or --base NAME for a profile.")
    variables = dict(parse_pairs(env, "--env NAME=VALUE"))
    definition = HarnessDefinition(name=name, base=base, env=variables, unset_env=unset, default_model=model, tap=tap)
    definition.state.extend(
        f"{Path(each) if each.startswith(('~', '$')) else Path(each).absolute()}/" for each in state or ()
    )
    definition.hosts.extend(reach or ())
    if command and base and command[0].startswith("-"):
        definition.args.extend(command)
    elif command:
        program = command[0]
        is_relative = "/" in program and not program.startswith(("/", "~", "$"))
        definition.command.extend([str(Path(program).absolute()) if is_relative else program, *command[1:]])
    response = await client.call(client.harnesses.AddHarness, harness_pb2.AddHarnessRequest(definition=definition))
    screen.print(literal_line(name))
    for warning in _warnings([*definition.command[1:], *definition.args], response.harnesses):
        screen.note(literal_line(warning), "warning")


def _warnings(arguments: Sequence[str], found: Sequence[Harness]) -> list[str]:
    warnings = []
    files_here = {str(path) for path in Path().glob("*") if path.is_file()}
    for argument in arguments:
        if argument in files_here or argument.startswith(("./", "../")):
            warnings.append(f"{argument} will be looked for in each session's folder. An absolute path is safer.")
    if not any(harness.available for harness in found):
        warnings.append(f"No host can run it yet. {found[0].problem if found else 'None is online.'}")
    return warnings


async def remove(client: Client, name: HarnessName) -> None:
    """Remove a harness or profile that was added; its sessions stay.

    $ trussctl harness remove work
    """
    await client.call(client.harnesses.RemoveHarness, harness_pb2.RemoveHarnessRequest(name=name))


async def rescan(client: Client, host: HostName = "", as_json: AsJson = False, quiet: Quiet = False) -> None:
    """Have hosts look for harnesses again, and list them.

    $ trussctl harness rescan
    """
    await client.call(client.harnesses.RescanHarnesses, harness_pb2.RescanHarnessesRequest(host_id=host))
    await list_harnesses(client, host, as_json, quiet)


async def models(
    client: Client, name: HarnessName, host: HostName = "", as_json: AsJson = False, quiet: Quiet = False
) -> None:
    """List the models that a harness offers.

    $ trussctl harness models pi
    """
    request = ListModelsRequest(host_id=host, harness=name)
    pages = [page async for page in client.pages(client.discovery.ListModels, request)]
    print_list(
        [model for page in pages for model in page.models],
        {
            "MODEL": lambda model: model.value,
            "NAME": lambda model: model.name + (" (default)" if model.value == pages[0].default_model else ""),
            "DESCRIPTION": lambda model: model.description,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="It lists no models.",
    )
