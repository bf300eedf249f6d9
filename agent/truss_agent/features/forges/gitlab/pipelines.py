"""The jobs of a merge request's head commit, and their logs."""

import asyncio
import re

from truss_agent.features.forges.gitlab.api import Api, if_visible, project_url, segment
from truss_agent.features.forges.gitlab.shapes import Branch, Commit, Job, MergeRequest, Pipeline, Project, Version
from truss_api.v1.pull_pb2 import (
    JOB_STATE_FAILED,
    JOB_STATE_PASSED,
    JOB_STATE_RUNNING,
    JOB_STATE_SKIPPED,
    JOB_STATE_WAITING,
    ForgeJob,
    JobState,
)

# Every other status is a way of waiting.
_STATES = {
    "running": JOB_STATE_RUNNING,
    "canceling": JOB_STATE_RUNNING,
    "success": JOB_STATE_PASSED,
    "failed": JOB_STATE_FAILED,
    "canceled": JOB_STATE_FAILED,
    "skipped": JOB_STATE_SKIPPED,
    "manual": JOB_STATE_SKIPPED,
}
_DESCRIPTIONS = {"manual": "Runs only when somebody starts it", "canceled": "Cancelled", "scheduled": "Delayed"}
_UNFINISHED = (JOB_STATE_WAITING, JOB_STATE_RUNNING)
# As deep as GitLab lets child pipelines go.
_DEEPEST = 2
_WHOLE = "pipeline"

_JOB_WITH_LOG = re.compile(r"job-(\d+)-(\d+)")
# A runner may stamp each line with the time and its stream. A plus goes on with the line before.
_STAMP = r"\d{4}-\d\d-\d\dT[\d:.]+Z [0-9a-f]{2}[OE]"
_RUNNER_MARKS = re.compile(rf"\n{_STAMP}\+|^{_STAMP}[ +]|section_(?:start|end):\d+:\S+\r", re.MULTILINE)


async def read_jobs(api: Api, project: Project, request: MergeRequest) -> list[ForgeJob]:
    """Those of the one pipeline by which GitLab itself judges it."""
    pipeline = request.head_pipeline
    required = project.only_allow_merge_if_pipeline_succeeds and request.state == "opened"
    if pipeline is None or not await _tests_head(api, pipeline, request):
        return [_awaited("Required, and has not started")] if required else []
    jobs = await _jobs_of(api, pipeline)
    if required and pipeline.status == "manual":
        jobs.append(_awaited("Required, and waits for a manual job", pipeline.web_url))
    return jobs


async def read_log(api: Api, job: ForgeJob) -> str:
    if not (named := _JOB_WITH_LOG.fullmatch(job.id)):
        return ""
    log = await if_visible(api.read_tail(f"{project_url(named[1])}/jobs/{named[2]}/trace"))
    return _RUNNER_MARKS.sub("", log or "")


async def has_jobs(api: Api, project: Project, branch: str) -> bool:
    url = f"{project_url(project.id)}/repository"
    found = await if_visible(api.read(f"{url}/branches/{segment(branch)}", Branch))
    if found is None:
        return False
    if await if_visible(api.read(f"{url}/commits/{found.commit.id}/statuses", list[Job], per_page=1)):
        return True
    if project.builds_access_level == "disabled":
        return False
    settings = project.ci_config_path or ".gitlab-ci.yml"
    if "@" in settings or "://" in settings:  # They are kept in another project, or on the web.
        return True
    return await if_visible(api.read_text(f"{url}/files/{segment(settings)}/raw", ref=found.commit.id)) is not None


async def _tests_head(api: Api, pipeline: Pipeline, request: MergeRequest) -> bool:
    """After a push, a merge request keeps its old pipeline until there is a new one, which may be never."""
    if pipeline.sha == request.sha:
        return True
    if pipeline.ref == f"refs/merge-requests/{request.iid}/merge":
        url = f"{project_url(pipeline.project_id)}/repository/commits/{pipeline.sha}"
        merged = await if_visible(api.read(url, Commit))
        return merged is not None and request.sha in merged.parent_ids
    if pipeline.ref == f"refs/merge-requests/{request.iid}/train":
        # Its commit may be a squash or a rebase, but a push takes a merge request off its train.
        url = f"{project_url(request.target_project_id)}/merge_requests/{request.iid}/versions"
        latest = await api.read(url, list[Version], per_page=1)
        return any(push.head_commit_sha == request.sha and push.created_at < pipeline.created_at for push in latest)
    return False


