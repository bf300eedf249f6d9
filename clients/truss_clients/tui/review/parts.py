"""What a card's review and a worktree's have in common."""

from collections.abc import Iterable, Iterator

from truss_api.errors import Reason, TrussError
from truss_api.v1.pull_pb2 import PULL_STATE_OPEN, PullRequest
from truss_api.v1.task_pb2 import EVIDENCE_KIND_FORGE_JOB, EVIDENCE_KIND_TARGET_CHECK, Evidence, Verification
from truss_clients.blame_lines import report_lines, run_words
from truss_clients.card_lines import caveat_lines, left_out_line
from truss_clients.lines import Line
from truss_clients.literal import exact, literal, literal_line
from truss_clients.tui.dialogs import Pick

_OUTPUT_LINES = {True: 3, False: 40}
_MOST_CAVEATS = 6


def own_evidence(evidence: Iterable[Evidence]) -> list[Evidence]:
    """A forge's jobs are shown with its pull request."""
    return [each for each in evidence if each.kind != EVIDENCE_KIND_FORGE_JOB]


def evidence_lines(evidence: Iterable[Evidence]) -> Iterator[Line]:
    """What a check said is shown once, though it failed twice, or on the target too."""
    ran = own_evidence(evidence)
    failed_again = {(each.job_id, each.commit, each.command) for each in ran if each.rerun and not each.passed}
    for each in ran:
        ending = "passed" if each.passed else "timed out" if each.timed_out else f"exit {each.exit_code}"
        facts = ", ".join(filter(None, (ending, f"{each.seconds:.1f} s", run_words(each))))
        heading = f"{'✓' if each.passed else '✗'} {exact(each.command)} ({facts})"
        yield literal_line(heading), "good" if each.passed else "bad"
        is_repeated = not each.rerun and (each.job_id, each.commit, each.command) in failed_again
        if not is_repeated and each.kind != EVIDENCE_KIND_TARGET_CHECK:
            yield from ((f"  {line}", tone) for line, tone in _what_it_said(each))


def _what_it_said(evidence: Evidence) -> Iterator[Line]:
    if evidence.HasField("report"):
        yield from report_lines(evidence.report, with_details=True)
    if not evidence.report.failures:
        yield from ((line, "dim") for line in literal(evidence.output).splitlines()[-_OUTPUT_LINES[evidence.passed] :])


def proof_words(checked: Verification, pull: PullRequest) -> str:
    """What is proved of a commit and what is left out of it, for a question."""
    if checked.failure:
        proof = "Its checks FAILED."
    elif checked.checks:
        proof = f"It has passed: {'; '.join(checked.checks)}"
    elif pull.state == PULL_STATE_OPEN and pull.ci:
        proof = f"It has no checks of its own, only the jobs of {pull.label}."
    else:
        proof = "It has NO CHECKS: nothing is proved."
    caveats = caveat_lines(checked)
    lines = [proof, *caveats[:_MOST_CAVEATS]]
    if more := len(caveats[_MOST_CAVEATS:]):
        lines.append(f"… and {more} more, as listed in the review")
    return "\n".join(lines)


def pick_left_out(checked: Verification) -> Pick[str]:
    choices = [(left_out_line(each), each.path) for each in checked.left_out if each.includable]
    if not choices:
        raise TrussError(Reason.NOT_FOUND, "Nothing that was left out can be included.")
    return Pick("Commit this too, and check again", choices)
