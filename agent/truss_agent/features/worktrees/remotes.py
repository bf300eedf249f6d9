"""Fetching from a remote, and pushing to it. Neither ever asks for a password."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.complaints import complaint, explained, without_logins
from truss_agent.features.worktrees.repository import ProjectSettings
from truss_agent.features.worktrees.target import Target, Upstream, find_target, require_tip, target_tip
from truss_agent.machine.concurrency import Background
from truss_agent.machine.git.logins import as_person, run_push_hook
from truss_agent.machine.git.passwords import unprompted, with_lent_passwords
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import valid_text
from truss_api.errors import Reason, TrussError

# A fetch goes on for this long once nobody waits for it, so that a large one gets there in the end.
_FETCH_SECONDS = 120
_FRESH_SECONDS = 60
# Nothing but refs changes, so a `git pull` that the person is running finds its own FETCH_HEAD.
_NO_SIDE_EFFECTS = ("--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
_PULL_REFS = ("refs/pull/*/head", "refs/merge-requests/*/head")
_ONE_REF = (*_NO_SIDE_EFFECTS, "--no-tags", "--no-prune", "--refmap=")
_CAUSE_CHARACTERS = 120


@dataclass
class _Fetches:
    """Those of one upstream into one repository, which run one at a time."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    # When the last began, by `time.monotonic`, and why it failed, if it did.
    began: float = float("-inf")
    problem: str = ""


class Remotes:
    def __init__(self, patience: float) -> None:
        """`patience` is how many seconds work waits for a fetch before it goes on without."""
        self.patience = patience
        self._fetches: dict[tuple[Path, Upstream], _Fetches] = {}
        self._background = Background()

    async def refresh(self, git: Git, target: str) -> None:
        """Fetches the target's upstream, if it has one. A failure is not raised, but kept for `warnings`."""
        if upstream := (await find_target(git, target)).upstream:
            await self._await_fetch(git, upstream)

    async def fetched(self, git: Git, name: str) -> Target:
        """The target, after a `refresh` if it has an upstream."""
        target = await find_target(git, name)
        if not target.upstream:
            return target
        await self._await_fetch(git, target.upstream)
        return await find_target(git, name)

    async def refresh_soon(self, git: Git, target: str) -> None:
        """For a person who is looking at the work: it does not wait, and fetches at most once a minute."""
        if upstream := (await find_target(git, target)).upstream:
            self._background.start(self._fetch(git, upstream, time.monotonic() - _FRESH_SECONDS))

    def warnings(self, git: Git, target: Target) -> list[str]:
        """Sentences that say why the target's tip may not be the one on its remote."""
        name = target.name
        if not (upstream := target.upstream):
            return []
        said = []
        if problem := self._of(git, upstream).problem:
            said.append(f"{upstream.name} could not be fetched ({problem}), so {name} may be out of date.")
        if target.diverged:
            advice = f"Work goes by {name} alone until you run `git pull` on it."
            said.append(f"{name} and {upstream.name} have diverged. {advice}")
        return list(map(valid_text, said))

    async def settings_of(self, git: Git, target: Target) -> ProjectSettings:
        """Raises NOT_FOUND or BAD_MANIFEST for a target that work cannot start from, even after a fetch."""
        try:
            return await repo.settings_at(git, await require_tip(git, target), target.name)
        except TrussError:
            await self.refresh(git, target.name)
        return await repo.settings_at(git, await target_tip(git, target.name), target.name)

    async def require_fetch(self, git: Git, upstream: Upstream) -> str:
        """Returns the upstream's tip as it is now on its remote, however long that takes to learn."""
        await self._fetch(git, upstream, time.monotonic())
        if problem := self._of(git, upstream).problem:
            advice = f"Try again once `git fetch {upstream.remote}` works there without a prompt."
            why = f"{upstream.name} could not be fetched in {git.folder} ({problem})."
            raise TrussError(Reason.GIT_FAILED, f"{why} {advice}")
        return await git.resolve(upstream.tracking)

    async def close(self) -> None:
        await self._background.cancel()

    def _of(self, git: Git, upstream: Upstream) -> _Fetches:
        return self._fetches.setdefault((git.folder, upstream), _Fetches())

    async def _await_fetch(self, git: Git, upstream: Upstream) -> None:
        fetching = self._background.start(self._fetch(git, upstream, time.monotonic()))
        done, _ = await asyncio.wait([fetching], timeout=self.patience)
        if not done:
            self._of(git, upstream).problem = f"it took over {self.patience:g} s"

    async def _fetch(self, git: Git, upstream: Upstream, since: float) -> None:
        """One that has begun `since` then does as well."""
        fetches = self._of(git, upstream)
        async with fetches.lock:
            if fetches.began >= since:
                return
            began = time.monotonic()
            try:
                await fetch(git, upstream)
                fetches.problem = ""
            except TrussError as error:
                first_line = error.message.partition("\n")[0].removeprefix("fatal: ")
                most = _CAUSE_CHARACTERS if error.reason is Reason.GIT_FAILED else None
                fetches.problem = first_line[:most].rstrip(". \r")
            fetches.began = began


