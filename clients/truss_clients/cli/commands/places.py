"""Hosts and projects."""

from typing import Annotated

import typer

from truss_api.v1.project_pb2 import RenameProjectRequest
from truss_clients.cli.report import AsJson, Quiet, print_list, when
from truss_clients.client import Client
from truss_clients.queries import all_projects, hosts_by_id, project_id


async def list_hosts(client: Client, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List the hosts, and whether each is online.

    $ trussctl host list
    """
    print_list(
        list((await hosts_by_id(client)).values()),
        {
            "ID": lambda host: host.id,
            "NAME": lambda host: host.name,
            "STATE": lambda host: "online" if host.online else "offline",
            "SINCE": lambda host: when(host.seen_time),
            "PLATFORM": lambda host: host.platform,
            "VERSION": lambda host: host.version,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="There are no hosts. `trussctl up` starts this machine's node.",
    )


async def list_projects(client: Client, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List the projects, and where their files are.

    $ trussctl project list
    """
    print_list(
        await all_projects(client),
        {
            "ID": lambda project: project.id,
            "NAME": lambda project: project.name,
            "FOLDERS": lambda project: ", ".join(checkout.path for checkout in project.checkouts),
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="There are no projects. One appears with the first session in a folder.",
    )


async def rename_project(
    client: Client,
    project: Annotated[str, typer.Argument(metavar="PROJECT", help="Its name, its id, or a unique prefix of that.")],
    name: Annotated[str, typer.Argument(metavar="NAME")],
) -> None:
    """Give a project another name.

    $ trussctl project rename src webshop
    """
    request = RenameProjectRequest(project_id=await project_id(client, project), name=name)
    await client.call(client.projects.RenameProject, request)
