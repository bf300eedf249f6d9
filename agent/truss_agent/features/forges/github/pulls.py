"""A pull request's state, and what GitHub holds against merging it."""

from dataclasses import dataclass

import msgspec

from truss_agent.features.forges.github.api import Node, Page, Place
from truss_agent.features.forges.github.jobs import ROLLUP, Commit, read_jobs, read_rollup
from truss_agent.features.forges.github.people import WRITING, Actor, Writers, is_person, name_of
from truss_agent.features.forges.github.rules import METHODS, PROTECTION, Protection, Rules, read_rules
from truss_api.v1.pull_pb2 import (
    JOB_STATE_PASSED,
    JOB_STATE_SKIPPED,
    MERGE_BLOCK_BEHIND,
    MERGE_BLOCK_CHANGES_REQUESTED,
    MERGE_BLOCK_CONFLICTS,
    MERGE_BLOCK_NEEDS_REVIEW,
    MERGE_BLOCK_NOT_KNOWN_YET,
    MERGE_BLOCK_OPEN_THREADS,
    MERGE_BLOCK_RULE,
    PULL_STATE_OPEN,
    MergeBlock,
    PullRequest,
    PullState,
    Verdict,
)

_PULL = f"""
query Pull($owner: String!, $name: String!, $number: Int!, $head: String!, $before: String) {{
  repository(owner: $owner, name: $name) {{
    viewerPermission viewerDefaultMergeMethod mergeCommitAllowed squashMergeAllowed rebaseMergeAllowed
    pullRequest(number: $number) {{
      id url title state isDraft viewerDidAuthor authorAssociation author {{ __typename login }}
      isCrossRepository headRepository {{ nameWithOwner }} headRefName headRefOid baseRefName
      baseRef {{ refUpdateRule {{ ...protection }} compare(headRef: $head) {{ behindBy }} }}
      mergeable mergeStateStatus reviewDecision mergeCommit {{ oid }} mergedBy {{ __typename login }}
      isMergeQueueEnabled isInMergeQueue mergeQueue {{ configuration {{ mergeMethod }} }}
      latestOpinionatedReviews(last: 100) {{
        nodes {{ id state authorCanPushToRepository author {{ __typename login }} }}
      }}
      reviewRequests(last: 100) {{ nodes {{ id requestedReviewer {{ __typename ... on Actor {{ login }} }} }} }}
      reviewThreads(last: 100) {{ nodes {{ isResolved }} }}
      commits(last: 1) {{ nodes {{ commit {{ oid statusCheckRollup {{ ...rollup }} }} }} }}
    }}
  }}
}}{PROTECTION}{ROLLUP}"""
# A fine-grained token may be kept from each of these, and a branch or a fork may be gone.
_OPTIONAL = ("refUpdateRule", "compare", "headRepository", "requestedReviewer", "mergeQueue", "contexts")
# Of `mergeStateStatus`. In an unstable one, a job that no rule asks for has not passed.
_MERGEABLE = ("CLEAN", "HAS_HOOKS", "UNSTABLE")
_VERDICTS = {"APPROVED": Verdict.KIND_APPROVED, "CHANGES_REQUESTED": Verdict.KIND_CHANGES_REQUESTED}


class _Fork(Node):
    name_with_owner: str


class _Comparison(Node):
    behind_by: int


class _Base(Node):
    ref_update_rule: Protection | None
    compare: _Comparison | None


class _Object(Node):
    oid: str


class _Tip(Commit):
    oid: str


class _PullCommit(Node):
    commit: _Tip


class _QueueSettings(Node):
    merge_method: str | None


class _Queue(Node):
    configuration: _QueueSettings | None


class _Review(Node):
    id: str
    state: str
    author_can_push_to_repository: bool
    author: Actor | None


class _Reviewer(Node):
    # A team has none. Its name would take the scope `read:org`, without which the whole query fails.
    login: str = ""
    kind: str = msgspec.field(name="__typename", default="")


class _Request(Node):
    id: str
    requested_reviewer: _Reviewer | None


class _Thread(Node):
    is_resolved: bool


class _Pull(Node):
    id: str
    url: str
    title: str
    state: str
    is_draft: bool
    viewer_did_author: bool
    author_association: str
    author: Actor | None
    is_cross_repository: bool
    head_repository: _Fork | None
    head_ref_name: str
    head_ref_oid: str
    base_ref_name: str
    base_ref: _Base | None
    mergeable: str
    merge_state_status: str
    review_decision: str | None
    merge_commit: _Object | None
    merged_by: Actor | None
    is_merge_queue_enabled: bool
    is_in_merge_queue: bool
    merge_queue: _Queue | None
    latest_opinionated_reviews: Page[_Review] | None
    review_requests: Page[_Request] | None
    review_threads: Page[_Thread]
    commits: Page[_PullCommit]


class _Repository(Node):
    viewer_permission: str | None
    viewer_default_merge_method: str
    merge_commit_allowed: bool
    squash_merge_allowed: bool
    rebase_merge_allowed: bool
    pull_request: _Pull


class _Reply(Node):
    repository: _Repository


@dataclass(frozen=True)
class Reading:
    pull: PullRequest
    node_id: str
    # GitHub would merge it for somebody who may not override rules.
    mergeable: bool
    needs_queue: bool
    viewer_may_merge: bool


def pull_ref(number: int) -> str:
    return f"refs/pull/{number}/head"


