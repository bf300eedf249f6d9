"""What a worktree must show before it is ready or lands. It rests on stored evidence, never on a node's word."""

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1.task_pb2 import Merge, MergeMethod, PendingJob, Verification
from truss_api.v1.task_service_pb2 import CompleteTaskRequest
from truss_api.v1.token_pb2 import Token
from truss_api.v1.work_service_pb2 import MergeWorkRequest
from truss_link.job_pb2 import JobOutcome
from truss_server.work.worktree_pb2 import Worktree

_SHORTEST_COMMIT = 7
_MESSAGE_BYTES = 64 * limits.KIB
_NAMED_LEFT_OUT = 3
_VERIFIED_FACTS = (
    *("commit", "base", "checks", "pristine", "file_count", "added", "removed"),
    *("left_out", "left_out_count", "warnings", "revives", "method", "message"),
)


def unproved(worktree: Worktree, job: PendingJob, outcome: JobOutcome) -> str:
    """Why the job's evidence does not prove its commit. Empty if it does."""
    passed = job.passed if job.commit == outcome.commit else []
    missing = [command for command in worktree.checks or outcome.checks if command not in passed]
    return f"There is no evidence that `{missing[0]}` passed on this commit." if missing else ""


def verification_of(worktree: Worktree, job: PendingJob, outcome: JobOutcome) -> Verification:
    facts = {name: getattr(outcome, name) for name in _VERIFIED_FACTS}
    return Verification(failure=outcome.failure or unproved(worktree, job, outcome), job_id=job.id, **facts)


def merge_failure(worktree: Worktree, job: PendingJob, outcome: JobOutcome) -> str:
    """Why the merge that was built may not land. Empty if it may."""
    reviewed = worktree.verification
    if not job.commit and reviewed.pristine:
        job = PendingJob(commit=reviewed.commit, passed=reviewed.checks)
    if failure := outcome.failure or unproved(worktree, job, outcome):
        return failure
    if worktree.checks or outcome.checks or worktree.merge.no_checks:
        return ""
    return f"{worktree.target} no longer has any checks. Run them again to review it as it is."


def word_of(request: CompleteTaskRequest | MergeWorkRequest, caller: Token) -> Merge:
    given = Merge(operator=caller.name, reviewed_commit=request.commit, no_checks=request.no_checks)
    given.method = request.method
    given.message = request.message
    return given


def accepted(worktree: Worktree, word: Merge, *, revive: bool) -> Merge:
    """An operator's word to merge, made whole. Raises unless it names what was shown and accepts what that lacks."""
    checked, named = worktree.verification, word.reviewed_commit.strip()
    limits.check_size("The message", len(word.message.encode()), _MESSAGE_BYTES)
    if word.method not in MergeMethod.values() or "\0" in word.message:
        raise TrussError(Reason.INVALID, "Choose merge, squash or rebase, and a message with no NUL character.")
    if len(named) < _SHORTEST_COMMIT:
        raise TrussError(Reason.INVALID, "Name the commit that you reviewed, by its first 7 digits or more.")
    if not checked.commit.startswith(named.lower()):
        why = f"The commit that is ready is {checked.commit[:12]}, not {named[:12]}. Review it again."
        raise TrussError(Reason.BRANCH_MOVED, why)
    if checked.revives and not revive:
        advice = "Take that out of its branch, or review it again and merge it with --revive."
        raise TrussError(Reason.BRANCH_MOVED, f"It would bring back what {worktree.target} has dropped. {advice}")
    if not checked.checks and not word.no_checks:
        subject = "This card" if worktree.HasField("card") else "This worktree"
        why = f"{subject} has no checks, so nothing is proved. Add one, or merge it with --no-checks."
        raise TrussError(Reason.NO_CHECKS, why)
    return Merge(
        operator=word.operator,
        reviewed_commit=checked.commit,
        no_checks=word.no_checks,
        method=word.method or checked.method,
        message=word.message.strip() or checked.message,
    )


def caveats(checked: Verification) -> str:
    """What a person should know before they merge it."""
    left_out = [each.path for each in checked.left_out if not each.ignored]
    more = " and more" if left_out[_NAMED_LEFT_OUT:] else ""
    sentences = [
        "" if checked.checks else "It has no checks, so nothing is proved.",
        f"Left out: {', '.join(left_out[:_NAMED_LEFT_OUT])}{more}." if left_out else "",
        *checked.warnings,
    ]
    return " ".join(filter(None, sentences))
