"""A pull request's reviews and conversations. Gitea's API has no threads, and no way to answer or resolve one."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from truss_agent.features.forges.gitea.api import Place
from truss_agent.features.forges.gitea.people import Said, User, Writers
from truss_agent.features.forges.remarks import as_answer, split_answer
from truss_api import limits
from truss_api.v1.comment_pb2 import Comment, Thread
from truss_api.v1.forge_pb2 import Remark

_MOST_THREADS = 500
_MOST_REMARKS = 100


class _Team(Struct):
    name: str


class Review(Struct, kw_only=True):
    id: int
    state: str
    user: User | None = None
    team: _Team | None = None
    body: str = ""
    html_url: str = ""
    submitted_at: datetime
    # It counts towards a merge.
    official: bool = False
    dismissed: bool = False
    stale: bool = False
    comments_count: int = 0


class _OnLine(Said, kw_only=True):
    path: str
    # One of these is its line, in the new file or the old.
    position: int = 0
    original_position: int = 0
    diff_hunk: str = ""
    resolver: User | None = None

    @property
    def quote(self) -> str:
        """The hunk ends at its line."""
        lines = [line for line in self.diff_hunk.split("\n") if line.startswith((" ", "+", "-"))]
        return lines[-1][1:].removesuffix("\r")[: limits.QUOTE_CHARACTERS] if lines else ""


async def read_reviews(place: Place, writers: Writers, number: int) -> list[Review]:
    """Oldest first, with any that this login has begun and not submitted."""
    reviews = sorted(await place.all(f"pulls/{number}/reviews", Review), key=lambda each: (each.submitted_at, each.id))
    for review in reviews:
        if review.official and review.state in ("APPROVED", "REQUEST_CHANGES") and not review.dismissed:
            writers.vouch_for(review.user)
    return reviews


async def read_threads(place: Place, writers: Writers, number: int) -> list[Comment]:
    written: list[tuple[Said, str]] = []
    for review in await read_reviews(place, writers, number):
        if review.state != "PENDING":
            written.append((_own_words(review), "review"))
            written += [(said, "comment") for said in await _on_lines(place, number, review)]
    written += [(said, "comment") for said in await place.rows(f"issues/{number}/comments", Said)]
    threads = _Threads()
    for said, kind in sorted(written, key=lambda each: (each[0].created_at, each[0].id)):
        if said.body.strip():
            threads.add(said, await writers.remark(said, kind))
    return threads.comments[-_MOST_THREADS:]


async def reply(place: Place, writers: Writers, number: int, comment: Comment, text: str) -> Remark:
    """On the same line, where Gitea shows the two together."""
    body = as_answer(comment.thread.url, text)
    # A review that is sent takes along whatever its author has pending.
    if comment.line and not _has_pending(await read_reviews(place, writers, number)):
        on_line = {"path": comment.path, "old_position" if comment.old_side else "new_position": comment.line}
        sent = {"event": "COMMENT", "comments": [{**on_line, "body": body}]}
        review = await place.change("POST", f"pulls/{number}/reviews", sent, Review)
        said: Said = (await place.rows(f"pulls/{number}/reviews/{review.id}/comments", _OnLine))[-1]
    else:
        said = await place.change("POST", f"issues/{number}/comments", {"body": body}, Said)
    said.body = text
    return await writers.remark(said)


class _Threads:
    """Comments on one line of one file belong together, unless that line held other code by then."""

    def __init__(self) -> None:
        self.comments: list[Comment] = []
        self._by_url: dict[str, Comment] = {}
        self._by_line: dict[tuple[str, int, int, str], Comment] = {}

    def add(self, said: Said, remark: Remark) -> None:
        link, words = split_answer(remark.text)
        if link and (comment := self._by_url.get(link)):
            remark.text = words
        elif isinstance(said, _OnLine):
            comment = self._on_line(said, remark)
        else:
            comment = self._begin(said, remark)
        if len(comment.thread.remarks) < _MOST_REMARKS:
            comment.thread.remarks.append(remark)

    def _on_line(self, said: _OnLine, remark: Remark) -> Comment:
        key = (said.path, said.position, said.original_position, said.quote)
        if key not in self._by_line:
            comment = self._by_line[key] = self._begin(said, remark)
            comment.path, comment.quote = said.path, said.quote
            comment.line, comment.old_side = said.position or said.original_position, bool(said.original_position)
            comment.thread.resolved, comment.thread.resolved_in_truss = bool(said.resolver), not said.resolver
        return self._by_line[key]

    def _begin(self, said: Said, remark: Remark) -> Comment:
        thread = Thread(id=remark.id, url=said.html_url, resolved_in_truss=True)
        comment = Comment(text=remark.text, author=remark.author, create_time=remark.time, thread=thread)
        self.comments.append(comment)
        self._by_url[said.html_url] = comment
        return comment


def _own_words(review: Review) -> Said:
    time = review.submitted_at
    return Said(id=review.id, user=review.user, body=review.body, html_url=review.html_url, created_at=time)


async def _on_lines(place: Place, number: int, review: Review) -> list[_OnLine]:
    return await place.rows(f"pulls/{number}/reviews/{review.id}/comments", _OnLine) if review.comments_count else []


def _has_pending(reviews: Sequence[Review]) -> bool:
    return any(review.state == "PENDING" for review in reviews)
