"""The BuildMerge job: making the commit that a target would move to, from the work of a train, and proving it.

Its members come as jobs of their own. Nothing here changes their folders, whose next job may begin at any time.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from truss_agent.features.worktrees import combining
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.checking import require_as_reviewed, require_no_stray_work, sort_folder_of
from truss_agent.features.worktrees.elsewhere import has_all_work, merged_elsewhere
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.features.worktrees.merge_commits import combine, footing_of, lands_as_it_is
from truss_agent.features.worktrees.messages import draft_message
from truss_agent.features.worktrees.proving import Prover
from truss_agent.features.worktrees.pull_landing import require_no_pull
from truss_agent.features.worktrees.runs import Check, CheckFailed
from truss_agent.features.worktrees.work import Work
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import valid_text
from truss_api.v1 import task_pb2
from truss_link import job_pb2 as pb


async def build_merge(work: Work) -> None:
    job, outcome = work.job, work.outcome
    if job.away:
        await require_as_reviewed(work.git, job, work.worktrees, job.build_merge.reviewed, "")
        return
    onto = outcome.base = await work.read_target()
    members = [_as_member(work, each) for each in (job, *job.build_merge.others)]
    for member in members:
        with _dropping_out(work, member):
            await _require_mergeable(member, onto)
    if outcome.dropouts:
        return
    outcome.commit = job.build_merge.reviewed.commit
    if job.HasField("pull") and not job.build_merge.trial:  # its forge makes the merge, and its CI proves that
        return
    if await _is_proved_already(members, onto):
        outcome.steps.append(outcome.commit)
        return
    await _build_and_check(work, members, onto)
    for member in members if not outcome.dropouts else ():  # those checks may have taken minutes
        with _dropping_out(work, member):
            await _require_as_reviewed(member, onto)


def _as_member(work: Work, job: pb.Job) -> Work:
    """One with an outcome of its own, for what goes wrong with that member alone."""
    member = Work(job, work.shop, work.sessions, work.report)
    member.settings = work.settings
    member.outcome.checks.extend(job.checks or work.settings.checks)
    member.outcome.project_checks.extend(work.settings.checks)
    return member


@contextlib.contextmanager
def _dropping_out(work: Work, member: Work, *, try_later: bool = False) -> Iterator[None]:
    try:
        yield
    except JobFailed as failure:
        member.outcome.failure, member.outcome.cause = valid_text(str(failure)), failure.cause
        work.outcome.dropouts.add(worktree_id=member.job.worktree_id, outcome=member.outcome, try_later=try_later)


async def _require_as_reviewed(member: Work, onto: str) -> None:
    job, git = member.job, member.git
    await require_as_reviewed(git, job, member.worktrees, job.build_merge.reviewed, await footing_of(git, job, onto))


async def _require_mergeable(member: Work, onto: str) -> None:
    """It also settles the method and the message."""
    job, git, outcome, reviewed = member.job, member.git, member.outcome, member.job.build_merge.reviewed
    await _require_as_reviewed(member, onto)
    await require_no_stray_work(job, member.worktrees, reviewed, onto)
    if not job.HasField("pull"):
        await require_no_pull(member)
        if await repo.contains(git, onto, reviewed.commit) or await has_all_work(git, onto, job.branch, reviewed.base):
            raise await _nothing_to_merge(member, onto)
    outcome.method = job.build_merge.method or member.settings.merge_method
    outcome.message = job.build_merge.message or await draft_message(git, job.title, reviewed.base, reviewed.commit)


async def _nothing_to_merge(member: Work, onto: str) -> JobFailed:
    job = member.job
    if unsaved := [change.path for change in (await sort_folder_of(member.git, job, member.worktrees)).taken]:
        why = f"{job.target} has all its commits already, but {repo.some_of(unsaved)} is not committed."
        return JobFailed(pb.CAUSE_UNSPECIFIED, f"{why} Commit or remove that, and run the checks.")
    return merged_elsewhere(job, member.outcome, onto, job.build_merge.reviewed.commit)


async def _is_proved_already(members: Sequence[Work], onto: str) -> bool:
    """A lone fast-forward is, if its checks saw nothing but the commit."""
    first, *others = members
    checks, build = first.outcome.checks, first.job.build_merge
    proved = not checks or (build.reviewed.pristine and set(checks) <= set(build.reviewed.checks))
    return proved and not (others or build.trial or build.owed) and await lands_as_it_is(first, first.git, onto)


async def _build_and_check(work: Work, members: Sequence[Work], onto: str) -> None:
    """Only a lone merge is blamed. The hub narrows the failure of several down to one."""
    outcome, prover = work.outcome, _prover_for(work, members)
    try:
        async with work.worktrees.scratch(work.git, work.job.worktree_id, onto) as scratch:
            commit = await _combine_all(work, members, scratch, onto)
            if outcome.dropouts:
                return
            await repo.take_objects(work.git, scratch, commit)
            await combining.reset_to(scratch, commit)
            outcome.commit = commit
            if prover.checks:
                await prover.check_scratch(scratch, commit, task_pb2.EVIDENCE_KIND_MERGE_CHECK)
    except CheckFailed as failed:
        outcome.failed_check = failed.check.command
        if members[1:]:
            raise
        await work.blamer.settle(
            prover, failed, base=onto, rerun=outcome.failed_check != work.job.build_merge.failed_check
        )


def _prover_for(work: Work, members: Sequence[Work]) -> Prover:
    """It runs each command once in each folder where a member runs it, and then what is owed to the others."""
    checks = {(check.command, check.place): check for member in members for check in member.prover.checks}
    for owed in work.job.build_merge.owed:
        for command in owed.commands or work.settings.checks:
            checks.setdefault((command, owed.subfolder), Check(command, owed.subfolder))
    return replace(work.prover, checks=list(checks.values()))


async def _combine_all(work: Work, members: Sequence[Work], scratch: Git, onto: str) -> str:
    """Returns the last commit. It goes on past a member that drops out, so as to find them all at once."""
    tip = onto
    for member in members:
        with _dropping_out(work, member, try_later=member is not members[0]):
            tip = await combine(member, scratch, tip)
            work.outcome.steps.append(tip)
    by_id = {member.job.worktree_id: member for member in members}
    for dropout in work.outcome.dropouts:
        if dropout.try_later and dropout.outcome.cause == pb.CAUSE_CONFLICT:
            dropout.try_later = not await _conflicts_alone(by_id[dropout.worktree_id].job, scratch, onto)
    return tip


async def _conflicts_alone(job: pb.Job, scratch: Git, onto: str) -> bool:
    """One that is stacked cannot be tried alone."""
    if job.build_merge.below_commit:
        return False
    await combining.reset_to(scratch, onto)
    return bool(await combining.merge_files(scratch, job.build_merge.reviewed.commit))
