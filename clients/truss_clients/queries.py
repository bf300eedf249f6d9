"""Look-ups that several commands and views make."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol, TypeVar

from truss_api.errors import Reason, TrussError
from truss_api.folders import require_utf8_folder
from truss_api.sandbox import describe_opening
from truss_api.v1.approval_pb2 import Approval, ListApprovalsRequest
from truss_api.v1.common_pb2 import FilePatch, Filter
from truss_api.v1.grant_pb2 import ListGrantsRequest
from truss_api.v1.harness_pb2 import Harness, ListHarnessesRequest
from truss_api.v1.host_pb2 import Host, ListHostsRequest
from truss_api.v1.project_pb2 import ListProjectsRequest, Project
from truss_api.v1.session_pb2 import CatchUpSessionRequest, GetSessionRequest, Session
from truss_api.v1.task_pb2 import TASK_STATE_REVIEW, Task
from truss_api.v1.task_service_pb2 import GetReviewRequest, GetTaskRequest
from truss_api.v1.task_worktree_pb2 import ReadBranchDiffRequest
from truss_api.v1.work_pb2 import Work
from truss_api.v1.work_service_pb2 import GetWorkRequest, ListWorkRequest
from truss_clients.client import Client


class _Identified(Protocol):
    id: str


Row = TypeVar("Row", bound=_Identified)


def folder_on_host(folder: str | os.PathLike[str]) -> str:
    """The host expands `~`. A relative path is taken from the current folder."""
    text = os.fspath(folder)
    return require_utf8_folder(text if text.startswith("~") else os.fspath(Path(text).absolute()))


def by_prefix(rows: Iterable[Row], prefix: str, noun: str, listed_by: str) -> Row:
    """For ids that the hub takes only whole."""
    fitting = [row for row in rows if prefix and row.id.startswith(prefix)]
    match [row for row in fitting if row.id == prefix] or fitting:
        case [row]:
            return row
        case []:
            raise TrussError(Reason.NOT_FOUND, f"There is no {noun} {prefix[:80]!r}. See `trussctl {listed_by}`.")
    raise TrussError(Reason.AMBIGUOUS_ID, f"{prefix!r} fits several {noun}s. Give more of it.")


async def get_session(client: Client, session_id: str) -> Session:
    return (await client.call(client.sessions.GetSession, GetSessionRequest(session_id=session_id))).session


async def get_task(client: Client, task_id: str) -> Task:
    return (await client.call(client.tasks.GetTask, GetTaskRequest(task_id=task_id))).task


async def get_work(client: Client, work_id: str) -> Work:
    """By the id of a worktree, of a chat in it, or of its card."""
    try:
        return (await client.call(client.work.GetWork, GetWorkRequest(worktree_id=work_id))).work
    except TrussError as error:
        if error.reason == Reason.NOT_FOUND and "`trussctl " not in error.message:
            raise TrussError(error.reason, f"{error.message} See `trussctl worktree list`.") from None
        raise


async def all_work(client: Client, project_id: str = "", *, include_ended: bool = False) -> list[Work]:
    request = ListWorkRequest(project_id=project_id, include_ended=include_ended)
    return await client.rows(client.work.ListWork, request, lambda page: page.worktrees)


async def branch_patches(client: Client, request: ReadBranchDiffRequest) -> list[FilePatch]:
    return [piece.patch for piece in await client.pieces(client.worktrees.ReadBranchDiff, request)]


async def checked_patches(client: Client, subject: Task | Work) -> list[FilePatch]:
    """What its last checked commit changes. Nothing, if it has none."""
    checked = subject.verification
    request = ReadBranchDiffRequest(
        host_id=subject.host_id, root=subject.root, base=checked.base, commit=checked.commit
    )
    return await branch_patches(client, request) if checked.commit else []


async def hosts_by_id(client: Client) -> dict[str, Host]:
    """Removed ones too, since sessions still name them."""
    hosts = await client.rows(client.hosts.ListHosts, ListHostsRequest(include_removed=True), lambda page: page.hosts)
    return {host.id: host for host in hosts}


async def present_hosts(client: Client) -> list[Host]:
    return await client.rows(client.hosts.ListHosts, ListHostsRequest(), lambda page: page.hosts)


async def all_projects(client: Client) -> list[Project]:
    return await client.rows(client.projects.ListProjects, ListProjectsRequest(), lambda page: page.projects)


async def project_id(client: Client, name_or_id: str) -> str:
    """The id of the one project with this name. Anything else is left for the hub to take as an id."""
    named = [project.id for project in await all_projects(client) if project.name == name_or_id]
    return named[0] if len(named) == 1 else name_or_id


async def filter_for(client: Client, project: str = "", session: str = "", harness: str = "", task: str = "") -> Filter:
    return Filter(
        project_id=project and await project_id(client, project), session_id=session, harness=harness, task_id=task
    )


async def all_harnesses(client: Client, host: str = "") -> list[Harness]:
    request = ListHarnessesRequest(host_id=host)
    return await client.rows(client.harnesses.ListHarnesses, request, lambda page: page.harnesses)


async def approvals_of(client: Client, session_id: str, *, include_closed: bool = False) -> list[Approval]:
    """An empty `session_id` means every session."""
    request = ListApprovalsRequest(session_id=session_id, include_closed=include_closed)
    return await client.rows(client.approvals.ListApprovals, request, lambda page: page.approvals)


async def conflicts_of(client: Client, tasks: list[Task]) -> dict[str, list[str]]:
    """The paths in which each that is in Review conflicts with its target, by its id."""
    requests = [GetReviewRequest(task_id=task.id) for task in tasks if task.state == TASK_STATE_REVIEW]
    reviews = [await client.call(client.tasks.GetReview, request) for request in requests]
    return {review.task.id: list(review.comparison.conflicts) for review in reviews}


async def openings_of(client: Client, session_id: str) -> list[str]:
    """What its grants add to its sandbox. Empty for an agent, which may not list them."""
    request = ListGrantsRequest(session_id=session_id)
    try:
        grants = await client.rows(client.grants.ListGrants, request, lambda page: page.grants)
    except TrussError as error:
        if error.reason != Reason.FORBIDDEN:
            raise
        return []
    return [describe_opening(grant.opening) for grant in grants if grant.HasField("opening")]


async def catch_up(client: Client, session: Session) -> None:
    """Brings in any turns that were taken in its harness's own terminal. A viewer sees those that are in."""
    if session.handed_out:
        try:
            await client.call(client.sessions.CatchUpSession, CatchUpSessionRequest(session_id=session.id))
        except TrussError as error:
            if error.reason is not Reason.FORBIDDEN:
                raise
