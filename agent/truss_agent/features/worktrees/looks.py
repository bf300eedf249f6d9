"""A diff without what the person has already been shown."""

import hashlib
from dataclasses import replace

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.tips import card_ref
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.git.diffs import Change, Comparison, between
from truss_agent.machine.git.runner import Git, nul_joined
from truss_api.v1.reading_pb2 import Look
from truss_link.host_work_pb2 import HoldLookRequest

_OLD_GIT = (128, 129)
# So that the same trees always give the same commit, and reading a diff again leaves no more behind.
_NOBODY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Truss"), ("EMAIL", "truss@localhost"), ("DATE", "2000-01-01T00:00:00Z"))
}


async def comparison(git: Git, now: Look, paths: list[str], start: str = "") -> Comparison:
    """Up to `now`, from its base or from `start`. Either way, a file has the version that it has in the whole diff."""
    whole = between(git, now.base, now.content, paths)
    shown = between(git, start, now.content, paths) if start else whole
    changes = await shown.changes()
    in_whole = {change.path: change for change in (await whole.changes(count_lines=False) if start else changes)}
    return replace(shown, known=[replace(each, version=_version(in_whole.get(each.path, each))) for each in changes])


async def as_seen(git: Git, seen: Look, base: str) -> str:
    """The tree that the work which was seen would have on today's base. Empty if that cannot be worked out.

    All in it was either shown or is the target's. A file in which the two conflict is as the target has it, so that
    the work's whole change to that file shows.
    """
    trees = [await git.resolve(f"{each}^{{tree}}") for each in (seen.base, seen.content)]
    if not all(trees):
        return ""
    if seen.base == base:
        return seen.content
    fork = await _commit(git, trees[0])
    sides = [await _commit(git, each, fork) for each in (base, trees[1])]
    merging = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *sides)
    merged, *conflicts = await git.records(*merging, ok=(0, 1, *_OLD_GIT)) or [""]
    return await _taken_back(git, merged, base, set(conflicts)) if conflicts else merged


async def hold(worktrees: Worktrees, request: HoldLookRequest) -> None:
    """In the project's repository, where the folder's diff and the checked commit's both find it."""
    record, look = worktrees.record(request.worktree_id), request.look
    project = Git.at_top(record.root if record else request.root)
    if record and not await project.resolve(f"{look.content}^{{tree}}"):
        own = worktrees.git(request.worktree_id)
        held = await _commit(own, look.content, look.base)
        await repo.take_objects(project, own, held)
    else:
        held = await _commit(project, look.content, look.base)
    await project.unobserved().run("update-ref", card_ref(request.worktree_id, "looked"), held)


async def release(project: Git, worktree_id: str) -> None:
    await project.unobserved().run("update-ref", "-d", card_ref(worktree_id, "looked"))


def _version(change: Change) -> str:
    sides = f"{change.old_mode} {change.old_blob} {change.mode} {change.blob}"
    return hashlib.sha256(sides.encode()).hexdigest()[:32]


async def _commit(git: Git, content: str, *parents: str) -> str:
    """One on no branch, with the files of a commit or a tree."""
    options = [word for parent in parents for word in ("-p", parent)]
    making = ("commit-tree", "--no-gpg-sign", *options, "-m", "As it was reviewed", f"{content}^{{tree}}")
    return await git.using(**_NOBODY).text(*making)


async def _taken_back(git: Git, tree: str, base: str, paths: set[str]) -> str:
    """The tree, with these paths as the base has them."""
    changes = await between(git, tree, base, renames=False).changes(count_lines=False)
    entries = [f"{change.mode} {change.blob}\t{change.path}" for change in changes if change.path in paths]
    with git.unobserved().using("core.sparseCheckout=false").with_empty_index() as (indexed, _):
        await indexed.run("read-tree", tree)
        await indexed.run("update-index", "-z", "--index-info", stdin=nul_joined(entries))
        return await indexed.text("write-tree")
