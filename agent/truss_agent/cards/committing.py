"""Committing what an agent left in its workspace."""

from truss_agent.cards import repository as repo
from truss_agent.cards.setback import Setback
from truss_agent.git.runner import Git
from truss_api.errors import TrussError
from truss_api.v1.task_job_pb2 import SETBACK_REJECTED


async def commit_for_review(workspace: Git, branch: str, message: str) -> None:
    """As the user would, with their hooks."""
    if await repo.current_branch(workspace) != branch:
        raise Setback(SETBACK_REJECTED, f"{workspace.folder} is no longer on {branch}. Bring the work back to it.")
    merging = await workspace.resolve("MERGE_HEAD")
    if merging and (marked := await _conflict_markers(workspace)):
        raise Setback(SETBACK_REJECTED, f"Conflict markers are left at {repo.some_of(marked)}.")
    if merging or await repo.uncommitted(workspace):
        await repo.require_identity(workspace)
        try:
            await workspace.patient().run("add", "--all")
            await workspace.patient().run("commit", "--no-edit", *(() if merging else ("--message", message)))
        except TrussError as error:
            why = f"The work could not be committed; a hook may have refused it.\n{error.message}"
            raise Setback(SETBACK_REJECTED, why) from error


async def commit_as_it_stands(workspace: Git, branch: str, message: str) -> None:
    """For a workspace that is about to be lost: past hooks and conflicts, and from whichever branch it is on."""
    git = workspace.unobserved().patient()
    tip = await repo.require_tip(git, branch)
    await git.run("add", "--all")
    tree = await git.text("write-tree")
    heads = [await git.resolve(name) for name in ("HEAD", "MERGE_HEAD")]
    others = [head for head in heads if head and not await repo.contains(git, tip, head)]
    if others or tree != await git.resolve(f"{tip}^{{tree}}"):
        parents = (word for parent in (tip, *others) for word in ("-p", parent))
        commit = await git.text("commit-tree", "--no-gpg-sign", *parents, tree, stdin=f"{message}\n".encode())
        await git.run("update-ref", repo.ref(branch), commit, tip)


async def _conflict_markers(workspace: Git) -> list[str]:
    """Each as `path:line`. A line that either side already had, such as a heading's underline, is none."""

    async def new_since(side: str) -> list[str]:
        complaints = await workspace.text("diff", "--check", side, ok=(0, 2))
        return [line.rpartition(":")[0] for line in complaints.splitlines() if line.endswith("conflict marker")]

    theirs = set(await new_since("MERGE_HEAD"))
    return [place for place in await new_since("HEAD") if place in theirs]
