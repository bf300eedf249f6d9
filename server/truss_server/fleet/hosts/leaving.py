"""What becomes of a host's work when it may not come back."""

from truss_api.v1 import host_pb2
from truss_api.v1.host_pb2 import Host
from truss_server.core.store.transaction import Transaction
from truss_server.fleet import hooks
from truss_server.fleet.hosts import joining
from truss_server.fleet.hosts.rows import HOSTS


async def revoke(tx: Transaction, host: Host, why: str) -> None:
    """`why` is a sentence for its turns and cards. Should it join again, its node is told to end their processes."""
    await joining.void(tx, host)
    host.state, host.online, host.node_pid = host_pb2.HOST_STATE_REVOKED, False, 0
    host.ClearField("upgrade")
    await HOSTS.save(tx, host)
    await hooks.host_revoked(tx, host.id, why)


async def remove(tx: Transaction, host: Host, why: str) -> None:
    await revoke(tx, host, why)
    host.state = host_pb2.HOST_STATE_REMOVED
    await HOSTS.save(tx, host)
    await hooks.host_removed(tx, host.id, why)
    await tx.execute("DELETE FROM outbox WHERE host_id = ?", host.id)
