"""Seeing what a session's turns did to the files, and going back."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import typer

from truss_api.errors import Reason, TrussError
from truss_api.v1 import checkpoint_pb2 as pb
from truss_api.v1.common_pb2 import FilePatch
from truss_api.v1.session_pb2 import Session
from truss_api.v1.turn_pb2 import Turn
from truss_clients.change_lines import checkpoint_lines, restore_deed
from truss_clients.cli.asking import can_ask
from truss_clients.cli.doubts import DryRun, Kept, Own, SureOnly, ask_whose, refuse_unless_clear
from truss_clients.cli.options import SessionId
from truss_clients.cli.patches import Stat, print_patches
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.lines import when
from truss_clients.literal import literal
from truss_clients.queries import get_session
from truss_clients.restores import Restore, place_of
from truss_clients.rewinds import rewinds_of, turns_of

_PROMPT_CHARACTERS = 100

CheckpointId = Annotated[
    str, typer.Argument(metavar="CHECKPOINT", help="One from `trussctl session checkpoints`.", show_default=False)
]
Paths = Annotated[
    list[str] | None, typer.Option("--path", metavar="PATH", help="Only this, from the top of the checkout.")
]


async def list_checkpoints(
    client: Client, session_id: SessionId, as_json: AsJson = False, quiet: Quiet = False
) -> None:
    """List a session's checkpoints: one for each turn, with its number and prompt, and each restore.

    $ trussctl session checkpoints 3fa2
    """
    session = await get_session(client, session_id)
    checkpoints = await _checkpoints(client, session)
    await _name_turns(client, session, checkpoints)
    print_list(
        checkpoints,
        {
            "ID": lambda each: each.id,
            "TURN": lambda each: f"{each.turn_number or ''}{' (rewound)' if each.rewound else ''}",
            "TAKEN": lambda each: when(each.create_time),
            "OF": _subject,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="It has no checkpoints.",
    )


async def diff(
    client: Client,
    session_id: SessionId,
    checkpoint_id: CheckpointId = "",
    paths: Paths = None,
    stat: Stat = False,
    as_json: AsJson = False,
) -> None:
    """Show what a session did to the files, or what one of its turns did.

    $ trussctl session diff 3fa2 --stat
    """
    session = await get_session(client, session_id)
    patches = await _patches(client, session, checkpoint_id, paths=paths or ())
    if not (patches or as_json):
        screen.note("No files changed." if await _checkpoints(client, session) else "It has no checkpoints.")
    print_patches(patches, stat=stat, as_json=as_json)


async def restore(
    client: Client,
    session_id: SessionId,
    checkpoint_id: CheckpointId = "",
    everybodys: Annotated[bool, typer.Option("--all", help="Take back everybody's changes since, yours too.")] = False,
    only: Annotated[bool, typer.Option("--only", help="Take back that turn alone, and not the later ones.")] = False,
    paths: Paths = None,
    kept: Kept = None,
    own: Own = None,
    sure_only: SureOnly = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Take back what a session did to the files, from a turn on: by default, the last that changed any.

    Other hands' work stays, and a clash with it changes nothing. It prints the id of a new checkpoint. Restore that one
    to undo it.

    $ trussctl session restore 3fa2
    """
    if own and sure_only:
        raise typer.BadParameter("Give --own or --sure-only, not both.")
    session = await get_session(client, session_id)
    scope = pb.RestoreScope(all=everybodys, only=only, paths=paths, kept_paths=kept)
    restoring = Restore(client, session, checkpoint_id or await _last_with_changes(client, session, paths or ()), scope)
    if own or sure_only:
        restoring.answer(own or ())
    if dry_run:
        patches = await _patches(client, session, restoring.checkpoint_id, restoring=scope)
        print_patches(patches, stat=False, as_json=as_json)
        _refuse_unless_clear(await restoring.plan(), scope)
        if not (patches or as_json):
            screen.note("No file would change.")
        return
    plan = await restoring.plan()
    if plan.unsure and not (plan.clashes or scope.HasField("answer")) and can_ask():
        restoring.answer(await ask_whose(plan.unsure, "restored"))
        plan = await restoring.plan()
    _refuse_unless_clear(plan, scope)
    response = await restoring.run()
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


def _refuse_unless_clear(plan: pb.GetRestorePlanResponse, scope: pb.RestoreScope) -> None:
    other_way = "`--all --path PATH` takes back everybody's changes to it"
    refuse_unless_clear(plan, "restored", other_way, answered=scope.HasField("answer"))


async def _checkpoints(client: Client, session: Session) -> list[pb.Checkpoint]:
    request = pb.ListCheckpointsRequest(**place_of(session))
    return await client.rows(client.checkpoints.ListCheckpoints, request, lambda page: page.checkpoints)


def _subject(checkpoint: pb.Checkpoint) -> str:
    if checkpoint.restored_id:
        return f"a restore: {restore_deed(checkpoint)}"
    return checkpoint.prompt or "a turn that the agent began"


async def _name_turns(client: Client, session: Session, checkpoints: Sequence[pb.Checkpoint]) -> None:
    turns = {turn.id: turn for turn in await turns_of(client, session.id)}
    of_turns = [checkpoint for checkpoint in checkpoints if not checkpoint.restored_id]
    if any(checkpoint.id not in turns for checkpoint in of_turns):
        for rewind in await rewinds_of(client, session.id):
            turns |= {turn.id: turn for turn in await turns_of(client, session.id, rewind.id)}
    for checkpoint in of_turns:
        turn = turns.get(checkpoint.id, Turn())
        names = ", ".join(attachment.name for attachment in turn.attachments)
        checkpoint.turn_number = turn.number
        checkpoint.rewound = bool(turn.rewind_id)
        checkpoint.prompt = turn.prompt.text.strip().partition("\n")[0][:_PROMPT_CHARACTERS] or names


async def _patches(
    client: Client,
    session: Session,
    checkpoint_id: str,
    *,
    paths: Iterable[str] = (),
    restoring: pb.RestoreScope | None = None,
) -> list[FilePatch]:
    request = pb.ReadCheckpointDiffRequest(
        checkpoint_id=checkpoint_id, paths=paths, restoring=restoring is not None, scope=restoring, **place_of(session)
    )
    return [piece.patch for piece in await client.pieces(client.checkpoints.ReadCheckpointDiff, request)]


async def _last_with_changes(client: Client, session: Session, paths: Sequence[str]) -> str:
    """Never a restore, so that running the command twice does not undo it, nor a turn that was rewound."""
    turn_ids = {turn.id for turn in await turns_of(client, session.id)}
    for checkpoint in reversed(await _checkpoints(client, session)):
        if checkpoint.id in turn_ids and await _patches(client, session, checkpoint.id, paths=paths):
            return checkpoint.id
    where = " in that path, which is taken from the top of the checkout" if paths else ""
    raise TrussError(Reason.NOT_FOUND, f"No turn of this session has a checkpoint with changes to take back{where}.")
