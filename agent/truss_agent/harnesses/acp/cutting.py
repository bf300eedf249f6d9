"""Cutting a copy of a chat, for an agent that can do so but has no cursors."""

import asyncio
import base64
import contextlib
import json
import socket
import sqlite3
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, urlencode

from truss_agent.harnesses.acp.failures import opencode_database
from truss_agent.harnesses.acp.own_settings import OPENCODE_PASSWORD
from truss_agent.harnesses.adapter import ConversationLost, Json, Launch
from truss_agent.machine.processes.child import Child

_COPY_SECONDS = 60
# Run in the harness's sandbox, whose loopback may be its own.
_POST = """
import http.client, json, sys
port, path, body, headers = json.load(sys.stdin)
connection = http.client.HTTPConnection("127.0.0.1", port)
connection.request("POST", path, body, headers)
sys.stdout.buffer.write(connection.getresponse().read())
"""


class Cutter(ABC):
    def __init__(self, launch: Launch, variables: Mapping[str, str]) -> None:
        """The process is about to start, with these variables more."""
        self.launch = launch
        self.env = {**launch.env, **variables}
        # For it to start with.
        self.args: list[str] = []

    @abstractmethod
    async def last_place(self, native_id: str) -> str:
        """Where the chat now ends, as for `Reporter.mark`."""

    @abstractmethod
    async def copy(self) -> str:
        """Makes the copy that the Launch asks for, and gives its id to resume. Raises ConversationLost."""


class OpencodeCutter(Cutter):
    """A place is the id of a message. Its `session/fork` takes none, but the HTTP server behind it does."""

    def __init__(self, launch: Launch, variables: Mapping[str, str]) -> None:
        super().__init__(launch, variables)
        self._port = 0
        if launch.fork_cut and not launch.native_id and "acp" in launch.command:
            with socket.create_server(("127.0.0.1", 0)) as unused:
                self._port = unused.getsockname()[1]
            self.args = [f"--port={self._port}"]

    async def last_place(self, native_id: str) -> str:
        return "".join((await self._messages(native_id))[-1:])

    async def copy(self) -> str:
        messages = await self._messages(self.launch.fork_native_id)
        if self.launch.fork_cut not in messages:
            raise ConversationLost("opencode's own record of the chat no longer has that turn.")
        count = messages.index(self.launch.fork_cut) + 1
        try:
            copy_id = await self._fork(first_left_out="".join(messages[count : count + 1]))
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise ConversationLost(f"opencode did not copy the chat: {error!r}") from error
        # Given a message that it cannot find, it copies them all.
        if len(await self._messages(copy_id)) != count:
            raise ConversationLost("opencode did not end its copy of the chat at that turn.")
        return copy_id

    async def _fork(self, first_left_out: str) -> str:
        """It makes the copy in the original's folder."""
        launch = self.launch
        path = f"/session/{quote(launch.fork_native_id, safe='')}/fork?{urlencode({'directory': launch.folder})}"
        copy = json.loads(await self._post(path, {"messageID": first_left_out} if first_left_out else {}))
        if Path(copy["directory"]) != launch.folder.resolve():
            move = {"sessionID": copy["id"], "destination": {"directory": str(launch.folder.resolve())}}
            if refusal := await self._post("/experimental/control-plane/move-session", move):
                raise ConversationLost(f"opencode did not move its copy of the chat to this folder: {refusal[:200]!r}")
        return str(copy["id"])

    async def _post(self, path: str, body: Json) -> bytes:
        """Raises OSError if there is no answer."""
        launch = self.launch
        login = f"{self.env.get('OPENCODE_SERVER_USERNAME', 'opencode')}:{self.env[OPENCODE_PASSWORD]}".encode()
        headers = {"Authorization": f"Basic {base64.b64encode(login).decode()}", "Content-Type": "application/json"}
        request = json.dumps([self._port, path, json.dumps(body), headers]).encode()
        command = [sys.executable, "-I", "-S", "-c", _POST]
        done = await Child(launch.owner).run(command, launch.env, launch.folder, seconds=_COPY_SECONDS, given=request)
        if done.status:
            raise OSError(done.stderr[-200:])
        return done.stdout

    async def _messages(self, native_id: str) -> list[str]:
        return await asyncio.to_thread(opencode_messages, self.env, native_id)


def opencode_messages(env: Mapping[str, str], native_id: str) -> list[str]:
    """Their ids, in order. Empty if they cannot be read. This blocks."""
    query = "SELECT id FROM message WHERE session_id = ? ORDER BY time_created, id"
    with contextlib.suppress(sqlite3.Error), contextlib.closing(opencode_database(env)) as database:
        return [str(message_id) for (message_id,) in database.execute(query, [native_id])]
    return []
