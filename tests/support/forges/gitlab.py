"""A fake GitLab with real git.

All that it is asked and answers is held to gitlab_description.py, and tests/forges/test_gitlab_clients.py holds it to
python-gitlab and glab.
"""

import secrets
import threading

from tests.support.forges.gitlab_api import Call, json_reply
from tests.support.forges.gitlab_description import Exchanges
from tests.support.forges.gitlab_model import DEVELOPER, REPORTER, Issue, Job, Note, Project, now
from tests.support.forges.smart_http import ASK_FOR_LOGIN, Bare, Listener, Reply
from tests.support.forges.world import ME, STRANGER, TEAMMATE, Pull, Repository, World

_STATUSES = {"running": "running", "passed": "success", "failed": "failed"}
_REVIEWER_STATES = {"comment": "reviewed", "approve": "approved", "request_changes": "requested_changes"}


class GitLabWorld(World):
    kind = "gitlab"

    def __init__(self, folder, sub_path=""):
        super().__init__(folder)
        self.requests = 0
        # The route and the status of each request to the API.
        self.answered = []
        # Is given each request to the API first, and may answer it.
        self.intercept = lambda request: None
        self.lock = threading.RLock()
        self.projects = []
        self.exchanges = Exchanges()
        self._sub_path = sub_path
        self._tokens = {user: _new_token() for user in (ME, TEAMMATE, STRANGER)}

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        self._front, self._back = Listener(self._answer), Listener(self._answer)
        self.url = self._front.url + self._sub_path
        self.own_url = self._back.url + self._sub_path
        return self

    def __exit__(self, *_):
        self._front.close()
        self._back.close()
        faults = self._front.faults + self._back.faults + self.exchanges.undescribed(self.folder)
        assert not faults, "\n".join(faults)

    def token(self, user=ME):
        return self._tokens[user]

    def expire_token(self):
        self._tokens[ME] = _new_token()

    def down(self):
        self._front.down = True

    def up(self):
        self._front.down = False

    def _create_repository(self, name):
        return self.add_project(f"team/inner/{name}", {ME: DEVELOPER, TEAMMATE: DEVELOPER, STRANGER: REPORTER})

    def add_project(self, path, members, upstream=None):
        bare = Bare(self.folder / "repositories" / f"{path}.git", fork_of=upstream and upstream.bare)
        self.projects.append(Project(path, bare, members, upstream))
        return GitLabRepository(self, self.projects[-1])

    def _answer(self, request):
        if not request.path.startswith(f"{self._sub_path}/"):
            return Reply(404)
        path = request.path.removeprefix(f"{self._sub_path}/")
        if not path.startswith("api/v4/"):
            return self._serve_git(request, path.partition(".git/")[0])
        with self.lock:
            self.requests += 1
            token = request.headers.get("Private-Token") or request.headers.get("Authorization", "")
            call = Call(self.projects, self._user_of(token.removeprefix("Bearer ")), self.url, self.exchanges)
            reply = self.intercept(request) if call.user else json_reply(401, {"message": "401 Unauthorized"})
            reply = reply or call.answer(request, path.removeprefix("api/v4/"))
            self.answered.append((call.template, reply.status))
            return reply

    def _serve_git(self, request, path):
        project = next((each for each in self.projects if each.path == path), None)
        user = self._user_of(request.password)
        if not user and (request.pushes or request.password):
            return ASK_FOR_LOGIN
        if project is None:
            return Reply(404)
        if not request.pushes:
            return project.bare.serve(request)
        if not project.may_write(user):
            return Reply(403, b"You are not allowed to upload code.\n", {"Content-Type": "text/plain"})
        with self.lock:
            reply = project.bare.serve(request)
            if request.method == "POST":
                project.refresh()
            return reply

    def _user_of(self, token):
        return next((user for user, own in self._tokens.items() if own == token), None)


def _new_token():
    return f"fake-{secrets.token_hex(10)}"


