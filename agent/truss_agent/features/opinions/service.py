"""HostOpinionService."""

from collections.abc import Sequence
from contextlib import aclosing

from truss_agent.features.opinions.copies import Copies
from truss_agent.features.opinions.lines import place_in
from truss_agent.features.worktrees.travel import Travel
from truss_agent.machine.git.diffs import between
from truss_api.v1.common_pb2 import FilePatch
from truss_link import opinions_pb2 as pb

_MOST_FILES = 200
_CONTEXT_LINES = 3


class HostOpinionService:
    def __init__(self, travel: Travel, copies: Copies) -> None:
        self._travel = travel
        self._copies = copies

    async def ReadForReviewer(self, request: pb.ReadForReviewerRequest) -> pb.ReadForReviewerResponse:
        git = await self._travel.repository(request.repository.root, request.repository.project_id)
        response = pb.ReadForReviewerResponse(folder=str(self._copies.folder_of(request.session_id)))
        async with aclosing(between(git, request.base, request.commit).patches(_CONTEXT_LINES)) as patches:
            async for patch in patches:
                response.file_count += 1
                if response.file_count <= _MOST_FILES:
                    _cut(patch, request.most_bytes)
                    response.patches.append(patch)
        share_out(response.patches, request.most_bytes)
        return response

    async def FindReviewedLine(self, request: pb.FindReviewedLineRequest) -> pb.FindReviewedLineResponse:
        git = await self._travel.repository(request.repository.root, request.repository.project_id)
        return pb.FindReviewedLineResponse(place=await place_in(git, request.base, request.commit, request.place))


def share_out(patches: Sequence[FilePatch], room: int) -> None:
    """The small ones stay whole, and the large share the rest, so that a lock file cannot crowd out the code."""
    for index, patch in enumerate(sorted(patches, key=_size)):
        _cut(patch, room // (len(patches) - index))
        room -= _size(patch)


def _cut(patch: FilePatch, most_bytes: int) -> None:
    """At the end of a line."""
    if _size(patch) > most_bytes:
        start = patch.hunks.encode()[:most_bytes]
        patch.hunks, patch.truncated = start[: start.rfind(b"\n") + 1].decode(), True


def _size(patch: FilePatch) -> int:
    return len(patch.hunks.encode())
