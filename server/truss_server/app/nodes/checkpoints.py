"""Only the hub knows which repositories a node has worked in."""

from contextlib import suppress

from truss_api.errors import TrussError
from truss_api.v1.checkpoint_pb2 import GatherCheckpointsRequest, GatherCheckpointsResponse
from truss_api.v1.host_pb2 import Host
from truss_server.core.store.database import Database
from truss_server.fleet.hosts.links import Links


async def gather_checkpoints(database: Database, links: Links, host: Host) -> None:
    """Has the node take what Truss 0.1.0 left in them to its own store."""
    async with database.read() as db:
        roots = [path for (path,) in await db.rows("SELECT path FROM checkouts WHERE host_id = ?", host.id)]
    if roots:
        with suppress(TrussError):  # its next link tries again
            await links.ask(host, GatherCheckpointsRequest(host_id=host.id, roots=roots), GatherCheckpointsResponse)
