"""The fake GitLab's REST API. A route's parameters are its method's, so a request with any other is a fault."""

import hashlib
import json
import re
from urllib.parse import parse_qsl, unquote, urlencode

from tests.support.forges.gitlab_json import Json, user_id
from tests.support.forges.gitlab_model import Note, now
from tests.support.forges.smart_http import Reply

ROUTES = []


class Refused(Exception):
    def __init__(self, status, message, key="message"):
        self.status = status
        self.body = {key: message}


def route(method, template):
    def register(answer):
        ROUTES.append((method, template, re.compile(re.sub(r":\w+", "([^/]+)", template)), answer))
        return answer

    return register


def _one(found, what):
    for thing in found:
        return thing
    raise Refused(404, f"404 {what} Not Found")


def _flag(value):
    return str(value).lower() == "true"


class Call:
    """One request by one user."""

    def __init__(self, projects, user, url, exchanges):
        self.exchanges = exchanges
        self.projects = projects
        self.user = user
        self.json = Json(url)
        self.template = ""

    def answer(self, request, path):
        try:
            shown = self._route(request, path)
        except Refused as refused:
            return json_reply(refused.status, refused.body)
        if isinstance(shown, Reply):
            return shown
        headers = {}
        if isinstance(shown, list):
            shown, headers = self._page(shown, request, path)
        reply = json_reply(201 if request.method == "POST" else 200, shown, headers)
        reply.headers["ETag"] = f'W/"{hashlib.sha256(reply.body).hexdigest()[:32]}"'
        if request.method == "GET" and request.headers.get("If-None-Match") == reply.headers["ETag"]:
            return Reply(304, b"", headers | {"ETag": reply.headers["ETag"]})
        return reply

    def _route(self, request, path):
        parameters = dict(parse_qsl(request.query)) | json.loads(request.body or "{}")
        parameters = {name: value for name, value in parameters.items() if name not in ("page", "per_page")}
        for method, template, pattern, answer in ROUTES:
            if method == request.method and (found := pattern.fullmatch(path)):
                self.template = f"{method} {template}"
                parts = [unquote(part) for part in found.groups()]
                if template.startswith("projects/"):
                    parts[0] = self._project(parts[0])
                if "merge_requests/:iid" in template:
                    parts[:2] = [
                        _one((each for each in parts[0].requests if str(each.iid) == parts[1]), "Merge Request")
                    ]
                self.exchanges.add(self.template, parameters, None)
                shown = answer(self, *parts, **parameters)
                self.exchanges.add(self.template, {}, shown)
                return shown
        raise AssertionError(f"The fake has no route for {request.method} {path}")

    def _page(self, things, request, path):
        query = dict(parse_qsl(request.query))
        page, size = int(query.get("page", 1)), min(int(query.get("per_page", 20)), 100)
        more = page * size < len(things)
        headers = {"X-Page": page, "X-Per-Page": size, "X-Total": len(things), "X-Next-Page": page + 1 if more else ""}
        if more:
            headers["Link"] = f'<{self.json.url}/api/v4/{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
        return things[(page - 1) * size : page * size], headers

    def _project(self, name):
        return _one((each for each in self.projects if name.lower() in (str(each.id), each.path.lower())), "Project")

    @route("GET", "user")
    def whoami(self):
        return self.json.user(self.user)

    @route("GET", "projects/:id")
    def project(self, project, license=None, with_custom_attributes=None):
        return self.json.project(project)

    @route("GET", "projects/:id/members/all/:user_id")
    def member(self, project, wanted):
        name = _one((name for name in project.members if str(user_id(name)) == wanted), "Member")
        return self.json.user(name) | {"access_level": project.members[name]}

    @route("GET", "projects/:id/repository/branches/:branch")
    def branch(self, project, name):
        tip = _one((tip for branch, tip in project.bare.branches().items() if branch == name), "Branch")
        return {"name": name, "commit": self.commit(project, tip)}

    @route("GET", "projects/:id/repository/commits/:sha")
    def commit(self, project, sha):
        found, *parents = project.bare.git("rev-list", "--parents", "-1", sha).split()
        return {"id": found, "parent_ids": parents}

    @route("GET", "projects/:id/repository/files/:path/raw")
    def file(self, project, path, ref):
        if (text := project.read(ref, path)) is None:
            raise Refused(404, "404 File Not Found")
        return Reply(200, text.encode(), {"Content-Type": "text/plain; charset=utf-8"})

    @route("GET", "projects/:id/repository/commits/:sha/statuses")
    def statuses(self, project, sha, pipeline_id=None):
        pipelines = [each for each in project.pipelines if each.sha == sha and not each.is_child]
        pipelines = [each for each in pipelines if pipeline_id in (None, str(each.id))]
        return [self.json.status(job, pipeline) for pipeline in pipelines for job in pipeline.jobs]

    @route("GET", "projects/:id/pipelines/:pipeline_id")
    def pipeline(self, project, pipeline_id):
        return self.json.pipeline(_pipeline(project, pipeline_id))

    @route("GET", "projects/:id/pipelines/:pipeline_id/jobs")
    def jobs(self, project, pipeline_id):
        return self._jobs(project, pipeline_id, "build")

    @route("GET", "projects/:id/pipelines/:pipeline_id/bridges")
    def bridges(self, project, pipeline_id):
        return self._jobs(project, pipeline_id, "bridge")

    def _jobs(self, project, pipeline_id, kind):
        pipeline = _pipeline(project, pipeline_id)
        return [self.json.job(job, pipeline) for job in reversed(pipeline.jobs) if job.kind == kind]

    @route("GET", "projects/:id/jobs/:job_id/trace")
    def trace(self, project, job_id):
        builds = (job for pipeline in project.pipelines for job in pipeline.jobs if job.kind == "build")
        job = _one((job for job in builds if str(job.id) == job_id), "Job")
        if job.log_url:
            return Reply(302, b"", {"Location": job.log_url})
        return Reply(200, job.log.encode(), {"Content-Type": "text/plain"})

    @route("GET", "projects/:id/issues")
    def issues(self, project, **filters):
        if project.settings["issues_access_level"] == "disabled":
            raise Refused(403, "403 Forbidden")
        return [self.json.issue(issue) for issue in _filtered(project.issues, **filters)]

    @route("GET", "projects/:id/issues/:iid")
    def issue(self, project, iid):
        return self.json.issue(_issue(project, iid))

    @route("GET", "projects/:id/issues/:iid/notes")
    def issue_notes(self, project, iid, **order):
        return self.notes(_issue(project, iid), **order)

    @route("GET", "projects/:id/merge_requests/:iid/notes")
    def notes(self, issue, order_by="created_at", sort="desc"):
        assert order_by == "created_at"
        notes = [self.json.note(note, discussion) for discussion in issue.discussions for note in discussion.notes]
        return sorted(notes, key=lambda note: note["id"], reverse=sort == "desc")

    @route("GET", "projects/:id/merge_requests")
    def requests(self, project, source_branch=None, **filters):
        found = [each for each in _filtered(project.requests, **filters) if source_branch in (None, each.source_branch)]
        return [self.json.listed_request(request) for request in found]

    @route("GET", "projects/:id/merge_requests/:iid")
    def request(
        self, request, include_diverged_commits_count=False, include_rebase_in_progress=False, render_html=False
    ):
        counted = {"diverged_commits_count": request.behind} if _flag(include_diverged_commits_count) else {}
        return self.json.request(request, self.user) | counted

    @route("POST", "projects/:id/merge_requests")
    def create(
        self,
        source,
        source_branch,
        target_branch,
        title,
        description="",
        target_project_id=None,
        squash=False,
        remove_source_branch=False,
    ):
        target = self._project(str(target_project_id or source.id))
        if not source.may_write(self.user):
            raise Refused(403, "403 Forbidden")
        if target not in (source, source.upstream):
            raise Refused(422, ["Source project is not a fork of the target project"])
        for what, project, branch in (("source", source, source_branch), ("target", target, target_branch)):
            if branch not in project.bare.branches():
                raise Refused(400, {f"{what}_branch": ["does not exist"]})
        ends = (source, source_branch, target_branch)
        for other in target.requests:
            if other.state == "opened" and (other.source, other.source_branch, other.target_branch) == ends:
                raise Refused(409, [f"Another open merge request already exists for this source branch: !{other.iid}"])
        request = target.add_request(
            description,
            author=self.user,
            title=_title(title),
            source=source,
            source_branch=source_branch,
            target_branch=target_branch,
            squash=squash,
            remove_source_branch=remove_source_branch,
        )
        return self.request(request)

    @route("PUT", "projects/:id/merge_requests/:iid")
    def update(self, request, title=None, description=None, squash=None, target_branch=None):
        if self.user != request.author and not request.project.may_write(self.user):
            raise Refused(403, "403 Forbidden")
        if title is not None:
            request.title = _title(title)
        if description is not None:
            request.description = request.without_quick_actions(description)
        if squash is not None:
            request.squash = squash
        request.target_branch = target_branch or request.target_branch
        request.updated = now()
        return self.request(request)

    @route("PUT", "projects/:id/merge_requests/:iid/merge")
    def merge(self, request, sha=None, squash=False, merge_commit_message="", squash_commit_message=""):
        """In GitLab's own order, and as deaf to `squash=false`."""
        if not request.project.may_merge(self.user):
            raise Refused(401, "401 Unauthorized")
        if request.detailed_merge_status in ("conflict", "need_rebase"):
            raise Refused(422, "Branch cannot be merged")
        if request.detailed_merge_status != "mergeable":
            raise Refused(405, "405 Method Not Allowed")
        _require_sha(request, sha)
        request.squash = request.squash or squash
        request.merge(self.user, merge_commit_message, squash_commit_message)
        return self.request(request)

    @route("GET", "projects/:id/merge_trains/merge_requests/:iid")
    def car(self, request):
        if not request.on_train:
            raise Refused(404, "404 Merge Train Merge Request Not Found")
        return {"id": request.id, "status": "fresh", "target_branch": request.target_branch}

    @route("POST", "projects/:id/merge_trains/merge_requests/:iid")
    def board(self, request, sha=None, squash=False):
        _require_sha(request, sha)
        if request.detailed_merge_status != "mergeable" or request.on_train:
            raise Refused(400, "Failed to merge")
        request.squash, request.on_train = request.squash or squash, True
        return [self.car(each) for each in request.project.requests if each.on_train]

    @route("GET", "projects/:id/merge_requests/:iid/versions")
    def versions(self, request):
        return self.json.versions(request)[::-1]

    @route("GET", "projects/:id/merge_requests/:iid/reviewers")
    def reviewers(self, request):
        return [{"user": self.json.user(name), "state": state} for name, state in request.reviewers.items()]

    @route("GET", "projects/:id/merge_requests/:iid/approvals")
    def approvals(self, request):
        approvers = [{"user": self.json.user(name)} for name in request.approvers]
        return {"approved_by": approvers, "approvals_left": request.approvals_left}

    @route("GET", "projects/:id/merge_requests/:iid/approval_state")
    def approval_rules(self, request):
        required = request.project.approvals_required
        rule = {"name": "All Members", "approvals_required": required, "approved": not request.approvals_left}
        return {"rules": [rule] if required else []}

    @route("GET", "projects/:id/merge_requests/:iid/discussions")
    def discussions(self, request, sort="asc"):
        assert sort == "asc"
        return [self.json.discussion(discussion) for discussion in request.discussions]

    @route("POST", "projects/:id/merge_requests/:iid/discussions/:discussion_id/notes")
    def reply(self, request, discussion_id, body):
        discussion = _discussion(request, discussion_id)
        if not (text := request.without_quick_actions(body)):
            raise Refused(400, {"note": ["can't be blank"]})
        discussion.notes.append(Note(self.user, text))
        discussion.is_thread = True
        request.touch()
        return self.json.note(discussion.notes[-1], discussion)

    @route("PUT", "projects/:id/merge_requests/:iid/discussions/:discussion_id")
    def resolve(self, request, discussion_id, resolved):
        discussion = _discussion(request, discussion_id)
        if not discussion.is_thread:
            raise Refused(403, "403 Forbidden")
        discussion.resolved = _flag(resolved)
        request.touch()
        return self.json.discussion(discussion)


