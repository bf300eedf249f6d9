"""forge."""

from typing import Annotated, Literal

import typer

from truss_api.enums import value_of, word
from truss_api.v1 import forge_pb2 as pb
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client

ForgeUrl = Annotated[str, typer.Argument(metavar="URL", help="The top of its web pages.")]


async def add(
    client: Client,
    url: ForgeUrl,
    kind: Annotated[Literal["github", "gitlab", "gitea"] | None, typer.Option(help="Forgejo is `gitea`.")] = None,
    token_env: Annotated[
        str, typer.Option(metavar="NAME", help="The variable that holds the token, where each node starts.")
    ] = "",
    as_json: AsJson = False,
) -> None:
    """Name a self-hosted forge, or change where a forge's login comes from.

    With no variable, the login is that of `gh`, `glab` or git's credential helper.

    $ trussctl forge add https://git.example.com --kind gitea --token-env GITEA_TOKEN
    """
    given = pb.Forge(url=url, kind=value_of(pb.ForgeKind, kind), token_env=token_env)
    forge = (await client.call(client.forges.AddForge, pb.AddForgeRequest(forge=given))).forge
    print_json(forge) if as_json else screen.print(forge.url)
    if forge.url.startswith("http://") and forge.name not in ("localhost", "127.0.0.1", "::1"):
        screen.note("Over http, its token crosses the network in the clear. Use https if it has that.", "warning")


async def list_forges(client: Client, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List the forges that Truss knows. `trussctl doctor` says who you are on them.

    $ trussctl forge list
    """
    print_list(
        await client.rows(client.forges.ListForges, pb.ListForgesRequest(), lambda page: page.forges),
        {
            "URL": lambda forge: forge.url,
            "KIND": lambda forge: word(pb.ForgeKind, forge.kind),
            "LOGIN": lambda forge: f"${forge.token_env}" if forge.token_env else "the host's own",
            "FROM": lambda forge: "built in" if forge.built_in else "added",
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="There are no forges.",
    )


async def remove(client: Client, url: ForgeUrl) -> None:
    """Forget a forge that was added. A built-in one goes back to how it came.

    $ trussctl forge remove https://git.example.com
    """
    await client.call(client.forges.RemoveForge, pb.RemoveForgeRequest(url=url))
