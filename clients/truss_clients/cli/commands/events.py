"""events."""

from contextlib import aclosing
from typing import Annotated

import typer
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

from truss_api.enums import value_of, word
from truss_api.v1 import watch_pb2
from truss_api.v1.common_pb2 import Cursor
from truss_api.v1.host_pb2 import ListHostsRequest
from truss_api.v1.watch_pb2 import Change, Interest
from truss_clients.cli.report import AsJson, print_json
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal_line
from truss_clients.watch import watch

USUAL_TOPICS = ("feed", "sessions", "approvals", "tasks", "todos", "hosts")
_TOPICS = (
    *USUAL_TOPICS,
    *("projects", "harnesses", "grants", "board", "terminals", "schedules", "pools", "kanban", "work", "comments"),
)


async def events(
    client: Client,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="From now on, until Ctrl-C.")] = False,
    topics: Annotated[
        list[str] | None,
        typer.Option("--topic", metavar="TOPIC", help=f"{', '.join(_TOPICS)}. Default: the first six."),
    ] = None,
    since: Annotated[int | None, typer.Option(min=0, metavar="REVISION", help="Start with what changed after.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print rows as they change: the inbox, sessions, approvals, cards, todos and hosts.

    A line has a revision and the row as it then is. It rides out a hub restart with nothing missed or repeated.

    $ trussctl events --follow --json --topic feed | jq -r .entry.title
    """
    if unknown := [name for name in topics or () if name.lower() not in _TOPICS]:
        raise typer.BadParameter(f"{unknown[0]!r} is none of {', '.join(_TOPICS)}.", param_hint="--topic")
    now = (await client.call(client.hosts.ListHosts, ListHostsRequest(page_size=1))).cursor
    start = now if follow and since is None else Cursor(database_id=now.database_id, revision=since or 0)
    interests = [
        Interest(topic=value_of(watch_pb2.Topic, name), cursor=start) for name in dict.fromkeys(topics or USUAL_TOPICS)
    ]
    behind = set(range(len(interests)))
    screen.stop_progress()
    async with aclosing(watch(client, interests)) as responses:
        async for response in responses:
            for change in sorted((c for update in response.updates for c in update.changes), key=lambda c: c.revision):
                print_json(change) if as_json else screen.print(_summary(change))
            behind -= {update.interest for update in response.updates if update.current}
            if not (behind or follow):
                return


def _summary(change: Change) -> str:
    kind = change.WhichOneof("kind")
    if kind is None:
        return f"{change.revision} unknown"
    row = getattr(change, kind)
    field = next((each for each in row.DESCRIPTOR.fields if each.name in ("state", "status")), None)
    state = word(EnumTypeWrapper(field.enum_type), getattr(row, field.name)) if field else ""
    facts = (change.revision, kind, row.id, state, getattr(row, "title", "") or getattr(row, "name", ""))
    return literal_line(" ".join(str(fact) for fact in facts if fact))
