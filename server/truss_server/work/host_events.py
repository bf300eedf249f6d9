"""What a host's reports, its restart and its loss do to worktrees."""

from truss_api.credentials import new_id
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.task_pb2 import Evidence
from truss_link.job_pb2 import JobReport
from truss_server.chat.sandbox import wishes
from truss_server.core.store.transaction import Transaction
from truss_server.work import followed
from truss_server.work.blame import history
from truss_server.work.jobs import branch_hosts
from truss_server.work.machine import WorktreeMachine
from truss_server.work.review import add_evidence
from truss_server.work.rows import WORKTREES
from truss_server.work.saving import changing
from truss_server.work.trains import reports as trains
from truss_server.work.worktree_pb2 import Worktree


async def job_reported(tx: Transaction, host_id: str, report: JobReport) -> None:
    """A report from any job but the one that the worktree waits for is fenced off. But a push is a fact."""
    if not await WORKTREES.get(tx, report.worktree_id):
        return
    async with changing(tx, report.worktree_id) as machine:
        worktree = machine.worktree
        has_the_folder = host_id == worktree.folder_host_id
        if report.outcome.HasField("pushed") and host_id == worktree.host_id:
            machine.was_pushed(report.outcome.pushed, report.outcome.branch)
        if report.HasField("standing"):
            if has_the_folder:
                machine.stands(report.standing)
        elif report.HasField("outdated"):
            _outdated(machine, host_id, report)
        elif (worktree.job.id, worktree.job.host_id) == (report.job_id, host_id):
            await wishes.heed(tx, worktree.project_id, report.outcome)
            await _job_went_on(tx, machine, host_id, report)
        elif has_the_folder and report.HasField("outcome") and report.job_id == worktree.tidy_job_id:
            machine.tidied(report.outcome)
    await trains.send_back_if_at_fault(tx, machine)


def _outdated(machine: WorktreeMachine, host_id: str, report: JobReport) -> None:
    worktree, news = machine.worktree, report.outdated
    current = worktree.state == pb.WORK_STATE_READY and worktree.verification.job_id == news.verification_id
    if current and host_id in branch_hosts(worktree):
        machine.outdated(host_id, news.cause, news.reason)


async def _job_went_on(tx: Transaction, machine: WorktreeMachine, host_id: str, report: JobReport) -> None:
    worktree = machine.worktree
    if report.HasField("evidence"):
        evidence = report.evidence
        evidence.MergeFrom(
            Evidence(id=new_id(), task_id=worktree.id, job_id=report.job_id, fence=report.fence, host_id=host_id)
        )
        await add_evidence(tx, evidence)
        await history.note(tx, worktree.project_id, evidence)
        machine.proved(evidence)
        await trains.share_evidence(tx, worktree, evidence)
    elif report.HasField("waiting"):
        machine.job_waits(report.waiting)
    elif trains.holds_the_job(worktree):
        await trains.job_ended(tx, machine, report.outcome)
    else:
        machine.job_ended(report.outcome)
    if worktree.verification.job_id == report.job_id:
        await tx.execute("DELETE FROM checked_paths WHERE worktree_id = ?", worktree.id)
        paths = [(worktree.id, path) for path in report.outcome.paths]
        await tx.execute_many("REPLACE INTO checked_paths VALUES (?, ?)", paths)


async def node_restarted(tx: Transaction, host_id: str) -> None:
    """Gives it again what it had taken and not finished, and the pull requests to follow."""
    for worktree in await WORKTREES.select(tx, "state NOT IN (0, ?)", pb.WORK_STATE_DROPPED):
        if worktree.host_id == host_id:
            await followed.tell_host(tx, worktree, Worktree())
    concerned = "job_host_id = ?1 OR state = ?2 OR (tidying AND folder_host_id = ?1)"
    for worktree in await WORKTREES.select(tx, concerned, host_id, pb.WORK_STATE_READY):
        still_to_go = await tx.value("SELECT 1 FROM outbox WHERE id IN (?, ?)", worktree.job.id, worktree.tidy_job_id)
        async with changing(tx, worktree.id) as machine:
            if worktree.job.host_id == host_id and not still_to_go:
                machine.give_job_again()
            elif worktree.tidy_job_id and not still_to_go:
                machine.tidy(trash=worktree.tidy_to_trash)
            elif worktree.state == pb.WORK_STATE_READY and host_id in branch_hosts(worktree):
                machine.watch([host_id])


async def host_lost(tx: Transaction, host_id: str, why: str) -> None:
    for worktree in await WORKTREES.select(tx, "job_host_id = ?1 OR (in_use AND folder_host_id = ?1)", host_id):
        async with changing(tx, worktree.id) as machine:
            machine.host_lost(host_id, why)


async def host_removed(tx: Transaction, host_id: str, why: str) -> None:
    for worktree in await WORKTREES.select(tx, "job_host_id = ?", host_id):
        async with changing(tx, worktree.id) as machine:
            machine.host_removed(host_id, why)
