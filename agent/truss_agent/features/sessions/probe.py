"""Starting a harness only to ask which models it has."""

import asyncio

from truss_agent.features.sessions.launcher import Launcher
from truss_agent.features.sessions.reporter import ProcessReporter
from truss_agent.features.sessions.run import HarnessRun
from truss_agent.features.sessions.turns import TurnLedger
from truss_agent.harnesses.catalog.located import Located
from truss_agent.machine.concurrency import Background
from truss_agent.machine.spool.events import SessionEvents
from truss_api.v1.common_pb2 import Setting
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_OFF
from truss_link.node_pb2 import Event, SessionSpec


class ModelProbe:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        # By name. A scan makes a new Located, which is how an answer goes out of date.
        self._answers: dict[str, tuple[Located, asyncio.Task[Setting]]] = {}
        self._background = Background()

    async def model_setting(self, harness: Located) -> Setting:
        """Callers share one process, and it goes on if they give up, so that a slow harness is known next time."""
        asked, answer = self._answers.get(harness.row.name, (None, None))
        if answer is None or asked is not harness or (answer.done() and answer.exception()):
            answer = self._background.start(self.ask(harness))
            self._answers[harness.row.name] = harness, answer
        return await asyncio.shield(answer)

    async def close(self) -> None:
        await self._background.cancel()

    async def ask(self, harness: Located) -> Setting:
        """Afresh, in a process of its own."""
        # An empty folder, so that no project's hooks or settings are loaded.
        folder = self._launcher.home.node / "probe"
        folder.mkdir(exist_ok=True)
        events = SessionEvents("", _Nowhere())
        reporter = ProcessReporter(events, TurnLedger(events, lambda: None))
        spec = SessionSpec(folder=str(folder))
        if not self._launcher.sandboxes.sandboxes.support.levels:  # no model acts in it, so it may go without
            spec.sandbox.level = SANDBOX_LEVEL_OFF
        sandbox = await self._launcher.sandboxes.open(harness, spec, "probe")
        run = HarnessRun(self._launcher, harness, spec, reporter, sandbox, spec.sandbox, probe=True)
        try:
            await run.start()
        finally:
            run.stop()
            await run.life
        return next((setting for setting in reporter.known.settings.settings if setting.id == "model"), Setting())


class _Nowhere:
    def __init__(self) -> None:
        self.has_room = asyncio.Event()
        self.has_room.set()

    def put(self, event: Event) -> None:
        pass

    def put_text(self, session_id: str, item_id: str, text: str, replace: bool = False) -> None:
        pass
