"""Standing answers to permissions, and openings of the sandbox."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from truss_api.enums import value_of, word
from truss_api.sandbox import PATH_KINDS, describe_opening
from truss_api.v1.common_pb2 import ToolKind
from truss_api.v1.grant_pb2 import CreateGrantRequest, Grant, ListGrantsRequest, RevokeGrantRequest
from truss_api.v1.sandbox_pb2 import Opening, OpeningKind
from truss_clients.cli.options import parse_duration
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.lines import when
from truss_clients.literal import literal_line
from truss_clients.project_names import project_names
from truss_clients.queries import all_projects, hosts_by_id, project_id

Kind = Literal["execute", "read", "edit", "delete", "move", "search", "fetch", "think", "other"]
OpeningWord = Literal["read", "write", "socket", "host", "push"]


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
            "KIND": _kind,
            "PATTERN": lambda grant: grant.pattern or grant.opening.target,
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
            "for tools that work on files, a glob; for other kinds, a glob on the tool's name. "
            "With --open, a path, HOST[:PORT] or REMOTE/BRANCH.",
        ),
    ],
    session: Annotated[str, typer.Option("--session", metavar="SESSION", help="Allow it in this session.")] = "",
    project: Annotated[str, typer.Option("--project", metavar="PROJECT", help="Allow it in this project.")] = "",
    task: Annotated[str, typer.Option("--task", metavar="TASK", help="Allow it on this card.")] = "",
    kind: Annotated[
        Kind | None, typer.Option(metavar="KIND", help="execute (the default), read, edit, delete, move, search …")
    ] = None,
    opening: Annotated[OpeningWord | None, typer.Option("--open", help="Widen the sandbox instead.")] = None,
    expires: Annotated[str, typer.Option(metavar="TIME", help="Such as 30m, 2h or 7d. Default: never.")] = "",
    as_json: AsJson = False,
) -> None:
    """Allow matching tool calls in a session or project without asking, or widen its sandbox.

    $ trussctl grant add "git status *" --project webshop --expires 2h
    $ trussctl grant add "docs/**" --kind edit --session 3fa2
    $ trussctl grant add --open write ~/.m2 --project webshop
    """
    if sum(map(bool, (session, project, task))) != 1:
        raise typer.BadParameter("give one of --session, --project and --task.")
    if kind and opening:
        raise typer.BadParameter("give --kind or --open, not both.")
    grant = Grant(session_id=session, task_id=task)
    if opening:
        grant.opening.CopyFrom(_opening(value_of(OpeningKind, opening), pattern))
    else:
        grant.tool_kind = value_of(ToolKind, kind or "execute")
        grant.pattern = pattern
    if expires:
        grant.expire_time.FromDatetime(datetime.now(UTC) + parse_duration(expires, "--expires"))
    if project:
        grant.project_id = await project_id(client, project)
    grant = (await client.call(client.grants.CreateGrant, CreateGrantRequest(grant=grant))).grant
    if as_json:
        print_json(grant)
    else:
        screen.print(grant.id)
    if opening:
        screen.note(literal_line(f"Its agents may now {describe_opening(grant.opening)}."))


async def revoke(client: Client, grant_ids: Annotated[list[str], typer.Argument(metavar="GRANT...")]) -> None:
    """End a grant.

    $ trussctl grant revoke 5c0d
    """
    for grant_id in grant_ids:
        await client.call(client.grants.RevokeGrant, RevokeGrantRequest(grant_id=grant_id))


def _kind(grant: Grant) -> str:
    if grant.HasField("opening"):
        return f"open {word(OpeningKind, grant.opening.kind)}"
    return word(ToolKind, grant.tool_kind)


def _opening(kind: OpeningKind.ValueType, target: str) -> Opening:
    """A node opens no path through a link, so one that this machine has is given as it leads here."""
    path = Path(os.path.expanduser(target))  # noqa: PTH111 (it leaves an unknown user's `~` for the hub to refuse)
    if kind in PATH_KINDS and target and (path.exists() or path.parent.exists()):
        real, home = path.resolve(), Path.home().resolve()
        target = str("~" / real.relative_to(home) if real.is_relative_to(home) else real)
    return Opening(kind=kind, target=target)
