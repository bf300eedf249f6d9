"""kanban."""

from typing import Annotated

import typer

from truss_api.errors import Reason, TrussError
from truss_api.v1 import kanban_pb2 as pb
from truss_clients.cli.commands.projects import ProjectName
from truss_clients.cli.options import Folder, Harness, HostName
from truss_clients.cli.report import AsJson, Quiet, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.lines import when
from truss_clients.queries import all_projects, folder_on_host, project_id


async def on(
    client: Client,
    harness: Harness,
    folder: Folder = ".",
    board: Annotated[str, typer.Option(metavar="NAME", help="One from `hermes kanban boards list`.")] = "default",
    host: HostName = "",
) -> None:
    """Keep the cards of the project in a folder in step with a harness's own board, both ways.

    $ trussctl kanban on -H hermes --board webshop
    """
    request = pb.SetKanbanSyncRequest(host_id=host, folder=folder_on_host(folder), harness=harness, board=board)
    made = (await client.call(client.kanban.SetKanbanSync, request)).sync
    screen.print(made.id)
    if made.problem:
        raise TrussError(Reason.HARNESS_UNAVAILABLE, f"It is on, and will keep trying. {made.problem}")


async def list_syncs(client: Client, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List the projects that are kept in step, and how that last went.

    $ trussctl kanban list
    """
    names = {each.id: each.name for each in await all_projects(client)}
    print_list(
        await client.rows(client.kanban.ListKanbanSyncs, pb.ListKanbanSyncsRequest(), lambda page: page.syncs),
        {
            "ID": lambda each: each.id,
            "PROJECT": lambda each: names[each.id],
            "BOARD": lambda each: f"{each.harness} {each.board}",
            "IN STEP": lambda each: when(each.sync_time) or "never",
            "PROBLEM": lambda each: each.problem,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="No project is kept in step. `trussctl kanban on -H hermes` starts.",
    )


async def sync(client: Client, project: ProjectName) -> None:
    """Bring the two boards into step now.

    $ trussctl kanban sync webshop
    """
    request = pb.RunKanbanSyncRequest(project_id=await project_id(client, project))
    if problem := (await client.call(client.kanban.RunKanbanSync, request)).sync.problem:
        raise TrussError(Reason.HARNESS_UNAVAILABLE, problem)


async def off(client: Client, project: ProjectName) -> None:
    """Stop. Both boards keep what they have.

    $ trussctl kanban off webshop
    """
    await client.call(
        client.kanban.StopKanbanSync, pb.StopKanbanSyncRequest(project_id=await project_id(client, project))
    )
