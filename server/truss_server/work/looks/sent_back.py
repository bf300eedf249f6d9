"""After a send-back, the diff that was last seen becomes the one that later work is compared with."""

import asyncio
from contextlib import suppress

from truss_api.errors import TrussError
from truss_link.host_work_pb2 import HoldLookRequest
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts.links import Links, path_for
from truss_server.work import read_marks
from truss_server.work.rows import find_worktree
from truss_server.work.saving import changing

_PATIENCE_SECONDS = 3


async def keep_last_look(database: Database, links: Links, prefix: str) -> None:
    """Whatever goes wrong here, the person is only shown more. A chat in the checkout has no look to keep."""

    async def keep(tx: Transaction) -> HoldLookRequest | None:
        worktree = await find_worktree(tx, prefix)
        if not (latest := await read_marks.latest_look(tx, worktree.id)):
            return None
        latest.mark_count = worktree.reading.mark_count
        async with changing(tx, worktree.id) as machine:
            machine.worktree.reading.CopyFrom(latest)
        look = latest.look
        return HoldLookRequest(host_id=look.host_id, worktree_id=worktree.id, root=worktree.root, look=look)

    with suppress(TrussError, TimeoutError):
        request = await database.write(keep)
        if request and (link := links.get(request.host_id)):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await link.call(path_for(request), request)
