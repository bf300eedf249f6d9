"""A request to push one branch, which the node does from the project's repository with the person's login."""

from dataclasses import dataclass
from pathlib import Path

from truss_agent.features.sessions.asking.request import Request, verbatim
from truss_agent.features.tools.sandbox import PushBranch
from truss_agent.features.worktrees import remotes
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.carrying import Carrier
from truss_agent.features.worktrees.refs import REMOTES
from truss_agent.features.worktrees.target import Upstream
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.files.folders import checkout_of
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import clip, valid_text
from truss_api.errors import Reason, TrussError
from truss_api.sandbox import FORCED
from truss_api.v1.sandbox_pb2 import OPENING_KIND_PUSH, Opening

_SHOWN_COMMITS = 50
_LINE_CHARACTERS = 120


@dataclass(frozen=True)
class _Branch:
    # The project's repository.
    git: Git
    name: str
    commit: str
    # Where the agent works, unless that is the project's checkout.
    worktree: Git | None


@dataclass(frozen=True)
class Pushes:
    worktrees: Worktrees
    carrier: Carrier

    async def request(self, asked: PushBranch, folder: Path) -> Request:
        """Raises TrussError for a push that could not work, or would change nothing."""
        branch = await self._branch(folder, "" if asked.branch == "HEAD" else asked.branch)
        # A replacement would show other commits than those that are sent.
        git, commit = branch.git.using(GIT_NO_REPLACE_OBJECTS="1"), branch.commit
        remote = await _remote(git, branch.name, asked.remote)
        upstream = Upstream.of(remote, branch.name)
        addresses = await remotes.push_addresses(git, upstream)
        tips = await remotes.branches_beside(git, upstream)
        there = tips.get(upstream.ref, "")
        if there == commit:
            raise _refusal(f"{upstream.name} is at {commit[:12]} already. Commit your changes first.")
        dropped = await _dropped(git, upstream, there, commit, force=asked.force)

        known = [*tips.values()]
        if branch.worktree:  # its agent cannot write the repository's refs, so they say what the remote has
            known += (await git.text("for-each-ref", "--format=%(objectname)", f"{REMOTES}{remote}/")).split()
        details = [f"Truss pushes commit `{commit[:12]}`, with your login, to:", verbatim(addresses)]
        sent = await _commits(git, commit, known)
        details += ["It sends these commits:", verbatim(sent)] if sent else ["The remote has all of its commits."]
        if dropped:
            details += ["**It is forced, and drops these from the remote's branch:**", verbatim(dropped)]

        async def fulfil() -> str:
            if await remotes.push_addresses(git, upstream) != addresses:
                raise _refusal(f"Nothing was pushed, since the address of {remote} has changed. Ask again.")
            advice = "Mend what git says below and ask again."
            await remotes.push(git, upstream, commit, advice, there * bool(dropped), branch.worktree)
            return f"Pushed {commit[:12]} to {upstream.name}."

        # A standing answer for plain pushes must not cover a forced one.
        opening = Opening(kind=OPENING_KIND_PUSH, target=upstream.name + FORCED * bool(dropped))
        return Request(opening, f"{'force-push' if dropped else 'push'} to {upstream.name}", details, fulfil)

    async def _branch(self, folder: Path, name: str) -> _Branch:
        worktree_id = self.worktrees.holding(folder)
        if not worktree_id:
            return await _branch_of_checkout(folder, name)
        carried = await self.carrier.carry(worktree_id)
        if not (record := self.worktrees.record(worktree_id)):
            raise _refusal("This worktree is gone.")
        if (name or carried.current_branch) != record.branch:
            raise _refusal(f'A worktree can push only its own branch. Ask again with branch="{record.branch}".')
        git = Git.at_top(record.root)
        if not carried.tip or await repo.tip_of(git, record.branch) != carried.tip:
            why = carried.refusal or "It has other commits there. Ask the user to sync this worktree."
            raise _refusal(f"The project's repository could not take {record.branch} as you have it. {why}")
        return _Branch(git, record.branch, carried.tip, Git.at_top(str(self.worktrees.path(worktree_id))))


async def _branch_of_checkout(folder: Path, name: str) -> _Branch:
    git = Git.at_top(str(checkout_of(folder) or folder))
    if not (name := name or await repo.current_branch(git)):
        raise _refusal("No branch is checked out. Say which to push.")
    is_name = name.isprintable() and await git.text("check-ref-format", "--normalize", repo.ref(name), ok=(0, 1))
    if is_name != repo.ref(name) or not (commit := await repo.tip_of(git, name)):
        raise _refusal(f"There is no branch {name!r}. Name one that `git branch` lists.")
    return _Branch(git, name, commit, None)


async def _remote(git: Git, branch: str, wanted: str) -> str:
    """One of the repository's own, so that an agent cannot name an address. By default it is chosen as git would."""
    names = (await git.text("remote")).splitlines()
    if not names:
        raise _refusal("The project's repository on this host has no remote. Leave the push to the user.")
    keys = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
    choices = [wanted] if wanted else [*[await git.text("config", key, ok=(0, 1)) for key in keys], "origin"]
    if not wanted and len(names) == 1:
        choices += names
    if not (remote := next((name for name in choices if name in names and name.isprintable()), "")):
        raise _refusal(valid_text(f"Give one of these as the remote: {', '.join(names)}."))
    return remote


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
