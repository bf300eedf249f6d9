"""A pull request's jobs, reviews and threads, for a review."""

from collections.abc import Iterable, Iterator

from truss_api.enums import word
from truss_api.v1 import pull_pb2 as pb
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.pull_pb2 import ForgeJob, KeepGreen, PullRequest, Verdict
from truss_api.wording import plural
from truss_clients.lines import Line, Tone
from truss_clients.literal import literal, literal_line
from truss_clients.pull_lines import pull_line, verdict_line
from truss_clients.tui.work_status import pull_tone
from truss_clients.work_lines import comment_place, comment_state

# In the order in which they are listed. Each has a mark of its own, for where there is no colour.
_JOB_MARKS: dict[int, tuple[str, Tone]] = {
    pb.JOB_STATE_FAILED: ("✗", "bad"),
    pb.JOB_STATE_RUNNING: ("◐", "warning"),
    pb.JOB_STATE_WAITING: ("○", "dim"),
    pb.JOB_STATE_PASSED: ("✓", "good"),
    pb.JOB_STATE_SKIPPED: ("-", "dim"),
}
# Of each state but failed. The rest are counted.
_LISTED_JOBS = 8
_VERDICT_TONES: dict[int, Tone] = {Verdict.KIND_APPROVED: "good", Verdict.KIND_CHANGES_REQUESTED: "bad"}


def pull_lines(pull: PullRequest) -> Iterator[Line]:
    if not pull.label:
        return
    yield literal_line(f"{pull_line(pull)} · {pull.url}"), pull_tone(pull)
    if pull.problem:
        yield literal_line(f"This may be out of date. {pull.problem}"), "warning"
    if pull.state != pb.PULL_STATE_OPEN:
        return
    if pull.refusal:
        yield literal_line(pull.refusal), "dim"
    for verdict in pull.verdicts:
        yield literal_line(verdict_line(verdict)), _VERDICT_TONES.get(verdict.kind, "dim")
    for state, (mark, tone) in _JOB_MARKS.items():
        jobs = [job for job in pull.jobs if job.state == state]
        listed = jobs if state == pb.JOB_STATE_FAILED else jobs[:_LISTED_JOBS]
        for job in listed:
            yield literal_line(f"{mark} {_job_words(job)}"), tone
            yield from ((f"  {line}", "dim") for line in literal(job.excerpt).splitlines())
        if more := len(jobs) - len(listed):
            yield f"{mark} and {more} more", tone


def keep_green_lines(keep_green: KeepGreen) -> Iterator[Line]:
    if keep_green.tries:
        yield f"Keep green is on: {keep_green.used} of {plural(keep_green.tries, 'try', 'tries')} used.", "plain"


def comment_lines(comments: Iterable[Comment]) -> Iterator[Line]:
    """A thread is shown whole, since its words may be sent to an agent from here."""
    resolved = 0
    for comment in comments:
        if comment.thread.resolved:
            resolved += 1
        elif comment.HasField("thread"):
            yield literal_line(f"Thread on {comment_place(comment)} ({comment_state(comment)})"), "warning"
            for remark in comment.thread.remarks:
                yield literal_line(f"  {remark.author}{'' if remark.may_write else ', who may not write'}:"), "dim"
                yield from ((f"  │ {line}", "plain") for line in literal(remark.text).splitlines())
        else:
            yield literal_line(f"Comment on {comment_place(comment)}: {comment.text}"), "plain"
    if resolved:
        yield f"{plural(resolved, 'thread is', 'threads are')} resolved.", "dim"


def _job_words(job: ForgeJob) -> str:
    seconds = f", {job.seconds:.0f} s" if job.seconds else ""
    link = job.url if job.state == pb.JOB_STATE_FAILED else ""
    return " ".join(filter(None, (f"{job.name} ({word(pb.JobState, job.state)}{seconds})", job.description, link)))
