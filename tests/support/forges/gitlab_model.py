"""What the fake GitLab holds, and the rules by which GitLab changes it."""

import itertools
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from tests.support.forges.smart_http import Bare

REPORTER, DEVELOPER = 20, 30
next_id = itertools.count(1001).__next__

_DRAFT = re.compile(r"\A(?:(?:\[draft\]|\(draft\)|draft:)\s*)+", re.IGNORECASE)
_QUICK_ACTION = re.compile(r"^/(merge|close|approve|draft|ready|label|assign)(?: .*)?\s*?$\n?", re.IGNORECASE | re.M)
ACTIVE = ("created", "pending", "running")


def now():
    return datetime.now(UTC)


@dataclass(eq=False)
class Job:
    name: str
    status: str
    # "build", "bridge", or "outside" for a status that was posted.
    kind: str = "build"
    allow_failure: bool = False
    log: str = ""
    description: str = ""
    failure_reason: str = "script_failure"
    downstream: "Pipeline | None" = None
    # The trace is served from there instead, as from an object store.
    log_url: str = ""
    id: int = field(default_factory=next_id)
    created: datetime = field(default_factory=now)


@dataclass(eq=False)
class Pipeline:
    project: "Project"
    sha: str
    ref: str
    jobs: list[Job] = field(default_factory=list)
    # The head commit that it tests, where its own is a merge.
    source_sha: str = ""
    is_child: bool = False
    yaml_errors: str | None = None
    id: int = field(default_factory=next_id)
    created: datetime = field(default_factory=now)

    @property
    def status(self):
        counted = {job.status for job in self.jobs if not (job.allow_failure and job.status not in ACTIVE)}
        if self.yaml_errors:
            return "failed"
        if counted & {"running", "pending"}:
            return "running"
        usual = "success" if self.jobs else "skipped"
        return next((status for status in ("manual", "created", "failed", "canceled") if status in counted), usual)


@dataclass(eq=False)
class Note:
    author: str
    body: str
    system: bool = False
    internal: bool = False
    imported: bool = False
    id: int = field(default_factory=next_id)
    created: datetime = field(default_factory=now)


@dataclass(eq=False)
class Discussion:
    notes: list[Note]
    # A lone comment becomes a thread when somebody replies.
    is_thread: bool = False
    resolved: bool = False
    position: dict | None = None
    id: str = field(default_factory=lambda: f"{next_id():040x}")


@dataclass(eq=False, kw_only=True)
class Issue:
    project: "Project"
    iid: int
    author: str
    title: str
    description: str = ""
    state: str = "opened"
    labels: tuple = ()
    discussions: list[Discussion] = field(default_factory=list)
    id: int = field(default_factory=next_id)
    created: datetime = field(default_factory=now)
    updated: datetime = field(default_factory=now)

    @property
    def notes(self):
        return sorted((note for each in self.discussions for note in each.notes), key=lambda note: note.id)

    def discuss(self, note, **options):
        self.discussions.append(Discussion([note], **options))
        self.touch()
        return self.discussions[-1]

    def touch(self):
        """What a note does to it, at most once a minute."""
        if now() - self.updated > timedelta(minutes=1):
            self.updated = now()


