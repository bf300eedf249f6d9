"""Choosing a new worktree's branch and folder."""

import asyncio
import itertools
import re
import unicodedata
from collections.abc import Callable, Collection
from pathlib import Path

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.refs import HEADS, REMOTES, Listing
from truss_agent.features.worktrees.remotes import Remotes
from truss_agent.features.worktrees.target import target_in
from truss_agent.features.worktrees.worktrees import Names, Worktrees
from truss_agent.machine.files.folders import checkout_of, enterable_folder, is_checkout
from truss_agent.machine.git.origin import origin_of
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import valid_text
from truss_api.errors import Reason, TrussError
from truss_link import host_work_pb2 as pb

BRANCH_PREFIX = "truss/"
CARD_BRANCHES = "truss/card-"
_LONGEST_NAME = 40
# The accents of Latin, Greek and Cyrillic. Other scripts' marks are part of their letters.
_ACCENTS = re.compile("[\u0300-\u036f'\u2019]")


async def plan(worktrees: Worktrees, remotes: Remotes, request: pb.PlanWorktreeRequest) -> pb.PlanWorktreeResponse:
    planned, branches = pb.PlanWorktreeResponse(), list[str]()
    if request.folder:
        planned, branches = await _read_project(worktrees, remotes, request)
    adopted = planned.branch in branches and not request.own_branch
    # Nothing in this block waits, so two plans at once cannot choose the same names.
    if not (names := worktrees.names.get(request.worktree_id)):
        branches += worktrees.branches_of(planned.root)
        wanted = slug(request.branch.removeprefix(BRANCH_PREFIX) or request.title)
        branch = planned.branch or request.branch
        if not branch:
            wanted, branch = branch_for(wanted, branches)
        names = Names(_first_free(wanted, worktrees.is_free), planned.root, branch, adopted=adopted)
        worktrees.hold(request.worktree_id, names)
    planned.branch = names.branch
    if not request.folder_elsewhere:
        planned.folder = str(worktrees.path(request.worktree_id))
    elif not (refs := await Listing.of(Git.at_top(planned.root))).tip_of(names.branch):
        # The other host knows none of this one's start points.
        await make_branch(refs, names.branch, request.start_point, "")
    return planned


def branch_for(words: str, taken: Collection[str]) -> tuple[str, str]:
    """The words, with a number if need be, and the free name of a branch that has them."""
    prefix = "truss-" if "truss" in taken else BRANCH_PREFIX
    free = _first_free(words, lambda name: not _clashes(prefix + name, taken))
    return free, prefix + free


def slug(title: str) -> str:
    """A few of its words, fit for a branch and a folder. Letters of any script stay."""
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", title))).casefold()
    words = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in plain).split()
    name = "-".join(words)
    if len(name) > _LONGEST_NAME:
        name = name[: _LONGEST_NAME + 1].rpartition("-")[0] or name[:_LONGEST_NAME]
    # Branches that begin so are cards'.
    return re.sub(r"^card(-|$)", r"the-card\1", name) or "chat"


async def make_branch(refs: Listing, branch: str, start_point: str, otherwise: str) -> str:
    """Returns its tip. One that goes on with a remote's branch tracks that. With no start, none is made."""
    git = refs.git
    if not start_point and refs.on_a_remote(branch):
        for remote in await remote_names(git):
            if tip := refs.id_of(f"{REMOTES}{remote}/{branch}"):
                await git.run("branch", "--track", branch, f"{REMOTES}{remote}/{branch}")
                return tip
    if tip := await _starting_commit(git, start_point) if start_point else otherwise:
        await git.run("branch", "--no-track", branch, tip)
    return tip


async def _starting_commit(git: Git, start_point: str) -> str:
    for name in (
        repo.ref(start_point),
        start_point,
        *(f"{remote}/{start_point}" for remote in await remote_names(git)),
    ):
        if commit := await git.resolve(f"{name}^{{commit}}"):
            return commit
    advice = "Name a branch, a remote's branch or a commit; `git fetch` gets a remote's newest."
    raise TrussError(Reason.NOT_FOUND, f"{git.folder} has no {start_point} to start from. {advice}")


async def require_usable_name(git: Git, branch: str, instead_of: str = "") -> None:
    """For a branch that is to be made, or to be renamed."""
    try:
        await git.run("check-ref-format", repo.ref(branch))
    except TrussError as error:
        advice = "Use letters, digits, `-`, `_` and `/`."
        raise TrussError(Reason.INVALID, f"Git does not allow {branch} as a branch's name. {advice}") from error
    if branch in ("HEAD", "@"):
        raise TrussError(Reason.INVALID, f"{branch} has a meaning of its own in git. Choose another name.")
    local = (await git.text("for-each-ref", "--format=%(refname:strip=2)", "refs/heads")).splitlines()
    if other := _clashes(branch, set(local) - {instead_of}):
        raise TrussError(Reason.BUSY, f"{git.folder} has a branch {other} already. Choose another name.")


