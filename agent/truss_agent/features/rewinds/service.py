"""HostRewindService, and the hub's command to rewind."""

from truss_agent.features.refusals import refusal_for
from truss_agent.features.rewinds.undoing import Undoer
from truss_agent.features.worktrees.work import Sessions
from truss_agent.machine.spool.events import SessionEvents, Sink
from truss_link import rewinding_pb2 as pb
from truss_link.node_pb2 import Event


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
        except Exception as error:
            reason, message = refusal_for(error, "A rewind")
            end = pb.RewindEnded(id=command.id, error_name=reason, error_message=message)
        SessionEvents(session_id, self._sink).emit(Event(rewind_ended=end))
