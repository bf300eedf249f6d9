"""What a project's rules make of a merge request: how it may be merged, and what stands against that."""

from truss_agent.features.forges.gitlab.shapes import Approvals, MergeRequest, Project
from truss_api.v1.pull_pb2 import (
    MERGE_BLOCK_BEHIND,
    MERGE_BLOCK_CHANGES_REQUESTED,
    MERGE_BLOCK_CONFLICTS,
    MERGE_BLOCK_NEEDS_REVIEW,
    MERGE_BLOCK_NOT_KNOWN_YET,
    MERGE_BLOCK_OPEN_THREADS,
    MERGE_BLOCK_RULE,
    MergeBlock,
)

# A status that is neither here nor below is another rule, so one that GitLab adds blocks too.
_BLOCKS = {
    "preparing": MERGE_BLOCK_NOT_KNOWN_YET,
    "unchecked": MERGE_BLOCK_NOT_KNOWN_YET,
    "checking": MERGE_BLOCK_NOT_KNOWN_YET,
    "approvals_syncing": MERGE_BLOCK_NOT_KNOWN_YET,
    # Of one that is being merged.
    "not_open": MERGE_BLOCK_NOT_KNOWN_YET,
    "conflict": MERGE_BLOCK_CONFLICTS,
    "broken_status": MERGE_BLOCK_CONFLICTS,
    "need_rebase": MERGE_BLOCK_BEHIND,
    "not_approved": MERGE_BLOCK_NEEDS_REVIEW,
    "requested_changes": MERGE_BLOCK_CHANGES_REQUESTED,
    "discussions_not_resolved": MERGE_BLOCK_OPEN_THREADS,
}
# All has passed but for CI, of which the jobs tell.
_CLEAR = ("mergeable", "ci_must_pass", "ci_still_running")


def blocks_of(request: MergeRequest, project: Project, approvals: Approvals) -> list[MergeBlock.ValueType]:
    status = request.detailed_merge_status
    blocks = set() if status in _CLEAR else _hidden_by_status(request, project, approvals)
    if status not in (*_CLEAR, "draft_status"):
        blocks.add(_BLOCKS.get(status, MERGE_BLOCK_RULE))
    skipped = request.head_pipeline is not None and request.head_pipeline.status == "skipped"
    if (status == "ci_must_pass" and skipped) or (request.user and not request.user.can_merge):
        blocks.add(MERGE_BLOCK_RULE)
    return sorted(blocks)


def _hidden_by_status(request: MergeRequest, project: Project, approvals: Approvals) -> set[MergeBlock.ValueType]:
    """The status names only the first thing that is wrong."""
    needs_target = project.merge_method != "merge" and not project.has_trains
    # GitLab says that there are conflicts where there are no commits, too.
    conflicts = request.has_conflicts and request.detailed_merge_status != "commits_status"
    signs = {
        MERGE_BLOCK_CONFLICTS: conflicts,
        MERGE_BLOCK_BEHIND: needs_target and bool(request.diverged_commits_count),
        MERGE_BLOCK_NEEDS_REVIEW: bool(approvals.approvals_left),
        MERGE_BLOCK_OPEN_THREADS: not request.blocking_discussions_resolved,
    }
    return {block for block, holds in signs.items() if holds}


def methods_of(request: MergeRequest, project: Project) -> list[str]:
    """A project has one way to merge, and squashing comes on top of it. A fast-forward is Truss's "rebase"."""
    whole = "rebase" if project.merge_method == "ff" else "merge"
    # The two differ where a rule, such as one for the target branch, leaves no choice.
    if project.squash_option in ("always", "never") or request.squash != request.squash_on_merge:
        return ["squash" if request.squash_on_merge else whole]
    return ["squash", whole] if request.squash or project.squash_option == "default_on" else [whole, "squash"]
