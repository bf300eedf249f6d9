"""What holds for any caller that is an agent."""

import math

from truss_api.errors import Reason, TrussError
from truss_api.v1.token_pb2 import Token
from truss_server.core.auth.roles import AGENTS
from truss_server.core.store.transaction import Reader

MOST_A_MINUTE = 30


def identity(caller: Token) -> str:
    """What it owns things as, which outlasts its token. Empty for a person."""
    return (caller.session_id or f"outside:{caller.name}") if caller.role in AGENTS else ""


async def throttle(db: Reader, caller: Token) -> None:
    """Counts the changes that the audit log has of it."""
    if caller.role not in AGENTS:
        return
    sql = "SELECT time FROM events WHERE actor = ? AND topic != 'trace' ORDER BY seq DESC LIMIT 1 OFFSET ?"
    oldest = await db.value(sql, caller.name, MOST_A_MINUTE - 1)
    if oldest is not None and (wait := oldest + 60 - db.now.timestamp()) > 0:
        advice = f"Wait {math.ceil(wait)} s, and put many things in one report or one todo's subtasks."
        raise TrussError(Reason.RATE_LIMITED, f"An agent may make {MOST_A_MINUTE} changes a minute. {advice}")
