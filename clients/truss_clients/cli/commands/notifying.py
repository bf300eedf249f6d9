"""Where notifications go."""

from typing import Annotated

import typer

from truss_api.enums import value_of, word
from truss_api.v1 import notification_pb2 as pb
from truss_api.v1.feed_pb2 import Occasion
from truss_clients.cli.report import AsJson, Quiet, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client

TargetId = Annotated[str, typer.Argument(metavar="TARGET")]

_OCCASIONS = ["approval", "finish", "failure"]


async def add(
    client: Client,
    url: Annotated[str, typer.Argument(metavar="URL", help="An Apprise URL. The hub fills in each ${NAME}.")],
    on: Annotated[list[str] | None, typer.Option(metavar="|".join(_OCCASIONS), help="Default: all three.")] = None,
    name: Annotated[str, typer.Option(metavar="TEXT")] = "",
    link: Annotated[str, typer.Option(metavar="URL", help="The hub's address, as that device reaches it.")] = "",
) -> None:
    """Send notifications to ntfy, Slack or any other service that Apprise knows.

    $ trussctl notify add 'ntfy://${NTFY_TOPIC}' --on approval --on failure
    """
    if not set(map(str.lower, on or ())) <= set(_OCCASIONS):
        raise typer.BadParameter(f"choose from {', '.join(_OCCASIONS)}.", param_hint="--on")
    occasions = [value_of(Occasion, each) for each in on or _OCCASIONS]
    target = pb.Target(apprise_url=url, occasions=occasions, name=name, link_base=link)
    screen.print((await client.call(client.notifications.AddTarget, pb.AddTargetRequest(target=target))).target.id)


async def list_targets(client: Client, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List where notifications go, and what last failed.

    $ trussctl notify list
    """
    print_list(
        await client.rows(client.notifications.ListTargets, pb.ListTargetsRequest(), lambda page: page.targets),
        {
            "ID": lambda target: target.id,
            "NAME": lambda target: target.name,
            "ON": lambda target: ", ".join(word(Occasion, each) for each in target.occasions),
            "FAILURE": lambda target: target.failure,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="Notifications go nowhere. Add a target with `trussctl notify add`.",
    )


async def test(client: Client, target_id: TargetId) -> None:
    """Send a target a notification now.

    $ trussctl notify test 77ab
    """
    await client.call(client.notifications.TestTarget, pb.TestTargetRequest(target_id=target_id))


async def remove(client: Client, target_id: TargetId) -> None:
    """Stop sending to a target.

    $ trussctl notify remove 77ab
    """
    await client.call(client.notifications.RemoveTarget, pb.RemoveTargetRequest(target_id=target_id))
