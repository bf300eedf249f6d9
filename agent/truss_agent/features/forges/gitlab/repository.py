"""A project on GitLab, as a ForgeRepository."""

import asyncio
from datetime import UTC, datetime, timedelta

from cachetools import LRUCache

from truss_agent.features.forges.gitlab import merging, pipelines, tickets
from truss_agent.features.forges.gitlab.api import Api, if_visible, project_url, segment
from truss_agent.features.forges.gitlab.people import People
from truss_agent.features.forges.gitlab.rules import blocks_of, methods_of
from truss_agent.features.forges.gitlab.shapes import Approvals, Discussion, MergeRequest, Note, Project, Reviewer
from truss_agent.features.forges.gitlab.threads import Threads
from truss_agent.features.forges.gitlab.wording import as_text, fields_of, plain_title, wording_of
from truss_agent.features.forges.repository import Address, Glimpse, Head, Meter, Wording
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.forge_pb2 import Remark, Ticket, TicketKind
from truss_api.v1.pull_pb2 import PULL_STATE_CLOSED, PULL_STATE_MERGED, PULL_STATE_OPEN, ForgeJob, PullRequest, Verdict

# "locked" is one that is being merged.
_STATES = {"opened": PULL_STATE_OPEN, "locked": PULL_STATE_OPEN, "merged": PULL_STATE_MERGED}
_RECENT = 100
_REMEMBERED_FORKS = 1000
# For a minute after one change, a note or an approval does not move `updated_at`.
_SETTLING = timedelta(seconds=65)


