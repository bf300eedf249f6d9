"""The hub's real board and database with a clock that the test moves, and a host that is only a model."""

import asyncio
import contextlib
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

from google.protobuf.message_factory import GetMessageClass

from truss_api.errors import TrussError
from truss_api.home import Home
from truss_api.v1.harness_pb2 import Harness
from truss_api.v1.host_pb2 import Host
from truss_api.v1.task_worktree_pb2 import CompareBranchResponse, GetRepositoryResponse
from truss_api.v1.token_pb2 import ROLE_OPERATOR, Token
from truss_link.host_work_pb2 import PlanWorktreeRequest
from truss_link.job_pb2 import Renewal
from truss_link.node_pb2 import Command, Event
from truss_server.app.hub import Hub
from truss_server.app.nodes.fold import fold
from truss_server.app.services import services
from truss_server.board import leases, preflight
from truss_server.board.rows import TASKS
from truss_server.board.upgrade import SQL_FUNCTIONS
from truss_server.chat.lifecycle import service as chats
from truss_server.core.auth.roles import ROLES
from truss_server.extras.schedules import rules as schedules
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.work import review

OPERATOR = Token(name="operator", role=ROLE_OPERATOR)
HOST = Host(id="host", name="host", local=True, online=True, state="HOST_STATE_JOINED")


async def _answer(links, host, request, response_type):
    """Of the hub's own questions, only a worktree's plan needs more than an empty answer."""
    if not isinstance(request, PlanWorktreeRequest):
        return response_type()
    name = request.worktree_id
    return response_type(root="/project", branch=name, target="main", folder=f"/worktrees/{name}")


class Simulation(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self._home = Home(Path(self.enter_context(tempfile.TemporaryDirectory())))
        self._home.create()
        self.run = self.enter_context(asyncio.Runner()).run
        harness = mock.AsyncMock(return_value=Harness(name="agent", host_id=HOST.id))
        repository = mock.AsyncMock(return_value=GetRepositoryResponse(root="/project", target="main"))
        self.enter_context(mock.patch.multiple(preflight, usable_harness=harness, repository=repository))
        compared = CompareBranchResponse(tip="tip", file_count=1)
        self.enter_context(mock.patch.object(review, "compare", mock.AsyncMock(return_value=compared)))
        self.enter_context(mock.patch.object(chats, "usable_harness", harness))
        self.enter_context(mock.patch.object(Links, "ask", _answer))
        self._open()
        self.callback(self._close)
        self.write(lambda tx: HOSTS.save(tx, HOST))

    def restart_hub(self):
        self._close()
        self._open()
        self.write(lambda tx: leases.reconcile(tx, after_absence=True))

    def call(self, caller, name, **fields):
        """The response, or None if the gate or the board refused."""
        kind = next(each for each in services(self.parts) if name in each.descriptor.methods_by_name)
        method = kind.descriptor.methods_by_name[name]
        if caller.role in ROLES[f"/{method.containing_service.full_name}/{name}"]:
            with contextlib.suppress(TrussError):
                return self.run(getattr(kind, name)(GetMessageClass(method.input_type)(**fields), caller))
        return None

    def run_a_card(self):
        """Takes a new card as far as its first prompt."""
        task_id = self.call(OPERATOR, "CreateTask", draft={"title": "Card", "folder": "/project"}).task.id
        self.call(OPERATOR, "DispatchTask", task_id=task_id, harness="agent")
        (command,) = self.take_commands()
        self.emit(
            {"job_report": {"worktree_id": task_id, "job_id": command.id, "fence": 1, "outcome": {"folder": "/w"}}}
        )

    def write(self, job):
        return self.run(self.parts.database.write(job))

    def select(self, table):
        return self.write(table.select)

    @property
    def cards(self):
        return self.select(TASKS)

    def emit(self, *events):
        self.write(lambda tx: fold(tx, HOST, [Event(**event) for event in events]))

    def take_commands(self):
        rows = self.write(lambda tx: tx.rows("SELECT data FROM outbox ORDER BY seq"))
        commands = [Command.FromString(row[0]) for row in rows]
        self.emit(*({"session_id": each.session_id, "command_received": {"command_id": each.id}} for each in commands))
        return commands

    def advance(self, seconds, renewal: Renewal | None = None):
        self.now += timedelta(seconds=seconds)
        if renewal is not None:
            self.run(leases.renew(self.parts.database, HOST.id, renewal))
        self.write(lambda tx: leases.reconcile(tx, after_absence=False))
        self.write(schedules.run_due)

    def _open(self):
        self.parts = Hub(self._home, lambda: self.now)
        self._opened = self.parts.database.open(SQL_FUNCTIONS)
        self.run(self._opened.__aenter__())

    def _close(self):
        self.run(self._opened.__aexit__(None, None, None))
