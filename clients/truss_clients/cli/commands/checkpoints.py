"""Seeing what a session's turns did to the files, and going back."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import typer

from truss_api.errors import Reason, TrussError
from truss_api.v1 import checkpoint_pb2 as pb
from truss_api.v1.common_pb2 import FilePatch
from truss_api.v1.rewind_pb2 import ListRewindsRequest
from truss_api.v1.session_pb2 import Session
from truss_api.v1.turn_pb2 import ListTurnsRequest, Turn
from truss_clients.change_lines import checkpoint_lines, restore_deed
from truss_clients.cli.asking import can_ask, read_line
from truss_clients.cli.options import SessionId
from truss_clients.cli.patches import Stat, print_patches
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.lines import when
from truss_clients.literal import exact, literal, literal_line
from truss_clients.queries import get_session
from truss_clients.restores import Restore, obstacle_line, place_of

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
    kept: Annotated[list[str] | None, typer.Option("--keep", metavar="PATH", help="Leave this as it is.")] = None,
    own: Annotated[
        list[str] | None,
        typer.Option("--own", metavar="PATH", help="Of the changes in doubt, those here are this chat's; `.` for all."),
    ] = None,
    sure_only: Annotated[bool, typer.Option("--sure-only", help="Leave the changes that are in doubt.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what it would change, and change nothing.")] = False,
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
        restoring.answer(await _ask_whose(plan.unsure))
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


async def _ask_whose(unsure: Sequence[pb.Obstacle]) -> list[str]:
    """The paths that are the session's."""
    own: list[str] = []
    with screen.dialog():
        screen.say("Truss cannot tell whose these changes are:", "strong")
        for file in unsure:
            screen.say(f"  {obstacle_line(file)}")
        for number, file in enumerate(unsure):
            answer = ""
            while answer not in ("y", "yes", "n", "no", "all", "none"):
                try:
                    answer = await read_line(f"Is {literal_line(exact(file.path))} this chat's? [y, n, all, none] ")
                except EOFError:
                    raise TrussError(Reason.WORK_AT_RISK, "Nothing was restored, since there was no answer.") from None
                answer = answer.lower()
            if answer in ("all", "none"):
                return own + [each.path for each in unsure[number:] if answer == "all"]
            if answer.startswith("y"):
                own.append(file.path)
    return own


def _refuse_unless_clear(plan: pb.GetRestorePlanResponse, scope: pb.RestoreScope) -> None:
    """The node would refuse too, but cannot name this command's options."""
    unanswered = [] if scope.HasField("answer") else plan.unsure
    for obstacle in (*plan.clashes, *unanswered):
        screen.note(obstacle_line(obstacle), "warning")
    if plan.clashes:
        advice = "`--keep PATH` leaves a file as it is, and `--all --path PATH` takes back everybody's changes to it."
        raise TrussError(Reason.FILE_CHANGED, f"Nothing was restored, since that clashes with later work. {advice}")
    if unanswered:
        advice = "Name this chat's with `--own PATH`, or leave them all with `--sure-only`."
        raise TrussError(Reason.WORK_AT_RISK, f"Nothing was restored: those changes may be another hand's. {advice}")


async def _checkpoints(client: Client, session: Session) -> list[pb.Checkpoint]:
    request = pb.ListCheckpointsRequest(**place_of(session))
    return await client.rows(client.checkpoints.ListCheckpoints, request, lambda page: page.checkpoints)


def _subject(checkpoint: pb.Checkpoint) -> str:
    if checkpoint.restored_id:
        return f"a restore: {restore_deed(checkpoint)}"
    return checkpoint.prompt or "a turn that the agent began"


async def _name_turns(client: Client, session: Session, checkpoints: Sequence[pb.Checkpoint]) -> None:
    async def turns_of(rewind_id: str) -> dict[str, Turn]:
        request = ListTurnsRequest(session_id=session.id, rewind_id=rewind_id)
        return {turn.id: turn for turn in await client.rows(client.turns.ListTurns, request, lambda page: page.turns)}

    turns = await turns_of("")
    of_turns = [checkpoint for checkpoint in checkpoints if not checkpoint.restored_id]
    if any(checkpoint.id not in turns for checkpoint in of_turns):
        request = ListRewindsRequest(session_id=session.id)
        for rewind in await client.rows(client.rewinds.ListRewinds, request, lambda page: page.rewinds):
            turns |= await turns_of(rewind.id)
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
    """Never a restore, so that running the command twice does not undo it."""
    for checkpoint in reversed(await _checkpoints(client, session)):
        if not checkpoint.restored_id and await _patches(client, session, checkpoint.id, paths=paths):
            return checkpoint.id
    where = " in that path, which is taken from the top of the checkout" if paths else ""
    raise TrussError(Reason.NOT_FOUND, f"No turn of this session has a checkpoint with changes to take back{where}.")
