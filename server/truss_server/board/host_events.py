"""What a host's reports, its restart and its loss do to cards."""

from truss_api.credentials import new_id
from truss_api.v1 import task_pb2 as pb
from truss_api.v1.task_pb2 import Task
from truss_link.job_pb2 import JobReport
from truss_server.board.board import settle, working_on
from truss_server.board.rows import TASKS
from truss_server.core.store.transaction import Transaction


async def job_reported(tx: Transaction, host_id: str, report: JobReport) -> None:
    """A report from any job but the one that the card waits for is fenced off."""
    task = await TASKS.get(tx, report.task_id)
    if task and report.HasField("outdated"):
        await _outdated(tx, task, host_id, report)
        return
    if not task or (task.job.id, task.job.host_id, task.lease.fence) != (report.job_id, host_id, report.fence):
        return
    async with working_on(tx, task) as machine:
        machine.renew()
        if report.HasField("evidence"):
            evidence = report.evidence
            evidence.id, evidence.task_id, evidence.job_id = new_id(), task.id, report.job_id
            evidence.fence, evidence.host_id = report.fence, host_id
            evidence.time.FromDatetime(tx.now)
            await tx.execute(
                "INSERT INTO evidence VALUES (NULL, ?, ?, ?)", task.id, report.job_id, evidence.SerializeToString()
            )
            machine.proved(evidence)
        elif report.HasField("waiting"):
            machine.job_waits(report.waiting)
        else:
            machine.job_ended(report.outcome)
    if task.verification.job_id == report.job_id:
        await tx.execute("DELETE FROM task_paths WHERE task_id = ?", task.id)
        await tx.execute_many(
            "REPLACE INTO task_paths VALUES (?, ?)", [(task.id, path) for path in report.outcome.paths]
        )
    await settle(tx)


async def _outdated(tx: Transaction, task: Task, host_id: str, report: JobReport) -> None:
    async with working_on(tx, task) as machine:
        current = task.state == pb.TASK_STATE_REVIEW and task.verification.job_id == report.outdated.verification_id
        if current and host_id in machine.branch_hosts:
            machine.outdated(host_id, report.outdated.cause, report.outdated.reason)
    await settle(tx)


async def node_restarted(tx: Transaction, host_id: str) -> None:
    """Gives it again what it had taken and not finished."""
    for task in await TASKS.select(tx, "pending"):
        if task.job.host_id == host_id and not await tx.value("SELECT 1 FROM outbox WHERE id = ?", task.job.id):
            async with working_on(tx, task) as machine:
                machine.give_job()
    for task in await TASKS.select(tx, "state = ?", pb.TASK_STATE_REVIEW):
        async with working_on(tx, task) as machine:
            if host_id in machine.branch_hosts:
                machine.watch(host_id)


async def host_lost(tx: Transaction, host_id: str, why: str) -> None:
    for seen in await TASKS.select(tx, "state != ? AND instr(data, ?)", pb.TASK_STATE_COMPLETE, host_id.encode()):
        async with working_on(tx, await TASKS.find(tx, seen.id)) as machine:
            machine.host_lost(host_id, why)
    tx.project_id = tx.task_id = ""
    await settle(tx)


async def host_removed(tx: Transaction, host_id: str, why: str) -> None:
    for task in await TASKS.select(tx, "state = ?", pb.TASK_STATE_LANDING):
        async with working_on(tx, task) as machine:
            machine.host_removed(host_id, why)
    tx.project_id = tx.task_id = ""
    await settle(tx)
