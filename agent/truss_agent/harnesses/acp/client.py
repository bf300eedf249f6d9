"""The client's side of the protocol: what Truss offers an agent, and who answers each of its requests."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from importlib.metadata import version

from acp import schema
from acp.exceptions import RequestError
from acp.meta import PROTOCOL_VERSION

from truss_agent.harnesses.acp import files
from truss_agent.harnesses.acp.asking import Asking
from truss_agent.harnesses.acp.connection import AgentConnection
from truss_agent.harnesses.acp.quirks import Quirks
from truss_agent.harnesses.acp.terminals import Terminals
from truss_agent.harnesses.acp.transcript import Transcript
from truss_agent.harnesses.adapter import HarnessError, Json, Launch, Process, Reporter

_VERSION = version("truss-hub")


class Client(AgentConnection):
    def __init__(
        self,
        process: Process,
        launch: Launch,
        reporter: Reporter,
        quirks: Quirks,
        transcript: Transcript,
        on_update: Callable[[Json], None],
        on_declined: Callable[[str], Awaitable[None]],
    ) -> None:
        super().__init__(process, on_update, self._answer)
        asking = Asking(reporter, transcript, quirks, on_declined)
        self._terminals = Terminals(launch, reporter, transcript.tools)
        self._handlers: dict[str, Callable[[Json], Awaitable[object]]] = {
            "session/request_permission": asking.permission,
            "elicitation/create": asking.elicit,
            "elicitation/complete": asking.complete_visit,
            "terminal/create": self._terminals.create,
            "terminal/output": self._terminals.output,
            "terminal/wait_for_exit": self._terminals.wait_for_exit,
            "terminal/kill": self._terminals.kill,
            "terminal/release": self._terminals.release,
        }
        self._offers_files = not quirks.own_files
        if self._offers_files:
            self._handlers |= {
                "fs/read_text_file": partial(files.read_text_file, launch),
                "fs/write_text_file": partial(files.write_text_file, launch),
            }

    async def initialize(self) -> Json:
        request = schema.InitializeRequest(
            protocol_version=PROTOCOL_VERSION,
            client_info=schema.Implementation(name="truss", title="Truss", version=_VERSION),
            client_capabilities=schema.ClientCapabilities.model_validate(
                {
                    "fs": {"readTextFile": self._offers_files, "writeTextFile": self._offers_files},
                    "terminal": True,
                    "auth": {"terminal": True},
                    "elicitation": {"form": {}, "url": {}},
                    "session": {"configOptions": {"boolean": {}}, "notices": {}, "cursors": {}},
                }
            ),
        )
        agent = await self.request("initialize", request.model_dump(mode="json", by_alias=True, exclude_unset=True))
        if (spoken := agent.get("protocolVersion")) != PROTOCOL_VERSION:
            raise HarnessError(f"The agent speaks ACP version {spoken}, and Truss speaks version {PROTOCOL_VERSION}.")
        return agent

    async def close(self) -> None:
        await super().close()
        await self._terminals.close()

    async def _answer(self, method: str, params: Json, notifies: bool) -> object:
        if method not in self._handlers:
            if notifies:
                return None
            raise RequestError.method_not_found(method)
        try:
            return await self._handlers[method](params)
        except OSError as error:
            raise RequestError(RequestError.internal_error().code, str(error)) from error
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise RequestError.invalid_params({"details": f"{type(error).__name__}: {error}"}) from error
