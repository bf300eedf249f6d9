"""A second opinion in words."""

from collections.abc import Iterable, Iterator

from truss_api.enums import word
from truss_api.v1 import opinion_pb2 as pb
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.opinion_pb2 import Opinion, Severity
from truss_api.v1.work_pb2 import Work
from truss_api.wording import plural
from truss_clients.lines import Line, Tone
from truss_clients.literal import literal, literal_line
from truss_clients.work_lines import comment_place, finding_state

_TONES: dict[int, Tone] = {pb.SEVERITY_HIGH: "bad", pb.SEVERITY_MEDIUM: "warning"}


def is_working(opinion: Opinion) -> bool:
    return opinion.state == Opinion.STATE_WORKING


def opinion_line(work: Work) -> str:
    """Empty if it has had none."""
    opinion = work.opinion
    if not opinion.state:
        return ""
    if is_working(opinion) and not opinion.commit:
        return f"{opinion.harness} reviews it once it has been checked."
    commit = opinion.commit[:8] or "it"
    if opinion.commit not in ("", work.verification.commit):
        commit = f"the earlier commit {commit}"
    filed = plural(opinion.finding_count, "finding")
    if is_working(opinion):
        return f"{opinion.harness} is reviewing {commit}, and has {filed} so far."
    if opinion.failure:
        return f"{opinion.harness} did not finish reviewing {commit}. {_sentence(opinion.failure)}"
    went = f", which went back to its agent (round {opinion.rounds} of {opinion.most_rounds})"
    return f"{opinion.harness} reviewed {commit}, and filed {filed}{went if opinion.sent_back else ''}."


def comparison_lines(comparison: Opinion) -> Iterator[Line]:
    if is_working(comparison):
        yield literal_line(f"{comparison.harness} is comparing the attempts."), "warning"
    elif comparison.failure:
        yield literal_line(f"{comparison.harness} did not finish comparing. {_sentence(comparison.failure)}"), "bad"
    elif comparison.state:
        yield literal_line(f"{comparison.harness} compared {plural(len(comparison.attempts), 'attempt')}:"), "warning"
        yield from summary_lines(comparison)


def summary_lines(opinion: Opinion) -> Iterator[Line]:
    """Marked, so that an agent's words cannot pass for Truss's."""
    return ((f"  │ {line}", "plain") for line in literal(opinion.summary).splitlines())


def by_severity(comments: Iterable[Comment]) -> list[Comment]:
    """The findings among them, the gravest first."""
    findings = (each for each in comments if each.HasField("finding"))
    return sorted(findings, key=lambda each: (-each.finding.severity, each.path, each.line))


def finding_heading(comment: Comment) -> str:
    severity = word(Severity, comment.finding.severity).capitalize()
    removed = " (a removed line)" if comment.old_side else ""
    return literal_line(f"{severity}: {comment_place(comment)}{removed}, {finding_state(comment)}")


def finding_lines(comments: Iterable[Comment], *, with_ids: bool = False) -> Iterator[Line]:
    for comment in by_severity(comments):
        heading = f"{comment.id}  {finding_heading(comment)}" if with_ids else finding_heading(comment)
        yield heading, _TONES.get(comment.finding.severity, "plain")
        if comment.quote.strip():
            yield literal_line(f"  {comment.quote.strip()}"), "dim"
        yield from ((f"  │ {line}", "plain") for line in literal(comment.text).splitlines())


def _sentence(failure: str) -> str:
    return failure.partition("\n")[0]
