"""Merging a pull request, at one commit and within the rules."""

import asyncio

from truss_agent.features.forges.github.api import Place, Refusal
from truss_agent.features.forges.github.people import Writers
from truss_agent.features.forges.github.pulls import Reading, read_pull
from truss_api.errors import Reason, TrussError
from truss_api.v1.pull_pb2 import (
    JOB_STATE_PASSED,
    JOB_STATE_SKIPPED,
    MERGE_BLOCK_BEHIND,
    MERGE_BLOCK_CHANGES_REQUESTED,
    MERGE_BLOCK_CONFLICTS,
    MERGE_BLOCK_NEEDS_REVIEW,
    MERGE_BLOCK_NOT_KNOWN_YET,
    MERGE_BLOCK_OPEN_THREADS,
    MERGE_BLOCK_RULE,
    PULL_STATE_CLOSED,
    PULL_STATE_MERGED,
)

_ENQUEUE = """
mutation Enqueue($pull: ID!, $commit: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $pull, expectedHeadOid: $commit}) { clientMutationId }
}"""
# GitHub starts to work out whether a pull request can be merged only when it is asked.
_PAUSES = (0.5, 1, 2, 4)
_CAUSES = {
    MERGE_BLOCK_NOT_KNOWN_YET: "it is still working out whether it can. Try again in a moment",
    MERGE_BLOCK_CONFLICTS: "it conflicts with its target. Sync it first",
    MERGE_BLOCK_BEHIND: "it is behind its target. Sync it first",
    MERGE_BLOCK_NEEDS_REVIEW: "it needs an approving review",
    MERGE_BLOCK_CHANGES_REQUESTED: "a reviewer has asked for changes",
    MERGE_BLOCK_OPEN_THREADS: "its conversations must be resolved first",
    MERGE_BLOCK_RULE: "a rule of the repository forbids it. Its page says which",
}


async def merge_pull(place: Place, writers: Writers, number: int, commit: str, method: str, message: str) -> None:
    """GitHub lets an administrator's token override rules without being asked to, so they are checked here first."""
    reading = await _read_settled(place, writers, number)
    pull = reading.pull
    moved = TrussError(Reason.BRANCH_MOVED, f"{pull.label} has other commits than were reviewed. Sync, and look again.")
    if pull.head_commit != commit:
        raise moved
    if pull.queued:
        return
    if cause := _cause_of_refusal(reading):
        raise TrussError(Reason.FORGE_REFUSED, f"{pull.forge_name} will not merge {pull.label}: {cause}.")
    if reading.needs_queue:
        await place.api.ask(_ENQUEUE, object, {"pull": reading.node_id, "commit": commit})
        return
    title, _, body = message.strip().partition("\n")
    wording = {"commit_title": title, "commit_message": body.strip()} if title and method != "rebase" else {}
    try:
        await place.api.put(f"{place.url}/pulls/{number}/merge", data={"sha": commit, "merge_method": method} | wording)
    except Refusal as refusal:
        if refusal.status == 409:
            raise moved from None
        raise


async def _read_settled(place: Place, writers: Writers, number: int) -> Reading:
    reading = await read_pull(place, writers, number)
    for seconds in _PAUSES:
        if MERGE_BLOCK_NOT_KNOWN_YET not in reading.pull.blocks:
            break
        await asyncio.sleep(seconds)
        reading = await read_pull(place, writers, number)
    return reading


def _cause_of_refusal(reading: Reading) -> str:
    pull = reading.pull
    if pull.state == PULL_STATE_MERGED:
        return "it is merged already"
    if pull.state == PULL_STATE_CLOSED:
        return "it is closed. Reopen it first"
    if not reading.viewer_may_merge:
        return f"you may not write to {pull.repository}. Ask somebody who may"
    if pull.draft:
        return "it is a draft. Mark it as ready first"
    if pull.blocks:
        return _CAUSES[pull.blocks[0]]
    # The queue holds everybody to the rules.
    if reading.mergeable or reading.needs_queue:
        return ""
    unpassed = [job.name for job in pull.jobs if job.state not in (JOB_STATE_PASSED, JOB_STATE_SKIPPED)]
    return f"these jobs have not passed: {', '.join(unpassed[:5])}" if unpassed else _CAUSES[MERGE_BLOCK_RULE]
