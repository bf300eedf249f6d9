"""HostOpinionService."""

from contextlib import aclosing

from truss_agent.features.opinions.copies import Copies
from truss_agent.features.opinions.lines import place_in
from truss_agent.features.worktrees.travel import Travel
from truss_agent.machine.git.diffs import between
from truss_link import opinions_pb2 as pb

_MOST_FILES = 200
_CONTEXT_LINES = 3


class HostOpinionService:
    def __init__(self, travel: Travel, copies: Copies) -> None:
        self._travel = travel
        self._copies = copies

    async def ReadForReviewer(self, request: pb.ReadForReviewerRequest) -> pb.ReadForReviewerResponse:
        """No file takes over half of the room, so that a lock file cannot crowd out the code."""
        git = await self._travel.repository(request.repository.root, request.repository.project_id)
        response = pb.ReadForReviewerResponse(folder=str(self._copies.folder_of(request.session_id)))
        room = request.most_bytes
        async with aclosing(between(git, request.base, request.commit).patches(_CONTEXT_LINES)) as patches:
            async for patch in patches:
                response.file_count += 1
                if response.file_count > _MOST_FILES:
                    continue
                if len(patch.hunks.encode()) > min(room, request.most_bytes // 2):
                    patch.hunks, patch.truncated = "", True
                room -= len(patch.hunks.encode())
                response.patches.append(patch)
        return response

    async def FindReviewedLine(self, request: pb.FindReviewedLineRequest) -> pb.FindReviewedLineResponse:
        git = await self._travel.repository(request.repository.root, request.repository.project_id)
        return pb.FindReviewedLineResponse(place=await place_in(git, request.base, request.commit, request.place))
