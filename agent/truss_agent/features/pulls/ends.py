"""Where a worktree's pull request comes from and leads to."""

from dataclasses import dataclass

from truss_agent.features.forges.forges import Forges
from truss_agent.features.forges.repository import Address, Head
from truss_agent.machine.git.runner import Git


@dataclass(frozen=True)
class Ends:
    """As git names them."""

    base_remote: str
    base_branch: str
    head_remote: str
    head_branch: str


@dataclass(frozen=True)
class Place:
    """The same, as a forge names them."""

    address: Address
    base_branch: str
    head: Head

    def has_head(self, head: Head) -> bool:
        """Forges ignore case in a repository's path, which a remote's URL may have in any."""
        return (head.repository.casefold(), head.branch) == (self.head.repository.casefold(), self.head.branch)


async def place_of(forges: Forges, git: Git, ends: Ends) -> Place | None:
    """None unless both remotes are on one forge. It makes no request."""
    base = await forges.address_of(git, ends.base_remote)
    head = await forges.address_of(git, ends.head_remote, pushing=True) if base else None
    if not base or not head or base.forge.url != head.forge.url:
        return None
    return Place(base, ends.base_branch, Head(head.path, ends.head_branch))
