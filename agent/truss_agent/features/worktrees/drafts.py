"""A worktree's folder as a check would commit it, beside its target."""

from dataclasses import dataclass

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.checking import MOST_PATHS
from truss_agent.features.worktrees.committing import draft_tree
from truss_agent.features.worktrees.refs import Listing
from truss_agent.features.worktrees.stacks.floors import Floors, floor_under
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
class Files:
    """A folder's files as a check would commit them."""

    # A tree, or the folder's HEAD if they are just as that has them.
    tree: str
    # How many differ from that HEAD.
    uncommitted: int


@dataclass(frozen=True)
class Draft:
    git: Git
    # The branch's tip, the target's, and where the two parted.
    tip: str
    onto: str
    base: str
    files: Files
    # It is stacked, so `base` is a commit of the branch below.
    stacked: bool = False

    @property
    def against(self) -> str:
        """What it is ahead of, or behind."""
        return self.base if self.stacked else self.onto

    @property
    def tree(self) -> str:
        return self.files.tree

    async def comparison(self) -> CompareBranchResponse:
        found, _ = await compare(self.git, self.against, self.base, self.tip, self.tree)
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
    refs = await Listing.of(worktrees.git(worktree_id), repo.ref(record.branch))
    tip, on_branch = refs.tip_of(record.branch), await refs.current_branch() == record.branch
    return await draft_at(
        worktrees, worktree_id, record, tip, await target_of(worktree_id, record), on_branch=on_branch
    )


async def draft_at(
    worktrees: Worktrees,
    worktree_id: str,
    record: Record,
    tip: str,
    onto: str,
    *,
    on_branch: bool,
    files: Files | None = None,
) -> Draft:
    """For one who has just read the refs. `files` spares reading the folder, if that is known not to have changed."""
    git = worktrees.git(worktree_id)
    tip = tip or await repo.require_tip(git, record.branch)
    if not onto:
        advice = f"Give it another with `trussctl worktree target {worktree_id[:8]} BRANCH`."
        raise TrussError(Reason.NOT_FOUND, f"Its target, {record.target}, is gone. {advice}")
    head = tip if on_branch else await git.commit_or_nothing()
    # In the midst of a merge or a rebase, the files have what the target brought.
    merging = await repo.merge_head(git)
    floors = await Floors(worktrees, worktree_id).known(record)
    if floors is not None:
        base = merging if merging and merging in floors else await floor_under(git, head, floors, onto)
    elif merging:
        base = await git.text("merge-base", onto, head, merging, ok=(0, 1))
    else:
        base = await repo.merge_base(git, onto, head)
    if not files:
        files = Files(*await draft_tree(git, record, record.included))
    return Draft(git, tip, onto, base or await git.commit_or_nothing(""), files, floors is not None)


async def compare(git: Git, onto: str, base: str, commit: str, tree: str) -> tuple[CompareBranchResponse, int]:
    """The files that `tree` changes since `base`, how `commit` would merge with the target, and how far ahead it is."""
    changes = await between(git, base, tree).changes() if base not in ("", tree) else []
    found = CompareBranchResponse(base=base, file_count=len(changes))
    found.files.extend(change.message() for change in changes[:MOST_PATHS])
    ahead, found.behind = await repo.ahead_and_behind(git, commit, onto)
    if ahead and found.behind and base:
        trial = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", onto, commit)
        records = await git.records(*trial, ok=(0, 1, *_OLD_GIT))
        found.conflicts.extend(map(valid_text, records[1:MOST_PATHS]))
        found.conflicts_unknown = not records
    return found, ahead
