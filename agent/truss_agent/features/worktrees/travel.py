"""A card's commits on their way between the host that merges it and another that works on it.

They go through the hub as git packs, so the two need no remote in common and no way to reach each other.
"""

import asyncio
import re
import tempfile
from collections.abc import AsyncGenerator
from dataclasses import replace
from pathlib import Path

import grpc

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.remotes import Remotes
from truss_agent.features.worktrees.target import find_target
from truss_agent.machine.credentials import Credentials, Metadata
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import valid_text
from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_link import host_work_pb2 as pb
from truss_link.job_pb2 import Job
from truss_link.node_pb2 import DeliverBranchRequest, FetchPackRequest
from truss_link.node_pb2_grpc import NodeServiceStub

_OTHER_HOST_AWAY = (Reason.HOST_OFFLINE, Reason.TIMED_OUT)
_PACK_SECONDS = 3600
_HAVES = 300
_COMMIT = re.compile(r"[0-9a-f]{40,64}")


def card_ref(worktree_id: str, name: str) -> str:
    """`shared` is the tip that both hosts last had; `target` and `incoming` are what the other one last sent."""
    return f"refs/truss/cards/{worktree_id}/{name}"


class Travel:
    def __init__(self, clones: Path, credentials: Credentials, checkouts: Checkouts, remotes: Remotes) -> None:
        self.remotes = remotes
        # By worktree: what the host that merges it last said of its target.
        self._target_warnings: dict[str, list[str]] = {}
        self._checkouts = checkouts
        self._clones = clones.resolve()
        self._credentials = credentials
        self._cloning = asyncio.Lock()

    async def repository(self, root: str, project_id: str) -> Git:
        """The user's checkout, or else a repository of the node's own, which starts empty."""
        if root:
            return Git.at_top(root)
        if not project_id.isalnum():
            raise TrussError(Reason.INVALID, f"{project_id[:80]!r} is not a project's id.")
        folder = self._clones / project_id
        async with self._cloning:
            if not (folder / ".git/HEAD").exists():
                folder.mkdir(parents=True, exist_ok=True)
                await Git(folder).run("init", "--quiet", "--initial-branch=truss/unused")
        return Git.at_top(str(folder))

    async def catch_up(self, git: Git, job: Job) -> str:
        """On the host that works: gets the target's tip, which it returns, and what else the branch has there."""
        sent = await self._fetch(git, job.worktree_id, job.id)
        if not (onto := sent.tips.get(job.target)):
            raise TrussError(Reason.NOT_FOUND, f"The host that merges this work has no branch {job.target}.")
        self._target_warnings[job.worktree_id] = list(sent.warnings)
        await git.unobserved().run("update-ref", card_ref(job.worktree_id, "target"), onto)
        if not job.root:
            await git.unobserved().run("update-ref", repo.ref(job.target), onto)
            for key, value in (("user.name", sent.user_name), ("user.email", sent.user_email)):
                if value and not await git.text("config", key, ok=(0, 1)):
                    await git.run("config", "--", key, value)
        tip = sent.tips.get(job.branch)
        if tip and (job.WhichOneof("kind") in ("prepare", "sync") or job.verify.catch_up):
            shared = card_ref(job.worktree_id, "shared")
            await _follow(self._checkouts, git, job.worktree_id, job.branch, tip, await git.resolve(shared))
            await git.unobserved().run("update-ref", shared, tip)
        return onto

    async def warnings(self, git: Git, worktree_id: str, target: str, *, away: bool) -> list[str]:
        """Why a worktree's target may not be as its remote has it."""
        return self._target_warnings.get(worktree_id, []) if away else await self.remotes.warnings(git, target)

    async def deliver(self, git: Git, job: Job, commit: str) -> None:
        """Waits for as long as the host that merges is away."""
        request = DeliverBranchRequest(request_id=job.id, worktree_id=job.worktree_id, job_id=job.id)
        request.shared = await git.resolve(card_ref(job.worktree_id, "shared"))
        await self._credentials.call(
            lambda channel, metadata: NodeServiceStub(channel).DeliverBranch(request, metadata=metadata),
            _OTHER_HOST_AWAY,
        )
        await git.unobserved().run("update-ref", card_ref(job.worktree_id, "shared"), commit)

    async def collect(self, git: Git, request: pb.CollectBranchRequest) -> None:
        """On the host that merges."""
        if not (tip := (await self._fetch(git, request.worktree_id, request.job_id)).tips.get(request.branch)):
            raise TrussError(Reason.NOT_FOUND, f"The host that worked on this card has no branch {request.branch}.")
        await _follow(self._checkouts, git, request.worktree_id, request.branch, tip, request.shared)

    async def pack(self, request: pb.ReadPackRequest) -> AsyncGenerator[pb.ReadPackResponse, None]:
        git = await self.repository(request.repository.root, request.repository.project_id)
        tips = {branch: tip for branch in request.branches if (tip := await repo.tip_of(git, branch))}
        warnings = []
        if request.target:
            await self.remotes.refresh(git, request.target)
            warnings = await self.remotes.warnings(git, request.target)
            if onto := (await find_target(git, request.target)).tip:
                tips[request.target] = onto
        name, email = [valid_text(await git.text("config", key, ok=(0, 1))) for key in ("user.name", "user.email")]
        yield pb.ReadPackResponse(tips=tips, user_name=name, user_email=email, warnings=warnings)
        asked = "".join(f"{each}\n" for each in request.haves if _COMMIT.fullmatch(each)).encode()
        answers = (await git.text("cat-file", "--batch-check=%(objectname)", stdin=asked)).splitlines()
        revisions = "".join(f"{each}\n" for each in (*tips.values(), *(f"^{a}" for a in answers if " " not in a)))
        options = ("--revs", "--thin", "--stdout", "--delta-base-offset", "--quiet")
        packer = replace(git, seconds=_PACK_SECONDS)
        async with packer.reading("pack-objects", *options, stdin=revisions.encode()) as output:
            while data := await output.read(limits.PIECE):
                yield pb.ReadPackResponse(data=data)

    async def _fetch(self, git: Git, worktree_id: str, job_id: str) -> pb.ReadPackResponse:
        """Stores the other host's objects, and moves no ref."""
        newest = ("for-each-ref", f"--count={_HAVES}", "--sort=-committerdate", "--format=%(objectname)")
        haves = (await git.text(*newest, "refs/heads", "refs/remotes", "refs/truss/cards")).split()
        haves += (await git.text("rev-list", f"--max-count={_HAVES}", "--branches", "--remotes")).split()
        request = FetchPackRequest(worktree_id=worktree_id, job_id=job_id, haves=set(haves))
        git = replace(git, seconds=_PACK_SECONDS)
        self._clones.mkdir(exist_ok=True)

        async def attempt(channel: grpc.aio.Channel, metadata: Metadata) -> pb.ReadPackResponse:
            sent = pb.ReadPackResponse()
            with tempfile.TemporaryFile(dir=self._clones) as pack:
                async for response in NodeServiceStub(channel).FetchPack(request, metadata=metadata):
                    pack.write(response.piece.data)
                    response.piece.ClearField("data")
                    sent.MergeFrom(response.piece)
                if not all(map(_COMMIT.fullmatch, sent.tips.values())):
                    raise TrussError(Reason.INVALID, "The other host named something that is not a commit.")
                if not await _has_all(git, sent):
                    await git.run("index-pack", "--stdin", "--fix-thin", stdin=pack)
            return sent

        sent = await self._credentials.call(attempt, _OTHER_HOST_AWAY)
        if not await _has_all(git, sent):
            advice = "If its checkout is shallow, run `git fetch --unshallow` there."
            raise TrussError(Reason.GIT_FAILED, f"The other host did not send the branch's whole history. {advice}")
        return sent


