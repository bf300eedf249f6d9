"""`truss-node`: runs this host's harnesses for its hub."""

import argparse
import asyncio
import sys

from truss_api import __version__
from truss_api.errors import TrussError
from truss_api.home import Home
from truss_api.logs import start_logging


def main() -> None:
    arguments, home = _parser().parse_args(), Home.locate()
    try:
        home.create()
        match arguments.command:
            case "join" if arguments.once:
                from truss_agent.features.host.joining import join
                from truss_agent.features.host.one_lease import temporary_home

                with temporary_home(home) as temporary:
                    _say(join(temporary, sys.stdin.read() if arguments.code == "-" else arguments.code))
                    _run(temporary, quiet=arguments.quiet, once=True)
            case "join":
                from truss_agent.features.host.joining import join

                _say(join(home, sys.stdin.read() if arguments.code == "-" else arguments.code))
                if arguments.no_run:
                    return
                if pid := home.node_lock.holder():
                    _say(f"The node that runs here (pid {pid}) takes that up by itself.")
                    return
                _run(home, quiet=arguments.quiet)
            case "start":
                from truss_agent.features.host.running import start

                _say(*asyncio.run(start(home, as_service=not arguments.no_service, restart=arguments.restart)))
            case "leave":
                from truss_agent.features.host.running import leave

                asyncio.run(leave(home))
                _say("The node has stopped, and forgotten its hub. There, run `trussctl host remove NAME`.")
            case _:
                _run(home, quiet=arguments.quiet)
    except TrussError as error:
        sys.exit(error.message)
    except OSError as error:
        sys.exit(f"The node cannot use {error.filename or home.node}: {error.strerror}.")
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description="Runs this machine's harnesses for a hub: the one in TRUSS_HOME, or the one that it has joined."
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("--quiet", action="store_true", help="log to logs/node.log only")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    join = commands.add_parser("join", help="enrol with a hub, and run in the foreground")
    join.add_argument("code", metavar="CODE", help="from `trussctl host add NAME`; `-` reads it from stdin")
    join.add_argument("--no-run", action="store_true", help="only enrol")
    join.add_argument("--once", action="store_true", help="for a pool: work one lease in a new home, and exit")
    start = commands.add_parser("start", help="run in the background, as a systemd user unit or a launchd agent")
    start.add_argument("--no-service", action="store_true", help="install no service")
    start.add_argument("--restart", action="store_true", help="even if it runs; its turns are interrupted")
    commands.add_parser("leave", help="stop, remove the service and forget the hub; worktrees stay")
    return parser


def _run(home: Home, *, quiet: bool, once: bool = False) -> None:
    from truss_agent.app.node import serve

    with home.node_lock.hold():
        start_logging(home, "node", quiet=quiet)
        asyncio.run(serve(home, once=once))


def _say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)


if __name__ == "__main__":
    main()
