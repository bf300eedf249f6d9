"""The fake GitLab's things, as its API shows them."""

import zlib
from datetime import timedelta

from tests.support.forges.gitlab_model import ACTIVE, MergeRequest


def user_id(name):
    return zlib.crc32(name.encode()) % 100_000


def _time(moment):
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%f")[:-3] + "Z"


class Json:
    def __init__(self, url):
        self.url = url

    def user(self, name):
        if name is None:
            return None
        return {"id": user_id(name), "username": name, "name": name, "state": "active", "web_url": f"{self.url}/{name}"}

    def project(self, project):
        return project.settings | {
            "id": project.id,
            "path": project.path.rpartition("/")[2],
            "path_with_namespace": project.path,
            "default_branch": "main",
            "web_url": f"{self.url}/{project.path}",
            "http_url_to_repo": f"{self.url}/{project.path}.git",
        }

    def issue(self, issue):
        kind = "merge_requests" if isinstance(issue, MergeRequest) else "issues"
        return {
            "id": issue.id,
            "iid": issue.iid,
            "project_id": issue.project.id,
            "title": issue.title,
            "description": issue.description or None,
            "state": issue.state,
            "author": self.user(issue.author),
            "labels": list(issue.labels),
            "created_at": _time(issue.created),
            "updated_at": _time(issue.updated),
            "user_notes_count": sum(not note.system for note in issue.notes),
            "web_url": f"{self.url}/{issue.project.path}/-/{kind}/{issue.iid}",
        }

    def listed_request(self, request):
        return self.issue(request) | {
            "imported": False,
            "draft": request.draft,
            "merge_when_pipeline_succeeds": request.auto_merges,
            "source_project_id": request.source.id,
            "target_project_id": request.project.id,
            "source_branch": request.source_branch,
            "target_branch": request.target_branch,
            "sha": request.sha,
            "reviewers": [self.user(name) for name in request.reviewers],
            "detailed_merge_status": request.detailed_merge_status,
            "has_conflicts": request.conflicts or request.base_sha == request.sha,
            "blocking_discussions_resolved": request.threads_resolved,
            "squash": request.squash,
            "squash_on_merge": request.squash_on_merge,
            "force_remove_source_branch": request.remove_source_branch,
            "merge_commit_sha": request.merge_commit,
            "squash_commit_sha": request.squash_commit,
            "merge_user": self.user(request.merged_by),
        }

    def request(self, request, reader):
        pipeline = request.head_pipeline
        return self.listed_request(request) | {
            "head_pipeline": pipeline and self.pipeline(pipeline) | {"yaml_errors": pipeline.yaml_errors},
            "diff_refs": {"base_sha": request.base_sha, "head_sha": request.sha, "start_sha": request.target_sha},
            "merge_error": None,
            "user": {"can_merge": request.project.may_merge(reader)},
        }

    def versions(self, request):
        versions = enumerate(request.versions, 1)
        return [{"id": number, "head_commit_sha": sha, "created_at": _time(time)} for number, (sha, time) in versions]

    def pipeline(self, pipeline):
        return {
            "id": pipeline.id,
            "project_id": pipeline.project.id,
            "sha": pipeline.sha,
            "ref": pipeline.ref,
            "status": pipeline.status,
            "created_at": _time(pipeline.created),
            "web_url": f"{self.url}/{pipeline.project.path}/-/pipelines/{pipeline.id}",
        }

    def job(self, job, pipeline):
        shown = self._run(job, pipeline) | {"web_url": f"{self.url}/{pipeline.project.path}/-/jobs/{job.id}"}
        if job.status == "failed":
            shown["failure_reason"] = job.failure_reason
        if job.kind == "bridge":
            shown["downstream_pipeline"] = job.downstream and self.pipeline(job.downstream)
        return shown

    def status(self, job, pipeline):
        return self._run(job, pipeline) | {
            "sha": pipeline.sha,
            "pipeline_id": pipeline.id,
            "description": job.description or None,
            "target_url": f"{self.url}/outside/{job.id}" if job.kind == "outside" else None,
        }

    def _run(self, job, pipeline):
        started = job.status in ("running", "success", "failed", "canceled")
        return {
            "id": job.id,
            "name": job.name,
            "status": job.status,
            "ref": pipeline.ref,
            "allow_failure": job.allow_failure,
            "created_at": _time(job.created),
            "started_at": _time(job.created - timedelta(seconds=12)) if started else None,
            "finished_at": _time(job.created) if started and job.status not in ACTIVE else None,
        }

    def discussion(self, discussion):
        notes = [self.note(note, discussion) for note in discussion.notes]
        return {"id": discussion.id, "individual_note": not discussion.is_thread, "notes": notes}

    def note(self, note, discussion):
        resolvable = discussion.is_thread and not note.system
        shown = {
            "id": note.id,
            "type": "DiffNote" if discussion.position else "DiscussionNote" if discussion.is_thread else None,
            "body": note.body,
            "author": self.user(note.author),
            "created_at": _time(note.created),
            "system": note.system,
            "internal": note.internal,
            "imported": note.imported,
            "resolvable": resolvable,
        }
        if resolvable:
            shown["resolved"] = discussion.resolved
        if discussion.position:
            shown["position"] = discussion.position
        return shown
