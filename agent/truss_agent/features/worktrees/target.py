"""The branch that a worktree is merged into, local or remote, as this repository last saw it."""

from dataclasses import dataclass
from typing import NamedTuple

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.refs import HEADS, REMOTES, Listing, Ref
from truss_agent.machine.git.logins import FORKS
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError


class Fork(NamedTuple):
    """A repository that the project has no remote for. Both paths are such as "owner/name"."""

    path: str
    parent: str


@dataclass(frozen=True)
class Upstream:
    """A branch on a remote."""

    remote: str
    # Its whole name there, and that of the ref which follows it here.
    ref: str
    tracking: str
    # It is in a fork of `remote`, which is reached in the same way.
    fork: Fork | None = None

    @classmethod
    def of(cls, remote: str, branch: str, fork: Fork | None = None) -> "Upstream":
        folder = FORKS + fork.path if fork else REMOTES + remote
        return cls(remote, repo.ref(branch), f"{folder}/{branch}", fork)

    @property
    def name(self) -> str:
        return self.tracking.removeprefix(REMOTES).removeprefix(FORKS)

    @property
    def branch(self) -> str:
        return self.ref.removeprefix(HEADS)

    @property
    def place(self) -> str:
        """Its repository, for a person."""
        return self.fork.path if self.fork else self.remote


@dataclass(frozen=True)
class Target:
    name: str
    # What work starts from and is merged onto: the upstream's tip if that has all of the local branch, and otherwise
    # the local one's. Empty if there is no such branch.
    tip: str = ""
    # Empty for a remote target.
    local_tip: str = ""
    upstream: Upstream | None = None
    upstream_tip: str = ""
    # Each of the two has commits that the other lacks.
    diverged: bool = False


async def find_target(git: Git, name: str) -> Target:
    """`git` is the project's repository."""
    return await target_in(await Listing.of(git, repo.ref(name), REMOTES), name)


async def target_in(refs: Listing, name: str) -> Target:
    """As in git, a local branch wins over a remote's of the same name."""
    git, local = refs.git, _branch_in(refs, repo.ref(name))
    upstream = _upstream_of(local) if local else await _named_upstream(git, name)
    tracking = _branch_in(refs, upstream.tracking) if upstream else None
    local_tip, upstream_tip = (each.object_id if each else "" for each in (local, tracking))
    if not (local_tip and upstream_tip) or local_tip == upstream_tip:
        return Target(name, local_tip or upstream_tip, local_tip, upstream, upstream_tip)
    base = await repo.merge_base(git, local_tip, upstream_tip)
    tip = upstream_tip if base == local_tip else local_tip
    return Target(name, tip, local_tip, upstream, upstream_tip, diverged=base not in (local_tip, upstream_tip))


async def target_tip(git: Git, name: str) -> str:
    """`Target.tip`, with no fetch. Raises NOT_FOUND if there is none."""
    return await require_tip(git, await find_target(git, name))


async def require_tip(git: Git, target: Target) -> str:
    if target.tip:
        return target.tip
    if not await git.text("for-each-ref", "--count=1", HEADS, REMOTES):
        raise TrussError(Reason.GIT_FAILED, f"{git.folder} has no commits yet. Make one for work to start from.")
    advice = "Name one that `git branch --all` lists as the target, such as main or origin/main."
    raise TrussError(Reason.NOT_FOUND, f"{git.folder} has no branch {target.name}. {advice}")


async def switch_arguments(git: Git, name: str) -> tuple[str, ...]:
    """For `git switch` to put a checkout on the target: for a remote one, on the local branch of that name."""
    target = await find_target(git, name)
    if target.local_tip or not target.upstream:
        return (name,)
    branch = target.upstream.ref.removeprefix(repo.ref(""))
    return (branch,) if await repo.tip_of(git, branch) else ("--detach", target.tip)


def _branch_in(refs: Listing, name: str) -> Ref | None:
    """A ref that only points at another is none."""
    found = refs.by_name.get(name)
    return found if found and not found.points_at else None


def _upstream_of(branch: Ref) -> Upstream | None:
    """Another local branch, which git also allows, is no upstream here."""
    if not branch.tracking.startswith(REMOTES) or branch.remote == ".":
        return None
    return Upstream(branch.remote, branch.remote_ref, branch.tracking)


async def _named_upstream(git: Git, name: str) -> Upstream | None:
    """What a name such as `origin/main` stands for, whether or not that has ever been fetched."""
    remotes = [remote for remote in (await git.text("remote")).splitlines() if name.startswith(f"{remote}/")]
    if not remotes or "\0" in name:
        return None
    remote = max(remotes, key=len)
    ref = repo.ref(name.removeprefix(f"{remote}/"))
    # A name with a `*` or a `:` would fetch other branches.
    if ref == repo.ref("HEAD") or await git.text("check-ref-format", "--normalize", ref, ok=(0, 1)) != ref:
        return None
    return Upstream(remote, ref, REMOTES + name)
