"""WorktreeService."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import partial

from truss_agent.features.worktrees import looks
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.drafts import compare, read_draft, target_of
from truss_agent.features.worktrees.folder import size_of
from truss_agent.features.worktrees.jobs import Jobs
from truss_agent.features.worktrees.planning import CARD_BRANCHES
from truss_agent.features.worktrees.proposal import has_settings, init_project
from truss_agent.features.worktrees.remotes import Remotes
from truss_agent.features.worktrees.removing import Remover
from truss_agent.features.worktrees.target import find_target, target_tip
from truss_agent.features.worktrees.work import Sessions
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.files.folders import checkout_of, enterable_folder
from truss_agent.machine.files.project import naming_failures
from truss_agent.machine.git.diffs import Comparison, read_diff
from truss_agent.machine.git.origin import origin_of
from truss_agent.machine.git.runner import Git
from truss_agent.machine.paging import page
from truss_agent.machine.text import valid_text
from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_worktree_pb2 as pb
from truss_api.v1.reading_pb2 import Look


class WorktreeService:
    def __init__(
        self, worktrees: Worktrees, remover: Remover, jobs: Jobs, sessions: Sessions, remotes: Remotes
    ) -> None:
        self._remotes = remotes
        self._worktrees = worktrees
        self._carrier = remover.carrier
        self._remover = remover
        self._jobs = jobs
        self._sessions = sessions

    async def GetRepository(self, request: pb.GetRepositoryRequest) -> pb.GetRepositoryResponse:
        folder = enterable_folder(request.folder).resolve()
        if not (top := checkout_of(folder)):
            advice = "A worktree needs one: run `git init` and make a commit."
            raise TrussError(Reason.NOT_A_REPOSITORY, f"{folder} is not in a git repository. {advice}")
        worktree_id = self._worktrees.holding(top)
        record = self._worktrees.record(worktree_id) if worktree_id else None
        git = Git.at_top(record.root if record else str(top))
        target = request.target or (record.target if record else await repo.current_branch(git))
        if not target or target.startswith((CARD_BRANCHES, "-")):
            raise TrussError(Reason.INVALID, f"{top} is on no branch that work can be merged into. Name a target.")
        found = pb.GetRepositoryResponse(root=str(git.folder), target=target, origin=await origin_of(str(git.folder)))
        found.has_settings = await has_settings(git, target)
        found.worktree_id = worktree_id
        found.subfolder = "/".join(folder.relative_to(top).parts)
        try:
            settings = await self._remotes.settings_of(git, await find_target(git, target))
            found.checks.extend(settings.checks)
            found.sandbox.CopyFrom(settings.sandbox.wish())
            found.harness = settings.harness
            await repo.require_identity(git)
        except TrussError as error:
            found.problem = valid_text(error.message)
            found.misconfigured = error.reason in (Reason.NOT_FOUND, Reason.BAD_MANIFEST)
        return found

    async def InitProject(self, request: pb.InitProjectRequest) -> pb.InitProjectResponse:
        return await init_project(request)

    async def CompareBranch(self, request: pb.CompareBranchRequest) -> pb.CompareBranchResponse:
        if request.worktree_id:
            if (record := self._worktrees.record(request.worktree_id)) and not record.away:
                await self._remotes.refresh_soon(Git.at_top(record.root), record.target)
            draft = await read_draft(self._worktrees, request.worktree_id)
            found = await draft.comparison()
            if request.examine and record:
                onto = await target_of(request.worktree_id, record)
                found.MergeFrom(await _examined(request, draft.git, record.root, onto, draft.base, draft.tree))
            return found
        git = Git.at_top(request.root)
        if worktree_id := self._worktrees.on_branch(git.folder, request.branch):
            await self._carrier.carry(worktree_id)
        found = pb.CompareBranchResponse(tip=await repo.tip_of(git, request.branch))
        await self._remotes.refresh_soon(git, request.target)
        onto = await target_tip(git, request.target)
        if not (commit := _commit_id(request.commit) if request.commit else found.tip):
            return found
        found.base = _commit_id(request.base) if request.base else await repo.merge_base(git, onto, commit)
        compared, _ = await compare(git, onto, found.base, commit, commit)
        found.MergeFrom(compared)
        if request.examine and found.base:
            found.MergeFrom(await _examined(request, git, request.root, onto, found.base, commit))
        folder = self._worktrees.path(worktree_id) if worktree_id else await repo.tree_on(git, request.branch)
        if folder and await repo.uncommitted(Git.at_top(str(folder))):
            found.uncommitted_in = valid_text(str(folder))
        return found

    async def ReadBranchDiff(
        self, request: pb.ReadBranchDiffRequest
    ) -> AsyncGenerator[pb.ReadBranchDiffResponse, None]:
        git, now = await self._sides(request)
        start = ""
        if request.HasField("since"):
            seen = Look(base=_commit_id(request.since.base), content=_commit_id(request.since.content))
            start = await looks.as_seen(git, seen, now.base)

        @asynccontextmanager
        async def comparing(_: pb.ReadBranchDiffRequest, paths: list[str]) -> AsyncIterator[Comparison]:
            yield await looks.comparison(git, now, paths, start)

        piece = partial(pb.ReadBranchDiffResponse, look=now, partial=bool(start))
        async with aclosing(read_diff(request, comparing, piece)) as pieces:
            async for each in pieces:
                yield each

    async def ListWorktrees(self, request: pb.ListWorktreesRequest) -> pb.ListWorktreesResponse:
        worktree_ids, token = page(self._worktrees.worktree_ids(), request.page_size, request.page_token)
        response = pb.ListWorktreesResponse(next_page_token=token)
        for worktree_id in worktree_ids:
            if record := self._worktrees.record(worktree_id):
                path = self._worktrees.path(worktree_id)
                row = response.worktrees.add(
                    task_id=worktree_id, path=str(path), root=record.root, branch=record.branch
                )
                row.size = await asyncio.to_thread(size_of, path)
                row.keeps = valid_text(await self._remover.work_at_risk(worktree_id))
        return response

    async def RemoveWorktree(self, request: pb.RemoveWorktreeRequest) -> pb.RemoveWorktreeResponse:
        path = self._worktrees.path(request.task_id)
        if not self._worktrees.record(request.task_id):
            raise TrussError(Reason.NOT_FOUND, f"This host has no folder of the worktree {request.task_id}.")
        if self._jobs.is_busy(request.task_id) or self._sessions.works_in(path):
            raise TrussError(Reason.BUSY, f"Something is at work in {path}. Stop that, or close its chat.")
        with naming_failures("remove", str(path)):
            if at_risk := await self._remover.remove(request.task_id, trash=request.trash):
                advice = f"`trussctl task remove-worktree {request.task_id[:8]} --trash` moves it to the trash."
                raise TrussError(Reason.WORK_AT_RISK, f"{path} was left, since it has {at_risk}. {advice}")
        return pb.RemoveWorktreeResponse()

    async def _sides(self, request: pb.ReadBranchDiffRequest) -> tuple[Git, Look]:
        if request.worktree_id:
            draft = await read_draft(self._worktrees, request.worktree_id)
            return draft.git, Look(base=draft.base, content=draft.tree, host_id=request.host_id)
        look = Look(base=_commit_id(request.base), content=_commit_id(request.commit), host_id=request.host_id)
        return Git.at_top(request.root), look


async def _examined(
    request: pb.CompareBranchRequest, git: Git, root: str, onto: str, base: str, content: str
) -> pb.CompareBranchResponse:
    from truss_agent.features.worktrees.pointers import survey  # an idle node does without its grammars

    subject = survey.Subject(onto, base, content, tuple(request.checks), request.subfolder)
    return await survey.examine(git, Git.at_top(root), subject)


def _commit_id(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{40,64}", text):
        raise TrussError(Reason.INVALID, f"{text[:80]!r} is not a commit's whole id.")
    return text
