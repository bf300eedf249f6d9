"""init."""

from typing import Annotated

import typer

from truss_api.v1.task_worktree_pb2 import InitProjectRequest
from truss_clients.cli.options import Folder, HostName
from truss_clients.cli.report import AsJson, print_json
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal, literal_line
from truss_clients.queries import folder_on_host


async def init(
    client: Client,
    folder: Folder = ".",
    host: HostName = "",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the proposal, and write nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write a truss.toml from what the project has.

    Set-up, checks and previews come from its lock files, scripts and Makefile, and `.worktreeinclude` from its ignored
    env files. A file that is there already is never overwritten.

    $ trussctl init
    """
    request = InitProjectRequest(host_id=host, folder=folder_on_host(folder), write=not dry_run)
    response = await client.call(client.worktrees.InitProject, request)
    if as_json:
        print_json(response)
        return
    for file in response.files:
        path = literal_line(f"{response.root}/{file.name}")
        if file.exists:
            screen.note(f"{path} is there already, and was left as it is.")
        else:
            screen.note(f"{'Would write' if dry_run else 'Wrote'} {path}:")
            screen.print(literal(file.text))
    written = " ".join(file.name for file in response.files if not file.exists)
    if written and not dry_run:
        screen.note(f"Look it over, then commit {written}: truss.toml counts only once it is committed.")
