from collections.abc import Iterable

from truss_api.v1 import watch_pb2
from truss_api.v1.terminal_pb2 import Terminal
from truss_server.core.store.table import Table, followed_as
from truss_server.core.store.transaction import Transaction
from truss_server.fleet import hooks

TERMINALS = Table[Terminal](
    "terminals",
    "terminal",
    Terminal.FromString,
    lambda terminal: {"host_id": terminal.host_id},
    followed_as(watch_pb2.TOPIC_TERMINALS),
)


async def record_terminals(tx: Transaction, host_id: str, reported: Iterable[Terminal]) -> None:
    others = {terminal.id for terminal in await TERMINALS.select(tx, "host_id != ?", host_id)}
    own = [terminal for terminal in reported if terminal.id not in others]
    for terminal in own:
        terminal.host_id = host_id
    running = {terminal.id for terminal in own if not terminal.HasField("exit_code")}
    for earlier in await TERMINALS.select(tx, "host_id = ?", host_id):
        if earlier.session_id and not earlier.HasField("exit_code") and earlier.id not in running:
            await hooks.terminal_ended(tx, earlier.session_id)
    await TERMINALS.mirror(tx, own, watch_pb2.TOPIC_TERMINALS, "host_id = ?", host_id)


async def forget_host(tx: Transaction, host_id: str, why: str) -> None:
    await TERMINALS.mirror(tx, [], watch_pb2.TOPIC_TERMINALS, "host_id = ?", host_id)
