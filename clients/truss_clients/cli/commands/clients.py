"""tui, acp and completion. What each runs is slow to load, so `--help` does not."""

import gc
import sys
from typing import Annotated, Literal

import typer

from truss_api.errors import Reason, TrussError
from truss_api.v1.hub_pb2 import GetStatusRequest
from truss_api.v1.session_pb2 import CreateSessionRequest
from truss_clients.cli.options import (
    Approve,
    Harness,
    HostName,
    ModelName,
    OwnWorktree,
    Sandbox,
    approval_mode,
    sandbox_level,
)
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.queries import folder_on_host, get_session


async def tui(
    client: Client, session_id: Annotated[str, typer.Argument(metavar="[SESSION]", help="A chat to open.")] = ""
) -> None:
    """Open the terminal UI. So does `trussctl` alone, at a terminal, unless TRUSS_NO_TUI is set.

    $ trussctl tui 3fa2
    """
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise TrussError(Reason.UNSUPPORTED, "The terminal UI needs a terminal. Over SSH, use `ssh -t`.")
    await client.call(client.hub.GetStatus, GetStatusRequest())
    opened = session_id and (await get_session(client, session_id)).id
    screen.stop_progress()
    from truss_clients.tui.app import TrussApp

    gc.freeze()  # a full collection that walked all of Textual would hold up a key
    app = TrussApp(client.endpoint, opened)
    await app.run_async()
    raise typer.Exit(app.return_code or 0)


async def acp(
    client: Client,
    harness: Harness,
    host: HostName = "",
    folder: Annotated[str, typer.Option("--folder", "-C", metavar="DIR", help="In place of the editor's own.")] = "",
    model: ModelName = "",
    approve: Approve = None,
    sandbox: Sandbox = None,
    worktree: OwnWorktree = False,
) -> None:
    """Be an ACP agent on stdio, so that an editor can drive any harness on any host.

    $ trussctl acp -H claude --host rack1 -C '~/src/shop'
    """
    screen.stop_progress()
    from truss_clients.acp.server import serve

    template = CreateSessionRequest(harness=harness, host_id=host, model=model, approval_mode=approval_mode(approve))
    template.sandbox = sandbox_level(sandbox)
    template.folder = folder and folder_on_host(folder)
    if worktree:
        template.worktree.SetInParent()
    await serve(client, template)


async def completion(shell: Annotated[Literal["bash", "zsh", "fish"], typer.Argument(metavar="SHELL")]) -> None:
    """Print a script that completes commands, ids and names in bash, zsh or fish.

    $ trussctl completion bash > ~/.local/share/bash-completion/completions/trussctl
    """
    from typer.completion import get_completion_script  # type: ignore[attr-defined]

    screen.print(get_completion_script(prog_name="trussctl", complete_var="_TRUSSCTL_COMPLETE", shell=shell))
