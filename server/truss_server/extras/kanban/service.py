import re
from dataclasses import dataclass

from truss_api.errors import Reason, TrussError
from truss_api.v1 import kanban_pb2 as pb
from truss_api.v1 import watch_pb2
from truss_api.v1.task_service_pb2 import TaskDraft
from truss_api.v1.token_pb2 import Token
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.extras import cards
from truss_server.extras.kanban.rounds import KanbanRounds
from truss_server.extras.kanban.rows import SYNCS, board_key
from truss_server.fleet.harnesses.rows import find_harness
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.fleet.projects.rows import PROJECTS, project_at


@dataclass
class KanbanService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["KanbanService"]
    links: Links
    rounds: KanbanRounds

    async def SetKanbanSync(self, request: pb.SetKanbanSyncRequest, caller: Token) -> pb.SetKanbanSyncResponse:
        if not re.fullmatch(r"[\w-]{1,64}", board := request.board.strip().lower() or "default"):
            raise TrussError(Reason.INVALID, "A board's name is up to 64 letters, digits, '_' and '-'.")
        home, origin = await cards.locate(
            self.database, self.links, TaskDraft(host_id=request.host_id, folder=request.folder)
        )

        async def save(tx: Transaction) -> pb.SetKanbanSyncResponse:
            if not (await find_harness(tx, await HOSTS.find(tx, home.host_id), request.harness)).capabilities.kanban:
                raise TrussError(Reason.UNSUPPORTED, f"{request.harness} has no board that Truss can reach.")
            sync = pb.KanbanSync(host_id=home.host_id, root=home.root, target=home.target, harness=request.harness)
            sync.id = await project_at(tx, home.host_id, home.root, origin)
            sync.board = board
            for other in await SYNCS.select(tx):
                if (other.id == sync.id) != (board_key(other) == board_key(sync)):
                    name = (await PROJECTS.find(tx, other.id)).name
                    raise TrussError(
                        Reason.BUSY, f"{name} is in step with the board {other.board}. Turn that off first."
                    )
            await SYNCS.save(tx, sync)
            return pb.SetKanbanSyncResponse(sync=sync)

        saved = await self.once(request, caller, pb.SetKanbanSyncResponse, save)
        return pb.SetKanbanSyncResponse(sync=await self._after_a_round(saved.sync.id))

    async def ListKanbanSyncs(self, request: pb.ListKanbanSyncsRequest, _: Token) -> pb.ListKanbanSyncsResponse:
        async with self.database.read() as db:
            rows, token = await SYNCS.page(db, request)
            return pb.ListKanbanSyncsResponse(syncs=rows, next_page_token=token, cursor=db.cursor)

    async def RunKanbanSync(self, request: pb.RunKanbanSyncRequest, _: Token) -> pb.RunKanbanSyncResponse:
        """A round is harmless to repeat."""
        async with self.database.read() as db:
            sync = await _find(db, request.project_id)
        return pb.RunKanbanSyncResponse(sync=await self._after_a_round(sync.id))

    async def StopKanbanSync(self, request: pb.StopKanbanSyncRequest, caller: Token) -> pb.StopKanbanSyncResponse:
        async def stop(tx: Transaction) -> pb.StopKanbanSyncResponse:
            sync = await _find(tx, request.project_id)
            await SYNCS.delete(tx, sync, watch_pb2.TOPIC_KANBAN)
            for card in await cards.in_project(tx, sync.id):
                async with cards.editing(tx, card.id, caller.name) as mover:
                    mover.card.ClearField("kanban")
            await cards.settle(tx)
            return pb.StopKanbanSyncResponse()

        return await self.once(request, caller, pb.StopKanbanSyncResponse, stop)

    async def _after_a_round(self, project_id: str) -> pb.KanbanSync:
        await self.rounds.run(project_id)
        async with self.database.read() as db:
            return await _find(db, project_id)


async def _find(db: Reader, project_id: str) -> pb.KanbanSync:
    project = await PROJECTS.find(db, project_id)
    if sync := await SYNCS.get(db, project.id):
        return sync
    raise TrussError(Reason.NOT_FOUND, f"{project.name} is not in step with any board. See `trussctl kanban on`.")
