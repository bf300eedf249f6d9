"""The entry that tells how a second opinion, or a race's comparison, came out."""

from datetime import UTC

from truss_api.v1 import feed_pb2 as pb
from truss_api.v1.feed_pb2 import Entry
from truss_api.v1.opinion_pb2 import Opinion
from truss_api.v1.task_pb2 import TASK_STATE_RACING, Task
from truss_api.v1.work_pb2 import WORK_STATE_DROPPED, WORK_STATE_MERGED, Work
from truss_api.wording import card_title, plural
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.store.transaction import Transaction
from truss_server.extras.feed.rows import post, resolve

_TEXT_CHARACTERS = 2000


async def follow_worktree(tx: Transaction, work: Work) -> None:
    """It stands until the work is merged, dropped or taken up again."""
    if not work.HasField("opinion"):
        return
    opinion = work.opinion
    outcome = "did not finish" if opinion.failure else f"has {plural(opinion.finding_count, 'finding')}"
    entry = Entry(title=f"The second opinion by {opinion.harness} {outcome}", task_id=work.task_id)
    entry.source = work.title if opinion.session_id else work.branch  # a title is a chat's words
    is_past = work.agent_busy or work.state in (WORK_STATE_MERGED, WORK_STATE_DROPPED)
    await _follow(tx, work, opinion, entry, is_past=is_past)


async def follow_race(tx: Transaction, task: Task) -> None:
    if not task.race.HasField("comparison"):
        return
    news = "Not compared" if task.race.comparison.failure else "Attempts compared"
    entry = Entry(title=f"{news}: {card_title(task)}", source="Board", task_id=task.id)
    await _follow(tx, task, task.race.comparison, entry, is_past=task.state != TASK_STATE_RACING)


async def _follow(tx: Transaction, subject: Work | Task, opinion: Opinion, entry: Entry, *, is_past: bool) -> None:
    cause = f"{'opinion' if isinstance(subject, Work) else 'comparison'}/{subject.id}"
    if is_past or opinion.state == Opinion.STATE_WORKING or opinion.called_off or opinion.sent_back:
        await resolve(tx, cause)
    elif opinion.time.ToDatetime(UTC) == tx.now:
        entry.kind = pb.ENTRY_KIND_ERROR if opinion.failure else pb.ENTRY_KIND_FINISHED
        entry.occasion = pb.OCCASION_FAILURE if opinion.failure else pb.OCCASION_FINISH
        failure, _, output = opinion.failure.partition("\n")
        block = "\n".join(f"    {line}" for line in output.splitlines())
        entry.text = (opinion.summary or f"{failure}\n\n{block}".strip())[:_TEXT_CHARACTERS]
        entry.project_id, entry.link = subject.project_id, f"/review?task={subject.id}"
        if await SESSIONS.get(tx, opinion.session_id):  # its words go with it
            entry.session_id = opinion.session_id
        await post(tx, entry, cause)


async def forget(tx: Transaction, deleted_id: str) -> None:
    for kind in ("opinion", "comparison"):
        await resolve(tx, f"{kind}/{deleted_id}")
