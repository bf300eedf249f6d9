"""pool."""

from pathlib import Path
from typing import Annotated

import typer

from truss_api.v1 import pool_pb2 as pb
from truss_clients.cli.commands.hosts import MaxCards
from truss_clients.cli.options import HubAddress, parse_duration
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.queries import present_hosts


async def add(
    client: Client,
    name: Annotated[str, typer.Argument(metavar="NAME")],
    nomad: Annotated[str, typer.Option(metavar="URL", help="Nomad's API, as the hub reaches it.")],
    job: Annotated[str, typer.Option(metavar="NAME", help="The parameterized job.")] = "truss-runner",
    namespace: Annotated[str, typer.Option(metavar="NAME")] = "",
    token_env: Annotated[str, typer.Option(metavar="NAME", help="The hub's variable that holds an ACL token.")] = "",
    ca_file: Annotated[Path | None, typer.Option(metavar="FILE", help="The authority of Nomad's certificate.")] = None,
    address: HubAddress = "",
    max_cards: MaxCards = None,
    start_within: Annotated[str, typer.Option(metavar="TIME", help="Or else the card is blocked.")] = "10m",
    as_json: AsJson = False,
) -> None:
    """Add a pool, in place of any of that name.

    $ trussctl pool add rack --nomad http://127.0.0.1:4646 --max-cards 10
    """
    scheduler = pb.NomadPool(address=nomad, job=job, namespace=namespace, token_env=token_env)
    scheduler.ca_file = str(ca_file.absolute()) if ca_file else ""
    pool = pb.Pool(name=name, nomad=scheduler, hub_address=address, max_cards=max_cards or 0)
    pool.start_seconds = min(int(parse_duration(start_within, "--start-within").total_seconds()), 2**31)
    added = await client.call(client.pools.AddPool, pb.AddPoolRequest(pool=pool))
    print_json(added.pool) if as_json else screen.print(added.pool.id)
    for warning in added.warnings:
        screen.note(warning, "warning")


async def list_pools(client: Client, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List the pools, and how many runners each has now.

    $ trussctl pool list
    """
    hosts = await present_hosts(client)
    print_list(
        await client.rows(client.pools.ListPools, pb.ListPoolsRequest(), lambda page: page.pools),
        {
            "ID": lambda pool: pool.id,
            "NAME": lambda pool: pool.name,
            "RUNNERS": lambda pool: sum(host.pool_id == pool.id for host in hosts),
            "CAP": lambda pool: pool.max_cards or "-",
            "JOB": lambda pool: f"{pool.nomad.job} at {pool.nomad.address}",
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="There are no pools. `trussctl pool add` makes one.",
    )


async def remove(client: Client, pool: Annotated[str, typer.Argument(metavar="POOL")]) -> None:
    """Remove a pool that is not in use.

    $ trussctl pool remove rack
    """
    await client.call(client.pools.RemovePool, pb.RemovePoolRequest(pool_id=pool))
