"""The jobs that bring a worktree's work to a commit, and the one that watches it stay so."""

import asyncio
import time
from functools import partial

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.checking import Checking, require_as_reviewed
from truss_agent.features.worktrees.committing import commit_as_it_stands
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.features.worktrees.target import target_tip
from truss_agent.features.worktrees.tips import card_ref
from truss_agent.features.worktrees.updating import finish_update
from truss_agent.features.worktrees.work import Work
from truss_link import job_pb2 as pb

_BACKGROUND_POLL_SECONDS = 0.5


async def verify(work: Work) -> None:
    job = work.job
    onto = await work.read_target()
    outlet = await work.outlet()
    work.outcome.remote, work.outcome.forge_name = outlet.remote, outlet.forge_name
    if job.verify.awaited_session_id:
        await _await_background(work, job.verify.awaited_session_id)
    workspace = work.workspace if job.verify.commit else None
    if workspace:
        work.outcome.folder = str(workspace.folder)
        await finish_update(workspace, work.checkouts)
    await work.carry()
    work.outcome.warnings.extend(await work.shop.carrier.refresh(job.worktree_id))
    travel, carry = work.shop.travel, partial(_carry_all, work)
    if restack := await work.restack(onto):
        onto = restack.onto or await restack.floor(work.git, await repo.require_tip(work.git, job.branch))
    prover, blamer = work.prover, work.blamer
    await Checking(job, work.outcome, prover, blamer, travel, work.checkouts, onto, workspace, carry, restack).run()


async def look(work: Work) -> None:
    """Raises JobFailed if the work is no longer as it was reviewed."""
    job, git = work.job, work.git
    onto = "" if job.away else await target_tip(git, job.target)
    await require_as_reviewed(git, job, work.worktrees, job.watch.reviewed, onto)


async def hand_in(work: Work) -> None:
    job, git = work.job, work.git
    if workspace := work.workspace:
        onto = await git.resolve(card_ref(job.worktree_id, "target"))
        async with work.checkouts.locked(workspace):
            await commit_as_it_stands(workspace, job, work.worktrees.origins(job.worktree_id), onto)
    await work.carry()
    await work.shop.travel.deliver(git, job)


async def _carry_all(work: Work) -> None:
    job = work.job
    carried = await work.shop.carrier.carry(job.worktree_id, in_job=True)
    if carried.refusal:
        raise JobFailed(pb.CAUSE_UNSPECIFIED, carried.refusal)
    if carried.diverged:
        why = f"{job.branch} has commits in {work.git.folder} that its worktree lacks."
        raise JobFailed(pb.CAUSE_UNSPECIFIED, f"{why} `trussctl worktree sync {job.worktree_id[:8]}` brings them in.")


async def _await_background(work: Work, session_id: str) -> None:
    """Waits for what the agent left running, and ends that once its time is up."""
    seconds = work.settings.background_timeout
    deadline = time.monotonic() + seconds
    shown = ""
    while running := await work.sessions.background_commands(session_id):
        first = f"`{running[0]}`"
        if time.monotonic() >= deadline:
            await work.sessions.end([session_id])
            work.outcome.warnings.append(f"Its agent left {first} running, which was ended after {seconds:g} s.")
            break
        if first != shown:
            shown = first
            waiting = f"Its checks wait up to {seconds:g} s for {first}, which its agent left running."
            work.report(pb.JobReport(waiting=waiting))
        await asyncio.sleep(_BACKGROUND_POLL_SECONDS)
    if shown:
        # A harness may wake its agent for the result, which calls this job off.
        await asyncio.sleep(_BACKGROUND_POLL_SECONDS)
        work.report(pb.JobReport(waiting=""))
