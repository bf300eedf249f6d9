"""Holds the fake GitLab to two clients that are made for the real one: python-gitlab, and GitLab's own glab."""

import json
import os
import ssl
import subprocess
import sys

import pytest

from tests.support import pinned
from tests.support.checkout import Checkout
from tests.support.forges.gitlab import GitLabWorld
from tests.support.forges.gitlab_api import ROUTES, json_reply
from tests.support.forges.gitlab_json import Json, user_id
from tests.support.forges.gitlab_model import Job
from tests.support.forges.smart_http import Listener, Reply
from tests.support.forges.world import ME, TEAMMATE
from truss_agent.features.forges.forges import Forges
from truss_agent.features.forges.logins import find_login
from truss_api.v1.forge_pb2 import FORGE_KIND_GITLAB, Forge

pytestmark = pytest.mark.slow

PYTHON_GITLAB = """
import json, sys
import gitlab

url, token, path, teammate = sys.argv[1:]
client = gitlab.Gitlab(url, oauth_token=token)
client.auth()
project = client.projects.get(path)
tip = project.branches.get("fix").commit["id"]
commit = project.commits.get(tip)
request = project.mergerequests.get(1, include_diverged_commits_count=True)
pipeline = project.pipelines.get(request.head_pipeline["id"])
jobs = pipeline.jobs.list(get_all=True)
thread = request.discussions.list()[0]
thread.notes.create({"body": "Done"})
thread.resolved = True
thread.save()
issue = project.issues.get(project.issues.list(state="opened", search="round")[0].iid)
seen = {
    "user": client.user.username,
    "level": project.members_all.get(teammate).access_level,
    "file": project.files.raw("README.md", tip).decode(),
    "statuses": len(commit.statuses.list(pipeline_id=pipeline.id, get_all=True)),
    "jobs": len(jobs),
    "bridges": [bridge.name for bridge in pipeline.bridges.list()],
    "log": project.jobs.get(jobs[-1].id, lazy=True).trace().decode(),
    "pushes": [version.head_commit_sha for version in request.diffs.list()],
    "reviewers": [each.state for each in request.reviewer_details.list()],
    "approvers": [each["user"]["username"] for each in request.approvals.get().approved_by],
    "rules": request.approval_state.get().rules,
    "notes": [note.body for note in request.notes.list(sort="asc") + issue.notes.list() if not note.system],
}
made = project.mergerequests.create(
    {"source_branch": "other", "target_branch": "main", "title": "Draft: Other", "target_project_id": project.id}
)
made.title = "Other"
made.save()
seen["found"] = [each.title for each in project.mergerequests.list(state="opened", source_branch="other")]
seen["merged"] = made.merge(sha=made.sha, merge_commit_message="Merged")["state"]
print(json.dumps(seen))
"""


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with GitLabWorld(tmp_path_factory.mktemp("gitlab")) as world:
        yield world


@pytest.fixture
def repository(world):
    repository = world.create_repository()
    commit = repository.push("fix", {"README.md": "one\n2\nthree\n"})
    repository.push("other", {"other": "1"})
    repository.open_pull("fix", "Fix it", "Because")
    repository.review(1, "approve", lines=[("README.md", 2, "Why?")])
    repository.comment_on_issue(repository.open_issue("Rounding", "It is off", labels=["bug"]), "Here too")
    jobs = [Job(f"shard {number}", "success") for number in range(25)]
    repository.project.add_pipeline(
        commit, "fix", Job("test", "failed", log="boom"), *jobs, Job("app", "success", "bridge")
    )
    return repository


@pytest.fixture
def env(tmp_path):
    """Whatever is not for loopback goes to a proxy that leads nowhere."""
    dead_end = Listener(lambda request: Reply(502))
    yield {
        "HOME": str(tmp_path),
        "PATH": os.pathsep.join([str(pinned.program("glab").parent), "/usr/bin", "/bin"]),
        "HTTP_PROXY": dead_end.url,
        "HTTPS_PROXY": dead_end.url,
        "NO_PROXY": "127.0.0.1",
        "GLAB_CHECK_UPDATE": "false",
        "GLAB_SEND_TELEMETRY": "false",
        "GLAB_NO_PROMPT": "true",
    }
    dead_end.close()


