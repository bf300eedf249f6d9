"""Having a pull request read now, rather than at its host's next poll."""

import asyncio
from contextlib import suppress

from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1.work_pb2 import WORK_STATE_READY
from truss_link.host_work_pb2 import ReadPullNowRequest, ReadPullNowResponse
from truss_server.core.store.database import Database
from truss_server.fleet.hosts.links import ANSWER_SECONDS, Links
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.work import pull_gate
from truss_server.work.followed import followed_of
from truss_server.work.rows import WORKTREES
from truss_server.work.states import has_open_pull
from truss_server.work.worktree_pb2 import Worktree


async def refresh(database: Database, links: Links, worktree: Worktree) -> None:
    """Returns once what its host found is stored."""
    async with database.read() as db:
        host = await HOSTS.find(db, worktree.host_id)
    request = ReadPullNowRequest(host_id=host.id, followed=followed_of(worktree), news_id=new_id())
    with links.expecting_news(request.news_id) as stored:
        await links.ask(host, request, ReadPullNowResponse)
        try:
            await asyncio.wait_for(stored.wait(), ANSWER_SECONDS)
        except TimeoutError:
            raise TrussError(
                Reason.TIMED_OUT, f"{host.name} read it, but its news has not arrived. Try again."
            ) from None


async def before_merge(database: Database, links: Links, worktree: Worktree) -> None:
    """So that no merge is refused on old news. One that is let through is read again by its host anyway."""
    if not (worktree.state == WORK_STATE_READY and has_open_pull(worktree) and pull_gate.objections(worktree)):
        return
    with suppress(TrussError):  # the gate then gives the last reason that is known
        await refresh(database, links, worktree)
    async with database.read() as db:
        now = await WORKTREES.find(db, worktree.id)
    if now.state == WORK_STATE_READY and not has_open_pull(now):  # or else it would be merged here instead
        raise TrussError(Reason.MOVE_REFUSED, f"{worktree.pull.label} has just been closed. See {worktree.pull.url}.")
