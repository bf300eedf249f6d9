"""How each of a project's checks has gone lately, kept apart from evidence so that it outlasts worktrees."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime

from truss_api.v1.blame_pb2 import FlakyCheck
from truss_api.v1.task_pb2 import EVIDENCE_KIND_CHECK, EVIDENCE_KIND_MERGE_CHECK, Evidence
from truss_server.core.store.transaction import Reader, Transaction

MOST_RUNS = 20
# Cards bring commands of their own, so there is no end to those.
MOST_IN_A_PROJECT = 2000

_MOST_TESTS = 10
_Run = FlakyCheck.Run


async def note(tx: Transaction, project_id: str, evidence: Evidence) -> None:
    """A job's runs of one command on one commit make one row, which a second run that passes makes flaky."""
    if evidence.kind not in (EVIDENCE_KIND_CHECK, EVIDENCE_KIND_MERGE_CHECK):
        return
    result = _Run.RESULT_PASSED if evidence.passed else _Run.RESULT_FAILED
    tests = json.dumps([each.name for each in evidence.report.failures[:_MOST_TESTS]])
    await tx.execute(
        f"""
        INSERT INTO check_runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (project_id, command, job_id, commit_id)
        DO UPDATE SET result = {_Run.RESULT_FLAKED} WHERE ?
        """,
        *(project_id, evidence.command, evidence.job_id, evidence.commit, result, tests, tx.now.timestamp()),
        evidence.rerun and evidence.passed,
    )
    await _trim(tx, MOST_RUNS, "project_id = ? AND command = ?", project_id, evidence.command)
    await _trim(tx, MOST_IN_A_PROJECT, "project_id = ?", project_id)


async def flaky_commands(db: Reader, project_id: str) -> list[str]:
    sql = "SELECT DISTINCT command FROM check_runs WHERE project_id = ? AND result = ?"
    return [row[0] for row in await db.rows(sql, project_id, _Run.RESULT_FLAKED)]


async def flaky_checks(db: Reader, project_id: str, commands: Iterable[str]) -> list[FlakyCheck]:
    """Those of the commands that have been flaky lately, in their order."""
    flaky = await flaky_commands(db, project_id)
    return [await _history_of(db, project_id, command) for command in dict.fromkeys(commands) if command in flaky]


async def _history_of(db: Reader, project_id: str, command: str) -> FlakyCheck:
    check = FlakyCheck(command=command)
    sql = "SELECT * FROM check_runs WHERE project_id = ? AND command = ? ORDER BY seq DESC"
    for row in await db.rows(sql, project_id, command):
        run = check.runs.add(result=row["result"], commit=row["commit_id"], tests=json.loads(row["tests"]))
        run.time.FromDatetime(datetime.fromtimestamp(row["time"], UTC))
    return check


async def _trim(tx: Transaction, most: int, where: str, *parameters: str) -> None:
    old = f"SELECT seq FROM check_runs WHERE {where} ORDER BY seq DESC LIMIT -1 OFFSET {most}"
    await tx.execute(f"DELETE FROM check_runs WHERE seq IN ({old})", *parameters)
