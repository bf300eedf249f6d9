"""Making, adding and enabling plugins."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from truss_api.errors import Reason, TrussError
from truss_api.manifest import NAME_PATTERN
from truss_api.v1 import plugin_pb2 as pb
from truss_api.v1.harness_pb2 import RescanHarnessesRequest
from truss_clients.cli.options import HostName
from truss_clients.cli.report import AsJson, Quiet, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal_line
from truss_clients.queries import folder_on_host

Name = Annotated[str, typer.Argument(metavar="PLUGIN")]
Yes = Annotated[bool, typer.Option("--yes", help="Accept what it asks for without being asked.")]

_TEMPLATES = Path(__file__).parents[1] / "templates"


async def new(
    name: Name, harness: Annotated[bool, typer.Option("--harness", help="A harness, not a panel.")] = False
) -> None:
    """Make a folder here with a working plugin to start from.

    $ trussctl plugin new my-todos
    """
    if not re.match(NAME_PATTERN, name):
        raise typer.BadParameter("a name is up to 64 letters, digits, '.', '_' and '-'.")
    Path(name).mkdir()
    for file in (_TEMPLATES / ("harness" if harness else "panel")).iterdir():
        Path(name, file.name).write_text(file.read_text(encoding="utf-8").replace("NAME", name), encoding="utf-8")
    screen.print(name)
    screen.note(f"Edit it, and then run `trussctl plugin add {name}`.", "dim")


async def add(
    client: Client, folder: Annotated[str, typer.Argument(metavar="DIR")], yes: Yes = False, host: HostName = ""
) -> None:
    """Copy a plugin's folder in, and enable it if you accept what it asks for.

    $ trussctl plugin add my-todos
    """
    request = pb.AddPluginRequest(host_id=host, folder=folder_on_host(folder))
    plugin = (await client.call(client.plugins.AddPlugin, request)).plugin
    screen.print(plugin.name)
    accepted = _accepts(plugin, yes)
    await _set(client, host, plugin, enabled=accepted)
    if not accepted:
        screen.note(f"It is added but not enabled. `trussctl plugin enable {plugin.name} --yes` accepts the above.")


async def list_plugins(client: Client, host: HostName = "", as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List a host's plugins, broken ones too.

    $ trussctl plugin list
    """
    print_list(
        await _all(client, host),
        {
            "NAME": lambda plugin: plugin.name,
            "STATE": lambda plugin: "broken" if plugin.problem else "enabled" if plugin.enabled else "disabled",
            "HAS": lambda plugin: plugin.problem or ", ".join([*plugin.harnesses, *(p.name for p in plugin.panels)]),
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="There are no plugins. Start one with `trussctl plugin new`.",
    )


async def enable(client: Client, name: Name, yes: Yes = False, host: HostName = "") -> None:
    """Show what a plugin asks for, and enable it if you accept that.

    $ trussctl plugin enable my-todos --yes
    """
    plugin = next((each for each in await _all(client, host) if each.name == name), pb.Plugin(name=name))
    if plugin.digest and not _accepts(plugin, yes):
        raise TrussError(Reason.FORBIDDEN, "It was not enabled. Give --yes to accept the above.")
    await _set(client, host, plugin, enabled=True)


async def disable(client: Client, name: Name, host: HostName = "") -> None:
    """Take a plugin's panels and harnesses away, and keep its files.

    $ trussctl plugin disable my-todos
    """
    await _set(client, host, pb.Plugin(name=name), enabled=False)


async def remove(client: Client, name: Name, host: HostName = "") -> None:
    """Move a plugin to the host's trash.

    $ trussctl plugin remove my-todos
    """
    await client.call(client.plugins.RemovePlugin, pb.RemovePluginRequest(host_id=host, name=name))
    await client.call(client.harnesses.RescanHarnesses, RescanHarnessesRequest(host_id=host))


async def _all(client: Client, host: str) -> list[pb.Plugin]:
    return await client.rows(client.plugins.ListPlugins, pb.ListPluginsRequest(host_id=host), lambda page: page.plugins)


def _accepts(plugin: pb.Plugin, yes: bool) -> bool:
    for line in plugin.asks:
        screen.note(literal_line(line))
    return yes or (sys.stdin.isatty() and typer.confirm("Enable it?", err=True))


async def _set(client: Client, host: str, plugin: pb.Plugin, *, enabled: bool) -> None:
    request = pb.SetPluginEnabledRequest(host_id=host, name=plugin.name, enabled=enabled, digest=plugin.digest)
    await client.call(client.plugins.SetPluginEnabled, request)
    await client.call(client.harnesses.RescanHarnesses, RescanHarnessesRequest(host_id=host))
