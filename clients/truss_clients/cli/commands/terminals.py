"""terminal."""

from typing import Annotated

import typer

from truss_api.terminal_text import plain_lines
from truss_api.v1 import terminal_pb2 as pb
from truss_api.v1.terminal_pb2 import Terminal
from truss_api.v1.watch_pb2 import TOPIC_TERMINALS
from truss_clients.cli import raw
from truss_clients.cli.options import HostName
from truss_clients.cli.report import AsJson, Quiet, print_list
from truss_clients.cli.screen import screen
from truss_clients.cli.work import following
from truss_clients.client import Client
from truss_clients.lines import when
from truss_clients.literal import literal
from truss_clients.queries import by_prefix, folder_on_host, hosts_by_id
from truss_clients.watch import current_rows

Folder = Annotated[str, typer.Option("--folder", "-C", metavar="DIR", help="On that host. Default: its home folder.")]
InWorktree = Annotated[str, typer.Option("--worktree", "-w", metavar="WORK", help="In its folder, on its host.")]


async def list_terminals(client: Client, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List the terminals on every host.

    $ trussctl terminal list
    """
    hosts = await hosts_by_id(client)
    print_list(
        await _all(client),
        {
            "ID": lambda each: each.id,
            "HOST": lambda each: hosts[each.host_id].name,
            "STATE": lambda each: f"exit {each.exit_code}" if each.HasField("exit_code") else "running",
            "STARTED": lambda each: when(each.create_time),
            "PROGRAM": lambda each: each.title,
            "FOLDER": lambda each: each.folder,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="There are no terminals. `trussctl terminal attach` opens one.",
    )


async def open_terminal(
    client: Client,
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="Default: a shell.")] = None,
    host: HostName = "",
    folder: Folder = "",
    work_id: InWorktree = "",
) -> None:
    """Open a terminal and print its id.

    $ trussctl terminal open --host rack1 -- make watch
    """
    screen.print((await _open(client, host, folder, work_id, command)).id)


async def attach(
    client: Client,
    terminal_id: Annotated[str, typer.Argument(metavar="[TERMINAL]", help="Without it, a new shell opens.")] = "",
    host: HostName = "",
    folder: Folder = "",
    work_id: InWorktree = "",
) -> None:
    """Use a terminal on any host. Ctrl-] detaches and leaves it running; else it exits as its program does.

    $ trussctl terminal attach --host rack1
    """
    raw.require_terminal()
    terminal = await (_find(client, terminal_id) if terminal_id else _open(client, host, folder, work_id, None))
    screen.note(f"Terminal {terminal.id}. Ctrl-] detaches.", "dim")
    if not await raw.attach(client, terminal):
        screen.note(f"\nDetached. `trussctl terminal attach {terminal.id}` returns to it.")
        return
    request = pb.ListTerminalsRequest(host_id=terminal.host_id)
    listed = await client.rows(client.terminals.ListTerminals, request, lambda page: page.terminals)
    status = next((each.exit_code for each in listed if each.id == terminal.id), 0)
    if not terminal_id:
        await _close(client, terminal)
    raise typer.Exit(status if status >= 0 else 128 - status)


async def log(
    client: Client,
    terminal_id: Annotated[str, typer.Argument(metavar="TERMINAL")],
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing until its program ends.")] = False,
) -> None:
    """Print what a terminal has kept of its output, as plain lines.

    $ trussctl terminal log 5be1 --follow
    """
    terminal = await _find(client, terminal_id)
    await print_output(client, terminal.host_id, terminal.id, follow=follow)


async def print_output(client: Client, host_id: str, terminal_id: str, *, follow: bool) -> None:
    request = pb.ReadTerminalRequest(host_id=host_id, terminal_id=terminal_id, until_now=not follow)
    unfinished = bytearray()

    async def read() -> None:
        async for response in client.terminals.ReadTerminal(request, metadata=client.metadata):
            output = response.output
            if output.reset and output.offset:
                screen.note("Its earlier output is no longer kept.", "dim")
            request.offset = output.offset + len(output.data)
            *lines, unfinished[:] = (unfinished + output.data).split(b"\n")
            if lines:
                screen.print("\n".join(map(_plain_line, lines)))

    await client.retrying(read)
    if last := _plain_line(unfinished):
        screen.print(last)


def _plain_line(data: bytearray) -> str:
    return literal("".join(plain_lines(bytes(data))))


async def close(client: Client, terminal_ids: Annotated[list[str], typer.Argument(metavar="TERMINAL...")]) -> None:
    """End a terminal's programs.

    $ trussctl terminal close 5be1
    """
    for terminal_id in terminal_ids:
        await _close(client, await _find(client, terminal_id))


async def _all(client: Client) -> list[Terminal]:
    terminals = (change.terminal for change in await current_rows(client, TOPIC_TERMINALS))
    return sorted(terminals, key=lambda each: each.create_time.ToNanoseconds())


async def _find(client: Client, prefix: str) -> Terminal:
    return by_prefix(await _all(client), prefix, "terminal", "terminal list")


async def _open(client: Client, host: str, folder: str, work_id: str, command: list[str] | None) -> Terminal:
    request = pb.OpenTerminalRequest(host_id=host, folder=folder and folder_on_host(folder), command=command)
    if work_id:
        if host or folder:
            raise typer.BadParameter("a worktree has its own host and folder.", param_hint="--worktree")
        async with following(client, work_id) as worktree:
            request.folder = await worktree.working_folder()
            request.host_id = worktree.work.folder_host_id
    request.size.CopyFrom(raw.own_size())
    return (await client.call(client.terminals.OpenTerminal, request)).terminal


async def _close(client: Client, terminal: Terminal) -> None:
    request = pb.CloseTerminalRequest(host_id=terminal.host_id, terminal_id=terminal.id)
    await client.call(client.terminals.CloseTerminal, request)
