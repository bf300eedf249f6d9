"""The files that stand in the way of a restore or a rewind: clashes, and changes that may be another hand's."""

from collections.abc import Sequence
from typing import Annotated

import typer

from truss_api.errors import Reason, TrussError
from truss_api.v1.checkpoint_pb2 import GetRestorePlanResponse, Obstacle
from truss_clients.cli.asking import read_line
from truss_clients.cli.screen import screen
from truss_clients.literal import exact, literal_line
from truss_clients.restores import obstacle_line

Kept = Annotated[list[str] | None, typer.Option("--keep", metavar="PATH", help="Leave this as it is.")]
Own = Annotated[
    list[str] | None,
    typer.Option("--own", metavar="PATH", help="Of the changes in doubt, those here are this chat's; `.` for all."),
]
SureOnly = Annotated[bool, typer.Option("--sure-only", help="Leave the changes that are in doubt.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what it would change, and change nothing.")]


async def ask_whose(unsure: Sequence[Obstacle], deed: str) -> list[str]:
    """The paths that are the session's. `deed` is such as "restored"."""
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
                    raise TrussError(Reason.WORK_AT_RISK, f"Nothing was {deed}, since there was no answer.") from None
                answer = answer.lower()
            if answer in ("all", "none"):
                return own + [each.path for each in unsure[number:] if answer == "all"]
            if answer.startswith("y"):
                own.append(file.path)
    return own


def refuse_unless_clear(plan: GetRestorePlanResponse, deed: str, other_way: str, *, answered: bool) -> None:
    """The node would refuse too, but cannot name a command's options. `other_way` is the one beside --keep."""
    unanswered = [] if answered else plan.unsure
    for obstacle in (*plan.clashes, *unanswered):
        screen.note(obstacle_line(obstacle), "warning")
    if plan.clashes:
        advice = f"`--keep PATH` leaves a file as it is, and {other_way}."
        raise TrussError(Reason.FILE_CHANGED, f"Nothing was {deed}, since that clashes with later work. {advice}")
    if unanswered:
        advice = "Name this chat's with `--own PATH`, or leave them all with `--sure-only`."
        raise TrussError(Reason.WORK_AT_RISK, f"Nothing was {deed}: those changes may be another hand's. {advice}")
