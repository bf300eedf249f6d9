"""Checkpoints as refs in the project's repository.

A ref names a tag object, which points at the snapshot's tree and holds the rest of it as its message. With no commit
involved, no log or graph shows it, and no identity is needed.
"""

import re
import time
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Literal

from truss_agent.checkpoints.snapshot import Snapshot
from truss_agent.git.runner import Git
from truss_api.errors import Reason, TrussError
from truss_api.v1.checkpoint_pb2 import Checkpoint

KEEP_SECONDS = 30 * 24 * 3600
_MOST_IN_SESSION = 200
_MOST_IN_REPOSITORY = 2000

_PREFIX = "refs/truss/checkpoints"
_REF = re.compile(rf"{_PREFIX}/(\w+)/(\d+)-(\w+)-(\w*)-(?:before|after)")

Side = Literal["before", "after"]


@dataclass(frozen=True, order=True)
class Record:
    """One checkpoint. It has no snapshot from after while its turn runs, or if the node died meanwhile."""

    time_ns: int = field(default_factory=time.time_ns, kw_only=True)
    session_id: str
    id: str
    restored_id: str = ""

    def ref(self, side: Side) -> str:
        return f"{_PREFIX}/{self.session_id}/{self.time_ns}-{self.id}-{self.restored_id}-{side}"

    def message(self) -> Checkpoint:
        checkpoint = Checkpoint(id=self.id, restored_id=self.restored_id)
        checkpoint.create_time.FromNanoseconds(self.time_ns)
        return checkpoint


class Store:
    def __init__(self, git: Git) -> None:
        self._git = git

    async def records(self, session_id: str | None = None) -> list[Record]:
        """Of one session or of all, oldest first."""
        if session_id is not None and not re.fullmatch(r"\w{1,64}", session_id):
            raise TrussError(Reason.INVALID, "Give the session's whole id.")
        names = await self._git.text("for-each-ref", "--format=%(refname)", f"{_PREFIX}/{session_id or ''}")
        found = filter(None, map(_REF.fullmatch, names.split()))
        return sorted({Record(ref[1], ref[3], ref[4], time_ns=int(ref[2])) for ref in found})

    async def save(self, record: Record, side: Side, snapshot: Snapshot) -> None:
        header = f"object {snapshot.tree}\ntype tree\ntag {side}\ntagger Truss <> {int(time.time())} +0000"
        tag = await self._git.text(
            "hash-object", "-t", "tag", "-w", "--stdin", stdin=f"{header}\n\n{snapshot.encode()}\n".encode()
        )
        await self._git.run("update-ref", record.ref(side), tag)

    async def load(self, record: Record, side: Side) -> Snapshot | None:
        line = (await self._git.text("for-each-ref", "--format=%(contents)", record.ref(side))).strip()
        return Snapshot.decode(line) if line else None

    async def prune(self, deleted_sessions: Container[str]) -> None:
        """Git frees the space when it next collects garbage."""
        oldest = time.time_ns() - KEEP_SECONDS * 10**9
        kept: Counter[str] = Counter()
        expired = []
        for record in reversed(await self.records()):
            full = kept[record.session_id] >= _MOST_IN_SESSION or kept.total() >= _MOST_IN_REPOSITORY
            if full or record.time_ns < oldest or record.session_id in deleted_sessions:
                expired.append(record)
            else:
                kept[record.session_id] += 1
        if expired:
            orders = "".join(f"delete {each.ref('before')}\ndelete {each.ref('after')}\n" for each in expired)
            await self._git.run("update-ref", "--stdin", stdin=orders.encode())
