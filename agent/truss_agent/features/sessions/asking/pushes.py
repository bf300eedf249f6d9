"""A request to push one branch, which the node does from the project's repository with the person's login."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from truss_agent.features.pulls.pulls import Pulls
from truss_agent.features.sessions.asking.request import Request, verbatim
from truss_agent.features.tools.sandbox import PushBranch
from truss_agent.features.worktrees import remotes
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.carrying import Carrier
from truss_agent.features.worktrees.committing import require_fit_to_land
from truss_agent.features.worktrees.drafts import target_of
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.features.worktrees.naming import can_be_renamed
from truss_agent.features.worktrees.planning import CARD_BRANCHES, remote_names
from truss_agent.features.worktrees.refs import REMOTES
from truss_agent.features.worktrees.remote_branch import RemoteBranch, destination
from truss_agent.features.worktrees.route import push_remote, require_not_target
from truss_agent.features.worktrees.target import Upstream
from truss_agent.features.worktrees.trail import Trail
from truss_agent.features.worktrees.worktrees import Record, Worktrees
from truss_agent.machine.files.folders import checkout_of
from truss_agent.machine.git.runner import Git
from truss_agent.machine.spool.spool import Spool
from truss_agent.machine.text import clip, valid_text
from truss_api.errors import Reason, TrussError
from truss_api.sandbox import FORCED, MAY_MERGE
from truss_api.v1.sandbox_pb2 import OPENING_KIND_PUSH, Opening
from truss_link.job_pb2 import Job
from truss_link.node_pb2 import Event
from truss_link.pulls_pb2 import PullNews

_SHOWN_COMMITS = 50
_LINE_CHARACTERS = 120
_ADVICE = "Mend what git says below and ask again."


@dataclass(frozen=True)
class _Push:
    # The project's repository.
    git: Git
    commit: str
    upstream: Upstream
    # Given the commit there that it may replace, if any. Gives more words for the agent, which may be none.
    send: Callable[[str], Awaitable[str]]
    from_worktree: bool


@dataclass(frozen=True)
class Pushes:
    worktrees: Worktrees
    carrier: Carrier
    spool: Spool
    pulls: Pulls

    async def request(self, asked: PushBranch, folder: Path) -> Request:
        """Raises TrussError for a push that could not work, or would change nothing."""
        name, worktree_id = "" if asked.branch == "HEAD" else asked.branch, self.worktrees.holding(folder)
        if worktree_id:
            push = await self._of_worktree(worktree_id, name, asked.remote)
        else:
            push = await _of_checkout(folder, name, asked.remote)
        # A replacement would show other commits than those that are sent.
        git, commit, upstream = push.git.using(GIT_NO_REPLACE_OBJECTS="1"), push.commit, push.upstream
        addresses = await remotes.push_addresses(git, upstream)
        tips = await remotes.branches_beside(git, upstream)
        there = tips.get(upstream.ref, "")
        if there == commit:
            raise _refusal(f"{upstream.name} is at {commit[:12]} already. Commit your changes first.")
        dropped = await _dropped(git, upstream, there, commit, force=asked.force)

        known = [*tips.values()]
        if push.from_worktree:  # its agent cannot write the repository's refs, so they say what the remote has
            known += (await git.text("for-each-ref", "--format=%(objectname)", f"{REMOTES}{upstream.remote}/")).split()
        details = [f"Truss pushes commit `{commit[:12]}`, with your login, to:", verbatim(addresses)]
        sent = await _commits(git, commit, known)
        details += ["It sends these commits:", verbatim(sent)] if sent else ["The remote has all of its commits."]
        if dropped:
            details += ["**It is forced, and drops these from the remote's branch:**", verbatim(dropped)]
        if warning := await self._merge_warning(worktree_id):
            details.append(warning)

        async def fulfil() -> str:
            if await remotes.push_addresses(git, upstream) != addresses:
                raise _refusal(f"Nothing was pushed, since the address of {upstream.place} has changed. Ask again.")
            more = await push.send(there * bool(dropped))
            return f"Pushed {commit[:12]} to {upstream.name}. {more}".rstrip()

        # A standing answer for plain pushes must not cover these.
        target = upstream.name + MAY_MERGE * bool(warning) + FORCED * bool(dropped)
        opening = Opening(kind=OPENING_KIND_PUSH, target=target)
        return Request(opening, f"{'force-push' if dropped else 'push'} to {upstream.name}", details, fulfil)

    async def _merge_warning(self, worktree_id: str) -> str:
        try:
            merges = await self.pulls.merges_by_itself(worktree_id)
        except TrussError:
            return "**Its forge could not be asked whether its pull request is set to merge by itself.**"
        return "**Its pull request is set to merge by itself, and will take these commits along.**" if merges else ""

    async def _of_worktree(self, worktree_id: str, name: str, remote: str) -> _Push:
        """It goes where the person's own push would, unless it names another remote."""
        record, commit = await self._carried(worktree_id, name)
        git, own = Git.at_top(record.root), self.worktrees.git(worktree_id)
        hooks_place = None if self.worktrees.is_foreign(own.folder) else own
        await _require_remote(git, remote)
        await self._require_fit(worktree_id, record, commit)
        trail = Trail(self.worktrees, worktree_id)
        usual = None
        with contextlib.suppress(TrussError) if remote else contextlib.nullcontext():
            usual = await trail.route(git, record.branch, record.target)
        if not usual or remote not in ("", usual.head.remote):
            return _plain(git, commit, Upstream.of(remote, record.branch), hooks_place)
        title = record.title if record.branch.startswith(CARD_BRANCHES) else ""
        route = await destination(git, self.worktrees, worktree_id, record.branch, record.target, title)
        await require_not_target(git, route)

        async def send(replacing: str) -> str:
            is_first = not trail.has_place
            there = await RemoteBranch.read(git, trail, route)
            pushed = await there.push(commit, _ADVICE, replacing, hooks_place)
            self.spool.put(Event(pull_news=PullNews(worktree_id=worktree_id, push=pushed)))
            return await self._rename(worktree_id, record, pushed.branch) if is_first else ""

        return _Push(git, commit, route.head, send, from_worktree=True)

    async def _carried(self, worktree_id: str, name: str) -> tuple[Record, str]:
        """With its branch's tip, which the project's repository then has."""
        carried = await self.carrier.carry(worktree_id)
        if not (record := self.worktrees.record(worktree_id)):
            raise _refusal("This worktree is gone.")
        if (name or carried.current_branch) != record.branch:
            raise _refusal(f'A worktree can push only its own branch. Ask again with branch="{record.branch}".')
        if not carried.tip or await repo.tip_of(Git.at_top(record.root), record.branch) != carried.tip:
            why = carried.refusal or "It has other commits there. Ask the user to sync this worktree."
            raise _refusal(f"The project's repository could not take {record.branch} as you have it. {why}")
        return record, carried.tip

    async def _require_fit(self, worktree_id: str, record: Record, commit: str) -> None:
        """The person is shown only its commits' subjects, which would not tell of a private file."""
        own, onto = self.worktrees.git(worktree_id), await target_of(worktree_id, record)
        if base := await repo.merge_base(own, onto, commit) if onto else record.fork_point:
            try:
                await require_fit_to_land(own, Job(included=record.included), record, base, commit)
            except JobFailed as failure:
                raise _refusal(str(failure)) from failure

    async def _rename(self, worktree_id: str, record: Record, name: str) -> str:
        """The project, and any other host, follow as they do an agent's `git branch --move`."""
        if name == record.branch or not can_be_renamed(self.worktrees, record.root, record.branch):
            return ""
        with contextlib.suppress(TrussError):  # it is pushed all the same
            async with self.carrier.alone(worktree_id):
                await self.worktrees.git(worktree_id).run("branch", "--move", record.branch, name)
            await self.carrier.carry(worktree_id)
        renamed = self.worktrees.record(worktree_id)
        return f"Your branch is now called {name}." if renamed and renamed.branch == name else ""


