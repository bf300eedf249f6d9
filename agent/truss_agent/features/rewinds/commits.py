"""Takes a chat's commits off its worktree's branch, or brings them back. It changes no file."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from truss_agent.features.checkpoints.records import Record
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.carrying import Carried, Carrier, operation_in
from truss_agent.features.worktrees.committing import commits_for_review
from truss_agent.features.worktrees.refs import REMOTES, Listing
from truss_agent.features.worktrees.remote_branch import commits_between
from truss_agent.features.worktrees.trail import Trail
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import clip, valid_text
from truss_api.errors import TrussError

_SUBJECT_CHARACTERS = 100
_MOST_SUBJECTS = 100


class Commit(NamedTuple):
    id: str
    seconds: int
    subject: str


@dataclass
class BranchMove:
    tip: str = ""
    # The same, if it stays where it is.
    goal: str = ""
    # Subjects, newest first.
    dropped: list[str] = field(default_factory=list)
    returned: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


class Branches:
    def __init__(self, worktrees: Worktrees, carrier: Carrier) -> None:
        self._worktrees = worktrees
        self._carrier = carrier

    async def plan(self, root: Path, records: Sequence[Record], pushed: Collection[str]) -> BranchMove:
        """Back to where it was before these checkpoints, as far as the commits since are the chat's and only here.

        Call it outside `Checkouts.locked`.
        """
        git = Git.at_top(str(root)).unobserved()
        records = [record for record in records if record.root == str(root) and record.head_before]
        tip = await git.resolve("HEAD")
        if not (records and tip) or tip == (base := records[0].head_before):
            return BranchMove(tip, tip)
        if not await git.resolve(f"{base}^{{commit}}"):
            return _stays(tip, "the commit that it was at is gone")
        if not (worktree_id := self._worktrees.holding(root)):
            made = await _commits_of(git, _moves_in(records, tip))
            staying = [commit for commit in await _line(git, base, tip) if commit.id in made]
            return BranchMove(tip, tip, remarks=_staying(staying, "Truss moves no branch in your checkout"))
        carried = await self._carrier.carry(worktree_id)
        return await self._plan_in_worktree(git, worktree_id, carried, records, pushed)

    async def carry(self, root: Path) -> None:
        """Moves the project's branch too."""
        with contextlib.suppress(TrussError, OSError):  # the next look at the worktree tries again
            await self._carrier.carry(self._worktrees.holding(root))

    async def _plan_in_worktree(
        self, git: Git, worktree_id: str, carried: Carried, records: Sequence[Record], pushed: Collection[str]
    ) -> BranchMove:
        base, tip = records[0].head_before, await git.resolve("HEAD")
        moves, line = _moves_in(records, tip), await _line(git, base, tip)
        of_turns = await _commits_of(git, [each for each in moves if not each.record.restored_id])
        of_returns = await _commits_of(git, [each for each in moves if each.record.restored_id])
        own = of_turns | of_returns | await commits_for_review(git)
        if not (moves or any(commit.id in own for commit in line)):
            in_doubt = any(record.head_after != record.head_before for record in records)
            return _stays(tip, "Truss cannot tell whose its latest commits are") if in_doubt else BranchMove(tip, tip)
        if obstacle := self._obstacle(git, worktree_id, carried):
            return _stays(tip, obstacle)

        trail, remotes = Trail(self._worktrees, worktree_id), await Listing.of(git, REMOTES)
        on_remotes = [*pushed, trail.push.commit, *trail.own, *(ref.object_id for ref in remotes.by_name.values())]
        unpushed = set(await commits_between(git, tip, [base, *on_remotes]))
        landed = [carried.onto, *trail.settled, *self._merged_commit(worktree_id)]
        unmerged = set(await commits_between(git, tip, [base, *landed]))
        # Those of the target that a turn brought in, as by a rebase, are safe there.
        begun = records[0].time_ns // 10**9
        brought = {commit.id for commit in line if commit.seconds < begun} & (of_turns - unmerged)

        def why_it_stays(commit: Commit) -> str:
            if commit.id not in own:
                return "the branch has a later commit that is not this chat's"
            if commit.id in brought:
                return ""
            if commit.id not in unmerged:
                return "the target has {them}"
            return "" if commit.id in unpushed else "{they were} pushed"

        going = list(takewhile(lambda commit: not why_it_stays(commit), line))
        if not (rest := line[len(going) :]):
            return BranchMove(tip, base, _subjects(going), _subjects(await _line(git, tip, base)))
        if moves and not await repo.contains(git, tip, moves[-1].end):
            return _stays(tip, "it has been rewritten")
        if await repo.contains(git, rest[0].id, base):
            staying = [commit for commit in rest if commit.id in own]
            return BranchMove(tip, rest[0].id, _subjects(going), remarks=_staying(staying, why_it_stays(rest[0])))
        why = why_it_stays(rest[0]).format_map({"them": "its commits", "they were": "its commits were"})
        return _stays(tip, why)

    def _merged_commit(self, worktree_id: str) -> list[str]:
        """After a squash or a rebase the target has its changes, and not the commit itself."""
        record = self._worktrees.record(worktree_id)
        return [record.merged_commit] if record else []

    def _obstacle(self, git: Git, worktree_id: str, carried: Carried) -> str:
        record = self._worktrees.record(worktree_id)
        if operation := operation_in(git.folder / ".git"):
            return f"a {operation} is under way"
        if not record or carried.current_branch != record.branch:
            return "the folder is no longer on it"
        return "it has other commits in the project" if carried.diverged else ""


