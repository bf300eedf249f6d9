"""Keeps a worktree's own git folder and the project's repository in step."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakValueDictionary

from truss_agent.features.worktrees import mirroring, submodules, tips
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.planning import require_usable_name
from truss_agent.features.worktrees.refs import HEADS, REMOTES, TAGS, Listing
from truss_agent.features.worktrees.target import target_in
from truss_agent.features.worktrees.tips import card_ref
from truss_agent.features.worktrees.travel import Travel
from truss_agent.features.worktrees.unlinking import give_own_git_folder
from truss_agent.features.worktrees.worktrees import Record, Worktrees
from truss_agent.machine.git import borrowing, lfs
from truss_agent.machine.git.borrowing import GitFolders
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError
from truss_link.host_work_pb2 import CollectBranchRequest, RenameBranchRequest


@dataclass
class Carried:
    """How a worktree's branch stands with the project's, once all that could be carried has been."""

    # The project's tip, if it has commits that the worktree could not take.
    diverged: str = ""
    # Why the project could not take the worktree's commits.
    refusal: str = ""
    warnings: list[str] = field(default_factory=list)
    # What was read on the way: the branch's tip in the worktree, the branch that is checked out there, and the target.
    tip: str = ""
    current_branch: str = ""
    onto: str = ""
    target_warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Pair:
    worktree_id: str
    project: Git
    folders: GitFolders
    own: Git
    project_refs: Listing
    own_refs: Listing

    @classmethod
    async def read(cls, worktree_id: str, project: Git, own: Git) -> "_Pair":
        await GitFolders.of(own)  # it raises if its `.git` has been pointed elsewhere
        project_refs, own_refs = await asyncio.gather(
            Listing.of(project, HEADS, REMOTES, TAGS, card_ref(worktree_id, "")), Listing.of(own, HEADS)
        )
        return cls(worktree_id, project, await GitFolders.of(project), own, project_refs, own_refs)

    @property
    def git_folder(self) -> Path:
        return self.own.folder / ".git"


class Carrier:
    """Call none of its methods inside `Checkouts.locked`."""

    def __init__(self, worktrees: Worktrees, checkouts: Checkouts, travel: Travel) -> None:
        self._worktrees = worktrees
        self._checkouts = checkouts
        self._travel = travel
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def alone(self, worktree_id: str) -> asyncio.Lock:
        """Nothing is carried while this is held."""
        return self._locks.setdefault(worktree_id, asyncio.Lock())

    async def carry(self, worktree_id: str, *, in_job: bool = False, replacing: str = "") -> Carried:
        """Each side takes the other's commits, and the worktree the project's other refs.

        Outside a job, no file changes under anyone at work, and a branch that the person has deleted stays so until
        the next commit. The project's branch gives way if it is at `replacing`.
        """
        async with self.alone(worktree_id):
            record = self._worktrees.record(worktree_id)
            if not record or not record.whole:
                return Carried()
            await give_own_git_folder(self._worktrees, worktree_id, record)
            carried = Carried()
            pair = await _Pair.read(worktree_id, Git.at_top(record.root), self._worktrees.git(worktree_id))
            if not (pair.own_refs.tip_of(record.branch) and pair.project_refs.tip_of(record.branch)):
                carried.warnings = await self._follow_rename(pair, record)
                pair = await _Pair.read(worktree_id, pair.project, pair.own)
            carried.tip = pair.own_refs.tip_of(record.branch)
            carried.current_branch = await pair.own_refs.current_branch()
            await self._read_target(pair, record, carried)
            await self._carry_branch(pair, record.branch, carried, in_job, replacing)
            await _mirror(pair, record, carried.onto)
            return carried

    async def refresh(self, worktree_id: str) -> list[str]:
        """Brings its settings up to the project's, and its submodules to its commit. Returns what could not be done."""
        record = self._worktrees.record(worktree_id)
        if not record or not record.whole:
            return []
        project, own = Git.at_top(record.root), self._worktrees.git(worktree_id)
        folders = await GitFolders.of(project)
        await borrowing.inherit(project, folders, own, own.folder / ".git")
        return await submodules.fill(own, folders.common)

    async def collect(self, request: CollectBranchRequest) -> str:
        """Takes another host's commits, by way of the folder that the worktree had here, if that is still there."""
        worktree_id = request.worktree_id
        await self.carry(worktree_id, in_job=True)
        record = self._worktrees.record(worktree_id)
        own = self._worktrees.git(worktree_id) if record and record.whole else None
        tip = await self._travel.collect(Git.at_top(request.root), request, own)
        if refusal := (await self.carry(worktree_id, in_job=True)).refusal:
            raise TrussError(Reason.BRANCH_MOVED, refusal)
        return tip

    async def rename(self, request: RenameBranchRequest) -> None:
        worktree_id, old, new = request.worktree_id, request.branch, request.new_name
        project = await self._travel.repository(request.repository.root, request.repository.project_id)
        async with self.alone(worktree_id):
            repositories = [project]
            if record := self._worktrees.record(worktree_id):
                await give_own_git_folder(self._worktrees, worktree_id, record)
                repositories.append(self._worktrees.git(worktree_id))
            waiting = [git for git in repositories if not await _is_renamed(git, old, new)]
            for git in waiting:
                await require_usable_name(git, new, instead_of=old)
            for git in reversed(waiting):
                if await repo.tip_of(git, old):
                    await git.run("branch", "--move", old, new)
            self._worktrees.rename(worktree_id, new)

    async def _read_target(self, pair: _Pair, record: Record, carried: Carried) -> None:
        if record.away:
            carried.onto = pair.project_refs.id_of(card_ref(pair.worktree_id, "target"))
            carried.target_warnings = self._travel.target_warnings(pair.worktree_id)
        else:
            target = await target_in(pair.project_refs, record.target)
            carried.onto, carried.target_warnings = target.tip, self._travel.remotes.warnings(pair.project, target)

    async def _follow_rename(self, pair: _Pair, record: Record) -> list[str]:
        """Gives the other side, and `record`, a new name that the branch got on either. Returns why it cannot."""
        old = record.branch
        for git, other in ((pair.own, pair.project), (pair.project, pair.own)):
            if await repo.tip_of(git, old) or not (new := await tips.renamed_to(git, old)):
                continue
            try:
                await self._rename_in(other, pair, record, new)
            except TrussError as error:
                if git is pair.project or error.reason not in (Reason.BUSY, Reason.INVALID):
                    return [f"Its branch was renamed to {new}, which could not be followed. {error.message}"]
                await git.run("branch", "--move", new, old)
                mirroring.forget(pair.git_folder, repo.ref(new))
                return [f"Its branch keeps the name {old}. {error.message}"]
            record.branch = new
            self._worktrees.rename(pair.worktree_id, new)
            break
        return []

    async def _rename_in(self, git: Git, pair: _Pair, record: Record, new: str) -> None:
        done = await _is_renamed(git, record.branch, new)
        if not done and git is pair.project:
            await require_usable_name(git, new, instead_of=record.branch)
        if record.away:
            await self._travel.rename(pair.worktree_id, new)
        if not done and await repo.tip_of(git, record.branch):
            await git.run("branch", "--move", record.branch, new)

    async def _carry_branch(self, pair: _Pair, branch: str, carried: Carried, in_job: bool, replacing: str) -> None:
        project, own = pair.project, pair.own
        mine, theirs = carried.tip, pair.project_refs.tip_of(branch)
        both = pair.project_refs.id_of(card_ref(pair.worktree_id, "carried"))
        shared = theirs if replacing and replacing == theirs else both
        if mine and mine != theirs and (mine != shared or (in_job and not theirs)):
            await _send(pair, mine, shared)
            try:
                why = "truss: from its worktree"
                # Where the person has the branch checked out, its hooks may be files that the agent wrote.
                taking = project.taking_from(own.folder)
                followed = await tips.follow(self._checkouts, taking, branch, theirs, mine, shared, why)
            except TrussError as error:
                where = await repo.tree_on(project, branch) or project.folder
                advice = "Commit or stash what is in the way there, or switch to another branch."
                carried.refusal = f"{branch} in {where} cannot take its worktree's commits. {advice} {error.message}"
                return
            if not followed:
                carried.diverged = theirs
                return
            theirs = followed
        if theirs and theirs != mine:
            if not mine and await tips.renamed_to(own, branch):  # to bring the old name back would undo that
                return
            if not in_job and self._checkouts.workers_in(own.folder):
                return
            caught_up = await self._catch_up(pair, branch, theirs, shared)
            carried.tip = await repo.tip_of(own, branch)
            if not caught_up:
                carried.diverged = theirs
                return
        if theirs and theirs != both:
            await tips.hold(project, pair.worktree_id, theirs)

    async def _catch_up(self, pair: _Pair, branch: str, theirs: str, shared: str) -> bool:
        if operation_in(pair.git_folder):
            return False
        try:
            mine = await repo.tip_of(pair.own, branch)
            tip = await tips.follow(self._checkouts, pair.own, branch, mine, theirs, shared, "truss: from the project")
        except TrussError:  # uncommitted work is in the way, which a sync can merge
            return False
        await submodules.fill(pair.own, pair.folders.common)
        return await repo.contains(pair.own, tip, theirs)


