"""Looks at the forges at their pace, for every worktree that the hub has named."""

import contextlib
import logging
import time
from collections import defaultdict
from dataclasses import dataclass

from truss_agent.features.forges.repository import ForgeRepository, Glimpse, RateLimited
from truss_agent.features.pulls.jobs import is_running
from truss_agent.features.pulls.pace import Load
from truss_agent.features.pulls.pulls import Pulls
from truss_agent.features.pulls.tracked import NEVER, Tracked
from truss_agent.machine.concurrency import Background, any_set
from truss_api.errors import Reason, TrussError
from truss_api.v1.pull_pb2 import PULL_STATE_MERGED

log = logging.getLogger(__name__)

# A branch on a remote that is on no forge is looked at again after this many rounds, in case the forge was named since.
_ROUNDS_WITHOUT_FORGE = 5


@dataclass
class _Round:
    """The polling of one repository. Its times are by `time.monotonic`."""

    list_time: float = NEVER
    rest_until: float = NEVER
    at_work: bool = False


class Poller:
    def __init__(self, pulls: Pulls) -> None:
        self._pulls = pulls
        self._reader = pulls.reader
        self._pace = pulls.reader.pace
        self._tracked = pulls.tracked
        self._rounds: dict[tuple[str, str], _Round] = defaultdict(_Round)
        self._placing_time = NEVER
        self._background = Background()

    async def run(self) -> None:
        try:
            while True:
                self._pulls.stirred.clear()
                await self._find_places()
                self._start_what_is_due()
                await any_set(self._pulls.stirred, timeout=self._pace.quick / 2 if self._tracked else None)
        finally:
            await self._background.cancel()

    async def _find_places(self) -> None:
        """No forge is asked about a branch until a remote has it."""
        now, between = time.monotonic(), self._pace.after_failure
        if now - self._placing_time < between:
            return
        self._placing_time = now
        by_root = defaultdict(list)
        for tracked in self._tracked.values():
            if not (tracked.is_open or tracked.place) and now - tracked.place_time > between * _ROUNDS_WITHOUT_FORGE:
                by_root[tracked.followed.root].append(tracked)
        for group in by_root.values():
            with contextlib.suppress(TrussError, OSError):
                branches = {each.followed.branch for each in group}
                published = await self._reader.branches.on_a_remote(group[0].git, branches)
                for tracked in group:
                    if tracked.followed.branch in published or tracked.followed.HasField("push"):
                        tracked.place = await self._pulls.place_of(tracked)
                        tracked.place_time = now

    def _start_what_is_due(self) -> None:
        groups = defaultdict(list)
        for tracked in self._tracked.values():
            if tracked.repository and tracked.pull.state != PULL_STATE_MERGED:
                groups[tracked.repository].append(tracked)
        now = time.monotonic()
        for key, group in groups.items():
            state = self._rounds[key]
            load = self._load([each for (url, _), each in groups.items() if url == key[0]], now)
            list_is_due = now - state.list_time >= self._pace.between_lists(load)
            due = [each for each in group if self._is_due(each, load, now)]
            if (list_is_due or due) and not state.at_work and now >= state.rest_until:
                state.at_work = True
                self._background.start(self._poll(key, group if list_is_due else [], due))

    def _load(self, groups: list[list[Tracked]], now: float) -> Load:
        open_ones = [tracked for group in groups for tracked in group if tracked.is_open]
        lively = [
            each for each in open_ones if self._pace.is_lively(now - each.change_time, running=is_running(each.pull))
        ]
        return Load(len(groups), sum(each.cost for each in open_ones), sum(each.cost for each in lively))

    def _is_due(self, tracked: Tracked, load: Load, now: float) -> bool:
        wait = self._pace.between_reads(load, now - tracked.change_time, running=is_running(tracked.pull))
        return tracked.is_open and now - tracked.read_time >= wait

    async def _poll(self, key: tuple[str, str], listed: list[Tracked], due: list[Tracked]) -> None:
        state, began = self._rounds[key], time.monotonic()
        try:
            repository = await self._pulls.repository_at((listed or due)[0].git, *key)
            if listed:
                state.list_time = began
                glimpses = await repository.recent_pulls()
                for tracked in listed:
                    await self._heed_list(tracked, repository, glimpses)
            for tracked in due:
                if tracked.read_time < began:
                    threads = tracked.threads is None or not is_running(tracked.pull)
                    await self._read(tracked, repository, tracked.pull.number, threads=threads)
        except TrussError as error:
            self._failed(key, error)
        except Exception as error:
            log.exception("A forge could not be read.")
            self._failed(key, TrussError(Reason.INTERNAL, f"The node failed: {error!r}. Its log has more."))
        finally:
            state.at_work = False

    async def _heed_list(self, tracked: Tracked, repository: ForgeRepository, glimpses: list[Glimpse]) -> None:
        own = next((each for each in glimpses if each.number == tracked.pull.number), None)
        if not tracked.is_open and tracked.place:
            own = next((each for each in glimpses if each.open and tracked.place.has_head(each.head)), own)
            if not (own or tracked.searched) and (number := await repository.find_pull(tracked.place.head)):
                await self._read(tracked, repository, number)
            tracked.searched = True
        if own and own.stamp != tracked.stamp:
            await self._read(tracked, repository, own.number)
            tracked.stamp = own.stamp
        elif tracked.pull.problem:
            await self._read(tracked, repository, tracked.pull.number)

    async def _read(self, tracked: Tracked, repository: ForgeRepository, number: int, *, threads: bool = True) -> None:
        """One that cannot be read holds up no other."""
        if self._tracked.get(tracked.followed.worktree_id) is not tracked:
            return
        try:
            adopting = number != tracked.pull.number
            await self._reader.read(tracked, repository, number, threads=threads, adopting=adopting)
        except TrussError as error:
            if error.reason not in (Reason.NOT_FOUND, Reason.FORGE_REFUSED):
                raise
            tracked.read_time = time.monotonic()
            self._reader.tell_problem(tracked, error)

    def _failed(self, key: tuple[str, str], error: TrussError) -> None:
        """A rate limit is the login's, so it stops every repository on that forge."""
        limited = isinstance(error, RateLimited)
        seconds = max(error.seconds if isinstance(error, RateLimited) else 0, self._pace.after_failure)
        stopped = [each for each in self._rounds if each == key or (limited and each[0] == key[0])]
        for each in stopped:
            self._rounds[each].rest_until = time.monotonic() + seconds
            self._rounds[each].list_time = NEVER
        for tracked in self._tracked.values():
            if tracked.is_open and tracked.repository in stopped:
                self._reader.tell_problem(tracked, error)
