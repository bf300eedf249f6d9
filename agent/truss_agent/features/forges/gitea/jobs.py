"""A commit's statuses, which Gitea's own Actions post too, and the logs of Actions."""

import re
from collections.abc import Sequence
from urllib.parse import urljoin, urlsplit

from msgspec import Struct
from wcmatch import fnmatch

from truss_agent.features.forges.gitea.api import PAGE_ROWS, Pages, Place, if_told
from truss_agent.machine.text import clip
from truss_api.v1 import pull_pb2 as pb

_MOST_JOBS = 200
_LINE_CHARACTERS = 300
_STATES = {
    "pending": pb.JOB_STATE_RUNNING,
    "success": pb.JOB_STATE_PASSED,
    "failure": pb.JOB_STATE_FAILED,
    "error": pb.JOB_STATE_FAILED,
    "warning": pb.JOB_STATE_SKIPPED,
    "skipped": pb.JOB_STATE_SKIPPED,
}
# How Actions describe a pending job that has not begun.
_NOT_BEGUN = ("Waiting to run", "Blocked by required conditions")
_WORKFLOW_FOLDERS = (".gitea/workflows", ".forgejo/workflows", ".github/workflows")
_JOB_PAGE = re.compile(r"/actions/runs/([0-9]+)/jobs/([0-9]+)")


class _Status(Struct):
    id: int
    status: str
    context: str
    description: str = ""
    target_url: str = ""


class _Combined(Struct):
    statuses: list[_Status] | None = None


class _Commit(Struct):
    id: str


class Branch(Struct):
    commit: _Commit
    required_approvals: int = 0
    enable_status_check: bool = False
    # Each is a glob.
    status_check_contexts: list[str] | None = None
    user_can_merge: bool = True
    # Only an administrator is told.
    effective_branch_protection_name: str = ""


class _Features(Struct):
    has_actions: bool = False


class _File(Struct):
    name: str


class _Run(Struct):
    id: int
    run_number: int


class _Runs(Struct):
    workflow_runs: list[_Run] | None = None


class _Job(Struct):
    id: int
    html_url: str


class _Jobs(Struct):
    jobs: list[_Job] | None = None


async def read_jobs(place: Place, commit: str, required: Sequence[str]) -> list[pb.ForgeJob]:
    jobs = [_job_of(place, status) for status in await _statuses(place, commit)]
    unreported = [pattern for pattern in required if not any(_fits(job.name, pattern) for job in jobs)]
    jobs += [pb.ForgeJob(id=f"required-{name}", name=name, state=pb.JOB_STATE_WAITING) for name in unreported]
    # If there are too many, those that hold up a merge stay.
    jobs.sort(
        key=lambda job: (job.state != pb.JOB_STATE_FAILED, job.state in (pb.JOB_STATE_PASSED, pb.JOB_STATE_SKIPPED))
    )
    return sorted(jobs[:_MOST_JOBS], key=lambda job: job.name)


async def has_jobs(place: Place, branch: str) -> bool:
    tip = (await place.get(f"branches/{branch}", Branch)).commit.id
    if await _statuses(place, tip):
        return True
    if not (await place.get("", _Features)).has_actions:
        return False
    for folder in _WORKFLOW_FOLDERS:
        if files := await if_told(place.rows(f"contents/{folder}", _File, ref=tip)):
            return any(file.name.endswith((".yml", ".yaml")) for file in files)
    return False


async def read_log(place: Place, job: pb.ForgeJob) -> str:
    """A status has only its job's page, where anybody can get the log of a public repository, but no token counts."""
    api, top = place.api, f"{place.api.forge.url}/{place.path}"
    if not (job.url.lower().startswith(top.lower()) and (page := _JOB_PAGE.fullmatch(job.url[len(top) :]))):
        return ""
    log = await api.wire.tail(f"{job.url}/logs", {})
    if not (log.is_success and log.url.path.endswith("/logs")):  # else it led to the page for signing in
        if not (job_id := await _job_id(place, page)):
            return ""
        log = await api.wire.tail(api.url(place.below(f"actions/jobs/{job_id}/logs")), api.headers)
    return log.content.decode(errors="replace") if log.is_success else ""


async def _job_id(place: Place, page: re.Match[str]) -> int:
    """0 if this login may not know. Up to 1.25 a page has a job's place in its run, and not its id."""
    for way in (_job_by_id, _jobs_of_run):
        if found := [job.id for job in await if_told(way(place, page)) or () if job.html_url.endswith(page[0])]:
            return found[0]
    return 0


async def _job_by_id(place: Place, page: re.Match[str]) -> list[_Job]:
    return [await place.get(f"actions/jobs/{page[2]}", _Job)]


async def _jobs_of_run(place: Place, page: re.Match[str]) -> list[_Job]:
    runs = (await place.get("actions/runs", _Runs, limit=PAGE_ROWS)).workflow_runs or ()
    if not (run := next((run for run in runs if run.run_number == int(page[1])), None)):
        return []
    return (await place.get(f"actions/runs/{run.id}/jobs", _Jobs, limit=PAGE_ROWS)).jobs or []


async def _statuses(place: Place, commit: str) -> list[_Status]:
    found: dict[str, _Status] = {}
    pages = Pages()
    while True:
        rows = (await place.get(f"commits/{commit}/status", _Combined, **pages.query)).statuses or []
        found |= {status.context: status for status in rows}
        if not pages.turn(len(rows)):
            return list(found.values())


def _job_of(place: Place, status: _Status) -> pb.ForgeJob:
    waiting = status.status == "pending" and status.description in _NOT_BEGUN
    return pb.ForgeJob(
        id=str(status.id),
        name=clip(status.context, _LINE_CHARACTERS),
        state=pb.JOB_STATE_WAITING if waiting else _STATES.get(status.status, pb.JOB_STATE_WAITING),
        url=_web_url(place, status.target_url),
        description=clip(" ".join(status.description.split()), _LINE_CHARACTERS),
    )


def _web_url(place: Place, target: str) -> str:
    """Actions give a path alone."""
    try:
        url = urljoin(place.api.forge.url, target) if target.startswith("/") else target
        return url if urlsplit(url).scheme in ("http", "https") else ""
    except ValueError:
        return ""


def _fits(name: str, pattern: str) -> bool:
    return name == pattern or fnmatch.fnmatch(name, pattern, flags=fnmatch.BRACE | fnmatch.DOTMATCH | fnmatch.CASE)
