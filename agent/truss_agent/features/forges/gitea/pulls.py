"""A pull request as Gitea gives it, and all that can be told of it."""

import re
import time
from collections.abc import Sequence

from cachetools import LRUCache
from msgspec import Struct

from truss_agent.features.forges.gitea.api import Place, if_told
from truss_agent.features.forges.gitea.jobs import Branch, read_jobs
from truss_agent.features.forges.gitea.people import User, Writers, name_of
from truss_agent.features.forges.gitea.threads import Review, read_reviews
from truss_agent.features.forges.repository import Glimpse, Head, Wording
from truss_api.v1 import pull_pb2 as pb

# Gitea says "not mergeable" both of a conflict and while it looks for one. It is a conflict once that has lasted.
CHECKING_SECONDS = 15
# One that has all of its target can have no conflict. By then Gitea's own check has failed.
_STUCK_SECONDS = 300
_DRAFT_MARK = re.compile(r"^\s*(WIP:|\[WIP\])\s*", re.IGNORECASE)
_VERDICTS = {
    "APPROVED": pb.Verdict.KIND_APPROVED,
    "REQUEST_CHANGES": pb.Verdict.KIND_CHANGES_REQUESTED,
    "REQUEST_REVIEW": pb.Verdict.KIND_UNSPECIFIED,
}
_FAST_FORWARD = "fast-forward-only"


class _Repository(Struct):
    full_name: str
    default_merge_style: str = ""
    allow_merge_commits: bool = False
    allow_squash_merge: bool = False
    allow_rebase: bool = False
    allow_rebase_explicit: bool = False
    allow_fast_forward_only_merge: bool = False

    @property
    def styles(self) -> dict[str, str]:
        """Gitea's name for each method that is allowed, the preferred one first. Some of its five are alike."""
        every = [
            ("merge", "merge", self.allow_merge_commits),
            ("squash", "squash", self.allow_squash_merge),
            ("rebase", "rebase", self.allow_rebase),
            ("rebase", _FAST_FORWARD, self.allow_fast_forward_only_merge),
            ("merge", "rebase-merge", self.allow_rebase_explicit),
        ]
        styles: dict[str, str] = {}
        for method, style, allowed in sorted(every, key=lambda each: each[1] != self.default_merge_style):
            if allowed:
                styles.setdefault(method, style)
        return styles


class _End(Struct):
    label: str
    ref: str
    sha: str
    # Null once a fork is deleted.
    repo: _Repository | None = None


class Pull(Struct):
    number: int
    html_url: str
    title: str
    state: str
    head: _End
    base: _End
    updated_at: str
    body: str = ""
    user: User | None = None
    draft: bool = False
    mergeable: bool = False
    merged: bool = False
    merge_base: str = ""
    merge_commit_sha: str | None = None
    merged_by: User | None = None
    comments: int = 0
    review_comments: int = 0
    requested_reviewers: list[User | None] | None = None

    @property
    def source(self) -> Head:
        """`ref` is the pull request's own once its branch is gone."""
        branch = self.head.label if self.head.ref.startswith("refs/pull/") else self.head.ref
        return Head(self.head.repo.full_name.lower() if self.head.repo else "", branch)

    @property
    def glimpse(self) -> Glimpse:
        """Its time is in whole seconds, so the stamp has whatever else may change within one."""
        tips = (self.head.sha, self.base.sha, self.merge_base, self.mergeable)
        counts = (self.comments, self.review_comments, len(self.requested_reviewers or ()))
        stamp = repr((self.updated_at, self.state, self.title, *tips, *counts))
        return Glimpse(self.number, self.source, self.state == "open", stamp)

    @property
    def wording(self) -> Wording:
        title = _DRAFT_MARK.sub("", self.title)
        return Wording(title, self.body.replace("\r\n", "\n"), self.draft or title != self.title)

    @property
    def styles(self) -> dict[str, str]:
        return self.base.repo.styles if self.base.repo else {}

    @property
    def behind(self) -> bool:
        return bool(self.merge_base and self.base.sha) and self.merge_base != self.base.sha


class _Rules(Struct):
    rule_name: str = ""
    block_on_rejected_reviews: bool = False
    block_on_official_review_requests: bool = False
    block_on_outdated_branch: bool = False
    ignore_stale_approvals: bool = False


class _Object(Struct):
    sha: str


class _Ref(Struct):
    ref: str
    object: _Object


class _Event(Struct):
    type: str


async def merges_by_itself(place: Place, number: int) -> bool:
    """Only its timeline tells."""
    scheduled, cancelled = "pull_scheduled_merge", "pull_cancel_scheduled_merge"
    events = await place.all(f"issues/{number}/timeline", _Event)
    return [each.type for each in events if each.type in (scheduled, cancelled)][-1:] == [scheduled]


def fields_of(wording: Wording) -> dict[str, str]:
    title = _DRAFT_MARK.sub("", wording.title)
    return {"title": f"WIP: {title}" if wording.draft else title, "body": wording.body}


