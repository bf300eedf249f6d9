"""What the fake GitHub holds, and its rules. Both of its APIs and the test act on this."""

import itertools
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.support.forges.smart_http import Bare
from tests.support.forges.world import ME, STRANGER, TEAMMATE

ORGANIZATION = "Team"
WRITING = ("ADMIN", "WRITE")
HOURLY_LIMIT = 5000


class Refused(Exception):
    """`status` is for REST, and `kind` for GraphQL."""

    def __init__(self, status, message, kind="UNPROCESSABLE", headers=None):
        super().__init__(message)
        self.status, self.message, self.kind, self.headers = status, message, kind, headers or {}


def not_found(message="Not Found"):
    return Refused(404, message, "NOT_FOUND")


def not_accessible(permission):
    message = "Resource not accessible by personal access token"
    return Refused(403, message, "FORBIDDEN", {"X-Accepted-GitHub-Permissions": permission})


@dataclass
class Said:
    id: int
    # An app's name ends in "[bot]". None is an account that was deleted.
    by: str | None
    text: str
    time: str
    # A review's. PENDING is also for the comments of one that is not submitted.
    state: str = ""
    hidden: bool = False


@dataclass
class Thread:
    id: int
    path: str
    # 0 is the whole file.
    line: int
    side: str
    commit: str
    hunk: str
    comments: list[Said]
    resolved: bool = False


@dataclass
class Issue:
    number: int
    title: str
    opening: Said
    updated: str
    labels: tuple = ()
    state: str = "OPEN"
    comments: list[Said] = field(default_factory=list)


@dataclass(kw_only=True)
class Pull(Issue):
    source: "Project"
    branch: str
    base: str
    draft: bool
    commit: str = ""
    reviews: list[Said] = field(default_factory=list)
    threads: list[Thread] = field(default_factory=list)
    # A team's name starts with "@".
    asked: list[str] = field(default_factory=list)
    # For so many readings, it is not known whether it can be merged.
    unknown_for: int = 0
    queued: bool = False
    auto_merges: bool = False
    merge_commit: str = ""
    merged_by: str = ""


@dataclass
class Check:
    id: int
    name: str
    # A status, or else a conclusion, as REST writes them.
    state: str
    title: str = ""
    log: str = ""
    # Each is (path, line, message).
    annotations: tuple = ()


@dataclass
class Suite:
    id: int
    commit: str
    # Empty for another app than Actions.
    workflow: str
    event: str = "pull_request"
    # With every attempt.
    checks: list[Check] = field(default_factory=list)
    # If empty, it follows from its checks.
    told_state: str = ""

    @property
    def latest(self):
        return list({check.name: check for check in self.checks}.values())

    @property
    def state(self):
        states = [check.state for check in self.latest]
        first = next((each for each in ("in_progress", "queued", "failure", "cancelled") if each in states), "success")
        return self.told_state or first


@dataclass
class Status:
    id: int
    state: str
    description: str
    url: str
    time: str


def phase(state):
    """A status and a conclusion."""
    return (state, None) if state in ("queued", "in_progress", "waiting", "pending") else ("completed", state)


@dataclass
class Protection:
    approvals: int = 0
    jobs: tuple = ()
    up_to_date: bool = False


