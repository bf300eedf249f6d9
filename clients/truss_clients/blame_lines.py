"""A check's runs, its failed tests and its flaky past, in words."""

from collections.abc import Iterator

from truss_api.enums import word
from truss_api.v1.blame_pb2 import FlakyCheck, TestReport
from truss_api.v1.task_pb2 import EVIDENCE_KIND_TARGET_CHECK, Evidence
from truss_api.wording import plural
from truss_clients.lines import Line
from truss_clients.literal import exact, literal, literal_line

_DETAIL_LINES = 12


def run_words(evidence: Evidence) -> str:
    """What sets it apart from a check's first run on the work. Empty for that."""
    on_target = f"on the target at {evidence.commit[:8]}" if evidence.kind == EVIDENCE_KIND_TARGET_CHECK else ""
    return ", ".join(filter(None, (on_target, "second run" if evidence.rerun else "")))


def report_lines(report: TestReport, *, with_details: bool) -> Iterator[Line]:
    skipped = f", {report.skipped_count:,} skipped" if report.skipped_count else ""
    yield f"{plural(report.test_count, 'test')}, {report.failed_count:,} failed{skipped}", "dim"
    for each in report.failures:
        place = f"{exact(each.path)}:{each.line}" if each.line else exact(each.path)
        parts = (each.name, place and f"({place})", "fails on the target too" if each.on_target else "")
        yield literal_line(" ".join(filter(None, parts))), "warning" if each.on_target else "bad"
        if with_details and not each.on_target:
            yield from ((f"  {line}", "dim") for line in _what_went_wrong(each))
    if more := report.failed_count - len(report.failures):
        yield f"… and {more:,} more", "dim"


def result_word(run: FlakyCheck.Run) -> str:
    return word(FlakyCheck.Run.Result, run.result)


def history_line(check: FlakyCheck) -> str:
    flaked = [run for run in check.runs if run.result == run.RESULT_FLAKED]
    tests = list(dict.fromkeys(name for run in flaked for name in run.tests))
    among = f"{len(flaked)} of its last {plural(len(check.runs), 'run')}"
    return literal_line(f"`{check.command}` was flaky in {among}{': ' if tests else ''}{', '.join(tests[:3])}.")


def _what_went_wrong(failure: TestReport.Failure) -> list[str]:
    lines = [line for line in literal(failure.details).splitlines() if line.strip()]
    if len(lines) > _DETAIL_LINES:
        return [*lines[: _DETAIL_LINES // 2], "…", *lines[-_DETAIL_LINES // 2 :]]
    return lines or [literal_line(failure.message)]