async def fetch(git: Git, upstream: Upstream) -> None:
    refspec = f"+{upstream.ref}:{upstream.tracking}"
    try:
        async with logged_in(git, upstream.remote) as person:
            source = await _address(person, upstream)
            await replace(person, seconds=_FETCH_SECONDS).run("fetch", "--quiet", *_ONE_REF, "--", source, refspec)
    except TrussError as error:
        raise TrussError(error.reason, complaint(error)) from error


async def branches_beside(git: Git, upstream: Upstream) -> dict[str, str]:
    """The tip of each branch in its repository, by its whole name, as that has it now."""
    return await _listed(git, upstream, ("--heads",), ())


async def pull_tips(git: Git, upstream: Upstream) -> set[str]:
    """The tip of each pull request that its repository has ever had."""
    return set((await _listed(git, upstream, ("--refs",), _PULL_REFS)).values())


async def _listed(git: Git, upstream: Upstream, options: tuple[str, ...], patterns: tuple[str, ...]) -> dict[str, str]:
    try:
        async with logged_in(git, upstream.remote) as person:
            listed = await person.text("ls-remote", *options, "--", await _address(person, upstream), *patterns)
    except TrussError as error:
        raise explained(error, f"{upstream.place} could not be read.", upstream.remote) from error
    return {name: tip for tip, _, name in (line.partition("\t") for line in listed.split("\n") if line)}


async def fetch_tip(git: Git, upstream: Upstream, branches: dict[str, str]) -> str:
    """Its tip, which this repository then has and follows. Empty if it is not among the `branches` beside it."""
    if (tip := branches.get(upstream.ref, "")) and tip != await git.resolve(upstream.tracking):
        try:
            await fetch(git, upstream)
        except TrussError as error:
            if tip != await git.resolve(upstream.tracking):  # or else another fetch was quicker
                raise explained(error, f"{upstream.name} could not be fetched.", upstream.remote) from error
        return await git.resolve(upstream.tracking)
    return tip


async def fetch_all(git: Git, remote: str) -> None:
    """Its branches, as the person's settings have them followed."""
    try:
        async with logged_in(git, remote) as person:
            await person.patient().run("fetch", "--quiet", *_NO_SIDE_EFFECTS, "--", remote)
    except TrussError as error:
        raise explained(error, f"{remote} could not be fetched.", remote) from error


async def push_addresses(git: Git, upstream: Upstream) -> list[str]:
    """Where a push to it goes, fit to be shown."""
    if upstream.fork:
        return [without_logins(await _address(git, upstream, "--push"))]
    return without_logins(await git.text("remote", "get-url", "--push", "--all", "--", upstream.remote)).split("\n")


async def push(
    git: Git, upstream: Upstream, commit: str, advice: str, replacing: str = "", worktree: Git | None = None
) -> None:
    """Pushes that commit and nothing else. The person's `pre-push` hook runs. `advice` is for when it fails.

    It is forced only with `replacing`, and then only if the remote's branch is still at that commit.
    For work that is not merged, give its `worktree`: the hook may run that work, so it runs there, in that sandbox.
    """
    lease = [f"--force-with-lease={upstream.ref}:{replacing}"] if replacing else []
    only = ("--no-follow-tags", "--recurse-submodules=no", *lease)
    try:
        old = replacing or await git.resolve(upstream.tracking)
        hooks_place = next((each for each in (worktree, git) if each and each.policy), worktree)
        async with logged_in(git, upstream.remote, hookless=bool(hooks_place)) as person:
            if hooks_place:
                await run_push_hook(git, hooks_place, upstream.remote, upstream.ref, commit, old)
            address = await _address(person, upstream, "--push")
            await person.patient().run("push", *only, "--", address, f"{commit}:{upstream.ref}")
    except TrussError as error:
        raise explained(error, f"The push to {upstream.name} did not go through.", upstream.remote, advice) from error


@contextlib.asynccontextmanager
async def logged_in(git: Git, remote: str, *, hookless: bool = False) -> AsyncIterator[Git]:
    """Git with the person's logins, which asks for none."""
    async with as_person(git, remote, hookless=hookless) as person, with_lent_passwords(person, remote) as lent:
        yield unprompted(lent)


async def _address(git: Git, upstream: Upstream, *which: str) -> str:
    """A remote's name, or a fork's URL. To reach that, read it with `logged_in`, whose settings no agent wrote."""
    if not (fork := upstream.fork):
        return upstream.remote
    url = await git.text("remote", "get-url", *which, "--", upstream.remote)
    if not (start := before_path(url, fork.parent)):
        advice = "Add a remote for it with `git remote add`."
        raise TrussError(Reason.NOT_FOUND, f"{git.folder} has no address for {fork.path}. {advice}")
    return f"{start}{fork.path}.git"


def before_path(url: str, path: str) -> str:
    """How a URL begins, if it ends in a repository's path. Otherwise empty."""
    found = re.fullmatch(rf"(.*[:/]){re.escape(path)}(\.git)?/*", url, re.IGNORECASE)
    return found[1] if found else ""
