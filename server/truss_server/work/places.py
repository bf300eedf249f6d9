"""Where a new chat works: in a plain folder, in a worktree that is there, or in a new one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1.file_pb2 import ResolveFolderRequest, ResolveFolderResponse
from truss_api.v1.host_pb2 import HOST_STATE_JOINED, Host
from truss_api.v1.session_pb2 import Session, WorktreeChoice
from truss_api.v1.task_pb2 import WORKSPACE_WORKTREE
from truss_link.host_work_pb2 import (
    FindSnapshotRequest,
    FindSnapshotResponse,
    PlanWorktreeRequest,
    PlanWorktreeResponse,
    ReadSandboxWishRequest,
    ReadSandboxWishResponse,
)
from truss_server.chat.lifecycle.places import Place
from truss_server.chat.sandbox import wishes
from truss_server.chat.turns.rules import title_from
from truss_server.core.names import one_line
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.forges.tickets import title_of
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import HOSTS, find_host
from truss_server.fleet.projects.rows import PROJECTS, project_at
from truss_server.work import from_pull, names, saving
from truss_server.work.machine import WorktreeMachine
from truss_server.work.rows import WORKTREES, find_worktree, worktree_round
from truss_server.work.stacks import choosing
from truss_server.work.worktree_pb2 import Asked, Worktree


@dataclass(frozen=True)
class WorktreePlaces:
    """Implements `Places`."""

    database: Database
    links: Links

    async def host_of(self, choice: WorktreeChoice) -> str:
        async with self.database.read() as db:
            return (await find_worktree(db, choice.worktree_id)).folder_host_id

    async def in_folder(self, host: Host, folder: str) -> Place:
        found = await self.links.ask(host, ResolveFolderRequest(host_id=host.id, path=folder), ResolveFolderResponse)
        asked = ReadSandboxWishRequest(host_id=host.id, root=found.checkout)
        read = await self.links.ask(host, asked, ReadSandboxWishResponse)

        async def place(tx: Transaction, chat: Session) -> None:
            if worktree := await worktree_round(tx, host.id, found.path):
                await _join(tx, chat, worktree)
            else:
                if read.problem and not chat.chosen_sandbox:
                    advice = "Until then, choose this chat's sandbox yourself, as with `--sandbox files`."
                    raise TrussError(Reason.BAD_MANIFEST, f"{read.problem} {advice}")
                chat.project_id = await project_at(tx, host.id, found.checkout, found.origin)
                await wishes.heed(tx, chat.project_id, read)
                await _remember_choice(tx, chat)
            chat.folder = found.path

        return place

    async def in_worktree(self, host: Host, folder: str, choice: WorktreeChoice, title: str) -> Place:
        if choice.stack_on and (choice.worktree_id or choice.start_point):
            raise TrussError(Reason.INVALID, "A stacked worktree is a new one, and starts from the one below it.")
        if choice.worktree_id:
            return partial(_share, choice.worktree_id)
        title = one_line(title) or title_from(choice.prompt)
        if choice.stack_on:
            lower_id, worktree, planned = await self._plan_stacked(host, choice, title)
        else:
            lower_id = ""
            worktree, planned = await self.plan(host, folder, choice, title)

        async def place(tx: Transaction, chat: Session) -> None:
            if lower_id:
                choosing.start_on(worktree, await choosing.find_lower(tx, lower_id, worktree.target))
            await create(tx, worktree, planned, Asked())
            await _join(tx, chat, worktree)
            await _remember_choice(tx, chat)

        return place

    async def as_it_was(self, source: Session, moments: Sequence[FindSnapshotRequest.Moment], title: str) -> Place:
        async with self.database.read() as db:
            host = await HOSTS.find(db, source.host_id)
            old = await WORKTREES.get(db, source.worktree_id) or Worktree(host_id=host.id, root=source.folder)
            merger = await HOSTS.find(db, old.host_id)
        asked = FindSnapshotRequest(host_id=host.id, folder=source.folder, moments=moments)
        found = await self.links.ask(host, asked, FindSnapshotResponse)
        starts = [*found.commits, old.fork_point]
        worktree, planned = await self._plan_from_any(host, merger, old, list(filter(None, starts)), title)
        worktree.subfolder = old.subfolder or worktree.subfolder
        worktree.checks.extend(old.checks)
        # Its files are as little the person's own as the source's were.
        worktree.foreign = old.foreign
        worktree.by_outsider = old.by_outsider
        choosing.start_beside(worktree, old)

        async def place(tx: Transaction, chat: Session) -> None:
            await create(tx, worktree, planned, Asked(snapshot=found.snapshot, forked_session_id=chat.id))
            await _join(tx, chat, worktree)

        return place

    async def _plan_stacked(
        self, host: Host, choice: WorktreeChoice, title: str
    ) -> tuple[str, Worktree, PlanWorktreeResponse]:
        """As `plan`, after the id of the one below. It is merged in the same checkout as that."""
        async with self.database.read() as db:
            lower = await choosing.find_lower(db, choice.stack_on, choice.target)
            merger = await HOSTS.find(db, lower.host_id)
        await choosing.require_commit(self.database, self.links, lower)
        own = WorktreeChoice(branch=choice.branch, target=lower.target)
        worktree, planned = await self._plan_on(host, merger, lower.root, own, title)
        worktree.subfolder = lower.subfolder
        return lower.id, worktree, planned

    async def _plan_from_any(
        self, host: Host, merger: Host, old: Worktree, commits: Sequence[str], title: str
    ) -> tuple[Worktree, PlanWorktreeResponse]:
        """From the first of these commits that the project still has, or else from the target."""
        for commit in commits:
            choice = WorktreeChoice(start_point=commit, target=old.target)
            try:
                return await self._plan_on(host, merger, old.root, choice, title)
            except TrussError as error:
                if error.reason != Reason.NOT_FOUND:
                    raise
        return await self._plan_on(host, merger, old.root, WorktreeChoice(target=old.target), title)

    async def plan(
        self, host: Host, folder: str, choice: WorktreeChoice, title: str
    ) -> tuple[Worktree, PlanWorktreeResponse]:
        """A worktree with its folder on this host, and what was found of its project. Nothing is stored yet."""
        merger = host
        if choice.project_id:
            async with self.database.read() as db:
                merger, folder = await _checkout_for(db, choice.project_id, host)
        elif folder and not host.local:
            merger = await self._holder_of(folder, host)
        return await self._plan_on(host, merger, folder, choice, title)

    async def _plan_on(
        self, host: Host, merger: Host, folder: str, choice: WorktreeChoice, title: str
    ) -> tuple[Worktree, PlanWorktreeResponse]:
        """`folder` is on the host that merges."""
        if not folder:
            raise TrussError(Reason.INVALID, "Name the folder or the project that the worktree is of.")
        fetched, source = None, from_pull.PullSource(self.database, self.links, merger, folder)
        if ticket := await source.named_by(choice.start_point):
            fetched = await source.fetch(ticket, choice.branch, choice.target)
            choice, title = WorktreeChoice(branch=fetched.branch, target=fetched.target), title or title_of(ticket)
        request = PlanWorktreeRequest(
            worktree_id=new_id(),
            folder=folder,
            title=title,
            branch=choice.branch and names.branch_name(choice.branch),
            start_point=choice.start_point and names.branch_name(choice.start_point),
            target=choice.target and names.target_name(choice.target),
            folder_elsewhere=merger.id != host.id,
            own_branch=bool(fetched and fetched.made),
        )
        planned = await self.links.ask(merger, request, PlanWorktreeResponse)
        if request.folder_elsewhere:
            folder_only = PlanWorktreeRequest(worktree_id=request.worktree_id, title=title, branch=planned.branch)
            planned.folder = (await self.links.ask(host, folder_only, PlanWorktreeResponse)).folder
        worktree = Worktree(
            id=request.worktree_id,
            title=title or planned.branch,
            host_id=merger.id,
            root=planned.root,
            subfolder=planned.subfolder,
            branch=planned.branch,
            made_up_branch="" if title or request.branch else planned.branch,
            target=planned.target,
            start_point=request.start_point,
            project_checks=planned.checks,
            workspace=WORKSPACE_WORKTREE,
            planned_folder=planned.folder,
            folder_host_id=host.id,
        )
        if fetched:
            worktree.MergeFrom(from_pull.origin_in(fetched))
        return worktree, planned

    async def _holder_of(self, folder: str, host: Host) -> Host:
        """This host, or the hub's own machine if only that has the folder."""
        try:
            await self.links.ask(host, ResolveFolderRequest(host_id=host.id, path=folder), ResolveFolderResponse)
        except TrussError as error:
            if error.reason != Reason.FOLDER_NOT_FOUND:
                raise
            async with self.database.read() as db:
                return await find_host(db, "")
        return host


