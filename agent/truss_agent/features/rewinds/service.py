"""HostRewindService, and the hub's command to rewind."""

import logging

from truss_agent.features.rewinds.undoing import Undoer
from truss_agent.features.worktrees.work import Sessions
from truss_agent.machine.spool.events import SessionEvents, Sink
from truss_agent.machine.text import clip, valid_text
from truss_api.errors import Reason, TrussError
from truss_link import rewinding_pb2 as pb
from truss_link.node_pb2 import Event

log = logging.getLogger(__name__)

# The hub passes a refusal on in a trailer, and those are small.
_ERROR_CHARACTERS = 2000


class HostRewindService:
    def __init__(self, undoer: Undoer, sink: Sink) -> None:
        self._undoer = undoer
        self._sink = sink

    async def GetUndoingPlan(self, request: pb.GetUndoingPlanRequest) -> pb.GetUndoingPlanResponse:
        return await self._undoer.plan(request.undoing, refuse=request.refuse)

    async def rewind(self, command: pb.RewindCommand, sessions: Sessions) -> None:
        """It always reports an end, since the chat waits for one."""
        session_id = command.undoing.session_id
        try:
            await sessions.end([session_id])
            end = await self._undoer.run(command.id, command.undoing)
        except TrussError as error:
            end = _refusal(command, error.reason, error.message)
        except Exception as error:
            log.exception("A rewind failed.")
            end = _refusal(command, Reason.INTERNAL, f"The node failed: {error!r}. Its log has more.")
        SessionEvents(session_id, self._sink).emit(Event(rewind_ended=end))


def _refusal(command: pb.RewindCommand, reason: Reason, message: str) -> pb.RewindEnded:
    return pb.RewindEnded(id=command.id, error_name=reason, error_message=clip(valid_text(message), _ERROR_CHARACTERS))
