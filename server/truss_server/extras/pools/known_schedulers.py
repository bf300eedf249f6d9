"""The scheduler that a pool names."""

from truss_api.errors import Reason, TrussError
from truss_api.v1.pool_pb2 import Pool
from truss_server.extras.pools.scheduler import Scheduler


def scheduler_of(pool: Pool) -> Scheduler:
    if pool.HasField("nomad"):
        from truss_server.extras.pools.nomad import Nomad  # its HTTP client is slow to load

        return Nomad(pool.nomad)
    raise TrussError(Reason.INVALID, "A pool needs a scheduler that this hub knows.")
