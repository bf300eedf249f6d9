"""Confines what the node itself runs in a folder that an agent can write: git, set-up, checks, direnv and mise."""

import contextlib
import functools
import hashlib
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path

from truss_agent.features.worktrees.confining import keeping_books_of, root_of, top_of, working_in
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.files.folders import holds_home, is_checkout, remove_folder
from truss_agent.machine.git import data
from truss_agent.machine.git.commands import is_inert, runs_programs
from truss_agent.machine.git.runner import Git
from truss_agent.machine.git.settings import digests_of, settings_of
from truss_agent.machine.processes.tree import PERSON, Owner, ProcessTrees, Untracked
from truss_agent.machine.sandbox.policy import Policy
from truss_agent.machine.sandbox.sandbox import Sandbox
from truss_agent.machine.sandbox.sandboxes import Sandboxes
from truss_agent.machine.text import valid_text
from truss_api.errors import Reason, TrussError
from truss_api.v1.sandbox_pb2 import OPENING_KIND_WRITE, SANDBOX_LEVEL_FILES, SANDBOX_LEVEL_OFF, Opening
from truss_link.terms_pb2 import SandboxTerms

_KEPT_SANDBOXES = 128


class Confiner:
    """Git's Guard. A folder stays confined after its agent has gone, until one works there with the sandbox off."""

    def __init__(
        self,
        worktrees: Worktrees,
        sandboxes: Sandboxes,
        trees: ProcessTrees,
        user_environment: Callable[[], Mapping[str, str]],
    ) -> None:
        self.exposures = worktrees.exposures
        self.private = worktrees.folder.with_name("git")
        self._worktrees = worktrees
        self._sandboxes = sandboxes
        self._trees = trees
        self._user_environment = user_environment
        # By session: where its agent last started, and under which terms.
        self._chats: dict[str, tuple[Path, SandboxTerms]] = {}
        # The scratch checkouts that have a temporary folder of their own.
        self._apart: set[Path] = set()
        self._brief = functools.lru_cache(_KEPT_SANDBOXES)(self._new_brief)
        remove_folder(self.private)
        self.private.mkdir(mode=0o700)

    async def admit(self, folder: Path, terms: SandboxTerms, session_id: str = "") -> dict[str, str]:
        """Call it before an agent or a job works in a folder. Returns the variables that git needs in their sandbox."""
        top = top_of(self._worktrees, Path(os.path.realpath(folder)))
        in_worktree = top.parent == self._worktrees.folder
        can_start = folder.is_dir() and _level(terms) in (SANDBOX_LEVEL_OFF, *self._sandboxes.support.levels)
        if not (in_worktree or can_start):
            return {}  # it will be refused
        if not in_worktree and _level(terms) != SANDBOX_LEVEL_OFF:
            await self._before_exposing(top)
            for outer in _checkouts_round(top):
                await self._before_exposing(outer)
                self._expose_part_of(outer, top, terms)
        self._expose(top, terms, session_id, [] if in_worktree else [data.folders_of(top)[1]])
        if _level(terms) == SANDBOX_LEVEL_OFF or not top.is_dir():
            return {}
        return await self._worktrees.signers.serve(root_of(self._worktrees, top))

    @contextlib.asynccontextmanager
    async def owner_in(self, folder: Path, also: Policy) -> AsyncIterator[Owner]:
        """For a command that may run what an agent wrote there. Raises SANDBOX_UNAVAILABLE."""
        folder = Path(os.path.realpath(folder))
        if not (terms := self._terms_in(folder)):
            yield PERSON
            return
        needs = Policy() if self._is_spared(folder) else working_in(self._worktrees, folder)
        async with self._lasting(folder, terms, needs | also) as owner:
            yield owner

    async def discard(self, worktree_id: str) -> None:
        """Removes the temporary folder of a worktree's commands."""
        await self._sandboxes.discard(_owner_id(self._worktrees.path(worktree_id)))

    @contextlib.asynccontextmanager
    async def afresh(self, scratch: Path) -> AsyncIterator[None]:
        """Gives a scratch checkout an empty temporary folder, in place of its worktree's with what that holds."""
        await self._sandboxes.discard(_owner_id(scratch))
        self._apart.add(scratch)
        try:
            yield
        finally:
            self._apart.discard(scratch)
            await self._sandboxes.discard(_owner_id(scratch))

    def temporary_of(self, top: Path) -> Path:
        """The temporary folder of the commands there. With the sandbox off, they do not use it."""
        return self._sandboxes.temporary(self._owner_id_at(top))

    def policy_of(self, git: Git) -> Policy | None:
        folder = Path(os.path.realpath(git.folder))
        terms = self._terms_for(git, folder)
        sandbox = terms and self._brief(self._needs_of(git, folder), terms.SerializeToString())
        return sandbox.enclosure.policy if sandbox and sandbox.mechanism else None

    def owner_of(self, git: Git, args: Sequence[str]) -> contextlib.AbstractAsyncContextManager[Owner]:
        folder = Path(os.path.realpath(git.folder))
        if not (terms := self._terms_for(git, folder)):
            return contextlib.nullcontext(PERSON)
        needs = self._needs_of(git, folder)
        if runs_programs(args) or self._is_partial(folder):
            return self._lasting(folder, terms, needs, in_haste=True)
        owner = Untracked(self._brief(needs, terms.SerializeToString(), is_inert(git, args)))
        owner.variables = {"GIT_NO_LAZY_FETCH": "1"}  # or a planted remote would make any command run a program
        return contextlib.nullcontext(owner)

    async def _before_exposing(self, top: Path) -> None:
        """Until now, its settings were the person's. Hooks can be frozen only if their folder is there."""
        if not is_checkout(top):
            return
        _, common = data.folders_of(top)
        with contextlib.suppress(TrussError, OSError):  # then the person is asked about each
            if not self._terms_in(top):
                self.exposures.trust(common, digests_of(await settings_of(Git(top))))
            data.make_folder(common / "hooks")

    def _expose(self, top: Path, terms: SandboxTerms, session_id: str, git_folders: list[Path]) -> None:
        """Wider terms do not count while an agent works there under narrower ones."""
        living = {tree.session_id for tree in self._trees.of_sessions()} - {session_id}
        others = [
            theirs
            for chat, (place, theirs) in self._chats.items()
            if chat in living and any(top.is_relative_to(each) for each in (place, *_opened_by(theirs)))
        ]
        narrowest = max([terms, *others], key=_level)
        enforced = bool(self._sandboxes.support.levels)
        for folder in (top, *git_folders):
            self.exposures.note(folder, narrowest, enforced=enforced)
        for opened in _opened_by(terms) if enforced else ():
            self.exposures.note(opened, self._confined_at(opened) or SandboxTerms(level=terms.level))
        if session_id:
            self._chats[session_id] = top, terms

    def _expose_part_of(self, outer: Path, top: Path, terms: SandboxTerms) -> None:
        """Git in the outer checkout runs what is planted in a repository within it."""
        _, common = data.folders_of(outer)
        noted = self._confined_at(common) or SandboxTerms()
        noted.level = max(noted.level, terms.level)
        if (opening := Opening(kind=OPENING_KIND_WRITE, target=valid_text(str(top)))) not in noted.openings:
            noted.openings.append(opening)
        self.exposures.note(common, noted)

    def _confined_at(self, place: Path | None) -> SandboxTerms | None:
        terms = self.exposures.terms_at(place) if place else None
        return terms if terms and _level(terms) != SANDBOX_LEVEL_OFF else None

    def _exposure_of(self, folder: Path) -> tuple[Path, SandboxTerms] | None:
        """The noted place that decides for it, and its terms. None where nothing needs confining."""
        worktrees = self._worktrees
        top = top_of(worktrees, folder)
        if top.parent == worktrees.folder:
            served = worktrees.served_by(top)
            terms = self.exposures.terms_at(served) or SandboxTerms()
            return (served, terms) if _level(terms) != SANDBOX_LEVEL_OFF else None
        if worktrees.folder.parent in folder.parents:  # the node's own, which no agent can see
            return None
        if (place := self.exposures.nearest(folder)) and (own := self._confined_at(place)):
            return place, own
        if (place := self.exposures.nearest(data.folders_of(top)[1])) and (shared := self._confined_at(place)):
            return place, shared
        return None

    def _terms_in(self, folder: Path) -> SandboxTerms | None:
        """None where nothing needs confining."""
        exposure = self._exposure_of(folder)
        return exposure[1] if exposure else None

    def _terms_for(self, git: Git, folder: Path) -> SandboxTerms | None:
        """Raises SANDBOX_UNAVAILABLE where an agent was confined, if git can be so no more."""
        found = [(each, exposure) for each in (folder, git.source) if each and (exposure := self._exposure_of(each))]
        for each, (place, _) in found if not self._sandboxes.support.levels else ():
            if self.exposures.was_enforced_at(place):
                why = f"Git is not run in {each}: a confined agent has worked there, and the sandbox no longer works."
                advice = "Or, to run what the agent left as yourself, start a chat there with `--sandbox off`."
                raise TrussError(
                    Reason.SANDBOX_UNAVAILABLE, valid_text(f"{why} {self._sandboxes.support.problem} {advice}")
                )
        return next((terms for _, (_, terms) in found), None)

    def _is_spared(self, folder: Path) -> bool:
        """It is or holds the home folder, and agents were given only parts of it. Its terms open those."""
        return holds_home(folder) and not self._confined_at(self.exposures.nearest(folder))

    def _needs_of(self, git: Git, folder: Path) -> Policy:
        needs_in = keeping_books_of if self._is_spared(folder) else working_in
        needs = needs_in(self._worktrees, folder) | git.reach
        if git.source:
            theirs = working_in(self._worktrees, git.source)
            needs |= Policy(readable=theirs.readable | theirs.writable)
        return needs

    def _new_brief(self, needs: Policy, terms: bytes, inert: bool = False) -> Sandbox:
        return self._sandboxes.brief(needs, SandboxTerms.FromString(terms).openings, inert=inert)

    @contextlib.asynccontextmanager
    async def _lasting(
        self, folder: Path, terms: SandboxTerms, needs: Policy, in_haste: bool = False
    ) -> AsyncIterator[Owner]:
        """Its caches are found by the person's variables, since an agent may have a say in the project's."""
        top = top_of(self._worktrees, folder)
        variables = await self._worktrees.signers.serve(root_of(self._worktrees, top))
        owner_id = self._owner_id_at(top)
        sandbox = await self._sandboxes.open(terms, needs, owner_id, self._user_environment(), in_haste=in_haste)
        owner = Untracked(sandbox)
        owner.variables = variables
        try:
            yield owner
        finally:
            await sandbox.close()

    def _owner_id_at(self, top: Path) -> str:
        return _owner_id(top if top in self._apart else self._worktrees.served_by(top))

    def _is_partial(self, folder: Path) -> bool:
        """Any command may have to fetch in a partial clone."""
        _, common = data.folders_of(root_of(self._worktrees, top_of(self._worktrees, folder)))
        with contextlib.suppress(OSError):
            return any(name.endswith(".promisor") for name in os.listdir(common / "objects/pack"))  # noqa: PTH208
        return False


def _checkouts_round(top: Path) -> list[Path]:
    """One of the home folder is taken to leave out the projects that have a repository of their own."""
    return [place for place in top.parents if is_checkout(place) and not (is_checkout(top) and holds_home(place))]


def _opened_by(terms: SandboxTerms) -> list[Path]:
    """What a confined agent can write besides its folder."""
    openings = terms.openings if _level(terms) != SANDBOX_LEVEL_OFF else ()
    targets = (opening.target for opening in openings if opening.kind == OPENING_KIND_WRITE)
    return [Path.home().resolve() / target.removeprefix("~/") for target in targets]


def _level(terms: SandboxTerms) -> int:
    """The higher, the narrower."""
    return terms.level or SANDBOX_LEVEL_FILES


def _owner_id(top: Path) -> str:
    return hashlib.sha256(bytes(top)).hexdigest()[:32]
