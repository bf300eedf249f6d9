"""`/metrics`, for Prometheus. It takes an operator's or a viewer's token."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import psutil
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from truss_api import __version__
from truss_api.enums import word
from truss_api.errors import Reason, TrussError
from truss_api.v1.approval_pb2 import APPROVAL_STATE_OPEN
from truss_api.v1.host_pb2 import Host
from truss_api.v1.task_pb2 import Column
from truss_server.core.auth.gate import admit
from truss_server.core.auth.keyring import Keyring
from truss_server.core.problems import Problems
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader
from truss_server.extras import cards
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import HOSTS

# Whoever may call this may read the figures.
_LIKE = "/truss_api.v1.HostService/ListHostLoads"
# For each: the field of a Sample, what to multiply it by, and what it is.
_OF_SAMPLES = {
    "cpu_ratio": ("cpu_percent", 0.01, "Share of all processors in use."),
    "memory_used_bytes": ("memory_used", 1, "Memory that could not be given to a new program."),
    "memory_size_bytes": ("memory_size", 1, "All memory."),
    "receive_bytes_per_second": ("receive_rate", 1, "Network traffic in."),
    "send_bytes_per_second": ("send_rate", 1, "Network traffic out."),
    "load": ("load", 1, "Load average over a minute."),
}


class _Families(list[Metric]):
    def collect(self) -> Iterable[Metric]:
        return self

    def gauge(self, name: str, meaning: str, values: float | Mapping[str, float], label: str = "") -> None:
        family = GaugeMetricFamily(f"truss_{name}", meaning, labels=[label] if label else [])
        for key, value in values.items() if isinstance(values, Mapping) else [("", values)]:
            family.add_metric([key] if label else [], value)
        self.append(family)


@dataclass
class Metrics:
    database: Database
    keyring: Keyring
    links: Links
    problems: Problems

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (await self._answer(Headers(scope=scope)))(scope, receive, send)

    async def _answer(self, headers: Headers) -> Response:
        try:
            admit(self.keyring, _LIKE, headers.items())
        except TrussError as error:
            status = 401 if error.reason is Reason.BAD_TOKEN else 403
            return PlainTextResponse("Send a viewer's token as a bearer.", status, {"www-authenticate": "Bearer"})
        families = _Families()
        async with self.database.read() as db:
            hosts = await HOSTS.select(db, "NOT removed")
            await self._of_the_hub(families, db)
            live = dict(map(tuple, await db.rows("SELECT host_id, count(*) FROM sessions WHERE live GROUP BY 1")))
        families.gauge("live_sessions", "Sessions at work.", {h.name: live.get(h.id, 0) for h in hosts}, "host")
        self._of_hosts(families, hosts)
        return Response(
            generate_latest(families), media_type=CONTENT_TYPE_LATEST, headers={"cache-control": "no-store"}
        )

    async def _of_the_hub(self, families: _Families, db: Reader) -> None:
        process = psutil.Process()
        board = await cards.the_board(db)
        families.gauge("info", "The hub's version.", {__version__: 1}, "version")
        families.gauge("hub_memory_bytes", "The hub's resident memory.", process.memory_info().rss)
        families.append(CounterMetricFamily("truss_hub_cpu_seconds", "Processor time.", sum(process.cpu_times()[:2])))
        families.append(CounterMetricFamily("truss_changes", "Changes committed.", db.revision))
        families.gauge("problems", "Things that need a person.", len(self.problems.current()))
        waiting = await db.value("SELECT count(*) FROM approvals WHERE state = ?", APPROVAL_STATE_OPEN)
        families.gauge("open_approvals", "Waiting for a person.", waiting)
        families.gauge("outbox_commands", "Not yet taken by a node.", await db.value("SELECT count(*) FROM outbox"))
        families.gauge("cost_usd", "Reported cost of all calls.", await db.value("SELECT total(usd) FROM spending"))
        families.gauge(
            "cards", "Cards on the board.", {word(Column, c.column): c.count for c in board.counts}, "column"
        )

    def _of_hosts(self, families: _Families, hosts: list[Host]) -> None:
        families.gauge("host_online", "1 while its node is linked.", {h.name: h.online for h in hosts}, "host")
        links = {host.name: self.links.get(host.id) for host in hosts}
        latest = {name: link.samples[-1] for name, link in links.items() if link and link.samples}
        for name, (field, factor, meaning) in _OF_SAMPLES.items():
            values = {host: getattr(sample, field) * factor for host, sample in latest.items()}
            families.gauge(f"host_{name}", meaning, values, "host")
