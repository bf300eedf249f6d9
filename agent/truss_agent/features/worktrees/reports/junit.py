"""Reads JUnit XML, in the dialects of pytest, jest-junit, Vitest, gotestsum and their like."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import iterparse

from truss_agent.features.worktrees.reports.places import Places
from truss_agent.machine.files.unlinked import read_unlinked
from truss_agent.machine.text import clip
from truss_api import limits
from truss_api.v1.blame_pb2 import TestReport

MOST_BYTES = 16 * limits.MIB

_DETAIL_BYTES = 4 * limits.KIB
_LINE_CHARACTERS = 300
# The stack frames of Node.js itself and of a test runner.
_OTHERS_FRAME = re.compile(r"^[ \t]*at .*(?:node_modules/|node:|<anonymous>\)$).*\n?", re.MULTILINE)


def read_reports(files: Sequence[Path], places: Places) -> TestReport | None:
    """With every failure. None if any is broken or they are too large, since a part would pass for the whole."""
    report = TestReport()
    room = MOST_BYTES
    try:
        for file in files:
            content = read_unlinked(file, room + 1)
            room -= len(content)
            if room < 0:
                return None
            for case in _cases_in(content):
                _count(report, case, places)
    except (OSError, ParseError, ValueError, LookupError):  # the last two are a DTD, or an unknown encoding
        return None
    return report if report.test_count else None


def _cases_in(content: bytes) -> Iterator[Element]:
    for _, element in iterparse(io.BytesIO(content), forbid_dtd=True):
        if element.tag == "testcase":
            yield element
            element.clear()


def _count(report: TestReport, case: Element, places: Places) -> None:
    report.test_count += 1
    if faults := [each for each in case if each.tag in ("failure", "error")]:
        report.failed_count += 1
        report.failures.append(_failure(case, faults, places))
    elif case.find("skipped") is not None:
        report.skipped_count += 1


def _failure(case: Element, faults: list[Element], places: Places) -> TestReport.Failure:
    suite, title = (" ".join(places.from_the_top(case.get(key, "")).split()) for key in ("classname", "name"))
    name = title if title.startswith(suite) else f"{suite} {title}"
    texts = "\n".join((each.text or "").strip("\n") for each in faults)
    details = _OTHERS_FRAME.sub("", places.from_the_top(_both_ends(texts, 4 * _DETAIL_BYTES))).rstrip()
    message = _message(places.from_the_top(faults[0].get("message", "")), details)
    failure = TestReport.Failure(name=clip(name, _LINE_CHARACTERS), message=clip(message, _LINE_CHARACTERS))
    failure.details = _both_ends(details, _DETAIL_BYTES)
    failure.path, failure.line = places.of_test(case.get("file", ""), suite or title, details)
    return failure


def _message(stated: str, details: str) -> str:
    """Jest states none. Go's is always "Failed", and its text begins with lines such as `=== RUN`."""
    lines = (details if stated in ("", "Failed") else stated).splitlines()
    return next((line.strip() for line in lines if line.strip() and not line.startswith("=== ")), stated)


def _both_ends(text: str, most_bytes: int) -> str:
    """Some runners say what went wrong first, and others last."""
    content = text.encode()
    if len(content) <= most_bytes:
        return text
    half = most_bytes // 2 - len("\n…\n".encode())
    return f"{content[:half].decode(errors='ignore')}\n…\n{content[-half:].decode(errors='ignore')}"
