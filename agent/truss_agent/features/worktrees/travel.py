"""A worktree's commits on their way between the host that merges it and another that works on it.

They go through the hub as git packs, so the two need no remote in common and no way to reach each other.
"""

import asyncio
import tempfile
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path
from weakref import WeakValueDictionary

import grpc

from truss_agent.features.worktrees import parcels
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.remotes import Remotes
from truss_agent.features.worktrees.tips import card_ref, follow
from truss_agent.machine.credentials import Credentials, Metadata
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import valid_text
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_link import host_work_pb2 as pb
from truss_link.job_pb2 import Job
from truss_link.node_pb2 import DeliverBranchRequest, FetchPackRequest
from truss_link.node_pb2_grpc import NodeServiceStub

_OTHER_HOST_AWAY = (Reason.HOST_OFFLINE, Reason.TIMED_OUT)
_RENAME_SECONDS = 10


class Travel:
    def __init__(self, clones: Path, credentials: Credentials, checkouts: Checkouts, remotes: Remotes) -> None:
        self.remotes = remotes
        # By worktree: what the host that merges it last said of its target and its remote.
        self._target_warnings: dict[str, list[str]] = {}
        self._outlets: dict[str, pb.Outlet] = {}
        self._remote_news: dict[str, pb.RemoteNews] = {}
        self._checkouts = checkouts
        self._clones = clones.resolve()
        self._credentials = credentials
        self._cloning = asyncio.Lock()
        # By worktree. Held by whatever moves its `shared`.
        self._exchanging: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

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
        async with self._exchanging.setdefault(job.worktree_id, asyncio.Lock()):
            return await self._catch_up(git, job)

    async def _catch_up(self, git: Git, job: Job) -> str:
        sent = await self._fetch(git, job.worktree_id, job.id)
        if not (onto := sent.tips.get(job.target)):
            raise TrussError(Reason.NOT_FOUND, f"The host that merges this work has no branch {job.target}.")
        self._target_warnings[job.worktree_id] = list(sent.warnings)
        self._outlets[job.worktree_id] = sent.outlet
        if sent.HasField("remote_news"):
            self._remote_news[job.worktree_id] = sent.remote_news
        await git.unobserved().run("update-ref", card_ref(job.worktree_id, "target"), onto)
        if job.below.branch:
            below, name = sent.tips.get(job.below.branch), card_ref(job.worktree_id, "below")
            await git.unobserved().run("update-ref", *((name, below) if below else ("-d", name)))
        if not job.root:
            await git.unobserved().run("update-ref", repo.ref(job.target), onto)
            for key, value in (("user.name", sent.user_name), ("user.email", sent.user_email)):
                if value and not await git.text("config", key, ok=(0, 1)):
                    await git.run("config", "--", key, value)
        tip = sent.tips.get(job.branch)
        if tip and (job.WhichOneof("kind") in ("prepare", "sync") or job.verify.catch_up):
            shared = card_ref(job.worktree_id, "shared")
            try:
                await _follow(self._checkouts, git, job.worktree_id, job.branch, tip, await git.resolve(shared))
            except TrussError:
                if not job.HasField("sync"):  # which brings in what is `incoming`
                    raise
            else:
                await _note_shared(git, job.worktree_id, tip)
        return onto

    async def incoming(self, git: Git, worktree_id: str, branch: str) -> str:
        """The other host's tip, if that has commits which the branch could not take."""
        theirs = await git.resolve(card_ref(worktree_id, "incoming"))
        return "" if not theirs or await repo.contains(git, await repo.tip_of(git, branch), theirs) else theirs

    async def give_way(self, git: Git, worktree_id: str, commit: str) -> None:
        """Lets the next delivery replace the other host's commits, if `commit` is their tip."""
        if commit == await git.resolve(card_ref(worktree_id, "incoming")):
            await _note_shared(git, worktree_id, commit)

    def target_warnings(self, worktree_id: str) -> list[str]:
        """Why its target may not be as its remote has it, as the host that merges it last said."""
        return self._target_warnings.get(worktree_id, [])

    def outlet(self, worktree_id: str) -> pb.Outlet:
        return self._outlets.get(worktree_id, pb.Outlet())

    def take_remote_news(self, worktree_id: str) -> pb.RemoteNews:
        """What came with the `catch_up` of a sync."""
        return self._remote_news.pop(worktree_id, pb.RemoteNews())

    async def deliver(self, git: Git, job: Job) -> None:
        """Gives the host that merges the branch as it is, and waits for as long as that host is away."""
        async with self._exchanging.setdefault(job.worktree_id, asyncio.Lock()):
            request = DeliverBranchRequest(request_id=new_id(), worktree_id=job.worktree_id, job_id=job.id)
            request.shared = await git.resolve(card_ref(job.worktree_id, "shared"))
            delivered = await self._credentials.call(
                lambda channel, metadata: NodeServiceStub(channel).DeliverBranch(request, metadata=metadata),
                _OTHER_HOST_AWAY,
            )
            await _note_shared(git, job.worktree_id, delivered.tip)

    async def deliver_news(self, git: Git, worktree_id: str, branch: str, target: str) -> None:
        """With no job: delivers the branch if it has moved. If it has moved there too, that becomes `incoming`."""
        known = [await git.resolve(card_ref(worktree_id, name)) for name in ("shared", "incoming")]
        if await repo.tip_of(git, branch) in known or await self.incoming(git, worktree_id, branch):
            return
        job = Job(worktree_id=worktree_id, root=str(git.folder), branch=branch, target=target)
        try:
            await self.deliver(git, job)
        except TrussError as error:
            if error.reason is not Reason.BRANCH_MOVED:
                raise
            job.verify.catch_up = True
            await self.catch_up(git, job)

    async def rename(self, worktree_id: str, new_name: str) -> None:
        """Has the host that merges rename the branch too, which refuses a name that it has."""
        request = DeliverBranchRequest(request_id=new_id(), worktree_id=worktree_id, new_name=new_name)
        try:
            # A delivery that is under way would make the branch there again, by its old name.
            async with asyncio.timeout(_RENAME_SECONDS), self._exchanging.setdefault(worktree_id, asyncio.Lock()):
                await self._credentials.call(
                    lambda channel, metadata: NodeServiceStub(channel).DeliverBranch(request, metadata=metadata)
                )
        except TimeoutError:
            raise TrussError(Reason.TIMED_OUT, "The host that merges it did not answer.") from None

    async def collect(self, git: Git, request: pb.CollectBranchRequest, worktree: Git | None) -> str:
        """On the host that merges, into any `worktree` that it has there too. Returns the tip that was sent."""
        if not (tip := (await self._fetch(git, request.worktree_id, request.job_id)).tips.get(request.branch)):
            raise TrussError(Reason.NOT_FOUND, f"The host that worked on it has no branch {request.branch}.")
        await _follow(self._checkouts, git, request.worktree_id, request.branch, tip, request.shared, worktree)
        return tip

    async def pack(
        self, request: pb.ReadPackRequest, of_remote: pb.ReadPackResponse
    ) -> AsyncGenerator[pb.ReadPackResponse, None]:
        """What is said `of_remote` goes with the first piece."""
        git = await self.repository(request.repository.root, request.repository.project_id)
        tips = {branch: tip for branch in request.branches if (tip := await repo.tip_of(git, branch))}
        warnings = []
        if request.target:
            target = await self.remotes.fetched(git, request.target)
            warnings = self.remotes.warnings(git, target)
            if target.tip:
                tips[request.target] = target.tip
        name, email = [valid_text(await git.text("config", key, ok=(0, 1))) for key in ("user.name", "user.email")]
        first = pb.ReadPackResponse(tips=tips, user_name=name, user_email=email, warnings=warnings)
        first.MergeFrom(of_remote)
        yield first
        async with aclosing(parcels.send(git, _commits_in(first), set(request.haves))) as pieces:
            async for piece in pieces:
                yield piece

    async def _fetch(self, git: Git, worktree_id: str, job_id: str) -> pb.ReadPackResponse:
        """Stores the other host's objects, and moves no ref."""
        request = FetchPackRequest(worktree_id=worktree_id, job_id=job_id, haves=await parcels.haves(git))
        self._clones.mkdir(exist_ok=True)

        async def attempt(channel: grpc.aio.Channel, metadata: Metadata) -> pb.ReadPackResponse:
            sent = None
            with tempfile.TemporaryDirectory(dir=self._clones, prefix=".") as folder:
                receiver = parcels.Receiver(Path(folder))
                async for response in NodeServiceStub(channel).FetchPack(request, metadata=metadata):
                    sent = sent or response.piece
                    receiver.take(response.piece)
                if not sent or not all(map(parcels.COMMIT.fullmatch, _commits_in(sent))):
                    raise TrussError(Reason.INVALID, "The other host named something that is not a commit.")
                if receiver.has_large_files and git.folder.parent == self._clones:
                    await _turn_on_lfs(git)
                await receiver.store(git, _commits_in(sent))
            return sent

        sent = await self._credentials.call(attempt, _OTHER_HOST_AWAY)
        if not await parcels.has_all(git, _commits_in(sent)):
            advice = "If its checkout is shallow, run `git fetch --unshallow` there."
            raise TrussError(Reason.GIT_FAILED, f"The other host did not send the branch's whole history. {advice}")
        return sent


