"""Standing answers to permissions."""

from datetime import UTC, datetime
from typing import Annotated, Literal

import typer

from truss_api.enums import word
from truss_api.v1.common_pb2 import ToolKind
from truss_api.v1.grant_pb2 import CreateGrantRequest, Grant, ListGrantsRequest, RevokeGrantRequest
from truss_clients.cli.options import parse_duration
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.lines import when
from truss_clients.project_names import project_names
from truss_clients.queries import all_projects, hosts_by_id, project_id

Kind = Literal["execute", "read", "edit", "delete", "move", "search", "fetch", "think", "other"]


async def list_grants(
    client: Client,
    session: Annotated[str, typer.Option("--session", metavar="SESSION", help="Only those that apply to it.")] = "",
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """List the grants in force.

    $ trussctl grant list
    """
    grants = await client.rows(
        client.grants.ListGrants, ListGrantsRequest(session_id=session), lambda page: page.grants
    )
    names = project_names(await all_projects(client), await hosts_by_id(client))
    print_list(
        grants,
        {
            "ID": lambda grant: grant.id,
            "KIND": lambda grant: word(ToolKind, grant.tool_kind),
            "PATTERN": lambda grant: grant.pattern,
            "SCOPE": lambda grant: (
                (grant.session_id and f"session {grant.session_id}")
                or (grant.task_id and f"task {grant.task_id}")
                or f"project {names.get(grant.project_id, '')}"
            ),
            "EXPIRES": lambda grant: when(grant.expire_time) or "never",
            "USES": lambda grant: grant.use_count,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="There are no grants.",
    )


async def add(
    client: Client,
    pattern: Annotated[
        str,
        typer.Argument(
            metavar="PATTERN",
            help="One simple command, where a last `*` stands for any further arguments; "
            "for tools that work on files, a glob; for other kinds, a glob on the tool's name.",
        ),
    ],
    session: Annotated[str, typer.Option("--session", metavar="SESSION", help="Allow it in this session.")] = "",
    project: Annotated[str, typer.Option("--project", metavar="PROJECT", help="Allow it in this project.")] = "",
    task: Annotated[str, typer.Option("--task", metavar="TASK", help="Allow it on this card.")] = "",
    kind: Annotated[Kind, typer.Option(metavar="KIND", help="execute, read, edit, delete, move, search …")] = "execute",
    expires: Annotated[str, typer.Option(metavar="TIME", help="Such as 30m, 2h or 7d. Default: never.")] = "",
    as_json: AsJson = False,
) -> None:
    """Allow matching tool calls in a session or project without asking.

    $ trussctl grant add "git status *" --project webshop --expires 2h
    $ trussctl grant add "docs/**" --kind edit --session 3fa2
    """
    if sum(map(bool, (session, project, task))) != 1:
        raise typer.BadParameter("give one of --session, --project and --task.")
    grant = Grant(
        session_id=session, task_id=task, tool_kind=ToolKind.Value(f"TOOL_KIND_{kind.upper()}"), pattern=pattern
    )
    if expires:
        grant.expire_time.FromDatetime(datetime.now(UTC) + parse_duration(expires, "--expires"))
    if project:
        grant.project_id = await project_id(client, project)
    grant = (await client.call(client.grants.CreateGrant, CreateGrantRequest(grant=grant))).grant
    if as_json:
        print_json(grant)
    else:
        screen.print(grant.id)


async def revoke(client: Client, grant_ids: Annotated[list[str], typer.Argument(metavar="GRANT...")]) -> None:
    """End a grant.

    $ trussctl grant revoke 5c0d
    """
    for grant_id in grant_ids:
        await client.call(client.grants.RevokeGrant, RevokeGrantRequest(grant_id=grant_id))
