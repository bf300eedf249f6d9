"""What becomes of a host's work when it may not come back."""

from truss_api.v1 import host_pb2, turn_pb2, watch_pb2
from truss_api.v1.host_pb2 import Host
from truss_link import node_pb2
from truss_server.board import happenings
from truss_server.chat.sessions import lifecycle
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.chat.turns import rules as turns
from truss_server.chat.turns.rows import in_states
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.harnesses.rows import HARNESSES
from truss_server.fleet.hosts import joining
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.fleet.terminals.rows import record_terminals


async def revoke(tx: Transaction, host: Host, why: str) -> None:
    """`why` is a sentence for its turns and cards. Should it join again, its node is told to end their processes."""
    await joining.void(tx, host)
    host.state, host.online, host.node_pid = host_pb2.HOST_STATE_REVOKED, False, 0
    await HOSTS.save(tx, host)
    await happenings.host_lost(tx, host.id, why)
    await record_terminals(tx, host.id, [])
    for session in await SESSIONS.select(tx, "host_id = ? AND live", host.id):
        await lifecycle.close(tx, session.id)
        await lifecycle.harness_stopped(tx, session.id, tx.now)
        for turn in await in_states(tx, session.id, turn_pb2.TURN_STATE_SENT, turn_pb2.TURN_STATE_RUNNING):
            await tx.execute("DELETE FROM outbox WHERE id = ?", turn.id)
            end = node_pb2.TurnEnded(turn_id=turn.id, state=turn_pb2.TURN_STATE_INTERRUPTED, error=why)
            await turns.ended(tx, session.id, end, tx.now)


async def remove(tx: Transaction, host: Host, why: str) -> None:
    await revoke(tx, host, why)
    host.state = host_pb2.HOST_STATE_REMOVED
    await HOSTS.save(tx, host)
    await happenings.host_removed(tx, host.id, why)
    await HARNESSES.mirror(tx, [], watch_pb2.TOPIC_HARNESSES, "host_id = ?", host.id)
    await tx.execute("DELETE FROM outbox WHERE host_id = ?", host.id)
