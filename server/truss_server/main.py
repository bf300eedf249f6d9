"""`truss-hub`: runs the hub in the foreground."""

import argparse
import asyncio
import logging
import os
import signal
import sys

from truss_api import __version__
from truss_api.errors import TrussError
from truss_api.home import DEFAULT_GRPC_PORT, DEFAULT_WEB_PORT, Home, LineFile
from truss_server.startup import running_hub


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs the Truss hub. `trussctl up` does this for you.")
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("--port", type=port, help=f"for the web; default: the last used, or {DEFAULT_WEB_PORT}")
    parser.add_argument("--grpc-port", type=port, help=f"default: the last used, or {DEFAULT_GRPC_PORT}")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    os.umask(0o077)
    home = Home.locate()
    try:
        home.create()
        with home.hub_lock.hold():
            web_port = _choose(arguments.port, home.web_url, DEFAULT_WEB_PORT)
            grpc_port = _choose(arguments.grpc_port, home.grpc_address, DEFAULT_GRPC_PORT)
            asyncio.run(_serve(home, web_port, grpc_port))
    except TrussError as error:
        sys.exit(error.message)
    except OSError as error:
        sys.exit(f"The hub cannot use {error.filename or home.root}: {error.strerror}.")


def port(text: str) -> int:
    if not 0 <= int(text) <= 65535:
        raise ValueError(text)
    return int(text)


def _choose(given: int | None, last_used: LineFile, default: int) -> int:
    if given is not None:
        return given
    last = (last_used.read() or "").rpartition(":")[2]
    return int(last) if last.isdecimal() else default


async def _serve(home: Home, web_port: int, grpc_port: int) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    more_hosts = os.environ.get("TRUSS_ALLOWED_HOSTS", "").replace(",", " ").split()
    async with running_hub(home, web_port, grpc_port, more_hosts):
        await stop.wait()


if __name__ == "__main__":
    main()
