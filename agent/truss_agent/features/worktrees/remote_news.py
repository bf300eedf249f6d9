"""What a check and a sync learn of a worktree's remote. Only the host that merges it asks, and tells any other."""

import asyncio
import contextlib

from truss_agent.features.pulls.ends import place_of
from truss_agent.features.pulls.pulls import Pulls
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.remote_branch import RemoteBranch, commits_between, is_on_a_remote, never_had
from truss_agent.features.worktrees.route import Route
from truss_agent.features.worktrees.supplies import fetch_files_of
from truss_agent.features.worktrees.trail import Trail
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import valid_text
from truss_api.errors import TrussError
from truss_link.host_work_pb2 import Outlet, ReadPackRequest, ReadPackResponse, RemoteNews

_READING_SECONDS = 30


async def for_other_host(pulls: Pulls, worktrees: Worktrees, request: ReadPackRequest) -> ReadPackResponse:
    if not request.HasField("followed"):
        return ReadPackResponse()
    git, branch, target = Git.at_top(request.repository.root), request.branches[0], request.target
    trail = Trail(worktrees, request.followed.worktree_id)
    trail.hear(request.followed.push, request.followed.pull, starting=request.starting)
    news = await remote_news(git, trail, branch, target) if request.syncing else None
    return ReadPackResponse(outlet=await outlet_of(pulls, git, trail, branch, target), remote_news=news)


async def outlet_of(pulls: Pulls, git: Git, trail: Trail, branch: str, target: str) -> Outlet:
    """It makes no request. Empty for a project with nowhere to push."""
    with contextlib.suppress(TrussError):
        route = await trail.route(git, branch, target)
        return Outlet(remote=valid_text(route.head.place), forge_name=await forge_name_of(pulls, git, route))
    return Outlet()


async def forge_name_of(pulls: Pulls, git: Git, route: Route) -> str:
    with contextlib.suppress(TrussError):
        if place := await place_of(pulls.forges, git, route.ends):
            return place.address.forge.name
    return ""


async def remote_news(git: Git, trail: Trail, branch: str, target: str) -> RemoteNews:
    """A remote that cannot be read gives a warning, as it does for the target."""
    if not await is_on_a_remote(git, trail, branch):
        return RemoteNews()
    try:
        async with asyncio.timeout(_READING_SECONDS):
            there = await RemoteBranch.read(git, trail, await trail.route(git, branch, target))
    except (TrussError, TimeoutError) as error:
        why = str(error).partition("\n")[0] or f"Its remote took over {_READING_SECONDS} s."
        return RemoteNews(warning=valid_text(f"Commits that its branch got on the remote may be missing. {why}"))
    others, tip = await there.others_commits(), await repo.tip_of(git, branch)
    if not others or await there.is_namesake(branch, tip):
        return RemoteNews()
    # A person who pushes by hand may have rewritten those on purpose.
    if not trail.is_in_use and not await never_had(git, branch, tip, others[0]):
        return RemoteNews()
    await fetch_files_of(git, others[0])
    news = RemoteNews(commit=others[0], name=valid_text(there.route.head.name), keep_history=trail.is_in_use)
    own = trail.own
    news.own.extend(each for each in await commits_between(git, news.commit, [there.base_tip]) if each in own)
    if trail.heads and not own:
        trail.add_head(news.commit)
        news.heads.extend(trail.heads)
    return news
