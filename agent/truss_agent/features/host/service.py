"""HostWorkService."""

from collections.abc import AsyncGenerator

from truss_agent.features.git.commented_lines import find_lines
from truss_agent.features.worktrees import planning
from truss_agent.features.worktrees.kanban import edit_kanban
from truss_agent.features.worktrees.travel import Travel
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.harnesses.catalog.catalog import Catalog
from truss_agent.machine.credentials import Credentials
from truss_agent.machine.git.runner import Git
from truss_link import host_work_pb2 as pb


class HostWorkService:
    def __init__(self, credentials: Credentials, travel: Travel, catalog: Catalog, worktrees: Worktrees) -> None:
        self._catalog = catalog
        self._credentials = credentials
        self._travel = travel
        self._worktrees = worktrees

    async def PrepareToken(self, request: pb.PrepareTokenRequest) -> pb.PrepareTokenResponse:
        return pb.PrepareTokenResponse(token_hash=self._credentials.prepare_next())

    def ReadPack(self, request: pb.ReadPackRequest) -> AsyncGenerator[pb.ReadPackResponse, None]:
        return self._travel.pack(request)

    async def CollectBranch(self, request: pb.CollectBranchRequest) -> pb.CollectBranchResponse:
        await self._travel.collect(Git.at_top(request.root), request)
        return pb.CollectBranchResponse()

    async def PlanWorktree(self, request: pb.PlanWorktreeRequest) -> pb.PlanWorktreeResponse:
        return await planning.plan(self._worktrees, request)

    async def FindLines(self, request: pb.FindLinesRequest) -> pb.FindLinesResponse:
        return await find_lines(request)

    async def EditKanban(self, request: pb.EditKanbanRequest) -> pb.EditKanbanResponse:
        return await edit_kanban(await self._catalog.available(request.harness), request)
