"""project."""

from typing import Annotated

import typer

from truss_api.v1.project_pb2 import AddCheckoutRequest, RenameProjectRequest
from truss_clients.cli.options import HostName
from truss_clients.cli.report import AsJson, Quiet, print_list
from truss_clients.client import Client
from truss_clients.queries import all_projects, hosts_by_id, project_id

ProjectName = Annotated[str, typer.Argument(metavar="PROJECT", help="Its name, its id, or a unique prefix of that.")]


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