async def create(tx: Transaction, worktree: Worktree, planned: PlanWorktreeResponse, asked: Asked) -> None:
    worktree.project_id = await project_at(tx, worktree.host_id, worktree.root, planned.origin)
    await wishes.heed(tx, worktree.project_id, planned)
    worktree.create_time.FromDatetime(tx.now)
    await names.require_own_branch(tx, worktree)
    await from_pull.require_unfollowed(tx, worktree.pull.url)
    machine = WorktreeMachine(worktree, tx.now)
    machine.place(worktree.folder_host_id)
    machine.prepare(asked)
    await saving.save(tx, machine)


def working_folder(worktree: Worktree) -> str:
    """Where its agents work."""
    return str(PurePosixPath(worktree.folder or worktree.planned_folder, worktree.subfolder))


async def _share(prefix: str, tx: Transaction, chat: Session) -> None:
    worktree = await find_worktree(tx, prefix)
    if worktree.workspace != WORKSPACE_WORKTREE or not (worktree.folder or worktree.planned_folder):
        raise TrussError(Reason.NOT_FOUND, f"“{worktree.title}” has no folder of its own now. Start a new worktree.")
    await _join(tx, chat, worktree)


async def _join(db: Reader, chat: Session, worktree: Worktree) -> None:
    chat.worktree_id = worktree.id
    chat.project_id = worktree.project_id
    chat.folder = working_folder(worktree)
    chat.task_id = worktree.id if worktree.HasField("card") else ""
    chat.chosen_sandbox = chat.chosen_sandbox or await from_pull.level_for(db, worktree, worktree.folder_host_id)


async def _remember_choice(tx: Transaction, chat: Session) -> None:
    project = await PROJECTS.find(tx, chat.project_id)
    if not chat.manager and project.prefers_worktrees != bool(chat.worktree_id):
        project.prefers_worktrees = bool(chat.worktree_id)
        await PROJECTS.save(tx, project)


async def _checkout_for(db: Reader, project_id: str, host: Host) -> tuple[Host, str]:
    """This host's own, or else that of the first host that can be asked."""
    project = await PROJECTS.find(db, project_id)
    found = [(await HOSTS.find(db, each.host_id), each.path) for each in project.checkouts]
    return min(found, key=lambda each: (each[0].id != host.id, each[0].state != HOST_STATE_JOINED, not each[0].online))
