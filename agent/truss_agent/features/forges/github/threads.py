"""A pull request's conversations: on its lines, in its reviews' own words, and on the whole of it."""

from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from truss_agent.features.forges.github.api import Node, Page, Place
from truss_agent.features.forges.github.people import SAID, WRITING, Actor, Said, Writers, remark_of
from truss_agent.features.forges.remarks import as_answer, split_answer
from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1.comment_pb2 import Comment, Thread
from truss_api.v1.forge_pb2 import Remark

_MOST_THREADS = 500
_MOST_REMARKS = 100

_THREADS = f"""
query Threads(
  $owner: String!, $name: String!, $number: Int!, $threads: String, $reviews: String, $comments: String,
  $withThreads: Boolean!, $withReviews: Boolean!, $withComments: Boolean!
) {{
  repository(owner: $owner, name: $name) {{
    viewerPermission
    pullRequest(number: $number) {{
      reviewThreads(last: 100, before: $threads) @include(if: $withThreads) {{
        pageInfo {{ hasPreviousPage startCursor }}
        nodes {{
          id path line originalLine diffSide subjectType isOutdated isResolved
          comments(first: {_MOST_REMARKS}) {{ nodes {{ ...said url state diffHunk }} }}
        }}
      }}
      reviews(last: 100, before: $reviews) @include(if: $withReviews) {{
        pageInfo {{ hasPreviousPage startCursor }}
        nodes {{ ...said url submittedAt isMinimized authorCanPushToRepository }}
      }}
      comments(last: 100, before: $comments) @include(if: $withComments) {{
        pageInfo {{ hasPreviousPage startCursor }}
        nodes {{ ...said url isMinimized }}
      }}
    }}
  }}
}}
{SAID}"""
_REPLY = f"""
mutation Reply($thread: ID!, $text: String!) {{
  added: addPullRequestReviewThreadReply(input: {{pullRequestReviewThreadId: $thread, body: $text}}) {{
    comment {{ ...said state repository {{ viewerPermission }} }}
  }}
}}
{SAID}"""
_PERMISSION = """
query Permission($owner: String!, $name: String!) { repository(owner: $owner, name: $name) { viewerPermission } }"""
_RESOLVE = "mutation Resolve($thread: ID!) { resolveReviewThread(input: {threadId: $thread}) { clientMutationId } }"
_REOPEN = "mutation Reopen($thread: ID!) { unresolveReviewThread(input: {threadId: $thread}) { clientMutationId } }"


class _LineComment(Said):
    url: str
    state: str
    diff_hunk: str


class _Thread(Node):
    id: str
    path: str
    line: int | None
    original_line: int | None
    diff_side: str
    subject_type: str
    is_outdated: bool
    is_resolved: bool
    comments: Page[_LineComment]


class _WholeComment(Said):
    url: str
    is_minimized: bool


class _Review(_WholeComment):
    submitted_at: datetime | None
    author_can_push_to_repository: bool


class _Pull(Node):
    review_threads: Page[_Thread] = msgspec.field(default_factory=Page)
    reviews: Page[_Review] = msgspec.field(default_factory=Page)
    comments: Page[_WholeComment] = msgspec.field(default_factory=Page)


class _Repository(Node):
    viewer_permission: str | None
    pull_request: _Pull = msgspec.field(default_factory=_Pull)


class _Reply(Node):
    repository: _Repository


class _Answer(Said):
    state: str
    repository: _Repository


class _Added(Node):
    comment: _Answer


class _Replied(Node):
    added: _Added


class _Posted(msgspec.Struct):
    node_id: str
    created_at: datetime
    user: Actor | None


@dataclass
class _All:
    viewer_permission: str | None = None
    threads: list[_Thread] = field(default_factory=list)
    reviews: list[_Review] = field(default_factory=list)
    comments: list[_WholeComment] = field(default_factory=list)