class Site:
    def __init__(self, folder):
        self.folder = folder
        # Of its pages, and of where it keeps logs.
        self.url = self.store_url = ""
        self.projects = {}
        # ME's token is fine-grained, and so may read no check runs.
        self.fine_grained = False
        self._ids = itertools.count(1000)
        self._last = 0

    def next_id(self):
        return next(self._ids)

    def now(self):
        """No two changes fall in one second."""
        self._last = max(self._last + 1, int(time.time()))
        return datetime.fromtimestamp(self._last, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def said(self, by, text, state=""):
        return Said(self.next_id(), by, text, self.now(), state)

    def add_project(self, owner, name, parent=None):
        project = self.projects[f"{owner}/{name}".lower()] = Project(self, owner, name, parent)
        return project

    def project(self, owner, name):
        if project := self.projects.get(f"{owner}/{name}".lower()):
            return project
        raise not_found(f"Could not resolve to a Repository with the name '{owner}/{name}'.")

    def take_push(self, source):
        for project in self.projects.values():
            for pull in project.pulls:
                if pull.source is source and pull.state == "OPEN":
                    project.follow(pull)


class Project:
    def __init__(self, site, owner, name, parent):
        self.site, self.owner, self.name = site, owner, name
        self.id = site.next_id()
        self.bare = Bare(site.folder / f"repository{self.id}", fork_of=parent and parent.bare)
        # STRANGER belongs to the organization, which gives no right to write.
        self.roles = {ME: "WRITE", TEAMMATE: "WRITE", STRANGER: "READ"} if owner == ORGANIZATION else {owner: "ADMIN"}
        self.methods = ["merge", "squash", "rebase"]
        self.protections = {}
        # Of rulesets, as REST gives them. All are for `main`.
        self.rules = []
        self.issues = {}
        self.suites = []
        # By commit, and then by name.
        self.statuses = {}

    @property
    def path(self):
        return f"{self.owner}/{self.name}"

    @property
    def url(self):
        return f"{self.site.url}/{self.path}"

    @property
    def pulls(self):
        return [each for each in self.issues.values() if isinstance(each, Pull)]

    def pull(self, number):
        if isinstance(pull := self.issues.get(int(number)), Pull):
            return pull
        raise not_found(f"Could not resolve to a PullRequest with the number of {number}.")

    def url_of(self, issue):
        return f"{self.url}/{'pull' if isinstance(issue, Pull) else 'issues'}/{issue.number}"

    def may_write(self, user):
        return self.roles.get(user) in WRITING

    def association(self, user):
        return "OWNER" if user == self.owner else "MEMBER" if user in self.roles else "NONE"

    def rules_for(self, branch):
        return self.rules if branch == "main" else []

    def rule(self, branch, kind):
        """Its parameters, or None."""
        return next((rule.get("parameters", {}) for rule in self.rules_for(branch) if rule["type"] == kind), None)

    def touch(self, issue):
        issue.updated = self.site.now()

    def open_issue(self, by, title, body, labels):
        number = len(self.issues) + 1
        self.issues[number] = Issue(number, title, self.site.said(by, body), self.site.now(), tuple(labels))
        return self.issues[number]

    def open_pull(self, by, source, branch, base, title, body, draft):
        tip = source.bare.branches().get(branch)
        if not tip or base not in self.bare.branches():
            raise Refused(422, "The head or the base is invalid")
        if any((p.source, p.branch, p.base, p.state) == (source, branch, base, "OPEN") for p in self.pulls):
            raise Refused(422, f"A pull request already exists for {source.owner}:{branch}.")
        number = len(self.issues) + 1
        pull = Pull(number, title, self.site.said(by, body), "", source=source, branch=branch, base=base, draft=draft)
        self.follow(pull)
        if self.bare.git("rev-list", "--count", f"refs/heads/{base}..{tip}") == "0":
            raise Refused(422, f"No commits between {base} and {branch}")
        self.issues[number] = pull
        return pull

    def follow(self, pull):
        tip = pull.source.bare.branches().get(pull.branch)
        if tip == pull.commit:
            return
        if tip:
            self.bare.take(pull.source.bare, pull.branch, f"refs/pull/{pull.number}/head")
            pull.commit = tip
        else:
            pull.state = "CLOSED"
        pull.queued = False
        self.touch(pull)

    def comment(self, issue, by, text):
        issue.comments.append(self.site.said(by, text))
        self.touch(issue)
        return issue.comments[-1]

    def start_thread(self, pull, said, path, line, side="RIGHT"):
        lines = self._lines(pull.commit if side == "RIGHT" else pull.base, path)[:line]
        mark = "+" if side == "RIGHT" else "-"
        hunk = "\n".join([f"@@ -1 +1,{line} @@", *(mark + each for each in lines)]) if line else ""
        pull.threads.append(Thread(self.site.next_id(), path, line, side, pull.commit, hunk, [said]))
        self.touch(pull)

    def is_outdated(self, pull, thread):
        if thread.commit == pull.commit or thread.side == "LEFT" or not thread.line:
            return False
        then, now = (self._lines(commit, thread.path) for commit in (thread.commit, pull.commit))
        return then[thread.line - 1 : thread.line] != now[thread.line - 1 : thread.line]

    def _lines(self, commit, path):
        return self.bare.text_of(commit, path).splitlines()

    def opinions(self, pull):
        return list({r.by: r for r in pull.reviews if r.state in ("APPROVED", "CHANGES_REQUESTED")}.values())

    def _review_falls_short(self, pull, approvals):
        words = [review.state for review in self.opinions(pull) if self.may_write(review.by)]
        if approvals and "CHANGES_REQUESTED" in words:
            return "CHANGES_REQUESTED"
        return "REVIEW_REQUIRED" if words.count("APPROVED") < approvals else None

    def review_decision(self, pull):
        """As GitHub's may, it overlooks rulesets."""
        approvals = self.protections.get(pull.base, Protection()).approvals
        return (self._review_falls_short(pull, approvals) or "APPROVED") if approvals else None

    def job_states(self, commit):
        states = {name: status.state for name, status in self.statuses.get(commit, {}).items()}
        return states | {c.name: c.state for suite in self.suites if suite.commit == commit for c in suite.latest}

    def merge_state(self, pull):
        """The same for an administrator as for anybody."""
        if pull.state != "OPEN" or pull.unknown_for:
            return "UNKNOWN"
        behind = self.bare.count_behind(pull.commit, pull.base)
        if behind and self.bare.conflicts(pull.commit, pull.base):
            return "DIRTY"
        classic = self.protections.get(pull.base, Protection())
        reviews, checks = (self.rule(pull.base, kind) or {} for kind in ("pull_request", "required_status_checks"))
        if behind and (classic.up_to_date or checks.get("strict_required_status_checks_policy")):
            return "BEHIND"
        states = self.job_states(pull.commit)
        passed = {name for name, state in states.items() if state in ("success", "neutral", "skipped")}
        required = {*classic.jobs, *(check["context"] for check in checks.get("required_status_checks", ()))}
        approvals = max(classic.approvals, reviews.get("required_approving_review_count", 0))
        open_threads = reviews.get("required_review_thread_resolution") and not all(t.resolved for t in pull.threads)
        unsigned = self.rule(pull.base, "required_signatures") is not None
        if required - passed or self._review_falls_short(pull, approvals) or open_threads or unsigned:
            return "BLOCKED"
        return "CLEAN" if passed == states.keys() else "UNSTABLE"

    def merge(self, pull, by, method, message="", *, from_queue=False):
        """An administrator overrides the rules without asking to."""
        if not self.may_write(by):
            raise not_found()
        state = self.merge_state(pull)
        if pull.draft or state in ("UNKNOWN", "DIRTY"):
            raise Refused(405, "Pull Request is not mergeable")
        if method not in self.methods:
            raise Refused(405, f"{method.title()} merges are not allowed on this repository.")
        skips_queue = self.rule(pull.base, "merge_queue") is not None and not from_queue
        if (state in ("BLOCKED", "BEHIND") or skips_queue) and self.roles[by] != "ADMIN":
            raise Refused(405, "Repository rule violations found")
        pull.merge_commit = self.bare.merge(pull.commit, pull.base, method, message or f"{pull.title} (#{pull.number})")
        pull.state, pull.merged_by, pull.queued = "MERGED", by, False
        self.touch(pull)
        return pull.merge_commit
