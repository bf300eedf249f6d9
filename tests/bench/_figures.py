"""What a bench reports, and the usual ways to measure it."""

import contextlib
import math
import time
from dataclasses import dataclass

import psutil

MB = 1_000_000


@dataclass(frozen=True)
class Figure:
    """Give `under` or `over` as its target. With neither it is there for comparison."""

    name: str
    value: float
    unit: str
    under: float | None = None
    over: float | None = None

    @property
    def target(self):
        bounds = (("over", self.over), ("under", self.under))
        return ", ".join(f"{word} {bound:,g} {self.unit}" for word, bound in bounds if bound is not None)

    @property
    def missed(self):
        return not ((self.under is None or self.value < self.under) and (self.over is None or self.value > self.over))


def percentile(values, percent):
    """By nearest rank, so it is always a value that was measured."""
    return sorted(values)[max(math.ceil(len(values) * percent / 100) - 1, 0)]


def milliseconds(action):
    """How long the call takes."""
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def resident_mb(*processes):
    """Of anything with a `pid`, without its children. A page that two of them share counts twice."""
    return sum(psutil.Process(process.pid).memory_info().rss for process in processes) / MB


@contextlib.contextmanager
def cpu_seconds(**processes):
    """Gives a dict that has, after the block, the processor time that each used in it. Load hardly changes this."""

    def read():
        return {name: sum(psutil.Process(process.pid).cpu_times()[:2]) for name, process in processes.items()}

    before, used = read(), {}
    yield used
    used.update({name: seconds - before[name] for name, seconds in read().items()})