def run(env, *command, stdin=""):
    done = subprocess.run(command, env=env, cwd=env["HOME"], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sign_in(env, world):
    host = world.url.removeprefix("http://")
    options = ["--hostname", host, "--api-protocol", "http", "--git-protocol", "http", "--stdin"]
    run(env, "glab", "auth", "login", *options, stdin=world.token())
    return host


def test_python_gitlab_finds_each_route_where_the_fake_has_it(world, repository, env):
    python = pinned.program("python-gitlab").with_name("python")
    world.answered.clear()
    seen = run(env, python, "-c", PYTHON_GITLAB, world.url, world.token(), repository.path, str(user_id(TEAMMATE)))
    assert json.loads(seen) == {
        "user": ME,
        "level": 30,
        "file": "one\n2\nthree",
        "statuses": 27,
        "jobs": 26,
        "bridges": ["app"],
        "log": "boom",
        "pushes": [repository.tip("fix")],
        "reviewers": ["approved"],
        "approvers": [TEAMMATE],
        "rules": [],
        "notes": ["Why?", "Done", "Here too"],
        "found": ["Other"],
        "merged": "merged",
    }
    assert repository.request(1).discussions[0].resolved
    unused = {f"{method} {template}" for method, template, *_ in ROUTES} - {route for route, _ in world.answered}
    # python-gitlab has no call for these.
    assert unused == {f"{method} projects/:id/merge_trains/merge_requests/:iid" for method in ("GET", "POST")}


def lost(sent, kept, where=""):
    """The fields that did not come through as they were sent. glab leaves a null out, or prints an empty value."""
    if isinstance(sent, dict) and isinstance(kept, dict):
        return [path for name in sent for path in lost(sent[name], kept.get(name, ...), f"{where}.{name}")]
    if isinstance(sent, list) and isinstance(kept, list) and len(sent) == len(kept):
        return [path for one, other in zip(sent, kept, strict=True) for path in lost(one, other, where)]
    if kept is ...:
        return [] if sent is None else [where]
    return [] if sent == kept or (not sent and not kept) or where.endswith("_at") else [where]


def test_glab_knows_each_field_by_its_name_and_type(world, repository, env):
    """It reads an answer into GitLab's own types and prints those, so a field that they lack is dropped."""
    project = f"{world.url}/{repository.path}"
    shown, request, pipeline = Json(world.url), repository.request(1), repository.project.pipelines[0]
    sign_in(env, world)

    def glab(*command):
        return json.loads(run(env, "glab", *command, "--output", "json"))

    viewed = glab("mr", "view", "1", "--comments", "--repo", project)
    assert lost(shown.request(request, ME), viewed) == []
    discussions = [shown.discussion(each) for each in request.discussions]
    # GitLab gives it for a note as for a merge request, but glab has it only for the second.
    assert set(lost(discussions, viewed["Discussions"])) == {".notes.imported"}
    assert lost(shown.issue(repository.project.issues[0]), glab("issue", "view", "1", "--repo", project)) == []
    assert lost(shown.project(repository.project), glab("repo", "view", project)) == []
    jobs = [shown.job(job, pipeline) for job in reversed(pipeline.jobs) if job.kind == "build"]
    assert lost(jobs, glab("ci", "get", "--pipeline-id", str(pipeline.id), "--repo", project)["jobs"]) == []


async def test_signing_in_to_glab_is_all_the_set_up(world, env, monkeypatch):
    sign_in(env, world)
    monkeypatch.setenv("HOME", env["HOME"])
    forges = Forges(lambda: env)
    forges.define([])
    try:
        forge = await forges.forge_at(f"{world.url}/team/inner/project1")
        login = await forges.who(forge)
    finally:
        await forges.close()
    assert (forge.url, forge.kind) == (world.url, FORGE_KIND_GITLAB)
    assert (login.user, login.source, login.problem) == (ME, "glab", "")


@pytest.mark.skipif(sys.platform != "linux", reason="Go takes no SSL_CERT_FILE there, and glab renews only over https")
async def test_glab_renews_a_sign_in_by_browser_that_has_run_out(env, tmp_path):
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -keyout key.pem -out cert.pem"
    run(env, pinned.tool("openssl"), *new.split(), "-subj", "/CN=forge", "-addext", "subjectAltName=IP:127.0.0.1")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    asked = []
    renewed = json_reply(200, {"access_token": "new", "token_type": "Bearer", "expires_in": 7200, "refresh_token": "b"})
    server = Listener(lambda request: asked.append(request.path) or renewed, tls)
    login = {
        "token": "old",
        "is_oauth2": "true",
        "oauth2_refresh_token": "a",
        "oauth2_expiry_date": "01 Jan 24 10:00 UTC",
        "client_id": "app",
    }
    settings = ".config/glab-cli/config.yml"
    Checkout(tmp_path).write({settings: json.dumps({"hosts": {server.url.removeprefix("https://"): login}})})
    (tmp_path / settings).chmod(0o600)
    forge, env = Forge(url=server.url, kind=FORGE_KIND_GITLAB), env | {"SSL_CERT_FILE": str(tmp_path / "cert.pem")}
    try:
        tokens = [(await find_login(forge, env, [], "")).token for _ in range(2)]
    finally:
        server.close()
    assert (tokens, asked) == (["new", "new"], ["/oauth/token"])
