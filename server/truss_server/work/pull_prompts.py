"""A pull request's jobs and threads, written out for an agent. All that the forge said is quoted."""

from collections.abc import Container, Iterable, Sequence

from truss_api import limits
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.pull_pb2 import ForgeJob, PullRequest
from truss_server.core.quoting import CAUTION, named, quoted

_LOG_BYTES = 12 * limits.KIB
_MOST_LOGS = 5
_REMARK_BYTES = 16 * limits.KIB
_THREAD_BYTES = 48 * limits.KIB
_LEFT_OUT = "A remark by somebody who may not write to the repository is left out."


def cautioned(*passages: str) -> str:
    """Those that are not empty, after the words that say what a quotation is."""
    said = list(filter(None, passages))
    return "\n\n".join([CAUTION, *said]) if said else ""


def to_mend_jobs(pull: PullRequest, jobs: Sequence[ForgeJob]) -> str:
    if not jobs:
        return ""
    opening = f"CI failed on commit {pull.head_commit[:12]} of this branch's pull request."
    closing = "Find the cause and mend it. If it is not in this branch, say so and change nothing."
    return "\n\n".join([opening, failures(jobs), closing])


def to_address(threads: Iterable[str]) -> str:
    asking = "Please address these comments on the pull request. The paths are from the top of the repository."
    passages = list(threads)
    return "\n\n".join([asking, *passages]) if passages else ""


def failures(jobs: Sequence[ForgeJob]) -> str:
    """Of many, which mostly fail alike, only the first few logs are given."""
    passages = [_failure(job) for job in jobs[:_MOST_LOGS]]
    if others := jobs[_MOST_LOGS:]:
        passages.append(quoted("These failed too", "\n".join(job.name for job in others), _LOG_BYTES))
    return "\n\n".join(passages)


def conversation(comment: Comment, shown_ids: Container[str]) -> str:
    """Where a thread is, and those of its remarks. Of a long one, the earliest are left out."""
    passages: list[str] = []
    for remark in comment.thread.remarks:
        if remark.id in shown_ids:
            standing = "" if remark.may_write else ", who may not write to the repository,"
            passages.append(quoted(f"{named(remark.author)}{standing} wrote", remark.text, _REMARK_BYTES))
        elif passages[-1:] != [_LEFT_OUT]:
            passages.append(_LEFT_OUT)
    latest: list[str] = []
    room = _THREAD_BYTES
    for passage in reversed(passages):
        room -= len(passage.encode())
        if room < 0:
            latest.insert(0, "Its earlier remarks are left out.")
            break
        latest.insert(0, passage)
    return "\n\n".join([_place(comment), *latest])


def _failure(job: ForgeJob) -> str:
    if job.excerpt:
        return quoted(f"The job {named(job.name)} failed. From its log", job.excerpt, _LOG_BYTES)
    heading = f"The job {named(job.name)} failed, and the forge has no log of it"
    said = "\n".join(filter(None, (job.description, job.url)))
    return quoted(f"{heading}. It says", said, _LOG_BYTES) if said else f"{heading}."


def _place(comment: Comment) -> str:
    if not comment.path:
        return "On the whole of it:"
    place = f"On {named(comment.path)}"
    if comment.line:
        kind = "removed line" if comment.old_side else "near line" if comment.outdated else "line"
        place += f", {kind} {comment.line}"
    if comment.outdated:
        place += " (the line has changed since)"
    return quoted(place, comment.quote.strip()) if comment.quote.strip() else f"{place}:"
