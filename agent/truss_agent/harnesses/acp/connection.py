"""JSON-RPC with an agent, on the `agent-client-protocol` library. Importing this takes about a second."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import Awaitable, Callable

from acp.connection import Connection
from acp.exceptions import RequestError

from truss_agent.harnesses.acp.errors import Refused
from truss_agent.harnesses.adapter import Json, Process


class AgentConnection:
    """`session/update`s go straight to `on_update`, raw and in order; all else goes through the library.

    The library would make a task of each update, which reorders them, and would drop the kinds that it does not know.
    """

    def __init__(
        self,
        process: Process,
        on_update: Callable[[Json], None],
        on_call: Callable[[str, Json, bool], Awaitable[object]],
    ) -> None:
        """`on_call` gets the method, the parameters, and whether it is a notification, which needs no answer."""
        self._rpc = Connection(
            lambda method, params, notifies: on_call(str(method), params or {}, notifies),
            _Transport(process, on_update),
            listening=False,
        )

    async def read(self) -> None:
        await self._rpc.main_loop()

    async def request(self, method: str, params: Json) -> Json:
        """Raises Refused. If the agent exits it never returns: whoever runs `read` reports that, and cancels this."""
        try:
            result = await self._rpc.send_request(method, params)
        except RequestError as error:
            raise Refused(error.code, _explain(error), error.data) from error
        except ConnectionError:
            result = await asyncio.Future()
        return result if isinstance(result, dict) else {}

    async def notify(self, method: str, params: Json) -> None:
        with contextlib.suppress(ConnectionError):
            await self._rpc.send_notification(method, params)

    async def close(self) -> None:
        await self._rpc.close()


class _Transport:
    def __init__(self, process: Process, on_update: Callable[[Json], None]) -> None:
        self._process = process
        self._messages = process.messages()
        self._on_update = on_update

    async def send(self, message: Json) -> None:
        self._process.send(message)

    async def receive(self) -> Json | None:
        # Let whoever was handed the last message act on it before the updates that follow it.
        await asyncio.sleep(0)
        async for message in self._messages:
            if message.get("method") == "session/update":
                self._on_update(message)
            else:
                if not isinstance(message.get("error") or {}, dict):
                    message["error"] = {"message": str(message["error"])}
                return message
        return None

    async def close(self) -> None:
        """The process is not this class's to end."""


def _explain(error: RequestError) -> str:
    """Agents put the cause in the message or in the data, often behind JSON-RPC's own words."""
    message = str(error).removeprefix("Internal error").lstrip(": ")
    match error.data:
        case {"details": str(detail)} | {"message": str(detail)} | str(detail):
            pass
        case data:
            detail = json.dumps(data, ensure_ascii=False) if data and not message else ""
    return ": ".join(filter(None, (message, "" if detail in message else detail))) or "Internal error"
