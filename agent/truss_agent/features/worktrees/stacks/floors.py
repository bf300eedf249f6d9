"""A stacked worktree's floor: the commit of the branch below, after which its own work begins."""

import contextlib
from collections.abc import Iterable, Sequence

import msgspec

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.tips import card_ref
from truss_agent.features.worktrees.worktrees import Record, Worktrees
from truss_agent.machine.files.atomic import replacing
from truss_agent.machine.git.runner import Git
from truss_link.job_pb2 import Job

_MOST_FLOORS = 50


class Note(msgspec.Struct):
    """These are as in Below."""

    branch: str = ""
    floors: list[str] = []


class Floors:
    """What this node has noted. A floor is noted before the branch moves to it, so the hub may not know it yet."""

    def __init__(self, worktrees: Worktrees, worktree_id: str) -> None:
        self._worktree_id = worktree_id
        self._file = worktrees.file(worktree_id, ".stack")

    def read(self) -> Note | None:
        """None unless it is stacked."""
        with contextlib.suppress(FileNotFoundError):
            return msgspec.json.decode(self._file.read_bytes(), type=Note)
        return None

    def hear(self, job: Job) -> bool:
        """Takes what the hub knows. Returns whether that was news."""
        before = self.read()
        if not job.HasField("below"):
            self.forget()
            return before is not None
        unheard = [each for each in (before.floors if before else ()) if each not in job.below.floors]
        note = Note(job.below.branch, _in_order([*job.below.floors, *unheard]))
        if note != before:
            self._write(note)
        return note != before

    def add(self, commit: str) -> None:
        note = self.read() or Note()
        if note.floors[-1:] != [commit]:
            self._write(Note(note.branch, _in_order([*note.floors, commit])))

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)

    async def below_tip(self, project: Git, *, away: bool) -> str:
        """As this host last heard. Empty if there is none to follow."""
        if not ((note := self.read()) and note.branch):
            return ""
        if away:
            return await project.resolve(card_ref(self._worktree_id, "below"))
        return await repo.tip_of(project, note.branch)

    async def known(self, record: Record) -> list[str] | None:
        """All that its floor may be. None unless it is stacked."""
        if not (note := self.read()):
            return None
        return [record.fork_point, *note.floors, await self.below_tip(Git.at_top(record.root), away=record.away)]

    def _write(self, note: Note) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self._file) as draft:
            draft.write_bytes(msgspec.json.encode(note))


async def floor_under(git: Git, tip: str, known: Sequence[str], target: str) -> str:
    """The latest commit that `tip` shares with those `known`, or with the `target` if that has this one too.

    So it holds though an agent has merged or rebased the branch by itself.
    """
    asked = "".join(f"{each}^{{commit}}\n" for each in known if each).encode()
    answers = await git.text("cat-file", "--batch-check=%(objectname)", stdin=asked) if asked else ""
    present = [each for each in answers.splitlines() if " " not in each]
    shared = (await git.text("merge-base", "--all", tip, *present, ok=(0, 1))).split() if present else []
    rank = {commit: place for place, commit in enumerate(present)}
    floor = max(shared, key=lambda each: rank.get(each, -1), default="")
    on_target = await repo.merge_base(git, tip, target)
    return on_target if not floor or await repo.contains(git, on_target, floor) else floor


def _in_order(commits: Iterable[str]) -> list[str]:
    """Each once, where it last came."""
    return list(dict.fromkeys(reversed(list(commits))))[:_MOST_FLOORS][::-1]