def pull_ref(number: int) -> str:
    return f"refs/pull/{number}/head"


class PullReader:
    def __init__(self, place: Place, writers: Writers) -> None:
        self._place = place
        self._writers = writers
        # By a pull request's number and its two tips.
        self._unmergeable_since: LRUCache[tuple[int, str, str], float] = LRUCache(1000)

    async def read(self, number: int) -> pb.PullRequest:
        pull, forge = await self._place.get(f"pulls/{number}", Pull), self._place.api.forge
        is_open = pull.state == "open"
        commit = pull.head.sha if is_open else await self._last_commit(pull)
        target = await if_told(self._place.get(f"branches/{pull.base.ref}", Branch)) if is_open else None
        reviews = _standing(await read_reviews(self._place, self._writers, number))
        required = target.status_check_contexts if target and target.enable_status_check else None
        return pb.PullRequest(
            forge_url=forge.url,
            forge_name=forge.name,
            repository=self._place.path,
            number=number,
            label=f"#{number}",
            url=pull.html_url,
            title=pull.wording.title,
            author=name_of(pull.user),
            author_may_write=await self._writers.include(pull.user),
            state=pb.PULL_STATE_OPEN if is_open else pb.PULL_STATE_MERGED if pull.merged else pb.PULL_STATE_CLOSED,
            draft=pull.wording.draft,
            head_repository=pull.source.repository,
            head_branch=pull.source.branch,
            head_commit=commit,
            base_branch=pull.base.ref,
            jobs=await read_jobs(self._place, commit, required or ()) if commit else [],
            verdicts=[await self._verdict(review) for review in reviews],
            blocks=[*self._conflicts(pull), *await self._held_by_rules(pull, target, reviews)] if is_open else [],
            behind=is_open and pull.behind,
            methods=list(pull.styles),
            merge_commit=pull.merge_commit_sha or "",
            merged_by=name_of(pull.merged_by) if pull.merged else "",
        )

    async def _last_commit(self, pull: Pull) -> str:
        """Gitea goes on giving its branch's tip, with commits that were pushed too late to be merged."""
        own = pull_ref(pull.number)
        refs = await self._place.rows(f"git/{own}", _Ref) if pull.merged else []
        return next((ref.object.sha for ref in refs if ref.ref == own), pull.head.sha)

    async def _verdict(self, review: Review) -> pb.Verdict:
        may_write = await self._writers.include(review.user)
        return pb.Verdict(
            id=str(review.id), reviewer=_reviewer(review), may_write=may_write, kind=_VERDICTS[review.state]
        )

    def _conflicts(self, pull: Pull) -> list[pb.MergeBlock.ValueType]:
        """A draft is never mergeable, so nothing is known of its conflicts."""
        key = (pull.number, pull.head.sha, pull.base.sha)
        if pull.mergeable or pull.wording.draft:
            self._unmergeable_since.pop(key, None)
            return []
        lasted = time.monotonic() - self._unmergeable_since.setdefault(key, time.monotonic())
        if pull.behind and lasted >= CHECKING_SECONDS:
            return [pb.MERGE_BLOCK_CONFLICTS]
        return [pb.MERGE_BLOCK_NOT_KNOWN_YET if lasted < _STUCK_SECONDS else pb.MERGE_BLOCK_RULE]

    async def _held_by_rules(
        self, pull: Pull, target: Branch | None, reviews: Sequence[Review]
    ) -> list[pb.MergeBlock.ValueType]:
        """Rules that this login is not told of show only when a merge is refused."""
        if not target:
            return [pb.MERGE_BLOCK_RULE]
        name = target.effective_branch_protection_name
        told = await self._place.rows("branch_protections", _Rules) if name else []
        rules = next((each for each in told if each.rule_name == name), _Rules())
        counted = [review for review in reviews if review.official]
        states = {review.state for review in counted}
        approvals = sum(
            review.state == "APPROVED" and not (review.stale and rules.ignore_stale_approvals) for review in counted
        )
        awaited = rules.block_on_official_review_requests and "REQUEST_REVIEW" in states
        must_lead = rules.block_on_outdated_branch or list(pull.styles.values()) == [_FAST_FORWARD]
        held = {
            pb.MERGE_BLOCK_BEHIND: must_lead and pull.behind,
            pb.MERGE_BLOCK_NEEDS_REVIEW: awaited or approvals < target.required_approvals,
            pb.MERGE_BLOCK_CHANGES_REQUESTED: rules.block_on_rejected_reviews and "REQUEST_CHANGES" in states,
            pb.MERGE_BLOCK_RULE: not target.user_can_merge,
        }
        return [block for block, holds in held.items() if holds]


def _standing(reviews: Sequence[Review]) -> list[Review]:
    """Each reviewer's last that is more than a comment, unless it has been dismissed."""
    last = {_reviewer(review): review for review in reviews if review.state in _VERDICTS}
    return [review for review in last.values() if not review.dismissed]


def _reviewer(review: Review) -> str:
    return review.team.name if review.team else name_of(review.user)
