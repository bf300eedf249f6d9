"""A commit's jobs: the check runs of Actions and of other apps, and the statuses of an outside CI."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

import msgspec

from truss_agent.features.forges.github.api import Node, Page, Place, Refusal
from truss_agent.machine.text import clip
from truss_api.v1.pull_pb2 import (
    JOB_STATE_FAILED,
    JOB_STATE_PASSED,
    JOB_STATE_RUNNING,
    JOB_STATE_SKIPPED,
    JOB_STATE_WAITING,
    ForgeJob,
    JobState,
)

# A job's id is one of these, a slash and GitHub's own id. Only these two kinds have a log.
ACTIONS_JOB, APP_CHECK = "job", "check"
ROLLUP = """
fragment rollup on StatusCheckRollup {
  state
  contexts(last: 100, before: $before) {
    pageInfo { hasPreviousPage startCursor }
    nodes {
      __typename
      ... on CheckRun { databaseId name status conclusion title url startedAt completedAt checkSuite { databaseId } }
      ... on StatusContext { id context state description targetUrl createdAt }
    }
  }
}"""
_JOBS = f"""
query Jobs($owner: String!, $name: String!, $commit: GitObjectID!, $before: String) {{
  repository(owner: $owner, name: $name) {{
    object(oid: $commit) {{ ... on Commit {{ statusCheckRollup {{ ...rollup }} }} }}
  }}
}}{ROLLUP}"""

_MOST_JOBS = 200
# By a conclusion, or else a status. All others have not started, or wait for somebody's consent.
_STATES = {
    "in_progress": JOB_STATE_RUNNING,
    "success": JOB_STATE_PASSED,
    **dict.fromkeys(("neutral", "skipped"), JOB_STATE_SKIPPED),
    **dict.fromkeys(("failure", "error", "cancelled", "timed_out", "startup_failure", "stale"), JOB_STATE_FAILED),
}
_URGENCY = (JOB_STATE_FAILED, JOB_STATE_RUNNING, JOB_STATE_WAITING, JOB_STATE_PASSED, JOB_STATE_SKIPPED)
_EXPLANATIONS = {
    "action_required": "It waits for somebody to act on it",
    "cancelled": "Cancelled",
    "timed_out": "Timed out",
    "startup_failure": "Its workflow could not be started",
    "stale": "It never finished",
}


class _Suite(Node):
    database_id: int


class _CheckRun(Node, tag_field="__typename", tag="CheckRun"):
    database_id: int
    name: str
    status: str
    conclusion: str | None
    title: str | None
    url: str
    started_at: datetime | None
    completed_at: datetime | None
    check_suite: _Suite


class _Status(Node, tag_field="__typename", tag="StatusContext"):
    id: str
    context: str
    state: str
    description: str | None
    target_url: str | None
    created_at: str


class Rollup(Node):
    state: str
    contexts: Page[_CheckRun | _Status]


class Commit(Node):
    status_check_rollup: Rollup | None


class _Repository(Node):
    object: Commit | None


class _Reply(Node):
    repository: _Repository


class _Run(msgspec.Struct):
    """One run of a workflow of Actions."""

    id: int
    workflow_id: int
    event: str
    status: str | None
    conclusion: str | None
    html_url: str
    name: str | None = None
    check_suite_id: int = 0
    run_attempt: int = 1


class _RunJob(msgspec.Struct):
    id: int
    name: str
    status: str
    conclusion: str | None
    html_url: str | None
    started_at: datetime | None
    completed_at: datetime | None


@dataclass(frozen=True)
class _Found:
    job: ForgeJob
    run: _Run | None = None


async def read_jobs(place: Place, commit: str, rollup: Rollup | None, required: set[str]) -> list[ForgeJob]:
    """`rollup` is the commit's, with its last page."""
    contexts = await _read_contexts(place, commit, rollup)
    # A fine-grained token may not read a private repository's check runs, though it may read Actions.
    hidden = contexts.count(None)
    checks = _latest_checks([each for each in contexts if isinstance(each, _CheckRun)])
    runs = await _read_runs(place, commit)
    suites_of_actions = {run.check_suite_id for run in runs}

    found = [_Found(_job_of_status(each)) for each in contexts if isinstance(each, _Status)]
    found += [_Found(_job_of(APP_CHECK, c)) for c in checks if c.check_suite.database_id not in suites_of_actions]
    for run in _latest_runs(runs):
        jobs = [_job_of(ACTIONS_JOB, each) for each in checks if each.check_suite.database_id == run.check_suite_id]
        if hidden or (_state(run.status, run.conclusion) == JOB_STATE_FAILED and not _any(jobs, JOB_STATE_FAILED)):
            jobs = await _read_jobs_of(place, run)
        found += [_Found(job, run) for job in _squared_with(run, jobs)]
    if rollup and hidden > sum(each.job.id.startswith(f"{ACTIONS_JOB}/") for each in found):
        found.append(_Found(_job_of_hidden(rollup)))

    for name in required - {each.job.name for each in found}:
        found.append(_Found(ForgeJob(id=f"required/{name}", name=name, state=JOB_STATE_WAITING)))
    jobs = sorted(_named_apart(found), key=lambda job: (_URGENCY.index(job.state), job.name, job.id))
    return sorted(jobs[:_MOST_JOBS], key=lambda job: (job.name, job.id))


