"""Takes each of the hub's commands once, and hands it to its session."""

import asyncio
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from truss_agent.features.checkpoints.checkpoints import Checkpoints
from truss_agent.features.rewinds.service import HostRewindService
from truss_agent.features.sessions.importing import Import
from truss_agent.features.sessions.launcher import Launcher
from truss_agent.features.sessions.prompts import Prompts
from truss_agent.features.sessions.session import Session
from truss_agent.features.sessions.turns import Turn
from truss_agent.features.worktrees.jobs import Jobs
from truss_agent.harnesses.catalog.catalog import Catalog
from truss_agent.machine.concurrency import Background
from truss_agent.machine.spool.events import SessionEvents
from truss_agent.machine.spool.spool import Spool
from truss_link.job_pb2 import Renewal
from truss_link.node_pb2 import Command, Event, ImportEnded, ImportHistory


class Commands:
    def __init__(
        self,
        spool: Spool,
        launcher: Launcher,
        catalog: Catalog,
        prompts: Prompts,
        checkpoints: Checkpoints,
        jobs: Jobs,
        rewinds: HostRewindService,
    ) -> None:
        self._spool = spool
        self._launcher = launcher
        self._catalog = catalog
        self._prompts = prompts
        self._checkpoints = checkpoints
        self._jobs = jobs
        self._rewinds = rewinds
        # Only those with a turn or a process.
        self._sessions: dict[str, Session] = {}
        self._lives: dict[str, asyncio.Task[None]] = {}
        self._folders: dict[str, Path] = {}
        self._imports: dict[str, asyncio.Task[None]] = {}
        self._background = Background()
        self._closing = False

    def handle(self, command: Command) -> None:
        """Only a prompt waits until it is on disk. The rest are harmless to repeat, so Stop works on a full disk."""
        if self._closing or not (recorded := self._spool.record(command)):
            return
        session_id = command.session_id
        session = self._sessions.get(session_id)
        match command.WhichOneof("kind"):
            case "start_turn":
                (session or self._open(session_id)).submit(Turn(command.start_turn, recorded))
                self._folders[session_id] = Path(command.start_turn.spec.folder)
            case "job":
                self._jobs.submit(command.job, self)
            case "rewind":
                self._background.start(self._rewinds.rewind(command.rewind, self))
            case "follow":
                self._jobs.follow(command.follow)
            case "preview_site":
                self._launcher.previews.follow(command.preview_site)
            case "stop_turn" if session:
                session.cancel(command.stop_turn.turn_id)
            case "deliver_answer" if session:
                session.answer(command.deliver_answer)
            case "apply_settings" if session:
                session.configure(command.apply_settings.settings)
            case "apply_terms" if session:
                session.apply_terms(command.apply_terms)
            case "stop_harness" if command.stop_harness.if_idle:
                if session:
                    self._background.start(session.stop_if_idle())
            case "stop_harness":
                if session:
                    session.stop()
                if importing := self._imports.get(session_id):
                    importing.cancel()
                self._prompts.discard(session_id)
                if folder := command.stop_harness.deleted_folder:
                    self._background.start(self._checkpoints.forget(session_id, folder))
                    self._background.start(self._discard_temporary_folder(session_id))
            case "import_history" if session_id not in self._imports:
                self._import(session_id, command.import_history)

    def renewal(self) -> Renewal:
        return Renewal(session_ids=self._sessions, job_ids=self._jobs.job_ids)

    def works_in(self, folder: Path) -> bool:
        return any(each.is_relative_to(folder) for each in self._folders.values())

    async def close(self) -> None:
        """Ends every session's processes. Commands that come now stay with the hub, for the node's next run."""
        self._closing = True
        await self.stop_all("The node was stopped.")

    async def stop_all(self, cause: str) -> None:
        """Interrupts every turn, import and job, and returns once their processes are gone."""
        for session in self._sessions.values():
            session.stop(cause)
        for importing in self._imports.values():
            importing.cancel()
        await asyncio.gather(self._background.wait(), self._jobs.close())

    async def background_commands(self, session_id: str) -> list[str]:
        session = self._sessions.get(session_id)
        return await session.background_commands() if session else []

    async def end(self, session_ids: Iterable[str]) -> None:
        for session_id in session_ids:
            if session := self._sessions.get(session_id):
                session.stop()
                await asyncio.wait([self._lives[session_id]])

    def _import(self, session_id: str, request: ImportHistory) -> None:
        events = SessionEvents(session_id, self._spool)

        def ended(_: object) -> None:
            del self._imports[session_id]
            if not self._closing:  # or else the hub asks the node's next run
                events.emit(Event(import_ended=ImportEnded()))

        work = Import(events, self._launcher, self._catalog, request, partial(self._end_unless_at_work, session_id))
        self._imports[session_id] = self._background.start(work.run())
        self._imports[session_id].add_done_callback(ended)

    async def _end_unless_at_work(self, session_id: str) -> bool:
        if (session := self._sessions.get(session_id)) and session.is_at_work:
            return False
        await self.end([session_id])
        return True

    async def _discard_temporary_folder(self, session_id: str) -> None:
        """Once no process is left that could write there."""
        await self.end([session_id])
        await self._launcher.sandboxes.sandboxes.discard(session_id)
        await asyncio.to_thread(self._launcher.lessons.forget, session_id)

    def _open(self, session_id: str) -> Session:
        session = Session(
            SessionEvents(session_id, self._spool), self._launcher, self._catalog, self._prompts, self._checkpoints
        )
        self._sessions[session_id] = session
        self._lives[session_id] = self._background.start(self._work(session_id, session))
        return session

    async def _work(self, session_id: str, session: Session) -> None:
        try:
            await session.work()
        finally:
            del self._sessions[session_id], self._lives[session_id], self._folders[session_id]
            await self._launcher.copies.release(session_id)
