"""Which worktree or checkout a request means, and the terms on which its previews run."""

from typing import NamedTuple

from truss_api.errors import Reason, TrussError
from truss_api.v1.file_pb2 import ResolveFolderRequest, ResolveFolderResponse
from truss_api.v1.host_pb2 import Host
from truss_api.v1.preview_pb2 import Preview, PreviewPlace
from truss_api.v1.project_pb2 import TRUST_UNTRUSTED
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_UNSPECIFIED
from truss_api.v1.session_pb2 import Session
from truss_api.v1.task_pb2 import WORKSPACE_CHECKOUT
from truss_api.v1.work_pb2 import WORK_STATE_PREPARING
from truss_link.host_work_pb2 import ReadSandboxWishRequest, ReadSandboxWishResponse
from truss_link.previews_pb2 import PreviewSite
from truss_server.chat.sandbox import wishes
from truss_server.chat.sandbox.terms import common_to, terms_of
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import HOSTS, find_host
from truss_server.fleet.projects.rows import owner_of, project_at, root_of, trust_of
from truss_server.work.confining import terms_of_job
from truss_server.work.rows import WORKTREES, find_worktree, worktree_round
from truss_server.work.worktree_pb2 import Worktree


class Located(NamedTuple):
    host: Host
    site: PreviewSite


async def locate(database: Database, links: Links, place: PreviewPlace) -> Located:
    async with database.read() as db:
        if place.work_id:
            return await locate_work(db, place.work_id)
        if not place.folder:
            raise TrussError(Reason.INVALID, "Name a worktree, a card or a chat, or else a folder.")
        host = await find_host(db, place.host_id)
    found = await links.ask(host, ResolveFolderRequest(host_id=host.id, path=place.folder), ResolveFolderResponse)
    async with database.read() as db:
        if worktree := await worktree_round(db, host.id, found.path):
            return Located(host, await _of_worktree(db, worktree))
        if found.checkout != found.project_root:
            raise TrussError(Reason.NOT_FOUND, f"{found.project_root} is of a worktree that is no longer in use.")
        return Located(host, await _of_checkout(db, host.id, found.project_root))


async def with_project(database: Database, links: Links, located: Located) -> Located:
    """For a checkout that no chat has worked in, whose truss.toml may narrow its sandbox."""
    host, root = located.host, located.site.folder
    found = await links.ask(host, ResolveFolderRequest(host_id=host.id, path=root), ResolveFolderResponse)
    read = await links.ask(host, ReadSandboxWishRequest(host_id=host.id, root=root), ReadSandboxWishResponse)

    async def add(tx: Transaction) -> Located:
        await wishes.heed(tx, await project_at(tx, host.id, root, found.origin), read)
        return Located(host, await _of_checkout(tx, host.id, root))

    return await database.write(add)


async def locate_work(db: Reader, prefix: str) -> Located:
    """By the start of the id of a worktree, its card or any chat."""
    starting = "SELECT 1 FROM {} WHERE id >= ?1 AND id < ?1 || char(1114111)"
    if not await db.value(starting.format("worktrees"), prefix):
        if not await db.value(starting.format("sessions"), prefix):
            raise TrussError(Reason.NOT_FOUND, f"There is no worktree, card or chat {prefix[:80]!r}.")
        if not (chat := await SESSIONS.find(db, prefix)).worktree_id:
            root = await root_of(db, chat.project_id, chat.host_id) or chat.folder
            return Located(await HOSTS.find(db, chat.host_id), await _of_checkout(db, chat.host_id, root))
    worktree = await find_worktree(db, prefix)
    if worktree.workspace == WORKSPACE_CHECKOUT:
        return Located(await HOSTS.find(db, worktree.host_id), await _of_checkout(db, worktree.host_id, worktree.root))
    if not (worktree.folder_host_id and (worktree.folder or worktree.planned_folder)):
        raise TrussError(Reason.NOT_FOUND, f"“{worktree.title}” has no folder now. A prompt prepares one.")
    return Located(await HOSTS.find(db, worktree.folder_host_id), await _of_worktree(db, worktree))


async def site_of(db: Reader, preview: Preview) -> PreviewSite | None:
    """As it is now. None if its worktree was deleted."""
    if preview.worktree_id:
        worktree = await WORKTREES.get(db, preview.worktree_id)
        if not worktree:
            return None
        site = await _of_worktree(db, worktree, preview.host_id)
        site.folder = preview.folder
        return site
    site = await _of_checkout(db, preview.host_id, preview.folder)
    site.moved = bool(preview.project_id) and site.project_id != preview.project_id
    return site


async def _of_worktree(db: Reader, worktree: Worktree, host_id: str = "") -> PreviewSite:
    return PreviewSite(
        folder=worktree.folder or worktree.planned_folder,
        worktree_id=worktree.id,
        project_id=worktree.project_id,
        sandbox=await terms_of_job(db, worktree, host_id or worktree.folder_host_id),
        preparing=worktree.state == WORK_STATE_PREPARING,
        distrusted=await trust_of(db, worktree.project_id) == TRUST_UNTRUSTED,
    )


async def _of_checkout(db: Reader, host_id: str, root: str) -> PreviewSite:
    """Its previews run what its agents wrote, so they are as confined as any of its open chats, or else as its last."""
    project_id = await owner_of(db, host_id, root)
    here = "project_id = ? AND host_id = ? AND worktree_id = ''"
    chats = await SESSIONS.select(db, f"{here} AND NOT archived", project_id, host_id)
    chats = chats or await SESSIONS.select(
        db, f"seq = (SELECT max(seq) FROM sessions WHERE {here})", project_id, host_id
    )
    if len(chats) != 1:  # then only the project's own grants count
        levels = {chat.chosen_sandbox for chat in chats} or {SANDBOX_LEVEL_UNSPECIFIED}
        chats = [Session(project_id=project_id, host_id=host_id, chosen_sandbox=level) for level in levels]
    terms = common_to([await terms_of(db, chat) for chat in chats])
    distrusted = await trust_of(db, project_id) == TRUST_UNTRUSTED
    return PreviewSite(folder=root, project_id=project_id, sandbox=terms, distrusted=distrusted)
