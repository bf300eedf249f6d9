"""Refusing a node that speaks another version of the link, and saying how to upgrade it."""

from truss_api.errors import Reason, TrussError
from truss_api.v1.host_pb2 import Host, Upgrade
from truss_link import LINK_PROTOCOL
from truss_link.node_pb2 import Hello
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts.joining import install_line, mismatch
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.fleet.network.routes import Endpoints


async def check_hello(database: Database, endpoints: Endpoints, host: Host, hello: Hello) -> None:
    """Fails with VERSION_MISMATCH, and keeps the same advice on the host's row for clients to show."""
    if hello.protocol == LINK_PROTOCOL:
        return
    if host.local:
        step, command = "To restart it, run:", "trussctl down && trussctl up"
    else:
        step, command = "To upgrade it, run on that host:", install_line(endpoints, endpoints.route_to(""))
    upgrade = Upgrade(advice=f"{mismatch(hello.protocol, hello.version)} {step}", command=command)

    async def record(tx: Transaction) -> None:
        latest = await HOSTS.find(tx, host.id)
        # A refused node dials again every few seconds, and may be a stray beside one that is linked.
        if not latest.online and latest.upgrade != upgrade:
            latest.upgrade.CopyFrom(upgrade)
            await HOSTS.save(tx, latest)

    await database.write(record)
    raise TrussError(Reason.VERSION_MISMATCH, f"{upgrade.advice} {upgrade.command}")
