"""A repository's refs as one run of git found them, for the steps of one job or look to share. None is kept longer."""

from dataclasses import dataclass
from typing import NamedTuple

from truss_agent.features.worktrees import repository as repo
from truss_agent.machine.git.runner import Git

HEADS, REMOTES, TAGS = "refs/heads/", "refs/remotes/", "refs/tags/"

_FIELDS = ("refname", "objectname", "symref", "HEAD", "upstream", "upstream:remotename", "upstream:remoteref")
_FORMAT = "--format=" + "%00".join(f"%({field})" for field in _FIELDS)


class Ref(NamedTuple):
    name: str
    object_id: str
    # Another ref, if it only points at that, as `origin/HEAD` does.
    points_at: str
    # A star, if it is the branch that is checked out.
    mark: str
    # For a branch with an upstream: the ref that follows that here, the remote, and the branch's name there.
    tracking: str
    remote: str
    remote_ref: str


@dataclass(frozen=True)
class Listing:
    git: Git
    by_name: dict[str, Ref]

    @classmethod
    async def of(cls, git: Git, *wanted: str) -> "Listing":
        """Each of `wanted` is a ref or a folder of them. By default they are all branches, remotes' too, and tags."""
        patterns = [name for name in wanted or (HEADS, REMOTES, TAGS) if "\0" not in name]
        listed = await git.text("for-each-ref", _FORMAT, *patterns) if patterns else ""
        refs = (Ref(*line.split("\0")) for line in listed.split("\n") if line)
        return cls(git, {ref.name: ref for ref in refs})

    def id_of(self, name: str) -> str:
        """Empty if there is no such ref."""
        return self.by_name[name].object_id if name in self.by_name else ""

    def tip_of(self, branch: str) -> str:
        return self.id_of(repo.ref(branch))

    def on_a_remote(self, branch: str) -> bool:
        """Whether a remote seems to have a branch of that name. A remote's own name may have a slash."""
        return any(name.startswith(REMOTES) and name.endswith(f"/{branch}") for name in self.by_name)

    async def current_branch(self) -> str:
        """Git is asked only if that is none of those listed, as before its first commit."""
        marked = next((ref.name for ref in self.by_name.values() if ref.mark == "*"), "")
        return marked.removeprefix(HEADS) or await repo.current_branch(self.git)
