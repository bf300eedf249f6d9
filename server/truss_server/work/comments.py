"""Review comments. Their owner is a worktree, or a chat in the checkout. One that is written in Truss is kept until
it is sent; the others are a pull request's `threads`. An agent's finding counts only once a person has kept it."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from truss_api import limits
from truss_api.comments import is_to_be_sent
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1.comment_pb2 import Comment, EditCommentRequest
from truss_api.v1.session_pb2 import Session
from truss_api.v1.watch_pb2 import TOPIC_COMMENTS
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.chat.turns.comments import with_comments
from truss_server.core.store.table import Table, followed_as
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.work.rows import find_worktree

MOST_COMMENTS = 500
OF_OWNER = "worktree_id = ?1 OR session_id = ?1"
_TEXT_BYTES = 64 * limits.KIB
_PLACE_BYTES = 16 * limits.KIB
# The rest of a prompt is left for a card's brief.
_REVIEW_BYTES = limits.PROMPT // 2

COMMENTS = Table[Comment](
    "comments",
    "comment",
    Comment.FromString,
    lambda comment: {"worktree_id": comment.worktree_id or None, "session_id": comment.session_id or None},
    followed_as(TOPIC_COMMENTS),
)


async def find_owner(db: Reader, prefix: str) -> Comment:
    """A comment with nothing but its owner. A chat in a worktree stands for that."""
    chat_fits = "SELECT 1 FROM sessions WHERE id >= ?1 AND id < ?2 AND worktree_id = ''"
    worktree_fits = "SELECT 1 FROM worktrees WHERE id >= ?1 AND id < ?2"
    bounds = prefix, prefix + "\U0010ffff"
    if not prefix:
        raise TrussError(Reason.INVALID, "Name the worktree or the chat that the comment is on.")
    if await db.value(chat_fits, *bounds) and not await db.value(worktree_fits, *bounds):
        return Comment(session_id=(await SESSIONS.find(db, prefix)).id)
    return Comment(worktree_id=(await find_worktree(db, prefix)).id)


async def with_whole_owner(db: Reader, given: Comment) -> Comment:
    """A copy that has its owner's whole id, in the right field."""
    owner = await find_owner(db, owner_id(given))
    comment = Comment()
    comment.CopyFrom(given)
    comment.worktree_id = owner.worktree_id
    comment.session_id = owner.session_id
    return comment


def owner_id(comment: Comment) -> str:
    return comment.worktree_id or comment.session_id


async def comments_of(db: Reader, owner: str) -> list[Comment]:
    return await COMMENTS.select(db, OF_OWNER, owner)


async def written_here(db: Reader, owner: str) -> list[Comment]:
    """Those that the next send-back takes."""
    return [each for each in await comments_of(db, owner) if is_to_be_sent(each)]


async def find_written_here(db: Reader, prefix: str) -> Comment:
    comment = await COMMENTS.find(db, prefix)
    if comment.HasField("thread"):
        advice = f"Change it there, or resolve it with `trussctl worktree resolve {comment.id[:8]}`."
        raise TrussError(Reason.INVALID, f"That comment is on the pull request. {advice}")
    return comment


def is_path_in_repository(name: str) -> bool:
    path = PurePosixPath(name)
    return bool(path.parts) and not (path.is_absolute() or ".." in path.parts or "\0" in name)


def check(comment: Comment) -> None:
    """Of a new one, as it was given."""
    check_text(comment.text)
    place = "".join([comment.path, comment.diff, comment.quote, *comment.before, *comment.after])
    limits.check_size("The comment's path and quoted lines", len(place.encode()), _PLACE_BYTES)
    if not is_path_in_repository(comment.path):
        raise TrussError(Reason.INVALID, "Give the file's path from the top of its repository, such as src/cart.py.")
    if not re.fullmatch(r"([0-9a-f]{16})?", comment.id):
        raise TrussError(Reason.INVALID, "A comment's id is 16 hex digits. Leave it out to be given one.")


async def add(tx: Transaction, given: Comment, author: str) -> Comment:
    comment = await with_whole_owner(tx, given)
    comment.id = given.id or new_id()
    comment.path = str(PurePosixPath(given.path))
    comment.author = author
    comment.ClearField("thread")
    comment.ClearField("finding")
    comment.create_time.FromDatetime(tx.now)
    if await COMMENTS.get(tx, comment.id):
        raise TrussError(Reason.CHANGED_MEANWHILE, "That comment has been saved already. Edit it instead.")
    if len(await written_here(tx, owner_id(comment))) >= MOST_COMMENTS:
        raise TrussError(Reason.TOO_LARGE, f"There are {MOST_COMMENTS} unsent comments here. Send those first.")
    await COMMENTS.save(tx, comment)
    return comment


async def edit(tx: Transaction, request: EditCommentRequest) -> Comment:
    check_text(request.text)
    comment = await find_written_here(tx, request.comment_id)
    if comment.text == request.text:
        return comment
    if request.HasField("old_text") and request.old_text != comment.text:
        raise TrussError(Reason.CHANGED_MEANWHILE, "This comment was edited elsewhere. Read it, and edit it again.")
    comment.text = request.text
    if comment.HasField("finding"):
        comment.finding.kept = True
    await COMMENTS.save(tx, comment)
    return comment


async def take(tx: Transaction, owner: str, note: str, more: Iterable[Comment] = ()) -> str:
    """The note and the comments as a prompt. The owner's are deleted, so the same write must send it."""
    kept = await written_here(tx, owner)
    await delete(tx, kept)
    review = with_comments(note.strip(), [*kept, *more])
    limits.check_size("The review", len(review.encode()), _REVIEW_BYTES)
    return review


async def delete(tx: Transaction, comments: Iterable[Comment]) -> None:
    for comment in comments:
        await COMMENTS.delete(tx, comment, TOPIC_COMMENTS)


async def forget_chat(tx: Transaction, chat: Session) -> None:
    await delete(tx, await comments_of(tx, chat.id))


async def follow_chat(tx: Transaction, chat_id: str, worktree_id: str) -> None:
    """Gives a chat's comments to the worktree that it has moved to."""
    for comment in await comments_of(tx, chat_id):
        comment.session_id = ""
        comment.worktree_id = worktree_id
        await COMMENTS.save(tx, comment)


def check_text(text: str) -> None:
    limits.check_size("The comment", len(text.encode()), _TEXT_BYTES)
    if not text.strip():
        raise TrussError(Reason.INVALID, "The comment is empty. Say what is to change, or delete it.")
