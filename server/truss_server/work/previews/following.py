"""Tells a node when the terms of a place with previews have changed, so that none outlives a narrowing."""

from truss_api.v1 import watch_pb2
from truss_api.v1.preview_pb2 import PREVIEW_KIND_OFFERED, PREVIEW_STATE_STARTING, Preview
from truss_api.v1.session_pb2 import Session
from truss_link.node_pb2 import Command
from truss_link.previews_pb2 import PreviewSite
from truss_server.chat.sandbox.terms import common_to, terms_of
from truss_server.core.store.transaction import Changes, Reader, Transaction
from truss_server.fleet.hosts import outbox
from truss_server.work.previews.rows import PREVIEWS
from truss_server.work.previews.sites import site_of

# A change in any of these may alter any place's terms.
_GENERAL = {watch_pb2.TOPIC_GRANTS, watch_pb2.TOPIC_PROJECTS, watch_pb2.TOPIC_HOSTS}
_HEEDED = {*_GENERAL, watch_pb2.TOPIC_SESSIONS, watch_pb2.TOPIC_WORK, watch_pb2.TOPIC_PREVIEWS}


async def follow(tx: Transaction, changes: Changes) -> None:
    if not (changes := [(subject, change) for subject, change in changes if subject.topic in _HEEDED]):
        return
    is_general = any(subject.topic in _GENERAL for subject, _ in changes)
    worktree_ids = {change.work.id for _, change in changes} - {""}
    chats = list({change.session.id: change.session for _, change in changes if change.session.id}.values())
    # The terms that these were started with may have been overtaken on their way.
    starting = {change.preview.id for _, change in changes if change.preview.state == PREVIEW_STATE_STARTING}
    posted = set()
    for row in await tx.rows("SELECT * FROM previews WHERE kind != ?", PREVIEW_KIND_OFFERED):
        preview, told = PREVIEWS.read(row), PreviewSite.FromString(row["site"])
        is_due = preview.id in starting or not told.folder
        in_doubt = is_general or preview.worktree_id in worktree_ids or await _is_narrowed(tx, preview, told, chats)
        site = await site_of(tx, preview) if is_due or in_doubt else None
        if site and (is_due or site != told):
            await tx.execute("UPDATE previews SET site = ? WHERE id = ?", site.SerializeToString(), preview.id)
            if (preview.host_id, preview.folder) not in posted:
                posted.add((preview.host_id, preview.folder))
                await outbox.post_to(tx, preview.host_id, Command(preview_site=site))


async def _is_narrowed(db: Reader, preview: Preview, told: PreviewSite, chats: list[Session]) -> bool:
    """Chats change many times a turn, so only their own terms are worked out. What is wider can wait for a start."""
    place = preview.host_id, told.project_id, told.worktree_id
    for chat in chats:
        is_here = (chat.host_id, chat.project_id, chat.worktree_id) == place
        if is_here and not chat.archived and common_to([told.sandbox, await terms_of(db, chat)]) != told.sandbox:
            return True
    return False
