"""What a host's news of a pull request does to its worktree."""

import copy
from collections.abc import Iterator

from truss_api.v1 import pull_pb2 as pb
from truss_api.v1.pull_pb2 import PullChange, PullRequest, Verdict
from truss_link.pulls_pb2 import PullNews
from truss_server.core.store.signals import NewsStored
from truss_server.core.store.transaction import Transaction
from truss_server.work import forge_jobs, stacking, threads
from truss_server.work.pull_gate import went_astray
from truss_server.work.rows import WORKTREES
from truss_server.work.saving import changing
from truss_server.work.worktree_pb2 import Worktree

_CI_NEWS = {pb.CI_STATE_PASSED: "passed its jobs", pb.CI_STATE_FAILED: "failed a job"}
_VERDICT_NEWS = {Verdict.KIND_APPROVED: "was approved by", Verdict.KIND_CHANGES_REQUESTED: "was asked for changes by"}


async def take_news(tx: Transaction, host_id: str, news: PullNews) -> None:
    """Only the host that merges a worktree speaks for its forge."""
    if news.id:
        tx.signals.append(NewsStored(news.id))
    found = await WORKTREES.get(tx, news.worktree_id)
    if not (found and found.state and found.host_id == host_id):
        return
    async with changing(tx, found.id) as machine:
        worktree = machine.worktree
        before = copy.deepcopy(worktree.pull)
        if news.HasField("push"):
            machine.was_pushed(news.push)
        if news.HasField("pull") and machine.pull_is(news.pull):
            stacking.note_pull(worktree)
            await threads.take_news(tx, worktree, news)
            await forge_jobs.take_news(tx, worktree, before)
            await _log(tx, worktree, before)
        machine.heed_forge()


async def _log(tx: Transaction, worktree: Worktree, before: PullRequest) -> None:
    pull = worktree.pull
    tx.project_id, tx.task_id = worktree.project_id, worktree.id if worktree.HasField("card") else ""
    for words in _changes(before, pull):
        change = PullChange(worktree_id=worktree.id, label=pull.label, url=pull.url, news=words)
        await tx.log(pull.forge_name, None, change)


def _changes(before: PullRequest, pull: PullRequest) -> Iterator[str]:
    if before.url != pull.url:
        yield f"was opened by {pull.author}{' as a draft' if pull.draft else ''}"
        before = PullRequest(state=pb.PULL_STATE_OPEN, draft=pull.draft)
    if before.draft != pull.draft:
        yield "is a draft again" if pull.draft else "is ready for review"
    if pull.ci in _CI_NEWS and (before.ci, before.head_commit) != (pull.ci, pull.head_commit):
        yield f"{_CI_NEWS[pull.ci]} on {pull.head_commit[:12]}"
    for verdict in pull.verdicts:
        if verdict.kind in _VERDICT_NEWS and verdict not in before.verdicts:
            yield f"{_VERDICT_NEWS[verdict.kind]} {verdict.reviewer}"
    if pull.state == before.state:
        return
    if went_astray(pull):
        yield f"was merged into {pull.base_branch} instead"
    elif pull.state == pb.PULL_STATE_MERGED:
        yield f"was merged by {pull.merged_by}" if pull.merged_by else "was merged"
    else:
        yield "was closed" if pull.state == pb.PULL_STATE_CLOSED else "was reopened"
