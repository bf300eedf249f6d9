"""Truss 0.1.0 kept checkpoints as refs in the project's repository, where `git push --mirror` publishes them."""

import re
from dataclasses import dataclass
from itertools import combinations

from truss_agent.features.checkpoints.records import ANOTHER_CHAT, Record, Step
from truss_agent.features.checkpoints.snapshot import Snapshot
from truss_agent.features.checkpoints.store import Store
from truss_agent.machine.git.runner import Git

_PREFIX = "refs/truss/checkpoints"
# A ref named a tag, which pointed at the snapshot's tree and had the rest of it as its message.
_FORMAT = "%(refname) %(taggerdate:unix) %(contents:subject)"
_LINE = re.compile(rf"^({_PREFIX}/(\w+)/(\d+)-(\w+)-(\w*)-(before|after)) (\d+) (\{{.*)$", re.MULTILINE)


@dataclass(frozen=True)
class OldRefs:
    git: Git
    listing: str

    @classmethod
    async def read(cls, git: Git) -> "OldRefs | None":
        listing = await git.patient().text("for-each-ref", "--sort=-refname", f"--format={_FORMAT}", _PREFIX)
        return cls(git, listing) if listing else None

    def copy_to(self, store: Store) -> None:
        records: dict[tuple[str, str], Record] = {}
        for _, session_id, time_ns, record_id, restored_id, side, seconds, text in _LINE.findall(self.listing):
            key, snapshot = (session_id, record_id), store.add(Snapshot.decode(text))
            if side == "before":  # which sorts first
                records[key] = Record(session_id, record_id, "", snapshot, restored_id, time_ns=int(time_ns))
            if record := records.get(key):
                record.extend(Step(snapshot))
                record.ended, record.last_step_ns = side == "after", int(seconds) * 10**9
        for first, second in combinations(sorted(records.values(), key=lambda record: record.time_ns), 2):
            if second.time_ns < first.last_step_ns and first.session_id != second.session_id:
                for step in (*first.steps, *second.steps):
                    step.doubt = ANOTHER_CHAT
        for record in records.values():
            if not store.holds(record):
                store.save(record)

    async def delete(self, store: Store) -> None:
        """Only once the store can do without them."""
        await store.secure()
        orders = "".join(f"delete {found[0]}\n" for found in _LINE.findall(self.listing))
        await self.git.patient().run("update-ref", "--stdin", stdin=orders.encode())
