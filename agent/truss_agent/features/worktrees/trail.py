"""What this node has noted of a worktree's pushes. It outlives the folder, as its branch on the remote does."""

import contextlib
from collections.abc import Iterable

import msgspec

from truss_agent.features.worktrees.route import Route, route_of
from truss_agent.features.worktrees.target import Upstream
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.files.atomic import replacing
from truss_agent.machine.git.runner import Git
from truss_api.v1.pull_pb2 import PULL_STATE_OPEN, PullRequest, Push


class _Noted(msgspec.Struct):
    push: bytes = b""
    pull: bytes = b""
    own: set[str] = set()
    settled: set[str] = set()
    heads: set[str] = set()
    refused: bool = False


class Trail:
    """It reads its file each time, since a job and an agent's request may each hold one."""

    def __init__(self, worktrees: Worktrees, worktree_id: str) -> None:
        self._file = worktrees.file(worktree_id, ".pushes")

    @property
    def push(self) -> Push:
        """The last, which the hub may not have heard of. Empty if there is none."""
        return Push.FromString(self._read().push)

    @property
    def pull(self) -> PullRequest:
        """The two ends of its open pull request. Empty if there is none."""
        return PullRequest.FromString(self._read().pull)

    @property
    def own(self) -> set[str]:
        """The commits that Truss itself gave the remote. Only these may be taken off its branch there."""
        return self._read().own

    @property
    def settled(self) -> set[str]:
        """Commits whose history is the target's, or was merged, and so is nobody's work on the branch."""
        return self._read().settled

    @property
    def heads(self) -> set[str]:
        """As in RemoteNews."""
        return self._read().heads

    @property
    def has_place(self) -> bool:
        """Its branch on the remote is known."""
        noted = self._read()
        return bool(noted.push or noted.pull)

    @property
    def is_in_use(self) -> bool:
        """The person pushes it through Truss, and not by hand."""
        return self.has_place or self._read().refused

    async def route(self, git: Git, branch: str, target: str) -> Route:
        return await route_of(git, branch, target, self.push, self.pull)

    def hear(self, pushed: Push, pull: PullRequest, *, starting: bool = False) -> None:
        """Takes what the hub knows. One that has a pull request when it is `starting` begins as that."""
        if starting and pull.head_commit:
            self.add_head(pull.head_commit)
        if pushed.commit and pushed.time.ToNanoseconds() >= self.push.time.ToNanoseconds():
            self._write(push=pushed.SerializeToString())
        self._write(pull=_ends_of(pull).SerializeToString() if pull.state == PULL_STATE_OPEN else b"")

    def add_head(self, commit: str) -> None:
        self._write(heads=self.heads | {commit})

    def merged(self, commit: str) -> None:
        """Work that goes on may replace what the remote's branch still has of this."""
        if self._file.exists():
            self._write(settled=self.settled | {commit})

    def sending(self, commits: Iterable[str], bases: Iterable[str]) -> None:
        """Before the push, which may arrive though the node dies."""
        noted = self._read()
        self._write(own=noted.own.union(commits), settled=noted.settled.union(bases))

    def arrived(self, head: Upstream, commit: str) -> Push:
        last, push = self.push, Push(remote=head.place, branch=head.branch, commit=commit)
        push.time.CopyFrom(last.time)
        if push != last:
            push.time.GetCurrentTime()
            self._write(push=push.SerializeToString())
        return push

    def refused(self) -> None:
        self._write(refused=True)

    def _read(self) -> _Noted:
        with contextlib.suppress(FileNotFoundError):
            return msgspec.json.decode(self._file.read_bytes(), type=_Noted)
        return _Noted()

    def _write(self, **fields: object) -> None:
        noted = self._read()
        if (updated := msgspec.structs.replace(noted, **fields)) != noted:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self._file) as draft:
                draft.write_bytes(msgspec.json.encode(updated))


def _ends_of(pull: PullRequest) -> PullRequest:
    return PullRequest(
        number=pull.number,
        label=pull.label,
        repository=pull.repository,
        base_branch=pull.base_branch,
        head_repository=pull.head_repository,
        head_branch=pull.head_branch,
    )
