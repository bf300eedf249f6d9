from collections.abc import Sequence

from truss_api.errors import Reason, TrussError
from truss_api.v1 import token_pb2, watch_pb2
from truss_api.v1.harness_pb2 import Harness, HarnessDefinition
from truss_api.v1.host_pb2 import Host
from truss_server.core.store.table import Table, followed_as
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.hosts.rows import HOSTS

HARNESSES = Table[Harness](
    "harnesses",
    "harness",
    Harness.FromString,
    lambda harness: {"host_id": harness.host_id, "name": harness.name},
    followed_as(watch_pb2.TOPIC_HARNESSES),
)


async def definitions(db: Reader) -> list[HarnessDefinition]:
    rows = await db.rows("SELECT data FROM harness_definitions ORDER BY name")
    return [HarnessDefinition.FromString(row[0]) for row in rows]


async def record_report(tx: Transaction, host_id: str, reported: Sequence[Harness]) -> None:
    for harness in reported:
        harness.id, harness.host_id = f"{host_id}/{harness.name}", host_id
    await HARNESSES.mirror(tx, reported, watch_pb2.TOPIC_HARNESSES, "host_id = ?", host_id)
    host = await HOSTS.find(tx, host_id)
    usable = sorted(harness.name for harness in reported if harness.available)
    if host.harnesses != usable:
        host.harnesses[:] = usable
        await HOSTS.save(tx, host)


async def find_harness(db: Reader, host: Host, name: str) -> Harness:
    known = await HARNESSES.select(db, "host_id = ?", host.id)
    if harness := next((harness for harness in known if harness.name == name), None):
        return harness
    installed = ", ".join(sorted(harness.name for harness in known if harness.available)) or "none"
    raise TrussError(
        Reason.UNKNOWN_HARNESS,
        f"There is no harness {name[:80]!r} on {host.name} (installed: {installed}). See `trussctl harness list`.",
    )


def require_available(host: Host, harness: Harness) -> None:
    if not harness.available:
        advice = f"\nInstall it with: {harness.install_command}" if harness.install_command else ""
        raise TrussError(
            Reason.HARNESS_UNAVAILABLE, f"{harness.name} cannot run on {host.name}: {harness.problem}{advice}"
        )


def as_seen_by(caller: token_pb2.Token, harness: Harness) -> Harness:
    """A definition may hold a secret that does not look like one, so only an operator sees one."""
    if caller.role == token_pb2.ROLE_OPERATOR:
        return harness
    seen = Harness()
    seen.CopyFrom(harness)
    seen.ClearField("definition")
    return seen


async def forget_host(tx: Transaction, host_id: str, why: str) -> None:
    await HARNESSES.mirror(tx, [], watch_pb2.TOPIC_HARNESSES, "host_id = ?", host_id)
