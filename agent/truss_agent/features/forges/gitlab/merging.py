"""Merges a merge request, or puts it on its project's merge train."""

from truss_agent.features.forges.gitlab.api import Api, Refusal, if_visible, project_url
from truss_agent.features.forges.gitlab.rules import methods_of
from truss_agent.features.forges.gitlab.shapes import Car, MergeRequest, Project, User
from truss_api.errors import Reason, TrussError

_ON_THE_TRAIN = ("idle", "fresh", "stale", "merging")


async def is_queued(api: Api, project: Project, number: int) -> bool:
    car = await if_visible(api.read(_car_url(project, number), Car)) if project.has_trains else None
    return car is not None and car.status in _ON_THE_TRAIN


async def merge(api: Api, project: Project, number: int, commit: str, method: str, message: str) -> None:
    url = f"{project_url(project.id)}/merge_requests/{number}"
    squash = method == "squash"
    request = _require_at(await api.read(url, MergeRequest), commit)
    if await is_queued(api, project, number):
        return
    if request.state == "opened" and request.squash != squash and method in methods_of(request, project):
        # The merge itself takes no notice of `squash=false`.
        request = _require_at(await api.change("PUT", url, MergeRequest, squash=squash), commit)
    if method not in (methods := methods_of(request, project)):
        advice = f"Merge it by {' or '.join(methods)}."
        raise TrussError(Reason.FORGE_REFUSED, f"{api.forge.name} does not allow !{number} a {method}. {advice}")
    try:
        if project.has_trains:
            await api.change("POST", _car_url(project, number), object, sha=commit, squash=squash)
        else:
            field = "squash_commit_message" if squash else "merge_commit_message"
            messages = {field: message} if message else {}
            await api.change("PUT", f"{url}/merge", MergeRequest, sha=commit, squash=squash, **messages)
    except Refusal as refusal:
        raise await _explained(api, refusal, url, commit) from refusal


async def _explained(api: Api, refusal: Refusal, url: str, commit: str) -> TrussError:
    """GitLab gives a bare status, and looks at the commit last."""
    name = api.forge.name
    if refusal.status == 401:
        # It says so of a good token too, whose user may not merge. A bad one fails here again.
        user = await api.read("user", User)
        return TrussError(Reason.FORGE_REFUSED, f"{name} does not let {user.username} merge it. Ask a maintainer to.")
    if refusal.status not in (400, 405, 406, 409, 422):
        return refusal
    request = await api.read(url, MergeRequest)
    if request.sha != commit or refusal.status == 409:
        return _moved(request)
    if request.detailed_merge_status == "mergeable":
        cause = request.merge_error or refusal.message.partition(": ")[2]
    else:
        cause = request.detailed_merge_status.replace("_", " ")
    message = f"{name} refuses to merge !{request.iid}: {cause.rstrip('.')}. See {request.web_url}"
    return TrussError(Reason.FORGE_REFUSED, message)


def _require_at(request: MergeRequest, commit: str) -> MergeRequest:
    if request.sha != commit:
        raise _moved(request)
    return request


def _moved(request: MergeRequest) -> TrussError:
    message = f"!{request.iid} is no longer at the commit that was reviewed. Sync, and review it again."
    return TrussError(Reason.BRANCH_MOVED, message)


def _car_url(project: Project, number: int) -> str:
    return f"{project_url(project.id)}/merge_trains/merge_requests/{number}"
