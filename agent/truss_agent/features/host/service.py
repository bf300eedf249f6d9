"""HostWorkService."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path

from truss_agent.features.checkpoints import following as moved_checkpoints
from truss_agent.features.checkpoints.checkpoints import Checkpoints
from truss_agent.features.forges.tickets import TicketService
from truss_agent.features.git.commented_lines import find_lines
from truss_agent.features.pulls.pulls import Pulls
from truss_agent.features.worktrees import following as moved_worktrees
from truss_agent.features.worktrees import looks, planning
from truss_agent.features.worktrees.carrying import Carrier
from truss_agent.features.worktrees.checking import MOST_PATHS
from truss_agent.features.worktrees.forks import find_snapshot
from truss_agent.features.worktrees.from_pull import fetch_pull
from truss_agent.features.worktrees.kanban import edit_kanban
from truss_agent.features.worktrees.remote_news import for_other_host
from truss_agent.features.worktrees.travel import Travel
from truss_agent.features.worktrees.trials import Trials
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.harnesses.catalog.catalog import Catalog
from truss_agent.machine.credentials import Credentials
from truss_agent.machine.files.folders import require_unmoved
from truss_agent.machine.files.names import to_wire
from truss_agent.machine.files.project import naming_failures
from truss_agent.machine.git.runner import Git
from truss_link import host_work_pb2 as pb


class HostWorkService:
    def __init__(
        self,
        credentials: Credentials,
        travel: Travel,
        catalog: Catalog,
        carrier: Carrier,
        worktrees: Worktrees,
        checkpoints: Checkpoints,
        trials: Trials,
        tickets: TicketService,
        pulls: Pulls,
    ) -> None:
        self._pulls = pulls
        self._checkpoints = checkpoints
        self._trials = trials
        self._tickets = tickets
        self._catalog = catalog
        self._credentials = credentials
        self._travel = travel
        self._carrier = carrier
        self._worktrees = worktrees

    async def PrepareToken(self, request: pb.PrepareTokenRequest) -> pb.PrepareTokenResponse:
        return pb.PrepareTokenResponse(token_hash=self._credentials.prepare_next())

    async def ReadPack(self, request: pb.ReadPackRequest) -> AsyncGenerator[pb.ReadPackResponse, None]:
        of_remote = await for_other_host(self._pulls, self._worktrees, request)
        async with aclosing(self._travel.pack(request, of_remote)) as pieces:
            async for piece in pieces:
                yield piece

    async def CollectBranch(self, request: pb.CollectBranchRequest) -> pb.CollectBranchResponse:
        return pb.CollectBranchResponse(tip=await self._carrier.collect(request))

    async def RenameBranch(self, request: pb.RenameBranchRequest) -> pb.RenameBranchResponse:
        await self._carrier.rename(request)
        return pb.RenameBranchResponse()

    async def PlanWorktree(self, request: pb.PlanWorktreeRequest) -> pb.PlanWorktreeResponse:
        return await planning.plan(self._worktrees, self._travel.remotes, request)

    async def FetchPull(self, request: pb.FetchPullRequest) -> pb.FetchPullResponse:
        return await fetch_pull(self._tickets, self._worktrees, request)

    async def ReadSandboxWish(self, request: pb.ReadSandboxWishRequest) -> pb.ReadSandboxWishResponse:
        return await planning.read_wish(Path(request.root))

    async def FindSnapshot(self, request: pb.FindSnapshotRequest) -> pb.FindSnapshotResponse:
        return await find_snapshot(self._checkpoints, self._worktrees, self._carrier, request)

    async def FindLines(self, request: pb.FindLinesRequest) -> pb.FindLinesResponse:
        return await find_lines(request)

    async def HoldLook(self, request: pb.HoldLookRequest) -> pb.HoldLookResponse:
        await looks.hold(self._worktrees, request)
        return pb.HoldLookResponse()

    async def TryChanges(self, request: pb.TryChangesRequest) -> pb.TryChangesResponse:
        require_unmoved(request.root)
        checkout = Git.at_top(request.root)
        if request.take_out:
            paths = await self._trials.take_out(checkout, request.worktree_id)
        else:
            paths = await self._trials.put_in(checkout, request)
        return pb.TryChangesResponse(paths=map(to_wire, paths[:MOST_PATHS]))

    async def FollowCheckout(self, request: pb.FollowCheckoutRequest) -> pb.FollowCheckoutResponse:
        old_root = Path(request.old_root)
        root = await moved_worktrees.new_root_of(self._worktrees, old_root, request.folder)
        if root != old_root:
            with naming_failures("follow", str(root)):
                await moved_worktrees.follow(self._worktrees, old_root, root)
                await moved_checkpoints.follow(self._checkpoints, old_root, root)
        return pb.FollowCheckoutResponse(root=str(root))

    async def EditKanban(self, request: pb.EditKanbanRequest) -> pb.EditKanbanResponse:
        return await edit_kanban(await self._catalog.available(request.harness), request)
