"""up, down, restart, status and service."""

import asyncio
import os
import signal
import subprocess
import sys
from typing import Annotated

import typer

from truss_api import inherited_environment
from truss_api.enums import word
from truss_api.errors import TrussError
from truss_api.home import Home
from truss_api.user_service import user_service
from truss_api.v1.hub_pb2 import GetStatusRequest, GetStatusResponse
from truss_api.v1.network_pb2 import GetNetworkRequest, UpdateNetworkRequest
from truss_api.v1.token_pb2 import CreateLoginCodeRequest, Role
from truss_clients.cli.commands.network import (
    CertificateFile,
    Insecure,
    KeyFile,
    Listen,
    PreviewPorts,
    PreviewUrl,
    PublicUrl,
    network_change,
    report_routes,
)
from truss_clients.cli.daemons import Daemons, find_script, read_status
from truss_clients.cli.demo import start_demo
from truss_clients.cli.report import AsJson, print_fields, print_json
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.contexts import LOCAL, Contexts
from truss_clients.endpoint import Endpoint
from truss_clients.lines import when
from truss_clients.literal import literal, literal_line

SUPERVISE_SECONDS = 0.5
RETRY_START_SECONDS = 5
_PORT_HELP = "0 picks a free one. Default: the last used, at first"


async def up(
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Return once both are ready.")] = False,
    no_open: Annotated[bool, typer.Option("--no-open", help="Do not open a browser.")] = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help=f"The web port; {_PORT_HELP} 4040.")
    ] = None,
    grpc_port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help=f"The gRPC port; {_PORT_HELP} 4041.")
    ] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Try Truss on a scratch project with a scripted model, apart from your data.")
    ] = False,
    listen: Listen = None,
    insecure: Insecure = None,
    tls_cert: CertificateFile = None,
    tls_key: KeyFile = None,
    public_url: PublicUrl = None,
    preview_url: PreviewUrl = None,
    preview_ports: PreviewPorts = None,
) -> None:
    """Start the hub and this machine's node, and open the browser.

    Whichever is running already is left alone. In the foreground it brings back one that crashes, and Ctrl-C stops
    both.

    $ trussctl up --detach --port 8080
    """
    if demo:
        os.environ["TRUSS_HOME"] = str(Home.locate().demo.root)
        port, grpc_port = port or 0, grpc_port or 0  # the usual ones stay free for the user's own hub
    daemons, network = Daemons(), network_change(listen, insecure, tls_cert, tls_key, public_url)
    network.MergeFrom(UpdateNetworkRequest(preview_url=preview_url, preview_ports=preview_ports))
    if detach:
        await _start(daemons, port, grpc_port, network, open_browser=not no_open, demo=demo)
        return
    task = asyncio.current_task()
    assert task
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, lambda: task.cancelling() or task.cancel())
    try:
        last_shutdown = await _start(daemons, port, grpc_port, network, open_browser=not no_open, demo=demo)
        screen.note(f"Ctrl-C stops it. Logs are in {literal_line(str(daemons.home.logs))}.", "dim")
        await _supervise(daemons, last_shutdown)
        screen.note("Truss was stopped by `trussctl down`.")
    except asyncio.CancelledError:
        await _shut_down(daemons)
        screen.note("Truss has stopped.")


async def _start(
    daemons: Daemons,
    port: int | None,
    grpc_port: int | None,
    network: UpdateNetworkRequest,
    *,
    open_browser: bool,
    demo: bool,
) -> int | None:
    """Returns `daemons.last_shutdown` as it was while they were known to run."""
    ports = {"--port": port, "--grpc-port": grpc_port}
    async with daemons.exclusively():
        await daemons.start_hub([f"{option}={value}" for option, value in ports.items() if value is not None])
        running = await daemons.start_node()
        last_shutdown = daemons.last_shutdown
        async with Client(Endpoint.local()) as client:
            screen.note(f"Truss is running at {running.web_url}", "good")
            if network.ListFields():
                await client.call(client.network.UpdateNetwork, network)
                running = await client.call(client.hub.GetStatus, GetStatusRequest())
            report_routes((await client.call(client.network.GetNetwork, GetNetworkRequest())).network)
            _report_problems(running)
            if (context := Contexts(daemons.home).current) != LOCAL:
                screen.note(
                    f"Other commands go to the context {context}, until `trussctl context use local`.", "warning"
                )
            for asked, address in ((port, running.web_url), (grpc_port, running.grpc_address)):
                if asked and not address.rstrip("/").endswith(f":{asked}"):
                    screen.note(
                        f"It was running already, so port {asked} is not used. `trussctl down` first.", "warning"
                    )
            page = await start_demo(client, daemons.home) if demo else ""
            try:
                link = (await client.call(client.tokens.CreateLoginCode, CreateLoginCodeRequest())).url
                link = link.replace("#", f"{page}#", 1)
            except TrussError as error:
                screen.note(f"There is no sign-in link: {literal(error.message)}", "warning")
                return last_shutdown
    screen.note(f"Sign in with this one-time link: {link}")
    if open_browser:
        _open_in_browser(link)
    return last_shutdown


