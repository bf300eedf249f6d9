"""Runs a check, and adds to its evidence the reports that it wrote."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from truss_agent.features.worktrees.reports import finding
from truss_agent.features.worktrees.reports.places import Places
from truss_agent.features.worktrees.runs import MOST_FAILURES, Run
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import valid_text
from truss_api.v1.task_pb2 import Evidence


async def with_reports(run: Callable[[], Awaitable[Evidence]], workspace: Git, place: str, temporary: Path) -> Run:
    """`place` is the subfolder in which it runs. A file that git tracks is no report, whatever is done to it."""
    top = workspace.folder
    start_ns = time.time_ns()
    before = await asyncio.to_thread(finding.xml_files, top, temporary)
    evidence = await run()
    written = await asyncio.to_thread(finding.reports_since, before, start_ns, top, temporary)
    if not written:
        return Run(evidence)
    from truss_agent.features.worktrees.reports.junit import read_reports  # an idle node needs no XML parser

    tracked = set(await workspace.files("--cached"))
    names = {path: str(path.relative_to(top)) for path in written if path.is_relative_to(top)}
    files = [path for path in written if names.get(path) not in tracked]
    report = await asyncio.to_thread(lambda: read_reports(files, Places(top, place, map(valid_text, tracked))))
    loose = [name for name in names.values() if name not in tracked]
    if not report:
        return Run(evidence, reports=loose)
    evidence.report.CopyFrom(report)
    del evidence.report.failures[MOST_FAILURES:]
    return Run(evidence, report.failures, loose)
