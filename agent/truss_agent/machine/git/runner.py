"""Runs git, in a sandbox wherever an agent could have written what it would run."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from errno import ENOENT
from pathlib import Path
from typing import IO, ClassVar, Protocol

from truss_agent.machine.files.folders import enterable_folder, is_checkout
from truss_agent.machine.git.exposures import Exposures
from truss_agent.machine.processes.child import Child
from truss_agent.machine.processes.environment import user_environment
from truss_agent.machine.processes.tree import PERSON, Owner
from truss_agent.machine.sandbox.policy import Policy
from truss_api import inherited_environment, limits
from truss_api.errors import Reason, TrussError

Input = bytes | IO[bytes]

NO_HOOKS = "core.hooksPath=/dev/null"
UNTRACKED = ("--others", "--exclude-standard")

# These say who the user is and where their git and its settings are. Any other could point git at other files.
_KEPT_VARIABLES = frozenset(
    {"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "GIT_EXEC_PATH"}
    | {"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_SSH", "GIT_SSH_COMMAND"}
)
_VARIABLES = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_EDITOR": ":", "GIT_ASKPASS": ""}
_SETTINGS = ("color.ui=false", "core.quotePath=true", "diff.suppressBlankEmpty=false")
_UNOBSERVED = (NO_HOOKS, "core.fsmonitor=false", "core.logAllRefUpdates=false")
# Its end is kept, where a hook sums up. An error message has little more room.
_COMPLAINT_BYTES = 1200
_LINE_BYTES = 8 * limits.MIB
_LOCK_FILE = re.compile(r"'(/[^']+\.lock)'")
# It exits with 1 if it cannot start git, which is also git's way to say no.
_SANDBOX_FAILED = b"bwrap: "


class Guard(Protocol):
    """Knows the folders that agents can write."""

    exposures: Exposures
    # For the node's own passing files, which no agent can see.
    private: Path

    def policy_of(self, git: Git) -> Policy | None: ...

    def owner_of(self, git: Git, args: Sequence[str]) -> contextlib.AbstractAsyncContextManager[Owner]: ...


@dataclass(frozen=True)
class Git:
    """Git in a folder, with no shell, terminal or prompt.

    A status outside `ok` raises GIT_FAILED with what git said, and so does a git that is missing. A lock file in the
    way raises BUSY. Past `seconds` it is ended with its hooks, and TIMED_OUT is raised. Give paths through `literal`,
    and prefer plumbing commands, which the user's settings do not reshape.

    The guard confines it by its folder. It can then reach only what an agent there can, and has no logins.
    """

    # The node sets it as it starts.
    guard: ClassVar[Guard | None] = None

    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    # Each is `name=value`.
    settings: tuple[str, ...] = ()
    seconds: float = 60
    # What it needs beyond its folder, if it is confined.
    reach: Policy = field(default_factory=Policy)
    # Another folder, whose content it handles. It is confined if git there would be.
    source: Path | None = None
    guarded: bool = True
    # Its git folder is the node's, and it reads no settings from elsewhere.
    has_own_settings: bool = False

    @classmethod
    def at_top(cls, root: str) -> Git:
        """Raises NOT_A_REPOSITORY unless the folder is the top of a checkout."""
        folder = enterable_folder(root).resolve()
        if not is_checkout(folder):
            raise TrussError(Reason.NOT_A_REPOSITORY, f"{root} is not the top of a git checkout.")
        # If its `.git` is damaged, git must not go on to a repository further up.
        return cls(folder, {"GIT_CEILING_DIRECTORIES": str(folder.parent)})

    def using(self, *settings: str, **variables: str) -> Git:
        return replace(self, settings=(*self.settings, *settings), variables={**self.variables, **variables})

    @property
    def policy(self) -> Policy | None:
        """None if it is not confined."""
        return self.guard.policy_of(self) if self.guard and self.guarded else None

    def reaching(self, *, readable: Iterable[Path] = (), writable: Iterable[Path] = ()) -> Git:
        """The paths must be the node's own, with their links resolved."""
        return replace(self, reach=self.reach | Policy(readable=frozenset(readable), writable=frozenset(writable)))

    def taking_from(self, source: Path) -> Git:
        return replace(self, source=source)

    def unconfined(self) -> Git:
        """Only for a command that can run nothing of an agent's. `logins.as_person` is the way to a remote."""
        return replace(self, guarded=False)

    @contextlib.contextmanager
    def with_empty_index(self) -> Iterator[tuple[Git, Path]]:
        """Git with a passing index, and the place of that, in a folder that it may write."""
        with private_folder() as folder:
            index = folder / "index"
            yield (
                self.reaching(writable=[index.parent]).using("core.splitIndex=false", GIT_INDEX_FILE=str(index)),
                index,
            )

    def inside(self, path: str) -> Git | None:
        """Git in a nested repository. None if there is none, or a link leads to it."""
        top = self.folder / path
        return Git.at_top(str(top)) if is_checkout(top) and Path(os.path.realpath(top)) == top else None

    def unobserved(self) -> Git:
        """For Truss's own bookkeeping, which runs no hook and writes no reflog."""
        return self.using(*_UNOBSERVED)

    def patient(self) -> Git:
        """For commands that run the user's hooks or filters."""
        return replace(self, seconds=600)

    async def run(self, *args: str, stdin: Input = b"", ok: Container[int] = (0,)) -> bytes:
        async with self.reading(*args, stdin=stdin, ok=ok) as output:
            return await output.read()

    async def text(self, *args: str, stdin: Input = b"", ok: Container[int] = (0,)) -> str:
        return os.fsdecode(await self.run(*args, stdin=stdin, ok=ok)).removesuffix("\n")

    async def records(self, *args: str, stdin: Input = b"", ok: Container[int] = (0,)) -> list[str]:
        """For output in which a NUL ends each field."""
        return os.fsdecode(await self.run(*args, stdin=stdin, ok=ok)).split("\0")[:-1]

    async def files(self, *args: str) -> list[str]:
        return await self.records("ls-files", "-z", *args)

    async def resolve(self, revision: str) -> str:
        """The id of an object, or empty if there is none."""
        if "\0" in revision or revision.startswith(("-", "^")):
            return ""
        return await self.text("rev-parse", "--quiet", "--verify", revision, ok=(0, 1))

    async def commit_or_nothing(self, revision: str = "HEAD") -> str:
        """A commit's id, or the empty tree's if there is no such commit."""
        return await self.resolve(revision) or await self.text("hash-object", "-t", "tree", "--stdin")

    async def lines(self, *args: str, ok: Container[int] = (0,)) -> AsyncGenerator[list[bytes], None]:
        """Batches of lines with their line feeds, as they come. One past 8 MiB is cut. Closing it ends git."""
        async with self._process(args, b"", ok) as (output, deadline):
            begun = b""
            while True:
                async with asyncio.timeout_at(deadline):
                    chunk = await output.read(limits.MIB)
                if not chunk:
                    break
                *whole, begun = (begun + chunk).split(b"\n")
                begun = begun[:_LINE_BYTES]
                yield [line + b"\n" for line in whole]

    @contextlib.asynccontextmanager
    async def reading(
        self, *args: str, stdin: Input = b"", ok: Container[int] = (0,)
    ) -> AsyncIterator[asyncio.StreamReader]:
        """Its stdout, which must be read to the end."""
        async with self._process(args, stdin, ok) as (output, deadline), asyncio.timeout_at(deadline):
            yield output

    @contextlib.asynccontextmanager
    async def _process(
        self, args: tuple[str, ...], stdin: Input, ok: Container[int]
    ) -> AsyncIterator[tuple[asyncio.StreamReader, float]]:
        owning = self.guard.owner_of(self, args) if self.guard and self.guarded else contextlib.nullcontext(PERSON)
        async with owning as owner, self._process_of(owner, args, stdin, ok) as running:
            yield running

    @contextlib.asynccontextmanager
    async def _process_of(
        self, owner: Owner, args: tuple[str, ...], stdin: Input, ok: Container[int]
    ) -> AsyncIterator[tuple[asyncio.StreamReader, float]]:
        deadline = asyncio.get_running_loop().time() + self.seconds
        # A monitor's daemon cannot be reached from a sandbox.
        confined = () if owner is PERSON else ("core.fsmonitor=false",)
        settings = [word for setting in (*_SETTINGS, *confined, *self.settings) for word in ("-c", setting)]
        argv = ["git", "-C", str(self.folder), *settings, *args]
        child = Child(owner)
        with contextlib.ExitStack() as files:
            try:
                # Files, since a pipe would stay open for as long as anything that a hook left running.
                given, said = (files.enter_context(tempfile.TemporaryFile()) for _ in range(2))
                if isinstance(stdin, bytes):
                    given.write(stdin)
                source = given if isinstance(stdin, bytes) else stdin
                source.seek(0)
                await child.start(argv, {**git_environment(), **self.variables}, Path("/"), stdin=source, stderr=said)
            except OSError as error:
                cause = "it is not installed, or not on the node's PATH" if error.errno == ENOENT else error.strerror
                raise TrussError(Reason.GIT_FAILED, f"Cannot run git: {cause}.") from error
            try:
                yield child.stdout, deadline
                async with asyncio.timeout_at(deadline):
                    await child.exited.wait()
            except TimeoutError:
                raise TrussError(Reason.TIMED_OUT, f"git {args[0]} took over {self.seconds:g} s.") from None
            finally:
                await child.end()
            if child.status not in ok or os.pread(said.fileno(), len(_SANDBOX_FAILED), 0) == _SANDBOX_FAILED:
                said.seek(max(said.seek(0, os.SEEK_END) - _COMPLAINT_BYTES, 0))
                complaint = said.read().decode(errors="replace").strip() or f"It exited with status {child.status}."
                raise _failure(args[0], complaint)


