"""Planning and making a restore, for the command line and the terminal UI alike."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from truss_api.v1 import checkpoint_pb2 as pb
from truss_api.v1.session_pb2 import Session
from truss_clients.client import Client
from truss_clients.literal import exact, literal_line

_SECONDS = 900


@dataclass
class Restore:
    client: Client
    session: Session
    checkpoint_id: str
    scope: pb.RestoreScope = field(default_factory=pb.RestoreScope)

    def answer(self, own_paths: Iterable[str]) -> None:
        """Says which of the files in doubt are the session's. None at all is an answer too."""
        self.scope.answer.SetInParent()
        self.scope.answer.own_paths.extend(own_paths)

    async def plan(self) -> pb.GetRestorePlanResponse:
        request = pb.GetRestorePlanRequest(checkpoint_id=self.checkpoint_id, scope=self.scope, **place_of(self.session))
        return await self.client.call(self.client.checkpoints.GetRestorePlan, request, _SECONDS)

    async def run(self) -> pb.RestoreCheckpointResponse:
        request = pb.RestoreCheckpointRequest(
            checkpoint_id=self.checkpoint_id, scope=self.scope, **place_of(self.session)
        )
        return await self.client.call(self.client.checkpoints.RestoreCheckpoint, request, _SECONDS)


def place_of(session: Session) -> dict[str, Any]:
    """The fields by which a request names a session's checkpoints."""
    return {"host_id": session.host_id, "folder": session.folder, "session_id": session.id}


def obstacle_line(obstacle: pb.Obstacle) -> str:
    return literal_line(exact(f"{obstacle.path}: {obstacle.reason}"))
