"""Committing what an agent left in its workspace."""

import os
import re
from collections.abc import Collection

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.features.worktrees.folder import Change, Origins, folders_above, stored_name
from truss_agent.features.worktrees.left_out import Sorted, sort_changes
from truss_agent.features.worktrees.submodules import GITLINK
from truss_agent.machine.git.runner import UNTRACKED, Git, literal, nul_joined
from truss_agent.machine.text import valid_text
from truss_api.errors import Reason, TrussError
from truss_link.job_pb2 import CAUSE_REJECTED, Job

# What the reflog calls a commit of work that was left uncommitted.
_FOR_REVIEW = "truss: for review"
_ENCRYPTED = b"\0GITCRYPT\0"
_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")
_SYNC_MARKER = re.compile(rb"^>{7} ([0-9a-f]{40,64})\b", re.MULTILINE)


async def commit_for_review(workspace: Git, job: Job, origins: Origins, onto: str) -> None:
    """Commits all but what is to be left out. The user's hooks run, as they would for the user."""
    if await repo.current_branch(workspace) != job.branch:
        raise JobFailed(CAUSE_REJECTED, f"{workspace.folder} is no longer on {job.branch}. Bring the work back to it.")
    merging = await repo.merge_head(workspace)
    if (merging or await workspace.files("--unmerged")) and (marked := await _conflict_markers(workspace, merging)):
        raise JobFailed(CAUSE_REJECTED, f"Conflict markers are left at {repo.some_of(marked)}.")
    await _stage(workspace, origins, job.included, onto)
    if not merging and not await workspace.records("diff-index", "--cached", "-z", "--name-only", "HEAD"):
        return
    await repo.require_identity(workspace)
    message = await _message(workspace, job, onto)
    git = workspace if merging else workspace.using(GIT_REFLOG_ACTION=_FOR_REVIEW)
    try:
        await git.patient().run("commit", "--no-edit", *(() if merging else ("--message", message)))
    except TrussError as error:
        if error.reason is not Reason.BUSY and await _has_commit_hook(workspace):
            why = f"The work could not be committed; a hook may have refused it.\n{error.message}"
            raise JobFailed(CAUSE_REJECTED, why) from error
        raise


async def commits_for_review(workspace: Git) -> set[str]:
    """Those that `commit_for_review` made there, but for merges."""
    entries = ("log", "--walk-reflogs", "--no-show-signature", "--format=%H", f"--grep-reflog=^{_FOR_REVIEW}: ")
    return set((await workspace.text(*entries, "HEAD", "--")).split())


async def commit_as_it_stands(workspace: Git, job: Job, origins: Origins, onto: str) -> None:
    """Commits a workspace that is about to be lost: past hooks and conflicts, and from whichever branch it is on."""
    git = workspace.unobserved().patient()
    tip = await repo.require_tip(git, job.branch)
    await _stage(git, origins, job.included, onto or tip)
    tree = await git.text("write-tree")
    heads = [await git.resolve(name) for name in ("HEAD", "MERGE_HEAD")]
    others = [head for head in heads if head and not await repo.contains(git, tip, head)]
    if others or tree != await git.resolve(f"{tip}^{{tree}}"):
        parents = (word for parent in (tip, *others) for word in ("-p", parent))
        message = f"Unfinished: {job.title}\n".encode()
        commit = await git.text("commit-tree", "--no-gpg-sign", *parents, tree, stdin=message)
        await git.run("update-ref", repo.ref(job.branch), commit, tip)


async def draft_tree(workspace: Git, origins: Origins, included: Collection[str]) -> tuple[str, int]:
    """The tree that a commit for review would have, and how many files that would commit. It changes no file.

    With nothing to commit, the commit at HEAD stands for the tree.
    """
    taken = (await sort_changes(workspace, origins, included)).taken
    if not taken:
        return await workspace.resolve("HEAD"), 0
    with workspace.unobserved().using("core.sparseCheckout=false").with_empty_index() as (git, _):
        await git.run("read-tree", "HEAD")
        await _apply(git, Sorted(taken))
        return await git.text("write-tree"), len(taken)


