"""project."""

from pathlib import Path
from typing import Annotated

import typer

from truss_api.sandbox import level_word
from truss_api.v1.project_pb2 import (
    TRUST_TRUSTED,
    TRUST_UNTRUSTED,
    AddCheckoutRequest,
    MoveProjectRequest,
    RenameProjectRequest,
    SetProjectSandboxRequest,
    TrustProjectRequest,
)
from truss_clients.cli.options import HostName, LevelWord, sandbox_level
from truss_clients.cli.report import AsJson, Quiet, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal_line
from truss_clients.queries import all_projects, folder_on_host, hosts_by_id, project_id
from truss_clients.sandbox_words import MEANINGS

ProjectName = Annotated[str, typer.Argument(metavar="PROJECT", help="Its name, its id, or a unique prefix of that.")]
ProjectOrFolder = Annotated[
    str, typer.Argument(metavar="PROJECT", help="Its name or id; or its folder, such as `.`, even before any chat.")
]
_TRUSTED = {TRUST_TRUSTED: "yes", TRUST_UNTRUSTED: "no"}


async def list_projects(client: Client, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List the projects, and where their files are.

    $ trussctl project list
    """
    prefixes = {host.id: "" if host.local else f"{host.name}:" for host in (await hosts_by_id(client)).values()}
    print_list(
        await all_projects(client),
        {
            "ID": lambda project: project.id,
            "NAME": lambda project: project.name,
            "FOLDERS": lambda project: ", ".join(prefixes[each.host_id] + each.path for each in project.checkouts),
            "TRUSTED": lambda project: _TRUSTED.get(project.trust, ""),
            "SANDBOX": lambda project: level_word(project.sandbox) if project.sandbox else "",
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="There are no projects. One appears with the first session in a folder.",
    )


async def rename(
    client: Client,
    project: ProjectName,
    name: Annotated[str, typer.Argument(metavar="NAME")],
) -> None:
    """Give a project another name.

    $ trussctl project rename src webshop
    """
    request = RenameProjectRequest(project_id=await project_id(client, project), name=name)
    await client.call(client.projects.RenameProject, request)


async def trust(
    client: Client,
    project: ProjectOrFolder,
    revoke: Annotated[bool, typer.Option("--revoke", help="Have harnesses ignore them instead.")] = False,
    host: HostName = "",
) -> None:
    """Let harnesses load a project's own settings, hooks and MCP servers.

    It holds in every checkout and worktree, and for a running chat from its next prompt.

    $ trussctl project trust webshop
    """
    request = TrustProjectRequest(host_id=host, trust=TRUST_UNTRUSTED if revoke else TRUST_TRUSTED)
    await _name_project(client, request, project)
    name = (await client.call(client.projects.TrustProject, request)).project.name
    screen.note(
        literal_line(f"Harnesses {'ignore' if revoke else 'load'} the settings of {name} from their next prompt.")
    )


async def sandbox(
    client: Client,
    project: ProjectOrFolder,
    level: Annotated[LevelWord, typer.Argument(metavar="LEVEL", case_sensitive=False, help="files, network or off.")],
    host: HostName = "",
) -> None:
    """Set the sandbox of a project's chats and cards, but for those that chose their own.

    $ trussctl project sandbox webshop network
    """
    request = SetProjectSandboxRequest(host_id=host, sandbox=sandbox_level(level))
    await _name_project(client, request, project)
    name = (await client.call(client.projects.SetProjectSandbox, request)).project.name
    screen.note(literal_line(f"An agent in {name} now has the sandbox {level}: {MEANINGS[request.sandbox]}."))


async def add_checkout(
    client: Client,
    project: ProjectName,
    folder: Annotated[str, typer.Argument(metavar="DIR", help="On that host: absolute, or starting with `~`.")],
    host: HostName = "",
) -> None:
    """Say where a project is on one more host.

    A clone of the same `origin` needs no telling.

    $ trussctl project add-checkout webshop '~/src/webshop' --host rack1
    """
    request = AddCheckoutRequest(project_id=await project_id(client, project), host_id=host, folder=folder)
    await client.call(client.projects.AddCheckout, request)


async def move(
    client: Client,
    project: ProjectName,
    folder: Annotated[str, typer.Argument(metavar="DIR", help="Where it is now.")],
    host: HostName = "",
) -> None:
    """Follow a project's folder after you have moved or renamed it.

    Its chats, checkpoints, cards, schedules and worktrees go on from there. No file is moved.

    $ trussctl project move webshop ~/src/shop
    """
    request = MoveProjectRequest(host_id=host, folder=folder_on_host(folder))
    request.project_id = await project_id(client, project)
    name = (await client.call(client.projects.MoveProject, request)).project.name
    screen.note(literal_line(f"{name} is now in {request.folder}."))


async def _name_project(client: Client, request: TrustProjectRequest | SetProjectSandboxRequest, project: str) -> None:
    if "/" in project or project in (".", "..", "~"):
        request.folder = project if request.host_id or project.startswith("~") else str(Path(project).absolute())
    else:
        request.project_id = await project_id(client, project)
