"""The entry for a worktree that its train has sent back, which would otherwise just go back to work unannounced."""

from datetime import UTC

from truss_api.v1 import feed_pb2 as pb
from truss_api.v1.feed_pb2 import Entry
from truss_api.v1.work_pb2 import WORK_STATE_READY, Work
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.store.transaction import Transaction
from truss_server.extras.feed.rows import about, post, resolve, standing
from truss_server.work.states import ENDED


async def follow(tx: Transaction, work: Work) -> None:
    """One that is still ready says for itself that it was not merged."""
    cause, left = f"train/{work.id}", work.left_behind
    if not left.train.at_fault or work.state in (WORK_STATE_READY, *ENDED):
        await resolve(tx, cause)
    elif left.time.ToDatetime(UTC) == tx.now and not await standing(tx, cause):
        if work.task_id or not work.session_ids:
            entry = Entry(source=work.title, task_id=work.id, project_id=work.project_id, link=f"/card?task={work.id}")
        else:
            entry = about(await SESSIONS.find(tx, work.session_ids[0]))
        entry.kind, entry.occasion = pb.ENTRY_KIND_ERROR, pb.OCCASION_FAILURE
        entry.title = "At fault in its train, and sent back"
        entry.text = left.failure.partition("\n")[0]
        await post(tx, entry, cause)
