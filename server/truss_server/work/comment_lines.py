"""Asks hosts where commented lines are now."""

import asyncio
from contextlib import suppress

from truss_api.errors import TrussError
from truss_api.v1.comment_pb2 import Comment
from truss_link.host_work_pb2 import FindLinesRequest, FindLinesResponse
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.hosts.links import Links, path_for
from truss_server.work.comments import COMMENTS, comments_of, find_owner, owner_id
from truss_server.work.rows import WORKTREES

_PATIENCE_SECONDS = 3


async def follow(database: Database, links: Links, prefix: str) -> None:
    """Stores where the lines of a worktree's or a chat's comments are. If nobody can say, they stay as they were."""
    try:
        async with database.read() as db:
            comments = await comments_of(db, owner_id(await find_owner(db, prefix)))
    except TrussError:
        return  # the caller's own look-up names the fault
    comments = list(filter(_can_be_found, comments))
    found = await find(database, links, comments)
    moved = [now for now, before in zip(found, comments, strict=True) if now != before]

    async def store(tx: Transaction) -> None:
        for comment in moved:
            # Its text may have been edited meanwhile.
            if current := await COMMENTS.get(tx, comment.id):
                await COMMENTS.save(tx, _placed(current, comment))

    if moved:
        await database.write(store)


async def find(database: Database, links: Links, comments: list[Comment]) -> list[Comment]:
    """Comments of one owner, where its host finds their lines. With the host away or slow, as they were given."""
    if not comments:
        return []
    async with database.read() as db:
        host_id, folder = await _folder_of(db, comments[0])
    link = links.get(host_id)
    if not (link and folder):
        return comments
    request = FindLinesRequest(host_id=host_id, folder=folder, comments=[_placed(Comment(), each) for each in comments])
    with suppress(TrussError, TimeoutError):
        async with asyncio.timeout(_PATIENCE_SECONDS):
            found = FindLinesResponse.FromString(await link.call(path_for(request), request)).comments
        return [_placed(comment, place) for comment, place in zip(comments, found, strict=True)]
    return comments


def _can_be_found(comment: Comment) -> bool:
    """A forge may say that a thread's line has gone, and not what it read."""
    is_lost = comment.outdated and not (comment.quote or comment.before or comment.after)
    return bool(comment.path) and not (is_lost and comment.HasField("thread"))


async def _folder_of(db: Reader, comment: Comment) -> tuple[str, str]:
    if worktree := await WORKTREES.get(db, comment.worktree_id):
        return worktree.folder_host_id, worktree.folder
    chat = await SESSIONS.get(db, comment.session_id)
    return (chat.host_id, chat.folder) if chat else ("", "")


def _placed(comment: Comment, place: Comment) -> Comment:
    """A copy of the comment, at the other's place."""
    placed = Comment()
    placed.CopyFrom(comment)
    placed.path = place.path
    placed.line = place.line
    placed.old_side = place.old_side
    placed.quote = place.quote
    placed.before[:] = place.before
    placed.after[:] = place.after
    placed.outdated = place.outdated
    return placed