async def _jobs_of(api: Api, pipeline: Pipeline, depth: int = 0) -> list[ForgeJob]:
    project = project_url(pipeline.project_id)
    listed = await asyncio.gather(
        if_visible(api.read_all(f"{project}/pipelines/{pipeline.id}/jobs", list[Job])),
        if_visible(api.read_all(f"{project}/pipelines/{pipeline.id}/bridges", list[Job])),
        if_visible(
            api.read_all(f"{project}/repository/commits/{pipeline.sha}/statuses", list[Job], pipeline_id=pipeline.id)
        ),
    )
    own, triggers, statuses = (part or [] for part in listed)
    jobs = [_job(job, f"job-{pipeline.project_id}-{job.id}") for job in own]
    for trigger in triggers:
        jobs += await _started_by(api, trigger, pipeline, depth)
    # A commit's statuses hold its jobs too, and what is left was posted from outside.
    names = {job.name for job in own + triggers}
    outside = [status for status in statuses if status.pipeline_id == pipeline.id and status.name not in names]
    jobs += [_job(status, f"status-{status.id}") for status in outside]
    whole = ForgeJob(
        id=f"pipeline-{pipeline.id}",
        name=_WHOLE,
        state=_state(pipeline.status),
        url=pipeline.web_url,
        description=pipeline.yaml_errors or _DESCRIPTIONS.get(pipeline.status, ""),
    )
    return jobs if _account_for(jobs, whole) else [*jobs, whole]


async def _started_by(api: Api, trigger: Job, parent: Pipeline, depth: int) -> list[ForgeJob]:
    """A child pipeline's jobs stand for its trigger. Those of another project count only if they fail it."""
    whole = _job(trigger, f"trigger-{trigger.id}")
    child = trigger.downstream_pipeline
    if child is None or depth == _DEEPEST:
        return [whole]
    if child.project_id != parent.project_id and whole.state != JOB_STATE_FAILED:
        return [whole]
    jobs = await _jobs_of(api, child, depth + 1)
    for job in jobs:
        job.name = f"{trigger.name} / {job.name}"
        if trigger.allow_failure:
            _allow_failure(job)
    return jobs if _account_for(jobs, whole) else [*jobs, whole]


def _account_for(jobs: list[ForgeJob], whole: ForgeJob) -> bool:
    """A pipeline can fail or wait while none of its jobs does, as when its settings are wrong."""
    states = {job.state for job in jobs}
    if whole.state == JOB_STATE_FAILED:
        return bool(states & {JOB_STATE_FAILED, *_UNFINISHED})
    if whole.state in _UNFINISHED:
        return bool(states & set(_UNFINISHED))
    return bool(jobs)


def _job(job: Job, job_id: str) -> ForgeJob:
    cause = "" if job.failure_reason == "script_failure" else (job.failure_reason or "").replace("_", " ").capitalize()
    found = ForgeJob(
        id=job_id,
        name=job.name,
        state=_state(job.status),
        url=job.web_url or job.target_url or "",
        description=job.description or cause or _DESCRIPTIONS.get(job.status, ""),
    )
    if job.started_at and job.finished_at:
        found.seconds = (job.finished_at - job.started_at).total_seconds()
    if job.allow_failure:
        _allow_failure(found)
    return found


def _allow_failure(job: ForgeJob) -> None:
    if job.state == JOB_STATE_FAILED:
        job.state = JOB_STATE_SKIPPED
        job.description = "Failed, which is allowed"


def _state(status: str) -> JobState.ValueType:
    return _STATES.get(status, JOB_STATE_WAITING)


def _awaited(description: str, url: str = "") -> ForgeJob:
    return ForgeJob(id="required", name=_WHOLE, state=JOB_STATE_WAITING, url=url, description=description)
