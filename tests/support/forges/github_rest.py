"""The fake GitHub's REST API. A route gives what matters of a reply, and the description supplies the rest."""

import hashlib
import json
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlencode

from tests.support.forges.github_description import OLDEST_SERVER, pattern_of, rest_description
from tests.support.forges.github_state import Project, Refused, not_accessible, not_found, phase
from tests.support.forges.smart_http import Reply

PREFIX = "/api/v3"
JSON = {"Content-Type": "application/json; charset=utf-8"}
_ROUTES = []


@dataclass(frozen=True)
class Call:
    project: Project
    user: str
    query: dict
    body: dict | None


def route(method, path, status=200, paged=False):
    """`paged` is true for a list, or the key under which an object has one."""

    def register(function):
        template = "/repos/{owner}/{repo}" + path
        _ROUTES.append((method, template, pattern_of(PREFIX + template), status, paged, function))
        return function

    return register


def answer(site, user, request):
    found = [(each, each[2].fullmatch(request.path)) for each in _ROUTES if each[0] == request.method]
    (method, template, _, status, paged, function), match = next((each, match) for each, match in found if match)
    query, body = dict(parse_qsl(request.query)), json.loads(request.body) if request.body else None
    for description in (rest_description(), rest_description(OLDEST_SERVER)):
        description.check_request(method, template, query, body)
    names = {name: unquote(value) for name, value in match.groupdict().items()}
    part = function(Call(site.project(names.pop("owner"), names.pop("repo")), user, query, body), **names)
    if isinstance(part, Reply):
        return part
    headers = dict(JSON)
    if paged:
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        total, part = len(part), part[size * (page - 1) : size * page]
        if total > size * page:
            headers["Link"] = f'<{site.url}{request.path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
        part = part if paged is True else {"total_count": total, paged: part}
    if method == "GET":
        headers["ETag"] = f'W/"{hashlib.sha256(json.dumps([part, headers]).encode()).hexdigest()}"'
        if request.headers.get("If-None-Match") == headers["ETag"]:
            return Reply(304, b"", {"ETag": headers["ETag"]})
    return Reply(status, json.dumps(rest_description().whole_reply(method, template, status, part)).encode(), headers)


def refusal(error):
    body = {"message": error.message}
    if error.status == 422:
        body = {"message": "Validation Failed", "errors": [{"code": "custom", "message": error.message}]}
    return Reply(error.status, json.dumps(body | {"documentation_url": ""}).encode(), JSON | error.headers)


def _end(project, branch, commit):
    return {"ref": branch, "sha": commit, "repo": {"id": project.id, "full_name": project.path}}


def _pull(project, pull):
    return {
        "number": pull.number,
        "node_id": f"PR_{project.id}_{pull.number}",
        "html_url": project.url_of(pull),
        "state": "open" if pull.state == "OPEN" else "closed",
        "title": pull.title,
        "body": pull.opening.text or None,
        "draft": pull.draft,
        "auto_merge": {"merge_method": "merge"} if pull.auto_merges else None,
        "updated_at": pull.updated,
        "head": _end(pull.source, pull.branch, pull.commit),
        "base": _end(project, pull.base, ""),
    }


@route("GET", "/pulls", paged=True)
def list_pulls(call):
    pulls = [_pull(call.project, pull) for pull in call.project.pulls]
    wanted = [pull for pull in pulls if call.query.get("state", "open") in ("all", pull["state"])]
    order = "updated_at" if call.query.get("sort") == "updated" else "number"
    usual = "asc" if order == "updated_at" else "desc"
    return sorted(wanted, key=lambda pull: pull[order], reverse=call.query.get("direction", usual) == "desc")


@route("POST", "/pulls", 201)
def open_pull(call):
    project, body = call.project, call.body
    owner, _, branch = body["head"].rpartition(":")
    source = project.site.project(*body.get("head_repo", f"{owner or project.owner}/{project.name}").split("/"))
    wording = body["title"], body.get("body", ""), body.get("draft", False)
    return _pull(project, project.open_pull(call.user, source, branch, body["base"], *wording))


