"""GitService."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from truss_agent.checkpoints.checkouts import Checkouts
from truss_agent.git import history, working
from truss_agent.git.diffs import CONTEXT_LINES, Comparison, wanted_paths
from truss_agent.git.runner import Git
from truss_agent.services.paging import page, page_bounds
from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import git_pb2 as pb


class GitService:
    def __init__(self, checkouts: Checkouts) -> None:
        self._checkouts = checkouts
        self._locks: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def GetGitStatus(self, request: pb.GetGitStatusRequest) -> pb.GetGitStatusResponse:
        return await working.read_status(Git.at_top(request.root), request.branch_only)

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
        async with self._changing(request.root) as git:
            await (working.unstage if request.unstage else working.stage)(git, wanted_paths(request.paths))
        return pb.StageFilesResponse()

    async def CreateCommit(self, request: pb.CreateCommitRequest) -> pb.CreateCommitResponse:
        message = request.message.encode()
        limits.check_size("The message", len(message), limits.MIB)
        if not message.strip():
            raise TrussError(Reason.INVALID, "A commit needs a message.")
        async with self._changing(request.root) as git:
            changes = await (await working.staged(git)).changes(count_lines=False)
            if not changes and not await git.resolve("MERGE_HEAD"):
                raise TrussError(Reason.GIT_FAILED, "Nothing is staged. Stage the changes to commit first.")
            committing = git.patient().using("i18n.commitEncoding=UTF-8")
            async with self._checkouts.another_hand(git.folder, "a commit is being made"):  # a hook may change files
                await committing.run("commit", "--quiet", "--cleanup=whitespace", "--file=-", stdin=message)
            return pb.CreateCommitResponse(commit=(await history.read_commits(git))[0])

    async def ListBranches(self, request: pb.ListBranchesRequest) -> pb.ListBranchesResponse:
        branches = await history.read_branches(Git.at_top(request.root))
        rows, token = page(branches, request.page_size, request.page_token)
        return pb.ListBranchesResponse(branches=rows, next_page_token=token)

    async def SwitchBranch(self, request: pb.SwitchBranchRequest) -> pb.SwitchBranchResponse:
        async with (
            self._changing(request.root) as git,
            self._checkouts.another_hand(git.folder, "the branch is being switched"),
        ):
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
