"""Recognising work that reached its target without Truss: merged, squashed, rebased or picked."""

import re

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.machine.git.runner import Git
from truss_link import job_pb2 as pb

# How many of the target's commits are tried as the one that brought the work in.
_MOST_TRIED = 30
# A conflict, and then a git older than 2.38, which cannot merge without a checkout.
_UNMERGED = (1, 128, 129)
# The entries of a branch's reflog with which it only took in what was somewhere else already.
_TAKEN_IN = re.compile(r"(reset|branch: Reset|rebase|pull|truss: sync)\b.*|.*: Fast-forward")
# It tells a commit from others, and survives a rebase.
_IDENTITY = "%at %ae %s"


def merged_elsewhere(job: pb.Job, outcome: pb.JobOutcome, onto: str, tip: str) -> JobFailed:
    """What ends a job whose work the target has already."""
    outcome.commit, outcome.base = onto, tip
    return JobFailed(pb.CAUSE_MERGED_ELSEWHERE, f"{job.target} has all of this work already.")


async def has_all_work(git: Git, onto: str, branch: str, fork_point: str) -> bool:
    """Whether the target, at `onto`, has all that a branch has committed. Never for a branch with no work.

    `git` is where the branch is worked on, since its reflog there tells its own commits from those that it took in.
    `fork_point` is where it was last known to leave the target.
    """
    tip = await repo.tip_of(git, branch)
    if not tip or not (base := await repo.merge_base(git, onto, tip)):
        return False
    if base == tip:
        return await _made_commits(git, branch, fork_point, tip)
    if paths := await repo.changed_paths(git, base, tip):
        return await _has_changes(git, onto, base, tip, paths)
    # It adds nothing, which is also how it looks once it has merged a target that had squashed it.
    before = await git.text("rev-list", "--first-parent", "--no-merges", "--max-count=1", tip, "--not", onto, "--")
    if not before or not (base := await repo.merge_base(git, onto, before)):
        return False
    return await _has_changes(git, onto, base, before, await repo.changed_paths(git, base, before))


async def _made_commits(git: Git, branch: str, fork_point: str, tip: str) -> bool:
    """False for a branch that was only brought forward to the target, which its history alone cannot tell."""
    if fork_point in ("", tip) or not await git.resolve(f"{fork_point}^{{commit}}"):
        return False
    log = ("log", "-z", "--no-show-signature")
    entries = await git.records(*log, "--walk-reflogs", f"--format=%gs%n{_IDENTITY}", repo.ref(branch), "--")
    moves = [entry.partition("\n") for entry in entries]
    made = {commit for how, _, commit in moves if not _TAKEN_IN.fullmatch(how)}
    return not made.isdisjoint(await git.records(*log, f"--format={_IDENTITY}", f"{fork_point}..{tip}", "--"))


async def _has_changes(git: Git, onto: str, base: str, tip: str, paths: list[str]) -> bool:
    """Whether the target has taken in the changes from `base` to `tip`, whatever it has done to those files since."""
    if set(paths).isdisjoint(await repo.changed_paths(git, base, onto)):  # never there, or taken out again
        return False
    if await was_picked(git, onto, tip):
        return True
    for commit in dict.fromkeys([onto, *await _candidates(git, base, onto, set(paths))]):
        if await _adds_nothing(git, tip, commit):
            return not await _undid_since(git, base, tip, commit)
    return False


async def _adds_nothing(git: Git, tip: str, commit: str) -> bool:
    """Whether merging `tip` into the commit would leave that as it is."""
    merged = await git.text("merge-tree", "--write-tree", "--no-messages", commit, tip, ok=(0, *_UNMERGED))
    # After a conflict, more lines follow the tree's.
    return merged == await git.resolve(f"{commit}^{{tree}}")


async def _undid_since(git: Git, base: str, tip: str, commit: str) -> bool:
    """Whether the commit has an earlier state of the branch, part of which the branch has taken back since."""
    earlier = await git.text("rev-list", "--ancestry-path", "--skip=1", f"--max-count={_MOST_TRIED}", f"{base}..{tip}")
    for state in earlier.split():
        if await _adds_nothing(git, state, commit):
            as_if_merged = await repo.loose_commit(git, f"{commit}^{{tree}}", state, "Trial")
            if not await _adds_nothing(git, tip, as_if_merged):
                return True
    return False


async def was_picked(git: Git, onto: str, tip: str) -> bool:
    """Each of its commits has one with the same patch on the target. A merge commit never has."""
    return not await git.text("rev-list", "--cherry-pick", "--right-only", "--max-count=1", f"{onto}...{tip}", "--")


async def _candidates(git: Git, base: str, onto: str, paths: set[str]) -> list[str]:
    """The target's commits that change one of the paths, once all of them have been changed. Newest first."""
    options = ("-z", "--no-show-signature", "--reverse", "--topo-order", "--no-renames", "--name-only", "--format=/%H")
    found: dict[str, None] = {}
    untouched, commit = set(paths), ""
    for record in await git.records("log", *options, f"{base}..{onto}", "--"):
        name = record.removeprefix("\n")
        if name.startswith("/"):  # as no path does
            commit = name[1:]
        elif name in paths:
            untouched.discard(name)
            if not untouched:
                found[commit] = None
    return list(reversed(found))[:_MOST_TRIED]
