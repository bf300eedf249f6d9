"""A worktree's folder as a check would commit it, beside its target."""

from dataclasses import dataclass

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.checking import MOST_PATHS
from truss_agent.features.worktrees.committing import draft_tree
from truss_agent.features.worktrees.target import find_target
from truss_agent.features.worktrees.tips import card_ref
from truss_agent.features.worktrees.worktrees import Record, Worktrees
from truss_agent.machine.git.diffs import between
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import valid_text
from truss_api.errors import Reason, TrussError
from truss_api.v1.task_worktree_pb2 import CompareBranchResponse

_OLD_GIT = (128, 129)


@dataclass(frozen=True)
class Draft:
    git: Git
    # The branch's tip, the target's, and where the two parted.
    tip: str
    onto: str
    base: str
    tree: str
    # How many files differ between `tree` and the folder's HEAD.
    uncommitted: int

    async def comparison(self) -> CompareBranchResponse:
        found = await compare(self.git, self.onto, self.base, self.tip, self.tree)
        found.tip = self.tip
        return found


async def target_of(worktree_id: str, record: Record) -> str:
    """Its target's tip, as this host last heard. Empty if there is no such branch."""
    project = Git.at_top(record.root)
    if record.away:
        return await project.resolve(card_ref(worktree_id, "target"))
    return (await find_target(project, record.target)).tip


async def read_draft(worktrees: Worktrees, worktree_id: str) -> Draft:
    record = worktrees.record(worktree_id)
    if not record or not record.whole:
        raise TrussError(Reason.NOT_FOUND, "That worktree has no folder on this host now. A prompt prepares it again.")
    git = worktrees.git(worktree_id)
    tip = await repo.require_tip(git, record.branch)
    if not (onto := await target_of(worktree_id, record)):
        advice = f"Give it another with `trussctl worktree target {worktree_id[:8]} BRANCH`."
        raise TrussError(Reason.NOT_FOUND, f"Its target, {record.target}, is gone. {advice}")
    # In the midst of a merge or a rebase, the files have what the target brought.
    merging = await git.resolve("MERGE_HEAD")
    base = await git.text("merge-base", onto, "HEAD", *filter(None, [merging]), ok=(0, 1))
    tree, uncommitted = await draft_tree(git, record, record.included)
    return Draft(git, tip, onto, base or await git.commit_or_nothing(""), tree, uncommitted)


async def compare(git: Git, onto: str, base: str, commit: str, tree: str) -> CompareBranchResponse:
    """The files that `tree` changes since `base`, and how `commit` would merge with the target."""
    changes = await between(git, base, tree).changes() if base else []
    found = CompareBranchResponse(base=base, file_count=len(changes))
    found.files.extend(change.message() for change in changes[:MOST_PATHS])
    found.behind = int(await git.text("rev-list", "--count", f"{commit}..{onto}"))
    if found.behind and base:
        trial = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", onto, commit)
        records = await git.records(*trial, ok=(0, 1, *_OLD_GIT))
        found.conflicts.extend(map(valid_text, records[1:MOST_PATHS]))
        found.conflicts_unknown = not records
    return found