async def undo_own_changes(workspace: Git, origins: Origins) -> None:
    """Takes back what Truss's commands did to tracked files, which would stand in the way of a merge."""
    changed = await workspace.records("diff", "-z", "--name-only", "--no-renames")
    if ours := [name for name in changed if origins.may_destroy(workspace.folder, name)]:
        await workspace.run("checkout-index", "--force", "--index", "-z", "--stdin", stdin=nul_joined(ours))


async def require_fit_to_land(git: Git, job: Job, origins: Origins, base: str, commit: str) -> None:
    """Rejects what an agent's own commits may hold, and the diff does not show for what it is."""
    if origins.private:
        added = await git.records("log", "-z", "--format=", "--name-only", "--no-renames", f"{base}..{commit}", "--")
        private = sorted({name for name in added if stored_name(name) in origins.private} - set(job.included))
        if private := [name for name in private if not await git.resolve(f"{base}:{name}")]:
            advice = "Take that out of every one of them, not just the last."
            raise JobFailed(
                CAUSE_REJECTED, f"The branch's commits hold {repo.some_of(private)}, which is private. {advice}"
            )
    if marked := await _committed_markers(git, base, commit):
        raise JobFailed(CAUSE_REJECTED, f"Conflict markers are left in {repo.some_of(marked)}.")
    if plain := await _unencrypted(git, base, commit):
        advice = "Run `git-crypt unlock` in the project on this host, and make those commits again."
        raise JobFailed(CAUSE_REJECTED, f"git-crypt did not encrypt {repo.some_of(plain)}. {advice}")
    for path, is_new, linked in await _gitlinks(git, "diff-tree", "-r", base, commit):
        if is_new and path not in await _submodules(git, "--blob", f"{commit}:.gitmodules"):
            advice = f"Run `git rm --cached {path}`, remove its .git, and commit its files."
            raise JobFailed(CAUSE_REJECTED, f"{path} is a repository, and would land as an empty folder. {advice}")
        if await _is_unpublished(git, path, linked):
            why = f"The submodule {path} is on a commit that none of its remotes has, so nobody else could get it."
            raise JobFailed(CAUSE_REJECTED, why)


async def _message(workspace: Git, job: Job, onto: str) -> str:
    """The title, for a card and for a chat's first commit. A chat's later ones name their files."""
    is_card = bool(job.fence)
    if is_card or not await workspace.text("rev-list", "--max-count=1", f"{onto}..HEAD", "--"):
        return job.title
    names = await workspace.records("diff-index", "--cached", "-z", "--name-only", "HEAD")
    return valid_text(f"Update {repo.some_of([' '.join(name.split()) for name in names], 3)}")


async def _stage(git: Git, origins: Origins, included: Collection[str], onto: str) -> None:
    """Makes the index hold what is taken, and nothing that is left out, whatever the agent has staged."""
    git = git.patient()
    if links := [path for path, is_new, _ in await _gitlinks(git, "diff-index", "--cached", onto) if is_new]:
        declared = await _submodules(git, "--file", ".gitmodules")
        strays = [path for path in links if path not in declared and os.path.lexists(git.folder / path / ".git")]
        await _update_index(git, ("--force-remove",), strays)
    found = await sort_changes(git, origins, included)
    found.taken += await _included_though_ignored(git, origins, included)
    await _apply(git, found)


async def _apply(git: Git, found: Sorted) -> None:
    if staged := [change.path for change in found.left if change.staged]:
        unstage = ("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", "HEAD")
        await git.run(*unstage, stdin=nul_joined(literal(staged)))
    # Unlike `git add`, this reaches into a nested repository and beyond a sparse checkout.
    await _update_index(git, ("--force-remove",), [change.path for change in found.taken if change.deleted])
    present = [
        change.path for change in found.taken if not change.deleted and os.path.lexists(git.folder / change.path)
    ]
    await _update_index(git, ("--add", "--remove", "--replace"), present)