def json_reply(status, shown, headers=None):
    return Reply(status, json.dumps(shown).encode(), {"Content-Type": "application/json"} | (headers or {}))


def _filtered(issues, state="all", order_by="created_at", sort="desc", search=""):
    found = [each for each in issues if state in ("all", each.state)]
    for word in search.lower().split():
        found = [each for each in found if word in f"{each.title} {each.description}".lower()]
    time = {"created_at": "created", "updated_at": "updated"}[order_by]
    return sorted(found, key=lambda each: getattr(each, time), reverse=sort == "desc")


def _issue(project, iid):
    return _one((each for each in project.issues if str(each.iid) == iid), "Issue")


def _pipeline(project, pipeline_id):
    return _one((each for each in project.pipelines if str(each.id) == pipeline_id), "Pipeline")


def _discussion(request, discussion_id):
    return _one((each for each in request.discussions if each.id == discussion_id), "Discussion")


def _title(title):
    if not title.strip() or len(title) > 255:
        raise Refused(
            400, {"title": ["is too long (maximum is 255 characters)" if title.strip() else "can't be blank"]}
        )
    return title.strip()


def _require_sha(request, sha):
    if sha not in (None, request.sha):
        raise Refused(409, f"SHA does not match HEAD of source branch: {request.sha}")
