"""A pull request's threads, as rows of the comments table. The forge owns their words, and the hub their place in
today's code and what the agent has been given."""

import copy
import hashlib
from collections.abc import Collection, Iterable
from typing import NamedTuple

from truss_api import limits
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.forge_pb2 import Remark
from truss_api.v1.pull_pb2 import PULL_STATE_OPEN
from truss_api.v1.watch_pb2 import TOPIC_COMMENTS
from truss_link.pulls_pb2 import PullNews
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.work import comments, pull_prompts
from truss_server.work.comments import COMMENTS
from truss_server.work.worktree_pb2 import Mending, Worktree

_MOST_THREADS = 500
_PROMPT_BYTES = 64 * limits.KIB


class Unsent(NamedTuple):
    """A thread as an agent is to be given it."""

    comment: Comment
    remark_ids: list[str]
    passage: str


async def threads_of(db: Reader, worktree_id: str) -> list[Comment]:
    return [each for each in await comments.comments_of(db, worktree_id) if each.HasField("thread")]


async def take_news(tx: Transaction, worktree: Worktree, news: PullNews) -> None:
    """For a worktree that has the news's pull request already, and is saved afterwards."""
    await forget_earlier_pull(tx, worktree)
    if not worktree.HasField("pull"):
        return
    if news.HasField("threads") and news.pull.url == worktree.pull.url:
        rows = await comments.comments_of(tx, worktree.id)
        known = {each.id: each for each in rows if each.HasField("thread")}
        sent = sent_words(known.values())
        threads = {}
        for reported in news.threads.comments[:_MOST_THREADS]:
            if reported.thread.remarks:
                row_id = _row_id(worktree, reported)
                threads[row_id] = updated(known.get(row_id, Comment(id=row_id)), reported, sent)
                threads[row_id].worktree_id = worktree.id
        own = [each for each in rows if each.id not in known]
        await COMMENTS.mirror(tx, [*own, *threads.values()], TOPIC_COMMENTS, "worktree_id = ?", worktree.id)
    await count(tx, worktree)


async def forget_earlier_pull(tx: Transaction, worktree: Worktree) -> None:
    """A worktree that goes on after a merge, or has a new pull request, starts clean."""
    if worktree.mending.pull_url == worktree.pull.url:
        return
    await comments.delete(tx, await threads_of(tx, worktree.id))
    worktree.mending.CopyFrom(Mending(pull_url=worktree.pull.url))
    worktree.keep_green.used = 0
    worktree.keep_green.gave_up = ""


async def count(db: Reader, worktree: Worktree) -> None:
    if worktree.HasField("pull"):
        unresolved = [each for each in await threads_of(db, worktree.id) if not each.thread.resolved]
        worktree.pull.open_threads = len(unresolved)
        worktree.pull.unsent_threads = sum(bool(unsent_remarks(each)) for each in unresolved)


def unsent_remarks(comment: Comment) -> list[Remark]:
    return [remark for remark in comment.thread.remarks if not _is_sent(comment, remark)]


def fit_for_an_agent(comment: Comment, chosen_ids: Collection[str] = ()) -> list[str]:
    """The ids of its writers' remarks, and of those of strangers that a person has chosen to send, now or earlier."""
    remarks = comment.thread.remarks
    return [each.id for each in remarks if each.may_write or each.id in chosen_ids or _is_sent(comment, each)]


async def to_send(db: Reader, worktree: Worktree, chosen_ids: Collection[str] = ()) -> list[Unsent]:
    """Its unresolved threads with something new for an agent, oldest first. Those that do not fit wait their turn."""
    found = []
    room = _PROMPT_BYTES
    for comment in await threads_of(db, worktree.id) if worktree.pull.state == PULL_STATE_OPEN else ():
        fit = fit_for_an_agent(comment, chosen_ids)
        new = [remark.id for remark in unsent_remarks(comment) if remark.id in fit]
        if new and not comment.thread.resolved and room > 0:
            found.append(Unsent(comment, new, pull_prompts.conversation(comment, fit)))
            room -= len(found[-1].passage.encode())
    return found


async def mark_sent(tx: Transaction, worktree: Worktree, sent: Iterable[Unsent]) -> None:
    for comment, remark_ids, _ in sent:
        comment.thread.sent_ids.extend(remark_ids)
        await COMMENTS.save(tx, comment)
    await count(tx, worktree)


async def note_reply(tx: Transaction, worktree: Worktree, comment: Comment, reply: Remark) -> None:
    """What a person answers from Truss is for the reviewer, not for the agent. Its news may have come first."""
    threads = await threads_of(tx, worktree.id)
    holder = next((each for each in threads if _words(reply) in map(_words, each.thread.remarks)), comment)
    thread = holder.thread
    if _words(reply) not in map(_words, thread.remarks):
        thread.remarks.append(reply)
    if reply.id not in thread.sent_ids:
        thread.sent_ids.append(reply.id)
    if thread.resolved_in_truss and len(thread.remarks) == 1:
        thread.resolved = True
    await COMMENTS.save(tx, holder)
    await count(tx, worktree)


def sent_words(threads: Iterable[Comment]) -> set[tuple[str, str]]:
    """By id and text, since one that is edited is new. Of all threads, since a reply may come back as its own."""
    return {_words(remark) for each in threads for remark in each.thread.remarks if _is_sent(each, remark)}


def updated(known: Comment, reported: Comment, sent: Collection[tuple[str, str]]) -> Comment:
    """The row for a thread as its forge has it now."""
    comment = copy.deepcopy(known)
    is_new = not known.HasField("thread")
    if is_new or not (known.quote or known.before or known.after):
        _place_as_reported(comment, reported)
    thread = comment.thread
    thread.CopyFrom(reported.thread)
    # Replies that are newer than the news that was on its way when they were made.
    awaited = set(known.thread.sent_ids) - {remark.id for remark in known.thread.remarks}
    missing = set(known.thread.sent_ids) - {remark.id for remark in thread.remarks}
    given = [remark.id for remark in thread.remarks if _words(remark) in sent or remark.id in awaited]
    thread.sent_ids[:] = [*given, *sorted(missing)]
    if thread.resolved_in_truss:
        heard = {remark.id for remark in known.thread.remarks}
        has_news = any(remark.id not in heard for remark in unsent_remarks(comment))
        thread.resolved = (is_new or known.thread.resolved) and not has_news
    first = thread.remarks[0]
    comment.text, comment.author = first.text, first.author
    comment.create_time.CopyFrom(first.time)
    return comment


def _place_as_reported(comment: Comment, reported: Comment) -> None:
    on_a_file = comments.is_path_in_repository(reported.path)
    comment.path = reported.path if on_a_file else ""
    comment.line = reported.line if on_a_file else 0
    comment.old_side = reported.old_side
    comment.outdated = reported.outdated
    comment.quote = reported.quote.rstrip("\r\n")[: limits.QUOTE_CHARACTERS]
    comment.before[:] = reported.before
    comment.after[:] = reported.after


def _row_id(worktree: Worktree, reported: Comment) -> str:
    return hashlib.sha256(f"{worktree.id} {worktree.pull.url} {reported.thread.id}".encode()).hexdigest()[:16]


def _is_sent(comment: Comment, remark: Remark) -> bool:
    return remark.id in comment.thread.sent_ids


def _words(remark: Remark) -> tuple[str, str]:
    return remark.id, remark.text.strip()
