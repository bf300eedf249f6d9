"""Merging and rebasing in a scratch checkout, with the person's identity and signing."""

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import valid_text
from truss_api.errors import Reason, TrussError
from truss_link import job_pb2 as pb

MOST_CONFLICTS = 100

# No setting of the person's resolves, reorders or stashes anything, or moves another branch.
PLAIN = ("rerere.enabled=false", "rebase.updateRefs=false", "rebase.autoSquash=false", "rebase.rebaseMerges=false")
_MERGE = ("merge", "--no-ff", "--no-squash", "--no-edit", "--no-log", "--no-autostash", "--no-stat")


async def reset_to(scratch: Git, commit: str) -> None:
    await scratch.unobserved().patient().run("reset", "--quiet", "--hard", commit)


async def merge(scratch: Git, commit: str, message: str, *options: str) -> list[str]:
    """Makes a merge commit on HEAD, through the person's hooks. Returns the paths that conflict, if it cannot."""
    try:
        worded = ("--cleanup=whitespace", "--message", f"{message}\n")
        return await _conflicts_of(scratch, *_MERGE, "--commit", *options, *worded, commit)
    except TrussError as error:
        if error.reason is not Reason.GIT_FAILED:
            raise
        why = "Git would not make the commit: a hook may have refused it or its message, or signing failed."
        raise JobFailed(pb.CAUSE_UNSPECIFIED, f"{why} Mend that, and try again.\n{error.message}") from error


async def merge_files(scratch: Git, commit: str) -> list[str]:
    """Merges into the files and the index alone. Returns the paths that conflict, which are left so."""
    return await _conflicts_of(scratch.unobserved(), *_MERGE, "--no-commit", "--no-verify-signatures", commit)


async def rebase(scratch: Git, tip: str, onto: str, tree: str, since: str = "") -> str:
    """Makes the commits of `tip` again on `onto`. Returns the last, or nothing unless they end in this very tree.

    They do not if one of them conflicts, or if something was mended in a merge commit, which a rebase leaves out.
    The commits that `since` has are left out too.
    """
    await reset_to(scratch, tip)
    git = scratch.unobserved()
    if await _conflicts_of(
        git, "rebase", "--quiet", "--no-fork-point", "--no-autostash", "--onto", onto, since or onto
    ):
        await git.patient().run("rebase", "--abort")
        return ""
    return await git.resolve("HEAD") if await git.resolve("HEAD^{tree}") == tree else ""


def conflict(job: pb.Job, outcome: pb.JobOutcome, paths: list[str], subject: str = "It", other: str = "") -> JobFailed:
    """What ends a job whose work conflicts with its target, or with some `other` thing."""
    outcome.paths[:] = map(valid_text, paths[:MOST_CONFLICTS])
    outcome.conflicts_with = valid_text(other)
    work = job.worktree_id[:8]
    by_agent = f"`trussctl worktree send-back {work} --merge-target` hands that to the agent"
    by_hand = f"`trussctl worktree sync {work} --leave-conflicts` to you"
    why = f"{subject} conflicts with {other or job.target} in {repo.some_of(paths, 3)}."
    return JobFailed(pb.CAUSE_CONFLICT, f"{why} {by_agent}, and {by_hand}.")


async def unmerged_paths(git: Git) -> list[str]:
    return list(dict.fromkeys(entry.partition("\t")[2] for entry in await git.files("--unmerged")))


async def _conflicts_of(scratch: Git, *command: str) -> list[str]:
    try:
        await scratch.using(*PLAIN).patient().run(*command)
    except TrussError:
        if paths := await unmerged_paths(scratch):
            return paths
        raise
    return []
