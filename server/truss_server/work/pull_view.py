"""A worktree's pull request as the API shows it, and what a person would do about it."""

import copy

from truss_api.v1 import pull_pb2 as pb
from truss_api.v1 import work_pb2
from truss_api.v1.forge_pb2 import TICKET_KIND_PULL, Ticket
from truss_api.v1.pull_pb2 import PullRequest, Verdict
from truss_api.v1.work_pb2 import NextStep, WorkFailure
from truss_api.wording import plural
from truss_server.work import pull_gate
from truss_server.work.states import has_open_pull, waits_for_green
from truss_server.work.worktree_pb2 import Worktree

Standing = tuple[str, NextStep.ValueType]

# What is to be done about these comes before any reviewer's comment.
_PRESSING = (work_pb2.NEXT_STEP_FIX_JOBS, work_pb2.NEXT_STEP_RESOLVE)
_MERGE_STEPS = (work_pb2.NEXT_STEP_MERGE, work_pb2.NEXT_STEP_MERGE_WHEN_GREEN)


def pull_of(worktree: Worktree) -> PullRequest:
    pull = copy.deepcopy(worktree.pull)
    held = pull_gate.forge_objections(pull) or pull_gate.objections(worktree)
    pull.summary, pull.tone = (held[0].summary, held[0].tone) if held else (_green_words(pull), pb.TONE_GOOD)
    if objection := pull_gate.gravest(pull_gate.objections(worktree)):
        pull.refusal, pull.may_turn_green = objection.refusal, objection.may_pass
    return pull


def issues_of(worktree: Worktree) -> list[Ticket]:
    by_url = {each.url: each for each in (*worktree.issues, *worktree.chat_issues)}
    return [each for each in by_url.values() if each.kind != TICKET_KIND_PULL]


def standing(worktree: Worktree) -> Standing | None:
    """Of one at rest. Nothing, if its forge has no part in what comes next."""
    is_ready = worktree.state == work_pb2.WORK_STATE_READY
    if has_open_pull(worktree):
        return _when_ready(worktree) if is_ready else _when_open(worktree)
    if not is_ready:
        return None
    if worktree.pull.state == pb.PULL_STATE_CLOSED:
        summary = pull_of(worktree).summary if pull_gate.went_astray(worktree.pull) else "Its pull request was closed"
        return summary, work_pb2.NEXT_STEP_OPEN_PULL
    if worktree.forge_name and not worktree.HasField("failure"):
        return "Ready for a pull request", work_pb2.NEXT_STEP_OPEN_PULL
    return None


def after_failed_push(worktree: Worktree) -> Standing:
    kind = worktree.failure.kind
    if kind == WorkFailure.KIND_REMOTE_MOVED:
        return f"New commits on {worktree.remote or 'its remote'}", work_pb2.NEXT_STEP_SYNC
    arrived = worktree.push.commit == worktree.verification.commit
    summary = "Its pull request failed" if arrived else "Not pushed"
    if kind == WorkFailure.KIND_REJECTED:
        return summary, work_pb2.NEXT_STEP_FIX
    if worktree.state != work_pb2.WORK_STATE_READY:
        return summary, work_pb2.NEXT_STEP_CHECK
    if has_open_pull(worktree):
        return _when_ready(worktree) if arrived else (summary, work_pb2.NEXT_STEP_PUSH)
    if worktree.forge_name:
        return summary, work_pb2.NEXT_STEP_OPEN_PULL
    return summary, work_pb2.NEXT_STEP_MERGE if arrived or not worktree.remote else work_pb2.NEXT_STEP_PUSH


def merged_words(worktree: Worktree) -> list[str]:
    """Sentences on one that was merged through its pull request."""
    pull, status = worktree.pull, worktree.status
    sentences = []
    if worktree.merge.elsewhere:
        by = f" by {pull.merged_by}" if pull.merged_by else ""
        sentences.append(f"{pull.label} was merged on {pull.forge_name}{by}.")
    elif worktree.merge.unanswered and pull.state == pb.PULL_STATE_OPEN:
        sentences.append(f"{pull.forge_name} was cut off as it merged. If {pull.label} is still open there, close it.")
    if status.uncommitted or status.commit not in ("", worktree.merged_commit, worktree.push.commit):
        sentences.append(f"What was not pushed is not merged, and is kept on {worktree.branch}.")
    return sentences


def _when_ready(worktree: Worktree) -> Standing:
    pull = worktree.pull
    if objection := pull_gate.commit_objection(worktree):
        summary, step = objection.summary, objection.step
    else:
        summary, step = _on_the_forge(pull)
    if waits_for_green(worktree) and step in _MERGE_STEPS:
        return "Merges when green", work_pb2.NEXT_STEP_UNSPECIFIED
    if step == work_pb2.NEXT_STEP_MERGE and worktree.HasField("failure") and not worktree.failure.of_push:
        return "Not merged", step
    return summary, step


def _when_open(worktree: Worktree) -> Standing | None:
    """Its pull request still says what comes next, if nothing has changed here since that got its commit."""
    pull, status = worktree.pull, worktree.status
    if status.uncommitted or status.operation or status.commit != worktree.known_head:
        return None
    if pull.head_commit != worktree.known_head:
        return f"New commits on {pull.forge_name}", work_pb2.NEXT_STEP_SYNC
    summary, step = _on_the_forge(pull)
    return None if step in (*_MERGE_STEPS, work_pb2.NEXT_STEP_LEAVE_DRAFT) else (summary, step)


def _on_the_forge(pull: PullRequest) -> Standing:
    held = pull_gate.forge_objections(pull)
    if not held:
        summary, step = _green_words(pull), work_pb2.NEXT_STEP_MERGE
    elif held[0].step in _PRESSING:
        return held[0].summary, held[0].step
    else:
        summary, step = held[0].summary, (pull_gate.gravest(held) or held[0]).step
    if pull.unsent_threads and step:
        if not (held and held[0].tone == pb.TONE_BAD):
            summary = plural(pull.unsent_threads, "new comment")
        return summary, work_pb2.NEXT_STEP_ANSWER_REVIEW
    return summary, step


def _green_words(pull: PullRequest) -> str:
    approved = any(each.kind == Verdict.KIND_APPROVED and each.may_write for each in pull.verdicts)
    return "Approved, ready to merge" if approved else "Ready to merge"
