"""A worktree in words."""

from truss_api.v1 import work_pb2 as pb
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.pull_pb2 import PULL_STATE_OPEN
from truss_api.v1.work_pb2 import Work, WorkStatus
from truss_api.wording import plural
from truss_clients.lines import without_traceback
from truss_clients.literal import literal_line

_NEXT_COMMANDS = {
    pb.NEXT_STEP_CHECK: "Commit it and run its checks with `trussctl worktree check {id}`.",
    pb.NEXT_STEP_FIX: "Have its agent mend that with `trussctl worktree send-back {id} --failure`.",
    pb.NEXT_STEP_RESOLVE: "Have its agent resolve that with `trussctl worktree send-back {id} --merge-target`.",
    pb.NEXT_STEP_MERGE: "Land it with `trussctl worktree merge {id}`.",
    pb.NEXT_STEP_OPEN_PULL: "Open one with `trussctl worktree pr {id}`, or land it here with `worktree merge`.",
    pb.NEXT_STEP_PUSH: "Push it with `trussctl worktree push {id}`.",
    pb.NEXT_STEP_FIX_JOBS: "Have its agent mend that with `trussctl worktree send-back {id} --jobs`.",
    pb.NEXT_STEP_ANSWER_REVIEW: "See `trussctl worktree comments {id}`, and pass them on with `worktree send-back`.",
    pb.NEXT_STEP_LEAVE_DRAFT: "Ask for review with `trussctl worktree pr {id} --ready`.",
    pb.NEXT_STEP_MERGE_WHEN_GREEN: "Land it once it can be, with `trussctl worktree merge {id} --when-green`.",
    pb.NEXT_STEP_SYNC: "Go on with `trussctl worktree sync {id}`.",
}


def has_open_pull(work: Work) -> bool:
    return work.pull.state == PULL_STATE_OPEN


def has_failed_its_checks(work: Work) -> bool:
    """As it is now, and by whoever's fault."""
    awaits_a_sync = work.next_step == pb.NEXT_STEP_SYNC and work.failure.kind == pb.WorkFailure.KIND_TARGET_FAILS
    return awaits_a_sync or work.next_step == pb.NEXT_STEP_FIX


def state_words(work: Work) -> str:
    at_rest = work.state in (pb.WORK_STATE_OPEN, pb.WORK_STATE_READY)
    return "Its agent is at work" if work.agent_busy and at_rest else work.summary


def standing(work: Work) -> str:
    """Its state, and whatever there is to know of that."""
    return literal_line(f"{state_words(work)}. {without_traceback(work.reason)}".strip())


def next_command(work: Work) -> str:
    """Empty if there is nothing for a person to do."""
    if work.state == pb.WORK_STATE_READY and not (work.next_step or work.agent_busy):
        return literal_line(work.stack.refusal)
    return _NEXT_COMMANDS.get(work.next_step, "").format(id=work.id[:8])


def lines_changed(status: WorkStatus) -> str:
    return f"+{status.added} -{status.removed}" if status.file_count else ""


def changes_line(status: WorkStatus) -> str:
    if not status.file_count:
        return ""
    uncommitted = f", {status.uncommitted:,} not committed" if status.uncommitted else ""
    return f"{plural(status.file_count, 'file')}, {lines_changed(status)}{uncommitted}"


def comment_place(comment: Comment) -> str:
    line = f":{comment.line}" if comment.line else ""
    return f"{comment.path or 'the whole'}{line}{' (changed since)' if comment.outdated else ''}"


def finding_state(comment: Comment) -> str:
    finding = comment.finding
    return "sent back" if finding.sent else "kept" if finding.kept else "undecided"


def comment_state(comment: Comment) -> str:
    if comment.HasField("finding"):
        return f"finding, {finding_state(comment)}"
    thread = comment.thread
    unsent = [remark for remark in thread.remarks if remark.id not in thread.sent_ids]
    if thread.resolved:
        state = "resolved"
    elif thread.remarks and not unsent:
        state = "sent"
    else:
        state = "unsent" if all(remark.may_write for remark in unsent) else "unsent, by a stranger"
    return f"{state}, {len(thread.remarks)} remarks" if len(thread.remarks) > 1 else state


def distance_line(work: Work) -> str:
    """In commits, from its target."""
    distances = ((work.status.ahead, "ahead"), (work.status.behind, "behind"))
    return ", ".join(f"{count:,} {way}" for count, way in distances if count)
