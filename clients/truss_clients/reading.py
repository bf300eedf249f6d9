"""A worktree's diff as it is reviewed: where to look, what is folded or read, and what is new."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from truss_api.errors import TrussError
from truss_api.v1 import reading_service_pb2 as rpc
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.common_pb2 import FilePatch
from truss_api.v1.reading_pb2 import Look, Pointer
from truss_api.v1.task_worktree_pb2 import CompareBranchRequest, CompareBranchResponse, ReadBranchDiffRequest
from truss_api.v1.work_pb2 import Work
from truss_clients.client import Client


@dataclass(frozen=True)
class Diff:
    patches: list[FilePatch] = field(default_factory=list)
    # For `note_look`. None if there was nothing to show.
    look: Look | None = None
    # It leaves out what the operator had seen when they last sent the work back.
    partial: bool = False


class Reader:
    """With `checked` it reads the commit that was last checked, and otherwise the work as it is, uncommitted too."""

    def __init__(self, client: Client, work: Work, *, checked: bool = False) -> None:
        self._client = client
        self.work = work
        self.checked = checked or work.state == pb.WORK_STATE_MERGED

    async def diff(self, *, only_new: bool = False) -> Diff:
        """`only_new` gives it all the same if they have not looked, or its host no longer has what they saw."""
        if not (request := await self._diff_request()):
            return Diff()
        if only_new and self.work.reading.HasField("look"):
            request.since.CopyFrom(self.work.reading.look)
        pieces = await self._client.pieces(self._client.worktrees.ReadBranchDiff, request)
        if not pieces:
            return Diff(partial=request.HasField("since"))
        return Diff([piece.patch for piece in pieces], pieces[0].look, pieces[0].partial)

    async def guide(self) -> CompareBranchResponse:
        """The pointers and folds of the whole diff. If its host cannot give them, a pointer says so."""
        request = self._comparison()
        if not request:
            return CompareBranchResponse()
        request.examine = True
        request.checks.extend(self.work.checks)
        request.subfolder = self.work.subfolder
        try:
            return await self._client.call(self._client.worktrees.CompareBranch, request)
        except TrussError as error:
            failure = Pointer(kind=Pointer.KIND_NOT_EXAMINED, text=f"It was not examined: {error.message}")
            return CompareBranchResponse(pointers=[failure], pointer_count=1)

    async def marks(self) -> Mapping[str, str]:
        """By path, the version that was read."""
        request = rpc.GetReadMarksRequest(worktree_id=self.work.id)
        return (await self._client.call(self._client.reading.GetReadMarks, request)).versions

    async def mark(self, patches: Iterable[FilePatch], *, read: bool = True) -> None:
        versions = {patch.change.path: patch.version if read else "" for patch in patches}
        request = rpc.MarkFilesRequest(worktree_id=self.work.id, versions=versions)
        await self._client.call(self._client.reading.MarkFiles, request)

    async def note_look(self, diff: Diff) -> None:
        """Call it only once a person has been shown the diff: after a send-back, they are not shown that again."""
        if diff.look:
            request = rpc.NoteLookRequest(worktree_id=self.work.id, look=diff.look)
            await self._client.call(self._client.reading.NoteLook, request)

    def _comparison(self) -> CompareBranchRequest | None:
        work, checked = self.work, self.work.verification
        of_branch = CompareBranchRequest(host_id=work.host_id, root=work.root, branch=work.branch, target=work.target)
        if self.checked:
            of_branch.commit = checked.commit
            of_branch.base = checked.base
            return of_branch if checked.commit else None
        if work.state in (pb.WORK_STATE_FAILED, pb.WORK_STATE_PREPARING) and not work.status.commit:
            return None
        if work.folder not in ("", work.root) and work.state != pb.WORK_STATE_FAILED and not work.tidying:
            return CompareBranchRequest(host_id=work.folder_host_id, worktree_id=work.id)
        of_branch.base = work.stack.floor
        return of_branch

    async def _diff_request(self) -> ReadBranchDiffRequest | None:
        if not (asked := self._comparison()):
            return None
        if asked.worktree_id:
            return ReadBranchDiffRequest(host_id=asked.host_id, worktree_id=asked.worktree_id)
        base, commit = asked.base, asked.commit
        if not commit:
            found = await self._client.call(self._client.worktrees.CompareBranch, asked)
            base, commit = found.base, found.tip
        return (
            ReadBranchDiffRequest(host_id=asked.host_id, root=asked.root, base=base, commit=commit) if commit else None
        )


def is_read(patch: FilePatch, marks: Mapping[str, str]) -> bool:
    return marks.get(patch.change.path) == patch.version
