"""A rewind or a return, from when it is asked for until it is done or refused.

The request is stored with its command. The host ends the chat's processes, takes back the files and spools a report,
and the write that stores that report changes the conversation. So whichever side is killed, it finishes by itself.
"""

from truss_api.credentials import new_id
from truss_api.errors import Reason
from truss_api.v1 import item_pb2, session_pb2
from truss_api.v1.rewind_pb2 import RewindFiles
from truss_link.node_pb2 import Command
from truss_link.rewinding_pb2 import RewindCommand, RewindEnded
from truss_server.chat import hooks
from truss_server.chat.items import rows as items
from truss_server.chat.rewinds import finishing, planning
from truss_server.chat.rewinds.planning import Plan
from truss_server.chat.rewinds.stored_pb2 import RewindJob
from truss_server.chat.sessions.rows import SESSIONS, editing
from truss_server.chat.turns import rules as turns
from truss_server.core.store.table import Table
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.hosts import outbox

JOBS = Table[RewindJob](
    "rewind_jobs",
    "rewind",
    RewindJob.FromString,
    lambda job: {"session_id": job.session_id, "ended": job.HasField("end")},
    lambda _: (),
)


async def begin(tx: Transaction, plan: Plan, files: RewindFiles, job: RewindJob) -> None:
    """`job` brings any prompt, harness and model, and is filled in."""
    session = plan.session
    job.id, job.session_id = new_id(), session.id
    if plan.rewind:
        job.rewind_id = plan.rewind.id
    else:
        job.turn_id = plan.leaving[0].id
    job.command.CopyFrom(RewindCommand(id=job.id, undoing=await planning.undoing_for(tx, plan, files)))
    job.remarks.extend(plan.remarks)
    job.last_seq = await tx.value("SELECT ifnull(max(seq), 0) FROM turns WHERE session_id = ?", session.id)
    job.was_closed = session.state == session_pb2.SESSION_STATE_CLOSED
    await JOBS.save(tx, job)
    async with editing(tx, session.id) as edited:
        edited.rewinding = True
    await outbox.post(tx, session, Command(rewind=job.command))


async def ended(tx: Transaction, session_id: str, end: RewindEnded) -> None:
    for job in await JOBS.select(tx, "id = ? AND session_id = ? AND NOT ended", end.id, session_id):
        job.end.CopyFrom(end)
        job.end.effect.remarks[:0] = job.remarks
        issues = [] if end.error_name else await finishing.rearrange(tx, job)
        if end.error_name:  # its caller may be long gone
            message = f"The chat was not rewound.\n{end.error_message}"
            await items.add_notice(tx, session_id, item_pb2.NOTICE_LEVEL_WARNING, message)
        prompted = job.HasField("prompt") and not end.error_name
        await hooks.rewind_ended(tx, await SESSIONS.find(tx, session_id), prompted)
        if job.HasField("prompt"):
            await finishing.send_prompt(tx, job)
        await finishing.keep_attached_issues(tx, session_id, issues)
        job.ClearField("command")
        job.ClearField("prompt")
        await JOBS.save(tx, job)
        async with editing(tx, session_id) as session:
            session.rewinding = False
        await turns.advance(tx, session_id)


async def node_restarted(tx: Transaction, host_id: str) -> None:
    for job in await _waiting_for(tx, host_id):
        if not await outbox.holds(tx, job.session_id, "rewind"):
            await outbox.post(tx, await SESSIONS.find(tx, job.session_id), Command(rewind=job.command))


async def host_revoked(tx: Transaction, host_id: str, why: str) -> None:
    for job in await _waiting_for(tx, host_id):
        await tx.execute("DELETE FROM outbox WHERE session_id = ? AND kind = 'rewind'", job.session_id)
        message = f"{why} It may have taken back the chat's changes to the files."
        await ended(tx, job.session_id, RewindEnded(id=job.id, error_name=Reason.HOST_OFFLINE, error_message=message))


async def _waiting_for(db: Reader, host_id: str) -> list[RewindJob]:
    return await JOBS.select(db, "NOT ended AND session_id IN (SELECT id FROM sessions WHERE host_id = ?)", host_id)
