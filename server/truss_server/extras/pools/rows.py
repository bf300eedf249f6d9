from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1 import watch_pb2
from truss_api.v1.host_pb2 import HOST_STATE_INVITED, Host
from truss_api.v1.pool_pb2 import Pool
from truss_server.core.store.table import Table, followed_as
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.hosts.rows import HOSTS

POOLS = Table[Pool](
    "pools", "pool", Pool.FromString, lambda pool: {"name": pool.name}, followed_as(watch_pb2.TOPIC_POOLS)
)


async def find_pool(db: Reader, given: str) -> Pool:
    if found := await POOLS.select(db, "name = ?1 OR id = ?1", given):
        return found[0]
    raise TrussError(Reason.NOT_FOUND, f"There is no pool {given[:80]!r}. See `trussctl pool list`.")


async def order_runner(tx: Transaction, pool_id: str, task_id: str) -> str:
    """The id of a host for one lease. `runners` has its node started."""
    pool = await POOLS.find(tx, pool_id)
    host_id = new_id()
    await HOSTS.save(tx, Host(id=host_id, name=f"{pool.name}-{host_id[:8]}", state=HOST_STATE_INVITED, pool_id=pool.id))
    await tx.execute("INSERT INTO runners VALUES (?, ?, ?, '', ?)", host_id, pool.id, task_id, tx.now.timestamp())
    return host_id
