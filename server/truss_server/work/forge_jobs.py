"""The jobs of a forge's CI. One that has ended is evidence, and one that has failed is also a notice in the chat."""

import copy
import hashlib
from collections.abc import Sequence

from truss_api.v1 import item_pb2
from truss_api.v1 import pull_pb2 as pb
from truss_api.v1.item_pb2 import Item
from truss_api.v1.pull_pb2 import ForgeJob, KeepGreen, PullRequest
from truss_api.v1.task_pb2 import EVIDENCE_KIND_FORGE_JOB, Evidence
from truss_server.chat.items import rows as items
from truss_server.core.names import one_line, printable
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.work import review
from truss_server.work.rows import fittest_chat
from truss_server.work.worktree_pb2 import Worktree

# For one commit. A matrix may fail by the hundred, and the pull request lists them all.
_MOST_NOTICES = 10


def failed(pull: PullRequest) -> list[ForgeJob]:
    """None once it has ended."""
    return [job for job in pull.jobs if job.state == pb.JOB_STATE_FAILED and pull.state == pb.PULL_STATE_OPEN]


async def take_news(tx: Transaction, worktree: Worktree, before: PullRequest) -> None:
    """For a worktree that has the news's pull request already, and is saved afterwards."""
    pull, mending = worktree.pull, worktree.mending
    known = {job.id: job for job in before.jobs}
    if mending.commit != pull.head_commit:
        known = {}
        mending.commit = pull.head_commit
        del mending.sent_job_ids[:]
        mending.jobs_answered = mending.review_answered = False
        worktree.keep_green.gave_up = ""
    changed = [job for job in pull.jobs if job != known.get(job.id)]
    await _keep_as_evidence(
        tx, worktree, [job for job in changed if job.state in (pb.JOB_STATE_PASSED, pb.JOB_STATE_FAILED)]
    )
    for job in failed(pull)[:_MOST_NOTICES]:
        if job in changed:
            await _show(tx, worktree, job)


async def mark_sent(
    tx: Transaction, worktree: Worktree, jobs: Sequence[ForgeJob], unasked: KeepGreen | None = None
) -> None:
    """`unasked` says which try of keep green it was."""
    mending = worktree.mending
    for job in jobs:
        mending.jobs_answered = True
        if job.id not in mending.sent_job_ids:
            mending.sent_job_ids.append(job.id)
        for chat_id, item in await _notices_of(tx, worktree, job):
            item.notice.failed_job.sent = True
            if unasked:
                item.notice.failed_job.keep_green.CopyFrom(unasked)
            await items.put(tx, chat_id, item, tx.now)


async def _keep_as_evidence(tx: Transaction, worktree: Worktree, jobs: Sequence[ForgeJob]) -> None:
    commit = worktree.pull.head_commit
    round_id = review.FORGE_ROUND + commit
    kept = {each.id for each in await review.evidence_of(tx, worktree.id, round_id)} if jobs else set()
    for job in jobs:
        passed = job.state == pb.JOB_STATE_PASSED
        evidence = Evidence(
            id=_digest(worktree, job, str(passed)),
            task_id=worktree.id,
            job_id=round_id,
            fence=worktree.card.fence,
            kind=EVIDENCE_KIND_FORGE_JOB,
            commit=commit,
            command=job.name,
            exit_code=int(not passed),
            passed=passed,
            output=job.excerpt or job.description,
            seconds=job.seconds,
            host_id=worktree.host_id,
        )
        if evidence.id not in kept:
            await review.add_evidence(tx, evidence)
            worktree.evidence_count += 1


async def _show(tx: Transaction, worktree: Worktree, job: ForgeJob) -> None:
    """Its notices are brought up to date if it has any, since a log may come after its job's end."""
    notices = await _notices_of(tx, worktree, job)
    if not notices and (chat := await fittest_chat(tx, worktree)):
        notices = [(chat.id, Item(id=_item_id(worktree, job), status=item_pb2.ITEM_STATUS_COMPLETED))]
    without_log = copy.deepcopy(job)
    without_log.ClearField("excerpt")
    for chat_id, item in notices:
        notice = item.notice
        notice.level = item_pb2.NOTICE_LEVEL_ERROR
        notice.title = one_line(printable(f"{job.name} failed on {worktree.pull.label}"))
        notice.failed_job.job.CopyFrom(without_log)
        notice.failed_job.commit = worktree.pull.head_commit
        await items.put(tx, chat_id, item, tx.now, job.excerpt)


async def _notices_of(db: Reader, worktree: Worktree, job: ForgeJob) -> list[tuple[str, Item]]:
    """Each with the id of its chat. A fork has a copy."""
    item_id = _item_id(worktree, job)
    in_its_chats = "session_id IN (SELECT id FROM sessions WHERE worktree_id = ?)"
    rows = await db.rows(f"SELECT * FROM items WHERE {in_its_chats} AND id = ?", worktree.id, item_id)
    return [(row["session_id"], items.brief_item(row)) for row in rows]


def _item_id(worktree: Worktree, job: ForgeJob) -> str:
    return f"job-{_digest(worktree, job)}"


def _digest(worktree: Worktree, job: ForgeJob, more: str = "") -> str:
    return hashlib.sha256(f"{worktree.id} {worktree.pull.head_commit} {job.id} {more}".encode()).hexdigest()[:16]
