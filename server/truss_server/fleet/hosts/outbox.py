"""Commands for nodes, kept until a node says that it has recorded them."""

from truss_api.credentials import new_id
from truss_api.v1.session_pb2 import Session
from truss_link.node_pb2 import Command
from truss_server.core.store.signals import CommandPosted
from truss_server.core.store.transaction import Reader, Transaction


async def post(tx: Transaction, session: Session, command: Command) -> None:
    command.session_id = session.id
    await post_to(tx, session.host_id, command)


async def post_to(tx: Transaction, host_id: str, command: Command) -> None:
    command.id = command.id or new_id()
    await tx.execute(
        """
        INSERT INTO outbox (id, host_id, session_id, kind, offered, data)
        SELECT ?1, ?2, ?3, ?4, online, ?5 FROM hosts WHERE id = ?2 AND NOT removed
        """,
        *(command.id, host_id, command.session_id, command.WhichOneof("kind"), command.SerializeToString()),
    )
    tx.signals.append(CommandPosted(host_id))


async def offer_all(tx: Transaction, host_id: str) -> None:
    """The host is online, so its commands can no longer be withdrawn."""
    await tx.execute("UPDATE outbox SET offered = 1 WHERE host_id = ?", host_id)


async def withdraw(tx: Transaction, command_id: str) -> bool:
    """Takes back a command if no node can have seen it."""
    return bool(await tx.execute("DELETE FROM outbox WHERE id = ? AND NOT offered", command_id))


async def discard_all(tx: Transaction, session_id: str) -> None:
    await tx.execute("DELETE FROM outbox WHERE session_id = ?", session_id)


async def holds(db: Reader, session_id: str, kind: str) -> bool:
    return bool(await db.value("SELECT 1 FROM outbox WHERE session_id = ? AND kind = ?", session_id, kind))


async def take_received(tx: Transaction, host_id: str, command_id: str) -> Command | None:
    data = await tx.value("SELECT data FROM outbox WHERE id = ? AND host_id = ?", command_id, host_id)
    await tx.execute("DELETE FROM outbox WHERE id = ? AND host_id = ?", command_id, host_id)
    return None if data is None else Command.FromString(data)


async def offered_after(db: Reader, host_id: str, seq: int) -> list[tuple[int, Command]]:
    rows = await db.rows(
        "SELECT seq, data FROM outbox WHERE host_id = ? AND seq > ? AND offered ORDER BY seq", host_id, seq
    )
    return [(row["seq"], Command.FromString(row["data"])) for row in rows]
