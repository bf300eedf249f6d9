"""VitalsService, and the sampling behind it."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable

import psutil

from truss_agent.features.vitals.machine import Machine, disks
from truss_agent.features.vitals.processes import Processes
from truss_agent.machine.concurrency import any_set
from truss_agent.machine.processes.tree import ProcessTree, ProcessTrees
from truss_api.v1 import vitals_pb2 as pb

SLOW_SECONDS = 15
FAST_SECONDS = 2
# How long after a call somebody is taken to be looking.
ATTENTION_SECONDS = 10
RECENT_SECONDS = 300
LONGEST_SECONDS = 6 * 3600
_MOST_POINTS = 240
_FIRST_LOOK_SECONDS = 0.2

log = logging.getLogger(__name__)


class VitalsService:
    def __init__(self, trees: ProcessTrees, report: Callable[[pb.Sample], None]) -> None:
        self._trees = trees
        self._report = report
        self._machine = Machine()
        self._processes = Processes()
        # Every sample, and one for each slow interval. Serialized, they take a tenth of the room.
        self._recent: deque[bytes] = deque(maxlen=RECENT_SECONDS // FAST_SECONDS)
        self._long: deque[bytes] = deque(maxlen=LONGEST_SECONDS // SLOW_SECONDS)
        self._long_due = 0.0
        self._watched_until = 0.0
        self._looked_at = asyncio.Event()
        self._detail: asyncio.Future[pb.GetVitalsResponse] = asyncio.Future()

    async def run(self) -> None:
        await asyncio.sleep(FAST_SECONDS)  # for the first rates to be over
        while True:
            watched = time.monotonic() < self._watched_until
            self._looked_at.clear()
            if not watched and self._detail.done():
                self._detail = asyncio.Future()
            try:
                await self._sample(watched)
            except Exception:
                log.exception("Could not read the machine's vitals.")
            await (asyncio.sleep(FAST_SECONDS) if watched else any_set(self._looked_at, timeout=SLOW_SECONDS))

    async def GetVitals(self, request: pb.GetVitalsRequest) -> pb.GetVitalsResponse:
        self._watched_until = time.monotonic() + ATTENTION_SECONDS
        self._looked_at.set()
        response = pb.GetVitalsResponse()
        response.CopyFrom(await asyncio.shield(self._detail))
        span = request.span_seconds or RECENT_SECONDS
        latest = pb.Sample.FromString(self._recent[-1])
        ring = map(pb.Sample.FromString, self._recent if span <= RECENT_SECONDS else self._long)
        earlier = [each for each in ring if each != latest and each.time.seconds >= latest.time.seconds - span]
        response.history.extend([*earlier[:: len(earlier) // _MOST_POINTS + 1], latest])
        return response

    async def _sample(self, watched: bool) -> None:
        if watched and not self._detail.done():  # so that the first figures are of now, not of each process's life
            await asyncio.to_thread(self._processes.read, ())
            await asyncio.sleep(_FIRST_LOOK_SECONDS)
        sample = self._machine.read()
        self._recent.append(sample.SerializeToString())
        if time.monotonic() >= self._long_due:
            self._long_due = time.monotonic() + SLOW_SECONDS - FAST_SECONDS / 2
            self._long.append(self._recent[-1])
            self._report(sample)
        if watched:
            detail = await asyncio.to_thread(self._look_closely, self._trees.of_sessions())
            if self._detail.done():
                self._detail = asyncio.Future()
            self._detail.set_result(detail)

    def _look_closely(self, trees: list[ProcessTree]) -> pb.GetVitalsResponse:
        (top, sessions), swap = self._processes.read(trees), psutil.swap_memory()
        detail = pb.GetVitalsResponse(top=top, sessions=sessions, disks=disks(), swap_used=swap.used)
        detail.swap_size, detail.core_percents[:] = swap.total, self._machine.cores
        detail.interfaces.extend(self._machine.interfaces)
        detail.boot_time.FromSeconds(int(psutil.boot_time()))
        return detail