async def _of_checkout(folder: Path, name: str, remote: str) -> _Push:
    git = Git.at_top(str(checkout_of(folder) or folder))
    if not (name := name or await repo.current_branch(git)):
        raise _refusal("No branch is checked out. Say which to push.")
    is_name = name.isprintable() and await git.text("check-ref-format", "--normalize", repo.ref(name), ok=(0, 1))
    if is_name != repo.ref(name) or not (commit := await repo.tip_of(git, name)):
        raise _refusal(f"There is no branch {name!r}. Name one that `git branch` lists.")
    remote = remote or (await push_remote(git, name) if await remote_names(git) else "")
    await _require_remote(git, remote)
    return _plain(git, commit, Upstream.of(remote, name), None)


def _plain(git: Git, commit: str, upstream: Upstream, worktree: Git | None) -> _Push:
    async def send(replacing: str) -> str:
        await remotes.push(git, upstream, commit, _ADVICE, replacing, worktree)
        return ""

    return _Push(git, commit, upstream, send, from_worktree=bool(worktree))


async def _require_remote(git: Git, wanted: str) -> None:
    """One of the repository's own, if it names any, so that an agent cannot name an address."""
    if not (names := await remote_names(git)):
        raise _refusal("The project's repository on this host has no remote. Leave the push to the user.")
    if wanted and not (wanted in names and wanted.isprintable()):
        raise _refusal(valid_text(f"Give one of these as the remote: {', '.join(names)}."))


async def _dropped(git: Git, upstream: Upstream, there: str, commit: str, *, force: bool) -> list[str]:
    """The commits that the remote's branch, whose tip is `there`, would lose."""
    if not there:
        return []
    if not await git.resolve(f"{there}^{{commit}}"):
        await remotes.fetch(git, upstream)
    if await repo.contains(git, commit, there):
        return []
    if not force:
        advice = "Merge that or rebase onto it, and ask again. To drop them instead, ask with force=true."
        raise _refusal(f"{upstream.name} is at {there[:12]}, with commits that your branch lacks. {advice}")
    return await _commits(git, there, [commit])


async def _commits(git: Git, tip: str, known: list[str]) -> list[str]:
    """A line for each that none of `known` has, newest first."""
    walk = ("--ignore-missing", "--stdin")
    revisions = "".join(f"{each}\n" for each in (tip, *(f"^{each}" for each in known))).encode()
    count = int(await git.text("rev-list", "--count", *walk, stdin=revisions))
    listing = ("rev-list", "--no-commit-header", "--format=%h %s", f"--max-count={_SHOWN_COMMITS}", *walk)
    lines = [clip(line, _LINE_CHARACTERS) for line in (await git.text(*listing, stdin=revisions)).split("\n") if line]
    return [*lines, f"and {count - len(lines)} more"] if count > len(lines) else lines


def _refusal(message: str) -> TrussError:
    return TrussError(Reason.INVALID, message)