def operation_in(git_folder: Path) -> str:
    """The merge or rebase that is unfinished there, as WorkStatus names it."""
    if (git_folder / "rebase-merge").exists() or (git_folder / "rebase-apply").exists():
        return "rebase"
    return "merge" if (git_folder / "MERGE_HEAD").exists() else ""


async def _is_renamed(git: Git, old: str, new: str) -> bool:
    return not await repo.tip_of(git, old) and await tips.renamed_to(git, old) == new


async def _send(pair: _Pair, tip: str, shared: str) -> None:
    """Gives the project all that a commit needs, and moves no ref."""
    own, common = pair.own, pair.folders.common
    await repo.take_objects(pair.project, own, tip)
    if (pair.git_folder / "lfs").exists():
        names = await lfs.named_by(own.patient(), [tip, f"^{shared}"] if shared else [tip])
        store = await lfs.store_of(pair.project, common)
        await asyncio.to_thread(lfs.share, pair.git_folder / "lfs/objects", store, names)
    if not (own.folder / ".gitmodules").exists():
        return
    known = await submodules.listed(own, shared) if shared else []
    for each in set(await submodules.listed(own, tip)).difference(known):
        if (inner := own.inside(each.path)) and await inner.resolve(f"{each.commit}^{{commit}}"):
            receiver = await submodules.receiving(common, each.name, each.commit)
            await repo.take_objects(receiver, inner, each.commit, shallow=True)
            await submodules.hold(receiver, each.commit)


async def _mirror(pair: _Pair, record: Record, onto: str) -> None:
    refs = mirroring.for_worktree(mirroring.refs_in(pair.project_refs), record.branch, record.target, onto)
    await mirroring.mirror(pair.own, pair.git_folder, pair.folders.common, refs, record.branch)
