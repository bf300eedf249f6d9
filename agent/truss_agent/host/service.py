"""HostWorkService."""

from collections.abc import AsyncGenerator

from truss_agent.cards.travel import Travel
from truss_agent.git.runner import Git
from truss_agent.host.credentials import Credentials
from truss_api.v1 import host_work_pb2 as pb


class HostWorkService:
    def __init__(self, credentials: Credentials, travel: Travel) -> None:
        self._credentials = credentials
        self._travel = travel

    async def PrepareToken(self, request: pb.PrepareTokenRequest) -> pb.PrepareTokenResponse:
        return pb.PrepareTokenResponse(token_hash=self._credentials.prepare_next())

    def ReadPack(self, request: pb.ReadPackRequest) -> AsyncGenerator[pb.ReadPackResponse, None]:
        return self._travel.pack(request)

    async def CollectBranch(self, request: pb.CollectBranchRequest) -> pb.CollectBranchResponse:
        await self._travel.collect(Git.at_top(request.root), request)
        return pb.CollectBranchResponse()
