"""Where a new chat works. The layer above knows, since it may be a worktree."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from truss_api.v1.host_pb2 import Host
from truss_api.v1.session_pb2 import Session, WorktreeChoice
from truss_link.host_work_pb2 import FindSnapshotRequest
from truss_server.core.store.transaction import Transaction

# Gives a chat that is not stored yet its folder, its project and any worktree.
Place = Callable[[Transaction, Session], Awaitable[None]]


class Places(Protocol):
    async def host_of(self, choice: WorktreeChoice) -> str:
        """Of the worktree that it names."""

    async def in_folder(self, host: Host, folder: str) -> Place: ...

    async def in_worktree(self, host: Host, folder: str, choice: WorktreeChoice, title: str) -> Place: ...

    async def as_it_was(self, source: Session, moments: Sequence[FindSnapshotRequest.Moment], title: str) -> Place:
        """A new worktree with the source's files at the first of these moments that its host still has."""