async def read_rollup(place: Place, commit: str, before: str | None = None) -> Rollup | None:
    found = (await place.ask(_JOBS, _Reply, ("contexts",), commit=commit, before=before)).repository.object
    return found.status_check_rollup if found else None


async def _read_contexts(place: Place, commit: str, rollup: Rollup | None) -> list[_CheckRun | _Status | None]:
    contexts: list[_CheckRun | _Status | None] = []
    while rollup:
        contexts += rollup.contexts.nodes
        if not (before := rollup.contexts.earlier):
            break
        rollup = await read_rollup(place, commit, before)
    return contexts


async def _read_runs(place: Place, commit: str) -> list[_Run]:
    url = f"{place.url}/actions/runs?head_sha={commit}&exclude_pull_requests=true&per_page=100"
    try:
        return await place.api.get_all(url, _Run, "workflow_runs")
    except Refusal as refusal:
        # A server need not have Actions.
        if refusal.status == 404:
            return []
        raise


async def _read_jobs_of(place: Place, run: _Run) -> list[ForgeJob]:
    jobs = await place.api.get_all(f"{place.url}/actions/runs/{run.id}/jobs?per_page=100", _RunJob, "jobs")
    return [_job_of(ACTIONS_JOB, job) for job in jobs]


def _latest_checks(checks: list[_CheckRun]) -> list[_CheckRun]:
    """One that is run again stays beside its successor."""
    in_order = sorted(checks, key=lambda check: check.database_id)
    return list({(check.check_suite.database_id, check.name): check for check in in_order}.values())


def _latest_runs(runs: list[_Run]) -> list[_Run]:
    """A commit may start a workflow twice, and the second run then often cancels the first."""
    return list({(run.workflow_id, run.event): run for run in sorted(runs, key=lambda run: run.id)}.values())


def _squared_with(run: _Run, jobs: list[ForgeJob]) -> list[ForgeJob]:
    """A run's jobs appear stage by stage, or never. Where they do not show its state, the run itself is a job."""
    state = _state(run.status, run.conclusion)
    if state in (JOB_STATE_PASSED, JOB_STATE_SKIPPED):
        for job in jobs:
            if job.state == JOB_STATE_FAILED:
                job.state, job.description = JOB_STATE_SKIPPED, "It failed, which its workflow allows"
        return jobs
    if _any(jobs, JOB_STATE_FAILED) if state == JOB_STATE_FAILED else _any(jobs, JOB_STATE_WAITING, JOB_STATE_RUNNING):
        return jobs
    itself = ForgeJob(
        id=f"run/{run.id}/{run.run_attempt}",
        name=run.name or "Workflow",
        state=state,
        url=_web_url(run.html_url),
        description=_EXPLANATIONS.get(run.conclusion or "", ""),
    )
    return [*jobs, itself]


def _named_apart(found: list[_Found]) -> list[ForgeJob]:
    counts = Counter(each.job.name for each in found)
    for each in found:
        if each.run and counts[each.job.name] > 1:
            each.job.name = f"{each.run.name} / {each.job.name} ({each.run.event})"
    return [each.job for each in found]


def _job_of(kind: str, check: _CheckRun | _RunJob) -> ForgeJob:
    if isinstance(check, _CheckRun):
        number, url, title = check.database_id, check.url, check.title
    else:
        number, url, title = check.id, check.html_url or "", None
    start, end = check.started_at, check.completed_at
    return ForgeJob(
        id=f"{kind}/{number}",
        name=check.name,
        state=_state(check.status, check.conclusion),
        url=_web_url(url),
        description=_line(title) or _EXPLANATIONS.get((check.conclusion or "").lower(), ""),
        seconds=max((end - start).total_seconds(), 0) if start and end and check.conclusion else 0,
    )


def _job_of_status(status: _Status) -> ForgeJob:
    return ForgeJob(
        id=f"status/{status.id}/{status.created_at}",
        name=status.context,
        state=_state_of_status(status.state),
        url=_web_url(status.target_url),
        description=_line(status.description),
    )


def _job_of_hidden(rollup: Rollup) -> ForgeJob:
    description = "The token may not read them. This is the state of all checks together"
    return ForgeJob(id="hidden", name="Other checks", state=_state_of_status(rollup.state), description=description)


def _state(status: str | None, conclusion: str | None) -> JobState.ValueType:
    return _STATES.get((conclusion or status or "").lower(), JOB_STATE_WAITING)


def _state_of_status(state: str) -> JobState.ValueType:
    return JOB_STATE_RUNNING if state == "PENDING" else _state(state, None)


def _any(jobs: list[ForgeJob], *states: JobState.ValueType) -> bool:
    return any(job.state in states for job in jobs)


def _web_url(url: str | None) -> str:
    return url if url and url.lower().startswith(("http://", "https://")) else ""


def _line(text: str | None) -> str:
    return clip(" ".join((text or "").split()), 200)
