"""host."""

from typing import Annotated

import typer

from truss_api.limits import describe_size
from truss_api.v1 import host_pb2 as pb
from truss_api.v1.host_pb2 import Host
from truss_api.wording import plural
from truss_clients.cli.options import HubAddress, parse_duration
from truss_clients.cli.report import AsJson, Quiet, print_fields, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.host_words import host_state, upgrade_advice
from truss_clients.lines import when
from truss_clients.literal import literal_line
from truss_clients.queries import by_prefix, hosts_by_id
from truss_clients.sandbox_words import host_levels, host_support

Name = Annotated[str, typer.Argument(metavar="HOST", help="Its name, its id, or a unique prefix of that.")]
Labels = Annotated[list[str] | None, typer.Option("--label", metavar="WORD", help="Repeat it for more.")]
MaxCards = Annotated[int | None, typer.Option(min=0, max=10_000, metavar="N", help="At work at once; 0 for no cap.")]


async def list_hosts(
    client: Client,
    label: Annotated[str, typer.Option(metavar="WORD", help="Only those with this label.")] = "",
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """List the hosts, whether each is online, and what it can run.

    $ trussctl host list --label gpu
    """
    hosts = await client.rows(client.hosts.ListHosts, pb.ListHostsRequest(label=label), lambda page: page.hosts)
    print_list(
        hosts,
        {
            "ID": lambda host: host.id,
            "NAME": lambda host: host.name,
            "STATE": host_state,
            "SEEN": lambda host: when(host.seen_time),
            "PLATFORM": lambda host: host.platform,
            "VERSION": lambda host: host.version,
            "CAPACITY": _capacity,
            "HARNESSES": lambda host: " ".join(host.harnesses),
            "LABELS": lambda host: " ".join(host.labels),
            "SANDBOX": host_levels,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="No host has that label.",
    )
    for host in hosts:
        if host.HasField("upgrade") and not (as_json or quiet):
            screen.note(upgrade_advice(host), "warning")
        if host_levels(host) == "none" and not (as_json or quiet):
            screen.note(literal_line(f"The sandbox of {host.name}: {host_support(host)}"), "warning")


async def show(client: Client, name: Name = "local", as_json: AsJson = False) -> None:
    """Show a host, and which sandbox it can enforce.

    $ trussctl host show rack1
    """
    hosts = list((await hosts_by_id(client)).values())
    present = (each for each in hosts if each.state != pb.HOST_STATE_REMOVED)
    named = next((each for each in present if each.name == name or (each.local and name == "local")), None)
    host = named or by_prefix(hosts, name, "host", "host list")
    if as_json:
        print_json(host)
        return
    print_fields(
        {
            "id": host.id,
            "name": host.name,
            "state": host_state(host),
            "seen": when(host.seen_time),
            "platform": host.platform,
            "version": host.version,
            "capacity": _capacity(host),
            "harnesses": " ".join(host.harnesses),
            "labels": " ".join(host.labels),
            "sandbox": host_support(host),
        }
    )


async def unconfined(
    client: Client,
    host: Name = "local",
    undo: Annotated[bool, typer.Option("--undo", help="Refuse to start agents there again.")] = False,
) -> None:
    """Run agents with no sandbox on a host that can enforce none, until it can.

    They can then do whatever you can there. What asks for the level `network` is still refused.

    $ trussctl host unconfined rack1
    """
    request = pb.UpdateHostRequest(host_id=host, unconfined=not undo)
    changed = (await client.call(client.hosts.UpdateHost, request)).host
    if not undo:
        screen.note(f"Agents on {changed.name} can now do whatever you can there.", "warning")


async def add(
    client: Client,
    name: Annotated[str, typer.Argument(metavar="NAME")],
    labels: Labels = None,
    max_cards: MaxCards = None,
    address: HubAddress = "",
    life: Annotated[str, typer.Option("--for", metavar="TIME", help="How long the code is good.")] = "1h",
    as_json: AsJson = False,
) -> None:
    """Invite a machine. Its join code goes to stdout, and the line to paste there to stderr.

    $ trussctl host add rack1 --label gpu --max-cards 2
    """
    request = pb.AddHostRequest(name=name, labels=labels, max_cards=max_cards or 0, address=address)
    request.life_seconds = max(min(int(parse_duration(life, "--for").total_seconds()), 2**31), 1)
    response = await client.call(client.hosts.AddHost, request)
    print_json(response) if as_json else _print_invitation(response.host, response.invitation)


async def set_host(
    client: Client,
    host: Name,
    name: Annotated[str | None, typer.Option(metavar="TEXT")] = None,
    labels: Labels = None,
    max_cards: MaxCards = None,
) -> None:
    """Change a host's name, its cap, or all of its labels.

    $ trussctl host set rack1 --label gpu --label eu --max-cards 4
    """
    request = pb.UpdateHostRequest(host_id=host, name=name, max_cards=max_cards)
    if labels is not None:
        request.labels.CopyFrom(pb.UpdateHostRequest.Labels(values=labels))
    await client.call(client.hosts.UpdateHost, request)


async def rotate(
    client: Client,
    host: Name,
    code: Annotated[bool, typer.Option("--code", help="By a new join code, even if it is online.")] = False,
    address: HubAddress = "",
    as_json: AsJson = False,
) -> None:
    """Replace a host's token.

    A node that is online does so by itself. For any other, and with --code, which is for a token that has leaked, the
    old one stops working, which stops its agents, and a join code is printed.

    $ trussctl host rotate rack1
    """
    response = await client.call(
        client.hosts.RotateHost, pb.RotateHostRequest(host_id=host, by_code=code, address=address)
    )
    if as_json:
        print_json(response)
    elif response.HasField("invitation"):
        _print_invitation(response.host, response.invitation)
    else:
        screen.note(f"{response.host.name} has a new token.")


async def revoke(client: Client, host: Name) -> None:
    """Cut a host off at once. Its turns are interrupted and its cards blocked; `rotate` lets it back.

    $ trussctl host revoke rack1
    """
    await client.call(client.hosts.RevokeHost, pb.RevokeHostRequest(host_id=host))


async def remove(client: Client, host: Name) -> None:
    """Revoke a host for good and free its name. Its transcripts stay.

    $ trussctl host remove rack1
    """
    await client.call(client.hosts.RemoveHost, pb.RemoveHostRequest(host_id=host))


def _capacity(host: Host) -> str:
    facts = [f"{host.cpu_count} cpu", describe_size(host.memory_size)] if host.cpu_count else []
    if host.max_cards:
        facts.append(plural(host.max_cards, "card"))
    return ", ".join(facts)


def _print_invitation(host: Host, invitation: pb.Invitation) -> None:
    screen.print(invitation.code)
    screen.note(f"\nOn {host.name}, paste this. The code works once, and expires {when(invitation.expire_time)}.\n")
    screen.note(f"  {invitation.install_line}\n", "strong")
    screen.note("Where Truss is installed already, `truss-node join CODE` runs the node in the foreground.", "dim")
    for warning in invitation.warnings:
        screen.note(warning, "warning")