async def read_pull(place: Place, writers: Writers, number: int) -> Reading:
    repository = (await place.ask(_PULL, _Reply, _OPTIONAL, number=number, head=pull_ref(number))).repository
    node, base = repository.pull_request, repository.pull_request.base_ref
    pull = _outline(place, number, node)
    pull.verdicts.extend(_verdicts(node, writers))
    pull.author_may_write = await _author_may_write(repository, writers)

    is_open = pull.state == PULL_STATE_OPEN
    protection = base.ref_update_rule if base else None
    rules = await read_rules(place, pull.base_branch, protection) if is_open else Rules()
    tips = [each.commit for each in node.commits.items if each.commit.oid == pull.head_commit]
    rollup = tips[0].status_check_rollup if tips else await read_rollup(place, pull.head_commit)
    pull.jobs.extend(await read_jobs(place, pull.head_commit, rollup, rules.jobs))
    pull.methods.extend(_methods(repository, rules))
    if is_open:
        pull.behind = node.merge_state_status == "BEHIND" or bool(base and base.compare and base.compare.behind_by)
        pull.blocks.extend(_blocks(node, pull, rules))
    may_merge = repository.viewer_permission in (*WRITING, None)
    return Reading(pull, node.id, node.merge_state_status in _MERGEABLE, node.is_merge_queue_enabled, may_merge)


def _outline(place: Place, number: int, node: _Pull) -> PullRequest:
    fork = node.head_repository.name_with_owner.lower() if node.head_repository else ""
    merged = node.state == "MERGED"
    return PullRequest(
        forge_url=place.api.forge.url,
        forge_name=place.api.forge.name,
        repository=place.path,
        number=number,
        label=f"#{number}",
        url=node.url,
        title=node.title,
        author=name_of(node.author),
        state=PullState.Value(f"PULL_STATE_{node.state}"),
        draft=node.is_draft,
        # As the remote has it, which may be under a former name.
        head_repository=fork if node.is_cross_repository else place.path,
        head_branch=node.head_ref_name,
        head_commit=node.head_ref_oid,
        base_branch=node.base_ref_name,
        queued=node.is_in_merge_queue,
        merge_commit=node.merge_commit.oid if merged and node.merge_commit else "",
        merged_by=name_of(node.merged_by) if merged else "",
    )


async def _author_may_write(repository: _Repository, writers: Writers) -> bool:
    node = repository.pull_request
    if node.viewer_did_author:
        return repository.viewer_permission in WRITING
    return await writers.include(node.author, node.author_association, repository.viewer_permission)


def _verdicts(node: _Pull, writers: Writers) -> list[Verdict]:
    """A reviewer who is asked again keeps their last word, as it still counts towards a merge."""
    verdicts = []
    for review in (node.latest_opinionated_reviews or Page[_Review]()).items:
        may_write = review.author_can_push_to_repository and is_person(review.author)
        writers.note(review.author, may_write=may_write)
        if kind := _VERDICTS.get(review.state):
            verdicts.append(Verdict(id=review.id, reviewer=name_of(review.author), may_write=may_write, kind=kind))
    for request in (node.review_requests or Page[_Request]()).items:
        asked = request.requested_reviewer
        name = name_of(Actor(asked.login, asked.kind)) if asked and asked.login else "a team"
        if all(verdict.reviewer != name for verdict in verdicts):
            verdicts.append(Verdict(id=request.id, reviewer=name))
    return verdicts


def _methods(repository: _Repository, rules: Rules) -> list[str]:
    queue = repository.pull_request.merge_queue
    if queue and queue.configuration and queue.configuration.merge_method:
        return [queue.configuration.merge_method.lower()]
    switches = (repository.merge_commit_allowed, repository.squash_merge_allowed, repository.rebase_merge_allowed)
    allowed = [method for method, on in zip(METHODS, switches, strict=True) if on and method in rules.methods]
    return sorted(allowed, key=lambda method: method != repository.viewer_default_merge_method.lower())


def _blocks(node: _Pull, pull: PullRequest, rules: Rules) -> list[MergeBlock.ValueType]:
    """`mergeStateStatus` names one cause at most, and `reviewDecision` may be null though a ruleset wants reviews."""
    status, decision = node.merge_state_status, node.review_decision
    held = status not in _MERGEABLE
    words = [verdict.kind for verdict in pull.verdicts if verdict.may_write]
    too_few_approvals = not decision and held and words.count(Verdict.KIND_APPROVED) < rules.approvals
    objection = decision == "CHANGES_REQUESTED" or Verdict.KIND_CHANGES_REQUESTED in words
    unresolved = not all(thread.is_resolved for thread in node.review_threads.items)
    must_catch_up = pull.behind and rules.up_to_date and not node.is_merge_queue_enabled
    causes = {
        MERGE_BLOCK_NOT_KNOWN_YET: "UNKNOWN" in (status, node.mergeable) and not pull.queued,
        MERGE_BLOCK_CONFLICTS: status == "DIRTY" or node.mergeable == "CONFLICTING",
        MERGE_BLOCK_BEHIND: status == "BEHIND" or must_catch_up,
        MERGE_BLOCK_NEEDS_REVIEW: decision == "REVIEW_REQUIRED" or too_few_approvals,
        MERGE_BLOCK_CHANGES_REQUESTED: objection and (status == "BLOCKED" or rules.approvals > 0),
        MERGE_BLOCK_OPEN_THREADS: rules.resolved_threads and unresolved,
    }
    blocks = [block for block, holds in causes.items() if holds]
    jobs_are_done = all(job.state in (JOB_STATE_PASSED, JOB_STATE_SKIPPED) for job in pull.jobs)
    explained = blocks or pull.draft or node.is_merge_queue_enabled or not jobs_are_done
    return [MERGE_BLOCK_RULE] if status == "BLOCKED" and not explained else blocks