class GitLabRepository:
    def __init__(self, api: Api, address: Address) -> None:
        self.address = address
        self.meter: Meter = api.wire
        self._api = api
        self._url = project_url(address.path)
        self._people = People(api, self._url)
        self._threads = Threads(api, self._url, self._people)
        self._fork_paths: LRUCache[int, str] = LRUCache(_REMEMBERED_FORKS)

    def pull_ref(self, number: int) -> str:
        return f"refs/merge-requests/{number}/head"

    async def recent_pulls(self) -> list[Glimpse]:
        """A fork costs one request more when it is first seen, since the list has only its id."""
        url = f"{self._url}/merge_requests"
        requests = await self._api.read(url, list[MergeRequest], state="all", order_by="updated_at", per_page=_RECENT)
        return [
            Glimpse(request.iid, await self._head_of(request), request.state in ("opened", "locked"), _stamp(request))
            for request in requests
        ]

    async def find_pull(self, head: Head) -> int:
        url = f"{self._url}/merge_requests"
        requests = await self._api.read_all(url, list[MergeRequest], state="opened", source_branch=head.branch)
        source = await if_visible(self._api.read(project_url(head.repository), Project)) if requests else None
        return next((request.iid for request in requests if source and request.source_project_id == source.id), 0)

    async def read_pull(self, number: int) -> PullRequest:
        url = self._request_url(number)
        project, request = await asyncio.gather(
            self._project(), self._api.read(url, MergeRequest, include_diverged_commits_count="true")
        )
        jobs, reviewers, found_approvals = await asyncio.gather(
            pipelines.read_jobs(self._api, project, request),
            self._api.read_all(f"{url}/reviewers", list[Reviewer]),
            if_visible(self._api.read(f"{url}/approvals", Approvals)),
        )
        approvals = found_approvals or Approvals()
        head = await self._head_of(request)
        pull = PullRequest(
            forge_url=self.address.forge.url,
            forge_name=self.address.forge.name,
            repository=self.address.path,
            number=number,
            label=f"!{number}",
            url=request.web_url,
            title=plain_title(request.title),
            author=request.author.username,
            author_may_write=not request.imported and await self._people.may_write(request.author),
            state=_STATES.get(request.state, PULL_STATE_CLOSED),
            draft=request.draft,
            head_repository=head.repository,
            head_branch=head.branch,
            head_commit=request.sha or "",
            base_branch=request.target_branch,
            jobs=sorted(jobs, key=lambda job: job.name),
            verdicts=await self._verdicts(reviewers, approvals),
            methods=methods_of(request, project),
        )
        if pull.state == PULL_STATE_OPEN:
            pull.blocks.extend(blocks_of(request, project, approvals))
            pull.behind = bool(request.diverged_commits_count)
            pull.queued = await merging.is_queued(self._api, project, number)
        elif pull.state == PULL_STATE_MERGED:
            # A fast-forward makes no commit of its own.
            pull.merge_commit = request.merge_commit_sha or request.squash_commit_sha or pull.head_commit
            pull.merged_by = request.merge_user.username if request.merge_user else ""
        return pull

    async def has_jobs(self, branch: str) -> bool:
        return await pipelines.has_jobs(self._api, await self._project(), branch)

    async def read_log(self, job: ForgeJob) -> str:
        return await pipelines.read_log(self._api, job)

    async def read_threads(self, number: int) -> list[Comment]:
        return await self._threads.read(await self._api.read(self._request_url(number), MergeRequest))

    async def merges_by_itself(self, number: int) -> bool:
        return (await self._api.read(self._request_url(number), MergeRequest)).merge_when_pipeline_succeeds

    async def read_wording(self, number: int) -> Wording:
        return wording_of(await self._api.read(self._request_url(number), MergeRequest))

    async def open_pull(self, head: Head, base_branch: str, wording: Wording) -> int:
        """It is asked of the project that has the branch. The API applies none of the target's defaults by itself."""
        target = await self._project()
        request = await self._api.change(
            "POST",
            f"{project_url(head.repository)}/merge_requests",
            MergeRequest,
            source_branch=head.branch,
            target_branch=base_branch,
            target_project_id=target.id,
            squash=target.squash_option in ("always", "default_on"),
            remove_source_branch=bool(target.remove_source_branch_after_merge),
            **fields_of(wording),
        )
        return request.iid

    async def reword_pull(self, number: int, wording: Wording) -> None:
        await self._api.change("PUT", self._request_url(number), MergeRequest, **fields_of(wording))

    async def retarget_pull(self, number: int, base_branch: str) -> None:
        await self._api.change("PUT", self._request_url(number), MergeRequest, target_branch=base_branch)

    async def merge_pull(self, number: int, commit: str, method: str, message: str) -> None:
        await merging.merge(self._api, await self._project(), number, commit, method, message)

    async def reply(self, number: int, comment: Comment, text: str) -> Remark:
        url = f"{self._thread_url(number, comment)}/notes"
        return await self._people.remark(await self._api.change("POST", url, Note, body=as_text(text)))

    async def resolve(self, number: int, comment: Comment, *, resolved: bool) -> None:
        await self._api.change("PUT", self._thread_url(number, comment), Discussion, resolved=resolved)

    async def find_tickets(self, query: str, kind: TicketKind.ValueType) -> list[Ticket]:
        return await tickets.find(self._api, self._url, query.strip(), kind)

    async def read_ticket(self, number: int, kind: TicketKind.ValueType) -> Ticket:
        return await tickets.read(self._api, self._url, self._people, number, kind)

    async def _project(self) -> Project:
        return await self._api.read(self._url, Project)

    async def _head_of(self, request: MergeRequest) -> Head:
        """A fork that is deleted, or is kept from this user, has no path."""
        source = request.source_project_id
        if source == request.target_project_id:
            return Head(self.address.path, request.source_branch)
        if source is None:
            return Head("", request.source_branch)
        if source not in self._fork_paths:
            fork = await if_visible(self._api.read(project_url(source), Project))
            self._fork_paths[source] = fork.path_with_namespace if fork else ""
        return Head(self._fork_paths[source], request.source_branch)

    async def _verdicts(self, reviewers: list[Reviewer], approvals: Approvals) -> list[Verdict]:
        """One can approve without being a reviewer, and a push may take an approval away."""
        words = {each.user.id: (each.user, Verdict.KIND_UNSPECIFIED) for each in reviewers if each.state != "reviewed"}
        words |= {each.user.id: (each.user, Verdict.KIND_APPROVED) for each in approvals.approved_by}
        objecting = [each.user for each in reviewers if each.state == "requested_changes"]
        words |= {user.id: (user, Verdict.KIND_CHANGES_REQUESTED) for user in objecting}
        return [
            Verdict(
                id=f"{user.id}-{kind}", reviewer=user.username, may_write=await self._people.may_write(user), kind=kind
            )
            for user, kind in words.values()
        ]

    def _request_url(self, number: int) -> str:
        return f"{self._url}/merge_requests/{number}"

    def _thread_url(self, number: int, comment: Comment) -> str:
        return f"{self._request_url(number)}/discussions/{segment(comment.thread.id)}"


def _stamp(request: MergeRequest) -> str:
    """It changes once more when the request has settled, so that what GitLab did not mark is read too."""
    settled = datetime.now(UTC) - request.updated_at > _SETTLING
    marks = (request.updated_at, request.sha, request.user_notes_count, request.detailed_merge_status, settled)
    return " ".join(map(str, marks))
