"""What Truss reads of GitLab's answers. A field with a default is one that a plan, a version or a role may lack."""

from datetime import datetime

from msgspec import Struct


class User(Struct):
    id: int
    username: str


class Member(Struct):
    access_level: int
    state: str
    membership_state: str = "active"

    @property
    def is_active(self) -> bool:
        return self.state == self.membership_state == "active"


class Project(Struct):
    id: int
    path_with_namespace: str
    # "merge", "rebase_merge" or "ff". The last two need a branch to have all of its target.
    merge_method: str = "merge"
    squash_option: str = "default_off"
    remove_source_branch_after_merge: bool | None = None
    only_allow_merge_if_pipeline_succeeds: bool | None = None
    merge_pipelines_enabled: bool | None = None
    merge_trains_enabled: bool | None = None
    builds_access_level: str = "enabled"
    ci_config_path: str | None = None

    @property
    def has_trains(self) -> bool:
        return bool(self.merge_pipelines_enabled and self.merge_trains_enabled)


class Commit(Struct):
    id: str
    parent_ids: list[str]


class Branch(Struct):
    commit: Commit


class Pipeline(Struct):
    id: int
    project_id: int
    sha: str
    ref: str
    status: str
    web_url: str
    created_at: datetime
    yaml_errors: str | None = None


class Job(Struct):
    """A job, a job that starts another pipeline, or a status from an outside CI."""

    id: int
    name: str
    status: str
    allow_failure: bool | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    web_url: str | None = None
    failure_reason: str | None = None
    downstream_pipeline: Pipeline | None = None
    pipeline_id: int | None = None
    target_url: str | None = None
    description: str | None = None


class Issue(Struct, kw_only=True):
    iid: int
    title: str
    description: str | None
    state: str
    author: User
    labels: list[str]
    web_url: str
    created_at: datetime
    updated_at: datetime
    imported: bool = False


class Rights(Struct):
    can_merge: bool


class MergeRequest(Issue, kw_only=True):
    draft: bool
    # None once the fork is deleted.
    source_project_id: int | None
    target_project_id: int
    source_branch: str
    target_branch: str
    sha: str | None
    user_notes_count: int
    # The first thing that stands against a merge. CI is looked at last.
    detailed_merge_status: str
    has_conflicts: bool
    blocking_discussions_resolved: bool
    # What its author wishes, and what the project's rules make of that.
    squash: bool
    squash_on_merge: bool
    merge_commit_sha: str | None
    squash_commit_sha: str | None
    merge_user: User | None
    # A list has none of the rest. The pipeline may be that of an earlier commit.
    head_pipeline: Pipeline | None = None
    diverged_commits_count: int | None = None
    user: Rights | None = None
    merge_error: str | None = None
    # Auto-merge, whatever it waits for.
    merge_when_pipeline_succeeds: bool = False


class Version(Struct):
    """A merge request gets one at each push."""

    head_commit_sha: str
    created_at: datetime


class Reviewer(Struct):
    user: User
    state: str


class Approver(Struct):
    user: User


class Approvals(Struct):
    approved_by: list[Approver] = []
    approvals_left: int | None = None


class Car(Struct):
    """A merge request's place in a merge train."""

    status: str


class Position(Struct):
    base_sha: str | None = None
    head_sha: str | None = None
    old_path: str | None = None
    new_path: str | None = None
    old_line: int | None = None
    new_line: int | None = None


class Note(Struct):
    id: int
    body: str
    author: User
    created_at: datetime
    system: bool
    resolvable: bool = False
    resolved: bool | None = None
    internal: bool | None = None
    imported: bool = False
    position: Position | None = None

    @property
    def is_remark(self) -> bool:
        """An internal note is left out, since an agent might repeat it where everybody can read."""
        return not self.system and not self.internal


class Discussion(Struct):
    id: str
    notes: list[Note]
