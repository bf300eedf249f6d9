"""A fake GitHub Enterprise Server, since no real one can be run. What it is asked and answers must fit GitHub's own
descriptions: whatever does not is a fault, which fails the tests when it stops."""

import json
import secrets
import threading
import time
from collections import Counter

from tests.support.forges import github_graphql, github_rest, world
from tests.support.forges.github_description import OLDEST_SERVER, graphql_schema, rest_description
from tests.support.forges.github_rest import JSON
from tests.support.forges.github_state import (
    HOURLY_LIMIT,
    ORGANIZATION,
    Check,
    Protection,
    Refused,
    Site,
    Status,
    Suite,
    phase,
)
from tests.support.forges.smart_http import ASK_FOR_LOGIN, Listener, Reply
from tests.support.forges.world import ME, STRANGER, TEAMMATE

_JOB_STATES = {"running": "in_progress", "passed": "success", "failed": "failure"}
_VERDICTS = {"comment": "COMMENTED", "approve": "APPROVED", "request_changes": "CHANGES_REQUESTED"}


class GitHubWorld(world.World):
    kind = "github"

    def __enter__(self):
        # Read now, so that no request waits for them.
        graphql_schema(), rest_description(), rest_description(OLDEST_SERVER)
        self.site = Site(self.folder)
        self.lock = threading.RLock()
        self.requests = 0
        # What each of the two limits has been charged, "core" and "graphql". A reply of 304 is free.
        self.spent = Counter()
        # If set, it sees each request to the API first, and a Reply that it returns is the answer.
        self.intercept = None
        # The requests that the store of logs has had. It is another host than the API.
        self.store_requests = []
        self._tokens = {user: _new_token() for user in (ME, TEAMMATE, STRANGER)}
        self.front, self.back, self._store = (
            Listener(self._answer),
            Listener(self._serve_git),
            Listener(self._serve_log),
        )
        self.url = self.site.url = self.front.url
        self.site.store_url = self._store.url
        return self

    def __exit__(self, *_):
        listeners = (self.front, self.back, self._store)
        for listener in listeners:
            listener.close()
        faults = [fault for listener in listeners for fault in listener.faults]
        assert not faults, "\n".join(faults)

    def token(self, user=ME):
        return self._tokens[user]

    def expire_token(self):
        self._tokens[ME] = _new_token()

    def down(self):
        self.front.down = True

    def up(self):
        self.front.down = False

    def _create_repository(self, name):
        with self.lock:
            return GitHubRepository(self, self.site.add_project(ORGANIZATION, name))

    def _user_with(self, token):
        return next((user for user, own in self._tokens.items() if own == token), None)

    def _answer(self, request):
        if not request.path.startswith("/api/"):
            return self._serve_git(request)
        with self.lock:
            self.requests += 1
            if self.intercept and (reply := self.intercept(request)):
                return reply
            user = self._user_with(request.headers.get("Authorization", "").partition(" ")[2])
            if not user:
                return github_rest.refusal(Refused(401, "Bad credentials"))
            assert request.headers["User-Agent"]
            resource = "graphql" if request.path == "/api/graphql" else "core"
            reply = self._answer_api(user, request, resource)
            self.spent[resource] += reply.status != 304
            return Reply(reply.status, reply.body, reply.headers | self._limit_headers(resource))

    def _answer_api(self, user, request, resource):
        used_up = self.spent[resource] >= HOURLY_LIMIT
        if resource == "graphql":
            limited = {"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}
            result = limited if used_up else github_graphql.answer(self.site, user, request)
            return Reply(200, json.dumps(result).encode(), JSON)
        try:
            if used_up:
                raise Refused(403, "API rate limit exceeded")
            return github_rest.answer(self.site, user, request)
        except Refused as error:
            return github_rest.refusal(error)

    def _limit_headers(self, resource):
        return {
            "X-RateLimit-Limit": HOURLY_LIMIT,
            "X-RateLimit-Remaining": max(HOURLY_LIMIT - self.spent[resource], 0),
            "X-RateLimit-Reset": int(time.time()) + 1800,
            "X-RateLimit-Resource": resource,
        }

    def _serve_git(self, request):
        with self.lock:
            project = self.site.projects.get(request.path.partition(".git/")[0].strip("/").lower())
            user = self._user_with(request.password)
            if not user and (request.pushes or request.password or not project):
                return ASK_FOR_LOGIN
            if not project:
                return Reply(404, b"Repository not found.\n", {"Content-Type": "text/plain"})
            if request.pushes and not project.may_write(user):
                words = f"Permission to {project.path}.git denied to {user}.\n"
                return Reply(403, words.encode(), {"Content-Type": "text/plain"})
            reply = project.bare.serve(request)
            if request.pushes and request.method == "POST":
                self.site.take_push(project)
            return reply

    def _serve_log(self, request):
        with self.lock:
            self.store_requests.append(request)
            suites = [suite for project in self.site.projects.values() for suite in project.suites]
            [log] = [check.log for suite in suites for check in suite.checks if request.path == f"/{check.id}"]
        timed = "".join(f"2026-01-01T00:00:00.0000000Z {line}" for line in log.splitlines(keepends=True))
        return Reply(200, f"\ufeff{timed}".encode(), {"Content-Type": "text/plain"})


def _new_token():
    return f"ghp_{secrets.token_hex(18)}"


class GitHubRepository(world.Repository):
    """`project` is its state, which a test of what is GitHub's own may change."""

    def __init__(self, github, project):
        super().__init__(github, project.path.lower())
        self.project, self._site, self._lock = project, github.site, github.lock

    def login_url(self, user=ME):
        return f"{self.world.back.url}/{self.path}.git".replace("://", f"://{user}:{self.world.token(user)}@")

    def fork(self, *, by=ME):
        with self._lock:
            return GitHubRepository(self.world, self._site.add_project(by, self.project.name, self.project))

    def protect(self, branch="main", *, approvals=0, jobs=(), up_to_date=False):
        with self._lock:
            self.project.protections[branch] = Protection(approvals, tuple(jobs), up_to_date)
            self.project.bare.protect(branch, f"error: GH006: Protected branch update failed for refs/heads/{branch}.")

    def add_rule(self, kind, **parameters):
        """To a ruleset for `main`."""
        self.project.rules.append({"type": kind} | ({"parameters": parameters} if parameters else {}))

    def allow_methods(self, *methods):
        self.project.methods = list(methods)

    def open_issue(self, title, body="", *, by=TEAMMATE, labels=()):
        with self._lock:
            return self.project.open_issue(by, title, body, labels).number

    def comment_on_issue(self, number, text, *, by=TEAMMATE):
        with self._lock:
            self.project.comment(self.project.issues[number], by, text)

    comment = comment_on_issue

    def open_pull(self, branch, title="By hand", body="", *, by=TEAMMATE, fork=None, base="main"):
        with self._lock:
            return self.project.open_pull(by, (fork or self).project, branch, base, title, body, draft=False).number

    def pulls(self):
        with self._lock:
            return [
                world.Pull(p.number, p.state.lower(), p.title, p.opening.text, p.draft, p.branch, p.commit, p.base)
                for p in self.project.pulls
            ]

    def report_job(self, commit, name, state, *, log="", description=""):
        """As a job of Actions. One that had finished is run again."""
        with self._lock:
            own = [suite for suite in self.project.suites if (suite.commit, suite.workflow) == (commit, "CI")]
            suite = own[-1] if own else self.add_suite(commit, "CI")
            check = next((each for each in suite.latest if each.name == name and not phase(each.state)[1]), None)
            if not check:
                suite.checks.append(check := Check(self._site.next_id(), name, ""))
            check.state, check.log, check.title = _JOB_STATES[state], log, description

    def add_suite(self, commit, workflow, checks=None, *, event="pull_request", state=""):
        """A workflow's run, or with no workflow another app's suite. `checks` has each one's state by its name."""
        with self._lock:
            made = [Check(self._site.next_id(), name, each) for name, each in (checks or {}).items()]
            self.project.suites.append(Suite(self._site.next_id(), commit, workflow, event, made, state))
            return self.project.suites[-1]

    def post_status(self, commit, name, state, description="", url=""):
        with self._lock:
            status = Status(self._site.next_id(), state, description, url, self._site.now())
            self.project.statuses.setdefault(commit, {})[name] = status

    def review(self, number, verdict="comment", text="", *, by=TEAMMATE, lines=()):
        """With the verdict "pending", it is begun and not submitted."""
        with self._lock:
            pull, pending = self.project.pull(number), "PENDING" if verdict == "pending" else ""
            for path, line, words in lines:
                self.project.start_thread(pull, self._site.said(by, words, pending), path, line)
            pull.reviews.append(self._site.said(by, text, pending or _VERDICTS[verdict]))
            self.project.touch(pull)

    def remarks(self, number):
        with self._lock:
            pull = self.project.pull(number)
            everything = [*pull.comments, *pull.reviews, *(said for thread in pull.threads for said in thread.comments)]
            return [(said.by, said.text) for said in sorted(everything, key=lambda said: said.id) if said.text]

    def merge(self, number, method="merge", *, by=TEAMMATE):
        with self._lock:
            pull = self.project.pull(number)
            return self.project.merge(pull, by, method, from_queue=pull.queued)

    def set_auto_merge(self, number, on=True):
        with self._lock:
            self.project.pull(number).auto_merges = on

    def close(self, number, *, by=TEAMMATE):
        with self._lock:
            self.project.issues[number].state = "CLOSED"
            self.project.touch(self.project.issues[number])