@route("GET", "/pulls/{pull_number}")
def get_pull(call, pull_number):
    return _pull(call.project, call.project.pull(pull_number))


@route("PATCH", "/pulls/{pull_number}")
def change_pull(call, pull_number):
    pull = call.project.pull(pull_number)
    pull.title, pull.opening.text = call.body.get("title", pull.title), call.body.get("body", pull.opening.text)
    if (base := call.body.get("base", pull.base)) not in call.project.bare.branches():
        raise Refused(422, f"Proposed base branch '{base}' was not found")
    pull.base = base
    call.project.touch(pull)
    return _pull(call.project, pull)


@route("PUT", "/pulls/{pull_number}/merge")
def merge_pull(call, pull_number):
    pull, body = call.project.pull(pull_number), call.body
    if body.get("sha", pull.commit) != pull.commit:
        raise Refused(409, "Head branch was modified. Review and try the merge again.")
    message = f"{body.get('commit_title', '')}\n\n{body.get('commit_message', '')}".strip()
    return {"merged": True, "sha": call.project.merge(pull, call.user, body.get("merge_method", "merge"), message)}


@route("POST", "/issues/{issue_number}/comments", 201)
def add_comment(call, issue_number):
    said = call.project.comment(call.project.issues[int(issue_number)], call.user, call.body["body"])
    return {"id": said.id, "node_id": f"C_{said.id}", "created_at": said.time, "user": {"login": said.by}}


@route("GET", "/collaborators/{username}/permission")
def get_permission(call, username):
    if not call.project.may_write(call.user):
        raise Refused(403, "Must have push access to view collaborator permission.")
    return {"permission": call.project.roles.get(username, "READ").lower()}


@route("GET", "/rules/branches/{branch}", paged=True)
def list_rules(call, branch):
    return call.project.rules_for(branch)


def _outcome(state):
    return dict(zip(("status", "conclusion"), phase(state), strict=True))


@route("GET", "/actions/runs", paged="workflow_runs")
def list_runs(call):
    project = call.project
    workflows = sorted({suite.workflow for suite in project.suites})
    return [
        _outcome(suite.state)
        | {
            "id": suite.id + 10**10,
            "check_suite_id": suite.id,
            "name": suite.workflow,
            "workflow_id": workflows.index(suite.workflow),
            "event": suite.event,
            "html_url": f"{project.url}/actions/runs/{suite.id}",
        }
        for suite in reversed(project.suites)
        if suite.workflow and suite.commit == call.query["head_sha"]
    ]


@route("GET", "/actions/runs/{run_id}/jobs", paged="jobs")
def list_jobs(call, run_id):
    [suite] = [each for each in call.project.suites if each.id + 10**10 == int(run_id)]
    return [
        _outcome(check.state) | {"id": check.id, "name": check.name, "html_url": f"{call.project.url}/runs/{check.id}"}
        for check in suite.latest
    ]


def _check(call, number, *, of_actions=False):
    for suite in call.project.suites:
        for check in suite.checks:
            if check.id == int(number) and (suite.workflow or not of_actions):
                return check
    raise not_found()


@route("GET", "/actions/jobs/{job_id}/logs")
def get_log(call, job_id):
    if not _check(call, job_id, of_actions=True).log:
        raise not_found()
    return Reply(302, b"", {"Location": f"{call.project.site.store_url}/{job_id}?sig=short-lived"})


@route("GET", "/check-runs/{check_run_id}")
def get_check(call, check_run_id):
    if call.project.site.fine_grained:
        raise not_accessible("checks=read")
    check = _check(call, check_run_id)
    output = {"title": check.title, "summary": check.log, "annotations_count": len(check.annotations)}
    return _outcome(check.state) | {"id": check.id, "name": check.name, "output": output}


@route("GET", "/check-runs/{check_run_id}/annotations", paged=True)
def list_annotations(call, check_run_id):
    return [
        {"path": path, "start_line": line, "annotation_level": "failure", "message": message}
        for path, line, message in _check(call, check_run_id).annotations
    ]
