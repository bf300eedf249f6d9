"""A local branch at a pull request's commits, for a worktree to go on with."""

from truss_agent.features.forges.tickets import Found, TicketService
from truss_agent.features.worktrees import remotes
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.planning import BRANCH_PREFIX, branch_for, branch_names, require_usable_name, slug
from truss_agent.features.worktrees.refs import HEADS, REMOTES, Listing
from truss_agent.features.worktrees.target import Upstream, find_target
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.git.runner import Git
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1.pull_pb2 import MERGE_BLOCK_NOT_KNOWN_YET, PULL_STATE_MERGED, PULL_STATE_OPEN, PullRequest
from truss_link import host_work_pb2 as pb


async def fetch_pull(
    tickets: TicketService, worktrees: Worktrees, request: pb.FetchPullRequest
) -> pb.FetchPullResponse:
    found = await tickets.find(request.folder, request.reference)
    git, pull = found.git, await found.repository.read_pull(found.reference.number)
    if pull.state != PULL_STATE_OPEN:
        ended = "has been merged" if pull.state == PULL_STATE_MERGED else "is closed"
        raise TrussError(Reason.INVALID, f"{pull.label} {ended}. A worktree can start only from one that is open.")
    user = (await tickets.forges.who(found.repository.address.forge, git)).user
    fetched = pb.FetchPullResponse(pull=pull, foreign=not user or pull.author.casefold() != user.casefold())
    # Until it is followed, nothing is known of its jobs.
    fetched.pull.ClearField("jobs")
    fetched.pull.blocks[:] = [MERGE_BLOCK_NOT_KNOWN_YET]
    fetched.target = await _target_for(found, pull, request.target)
    commit = await _fetch_head(found, pull)
    if request.branch:
        await require_usable_name(git, request.branch)
    fetched.branch = request.branch or await _branch_for(worktrees, git, pull, commit, foreign=fetched.foreign)
    old = await repo.tip_of(git, fetched.branch)
    await git.unobserved().run("update-ref", repo.ref(fetched.branch), commit, old)
    fetched.made = not old
    return fetched


async def _target_for(found: Found, pull: PullRequest, asked: str) -> str:
    """The local branch, if that follows the one that the pull request leads to. Otherwise the remote's."""
    remote_name = f"{found.remote}/{pull.base_branch}"
    for name in (asked,) if asked else (pull.base_branch,):
        upstream = (await find_target(found.git, name)).upstream
        if upstream and (upstream.remote, upstream.ref) == (found.remote, repo.ref(pull.base_branch)):
            return name
    if asked not in ("", pull.base_branch):
        raise TrussError(Reason.INVALID, f"{pull.label} leads to {remote_name}, not to {asked}. Leave out the target.")
    return remote_name


async def _fetch_head(found: Found, pull: PullRequest) -> str:
    """From the repository that it leads to, which has a fork's commits too. Returns its tip."""
    git, passing = found.git, f"{REMOTES}{found.remote}/truss-fetching-{new_id()}"
    try:
        await remotes.fetch(git, Upstream(found.remote, found.repository.pull_ref(pull.number), passing))
    except TrussError as error:
        why = f"The commits of {pull.label} could not be fetched from {found.remote}."
        raise TrussError(error.reason, f"{why}\n{error.message}") from error
    commit = await git.resolve(passing)
    await git.unobserved().run("update-ref", "-d", passing)
    if commit != pull.head_commit:
        raise TrussError(Reason.BRANCH_MOVED, f"{pull.label} is just taking in a push. Try again in a moment.")
    return commit


async def _branch_for(worktrees: Worktrees, git: Git, pull: PullRequest, commit: str, *, foreign: bool) -> str:
    """Its own name if that is free, but never one that was chosen in a stranger's fork."""
    words = slug(f"pr {pull.number} {pull.title}")
    wanted = [BRANCH_PREFIX + words]
    if pull.head_repository.casefold() == pull.repository.casefold() or not foreign:
        if holder := worktrees.on_branch(git.folder, pull.head_branch):
            place = worktrees.path(holder)
            raise TrussError(Reason.BUSY, f"The worktree {place} has its branch. Start the chat in that worktree.")
        if pull.head_branch != pull.base_branch and not await _shadows(git, pull.head_branch):
            wanted.insert(0, pull.head_branch)
    for name in wanted:
        if await _can_take(worktrees, git, name, commit):
            return name
    taken = branch_names(await Listing.of(git, HEADS, REMOTES)) + worktrees.branches_of(str(git.folder))
    return branch_for(words, taken)[1]


async def _shadows(git: Git, name: str) -> bool:
    """A local branch called `origin/main` would be taken for the remote's."""
    prefixes = [*(await git.text("remote")).splitlines(), "refs", "heads", "tags", "remotes"]
    return name.startswith(("-", *(f"{each}/" for each in prefixes)))


async def _can_take(worktrees: Worktrees, git: Git, name: str, commit: str) -> bool:
    """One that is there already must be in nobody's use, and have no commit of its own."""
    if tip := await repo.tip_of(git, name):
        in_use = worktrees.on_branch(git.folder, name) or await repo.tree_on(git, name)
        return not in_use and await repo.contains(git, commit, tip)
    try:
        await require_usable_name(git, name)
    except TrussError:
        return False
    return True
