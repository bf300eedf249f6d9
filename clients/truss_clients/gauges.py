"""Hosts' vitals as Rich draws them, for `trussctl top` and the terminal UI."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from truss_api.limits import describe_size
from truss_api.v1 import host_pb2
from truss_api.v1.host_pb2 import Host, ListHostLoadsResponse
from truss_api.v1.vitals_pb2 import GetVitalsResponse, Process
from truss_clients.host_words import host_state
from truss_clients.literal import literal_line

_LEVELS = "▁▂▃▄▅▆▇█"
_WIDTH = 20


def sparkline(values: Sequence[float], top: float = 100, width: int = _WIDTH) -> Text:
    steps = (min(int(len(_LEVELS) * value / (top or 1)), len(_LEVELS) - 1) for value in values[-width:])
    return Text("".join(_LEVELS[step] for step in steps).ljust(width), "cyan")


def gauge(used: float, size: float, width: int = _WIDTH) -> Text:
    share = min(used / size, 1) if size else 0
    filled = round(share * width)
    tone = "red" if share > 0.9 else "yellow" if share > 0.75 else "green"
    return Text.assemble(("█" * filled, tone), ("░" * (width - filled), "dim"), f" {share:4.0%}")


def rate(value: float) -> str:
    return f"{describe_size(int(value)).replace('bytes', 'B')}/s"


def host_table(hosts: Iterable[Host], loads: Iterable[ListHostLoadsResponse.Load]) -> Table:
    samples = {load.host_id: load.samples for load in loads}
    table = _table("HOST", "STATE", "CPU", ">", "MEMORY", ">IN", ">OUT")
    for host in (each for each in hosts if each.state != host_pb2.HOST_STATE_REMOVED):
        cells: list[RenderableType] = [Text(host.name), Text(host_state(host), "green" if host.online else "dim")]
        if history := samples.get(host.id):
            now = history[-1]
            cells += [sparkline([each.cpu_percent for each in history], width=14), f"{now.cpu_percent:.0f}%"]
            cells += [gauge(now.memory_used, now.memory_size, 8), rate(now.receive_rate), rate(now.send_rate)]
        table.add_row(*cells)
    return table


def host_detail(vitals: GetVitalsResponse, titles: Mapping[str, str]) -> Iterator[RenderableType]:
    """`titles` are those of its sessions, by id."""
    history, now = vitals.history, vitals.history[-1]
    machine = Table.grid(*(Column(no_wrap=True) for _ in range(3)), padding=(0, 2))
    machine.add_row("CPU", gauge(now.cpu_percent, 100), sparkline([each.cpu_percent for each in history], width=36))
    machine.add_row("Cores", sparkline(vitals.core_percents, width=len(vitals.core_percents)), f"load {now.load:.2f}")
    sizes = [("Memory", now.memory_used, now.memory_size), ("Swap", vitals.swap_used, vitals.swap_size)]
    for name, used, size in (*sizes, *((disk.mount, disk.used, disk.size) for disk in vitals.disks)):
        if size:
            machine.add_row(
                Text(literal_line(name)), gauge(used, size), f"{describe_size(used)} of {describe_size(size)}"
            )
    traffic = [each.receive_rate + each.send_rate for each in history]
    machine.add_row(
        "Network", sparkline(traffic, max(traffic)), f"{rate(now.receive_rate)} in, {rate(now.send_rate)} out"
    )
    if now.HasField("pressure"):
        waits = now.pressure
        machine.add_row("Pressure", f"cpu {waits.cpu:.0f}%", f"memory {waits.memory:.0f}%, io {waits.io:.0f}%")
    yield machine
    processes = _table(">PID", ">CPU", ">MEMORY", "")
    processes.expand, processes.columns[-1].ratio = True, 1
    for tree in vitals.sessions:
        title = Text(f"{tree.session_id[:8]} {literal_line(titles.get(tree.session_id, ''))}")
        processes.add_row("session", f"{tree.cpu_percent:.0f}%", describe_size(tree.memory), title, style="bold")
        for process in tree.processes:
            processes.add_row(*_process(process))
    processes.add_row("busiest", style="bold")
    for process in vitals.top:
        processes.add_row(*_process(process))
    yield ""
    yield processes


def _process(process: Process) -> tuple[RenderableType, ...]:
    command = Text("  " * process.depth + literal_line(process.command or process.name))
    return str(process.pid), f"{process.cpu_percent:.0f}%", describe_size(process.memory), command


def _table(*headings: str) -> Table:
    """A heading that starts with `>` is set to the right."""
    columns = (Column(each.lstrip(">"), justify="right" if ">" in each else "left", no_wrap=True) for each in headings)
    return Table(*columns, box=None, header_style="dim", pad_edge=False)