@contextlib.contextmanager
def private_folder() -> Iterator[Path]:
    """A passing one, with its links resolved. It is not in /tmp, which agents share on some hosts."""
    with tempfile.TemporaryDirectory(prefix="truss-", dir=Git.guard.private if Git.guard else None) as name:
        yield Path(name).resolve()


def _failure(command: str, complaint: str) -> TrussError:
    if (lock := _LOCK_FILE.search(complaint)) and Path(lock[1]).exists():
        advice = "If no git is running there, one that crashed left it: delete that file, and try again."
        return TrussError(Reason.BUSY, f"Git's lock file {lock[1]} is in the way. {advice}")
    reason = Reason.NOT_A_REPOSITORY if "fatal: not a git repository" in complaint else Reason.GIT_FAILED
    return TrussError(reason, f"git {command} failed: {complaint}")


def literal(paths: Iterable[str]) -> list[str]:
    """Pathspecs that are never patterns. Git's own switch for this would be inherited by hooks, and break them."""
    return [f":(literal){path}" for path in paths]


def nul_joined(fields: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{each}\0" for each in fields))


def git_environment() -> dict[str, str]:
    env = user_environment(inherited_environment())
    return {name: env[name] for name in env if not name.startswith("GIT_") or name in _KEPT_VARIABLES} | _VARIABLES
