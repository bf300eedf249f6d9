"""What a command that starts an agent says on stderr of its sandbox."""

from truss_api.sandbox import Level
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_NETWORK, SANDBOX_LEVEL_OFF
from truss_api.v1.session_pb2 import Session
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal_line
from truss_clients.queries import approvals_of, get_session
from truss_clients.sandbox_words import MEANINGS, reached_hosts
from truss_clients.tool_lines import card


async def tell_sandbox(client: Client, project_id: str, level: Level) -> None:
    """That it is off, and what the project's truss.toml still asks for."""
    if level == SANDBOX_LEVEL_OFF:
        screen.note(f"Its sandbox is off: {MEANINGS[level]}.", "warning")
    for approval in (each for each in await approvals_of(client, "") if each.project_id == project_id):
        for line in await card(client, approval):
            screen.note(*line)


async def tell_denied_hosts(client: Client, before: Session) -> None:
    """For when a turn has ended."""
    if SANDBOX_LEVEL_NETWORK not in (before.sandbox, before.next_sandbox):
        return
    if denied := reached_hosts(await get_session(client, before.id), allowed=False):
        advice = f"Allow one with `trussctl grant add --open host HOST --project {before.project_id[:8]}`."
        screen.note(literal_line(f"It was denied {denied}. {advice}"), "warning")
