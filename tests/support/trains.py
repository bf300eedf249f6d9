"""Trains on a real hub, in real repositories."""

from tests.support.cards import new_project
from tests.support.waiting import wait_for
from truss_api.v1 import work_pb2 as pb

# Each passes alone, and it fails once there are both.
LEFT, RIGHT = "touch left", "touch right"
_RIDING = (pb.WORK_STATE_MERGE_QUEUED, pb.WORK_STATE_MERGING, pb.WORK_STATE_LANDING)


class Line:
    """A project whose check notes each of its runs. A file `hold` beside it keeps a merge's check from ending."""

    def __init__(self, folder, files=None):
        self._runs, self.hold = folder / "runs", folder / "hold"
        script = [
            f"git rev-parse HEAD >> {self._runs}",
            f"case $PWD in *.scratch) while test -e {self.hold}; do sleep 0.1; done;; esac",
            "if test -e left && test -e right; then echo left meets right; exit 1; fi",
        ]
        settings = {"truss.toml": 'checks = ["sh check.sh"]\n', "check.sh": "\n".join(script) + "\n"}
        self.project = new_project(folder / "project", {**settings, **(files or {})})

    @property
    def runs(self):
        """The commit of each run since they were last forgotten."""
        return self._runs.read_text().split() if self._runs.exists() else []

    def forget_runs(self):
        self._runs.unlink(missing_ok=True)


def merge_together(members, choices=()):
    """Gives the word for what each card or chat shows, and notes that for the checkers."""
    for member in members:
        member.shown = member.result.verification
        member.beyond = member.worktree.files_beyond(member.shown.commit)
    words = [{"worktree_id": member.id, "commit": member.shown.commit} for member in members]
    for word, chosen in zip(words, choices, strict=False):
        word.update(chosen)
    return members[0].api.MergeTogether(merges=words).worktrees


def arrive(members):
    """Waits until none is on its way, and returns their worktrees."""

    def read():
        return [member.api.GetWork(worktree_id=member.id).work for member in members]

    wait_for(lambda: not any(work.state in _RIDING for work in read()), "the train to end", 240)
    return read()