async def read_wish(root: Path) -> pb.ReadSandboxWishResponse:
    """For a chat in the checkout, which a mistake in `truss.toml` concerns only if that speaks of the sandbox."""
    if not is_checkout(root):
        return pb.ReadSandboxWishResponse()
    git = Git.at_top(str(root))
    try:
        return pb.ReadSandboxWishResponse(sandbox=(await repo.settings_at(git, "HEAD", "this branch")).sandbox.wish())
    except TrussError as error:
        concerned = error.reason is Reason.BAD_MANIFEST and await _speaks_of_sandbox(git)
        return pb.ReadSandboxWishResponse(problem=valid_text(error.message) if concerned else "")


async def _speaks_of_sandbox(git: Git) -> bool:
    """Whatever the case of its name, and in UTF-16 too."""
    names = await git.records("ls-tree", "-z", "--name-only", "HEAD")
    files = [await git.run("cat-file", "-p", f"HEAD:{name}") for name in names if name.lower() == repo.SETTINGS_FILE]
    return any(b"sandbox" in content.replace(b"\0", b"").lower() for content in files)


async def _read_project(
    worktrees: Worktrees, remotes: Remotes, request: pb.PlanWorktreeRequest
) -> tuple[pb.PlanWorktreeResponse, list[str]]:
    """The plan as far as the project decides it, and the names of its branches."""
    folder = enterable_folder(request.folder).resolve()
    if not (top := checkout_of(folder)):
        advice = "A worktree needs one: run `git init` and make a commit."
        raise TrussError(Reason.NOT_A_REPOSITORY, f"{folder} is not in a git repository. {advice}")
    within = worktrees.holding(top)
    record = worktrees.record(within) if within else None
    git = Git.at_top(record.root if record else str(top))
    refs = await Listing.of(git, HEADS, REMOTES)
    target = request.target or (record.target if record else await refs.current_branch())
    if not target:
        raise TrussError(Reason.INVALID, f"{top} is on no branch that work can be merged into. Name a target.")
    settings, origin, _ = await asyncio.gather(
        remotes.settings_of(git, await target_in(refs, target)), origin_of(str(git.folder)), repo.require_identity(git)
    )
    planned = pb.PlanWorktreeResponse(
        root=str(git.folder),
        subfolder="/".join(folder.relative_to(top).parts),
        origin=origin,
        branch=await _asked_branch(worktrees, git, request),
        target=target,
        checks=settings.checks,
        sandbox=settings.sandbox.wish(),
    )
    return planned, branch_names(refs)


async def _asked_branch(worktrees: Worktrees, git: Git, request: pb.PlanWorktreeRequest) -> str:
    """Its local name: `origin/fix` is gone on with as `fix`."""
    branch = request.branch
    remote, _, rest = branch.partition("/")
    if rest and remote in await remote_names(git) and not await repo.tip_of(git, branch):
        await _starting_commit(git, branch)
        branch = rest
    if request.start_point:
        await _starting_commit(git, request.start_point)
    if not branch:
        return ""
    if not await repo.tip_of(git, branch):
        await require_usable_name(git, branch)
    elif request.start_point:
        advice = "Leave out the start point to go on with it, or choose another name."
        raise TrussError(Reason.INVALID, f"There is a branch {branch} already. {advice}")
    elif (holder := worktrees.on_branch(git.folder, branch)) and holder != request.worktree_id:
        advice = "Choose another name, or start the chat in that worktree."
        raise TrussError(Reason.BUSY, f"{branch} is the branch of the worktree {worktrees.path(holder)}. {advice}")
    elif elsewhere := await repo.tree_on(git, branch):
        raise TrussError(Reason.BUSY, f"{branch} is checked out in {elsewhere}. Switch that to another branch.")
    return branch


async def remote_names(git: Git) -> list[str]:
    return sorted((await git.text("remote")).splitlines(), key=lambda name: name != "origin")


def branch_names(refs: Listing) -> list[str]:
    """The remotes' too, as they would be named here."""
    return [re.sub(r"^refs/(heads|remotes/[^/]+)/", "", name) for name in refs.by_name]


def _clashes(branch: str, others: Collection[str]) -> str:
    """The one that git could not keep beside it: the same but for case, or one a folder of the other."""
    mine = f"{branch.casefold()}/"
    folded = ((other, f"{other.casefold()}/") for other in others)
    return next((other for other, theirs in folded if mine.startswith(theirs) or theirs.startswith(mine)), "")


def _first_free(name: str, is_free: Callable[[str], bool]) -> str:
    return next(filter(is_free, itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))))
