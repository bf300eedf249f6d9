"""`make dev`: Truss on a home of its own, restarted when its Python changes, behind Vite's hot-reloading server."""

import argparse
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import watchfiles

from truss_api.home import Home

ROOT = Path(__file__).resolve().parent.parent
HOME = Home(ROOT / ".cache" / "dev")
HUB_SOURCE = ROOT / "server"
SOURCES = (HUB_SOURCE, ROOT / "agent", ROOT / "proto")
# Without the identity that an agent inherits when it works on Truss from inside Truss.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in ("TRUSS_HUB", "TRUSS_TOKEN")}
ENVIRONMENT["TRUSS_HOME"] = str(HOME.root)


def trussctl(*arguments: str) -> str | None:
    """Its output; or None if it failed, and has said why."""
    command = [str(Path(sys.executable).with_name("trussctl")), *arguments]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, start_new_session=True)
    if done.returncode:
        print(done.stderr, end="", file=sys.stderr)
        return None
    return done.stdout


def start() -> bool:
    ports = () if HOME.grpc_address.read() else ("--port", "0", "--grpc-port", "0")
    return trussctl("up", "--detach", "--no-open", *ports) is not None


def reload(changed: Iterable[Path]) -> None:
    """Leaves the node, and so its agents, running if only the hub has changed."""
    hub_only = all(path.is_relative_to(HUB_SOURCE) for path in changed)
    if trussctl("restart" if hub_only else "down") is not None and start():
        print("Restarted the hub." if hub_only else "Restarted the hub and the node.", flush=True)


def serve(port: int) -> None:
    if not start() or not (login := trussctl("login-url", "--json")):
        sys.exit(1)
    vite = subprocess.Popen(
        ["npm", "--prefix", "web", "run", "dev", "--", f"--port={port}", "--strictPort", "--clearScreen=false"],
        cwd=ROOT,
        env=ENVIRONMENT | {"TRUSS_WEB_URL": HOME.web_url.read() or ""},
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        print(f"Sign in at http://localhost:{port}/#code={json.loads(login)['code']}")
        print(f"For trussctl, set TRUSS_HOME={HOME.root}. The logs are there too.", flush=True)
        sources = watchfiles.PythonFilter(extra_extensions=(".sql", ".toml", ".ts"))
        for changes in watchfiles.watch(*SOURCES, watch_filter=sources, rust_timeout=1000, yield_on_timeout=True):
            if vite.poll() is not None:
                sys.exit("Vite has stopped. If its port is taken, choose another with --port.")
            if changes:
                reload(Path(path) for _, path in changes)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(vite.pid, signal.SIGTERM)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=5173, help="Vite's port")
    port = parser.parse_args().port
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            serve(port)
    finally:
        trussctl("down")


if __name__ == "__main__":
    main()
