"""What a pull request must show before Truss asks its forge to merge it."""

from typing import NamedTuple

from truss_api.enums import value_of, word
from truss_api.errors import Reason, TrussError
from truss_api.v1 import pull_pb2 as pb
from truss_api.v1 import work_pb2
from truss_api.v1.pull_pb2 import PullRequest
from truss_api.v1.task_pb2 import MergeMethod
from truss_api.v1.work_pb2 import NextStep
from truss_api.wording import plural
from truss_server.core.names import one_line
from truss_server.work.worktree_pb2 import Worktree

_NAMED_JOBS = 3
_NAME_CHARACTERS = 60


class Objection(NamedTuple):
    # A few words, to follow the pull request's label.
    summary: str
    # A sentence. In the table below, it may name fields of the pull request.
    refusal: str
    tone: pb.Tone.ValueType = pb.TONE_WAITING
    step: NextStep.ValueType = work_pb2.NEXT_STEP_MERGE_WHEN_GREEN
    # It can end with no change to the commit or to the pull request itself.
    may_pass: bool = True


_DRAFT = Objection(
    "Draft",
    "{label} is a draft. Mark it ready for review first.",
    step=work_pb2.NEXT_STEP_LEAVE_DRAFT,
    may_pass=False,
)
# The gravest first.
_BLOCKS = {
    pb.MERGE_BLOCK_CONFLICTS: Objection(
        "Conflicts with {base_branch}",
        "{label} conflicts with {base_branch}.",
        pb.TONE_BAD,
        work_pb2.NEXT_STEP_RESOLVE,
        may_pass=False,
    ),
    pb.MERGE_BLOCK_CHANGES_REQUESTED: Objection(
        "Changes requested", "A reviewer has asked for changes to {label}.", pb.TONE_BAD
    ),
    pb.MERGE_BLOCK_BEHIND: Objection(
        "Behind {base_branch}",
        "{label} must first have all of {base_branch}. Sync it, and push.",
        step=work_pb2.NEXT_STEP_SYNC,
        may_pass=False,
    ),
    pb.MERGE_BLOCK_NEEDS_REVIEW: Objection("Waiting for review", "{label} needs an approving review."),
    pb.MERGE_BLOCK_OPEN_THREADS: Objection("Unresolved threads", "{label} has threads that must be resolved first."),
    pb.MERGE_BLOCK_RULE: Objection("Held by a rule", "A rule of the repository holds {label} back. See {url}."),
    pb.MERGE_BLOCK_NOT_KNOWN_YET: Objection(
        "Waiting for {forge_name}", "{forge_name} is still working out whether {label} can be merged."
    ),
}


def objections(worktree: Worktree) -> list[Objection]:
    """All that speaks against merging the commit that was checked. The first is the one to act on."""
    return [*filter(None, [commit_objection(worktree)]), *forge_objections(worktree.pull)]


def commit_objection(worktree: Worktree) -> Objection | None:
    pull, commit = worktree.pull, worktree.verification.commit
    if pull.state != pb.PULL_STATE_OPEN or pull.head_commit == commit:
        return None
    if pull.head_commit != worktree.known_head:
        why = f"{pull.label} has commits that this worktree lacks. Sync it, and review them."
        return Objection(f"New commits on {pull.forge_name}", why, step=work_pb2.NEXT_STEP_SYNC, may_pass=False)
    if commit and worktree.push.commit == commit:
        return Objection(f"Waiting for {pull.forge_name}", f"{pull.label} does not show the last push yet.")
    why = f"{pull.label} lacks the latest work. Push it first."
    return Objection("Ready to push", why, step=work_pb2.NEXT_STEP_PUSH, may_pass=False)


def forge_objections(pull: PullRequest) -> list[Objection]:
    """What is bad comes before what is only not done yet."""
    no_step = work_pb2.NEXT_STEP_UNSPECIFIED
    if pull.state == pb.PULL_STATE_MERGED:
        return [Objection("Merged", f"{pull.label} is merged already.", pb.TONE_GOOD, no_step, may_pass=False)]
    if pull.state != pb.PULL_STATE_OPEN:
        summary, why = "Closed", f"{pull.label} was closed without a merge."
        if went_astray(pull):
            summary = f"Merged into {pull.base_branch} instead"
            why = f"{pull.label} was merged into {pull.base_branch}, so this worktree's target still lacks its work."
        return [Objection(summary, why, pb.TONE_BAD, work_pb2.NEXT_STEP_OPEN_PULL, may_pass=False)]
    if pull.queued:
        why = f"{pull.label} is in {pull.forge_name}'s merge queue already."
        return [Objection("In the merge queue", why, step=no_step, may_pass=False)]
    found = [
        *([_jobs_objection(pull)] if pull.ci in (pb.CI_STATE_FAILED, pb.CI_STATE_RUNNING) else []),
        *([_filled(_DRAFT, pull)] if pull.draft else []),
        *(_filled(each, pull) for block, each in _BLOCKS.items() if block in pull.blocks),
    ]
    return sorted(found, key=lambda each: each.tone != pb.TONE_BAD)


