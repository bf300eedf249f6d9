"""Sign-in links and tokens."""

import sys
from typing import Annotated, Literal

import typer

from truss_api.enums import word
from truss_api.v1 import token_pb2
from truss_api.v1.token_pb2 import Role
from truss_clients.cli.options import HubAddress
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.lines import when

RoleName = Annotated[
    Literal["operator", "viewer"], typer.Option("--role", help="An operator may do everything; a viewer only reads.")
]


async def login_url(
    client: Client,
    role: RoleName = "operator",
    remote: Annotated[
        bool, typer.Option("--remote", help="For another machine's browser or `trussctl login`.")
    ] = False,
    qr: Annotated[bool, typer.Option("--qr", help="For a phone: draw a remote link as a QR code too.")] = False,
    address: HubAddress = "",
    as_json: AsJson = False,
) -> None:
    """Print a fresh one-time sign-in link, good for 10 minutes.

    $ trussctl login-url --qr
    """
    request = token_pb2.CreateLoginCodeRequest(role=Role.Value(f"ROLE_{role.upper()}"), address=address)
    request.remote = remote or qr or bool(client.endpoint.context)
    response = await client.call(client.tokens.CreateLoginCode, request)
    if as_json:
        print_json(response)
        return
    if qr:
        import segno

        segno.make_qr(response.url, error="L").terminal(sys.stderr, compact=True)
    screen.print(response.url)
    for warning in response.warnings:
        screen.note(warning, "warning")


async def list_tokens(client: Client, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List the tokens, those of signed-in browsers included.

    $ trussctl token list
    """
    print_list(
        await client.rows(client.tokens.ListTokens, token_pb2.ListTokensRequest(), lambda page: page.tokens),
        {
            "ID": lambda token: token.id,
            "ROLE": lambda token: word(Role, token.role),
            "CREATED": lambda token: when(token.create_time),
            "USED": lambda token: when(token.use_time),
            "NAME": lambda token: token.name,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="There are no tokens.",
    )


async def create(
    client: Client,
    name: Annotated[str, typer.Argument(metavar="NAME", help="Whose it is. Answers to approvals name it.")],
    role: RoleName = "operator",
    as_json: AsJson = False,
) -> None:
    """Make a token for TRUSS_TOKEN.

    Its id goes to stdout and its secret, shown this once, to stderr. With --json both go to stdout.

    $ trussctl token create dashboard --role viewer --json | jq -r .secret
    """
    request = token_pb2.CreateTokenRequest(name=name, role=Role.Value(f"ROLE_{role.upper()}"))
    response = await client.call(client.tokens.CreateToken, request)
    if as_json:
        print_json(response)
    else:
        screen.print(response.token.id)
        screen.note(f"Its secret is shown only now: TRUSS_TOKEN={response.secret}")


async def rename(
    client: Client,
    token_id: Annotated[str, typer.Argument(metavar="TOKEN")],
    name: Annotated[str, typer.Argument(metavar="NAME")],
) -> None:
    """Rename a token, or a signed-in browser.

    $ trussctl token rename e07a "Work phone"
    """
    await client.call(client.tokens.RenameToken, token_pb2.RenameTokenRequest(token_id=token_id, name=name))


async def revoke(client: Client, token_ids: Annotated[list[str], typer.Argument(metavar="TOKEN...")]) -> None:
    """Revoke a token at once, or sign a browser out.

    $ trussctl token revoke e07a
    """
    for token_id in token_ids:
        await client.call(client.tokens.RevokeToken, token_pb2.RevokeTokenRequest(token_id=token_id))