def _commits_in(first: pb.ReadPackResponse) -> set[str]:
    return {*first.tips.values(), *filter(None, [first.remote_news.commit])}


async def _turn_on_lfs(git: Git) -> None:
    try:
        await git.run("lfs", "install", "--local", "--skip-repo")
    except TrussError as error:
        raise TrussError(Reason.GIT_FAILED, "This project uses Git LFS. Install git-lfs on this host.") from error


async def _note_shared(git: Git, worktree_id: str, tip: str) -> None:
    orders = f"update {card_ref(worktree_id, 'shared')} {tip}\ndelete {card_ref(worktree_id, 'incoming')}\n"
    await git.unobserved().run("update-ref", "--stdin", stdin=orders.encode())


async def _follow(
    checkouts: Checkouts, git: Git, worktree_id: str, branch: str, theirs: str, shared: str, worktree: Git | None = None
) -> None:
    """Takes the other host's tip, or else keeps it as `incoming` and raises BRANCH_MOVED."""
    incoming = card_ref(worktree_id, "incoming")
    kept = f"The other host's commits are at {incoming} in {git.folder}."
    try:
        holder = worktree or git
        mine = await repo.tip_of(holder, branch)
        if await follow(checkouts, holder, branch, mine, theirs, shared, "truss: from another host"):
            await git.unobserved().run("update-ref", "-d", incoming)
            return
        said = f"{branch} has different commits on two hosts. `trussctl worktree sync {worktree_id[:8]}` joins them."
        said = f"{said} {kept}"
    except TrussError as error:
        said = f"{kept} Merge them into the branch there. {error.message}"
    await git.unobserved().run("update-ref", incoming, theirs)
    raise TrussError(Reason.BRANCH_MOVED, said)