def gravest(found: list[Objection]) -> Objection | None:
    """The reason to give for a refusal: one that no waiting will end, if there is one."""
    return min(found, key=lambda each: each.may_pass, default=None)


def require_mergeable(worktree: Worktree, *, when_green: bool) -> None:
    objection = gravest(objections(worktree))
    if objection and not (objection.may_pass and when_green):
        can_wait = objection.may_pass and objection.tone == pb.TONE_WAITING
        advice = " With --when-green the merge waits for that." if can_wait else ""
        raise TrussError(Reason.MOVE_REFUSED, objection.refusal + advice)


def why_not_now(worktree: Worktree) -> str:
    """Why the word that was given cannot be carried out, as the pull request stands now. Empty if it can."""
    pull, merge = worktree.pull, worktree.merge
    if pull.url != merge.pull_url:
        return f"It has the pull request {pull.label} now. Merge it again, and it goes through that."
    if objection := gravest(objections(worktree)):
        return objection.refusal
    if not (worktree.verification.checks or merge.no_checks or pull.ci == pb.CI_STATE_PASSED):
        return f"It has no checks and {pull.label} has no jobs, so nothing is proved. Merge it with --no-checks."
    return ""


def is_worth_waiting(worktree: Worktree) -> bool:
    """For a word to merge when green. While its forge cannot be read, nothing is known to be."""
    pull = worktree.pull
    if pull.url != worktree.merge.pull_url:
        return False
    objection = gravest(objections(worktree))
    return objection.may_pass if objection else bool(pull.problem) or pull.young


def method_for(worktree: Worktree, asked: MergeMethod.ValueType) -> MergeMethod.ValueType:
    """The one that was asked for, or else that of truss.toml, or else the one that the repository prefers."""
    pull = worktree.pull
    allowed = [value_of(MergeMethod, each) for each in pull.methods]
    if not allowed:
        raise TrussError(
            Reason.MOVE_REFUSED, f"{pull.repository} allows no way to merge that Truss has. See {pull.url}."
        )
    if asked and asked not in allowed:
        why = f"{pull.repository} does not allow {word(MergeMethod, asked)}. It allows {', '.join(pull.methods)}."
        raise TrussError(Reason.MOVE_REFUSED, why)
    return next(each for each in (asked, worktree.verification.method, allowed[0]) if each in allowed)


def went_astray(pull: PullRequest) -> bool:
    """It was merged into another branch than the target, and so is kept as one that was closed."""
    return pull.state == pb.PULL_STATE_CLOSED and bool(pull.merge_commit)


def leads_to(pull: PullRequest, target: str) -> bool:
    """A target may have its remote's name in front."""
    return pull.base_branch in (target, target.partition("/")[2])


def _jobs_objection(pull: PullRequest) -> Objection:
    counted = [job for job in pull.jobs if job.state != pb.JOB_STATE_SKIPPED]
    total = plural(len(counted), "job")
    if failed := [job for job in counted if job.state == pb.JOB_STATE_FAILED]:
        why = f"{_names(failed)} failed on {pull.label}."
        return Objection(f"{len(failed)} of {total} failed", why, pb.TONE_BAD, work_pb2.NEXT_STEP_FIX_JOBS)
    if pull.ci == pb.CI_STATE_FAILED:
        return Objection("Jobs failed", f"A job failed on {pull.label}.", pb.TONE_BAD, work_pb2.NEXT_STEP_FIX_JOBS)
    if unfinished := [job for job in counted if job.state != pb.JOB_STATE_PASSED]:
        why = f"{pull.label} has jobs that have not finished: {_names(unfinished)}."
        return Objection(f"{len(unfinished)} of {total} running", why)
    return Objection("Waiting for jobs", f"The jobs of {pull.label} have not been reported yet.")


def _names(jobs: list[pb.ForgeJob]) -> str:
    names = ", ".join(one_line(job.name, _NAME_CHARACTERS) for job in jobs[:_NAMED_JOBS])
    return f"{names} and {len(more)} more" if (more := jobs[_NAMED_JOBS:]) else names


def _filled(objection: Objection, pull: PullRequest) -> Objection:
    facts = {name: getattr(pull, name) for name in ("label", "url", "forge_name", "base_branch")}
    return objection._replace(summary=objection.summary.format(**facts), refusal=objection.refusal.format(**facts))
