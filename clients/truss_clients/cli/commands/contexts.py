"""login and context."""

import json
import socket
import sys
from typing import Annotated
from urllib.parse import parse_qsl

import typer

from truss_api.channel import Target, given_certificate
from truss_api.errors import Reason, TrussError
from truss_api.home import Home
from truss_api.joining import pinned
from truss_api.v1.hub_pb2 import GetStatusRequest
from truss_api.v1.token_pb2 import ExchangeLoginCodeRequest, RevokeTokenRequest
from truss_clients.cli.report import AsJson, Quiet
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.contexts import LOCAL, Contexts
from truss_clients.endpoint import Endpoint
from truss_clients.literal import literal_line

Name = Annotated[str, typer.Argument(metavar="CONTEXT")]
_SIGN_OUT_SECONDS = 5


async def login(
    link: Annotated[str, typer.Argument(metavar="LINK", help="From `trussctl login-url --remote`; `-` reads stdin.")],
    name: Annotated[str, typer.Option(metavar="CONTEXT", help="Default: the hub's address.")] = "",
    grpc: Annotated[str, typer.Option(metavar="HOST:PORT", help="In place of the link's, as through a tunnel.")] = "",
) -> None:
    """Sign in to another machine's hub, and send further commands there.

    $ trussctl login "$(ssh desk trussctl login-url --remote)" --name desk
    """
    facts = dict(parse_qsl((sys.stdin.read() if link == "-" else link).strip().partition("#")[2]))
    try:
        code, address, fingerprint = facts["code"], grpc or facts["grpc"], bytes.fromhex(facts.get("sha256", ""))
    except (KeyError, ValueError):
        why = "That is not a whole link from `trussctl login-url --remote`. Put it in quotes."
        raise TrussError(Reason.BAD_LOGIN_CODE, why) from None
    contexts, given = Contexts(Home.locate()), Target.parse(address, given_certificate())
    saved = contexts.saved(name := name or given.host.replace(":", "-").strip("-"))
    with pinned(given, fingerprint if given.tls else b"") as target:
        async with Client(Endpoint(target, "none"), patient=False) as client:
            request = ExchangeLoginCodeRequest(code=code, device_name=f"trussctl on {socket.gethostname()}")
            saved.save(target, (await client.call(client.tokens.ExchangeLoginCode, request)).secret)
    contexts.use(name)
    screen.print(name)
    screen.note(f"Commands now go to {given}. `trussctl context use local` returns to this machine.", "good")


async def list_contexts(as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List the hubs that you are signed in to. A star marks the one in use.

    $ trussctl context list
    """
    home = Home.locate()
    contexts = Contexts(home)
    hubs = {LOCAL: home.grpc_address.read() or ""} | {n: str(contexts.saved(n).target()) for n in contexts.names()}
    for name, hub in hubs.items():
        current = name == contexts.current
        line = f"{'*' if current else ' '} {name:<{max(map(len, hubs))}}  {hub}".rstrip()
        screen.print(name if quiet else json.dumps({"name": name, "hub": hub, "current": current}) if as_json else line)


async def use(name: Name) -> None:
    """Send further commands to a context's hub, or with `local` to this machine's. TRUSS_CONTEXT does so for one.

    $ trussctl context use desk
    """
    Contexts(Home.locate()).use(name)


async def remove(name: Name) -> None:
    """Sign out of a hub, and forget it.

    $ trussctl context remove desk
    """
    contexts = Contexts(Home.locate())
    endpoint = Endpoint(*contexts.open(name))
    try:
        async with Client(endpoint, patient=False) as client:
            caller = (await client.call(client.hub.GetStatus, GetStatusRequest(), _SIGN_OUT_SECONDS)).caller
            await client.call(client.tokens.RevokeToken, RevokeTokenRequest(token_id=caller.id))
    except TrussError as error:
        if error.reason is not Reason.BAD_TOKEN:
            screen.note(
                f"Its token was not revoked; see `trussctl token list` there. {literal_line(error.message)}", "warning"
            )
    contexts.remove(name)
