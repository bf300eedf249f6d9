"""The hosts' loads, and one of them in detail."""

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from truss_api.errors import TrussError
from truss_api.v1 import watch_pb2
from truss_api.v1.host_pb2 import Host, ListHostLoadsRequest
from truss_api.v1.vitals_pb2 import GetVitalsRequest
from truss_clients.gauges import gauge, host_detail, sparkline
from truss_clients.host_words import host_state, upgrade_advice
from truss_clients.literal import literal_line
from truss_clients.sandbox_words import host_support
from truss_clients.tui.drawing import FAINT, label, row
from truss_clients.tui.parts import RowList
from truss_clients.tui.view import View

_REFRESH_SECONDS = 2


class Hosts(View):
    TOPICS = (watch_pb2.TOPIC_HOSTS,)

    def __init__(self) -> None:
        super().__init__(id="hosts")
        self.hosts, self._detail = RowList[Host](), Static()

    def compose(self) -> ComposeResult:
        yield self.hosts
        yield VerticalScroll(self._detail, classes="detail")

    def on_mount(self) -> None:
        self.set_interval(_REFRESH_SECONDS, lambda: self.hear({watch_pb2.TOPIC_HOSTS}))

    def on_option_list_option_highlighted(self) -> None:
        self.hear({watch_pb2.TOPIC_HOSTS})

    async def load(self) -> None:
        client, hosts = self.client, self.store.present_hosts
        loads = await client.rows(client.hosts.ListHostLoads, ListHostLoadsRequest(), lambda page: page.loads)
        samples = {load.host_id: load.samples for load in loads}
        widest = max((len(host.name) for host in hosts), default=0)
        widest_state = max((len(host_state(host)) for host in hosts), default=0)
        rows = []
        for host in hosts:
            state = host_state(host).ljust(widest_state)
            line = row(host.name.ljust(widest), (state, "green" if host.online else "red"))
            if history := samples.get(host.id):
                now, cpu = history[-1], sparkline([each.cpu_percent for each in history])
                memory = gauge(now.memory_used, now.memory_size, 8)
                line = row(line, ("cpu", FAINT), cpu, f"{now.cpu_percent:3.0f}%", ("memory", FAINT), memory)
            rows.append((host.id, row(line, (" ".join(host.labels), FAINT)), host))
        self.hosts.show(rows)
        chosen = self.hosts.current
        if chosen and chosen.HasField("upgrade"):
            self._detail.update(Text(upgrade_advice(chosen)))
        elif chosen:
            try:
                vitals = await client.call(client.vitals.GetVitals, GetVitalsRequest(host_id=chosen.id))
            except TrussError as error:
                self._detail.update(label(error.message, FAINT))
                return
            sandbox = Text(literal_line(f"Sandbox: {host_support(chosen)}"), FAINT if chosen.sandbox.levels else "red")
            titles = {session.id: session.title for session in self.store.sessions.values()}
            self._detail.update(Group(sandbox, *host_detail(vitals, titles)))