def _open_in_browser(url: str) -> None:
    """In a process of its own, which may block. Without TERM it does not try the browsers that need a terminal."""
    environment = {name: value for name, value in inherited_environment().items() if name != "TERM"}
    command = [sys.executable, "-I", "-m", "webbrowser", "-t", url]
    nothing = subprocess.DEVNULL
    subprocess.Popen(command, env=environment, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True)


async def _supervise(daemons: Daemons, last_shutdown: int | None) -> None:
    """Brings back whichever has died, until `down` is run. A `restart` holds the lock until its hub is back."""
    last_failure = ""
    while daemons.last_shutdown == last_shutdown:
        await asyncio.sleep(RETRY_START_SECONDS if last_failure else SUPERVISE_SECONDS)
        if not daemons.missing or daemons.last_shutdown is None:
            continue
        async with daemons.exclusively():
            if daemons.last_shutdown == last_shutdown and (missing := daemons.missing):
                try:
                    await daemons.start_hub()
                    await daemons.start_node()
                    screen.note(f"The {' and the '.join(missing)} had stopped, and Truss is running again.", "warning")
                    last_failure = ""
                except TrussError as error:
                    if error.message != last_failure:
                        screen.note(f"{literal(error.message)} Trying again every {RETRY_START_SECONDS} s.", "bad")
                    last_failure = error.message


async def down() -> None:
    """Stop the hub, this machine's node and its agents, and the demo.

    $ trussctl down
    """
    daemons = Daemons()
    was_running = await _shut_down(daemons)
    if daemons.home.demo.is_running:
        was_running |= await _shut_down(Daemons(daemons.home.demo))
    screen.note("Truss has stopped." if was_running else "Truss was not running.")


async def _shut_down(daemons: Daemons) -> bool:
    async with daemons.exclusively():
        was_running = daemons.home.is_running
        await daemons.shut_down()
    return was_running


async def restart() -> None:
    """Restart the hub alone; agents go on working.

    $ trussctl restart
    """
    daemons = Daemons()
    async with daemons.exclusively():
        await daemons.stop_hub()
        running = await daemons.start_hub()
        if "node" in daemons.missing:
            screen.note("The node is not running. Start it with `trussctl up`.", "warning")
        else:
            await daemons.start_node()
    screen.note(f"The hub has restarted at {running.web_url}")


async def status(as_json: AsJson = False) -> None:
    """Say whether Truss is running, and where.

    The exit status is 1 if the hub does not answer.

    $ trussctl status --json
    """
    running = await read_status(endpoint := Endpoint.from_environment())
    if as_json:
        print_json(running)
        return
    print_fields(
        {
            "context": endpoint.context and f"{endpoint.context} ({endpoint.target})",
            "hub": f"pid {running.hub_pid}, version {running.version}, started {when(running.start_time)}",
            "node": f"pid {running.node_pid}" if running.node_pid else "offline; `trussctl up` starts it",
            "web": running.web_url,
            "gRPC": running.grpc_address,
            "you": f"{running.caller.name} ({word(Role, running.caller.role)})",
        }
    )
    _report_problems(running)


async def install() -> None:
    """Run the hub and this machine's node as systemd user units or launchd agents.

    Both are restarted, which interrupts running turns. `up`, `down` and `restart` go on working.

    $ trussctl service install
    """
    daemons = Daemons()
    services = {program: user_service(daemons.home, program) for program in ("hub", "node")}
    services["hub"].require_manager()
    async with daemons.exclusively():
        await daemons.shut_down()
        advice = {service.install(find_script(f"truss-{program}")) for program, service in services.items()}
        await daemons.start_hub()
        running = await daemons.start_node()
    screen.note(f"Truss is running at {running.web_url} as {' and '.join(s.name for s in services.values())}.", "good")
    for sentence in filter(None, advice):
        screen.note(sentence, "warning")


async def uninstall() -> None:
    """Stop the hub and the node, and remove their services. Your data stays.

    $ trussctl service uninstall
    """
    daemons = Daemons()
    async with daemons.exclusively():
        removed = [user_service(daemons.home, program).remove() for program in ("node", "hub")]
    screen.note("Truss has stopped, and its services are removed." if any(removed) else "No service was installed.")


def _report_problems(running: GetStatusResponse) -> None:
    for problem in running.problems:
        screen.note(f"The hub reports: {literal_line(problem)}", "bad")
