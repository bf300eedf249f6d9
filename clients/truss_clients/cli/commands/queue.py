"""The prompts that wait behind a session's running turn."""

from typing import Annotated

import typer

from truss_api.errors import Reason, TrussError
from truss_api.v1.turn_pb2 import TURN_STATE_QUEUED, CancelTurnRequest, EditPromptRequest, ListTurnsRequest, Turn
from truss_clients.cli.options import PromptText, SessionId
from truss_clients.cli.report import AsJson, Quiet, print_list
from truss_clients.client import Client
from truss_clients.draft import Draft
from truss_clients.lines import when

TurnId = Annotated[str, typer.Argument(metavar="TURN", help="An id from `session queue list`, or a unique prefix.")]


async def list_queue(client: Client, session_id: SessionId, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List the queued prompts, next first.

    $ trussctl session queue list 3fa2
    """
    print_list(
        await _queued(client, session_id),
        {
            "ID": lambda turn: turn.id,
            "QUEUED": lambda turn: when(turn.create_time),
            "FILES": lambda turn: len(turn.attachments),
            "PROMPT": lambda turn: turn.prompt.text,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="The queue is empty.",
    )


async def edit(client: Client, session_id: SessionId, turn_id: TurnId, prompt: PromptText) -> None:
    """Replace a queued prompt's text.

    $ trussctl session queue edit 3fa2 9c1 "Add two tests"
    """
    text = Draft.read(prompt).text
    turn = await _find(client, session_id, turn_id)
    await client.call(client.turns.EditPrompt, EditPromptRequest(turn_id=turn.id, text=text))


async def remove(client: Client, session_id: SessionId, turn_id: TurnId) -> None:
    """Take a prompt out of the queue.

    $ trussctl session queue remove 3fa2 9c1
    """
    turn = await _find(client, session_id, turn_id)
    await client.call(client.turns.CancelTurn, CancelTurnRequest(session_id=turn.session_id, turn_id=turn.id))


async def steer(client: Client, session_id: SessionId, turn_id: TurnId) -> None:
    """Send a queued prompt into the running turn now.

    $ trussctl session queue steer 3fa2 9c1
    """
    turn = await _find(client, session_id, turn_id)
    await client.call(client.turns.EditPrompt, EditPromptRequest(turn_id=turn.id, steer=True))


async def _queued(client: Client, session_id: str) -> list[Turn]:
    request = ListTurnsRequest(session_id=session_id, unfinished=True)
    turns = await client.rows(client.turns.ListTurns, request, lambda page: page.turns)
    return [turn for turn in turns if turn.state == TURN_STATE_QUEUED]


async def _find(client: Client, session_id: str, prefix: str) -> Turn:
    matches = [turn for turn in await _queued(client, session_id) if prefix and turn.id.startswith(prefix.lower())]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise TrussError(Reason.AMBIGUOUS_ID, f"Several queued prompts start with {prefix!r}. Give more of the id.")
    advice = f"It may have started; see `trussctl session queue list {session_id}`."
    raise TrussError(Reason.NOT_FOUND, f"No queued prompt has the id {prefix!r}. {advice}")
