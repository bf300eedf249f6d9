"""Tells the hub how each worktree stands."""

import asyncio
import contextlib

from truss_agent.features.worktrees.drafts import read_draft
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.spool.spool import Spool
from truss_api.errors import TrussError
from truss_api.v1.work_pb2 import WorkStatus
from truss_link.job_pb2 import JobReport, Standing
from truss_link.node_pb2 import Event

_MOST_CONFLICTS = 100


class Standings:
    def __init__(self, worktrees: Worktrees, spool: Spool) -> None:
        self._worktrees = worktrees
        self._spool = spool
        self._said: dict[str, Standing] = {}
        self._looking = asyncio.Lock()

    async def run(self) -> None:
        while True:
            for worktree_id in self._worktrees.worktree_ids():
                await self.look(worktree_id)
            await asyncio.sleep(2)

    async def look(self, worktree_id: str, *, anew: bool = False) -> None:
        """Reports it if it has changed, or `anew` in any case. One that cannot be read just now is left as it was."""
        async with self._looking:
            with contextlib.suppress(TrussError, OSError):
                standing = await self._read(worktree_id)
                if anew or standing != self._said.get(worktree_id):
                    self._said[worktree_id] = standing
                    self._spool.put(Event(job_report=JobReport(worktree_id=worktree_id, standing=standing)))

    async def _read(self, worktree_id: str) -> Standing:
        draft = await read_draft(self._worktrees, worktree_id)
        found = await draft.comparison()
        status = WorkStatus(
            commit=draft.tip,
            file_count=found.file_count,
            added=sum(file.added for file in found.files),
            removed=sum(file.removed for file in found.files),
            uncommitted=draft.uncommitted,
            ahead=int(await draft.git.text("rev-list", "--count", f"{draft.onto}..{draft.tip}")),
            behind=found.behind,
            conflicts=found.conflicts[:_MOST_CONFLICTS],
            operation="merge" if await draft.git.resolve("MERGE_HEAD") else "",
        )
        return Standing(status=status)
