"""Readings of the machine as a whole. They block, briefly; `disks` may block for long."""

import contextlib
import os
import re
import time
from pathlib import Path

import psutil

from truss_agent.machine.text import valid_text
from truss_api.v1 import vitals_pb2 as pb

_PRESSURE = Path("/proc/pressure")
# Their traffic is loopback's, or is counted on another interface too.
_INNER = re.compile(r"lo\d*|(veth|docker|br-|virbr|tailscale|utun|wg|wt|zt).*")
_MOST_ROWS = 12


class Machine:
    """Rates are over the time since the last `read`."""

    def __init__(self) -> None:
        self.cores: list[float] = []
        self.interfaces: list[pb.Interface] = []
        self._time = 0.0
        self._counts: dict[object, float] = {}
        self.read()

    def read(self) -> pb.Sample:
        now, counts = time.monotonic(), dict[object, float]()
        seconds, self._time = max(now - self._time, 1e-3), now

        def grown(key: object, count: float) -> float:
            counts[key] = count
            return max(count - self._counts.get(key, 0), 0)

        self.cores = []
        for index, times in enumerate(psutil.cpu_times(percpu=True)):
            spent = times._asdict()
            total = sum(value for name, value in spent.items() if not name.startswith("guest"))
            passed, idle = grown(("all", index), total), grown(("idle", index), times.idle + spent.get("iowait", 0))
            self.cores.append(max(100 * (1 - idle / passed), 0) if passed else 0)
        interfaces = [
            pb.Interface(
                name=valid_text(name),
                receive_rate=grown(("in", name), each.bytes_recv) / seconds,
                send_rate=grown(("out", name), each.bytes_sent) / seconds,
            )
            for name, each in psutil.net_io_counters(pernic=True).items()
            if each.bytes_recv or each.bytes_sent
        ]
        outer = [each for each in interfaces if not _INNER.fullmatch(each.name)]
        self.interfaces = sorted(interfaces, key=lambda each: (each not in outer, each.name))[:_MOST_ROWS]
        memory, disk = psutil.virtual_memory(), psutil.disk_io_counters()
        sample = pb.Sample(
            cpu_percent=sum(self.cores) / len(self.cores),
            memory_used=memory.total - memory.available,
            memory_size=memory.total,
            receive_rate=sum(each.receive_rate for each in outer),
            send_rate=sum(each.send_rate for each in outer),
            read_rate=grown("read", disk.read_bytes if disk else 0) / seconds,
            write_rate=grown("write", disk.write_bytes if disk else 0) / seconds,
            pressure=_pressure(),
            load=os.getloadavg()[0],
        )
        sample.time.GetCurrentTime()
        self._counts = counts
        return sample


def disks() -> list[pb.Disk]:
    """A device once, however often it is mounted. A container's root is no device, and counts too."""
    mounts = {os.stat("/").st_dev: "/"}  # noqa: PTH116
    for each in psutil.disk_partitions():
        with contextlib.suppress(OSError):
            if "ro" not in each.opts.split(",") and (path := Path(each.mountpoint)).is_dir():
                mounts.setdefault(path.stat().st_dev, each.mountpoint)
    found = []
    for mount in list(mounts.values())[:_MOST_ROWS]:
        with contextlib.suppress(OSError):
            usage = psutil.disk_usage(mount)
            found.append(pb.Disk(mount=valid_text(mount), used=usage.used, size=usage.used + usage.free))
    return found


def _pressure() -> pb.Pressure | None:
    try:
        # Each begins "some avg10=0.00 ".
        said = {name: (_PRESSURE / name).read_text().split()[1] for name in ("cpu", "memory", "io")}
    except OSError:
        return None
    return pb.Pressure(**{name: float(text.removeprefix("avg10=")) for name, text in said.items()})
