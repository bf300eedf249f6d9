"""The files that are made for one process of a harness, and last as long as it does."""

import asyncio
import contextlib
import sqlite3
from dataclasses import replace
from pathlib import Path, PurePath

from truss_agent.features.sessions.logins import Login
from truss_agent.features.sessions.stand_in import build_stand_in
from truss_agent.harnesses.adapter import CONFINED_VARIABLE, HarnessError
from truss_agent.harnesses.catalog.located import Located
from truss_agent.harnesses.catalog.needs import Needs
from truss_agent.harnesses.catalog.plugins import BUILT_IN
from truss_agent.machine.concurrency import any_set
from truss_agent.machine.files.folders import remove_folder
from truss_agent.machine.sandbox.policy import Policy
from truss_agent.machine.sandbox.sandbox import Sandbox
from truss_api.credentials import new_id
from truss_api.home import Home
from truss_api.manifest import Additions
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_NETWORK

_LOGIN_SECONDS = 1


def scratch_folders(home: Home) -> Path:
    return home.node.resolve() / "scratch"


class Lodging:
    """It opens the harness's state to the sandbox too. The caller closes it, once the process has ended."""

    def __init__(self, home: Home, session_id: str, sandbox: Sandbox) -> None:
        # As in Launch. It is the same for each process of a chat, since a path in a prompt is part of what is cached.
        self.scratch = scratch_folders(home) / (session_id or new_id())
        # For the process alone. An adapter reads the person's own folder, never the stand-in.
        self.variables: dict[str, str] = {}
        # For a person, if the harness will lack something.
        self.warning = ""
        self._sandbox = sandbox
        self._held = contextlib.ExitStack()
        self._logins: list[Login] = []
        self._closing = asyncio.Event()
        self._tasks: list[asyncio.Task[object]] = []

    async def open(self, harness: Located) -> Located:
        """The harness as it is to be started. Raises HarnessError."""
        preparing = asyncio.create_task(asyncio.to_thread(self._prepare, harness))
        self._tasks.append(preparing)
        try:
            harness = await asyncio.shield(preparing)
        except OSError as error:
            raise HarnessError(f"The sandbox of {harness.row.title} could not be prepared: {error}") from error
        if self._logins:
            self._tasks.append(asyncio.create_task(self._keep_logins()))
        return harness

    async def aclose(self) -> None:
        self._closing.set()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.to_thread(self._clear)

    def _prepare(self, harness: Located) -> Located:
        remove_folder(self.scratch)
        self.scratch.mkdir(mode=0o700, parents=True)
        temporary = self._sandbox.enclosure.temporary
        needs = Needs.of(harness)
        if not (self._sandbox.mechanism and temporary):
            self._open(Policy(kept_variables=frozenset(needs.entry.variables)))
            return harness
        needs.make_missing()
        for database in needs.places(needs.entry.databases):
            self._hold_open(database)
        self._open(needs.policy() | Policy(readable=frozenset([self.scratch]), writable=frozenset([temporary])))
        if home := needs.entry.home:
            if harness.env.get(home.variable) == harness.own_env.get(home.variable):
                self.variables[home.variable] = str(self._stand_in(needs))
            else:
                self.warning = _moved_by_project(harness, home.variable)

        def filled(text: str) -> str:
            for name, path in (("{harnesses}", BUILT_IN), ("{temporary}", temporary)):
                text = text.replace(name, str(path))
            return text

        confined = needs.entry.confined
        env = {CONFINED_VARIABLE: "1"} | {name: filled(value) for name, value in confined.env.items()}
        env |= needs.entry.quiet if self._sandbox.level == SANDBOX_LEVEL_NETWORK else {}
        return harness.with_additions(Additions([*map(filled, confined.args)], env))

    def _open(self, more: Policy) -> None:
        enclosure = self._sandbox.enclosure
        self._sandbox.enclosure = replace(enclosure, policy=enclosure.policy | more)

    def _stand_in(self, needs: Needs) -> Path:
        assert needs.entry.home
        folder, real = self.scratch / "home", needs.home

        def inside(path: Path) -> PurePath:
            return path.relative_to(real) if path.is_relative_to(real) else PurePath(path.name)

        logins = needs.places(needs.entry.logins)
        copied = [*logins, *needs.places(needs.entry.home.copied)]
        copies = {inside(path): path.read_bytes() if path.is_file() else None for path in copied}
        copies |= {PurePath(name): text.encode() for name, text in needs.entry.rewritten.items()}
        build_stand_in(real, folder, copies, [*map(PurePath, needs.entry.home.own)])
        for path in logins:
            self._logins.append(self._held.enter_context(contextlib.closing(Login(path, folder / inside(path)))))
        self._open(Policy(writable=frozenset([folder])))
        return folder

    def _hold_open(self, database: Path) -> None:
        """SQLite makes two files beside it, which its last user removes. The harness could do neither."""
        database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with contextlib.suppress(sqlite3.Error):  # the harness says what is wrong with it
            connection = sqlite3.connect(database, check_same_thread=False)
            self._held.callback(connection.close)
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
            connection.execute("PRAGMA user_version").fetchall()

    async def _keep_logins(self) -> None:
        while not self._closing.is_set():
            await any_set(self._closing, timeout=_LOGIN_SECONDS)
            for login in self._logins:
                await asyncio.to_thread(login.keep_in_step)

    def _clear(self) -> None:
        self._held.close()
        with contextlib.suppress(OSError):  # the next process of the chat, or the next node, tries again
            remove_folder(self.scratch)


def _moved_by_project(harness: Located, variable: str) -> str:
    profile = f"trussctl harness add NAME --base {harness.declaration.entry.name} --env {variable}=FOLDER"
    return (
        f"The project sets {variable}. An agent can change what a project sets, so the sandbox does not open that "
        f"folder, and {harness.row.title} may be unable to save its chats. Make a profile for it: `{profile}`."
    )
