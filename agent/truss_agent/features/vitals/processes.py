"""The busiest processes, and each session's own. Reading them blocks, and costs, so it is done only for a viewer."""

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import psutil

from truss_agent.machine.processes.tree import MARKER, ProcessTree, is_wrapper
from truss_agent.machine.text import valid_text
from truss_api.v1 import vitals_pb2 as pb

_TOP = 10
_MOST_IN_TREE = 100
_COMMAND_CHARACTERS = 300


@dataclass
class _Reading:
    process: psutil.Process
    parent: int
    session: int
    marker: str
    cpu_seconds: float
    cpu_percent: float
    memory: int


class Processes:
    def __init__(self) -> None:
        self._last: dict[psutil.Process, _Reading] = {}
        self._time = 0.0

    def read(self, trees: Sequence[ProcessTree]) -> tuple[list[pb.Process], list[pb.SessionTree]]:
        now = time.time()
        readings = {}
        for pid in psutil.pids():
            with contextlib.suppress(psutil.Error, OSError):
                readings[pid] = self._read_one(psutil.Process(pid), now)
        self._last, self._time = {each.process: each for each in readings.values()}, now
        busiest = sorted(readings.values(), key=lambda each: (-each.cpu_percent, -each.memory))
        largest = {each.process for each in sorted(busiest, key=lambda each: -each.memory)[:_TOP]}
        top = [_row(each) for index, each in enumerate(busiest) if index < _TOP or each.process in largest]
        children = defaultdict(list)
        for each in readings.values():
            children[each.parent].append(each)
        return top, [found for tree in trees if (found := _tree(tree, readings, children)).process_count]

    def _read_one(self, process: psutil.Process, now: float) -> _Reading:
        with process.oneshot():
            parent, seconds, memory = process.ppid(), sum(process.cpu_times()[:2]), process.memory_info().rss
        last, marker = self._last.get(process), ""
        if last and now - last.process.create_time() > 5:  # by then it has started its own program
            marker = last.marker
        else:
            with contextlib.suppress(psutil.Error, OSError):
                marker = process.environ().get(MARKER, "")
        spent, since = (seconds - last.cpu_seconds, self._time) if last else (seconds, process.create_time())
        percent = 100 * spent / max(now - since, 0.1)
        return _Reading(process, parent, os.getsid(process.pid), marker, seconds, percent, memory)


def _tree(tree: ProcessTree, readings: dict[int, _Reading], children: dict[int, list[_Reading]]) -> pb.SessionTree:
    """Its members are those that ending it would end."""
    seeds = {pid for pid, each in readings.items() if tree.claims(each.marker, each.session)}
    seen: set[int] = set()

    def walk(root: _Reading) -> Iterator[tuple[_Reading, int]]:
        waiting = [(root, 0)]
        while waiting:
            each, depth = waiting.pop()
            if each.process.pid not in seen:
                seen.add(each.process.pid)
                if not is_wrapper(each.process):
                    yield each, depth
                    depth += 1
                waiting += [(child, depth) for child in reversed(children.get(each.process.pid, ()))]

    oldest_first = sorted(seeds, key=lambda pid: (readings[pid].process.create_time(), readings[pid].parent in seeds))
    members = [member for pid in oldest_first for member in walk(readings[pid])]
    return pb.SessionTree(
        session_id=tree.session_id,
        cpu_percent=sum(each.cpu_percent for each, _ in members),
        memory=sum(each.memory for each, _ in members),
        process_count=len(members),
        processes=[_row(each, depth) for each, depth in members[:_MOST_IN_TREE]],
    )


def _row(reading: _Reading, depth: int = 0) -> pb.Process:
    row = pb.Process(pid=reading.process.pid, cpu_percent=reading.cpu_percent, memory=reading.memory, depth=depth)
    with contextlib.suppress(psutil.Error, OSError):
        row.name = valid_text(reading.process.name())
        row.command = valid_text(" ".join(reading.process.cmdline()).strip()[:_COMMAND_CHARACTERS])
    return row
