"""When an opinion is asked for, and when its findings go straight back. It reads no clock and touches nothing."""

from truss_api.v1 import work_pb2 as pb
from truss_api.v1.opinion_pb2 import Opinion
from truss_server.work.states import MERGING
from truss_server.work.worktree_pb2 import StoredOpinion, Worktree


def is_working(opinion: StoredOpinion) -> bool:
    return opinion.shown.state == Opinion.STATE_WORKING


def awaits_checks(opinion: StoredOpinion) -> bool:
    return is_working(opinion) and not opinion.changes


def has_passed(worktree: Worktree) -> bool:
    """Its checks have passed on the work as it is."""
    if worktree.state == pb.WORK_STATE_PUSHING:
        return worktree.asked.was_ready
    return worktree.state in (pb.WORK_STATE_READY, *MERGING)


def has_just_failed(worktree: Worktree) -> bool:
    """A check ran on its commit and failed. A commit that was rejected before its checks may hold a secret."""
    commit = worktree.verification.commit
    return worktree.HasField("failure") and bool(commit) and worktree.failed_commit == commit


def is_due(worktree: Worktree) -> bool:
    """`truss.toml` asks for one, of a commit that has had none and was not checked only to be merged."""
    notes, checked = worktree.opinion_notes, worktree.verification
    is_ready = worktree.state == pb.WORK_STATE_READY and not worktree.agent_busy
    is_waived = bool(checked.job_id) and checked.job_id == notes.for_merge_job_id
    return bool(notes.reviewer) and is_ready and not is_waived and checked.commit not in notes.commits


def may_go_back(worktree: Worktree) -> bool:
    """The work is still what was reviewed, Truss has an agent to prompt, and nobody has asked for its merge."""
    notes, commit = worktree.opinion_notes, worktree.opinion.shown.commit
    if notes.rounds >= notes.most_rounds or worktree.foreign:
        return False
    as_reviewed = worktree.state == pb.WORK_STATE_READY and worktree.verification.commit == commit
    asked_to_merge = worktree.merge.reviewed_commit == commit or worktree.pull.queued
    in_other_hands = worktree.agent_busy or worktree.card.outside or worktree.mending.HasField("fix")
    return as_reviewed and not (asked_to_merge or in_other_hands)


def change_of(worktree: Worktree) -> StoredOpinion.Change:
    checked = worktree.verification
    change = StoredOpinion.Change(worktree_id=worktree.id, base=checked.base, commit=checked.commit)
    change.checks.extend(checked.checks)
    change.checks_in = worktree.subfolder if worktree.checks else ""
    change.failure = checked.failure
    return change


def agent_named(harness: str, model: str, usual: str) -> tuple[str, str]:
    """The harness and model that were asked for, or else those of `usual`, which is NAME or NAME:MODEL."""
    if harness:
        return harness, model
    usual_harness, _, usual_model = usual.partition(":")
    return usual_harness, model or usual_model
