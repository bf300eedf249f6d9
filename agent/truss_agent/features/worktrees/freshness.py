"""Keeps the targets of this host's worktrees up to date, so that ahead and behind hold while a remote moves."""

import asyncio
import contextlib

from truss_agent.features.worktrees.standing import Standings
from truss_agent.features.worktrees.target import find_target
from truss_agent.features.worktrees.travel import Travel
from truss_agent.features.worktrees.worktrees import Record, Worktrees
from truss_agent.machine.git.runner import Git
from truss_api.errors import TrussError
from truss_link.job_pb2 import Job

# For the host that merges a worktree to answer. It is waited for without end otherwise.
_OTHER_HOST_SECONDS = 120


async def keep_targets_fresh(worktrees: Worktrees, travel: Travel, standings: Standings, interval: float) -> None:
    """Each round costs one fetch a target, however many worktrees have it, and nothing with no worktrees."""
    warned: dict[str, list[str]] = {}
    while True:
        await asyncio.sleep(interval)
        records = {each: record for each in worktrees.worktree_ids() if (record := worktrees.record(each))}
        for root, target in {(record.root, record.target) for record in records.values() if not record.away}:
            with contextlib.suppress(TrussError, OSError):
                await travel.remotes.refresh(Git.at_top(root), target)
        for worktree_id, record in records.items():
            if record.away:
                await _ask_other_host(travel, worktree_id, record)
        before, warned = warned, await _warnings(travel, records)
        for worktree_id, warnings in warned.items():
            # A remote that goes away or comes back moves no ref, so nothing else would notice.
            if warnings != before.get(worktree_id):
                standings.stir(worktree_id)


async def _warnings(travel: Travel, records: dict[str, Record]) -> dict[str, list[str]]:
    """By worktree. Those of one target on this host are worked out once."""
    by_target: dict[tuple[str, str], list[str]] = {}
    found = {}
    for worktree_id, record in records.items():
        key = record.root, record.target
        with contextlib.suppress(TrussError, OSError):
            if not record.away and key not in by_target:
                git = Git.at_top(record.root)
                by_target[key] = travel.remotes.warnings(git, await find_target(git, record.target))
            found[worktree_id] = travel.target_warnings(worktree_id) if record.away else by_target[key]
    return found


async def _ask_other_host(travel: Travel, worktree_id: str, record: Record) -> None:
    asking = Job(worktree_id=worktree_id, root=record.root, branch=record.branch, target=record.target)
    asking.verify.catch_up = True
    with contextlib.suppress(TrussError, OSError):
        async with asyncio.timeout(_OTHER_HOST_SECONDS):
            await travel.catch_up(Git.at_top(record.root), asking)
