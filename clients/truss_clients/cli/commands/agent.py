"""The agent's side of a card. It can reach Review and no further, which the hub enforces."""

import os
import subprocess
from contextlib import suppress
from typing import Annotated

import typer

from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_clients.cli.board import await_review, followed
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal

Text = Annotated[str, typer.Argument(metavar="TEXT")]

_BRANCH = "truss/card-"


async def heartbeat(client: Client, text: Text = "") -> None:
    """Say how the work goes. It fails if the lease is lost; the node is what renews that.

    $ trussctl agent heartbeat "The tests pass; writing the docs"
    """
    await _report(client, rpc.REPORT_KIND_HEARTBEAT, text)


async def verify(client: Client) -> None:
    """Run the card's checks now, and exit 0 if they pass.

    $ trussctl agent verify
    """
    asked = await _report(client, rpc.REPORT_KIND_VERIFY, "")
    card = followed(client, asked)
    await card.until(lambda: card.task.job.id != asked.job.id)
    checked = card.task.verification
    if checked.job_id != asked.job.id:
        raise TrussError(Reason.MOVE_REFUSED, "The checks were called off.")
    sentence, _, output = checked.failure.partition("\n")
    if output:
        screen.print(literal(output))
    if sentence:
        raise TrussError(Reason.MOVE_REFUSED, sentence)
    screen.print(f"Every check passed on {checked.commit[:12]}." if checked.checks else "The card has no checks.")


async def blocked(client: Client, text: Text) -> None:
    """Hand the card to a person, and say why. The agent is stopped.

    $ trussctl agent blocked "I need the staging database's address"
    """
    await _report(client, rpc.REPORT_KIND_BLOCKED, text)


async def done(client: Client, text: Text = "") -> None:
    """Leave a summary for the reviewer. The checks decide whether the card is done.

    $ trussctl agent done "Rounded once, after the sum"
    """
    task = await _report(client, rpc.REPORT_KIND_DONE, text)
    if task.state == pb.TASK_STATE_VERIFYING:
        await await_review(client, task)
    else:
        screen.print("Noted. End your turn, and Truss commits the work and runs the checks.")


async def _report(client: Client, kind: rpc.ReportKind.ValueType, text: str) -> pb.Task:
    """With no card named, the hub takes that of the agent whose token it is."""
    request = rpc.ReportTaskRequest(task_id=os.environ.get("TRUSS_TASK") or _card_of_folder(), kind=kind, text=text)
    try:
        return (await client.call(client.tasks.ReportTask, request)).task
    except TrussError as error:
        if error.reason == Reason.INVALID and not request.task_id:
            raise TrussError(
                Reason.NOT_FOUND, "This folder is on no card's branch, and TRUSS_TASK is not set."
            ) from error
        raise


def _card_of_folder() -> str:
    with suppress(OSError):
        branch = subprocess.run(["git", "branch", "--show-current"], capture_output=True, text=True).stdout.strip()
        return branch.removeprefix(_BRANCH) if branch.startswith(_BRANCH) else ""
    return ""
