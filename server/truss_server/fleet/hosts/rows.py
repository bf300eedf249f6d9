import json

from truss_api.errors import Reason, TrussError
from truss_api.v1 import watch_pb2
from truss_api.v1.host_pb2 import HOST_STATE_REMOVED, Host
from truss_link.node_pb2 import Hello
from truss_server.core.store.table import Table, followed_as
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet import hooks

HOSTS = Table[Host](
    "hosts",
    "host",
    Host.FromString,
    lambda host: {
        "name": host.name,
        "local": host.local,
        "online": host.online,
        "removed": host.state == HOST_STATE_REMOVED,
        "labels": json.dumps(list(host.labels)),
    },
    followed_as(watch_pb2.TOPIC_HOSTS),
)


async def find_host(db: Reader, given: str) -> Host:
    """By name, id or prefix of an id. Empty, or "local" where no host has that name, is the hub's own machine."""
    named = await HOSTS.select(db, "name = ? AND NOT removed", given) if given else []
    if named or given in ("", "local"):
        return (named or await HOSTS.select(db, "local"))[0]
    try:
        return await HOSTS.find(db, given)
    except TrussError as error:
        if error.reason is not Reason.NOT_FOUND:
            raise
        raise TrussError(Reason.NOT_FOUND, f"{error.message} See `trussctl host list`.") from None


async def mark_online(tx: Transaction, host_id: str, hello: Hello) -> None:
    host = await HOSTS.find(tx, host_id)
    host.online, host.node_pid = True, hello.pid
    host.version, host.platform, host.home_folder = hello.version, hello.platform, hello.home_folder
    host.cpu_count, host.memory_size = hello.cpu_count, hello.memory_size
    host.seen_time.FromDatetime(tx.now)
    host.ClearField("upgrade")
    if hello.HasField("sandbox"):
        host.sandbox.CopyFrom(hello.sandbox)
    mended = host.unconfined and bool(host.sandbox.levels)
    if mended:
        host.unconfined = False
    await HOSTS.save(tx, host)
    if mended:
        await hooks.host_level_changed(tx, host.id)


async def mark_offline(tx: Transaction, host: Host) -> None:
    host.online, host.node_pid = False, 0
    await HOSTS.save(tx, host)
