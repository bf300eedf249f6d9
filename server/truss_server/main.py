"""`truss-hub`: runs the hub in the foreground."""

import argparse
import asyncio
import os
import signal
import sys
from pathlib import Path

from truss_api import __version__
from truss_api.errors import Reason, TrussError
from truss_api.home import DEFAULT_GRPC_PORT, DEFAULT_WEB_PORT, Home, LineFile
from truss_api.logs import start_logging
from truss_api.v1.network_pb2 import UpdateNetworkRequest
from truss_server.app.startup import running_hub


def main() -> None:
    arguments = _parser().parse_args()
    os.umask(0o077)
    home = Home.locate()
    try:
        home.create()
        if hub := home.joined_hub.target():
            why = f"{home.root} is the home of a node of {hub}. Set TRUSS_HOME to another folder for a hub."
            raise TrussError(Reason.ALREADY_RUNNING, why)
        with home.hub_lock.hold():
            start_logging(home, "hub", quiet=arguments.quiet)
            web_port = _choose(arguments.port, home.web_url, DEFAULT_WEB_PORT)
            grpc_port = _choose(arguments.grpc_port, home.grpc_address, DEFAULT_GRPC_PORT)
            asyncio.run(_serve(home, web_port, grpc_port, _network(arguments)))
    except TrussError as error:
        sys.exit(error.message)
    except OSError as error:
        sys.exit(f"The hub cannot use {error.filename or home.root}: {error.strerror}.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Runs the Truss hub. `trussctl up` does this for you.")
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("--port", type=port, help=f"for the web; default: the last used, or {DEFAULT_WEB_PORT}")
    parser.add_argument("--grpc-port", type=port, help=f"default: the last used, or {DEFAULT_GRPC_PORT}")
    parser.add_argument("--quiet", action="store_true", help="log to logs/hub.log only")
    network = parser.add_argument_group("as for `trussctl network set`, and kept")
    network.add_argument("--listen", action="append", metavar="ADDRESS", help="an IP address, or `all`")
    network.add_argument("--insecure", action=argparse.BooleanOptionalAction, help="the network is encrypted already")
    network.add_argument("--tls-cert", type=Path, metavar="FILE")
    network.add_argument("--tls-key", type=Path, metavar="FILE")
    network.add_argument("--public-url", metavar="URL", help="that of a reverse proxy")
    network.add_argument("--preview-url", metavar="URL", help="that proxy's wildcard for previews")
    network.add_argument("--preview-ports", metavar="FIRST-LAST", help="for previews, at those addresses")
    return parser


def port(text: str) -> int:
    if not 0 <= int(text) <= 65535:
        raise ValueError(text)
    return int(text)


def _network(arguments: argparse.Namespace) -> UpdateNetworkRequest:
    return UpdateNetworkRequest(
        listen=arguments.listen and UpdateNetworkRequest.Addresses(values=arguments.listen),
        insecure=arguments.insecure,
        certificate_file=arguments.tls_cert and str(arguments.tls_cert.absolute()),
        key_file=arguments.tls_key and str(arguments.tls_key.absolute()),
        public_url=arguments.public_url,
        preview_url=arguments.preview_url,
        preview_ports=arguments.preview_ports,
    )


def _choose(given: int | None, last_used: LineFile, default: int) -> int:
    if given is not None:
        return given
    last = (last_used.read() or "").rpartition(":")[2]
    return int(last) if last.isdecimal() else default


async def _serve(home: Home, web_port: int, grpc_port: int, network: UpdateNetworkRequest) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    more_hosts = os.environ.get("TRUSS_ALLOWED_HOSTS", "").replace(",", " ").split()
    async with running_hub(home, web_port, grpc_port, more_hosts, network=network):
        await stop.wait()


if __name__ == "__main__":
    main()
