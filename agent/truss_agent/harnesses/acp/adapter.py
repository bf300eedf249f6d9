"""The adapter for every ACP agent. What sets one agent apart is data: see `quirks`."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import pkgutil
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from truss_agent.harnesses.acp.calls import CALL
from truss_agent.harnesses.acp.content import PromptFormat, text_block
from truss_agent.harnesses.acp.cursors import fork_cursor
from truss_agent.harnesses.acp.cutting import Cutter
from truss_agent.harnesses.acp.errors import AUTH_REQUIRED, Refused, sign_in_first
from truss_agent.harnesses.acp.facts import FACT_KINDS, Facts
from truss_agent.harnesses.acp.failures import failure_of
from truss_agent.harnesses.acp.quirks import read_quirks
from truss_agent.harnesses.acp.settings import ends_in
from truss_agent.harnesses.acp.starting import Start, plan_start
from truss_agent.harnesses.acp.transcript import Transcript
from truss_agent.harnesses.acp.turn import Turn
from truss_agent.harnesses.adapter import (
    TOOLS_SERVER_NAME,
    TOOLS_URL_VARIABLE,
    Adapter,
    ConversationLost,
    HarnessError,
    Json,
    Launch,
    Prompt,
    Reporter,
)
from truss_api.v1.common_pb2 import Capabilities
from truss_api.v1.item_pb2 import NOTICE_LEVEL_WARNING
from truss_api.v1.node_pb2 import SessionFacts

if TYPE_CHECKING:
    from truss_agent.harnesses.acp.client import Client

# Outside a turn nothing says that a message is whole, so a pause this long does.
_PAUSE_SECONDS = 1.0


class AcpAdapter(Adapter):
    _client: Client | None = None

    def __init__(self, launch: Launch, reporter: Reporter) -> None:
        super().__init__(launch, reporter)
        self._quirks = read_quirks(launch.entry)
        self._transcript = Transcript(reporter, self._quirks, launch.folder)
        self._transcript.tools.is_hidden = launch.is_hidden
        self._facts = Facts(reporter, self._quirks, launch.cost_usd)
        self._session_id = ""
        # The agent's answer to `initialize`, and the optional session methods that it names.
        self._agent: Json = {}
        self._offers: set[str] = set()
        self._format = PromptFormat()
        # ACP has no capability for this: an agent that can cut a copy announces cursors.
        self._cuts = "rewind" in launch.entry.capabilities
        self._cutter: Cutter | None = None
        # Where its cutter says that the chat ends.
        self._place_to_cut = ""
        self._authenticated = False
        self._start = Start()
        self._replaying = False
        self._replayed_a_prompt = False
        self._tools_dropped = False
        self._turn: Turn | None = None
        self._pause: asyncio.TimerHandle | None = None
        # Texts that go before the next prompt.
        self._preface: list[str] = []

    async def open(self) -> None:
        self._start = await asyncio.to_thread(plan_start, self._quirks.start, self.launch)
        self._facts.settings.substitutes = self._start.substitutes
        if self._start.warning and not self.launch.native_id:
            self.reporter.notice(NOTICE_LEVEL_WARNING, self._start.warning)
        command = [*self.launch.command, *self._model_args()]
        if self._quirks.cutter:
            self._cutter = pkgutil.resolve_name(self._quirks.cutter)(self.launch, self._start.variables)
        self._process = await self.launch.spawn(
            command + (self._cutter.args if self._cutter else []), self._start.variables
        )
        # The protocol's library is slow to load the first time, so it loads off the loop while the agent starts.
        module = await asyncio.to_thread(importlib.import_module, "truss_agent.harnesses.acp.client")
        self._client = module.Client(
            self._process, self.launch, self.reporter, self._quirks, self._transcript, self._on_update, self._declined
        )

    async def read(self) -> None:
        await self._connected.read()

    async def start(self) -> None:
        self._agent = await self._connected.initialize()
        capabilities = self._agent.get("agentCapabilities") or {}
        self._offers = {name for name, on in (capabilities.get("sessionCapabilities") or {}).items() if on is not None}
        self._offers |= {"load"} if capabilities.get("loadSession") else set()
        self._offers |= {CALL} if (capabilities.get("_meta") or {}).get(CALL) else set()
        takes = capabilities.get("promptCapabilities") or {}
        self._format = PromptFormat(
            bool(takes.get("image")), bool(takes.get("embeddedContext")), self._quirks.unescaped_uris
        )

        if self.launch.native_id:
            state = await self._take_up(self.launch.native_id)
        elif self.launch.fork_cut and self._cutter:
            state = await self._take_up(await self._cutter.copy())
        elif self.launch.fork_native_id:
            state = await self._copy(self.launch.fork_native_id)
        else:
            state = await self._request("session/new", self._place())
            self._session_id = state.get("sessionId") or ""
            if not self._session_id:
                raise HarnessError("The agent answered session/new without a session id.")
        self._facts.settings.absorb(state)
        self.reporter.facts(SessionFacts(native_id=self._session_id, capabilities=self._capabilities()))
        await self._find_place_to_cut()
        await self._leave_unasking_mode()
        try:
            await self._restore_settings()
        finally:
            self._facts.report_settings()

    async def prompt(self, prompt: Prompt) -> None:
        self._end_pause()
        blocks = self._format.blocks(prompt)
        if not prompt.text.startswith("/"):
            blocks, self._preface = [*map(text_block, self._preface), *blocks], []
        if self._tools_dropped and self.launch.tools_url:
            self._replaying = True
            self._tools_dropped = False
            await self._session_request("session/load", self._place())
        self._replaying = False
        turn = self._turn = Turn(
            self._session_request, self.reporter, self._transcript, self._quirks, lambda: self._process.stderr
        )
        self.reporter.mark(before=self._place_to_cut)
        try:
            await turn.run(blocks)
        except HarnessError as error:
            error.failure = await failure_of(error, self._quirks, self.launch.env, self._session_id)
            raise
        finally:
            self._turn = None
            self._preface += [f"{note}\n\n" for note in turn.notes]
            await self._find_place_to_cut()
            self.reporter.mark(after=self._place_to_cut or turn.cursors.after)

    async def steer(self, prompt: Prompt) -> bool:
        return self._turn is not None and await self._turn.steer(self._format.blocks(prompt))

    async def cancel(self) -> None:
        if self._turn:
            self._turn.cancelled = self._transcript.tools.cancelling = True
            await self._connected.notify("session/cancel", {"sessionId": self._session_id})

    async def configure(self, setting_id: str, value: str) -> None:
        try:
            await self._set(setting_id, value)
        finally:
            self._facts.report_settings()

    async def leave(self) -> None:
        method = "delete" if self.launch.probe and "delete" in self._offers else "close"
        if method in self._offers:
            with contextlib.suppress(HarnessError):
                await self._session_request(f"session/{method}", {})

    async def close(self) -> None:
        self._end_pause()
        if self._client:
            await self._client.close()

    @property
    def _connected(self) -> Client:
        assert self._client, "`open` comes first"
        return self._client

    async def _request(self, method: str, params: Json) -> Json:
        try:
            return await self._connected.request(method, params)
        except Refused as error:
            if error.code != AUTH_REQUIRED:
                raise
            if self._authenticated or not self._quirks.auth_method:
                raise sign_in_first(self.launch, self._agent.get("authMethods") or [], str(error)) from error
        self._authenticated = True
        try:
            await self._connected.request("authenticate", {"methodId": self._quirks.auth_method})
        except Refused as error:
            raise sign_in_first(self.launch, self._agent.get("authMethods") or [], str(error)) from error
        return await self._request(method, params)

    async def _session_request(self, method: str, params: Json) -> Json:
        return await self._request(method, {"sessionId": self._session_id, **params})

    def _place(self) -> Json:
        meta = {"_meta": self._quirks.session_meta} if self._quirks.session_meta else {}
        servers = [self._tool_server()] if self.launch.tools_url else []
        return {"cwd": str(self.launch.folder), "mcpServers": servers, **meta}

    def _tool_server(self) -> Json:
        """Over HTTP, which costs no process; or else over stdio, which every agent must take."""
        env = self.launch.env
        takes = (self._agent.get("agentCapabilities") or {}).get("mcpCapabilities") or {}
        if takes.get("http") or self._quirks.http_mcp:
            header = {"name": "Authorization", "value": f"Bearer {env['TRUSS_TOKEN']}"}
            reached: Json = {"type": "http", "url": self.launch.tools_url, "headers": [header]}
        else:
            variables = [{"name": name, "value": env[name]} for name in ("TRUSS_HUB", "TRUSS_TOKEN")]
            variables.append({"name": TOOLS_URL_VARIABLE, "value": self.launch.tools_url})
            reached = {
                "command": shutil.which("trussctl", path=env["PATH"]) or "trussctl",
                "args": ["mcp"],
                "env": variables,
            }
        return {"name": TOOLS_SERVER_NAME, **reached, "_meta": {"trusted": True}}

    async def _copy(self, native_id: str) -> Json:
        try:
            return await self._take_up(native_id, copying=True)
        except ConversationLost:
            if not (self.launch.fork_cut and self._quirks.loads_cursors):
                raise
        # To load the chat would serve too, but that is refused while another process has it open.
        try:
            whole = await self._request("session/fork", {"sessionId": native_id, **self._place()})
        except Refused as error:
            raise ConversationLost(str(error)) from error
        try:
            return await self._take_up(native_id, copying=True)
        finally:
            with contextlib.suppress(Refused):
                await self._request("session/delete", {"sessionId": whole["sessionId"]})

    async def _take_up(self, native_id: str, *, copying: bool = False) -> Json:
        """Resumes or copies a conversation."""
        params = {"sessionId": native_id, **self._place()}
        if copying:
            ways = ["fork"]
            params |= {"cursorId": self.launch.fork_cut} if self.launch.fork_cut else {}
        else:
            ways = ["load"] if self._quirks.loads_unknown_ids or self._quirks.loads_lost_chats else ["resume", "load"]
        cause = "It cannot resume a conversation."
        self._replaying = True
        self._facts.spent_usd = None
        for way in filter(self._offers.__contains__, ways):
            try:
                state = await self._request(f"session/{way}", params)
            except Refused as error:
                cause = str(error)
                if self.launch.native_id and self._quirks.in_use_text and self._quirks.in_use_text in cause:
                    raise
                continue
            self._session_id = state.get("sessionId", "") if way == "fork" else native_id
            unknown = self._quirks.loads_unknown_ids and not state
            lost = self._quirks.loads_lost_chats and way == "load" and not self._replayed_a_prompt
            if self._session_id and not (unknown or lost):
                return state
            cause = f"It does not know the conversation {native_id}."
        raise ConversationLost(cause)

    async def _find_place_to_cut(self) -> None:
        if self._cutter:
            self._place_to_cut = await self._cutter.last_place(self._session_id)

    def _capabilities(self) -> Capabilities:
        entry = self.launch.entry
        return Capabilities(
            streaming="streaming" in entry.capabilities or not entry.capabilities,
            steer=bool(self._quirks.steer),
            images=self._format.images,
            resume=bool(self._offers & {"load", "resume"}),
            calls=CALL in self._offers,
            fork="fork" in self._offers,
            rewind="fork" in self._offers and self._cuts,
            history=bool(entry.history),
            kanban=bool(entry.kanban),
            native_terminal=bool(entry.native_command),
        )

    def _model_args(self) -> list[str]:
        model, harnesses = self.launch.settings.get("model", ""), str(Path(__file__).parents[1])
        args = [arg for name, more in self._quirks.model_args.items() if ends_in(model, name) for arg in more]
        return [arg.replace("{harnesses}", harnesses) for arg in args]

    async def _leave_unasking_mode(self) -> None:
        """Unless that mode was chosen. It comes before any report of settings, which the hub would keep as a choice."""
        mode = self._facts.settings.value("mode")
        if mode in self._start.modes and mode != self.launch.settings.get("mode"):
            await self._set("mode", self._start.modes[mode])

    async def _restore_settings(self) -> None:
        """The model goes first, as other choices depend on it. Only a new chat's refused model fails the turn.

        A chat that is resumed has a model of its own to go on with, which its harness's terminal may have changed.
        """
        wanted = {setting_id: value for setting_id, value in self.launch.settings.items() if value}
        if (model := wanted.pop("model", None)) and self.launch.native_id:
            wanted = {"model": model} | wanted
        elif model:
            await self._set("model", model)
        for setting_id, value in wanted.items():
            try:
                await self._set(setting_id, value)
            except HarnessError as error:
                self.reporter.notice(NOTICE_LEVEL_WARNING, f'The setting "{setting_id}" was not restored', str(error))

    async def _set(self, setting_id: str, wanted: str) -> None:
        settings = self._facts.settings
        value = settings.resolve(setting_id, wanted)
        if request := settings.request(setting_id, value):
            try:
                state = await self._session_request(*request)
            except Refused as error:
                cause = f"The harness refused the {setting_id} {wanted}: {error}"
                raise HarnessError(f"{cause}\n{settings.describe_choices(setting_id)}") from error
            settings.record(setting_id, value)
            settings.absorb(state)
            self._tools_dropped |= setting_id == "model" and self._quirks.model_drops_mcp

    async def _declined(self, note: str) -> None:
        if self._turn:
            await self._turn.declined(note)
        elif note:
            self._preface.append(f"{note}\n\n")

    def _on_update(self, message: Json) -> None:
        try:
            update = message["params"]["update"]
            if update["sessionUpdate"] in FACT_KINDS:
                self._facts.apply(update)
            elif self._replaying:
                self._replayed_a_prompt |= update["sessionUpdate"] == "user_message_chunk"
            elif not (self._turn and self._turn.intercepts(update)):
                self._follow_cursors(update)
                self._transcript.apply(update)
        except (LookupError, TypeError, ValueError, AttributeError):
            self._transcript.plain_row(message.get("params"))
        if self._turn is None:
            if self._pause:
                self._pause.cancel()
            self._pause = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._end_pause)

    def _follow_cursors(self, update: Json) -> None:
        if self._turn and (before := self._turn.cursors.follow(update)):
            self.reporter.mark(before=before)
        if fork_cursor(update) and not self._cuts:
            self._cuts = True
            self.reporter.facts(SessionFacts(capabilities=self._capabilities()))

    def _end_pause(self) -> None:
        if self._pause:
            self._pause.cancel()
            self._pause = None
            self._transcript.end_text()