async def move(root: Path, rewind_id: str, tip: str, goal: str) -> None:
    """Moves the index too. A ref keeps what it leaves for as long as the worktree lasts."""
    git = Git.at_top(str(root)).unobserved()
    await git.run("update-ref", f"refs/truss/rewinds/{rewind_id}", tip)
    await git.using(GIT_REFLOG_ACTION="truss: rewind").patient().run("reset", "--quiet", "--mixed", goal, "--")


class _Move(NamedTuple):
    record: Record
    end: str


def _moves_in(records: Sequence[Record], tip: str) -> list[_Move]:
    """Those of HEAD that are surely the chat's. A turn that is still at work has reached the tip."""
    moves = [_Move(record, record.head_after or ("" if record.ended else tip)) for record in records]
    sure = [each for each in moves if not any(step.doubt for step in each.record.steps)]
    return [each for each in sure if each.end not in ("", each.record.head_before)]


async def _commits_of(git: Git, moves: Sequence[_Move]) -> set[str]:
    return {commit for record, end in moves for commit in await commits_between(git, end, [record.head_before])}


async def _line(git: Git, base: str, tip: str) -> list[Commit]:
    """By first parents, newest first."""
    log = ("log", "-z", "--first-parent", "--no-show-signature", "--encoding=UTF-8", "--format=%H%n%ct%n%s")
    entries = (entry.split("\n", 2) for entry in await git.records(*log, f"{base}..{tip}", "--"))
    return [Commit(commit, int(seconds or 0), subject) for commit, seconds, subject in entries]


def _subjects(commits: Sequence[Commit]) -> list[str]:
    return [clip(valid_text(commit.subject), _SUBJECT_CHARACTERS) for commit in commits[:_MOST_SUBJECTS]]


def _stays(tip: str, why: str) -> BranchMove:
    return BranchMove(tip, tip, remarks=[f"The branch stays as it is, since {why}."])


def _staying(commits: Sequence[Commit], why: str) -> list[str]:
    if not commits:
        return []
    one = len(commits) == 1
    why = why.format_map({"them": "it" if one else "them", "they were": "it was" if one else "they were"})
    named = repo.some_of([f"“{subject}”" for subject in _subjects(commits)], 3)
    start = "1 commit stays" if one else f"{len(commits)} commits stay"
    return [f"{start}, since {why}: {named}. What is taken back in the files is left uncommitted."]
