"""Seeing what a session's turns did to the files, and going back."""

import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from truss_api.errors import Reason, TrussError
from truss_api.v1 import checkpoint_pb2 as pb
from truss_api.v1.common_pb2 import FilePatch
from truss_api.v1.session_pb2 import Session
from truss_clients.change_lines import change_line, checkpoint_lines, patch_header
from truss_clients.cli.options import SessionId
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.lines import when
from truss_clients.literal import exact, literal, one_line
from truss_clients.queries import get_session
from truss_clients.tool_lines import PATCH_TONES

_RESTORE_SECONDS = 900

CheckpointId = Annotated[
    str, typer.Argument(metavar="CHECKPOINT", help="One from `trussctl session checkpoints`.", show_default=False)
]


async def list_checkpoints(
    client: Client, session_id: SessionId, as_json: AsJson = False, quiet: Quiet = False
) -> None:
    """List a session's checkpoints: one for each turn and each restore.

    $ trussctl session checkpoints 3fa2
    """
    print_list(
        await _checkpoints(client, await get_session(client, session_id)),
        {
            "ID": lambda each: each.id,
            "TAKEN": lambda each: when(each.create_time),
            "OF": lambda each: f"a restore to before {each.restored_id}" if each.restored_id else "a turn",
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="It has no checkpoints.",
    )


async def diff(
    client: Client,
    session_id: SessionId,
    checkpoint_id: CheckpointId = "",
    paths: Annotated[
        list[str] | None, typer.Option("--path", metavar="PATH", help="Only this, from the top of the checkout.")
    ] = None,
    stat: Annotated[bool, typer.Option("--stat", help="A line for each file.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what a session did to the files, or what one of its turns did.

    $ trussctl session diff 3fa2 --stat
    """
    session = await get_session(client, session_id)
    patches = await _patches(client, session, checkpoint_id, paths=paths or ())
    if not (patches or as_json):
        screen.note("No files changed." if await _checkpoints(client, session) else "It has no checkpoints.")
    _show(patches, stat=stat, as_json=as_json)


async def restore(
    client: Client,
    session_id: SessionId,
    checkpoint_id: CheckpointId = "",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what it would change, and change nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Put the files back as they were before a turn: by default, the last that changed any.

    It prints the id of a new checkpoint. Restore that one to undo it.

    $ trussctl session restore 3fa2
    """
    session = await get_session(client, session_id)
    checkpoint_id = checkpoint_id or await _last_with_changes(client, session)
    if dry_run:
        patches = await _patches(client, session, checkpoint_id, restoring=True)
        if not (patches or as_json):
            screen.note("No file would change.")
        _show(patches, stat=False, as_json=as_json)
        return
    request = pb.RestoreCheckpointRequest(
        host_id=session.host_id, folder=session.folder, session_id=session.id, checkpoint_id=checkpoint_id
    )
    response = await client.call(client.checkpoints.RestoreCheckpoint, request, _RESTORE_SECONDS)
    if as_json:
        print_json(response.checkpoint)
    else:
        for line in checkpoint_lines(response.checkpoint):
            screen.note(*line)
        screen.note(f"Undo with `trussctl session restore {session.id} {response.checkpoint.id}`.")
        screen.print(response.checkpoint.id)
    if response.not_restored:
        screen.note(literal(response.not_restored), "warning")
        raise TrussError(Reason.FILE_FAILED, "Those paths were not restored. Move them away, and restore again.")


async def _checkpoints(client: Client, session: Session) -> list[pb.Checkpoint]:
    request = pb.ListCheckpointsRequest(host_id=session.host_id, folder=session.folder, session_id=session.id)
    return await client.rows(client.checkpoints.ListCheckpoints, request, lambda page: page.checkpoints)


async def _patches(
    client: Client, session: Session, checkpoint_id: str, *, paths: Iterable[str] = (), restoring: bool = False
) -> list[FilePatch]:
    request = pb.ReadCheckpointDiffRequest(
        host_id=session.host_id,
        folder=session.folder,
        session_id=session.id,
        checkpoint_id=checkpoint_id,
        paths=paths,
        restoring=restoring,
    )
    return [piece.patch for piece in await client.pieces(client.checkpoints.ReadCheckpointDiff, request)]


async def _last_with_changes(client: Client, session: Session) -> str:
    """Never a restore, so that running the command twice does not undo it."""
    for checkpoint in reversed(await _checkpoints(client, session)):
        if not checkpoint.restored_id and await _patches(client, session, checkpoint.id):
            return checkpoint.id
    raise TrussError(Reason.NOT_FOUND, "No turn of this session has a checkpoint with changes to take back.")


def _show(patches: list[FilePatch], *, stat: bool, as_json: bool) -> None:
    for patch in patches:
        if as_json:
            print_json(patch.change if stat else patch)
        elif stat:
            screen.print(change_line(patch.change))
        else:
            _print_patch(patch)


def _print_patch(patch: FilePatch) -> None:
    """In a file or a pipe it stays exact, so that it can be applied."""
    shown = exact if sys.stdout.isatty() else str
    screen.print(shown("\n".join(patch_header(patch))), "strong")
    for line in patch.hunks.split("\n")[:-1]:
        screen.print(shown(line), PATCH_TONES.get(line[:1], "plain"))
    if patch.truncated:
        screen.note(f"The diff of {one_line(patch.change.path)} is too long, and is cut here.", "warning")
