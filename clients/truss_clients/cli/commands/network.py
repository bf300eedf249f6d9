"""network."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from truss_api.enums import word
from truss_api.v1 import network_pb2 as pb
from truss_api.v1.hub_pb2 import GetStatusRequest
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal_line

Listen = Annotated[
    list[str] | None,
    typer.Option(metavar="ADDRESS", help="Besides 127.0.0.1: an IP address of the hub's machine, `all` or `none`."),
]
Insecure = Annotated[bool | None, typer.Option("--insecure/--tls", help="Whether the network is encrypted already.")]
CertificateFile = Annotated[str | None, typer.Option(metavar="FILE", help="PEM. '' returns to the hub's own.")]
KeyFile = Annotated[str | None, typer.Option(metavar="FILE", help="That certificate's key.")]
PublicUrl = Annotated[str | None, typer.Option(metavar="URL", help="Where a reverse proxy offers the hub, or ''.")]
PreviewUrl = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Where it offers previews, as in https://*.preview.example.com, or ''."),
]
PreviewPorts = Annotated[
    str | None,
    typer.Option(metavar="FIRST-LAST", help="At an address, each preview gets one of these. '' is 14100-14999."),
]


async def show(client: Client, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List the hub's addresses, and which of them it answers at.

    $ trussctl network show
    """
    network = (await client.call(client.network.GetNetwork, pb.GetNetworkRequest())).network
    if as_json and not quiet:
        print_json(network)
        return
    columns: dict[str, Callable[[pb.Route], object]] = {
        "ADDRESS": lambda route: route.address,
        "KIND": lambda route: word(pb.RouteKind, route.kind),
        "INTERFACE": lambda route: route.interface,
        "WEB": lambda route: route.web_url if route.open else "not listening",
        "GRPC": lambda route: route.grpc_url if route.open else "",
        "PREVIEWS": lambda route: route.preview_url if route.open else "",
    }
    print_list(network.routes, columns, as_json=False, quiet=quiet, if_empty="")
    if quiet:
        return
    if network.settings.tailscale_url:
        screen.print(f"tailscale serve: {network.settings.tailscale_url}")
    if network.fingerprint:
        screen.print(f"Certificate SHA-256: {network.fingerprint}")
    if network.preview_problem:
        screen.note(network.preview_problem, "warning")


async def set_network(
    client: Client,
    listen: Listen = None,
    insecure: Insecure = None,
    tls_cert: CertificateFile = None,
    tls_key: KeyFile = None,
    public_url: PublicUrl = None,
    public_grpc_url: Annotated[str | None, typer.Option(metavar="URL", help="If the proxy has gRPC elsewhere.")] = None,
    tailscale_serve: Annotated[
        bool | None, typer.Option("--tailscale-serve/--no-tailscale-serve", help="Offer the web UI to your tailnet.")
    ] = None,
    preview_url: PreviewUrl = None,
    preview_ports: PreviewPorts = None,
) -> None:
    """Let other machines reach the hub. It needs no restart, and is kept.

    $ trussctl network set --listen all
    $ trussctl network set --public-url https://truss.example.com
    """
    request = network_change(listen, insecure, tls_cert, tls_key, public_url)
    request.MergeFrom(pb.UpdateNetworkRequest(public_grpc_url=public_grpc_url, tailscale_serve=tailscale_serve))
    request.MergeFrom(pb.UpdateNetworkRequest(preview_url=preview_url, preview_ports=preview_ports))
    network = (await client.call(client.network.UpdateNetwork, request)).network
    if not report_routes(network):
        screen.note("The hub answers on this machine only.")
    problems = (await client.call(client.hub.GetStatus, GetStatusRequest())).problems
    for problem in problems:
        screen.note(literal_line(problem), "bad")


def network_change(
    listen: list[str] | None, insecure: bool | None, certificate: str | None, key: str | None, public_url: str | None
) -> pb.UpdateNetworkRequest:
    request = pb.UpdateNetworkRequest(insecure=insecure, public_url=public_url)
    if listen:
        addresses = [each for given in listen for each in given.split(",") if each.lower() != "none"]
        request.listen.CopyFrom(pb.UpdateNetworkRequest.Addresses(values=addresses))
    if certificate is not None or key is not None:
        request.certificate_file, request.key_file = (str(Path(f).absolute()) if f else "" for f in (certificate, key))
    return request


def report_routes(network: pb.Network) -> bool:
    """False if there are none but loopback."""
    urls = [route.web_url for route in network.routes if route.open and route.kind != pb.ROUTE_KIND_LOOPBACK]
    if urls := list(filter(None, [network.settings.tailscale_url, *urls])):
        screen.note(f"Other machines reach it at {', '.join(urls)}")
    if network.settings.insecure and network.settings.listen:
        screen.note("TLS is off, which is safe only on a network that is encrypted already.", "warning")
    if network.preview_problem:
        screen.note(network.preview_problem, "warning")
    return bool(urls)