async def read_threads(place: Place, writers: Writers, number: int) -> list[Comment]:
    """A review that is not yet submitted is left out, and so is a comment on the whole that somebody has hidden."""
    found = await _read_pages(place, number)
    for review in found.reviews:
        writers.note(review.author, may_write=review.author_can_push_to_repository)
    submitted = [msgspec.structs.replace(r, created_at=r.submitted_at) for r in found.reviews if r.submitted_at]
    on_the_whole: dict[str, Comment] = {}
    for said in sorted([*submitted, *found.comments], key=lambda said: said.created_at):
        if said.body.strip() and not said.is_minimized:
            _add_to(on_the_whole, said.url, await writers.remark(said, found.viewer_permission))
    comments = list(on_the_whole.values())
    for thread in found.threads:
        if published := [each for each in thread.comments.items if each.state != "PENDING"]:
            remarks = [await writers.remark(each, found.viewer_permission) for each in published]
            comments.append(_on_a_file(thread, published[0], remarks))
    return sorted(comments, key=lambda comment: comment.create_time.seconds)[-_MOST_THREADS:]


async def reply(place: Place, number: int, comment: Comment, text: str) -> Remark:
    """Only a thread on a file takes replies."""
    if comment.path:
        answer = (await place.api.ask(_REPLY, _Replied, {"thread": comment.thread.id, "text": text})).added.comment
        if answer.state == "PENDING":
            message = (
                f"{place.api.forge.name} has put that in a review of yours that is not submitted, "
                "where nobody else sees it. Submit the review on its page."
            )
            raise TrussError(Reason.FORGE_REFUSED, message)
        return remark_of(answer, may_write=answer.repository.viewer_permission in WRITING)
    permission = (await place.ask(_PERMISSION, _Reply)).repository.viewer_permission
    body = as_answer(comment.thread.url, text)
    sent = await place.api.post(f"{place.url}/issues/{number}/comments", data={"body": body})
    posted = place.api.shaped(sent, _Posted)
    return remark_of(Said(posted.node_id, text, posted.created_at, "", posted.user), may_write=permission in WRITING)


async def resolve(place: Place, comment: Comment, *, resolved: bool) -> None:
    await place.api.ask(_RESOLVE if resolved else _REOPEN, object, {"thread": comment.thread.id})


async def _read_pages(place: Place, number: int) -> _All:
    """From the latest back."""
    found = _All()
    cursors: dict[str, str | None] = dict.fromkeys(("threads", "reviews", "comments"))
    wanted = {f"with{name.title()}": True for name in cursors}
    for _ in range(_MOST_THREADS // 100):
        repository = (await place.ask(_THREADS, _Reply, (), number=number, **cursors, **wanted)).repository
        pull, found.viewer_permission = repository.pull_request, repository.viewer_permission
        found.threads[:0] = pull.review_threads.items
        found.reviews[:0] = pull.reviews.items
        found.comments[:0] = pull.comments.items
        cursors = {
            "threads": pull.review_threads.earlier,
            "reviews": pull.reviews.earlier,
            "comments": pull.comments.earlier,
        }
        wanted = {f"with{name.title()}": bool(cursor) for name, cursor in cursors.items()}
        if not any(wanted.values()):
            break
    return found


def _add_to(by_url: dict[str, Comment], url: str, remark: Remark) -> None:
    link, words = split_answer(remark.text)
    answered = by_url.get(link)
    if answered and len(answered.thread.remarks) < _MOST_REMARKS:
        remark.text = words
        answered.thread.remarks.append(remark)
    else:
        by_url[url] = _comment_of(Thread(id=remark.id, url=url, remarks=[remark], resolved_in_truss=True))


def _on_a_file(thread: _Thread, first: _LineComment, remarks: list[Remark]) -> Comment:
    comment = _comment_of(Thread(id=thread.id, url=first.url, remarks=remarks, resolved=thread.is_resolved))
    comment.path, comment.outdated = thread.path, thread.is_outdated
    if thread.subject_type == "LINE":
        comment.line = thread.line or thread.original_line or 0
        comment.old_side = thread.diff_side == "LEFT"
        # The hunk ends at the line that the comment is on.
        lines = [line for line in first.diff_hunk.split("\n") if line.startswith((" ", "+", "-"))]
        comment.quote = lines[-1][1:].removesuffix("\r")[: limits.QUOTE_CHARACTERS] if lines else ""
    return comment


def _comment_of(thread: Thread) -> Comment:
    first = thread.remarks[0]
    return Comment(text=first.text, author=first.author, create_time=first.time, thread=thread)