async def _update_index(git: Git, options: tuple[str, ...], paths: list[str]) -> None:
    if paths:
        await git.run("update-index", *options, "-z", "--stdin", stdin=nul_joined(paths))


async def _included_though_ignored(git: Git, origins: Origins, included: Collection[str]) -> list[Change]:
    """A folder is included without the private files in it, which nobody was shown."""
    names = await git.files(*UNTRACKED, "--ignored", "--", *literal(included)) if included else []
    private = set(origins.private) - set(included)
    wanted = [name for name in names if private.isdisjoint(map(stored_name, (name, *folders_above(name))))]
    return [Change(name, untracked=True) for name in wanted if not name.endswith("/")]


async def _unencrypted(git: Git, base: str, commit: str) -> list[str]:
    """The changed files that git-crypt is to hide and did not, as in a clone that has no key."""
    changed = await git.records("diff-tree", "-r", "-z", "--name-only", "--diff-filter=AM", base, commit)
    answers = await git.records("check-attr", "-z", "--stdin", "filter", stdin=nul_joined(changed))
    secret = [path for path, name in zip(answers[::3], answers[2::3], strict=True) if name.startswith("git-crypt")]
    plain = []
    for path in secret:
        is_file = (await git.text("ls-tree", commit, "--", *literal([path]))).startswith("100")
        if is_file and (await git.run("cat-file", "blob", f"{commit}:{path}"))[: len(_ENCRYPTED)] not in (
            _ENCRYPTED,
            b"",
        ):
            plain.append(path)
    return plain


async def _gitlinks(git: Git, *comparison: str) -> list[tuple[str, bool, str]]:
    """The links to other repositories that differ: each one's path, whether it is new, and its commit."""
    fields = await git.records(comparison[0], "-z", "--raw", "--no-abbrev", *comparison[1:])
    links = []
    for facts, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, _, linked, _ = facts.removeprefix(":").split()
        if new_mode == GITLINK:
            links.append((path, old_mode != GITLINK, linked))
    return links


async def _submodules(git: Git, *source: str) -> set[str]:
    entries = await git.records("config", "-z", *source, "--get-regexp", r"^submodule\..*\.path$", ok=(0, 1))
    return {entry.partition("\n")[2] for entry in entries}


async def _is_unpublished(git: Git, path: str, commit: str) -> bool:
    """False if the submodule is not checked out here, and so nothing is known."""
    inner = git.inside(path)
    if not inner or not await inner.resolve(f"{commit}^{{commit}}"):
        return False
    return not await inner.text("for-each-ref", "--count=1", "--contains", commit, "refs/remotes", "refs/tags")


async def _has_commit_hook(git: Git) -> bool:
    hooks = git.folder / await git.text("rev-parse", "--git-path", "hooks")
    return any(os.access(hooks / name, os.X_OK) for name in _COMMIT_HOOKS)


async def _committed_markers(git: Git, base: str, commit: str) -> list[str]:
    """The files with a marker that a sync left. Each of those names a commit, unlike one in a test or a manual."""
    marked = []
    for path in await git.records(
        "diff-tree", "-r", "-z", "--name-only", "--diff-filter=AM", "-G^>>>>>>> ", base, commit
    ):
        for name in set(_SYNC_MARKER.findall(await git.run("cat-file", "blob", f"{commit}:{path}"))):
            if await git.resolve(f"{name.decode()}^{{commit}}"):
                marked.append(path)
                break
    return marked


async def _conflict_markers(workspace: Git, merging: str) -> list[str]:
    """Each as `path:line`. A line that either side already had, such as a heading's underline, is none."""

    async def new_since(side: str) -> list[str]:
        complaints = await workspace.text("diff", "--check", side, ok=(0, 2))
        return [line.rpartition(":")[0] for line in complaints.splitlines() if line.endswith("conflict marker")]

    theirs = set(await new_since(merging or "HEAD"))
    return [place for place in await new_since("HEAD") if place in theirs]
