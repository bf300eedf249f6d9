"""The rows of a chat's rewinds. They are made in `chat/rewinds`."""

from truss_api.errors import Reason, TrussError
from truss_api.v1.rewind_pb2 import Rewind
from truss_api.v1.token_pb2 import Token
from truss_server.core.auth.roles import AGENTS
from truss_server.core.store.table import Table
from truss_server.core.store.transaction import Reader, transcript

REWINDS = Table[Rewind](
    "rewinds",
    "rewind",
    Rewind.FromString,
    lambda rewind: {"session_id": rewind.session_id},
    lambda rewind: [(transcript(rewind.session_id), rewind)],
)


async def find_rewind_id(db: Reader, session_id: str, prefix: str, caller: Token) -> str:
    """For a list of its rows. With no prefix it is empty, which lists the conversation's."""
    if prefix and caller.role in AGENTS:
        raise TrussError(Reason.FORBIDDEN, "What was rewound is not for an agent to read.")
    return prefix and (await REWINDS.find(db, prefix, "session_id = ?", session_id)).id