async def _has_all(git: Git, sent: pb.ReadPackResponse) -> bool:
    try:
        await git.run("rev-list", "--objects", "--quiet", *sent.tips.values(), "--not", "--all")
    except TrussError:
        return False
    return True


async def _follow(checkouts: Checkouts, git: Git, worktree_id: str, branch: str, theirs: str, shared: str) -> None:
    """Takes the other host's tip, unless that would drop commits which only this host has."""
    mine = await repo.tip_of(git, branch)
    if mine and (theirs in (mine, shared) or (mine != shared and await repo.contains(git, mine, theirs))):
        return
    try:
        if mine and mine != shared and not await repo.contains(git, theirs, mine):
            raise TrussError(Reason.BRANCH_MOVED, f"{branch} has different commits on two hosts.")
        await repo.move_branch(checkouts, git, branch, mine, theirs, "truss: from another host")
    except TrussError as error:
        incoming = card_ref(worktree_id, "incoming")
        await git.unobserved().run("update-ref", incoming, theirs)
        kept = f"The other host's commits are at {incoming} in {git.folder}: merge them into the branch there."
        said = f"{error.message} {kept}" if error.reason is Reason.BRANCH_MOVED else f"{kept} {error.message}"
        raise TrussError(Reason.BRANCH_MOVED, said) from error


async def forget(git: Git, worktree_id: str) -> None:
    commands = "".join(f"delete {card_ref(worktree_id, name)}\n" for name in ("shared", "target"))
    await git.unobserved().run("update-ref", "--stdin", stdin=commands.encode())
