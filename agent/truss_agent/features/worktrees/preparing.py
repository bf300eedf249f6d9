"""The Prepare job: a branch, and a folder that is set up for work on it."""

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees import rewrites
from truss_agent.features.worktrees.afresh import start_afresh
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.features.worktrees.folder import stored_name
from truss_agent.features.worktrees.left_out import ignored_entries
from truss_agent.features.worktrees.planning import make_branch
from truss_agent.features.worktrees.refs import Listing
from truss_agent.features.worktrees.syncing import bring_in
from truss_agent.features.worktrees.work import Work
from truss_agent.features.worktrees.worktrees import Record, Start
from truss_agent.machine.git import data
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2


async def prepare(work: Work) -> None:
    job, git, outcome = work.job, work.git, work.outcome
    onto = await work.read_target()
    await work.carry()
    refs, restack = await Listing.of(git), await work.restack(onto)
    if tip := refs.tip_of(job.branch):
        tip = await start_afresh(work, tip, onto) if job.prepare.afresh else tip
    elif job.prepare.afresh:
        await git.run("branch", "--no-track", job.branch, tip := onto)
    elif not (tip := await make_branch(refs, job.branch, job.prepare.start_point, restack.onto if restack else onto)):
        advice = f"Take it off with `trussctl worktree unstack {job.worktree_id[:8]}`, or run that one first."
        raise TrussError(Reason.NOT_FOUND, f"The worktree that it stands on has no branch to start from. {advice}")
    if restack:
        await restack.report(git, tip)
    elif await rewrites.was_dropped(git, job.fork_point, onto, tip):
        outcome.fork_point = job.fork_point
    else:
        outcome.fork_point = onto if job.prepare.merge_target else await repo.merge_base(git, onto, tip)
    if job.workspace == task_pb2.WORKSPACE_UNSPECIFIED:
        outcome.folder = str(work.folder if work.workspace else await repo.tree_on(git, job.branch) or "")
        return
    await repo.require_identity(git)
    in_checkout = job.workspace == task_pb2.WORKSPACE_CHECKOUT
    workspace = await (_take_checkout(work) if in_checkout else _take_worktree(work, Start(refs, tip, onto)))
    outcome.folder = str(workspace.folder)
    if job.prepare.merge_target:
        await bring_in(work, onto, leave_conflicts=True)


async def switch_checkout(work: Work, *where: str) -> None:
    async with work.checkouts.locked(work.git) as git:
        await git.patient().run("switch", "--no-overwrite-ignore", "--no-guess", *where)


async def _take_checkout(work: Work) -> Git:
    git, job = work.git, work.job
    if work.worktrees.record(job.worktree_id):
        place = work.worktrees.path(job.worktree_id)
        raise TrussError(Reason.BUSY, f"{job.branch} is checked out in {place}. Run the card in that worktree.")
    if await repo.current_branch(git) == job.branch:
        return git
    if changed := await repo.uncommitted(git):
        advice = "Commit or stash them, or run the card in a worktree."
        raise TrussError(
            Reason.WORK_AT_RISK, f"{git.folder} has uncommitted changes ({repo.some_of(changed)}). {advice}"
        )
    private = list(map(stored_name, await ignored_entries(git)))
    work.worktrees.save(job.worktree_id, Record(job.root, job.branch, job.target, private=private))
    await switch_checkout(work, job.branch)
    return git


async def _take_worktree(work: Work, start: Start) -> Git:
    job, worktrees = work.job, work.worktrees
    wanted = Record(str(work.git.folder), job.branch, job.target, away=job.away, included=list(job.included))
    wanted.title = job.title
    record = await worktrees.open(job.worktree_id, wanted, start)
    if record.whole:
        worktrees.update(job.worktree_id, merged_commit="")
        work.outcome.warnings.extend(await work.shop.carrier.refresh(job.worktree_id))
    workspace = Git.at_top(str(work.folder))
    work.outcome.folder = str(workspace.folder)
    # It may hold nothing that is committed yet.
    if not (workspace.folder / job.subfolder).is_dir():
        data.make_folder(workspace.folder / job.subfolder)
    if job.prepare.moved_session_id:
        worktrees.mark_whole(job.worktree_id, ready=record.ready)  # from now on it may hold the only copy of work
        await work.shop.moved_chats.bring_changes(job.prepare.moved_session_id, work.git, workspace)
    if not record.ready:
        # Before the set-up, which reads them. Once that has been tried, a person may have mended something here.
        brings_files = job.prepare.snapshot and not record.whole
        submodules = await work.shop.forks.bring_files(job.prepare, workspace) if brings_files else []
        try:
            await work.prover.set_up_worktree(workspace)
        except (JobFailed, TrussError):
            worktrees.mark_whole(job.worktree_id, ready=False)
            raise
        finally:
            if submodules:
                await work.shop.forks.bring_files(job.prepare, workspace, submodules)
        worktrees.mark_whole(job.worktree_id, ready=True)
    return workspace