class GitLabRepository(Repository):
    def __init__(self, world, project):
        super().__init__(world, project.path)
        self.project = project

    def login_url(self, user=ME):
        return f"{self.world.own_url}/{self.path}.git".replace("://", f"://{user}:{self.world.token(user)}@")

    def request(self, number):
        return self.project.requests[number - 1]

    def fork(self, *, by=ME):
        return self.world.add_project(f"{by}/{self.path.rpartition('/')[2]}", {by: DEVELOPER}, self.project)

    def protect(self, branch="main", *, approvals=0, jobs=(), up_to_date=False):
        """GitLab cannot require a job by its name, only the whole pipeline."""
        self.project.bare.protect(branch, "GitLab: You are not allowed to push code to protected branches.")
        self.project.approvals_required = approvals
        self.project.settings["only_allow_merge_if_pipeline_succeeds"] = bool(jobs)
        if up_to_date and self.project.settings["merge_method"] == "merge":
            self.project.settings["merge_method"] = "rebase_merge"

    def allow_methods(self, *methods):
        """A project has either "merge" or "rebase", so "merge" wins."""
        settings = self.project.settings
        settings["merge_method"] = "ff" if "rebase" in methods and "merge" not in methods else "merge"
        choice = "always" if len(methods) == 1 else "default_on" if methods[0] == "squash" else "default_off"
        settings["squash_option"] = choice if "squash" in methods else "never"

    def open_issue(self, title, body="", *, by=TEAMMATE, labels=()):
        issues = self.project.issues
        issues.append(
            Issue(project=self.project, iid=len(issues) + 1, author=by, title=title, description=body, labels=labels)
        )
        return len(issues)

    def comment_on_issue(self, number, text, *, by=TEAMMATE):
        self.project.issues[number - 1].discuss(Note(by, text))

    def open_pull(self, branch, title="By hand", body="", *, by=TEAMMATE, fork=None, base="main"):
        source = (fork or self).project
        with self.world.lock:
            ends = {"source": source, "source_branch": branch, "target_branch": base}
            return self.project.add_request(body, author=by, title=title, **ends).iid

    def pulls(self):
        with self.world.lock:
            return [
                Pull(
                    number=each.iid,
                    state=each.state.replace("opened", "open"),
                    title=each.plain_title,
                    body=each.description,
                    draft=each.draft,
                    head_branch=each.source_branch,
                    head_commit=each.sha,
                    base_branch=each.target_branch,
                )
                for each in self.project.requests
            ]

    def report_job(self, commit, name, state, *, log="", description=""):
        """Only a status from outside has a description, and only a job has a log."""
        kind = "outside" if description and not log else "build"
        with self.world.lock:
            known = (each for each in self.project.pipelines if each.sha == commit and not each.is_child)
            pipeline = next(known, None) or self.project.add_pipeline(commit, "branch")
            others = [job for job in pipeline.jobs if job.name != name]
            pipeline.jobs = [*others, Job(name, _STATUSES[state], kind, log=log, description=description)]

    def review(self, number, verdict="comment", text="", *, by=TEAMMATE, lines=()):
        with self.world.lock:
            request = self.request(number)
            for path, line, words in lines:
                self.comment_on_line(number, words, path, new_line=line, by=by)
            if text:
                request.discuss(Note(by, text))
            if verdict != "comment" or by not in request.reviewers:
                request.reviewers[by] = _REVIEWER_STATES[verdict]
            if verdict != "comment":
                request.approvers = [user for user in request.approvers if user != by] + [by] * (verdict == "approve")
                request.discuss(Note(by, f"{_REVIEWER_STATES[verdict].replace('_', ' ')} this", system=True))

    def comment_on_line(self, number, text, path, *, new_line=None, old_line=None, by=TEAMMATE):
        request = self.request(number)
        position = {
            "base_sha": request.base_sha,
            "start_sha": request.target_sha,
            "head_sha": request.sha,
            "position_type": "text" if new_line or old_line else "file",
            "old_path": path,
            "new_path": path,
            "old_line": old_line,
            "new_line": new_line,
        }
        return request.discuss(Note(by, text), is_thread=True, position=position)

    def comment(self, number, text, *, by=TEAMMATE):
        self.request(number).discuss(Note(by, text))

    def remarks(self, number):
        return [(note.author, note.body) for note in self.request(number).notes if not note.system]

    def merge(self, number, method="merge", *, by=TEAMMATE):
        with self.world.lock:
            request = self.request(number)
            request.squash = method == "squash"
            if method == "rebase":
                self.project.settings["merge_method"] = "ff"
            request.merge(by)
            return self.project.bare.branches()[request.target_branch]

    def set_auto_merge(self, number, on=True):
        with self.world.lock:
            self.request(number).auto_merges = on

    def close(self, number, *, by=TEAMMATE):
        with self.world.lock:
            request = self.request(number)
            request.state, request.updated = "closed", now()
            request.discuss(Note(by, "closed", system=True))
