"""What a worktree must show before it is ready or lands. It rests on stored evidence, never on a node's word."""

from collections import Counter
from collections.abc import Sequence

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1.pull_pb2 import PULL_STATE_MERGED
from truss_api.v1.task_pb2 import Merge, MergeMethod, PendingJob, Verification
from truss_api.v1.task_service_pb2 import CompleteTaskRequest
from truss_api.v1.token_pb2 import Token
from truss_api.v1.work_pb2 import WORK_STATE_READY
from truss_api.v1.work_service_pb2 import MergeWorkRequest
from truss_api.wording import flaky_words
from truss_link.job_pb2 import JobOutcome
from truss_server.work import pull_gate
from truss_server.work.states import changed_since_checked, has_open_pull
from truss_server.work.worktree_pb2 import AskedPull, Journey, Worktree

_SHORTEST_COMMIT = 7
_MESSAGE_BYTES = 64 * limits.KIB
_NAMED_LEFT_OUT = 3
_NO_EVIDENCE = "There is no evidence that `{}` passed on this commit."
_VERIFIED_FACTS = (
    *("commit", "base", "checks", "pristine", "file_count", "added", "removed"),
    *("left_out", "left_out_count", "warnings", "revives", "method", "message", "flaky"),
)


def unproved(worktree: Worktree, job: PendingJob, outcome: JobOutcome) -> str:
    """Why the job's evidence does not prove its commit. Empty if it does."""
    passed = job.passed if job.commit == outcome.commit else []
    missing = [command for command in worktree.checks or outcome.checks if command not in passed]
    return _NO_EVIDENCE.format(missing[0]) if missing else ""


def checks_of(worktree: Worktree) -> Journey.Checks:
    return Journey.Checks(commands=worktree.checks, subfolder=worktree.subfolder if worktree.checks else "")


def owed_by(worktree: Worktree) -> list[Journey.Checks]:
    """What its train has it pass, beyond its own checks."""
    return [each for each in worktree.seat.journey.owed if each != checks_of(worktree)]


def unproved_together(worktrees: Sequence[Worktree], job: PendingJob, outcome: JobOutcome) -> str:
    """The same for the checks of several. A command has to pass in each folder where one of them runs it."""
    checks = {
        (command, each.subfolder)
        for each in (*map(checks_of, worktrees), *owed_by(worktrees[0]))
        for command in each.commands or outcome.project_checks
    }
    passed = job.passed if job.commit == outcome.commit else []
    missing = Counter(command for command, _ in checks) - Counter(passed)
    return _NO_EVIDENCE.format(min(missing)) if missing else ""


def verification_of(worktree: Worktree, job: PendingJob, outcome: JobOutcome) -> Verification:
    facts = {name: getattr(outcome, name) for name in _VERIFIED_FACTS}
    blame = outcome.blame if outcome.HasField("blame") else None
    return Verification(
        failure=outcome.failure or unproved(worktree, job, outcome), job_id=job.id, blame=blame, **facts
    )


def merge_failure(worktree: Worktree, job: PendingJob, outcome: JobOutcome) -> str:
    """Why the merge that was built may not land. Empty if it may."""
    reviewed = worktree.verification
    if worktree.merge.pull_url or has_open_pull(worktree):
        return pull_gate.why_not_now(worktree)
    if not job.commit and reviewed.pristine:
        job = PendingJob(commit=reviewed.commit, passed=reviewed.checks)
    if failure := unproved(worktree, job, outcome):
        return failure
    if worktree.checks or outcome.checks or worktree.merge.no_checks:
        return ""
    return f"{worktree.target} no longer has any checks. Run them again to review it as it is."


def word_of(request: CompleteTaskRequest | MergeWorkRequest, caller: Token) -> Merge:
    given = Merge(operator=caller.name, reviewed_commit=request.commit, no_checks=request.no_checks)
    given.method = request.method
    given.message = request.message
    given.when_green = request.when_green
    given.pull_url = request.pull_url
    return given


