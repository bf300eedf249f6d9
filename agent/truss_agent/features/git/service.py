"""GitService."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from truss_agent.features.checkpoints.checkouts import Checkouts
from truss_agent.features.git import history, markers, working
from truss_agent.features.git.discards import Discards
from truss_agent.features.git.lines import stage_lines
from truss_agent.machine.files.names import from_wire
from truss_agent.machine.git.diffs import CONTEXT_LINES, Comparison, wanted_paths
from truss_agent.machine.git.runner import Git
from truss_agent.machine.paging import page, page_bounds
from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import git_pb2 as pb


class GitService:
    def __init__(self, checkouts: Checkouts, discards: Discards) -> None:
        self._checkouts = checkouts
        self._discards = discards
        self._locks: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def GetGitStatus(self, request: pb.GetGitStatusRequest) -> pb.GetGitStatusResponse:
        git = Git.at_top(request.root)
        status = await working.read_status(git, request.branch_only)
        if not request.branch_only:
            status.discards.extend(self._discards.recent(git))
        return status

    async def ReadGitDiff(self, request: pb.ReadGitDiffRequest) -> AsyncGenerator[pb.ReadGitDiffResponse, None]:
        comparison = await _comparison(request)
        context = request.context_lines if request.HasField("context_lines") else CONTEXT_LINES
        if request.scope in (pb.DIFF_SCOPE_STAGED, pb.DIFF_SCOPE_COMMIT):
            patches = comparison.patches(await comparison.changes(), context)
        else:
            patches = working.working_patches(comparison, context)
        async with aclosing(patches):
            async for patch in patches:
                yield pb.ReadGitDiffResponse(patch=patch)

    async def StageFiles(self, request: pb.StageFilesRequest) -> pb.StageFilesResponse:
        paths = wanted_paths(request.paths)
        async with self._changing(request.root) as git:
            if not (request.unstage or request.allow_markers):
                await markers.refuse_in_conflicted(git, paths)
            await (working.unstage if request.unstage else working.stage)(git, paths)
        return pb.StageFilesResponse()

    async def StageLines(self, request: pb.StageLinesRequest) -> pb.StageLinesResponse:
        async with self._changing(request.root) as git:
            await stage_lines(git, request)
        return pb.StageLinesResponse()

    async def DiscardChanges(self, request: pb.DiscardChangesRequest) -> pb.DiscardChangesResponse:
        async with self._changing(request.root) as git:
            file = git.folder / from_wire(request.path)
            async with self._checkouts.another_hand(git.folder, "a file's changes are being discarded", [file]):
                return pb.DiscardChangesResponse(discard=await self._discards.discard(git, request.path))

    async def UndoDiscard(self, request: pb.UndoDiscardRequest) -> pb.UndoDiscardResponse:
        async with self._changing(request.root) as git:
            discard = self._discards.find(git, request.discard_id)
            file = git.folder / from_wire(discard.path)
            async with self._checkouts.another_hand(git.folder, "a discard is being undone", [file]):
                await self._discards.undo(git, discard)
        return pb.UndoDiscardResponse()

    async def CreateCommit(self, request: pb.CreateCommitRequest) -> pb.CreateCommitResponse:
        message = request.message.encode()
        limits.check_size("The message", len(message), limits.MIB)
        if not message.strip():
            raise TrussError(Reason.INVALID, "A commit needs a message.")
        async with self._changing(request.root) as git:
            changes = await (await working.staged(git)).changes(count_lines=False)
            if request.amend and request.amend != await git.resolve("HEAD"):
                raise TrussError(Reason.BRANCH_MOVED, "That is no longer the last commit, so it was not amended.")
            if not changes and not request.amend and not await git.resolve("MERGE_HEAD"):
                raise TrussError(Reason.GIT_FAILED, "Nothing is staged. Stage the changes to commit first.")
            if not request.allow_markers:
                await markers.refuse_in_staged(git)
            options = ("--quiet", "--cleanup=whitespace", "--file=-", *["--amend"] * bool(request.amend))
            committing = git.patient().using("i18n.commitEncoding=UTF-8")
            async with self._checkouts.another_hand(git.folder, "a commit is being made"):  # a hook may change files
                await committing.run("commit", *options, stdin=message)
            return pb.CreateCommitResponse(commit=(await history.read_commits(git))[0])

    async def GetLastCommit(self, request: pb.GetLastCommitRequest) -> pb.GetLastCommitResponse:
        return await history.read_last_commit(Git.at_top(request.root))

    async def ListBranches(self, request: pb.ListBranchesRequest) -> pb.ListBranchesResponse:
        branches = await history.read_branches(Git.at_top(request.root))
        rows, token = page(branches, request.page_size, request.page_token)
        return pb.ListBranchesResponse(branches=rows, next_page_token=token)

    async def SwitchBranch(self, request: pb.SwitchBranchRequest) -> pb.SwitchBranchResponse:
        async with self._changing(request.root) as git:
            if self._checkouts.has_turn_in(git.folder) and not request.despite_turns:
                risk = "An agent is at work in this checkout, and the branch would change under it."
                raise TrussError(Reason.WORK_AT_RISK, f"{risk} Wait for its turn to end, or stop it.")
            async with self._checkouts.another_hand(git.folder, "the branch is being switched"):
                await history.switch_branch(git, request.name, request.create)
        return pb.SwitchBranchResponse()

    async def ListCommits(self, request: pb.ListCommitsRequest) -> pb.ListCommitsResponse:
        start, end = page_bounds(request.page_size, request.page_token)
        git, size = Git.at_top(request.root), end - start
        commits = await history.read_commits(git, all_branches=request.all_branches, skip=start, count=size + 1)
        return pb.ListCommitsResponse(commits=commits[:size], next_page_token=str(end) if commits[size:] else "")

    @asynccontextmanager
    async def _changing(self, root: str) -> AsyncIterator[Git]:
        """One change at a time, or quick clicks would fail on git's own lock."""
        git = Git.at_top(root)
        async with self._locks[git.folder]:
            yield git


async def _comparison(request: pb.ReadGitDiffRequest) -> Comparison:
    git, paths = Git.at_top(request.root), wanted_paths(request.paths)
    match request.scope:
        case pb.DIFF_SCOPE_STAGED:
            return await working.staged(git, paths)
        case pb.DIFF_SCOPE_UNSTAGED:
            return working.unstaged(git, paths)
        case pb.DIFF_SCOPE_COMMIT:
            if not (commit := await git.resolve(f"{request.commit}^{{commit}}")):
                raise TrussError(Reason.NOT_FOUND, f"There is no commit {request.commit!r}.")
            return Comparison(
                git, ("diff-tree", "-M", await working.commit_or_nothing(git, f"{commit}^"), commit), paths
            )
        case _:
            return Comparison(git, ("diff-index", "-M", await working.commit_or_nothing(git)), paths)
