"""GitService."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from truss_agent.features.git import exchange, history, markers, working
from truss_agent.features.git.discards import Discards
from truss_agent.features.git.lines import stage_lines
from truss_agent.machine.files.names import from_wire, to_wire
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.diffs import Comparison, between, read_diff, wanted_paths
from truss_agent.machine.git.runner import Git
from truss_agent.machine.paging import page, page_bounds
from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import git_pb2 as pb


class GitService:
    def __init__(self, checkouts: Checkouts, discards: Discards, project_of: Callable[[Path], Path | None]) -> None:
        """`project_of` gives the checkout that a worktree borrows from."""
        self._checkouts = checkouts
        self._discards = discards
        self._project_of = project_of

    async def GetGitStatus(self, request: pb.GetGitStatusRequest) -> pb.GetGitStatusResponse:
        git = Git.at_top(request.root)
        status = await working.read_status(git, request.branch_only)
        status.is_worktree = bool(self._project_of(git.folder))
        if not request.branch_only:
            status.discards.extend(self._discards.recent(git))
        return status

    def ReadGitDiff(self, request: pb.ReadGitDiffRequest) -> AsyncGenerator[pb.ReadGitDiffResponse, None]:
        return read_diff(request, _comparing, pb.ReadGitDiffResponse)

    async def StageFiles(self, request: pb.StageFilesRequest) -> pb.StageFilesResponse:
        paths = wanted_paths(request.paths)
        async with self._checkouts.locked(Git.at_top(request.root)) as git:
            if not (request.unstage or request.allow_markers):
                await markers.refuse_in_conflicted(git, paths)
            await (working.unstage if request.unstage else working.stage)(git, paths)
        return pb.StageFilesResponse()

    async def StageLines(self, request: pb.StageLinesRequest) -> pb.StageLinesResponse:
        async with self._checkouts.locked(Git.at_top(request.root)) as git:
            await stage_lines(git, request)
        return pb.StageLinesResponse()

    async def DiscardChanges(self, request: pb.DiscardChangesRequest) -> pb.DiscardChangesResponse:
        async with self._checkouts.locked(Git.at_top(request.root)) as git:
            file = git.folder / from_wire(request.path)
            async with self._checkouts.working(git.folder, "a file's changes are being discarded", [file]):
                return pb.DiscardChangesResponse(discard=await self._discards.discard(git, request.path))

    async def UndoDiscard(self, request: pb.UndoDiscardRequest) -> pb.UndoDiscardResponse:
        async with self._checkouts.locked(Git.at_top(request.root)) as git:
            discard = self._discards.find(git, request.discard_id)
            file = git.folder / from_wire(discard.path)
            async with self._checkouts.working(git.folder, "a discard is being undone", [file]):
                await self._discards.undo(git, discard)
        return pb.UndoDiscardResponse()

    async def CreateCommit(self, request: pb.CreateCommitRequest) -> pb.CreateCommitResponse:
        message = request.message.encode()
        limits.check_size("The message", len(message), limits.MIB)
        if not message.strip():
            raise TrussError(Reason.INVALID, "A commit needs a message.")
        async with self._checkouts.locked(Git.at_top(request.root)) as git:
            changes = await (await working.staged(git)).changes(count_lines=False)
            if request.amend and request.amend != await git.resolve("HEAD"):
                raise TrussError(Reason.BRANCH_MOVED, "That is no longer the last commit, so it was not amended.")
            if not changes and not request.amend and not await git.resolve("MERGE_HEAD"):
                raise TrussError(Reason.GIT_FAILED, "Nothing is staged. Stage the changes to commit first.")
            if not request.allow_markers:
                await markers.refuse_in_staged(git)
            options = ["--quiet", "--cleanup=whitespace", "--file=-"]
            if request.amend:
                options.append("--amend")
            committing = git.patient().using("i18n.commitEncoding=UTF-8")
            async with self._checkouts.working(git.folder, "a commit is being made"):  # a hook may change files
                await committing.run("commit", *options, stdin=message)
            return pb.CreateCommitResponse(commit=(await history.read_commits(git))[0])

    async def GetLastCommit(self, request: pb.GetLastCommitRequest) -> pb.GetLastCommitResponse:
        return await history.read_last_commit(Git.at_top(request.root))

    async def ListBranches(self, request: pb.ListBranchesRequest) -> pb.ListBranchesResponse:
        branches = await history.read_branches(Git.at_top(request.root))
        rows, token = page(branches, request.page_size, request.page_token)
        return pb.ListBranchesResponse(branches=rows, next_page_token=token)

    async def SwitchBranch(self, request: pb.SwitchBranchRequest) -> pb.SwitchBranchResponse:
        async with self._checkouts.locked(Git.at_top(request.root)) as git:
            if not request.despite_turns:
                exchange.require_no_turn(git, self._checkouts)
            async with self._checkouts.working(git.folder, "the branch is being switched"):
                await history.switch_branch(git, request.name, request.create)
        return pb.SwitchBranchResponse()

    async def ListCommits(self, request: pb.ListCommitsRequest) -> pb.ListCommitsResponse:
        start, end = page_bounds(request.page_size, request.page_token)
        git, size = Git.at_top(request.root), end - start
        commits = await history.read_commits(git, all_branches=request.all_branches, skip=start, count=size + 1)
        return pb.ListCommitsResponse(commits=commits[:size], next_page_token=str(end) if commits[size:] else "")

    async def FetchRemote(self, request: pb.FetchRemoteRequest) -> pb.FetchRemoteResponse:
        """A worktree gets its refs from its project."""
        git = Git.at_top(request.root)
        await exchange.fetch(Git.at_top(str(self._project_of(git.folder) or git.folder)))
        return pb.FetchRemoteResponse()

    async def PullBranch(self, request: pb.PullBranchRequest) -> pb.PullBranchResponse:
        git = self._own_checkout(request.root, "sync")
        count = await exchange.pull(git, self._checkouts, despite_turns=request.despite_turns)
        return pb.PullBranchResponse(count=count)

    async def PushBranch(self, request: pb.PushBranchRequest) -> pb.PushBranchResponse:
        upstream = await exchange.push(self._own_checkout(request.root, "push"), request.branch, request.commit)
        return pb.PushBranchResponse(upstream=to_wire(upstream.name))

    def _own_checkout(self, root: str, command: str) -> Git:
        git = Git.at_top(root)
        if self._project_of(git.folder):
            advice = f"Use its own {command.capitalize()}, or `trussctl worktree {command}`."
            raise TrussError(Reason.INVALID, f"{root} is a worktree. {advice}")
        return git


@asynccontextmanager
async def _comparing(request: pb.ReadGitDiffRequest, paths: list[str]) -> AsyncIterator[Comparison]:
    git = Git.at_top(request.root)
    match request.scope:
        case pb.DIFF_SCOPE_STAGED:
            yield await working.staged(git, paths)
        case pb.DIFF_SCOPE_UNSTAGED:
            yield working.unstaged(git, paths)
        case pb.DIFF_SCOPE_COMMIT:
            if not (commit := await git.resolve(f"{request.commit}^{{commit}}")):
                raise TrussError(Reason.NOT_FOUND, f"There is no commit {request.commit!r}.")
            yield between(git, await git.commit_or_nothing(f"{commit}^"), commit, paths)
        case _:
            yield working.WithFilesOnDisk(git, ("diff-index", "-M", await git.commit_or_nothing()), paths)