def accepted(worktree: Worktree, word: Merge, *, revive: bool) -> Merge:
    """An operator's word to merge, made whole. Raises unless it names what was shown and accepts what that lacks."""
    checked = worktree.verification
    limits.check_size("The message", len(word.message.encode()), _MESSAGE_BYTES)
    if word.method not in MergeMethod.values() or "\0" in word.message:
        raise TrussError(Reason.INVALID, "Choose merge, squash or rebase, and a message with no NUL character.")
    require_shown(checked, word.reviewed_commit)
    if word.pull_url and not (has_open_pull(worktree) and worktree.pull.url == word.pull_url):
        raise TrussError(Reason.CHANGED_MEANWHILE, "Its pull request is no longer open. Look at it again.")
    if checked.revives and not revive:
        advice = "Take that out of its branch, or review it again and merge it with --revive."
        raise TrussError(Reason.BRANCH_MOVED, f"It would bring back what {worktree.target} has dropped. {advice}")
    if not (checked.checks or word.no_checks or (has_open_pull(worktree) and worktree.pull.ci)):
        subject = "This card" if worktree.HasField("card") else "This worktree"
        why = f"{subject} has no checks, so nothing is proved. Add one, or merge it with --no-checks."
        raise TrussError(Reason.NO_CHECKS, why)
    whole = Merge(operator=word.operator, reviewed_commit=checked.commit, no_checks=word.no_checks)
    whole.message = word.message.strip()
    if has_open_pull(worktree):
        pull_gate.require_mergeable(worktree, when_green=word.when_green)
        whole.method = pull_gate.method_for(worktree, word.method)
        whole.pull_url, whole.when_green = worktree.pull.url, word.when_green
    elif word.when_green:
        advice = f"Open one with `trussctl worktree pr {worktree.id[:8]}`, or merge it here without --when-green."
        raise TrussError(Reason.MOVE_REFUSED, f"It has no open pull request to wait for. {advice}")
    else:
        whole.method = word.method or checked.method
        whole.message = whole.message or checked.message
    return whole


def require_shown(checked: Verification, commit: str) -> None:
    """Raises unless the commit that a person names is the one that was checked."""
    named = commit.strip()
    if len(named) < _SHORTEST_COMMIT:
        raise TrussError(Reason.INVALID, "Name the commit that you reviewed, by its first 7 digits or more.")
    if not checked.commit.startswith(named.lower()):
        why = f"The commit that is ready is {checked.commit[:12]}, not {named[:12]}. Review it again."
        raise TrussError(Reason.BRANCH_MOVED, why)


def require_pushable(worktree: Worktree, commit: str, wish: AskedPull | None, *, despite_checks: bool) -> None:
    """Only the commit that was shown goes, and one whose checks failed never to where it could be merged."""
    checked, short_id = worktree.verification, worktree.id[:8]
    is_ready = worktree.state == WORK_STATE_READY
    if not is_ready and (not (checked.commit and checked.failure) or changed_since_checked(worktree)):
        why = f"It has not been checked as it is now. Run `trussctl worktree check {short_id}`."
        raise TrussError(Reason.MOVE_REFUSED, why)
    require_shown(checked, commit)
    if checked.revives:
        why = f"It would bring back what {worktree.target} has dropped. Take that out of its branch first."
        raise TrussError(Reason.BRANCH_MOVED, why)
    if worktree.pull.state == PULL_STATE_MERGED:
        raise TrussError(Reason.MOVE_REFUSED, f"{worktree.pull.label} is merged already.")
    if is_ready:
        return
    if worktree.failed_commit != checked.commit:
        raise TrussError(Reason.MOVE_REFUSED, checked.failure.partition("\n")[0])
    if wish is not None and wish.HasField("draft"):
        allowed = wish.draft
    elif has_open_pull(worktree):
        allowed = worktree.pull.draft
    else:
        allowed = wish is None and despite_checks
    if not allowed:
        advice = f"Mend that, or share it as a draft with `trussctl worktree pr {short_id} --draft`."
        raise TrussError(Reason.MOVE_REFUSED, f"Its checks failed. {advice}")


def caveats(checked: Verification) -> str:
    """What a person should know before they merge it."""
    left_out = [each.path for each in checked.left_out if not each.ignored]
    more = " and more" if left_out[_NAMED_LEFT_OUT:] else ""
    sentences = [
        "" if checked.checks else "It has no checks, so nothing is proved.",
        f"Left out: {', '.join(left_out[:_NAMED_LEFT_OUT])}{more}." if left_out else "",
        *map(flaky_words, checked.flaky),
        *checked.warnings,
    ]
    return " ".join(filter(None, sentences))
