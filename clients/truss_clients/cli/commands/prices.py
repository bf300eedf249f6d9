"""The prices that you give to models."""

from typing import Annotated

import typer

from truss_api.v1 import cost_pb2 as pb
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client

Model = Annotated[str, typer.Argument(metavar="MODEL", help="As `trussctl cost` names it.")]


async def list_prices(client: Client, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List the prices that you gave, in dollars for a million tokens.

    $ trussctl price list
    """
    prices = await client.rows(client.costs.ListPrices, pb.ListPricesRequest(), lambda page: page.prices)
    print_list(
        prices,
        {
            "MODEL": lambda price: price.model,
            "INPUT": lambda price: f"${price.input_usd:g}",
            "OUTPUT": lambda price: f"${price.output_usd:g}",
            "CACHED": lambda price: f"${price.cached_usd:g}" if price.HasField("cached_usd") else "as input",
            "CACHE WRITE": lambda price: (
                f"${price.cache_write_usd:g}" if price.HasField("cache_write_usd") else "as input"
            ),
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="No price was given. `trussctl price set` gives one.",
    )


async def set_price(
    client: Client,
    model: Model,
    input_usd: Annotated[float, typer.Option("--input", metavar="DOLLARS", help="For the prompt.")],
    output_usd: Annotated[float, typer.Option("--output", metavar="DOLLARS", help="For the reply.")],
    cached_usd: Annotated[
        float | None, typer.Option("--cached", metavar="DOLLARS", help="For cache reads. Default: as input.")
    ] = None,
    cache_write_usd: Annotated[
        float | None, typer.Option("--cache-write", metavar="DOLLARS", help="For cache writes. Default: as input.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Give a model a price, in dollars for a million tokens. It holds for all its calls that no harness priced.

    $ trussctl price set qwen3-coder --input 0.3 --output 1.2
    """
    price = pb.Price(
        model=model, input_usd=input_usd, output_usd=output_usd, cached_usd=cached_usd, cache_write_usd=cache_write_usd
    )
    response = await client.call(client.costs.SetPrice, pb.SetPriceRequest(price=price))
    if as_json:
        print_json(response.price)
    elif response.calls:
        screen.note(f"Calls on record that now have this price: {response.calls:,}.")
    else:
        screen.note("No call on record takes this price. `trussctl cost --by model` lists the models' names.")


async def remove_price(client: Client, model: Model) -> None:
    """Take back a model's price. Its calls go back to its list price, or to none.

    $ trussctl price remove qwen3-coder
    """
    await client.call(client.costs.RemovePrice, pb.RemovePriceRequest(model=model))
