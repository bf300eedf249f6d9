"""What is stored of a checkpoint, beside its snapshots."""

import json
import time
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from truss_api.v1.checkpoint_pb2 import Checkpoint

ANOTHER_CHAT = "another chat was at work at the same time"
# With a worktree's id, this stands for a session in the record of its changes being tried in the checkout.
TRIAL_PREFIX = "trial_"


@dataclass
class Step:
    """The time up to a snapshot, in which the same workers were at work. A path also stands for all below it."""

    snapshot: str
    # What another worker changed.
    theirs: list[str] = field(default_factory=list)
    # Why the rest may not be the turn's either. Empty if it is.
    doubt: str = ""
    # What the operator has said is the turn's, in spite of the doubt.
    claimed: list[str] = field(default_factory=list)


@dataclass
class Record:
    """One turn, restore or rewind. Snapshots go by their names in the store."""

    session_id: str
    id: str
    # The checkout. Empty if it is not known which of the repository's it was.
    root: str
    before: str
    restored_id: str = ""
    # A restore of one checkpoint alone, or of some files.
    partial: bool = False
    steps: list[Step] = field(default_factory=list)
    # False while its turn runs, and after a crash until the files have been looked at again.
    ended: bool = False
    time_ns: int = field(default_factory=time.time_ns)
    last_step_ns: int = field(default_factory=time.time_ns)
    # The commits that HEAD was at. Empty if there was none, or it was not seen.
    head_before: str = ""
    head_after: str = ""
    # For a rewind: its RewindEnded as JSON, and whether the files and HEAD may still be as they were before it.
    report: dict[str, Any] = field(default_factory=dict)
    unwritten: bool = False

    @property
    def snapshots(self) -> list[str]:
        return [self.before, *(step.snapshot for step in self.steps)]

    def extend(self, step: Step) -> None:
        """Steps in which nothing changed are left out, and like ones are joined."""
        self.last_step_ns = time.time_ns()
        if step.snapshot == self.snapshots[-1]:
            return
        if self.steps and (self.steps[-1].theirs, self.steps[-1].doubt) == (step.theirs, step.doubt):
            self.steps.pop()
        self.steps.append(step)

    def message(self) -> Checkpoint:
        checkpoint = Checkpoint(id=self.id, restored_id=self.restored_id, partial=self.partial)
        checkpoint.create_time.FromNanoseconds(self.time_ns)
        return checkpoint

    def encode(self) -> str:
        """As ASCII, since a path may not be UTF-8."""
        return json.dumps(asdict(self))

    @classmethod
    def decode(cls, text: str) -> Self:
        fields = json.loads(text)
        return cls(**fields | {"steps": [Step(**step) for step in fields["steps"]]})
