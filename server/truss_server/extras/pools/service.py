import re
from dataclasses import dataclass

from truss_api import limits
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.manifest import NAME_PATTERN
from truss_api.v1 import pool_pb2 as pb
from truss_api.v1 import watch_pb2
from truss_api.v1.token_pb2 import Token
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction
from truss_server.extras import cards
from truss_server.extras.pools.known_schedulers import scheduler_of
from truss_server.extras.pools.rows import POOLS, find_pool
from truss_server.fleet.hosts.joining import LONGEST_CODE_LIFE
from truss_server.fleet.network.routes import Endpoints, warnings_for

_LONGEST_NAME = 40


@dataclass
class PoolService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["PoolService"]
    endpoints: Endpoints

    async def AddPool(self, request: pb.AddPoolRequest, caller: Token) -> pb.AddPoolResponse:
        given = request.pool
        limits.check_size("The pool", given.ByteSize(), 4 * limits.KIB)
        if not re.match(NAME_PATTERN, given.name) or len(given.name) > _LONGEST_NAME:
            raise TrussError(
                Reason.INVALID, f"A pool's name is up to {_LONGEST_NAME} letters, digits, '.', '_' and '-'."
            )
        if given.start_seconds > LONGEST_CODE_LIFE.total_seconds():
            raise TrussError(Reason.TOO_LARGE, f"A runner has at most {LONGEST_CODE_LIFE.days} days to start.")
        warnings = warnings_for(self.endpoints.route_to(given.hub_address))
        await scheduler_of(given).check()

        async def add(tx: Transaction) -> pb.AddPoolResponse:
            response = pb.AddPoolResponse(pool=given, warnings=warnings)
            response.pool.id = await tx.value("SELECT id FROM pools WHERE name = ?", given.name) or new_id()
            await POOLS.save(tx, response.pool)
            await cards.settle(tx)
            return response

        return await self.once(request, caller, pb.AddPoolResponse, add)

    async def ListPools(self, request: pb.ListPoolsRequest, _: Token) -> pb.ListPoolsResponse:
        async with self.database.read() as db:
            rows, token = await POOLS.page(db, request)
            return pb.ListPoolsResponse(pools=rows, next_page_token=token, cursor=db.cursor)

    async def RemovePool(self, request: pb.RemovePoolRequest, caller: Token) -> pb.RemovePoolResponse:
        async def remove(tx: Transaction) -> pb.RemovePoolResponse:
            pool = await find_pool(tx, request.pool_id)
            if await tx.value("SELECT 1 FROM schedules WHERE pool_id = ?", pool.id):
                raise TrussError(Reason.BUSY, f"A schedule uses {pool.name}. See `trussctl schedule list`.")
            if any(task.dispatch.pool_id == pool.id for task in await cards.under_way(tx)):
                raise TrussError(Reason.BUSY, f"Cards are under way in {pool.name}. Stop them, or let them finish.")
            # Their nodes are refused, and so exit, even if the scheduler can no longer be told.
            if await tx.value(
                "SELECT 1 FROM runners JOIN hosts ON id = host_id WHERE pool_id = ? AND NOT removed", pool.id
            ):
                raise TrussError(Reason.BUSY, f"A runner of {pool.name} is handing in its work. Try again in a moment.")
            await POOLS.delete(tx, pool, watch_pb2.TOPIC_POOLS)
            return pb.RemovePoolResponse()

        return await self.once(request, caller, pb.RemovePoolResponse, remove)
