"""A worktree as the API shows it."""

from truss_api.v1 import work_pb2 as pb
from truss_api.v1.work_pb2 import Work, WorkFailure
from truss_server.core.fields import picked
from truss_server.work import pull_view, stacking
from truss_server.work.blame import waiting
from truss_server.work.states import AT_REST, ENDED, MERGING, changed_since_checked, has_lost_its_folder
from truss_server.work.worktree_pb2 import Worktree

_SHOWN_AS_STORED = (
    *("id", "title", "project_id", "host_id", "root", "folder_host_id", "subfolder", "branch", "target", "state"),
    *("evidence_count", "session_ids", "agent_busy", "tried", "push_count", "create_time", "state_time", "revision"),
    "reading",
    *("failure", "status", "verification", "merge", "last_landed", "remote", "forge_name", "push", "foreign"),
    "left_behind",
)
_SUMMARIES = {
    pb.WORK_STATE_PREPARING: "Preparing",
    pb.WORK_STATE_FAILED: "Could not be prepared",
    pb.WORK_STATE_SYNCING: "Syncing with {target}",
    pb.WORK_STATE_CHECKING: "Running checks",
    pb.WORK_STATE_PUSHING: "Pushing",
    **dict.fromkeys((*MERGING, pb.WORK_STATE_LANDING), "Merging"),
    pb.WORK_STATE_MERGED: "Merged into {target}",
    pb.WORK_STATE_DROPPED: "Dropped",
}


def work_of(worktree: Worktree) -> Work:
    work = Work(stack=stacking.stack_of(worktree), **picked(worktree, _SHOWN_AS_STORED))
    work.folder = worktree.folder or ("" if worktree.state in ENDED else worktree.planned_folder)
    work.checks.extend(worktree.checks or worktree.project_checks)
    work.task_id = worktree.id if worktree.HasField("card") else ""
    work.issues.extend(pull_view.issues_of(worktree))
    if worktree.HasField("pull"):
        work.pull.CopyFrom(pull_view.pull_of(worktree))
    work.keep_green.CopyFrom(worktree.keep_green)
    work.keep_green.from_project = not worktree.own_tries
    work.keep_green.fixing = worktree.mending.HasField("fix")
    work.tidying = bool(worktree.tidy_job_id)
    work.reviewer = worktree.opinion_notes.reviewer
    if worktree.HasField("opinion"):
        work.opinion.CopyFrom(worktree.opinion.shown)
    work.reason = ending_words(worktree) if worktree.state in ENDED else worktree.reason
    if worktree.state in AT_REST:
        work.summary, step = stacking.standing(worktree, *_at_rest(worktree))
    elif worktree.state == pb.WORK_STATE_SYNCING and stacking.is_stacked(worktree):
        work.summary, step = "Restacking", pb.NEXT_STEP_UNSPECIFIED
    elif has_lost_its_folder(worktree):
        work.summary, step = "Has no folder", pb.NEXT_STEP_SYNC
    else:
        work.summary = _SUMMARIES.get(worktree.state, "").format(target=worktree.target)
        step = pb.NEXT_STEP_SYNC if worktree.state == pb.WORK_STATE_FAILED else pb.NEXT_STEP_UNSPECIFIED
    if not (worktree.agent_busy or worktree.card.hold):
        work.next_step = step
    return work


def ending_words(worktree: Worktree, *, for_its_chats: bool = True) -> str:
    """What there is to know of one that is merged or dropped."""
    sentences = []
    if worktree.merge.pull_url and worktree.state == pb.WORK_STATE_MERGED:
        sentences += pull_view.merged_words(worktree)
    elif worktree.merge.elsewhere:
        sentences.append(f"Its work reached {worktree.target} outside Truss.")
    if for_its_chats and worktree.session_ids and worktree.state == pb.WORK_STATE_MERGED:
        sentences.append(f"The next prompt goes on from today's {worktree.target}.")
    elif worktree.kept:
        sentences.append(f"Its folder was left as it is, with {worktree.kept}.")
        sentences.append(f"`trussctl worktree drop {worktree.id[:8]} --trash` moves it to the trash.")
    return " ".join(sentences)


def _at_rest(worktree: Worktree) -> tuple[str, pb.NextStep.ValueType]:
    """Its state in a few words, and what a person would do about that."""
    status, failure = worktree.status, worktree.failure
    if status.diverged:
        return "Its branch has diverged", pb.NEXT_STEP_SYNC
    if failure.of_push and not changed_since_checked(worktree):
        return pull_view.after_failed_push(worktree)
    if failure.kind == WorkFailure.KIND_CONFLICT or (status.conflicts and not status.operation):
        return f"Conflicts with {failure.conflicts_with or worktree.target}", pb.NEXT_STEP_RESOLVE
    has_changes = status.file_count or worktree.verification.file_count
    checked_in_vain = worktree.HasField("verification") and not (has_changes or worktree.HasField("card"))
    if failure.kind == WorkFailure.KIND_REJECTED and not checked_in_vain and not changed_since_checked(worktree):
        return "Checks failed" if worktree.HasField("verification") else "Set-up failed", pb.NEXT_STEP_FIX
    if waiting.waits_on_target(worktree) and not changed_since_checked(worktree):
        return waiting.standing(worktree)
    if on_its_forge := pull_view.standing(worktree):
        return on_its_forge
    if worktree.state == pb.WORK_STATE_READY:
        return "Not merged" if failure.text else "Ready to merge", pb.NEXT_STEP_MERGE
    if status.file_count or status.operation or worktree.card.outside:
        return "Not checked yet", pb.NEXT_STEP_CHECK
    return "No changes yet", pb.NEXT_STEP_UNSPECIFIED