@dataclass(eq=False, kw_only=True)
class MergeRequest(Issue):
    source: "Project"
    source_branch: str
    target_branch: str
    squash: bool = False
    remove_source_branch: bool = False
    # Each push's commit and time, the oldest first.
    versions: list[tuple[str, datetime]] = field(default_factory=list)
    target_sha: str = ""
    base_sha: str = ""
    behind: int = 0
    conflicts: bool = False
    reviewers: dict[str, str] = field(default_factory=dict)
    approvers: list[str] = field(default_factory=list)
    merged_by: str | None = None
    merge_commit: str | None = None
    squash_commit: str | None = None
    on_train: bool = False
    auto_merges: bool = False
    # Takes the place of the status that is worked out.
    forced_status: str = ""
    quick_actions: list[str] = field(default_factory=list)

    @property
    def sha(self):
        return self.versions[-1][0]

    @property
    def draft(self):
        return bool(_DRAFT.match(self.title))

    @property
    def plain_title(self):
        return _DRAFT.sub("", self.title)

    @property
    def squash_on_merge(self):
        return {"always": True, "never": False}.get(self.project.settings["squash_option"], self.squash)

    @property
    def head_pipeline(self):
        """The latest for the latest push that has one."""
        pipelines = [each for each in {*self.project.pipelines, *self.source.pipelines} if not each.is_child]
        for commit, _ in reversed(self.versions):
            if found := [each for each in pipelines if commit in (each.sha, each.source_sha)]:
                return max(found, key=lambda pipeline: pipeline.id)
        return None

    @property
    def approvals_left(self):
        given = [user for user in self.approvers if self.project.may_write(user)]
        return max(0, self.project.approvals_required - len(given))

    @property
    def threads_resolved(self):
        required = self.project.settings["only_allow_merge_if_all_discussions_are_resolved"]
        return not required or all(each.resolved for each in self.discussions if each.is_thread)

    @property
    def detailed_merge_status(self):
        settings, pipeline = self.project.settings, self.head_pipeline
        ci = pipeline.status if pipeline and self.sha in (pipeline.sha, pipeline.source_sha) else ""
        ci_blocks = settings["only_allow_merge_if_pipeline_succeeds"] and ci != "success"
        objectors = [user for user, state in self.reviewers.items() if state == "requested_changes"]
        checks = {
            "not_open": self.state != "opened",
            "draft_status": self.draft,
            "commits_status": self.base_sha == self.sha,
            "not_approved": self.approvals_left,
            "requested_changes": any(map(self.project.may_write, objectors)),
            "discussions_not_resolved": not self.threads_resolved,
            "conflict": self.conflicts,
            "need_rebase": self.behind and settings["merge_method"] != "merge",
            "ci_still_running": ci_blocks and ci in ACTIVE,
            "ci_must_pass": ci_blocks,
        }
        return self.forced_status or next((name for name, fails in checks.items() if fails), "mergeable")

    def refresh(self, source_sha, target_sha):
        """After a push to either of its branches."""
        bare = self.project.bare
        if not self.versions or source_sha != self.sha:
            bare.take(self.source.bare, self.source_branch, f"refs/merge-requests/{self.iid}/head")
            self.versions.append((source_sha, now()))
            self.on_train = False
            self.updated = now()
            for discussion in self.discussions:
                self._carry_position(discussion.position)
        elif target_sha == self.target_sha:
            return
        self.target_sha = target_sha
        self.base_sha = bare.git("merge-base", source_sha, target_sha)
        self.behind = bare.count_behind(source_sha, self.target_branch)
        self.conflicts = bool(self.behind) and bare.conflicts(source_sha, self.target_branch)

    def _carry_position(self, position):
        """One whose line is gone stays where it was."""
        if not position or position["head_sha"] != self.versions[-2][0]:
            return
        if line := position["new_line"]:
            before = self.project.read(position["head_sha"], position["new_path"]).split("\n")[line - 1]
            after = (self.project.read(self.sha, position["new_path"]) or "").split("\n")
            if before not in after:
                return
            position["new_line"] = after.index(before) + 1
        position["head_sha"] = self.sha

    def without_quick_actions(self, text):
        """Notes each one as carried out, even in a block of code, where GitLab would not."""
        text = text.replace("\r", "")
        self.quick_actions += [name.lower() for name in _QUICK_ACTION.findall(text)]
        return _QUICK_ACTION.sub("", text).rstrip()

    def merge(self, user, merge_message="", squash_message=""):
        bare, commit = self.project.bare, self.sha
        if self.squash_on_merge:
            words = squash_message or self.title
            commit = self.squash_commit = bare.git(
                "commit-tree", f"{commit}^{{tree}}", "-p", self.base_sha, "-m", words
            )
        if self.project.settings["merge_method"] == "ff":
            bare.merge(commit, self.target_branch, "fast-forward", "")
        else:
            words = merge_message or f"Merge branch '{self.source_branch}' into '{self.target_branch}'"
            self.merge_commit = bare.merge(commit, self.target_branch, "merge", words)
        self.state, self.merged_by, self.updated, self.on_train = "merged", user, now(), False
        if self.remove_source_branch:
            self.source.bare.git("update-ref", "-d", f"refs/heads/{self.source_branch}")
        self.project.refresh()


@dataclass(eq=False)
class Project:
    path: str
    bare: Bare
    members: dict[str, int]
    upstream: "Project | None" = None
    settings: dict = field(
        default_factory=lambda: {
            "merge_method": "merge",
            "squash_option": "default_off",
            "remove_source_branch_after_merge": False,
            "only_allow_merge_if_pipeline_succeeds": False,
            "only_allow_merge_if_all_discussions_are_resolved": False,
            "merge_pipelines_enabled": False,
            "merge_trains_enabled": False,
            "builds_access_level": "enabled",
            "issues_access_level": "enabled",
            "ci_config_path": None,
        }
    )
    approvals_required: int = 0
    # The role that a merge needs.
    merge_level: int = DEVELOPER
    issues: list[Issue] = field(default_factory=list)
    requests: list[MergeRequest] = field(default_factory=list)
    pipelines: list[Pipeline] = field(default_factory=list)
    id: int = field(default_factory=next_id)

    def may_write(self, user):
        return self.members.get(user, 0) >= DEVELOPER

    def may_merge(self, user):
        return self.members.get(user, 0) >= self.merge_level

    def read(self, commit, path):
        """None if there is no such file."""
        if not self.bare.git("ls-tree", commit, "--", path):
            return None
        return self.bare.git("cat-file", "blob", f"{commit}:{path}")

    def add_pipeline(self, sha, ref, *jobs, **options):
        self.pipelines.append(Pipeline(self, sha, ref, list(jobs), **options))
        return self.pipelines[-1]

    def add_request(self, description, **fields):
        request = MergeRequest(project=self, iid=len(self.requests) + 1, **fields)
        request.description = request.without_quick_actions(description)
        request.refresh(
            request.source.bare.branches()[request.source_branch], self.bare.branches()[request.target_branch]
        )
        self.requests.append(request)
        return request

    def refresh(self):
        """Brings the open merge requests that a push here may concern up to date."""
        for target in filter(None, (self, self.upstream)):
            requests = [request for request in target.requests if request.state == "opened"]
            tips = {project: project.bare.branches() for project in {target, *(each.source for each in requests)}}
            for request in requests:
                if source_sha := tips[request.source].get(request.source_branch):
                    request.refresh(source_sha, tips[target][request.target_branch])
                else:
                    request.state, request.updated = "closed", now()
