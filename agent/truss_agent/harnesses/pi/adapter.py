"""Drives `pi --mode rpc`, with extension.ts loaded for approvals and questions."""

import asyncio
import contextlib
import json
import uuid
from pathlib import Path

from truss_agent.harnesses.adapter import ConversationLost, HarnessError, Json, Launch, Prompt, Reporter
from truss_agent.harnesses.native import NativeAdapter, failure_of, setting, split_files
from truss_agent.harnesses.pi.cutting import cut_copy
from truss_agent.harnesses.pi.dialogs import DIALOG_METHODS, DISMISSED, answer_dialog
from truss_agent.harnesses.pi.transcript import PiTranscript
from truss_api.v1 import item_pb2
from truss_api.v1.common_pb2 import Setting, SlashCommand
from truss_api.v1.node_pb2 import SessionFacts
from truss_api.v1.turn_pb2 import Failure

EXTENSION = Path(__file__).with_name("extension.ts")
# pi's own terminal handles this one. Sent as a prompt, it would go to the model as text.
COMPACT = SlashCommand(name="compact", description="Summarize the conversation to free context", hint="[instructions]")
_SETTING_FLAGS = {"model": "--model", "thinking": "--thinking"}
_NOTICE_LEVELS = {"warning": item_pb2.NOTICE_LEVEL_WARNING, "error": item_pb2.NOTICE_LEVEL_ERROR}


class PiAdapter(NativeAdapter):
    def __init__(self, launch: Launch, reporter: Reporter) -> None:
        super().__init__(launch, reporter)
        self._transcript = PiTranscript(reporter, launch.folder)
        self._model: Json = {}
        self._models: list[Json] = []
        # From `agent_start` to `agent_settled`. An `agent_end` also comes before each retry.
        self._running = False
        self._error = ""
        # The id of its last entry, as of the last time that it was idle. Empty until it has a message.
        self._place = ""

    async def open(self) -> None:
        launch = self.launch
        command = [*launch.command, "--mode", "rpc", "--extension", str(EXTENSION)]
        command += ["--no-session"] if launch.probe else ["--session-id", launch.native_id or str(uuid.uuid4())]
        if launch.fork_native_id and not launch.native_id:
            original = await asyncio.to_thread(cut_copy, launch) if launch.fork_cut else launch.fork_native_id
            command += ["--fork", str(original)]
        for setting_id, flag in _SETTING_FLAGS.items():
            if value := launch.settings.get(setting_id):
                command += [flag, value]
        self.process = await launch.spawn(
            command, {"TRUSS_TAP": "1" if launch.route else "", "TRUSS_MCP": launch.tools_url}
        )

    async def read(self) -> None:
        await super().read()
        if self.launch.fork_native_id and not self._model and "No session found" in self.process.stderr:
            raise ConversationLost(f"pi no longer has the chat {self.launch.fork_native_id}.")

    async def start(self) -> None:
        state = await self._report_state()
        if self.launch.native_id and not state["messageCount"]:
            raise ConversationLost(f"pi no longer has the chat {self.launch.native_id}.")

    async def submit(self, prompt: Prompt) -> bool:
        self._transcript.cancelling = False
        self._error = ""
        self.reporter.mark(before=self._place)
        words = prompt.text.split(maxsplit=1)
        if words[:1] == [f"/{COMPACT.name}"]:
            await self._request("compact", customInstructions="".join(words[1:]))
            self.reporter.mark(after=self._place)
            return False
        # The behaviour counts only if an extension has just started a run of its own.
        if await self._send_prompt(prompt, "followUp") != "handled":
            return True
        await self._report_state()  # an extension's command may have switched the model, or the whole chat
        if self._error and not self._running:
            raise HarnessError(self._error)
        if self._place and not self._running:  # or added entries
            self._place = (await self._request("get_entries", since=self._place))["leafId"] or ""
            self.reporter.mark(after=self._place)
        return self._running

    async def steer(self, prompt: Prompt) -> bool:
        if not self._running or self._transcript.cancelling:
            return False
        # Unlike the `steer` command, this starts a run if the last has just settled, and so is never left in the queue.
        await self._send_prompt(prompt, "steer")
        return True

    async def cancel(self) -> None:
        self._transcript.cancelling = True
        # pi would go on with whatever is queued after an abort.
        await self._request("clear_queue")
        self.process.send({"type": "abort"})

    async def configure(self, setting_id: str, value: str) -> None:
        try:
            if setting_id == "model":
                model = next((model for model in self._models if value in (_model_value(model), model["id"])), None)
                if model is None:
                    raise HarnessError(f"pi has no model {value}.")
                await self._request("set_model", provider=model["provider"], modelId=model["id"])
            elif setting_id == "thinking":
                # pi would take the nearest level and say nothing.
                if value not in (await self._request("get_available_thinking_levels"))["levels"]:
                    raise HarnessError(f"This model has no thinking level {value}.")
                await self._request("set_thinking_level", level=value)
            else:
                raise HarnessError(f"pi has no setting {setting_id}.")
        finally:
            await self._report_state()

    def receive(self, message: Json) -> None:
        transcript = self._transcript
        match message:
            case {"type": "message_update"}:
                transcript.reply_grew(message["assistantMessageEvent"])
            case {"type": "response", "id": request_id}:
                self.replied(request_id, message)
            case {"type": "extension_ui_request", "title": "truss:route", "placeholder": url} if self.launch.route:
                reply = {"type": "extension_ui_response", "id": message["id"], "value": self.launch.route(url)}
                self.process.send(reply)
            case {"type": "agent_start"}:
                self._running = True
                self.work_began()
                if transcript.cancelling:  # the abort came while pi was still preparing the prompt
                    self.process.send({"type": "abort"})
            case {"type": "agent_settled"}:
                self._running = transcript.cancelling = False
                transcript.retried_call = ""
                self.reporter.mark(after=self._place)
                self.work_ended("" if message.get("aborted") else self._error, _failure_of(transcript.call.call))
            case {"type": "turn_start"}:
                transcript.http_status = None
            case {"type": "message_start", "message": {"role": "assistant"} as reply}:
                transcript.reply_began(reply)
            case {"type": "message_end", "message": {"role": "assistant"} as reply}:
                transcript.reply_ended(reply)
                self._error = transcript.call.call.error
            case {"type": "message_end", "message": {"role": "custom"} as custom}:
                transcript.extension_spoke(custom)
            case {"type": "tool_execution_start"}:
                transcript.tool_began(message["toolCallId"], message["toolName"], message["args"])
            case {"type": "tool_execution_update"}:
                transcript.tool_grew(message["toolCallId"], message["partialResult"])
            case {"type": "tool_execution_end"}:
                transcript.tool_ended(message["toolCallId"], message["result"], message["isError"])
            case {"type": "auto_retry_start", "attempt": attempt, "maxAttempts": attempts, "delayMs": delay}:
                transcript.retrying(transcript.call.id, message["errorMessage"], attempt, attempts, delay)
            case {"type": "compaction_end", "result": dict(result)}:
                transcript.side_call(result.get("usage"), self._model.get("id", ""), self._model.get("provider", ""))
                transcript.compacted(result["tokensBefore"], result.get("estimatedTokensAfter"), result["summary"])
            case {"type": "compaction_end", "reason": "threshold" | "overflow", "errorMessage": error}:
                transcript.tell(item_pb2.NOTICE_LEVEL_WARNING, error)
            case {"type": "entry_appended", "entry": {"type": "usage"} as entry}:
                transcript.side_call(entry["usage"], entry.get("model", ""), entry.get("provider", ""))
            case {"type": "extension_ui_request", "method": "setStatus", "statusKey": "truss:http"}:
                transcript.http_status = int(message["statusText"])
            case {"type": "extension_ui_request", "method": "setStatus", "statusKey": "truss:place"}:
                self._place = message.get("statusText") or ""
            case {"type": "extension_ui_request", "method": "notify"}:
                level = _NOTICE_LEVELS.get(message.get("notifyType", ""), item_pb2.NOTICE_LEVEL_INFO)
                transcript.tell(level, message["message"])
            case {"type": "extension_ui_request", "method": method} if method in DIALOG_METHODS:
                self.run_aside(self._answer(message))
            case {"type": "extension_error"}:
                title = f"pi's extension {message['extensionPath']} failed"
                self.reporter.notice(item_pb2.NOTICE_LEVEL_WARNING, title, message["error"])

    async def _answer(self, request: Json) -> None:
        response: Json = DISMISSED
        try:
            response = await answer_dialog(request, self._transcript, self.reporter)
        finally:
            self.process.send({"type": "extension_ui_response", "id": request["id"], **response})

    async def _send_prompt(self, prompt: Prompt, streaming_behavior: str) -> str:
        images, files = split_files(prompt)
        if images and "image" not in self._model.get("input", ()):
            self.reporter.notice(item_pb2.NOTICE_LEVEL_WARNING, "This model takes no images, so it will not see yours")
        named = [f"{'Mentioned' if file.mentioned else 'Attached'}: {file.path}" for file in files]
        accepted = await self._request(
            "prompt",
            message="\n\n".join([prompt.text, *named]),
            images=[{"type": "image", "mimeType": media_type, "data": data} for media_type, data in images],
            streamingBehavior=streaming_behavior,
        )
        return str(accepted["disposition"])

    async def _request(self, command: str, **fields: object) -> Json:
        reply = await self.exchange(lambda request_id: {"id": request_id, "type": command, **fields})
        if not reply["success"]:
            error = reply["error"]
            raise HarnessError(self.sign_in_first(error) if error.startswith("No API key") else error)
        return reply.get("data") or {}

    async def _report_state(self) -> Json:
        questions = ("get_state", "get_available_models", "get_available_thinking_levels", "get_commands")
        state, models, thinking, commands = await asyncio.gather(*map(self._request, questions))
        self._model, self._models = state.get("model", {}), models["models"]
        self._transcript.window = self._model.get("contextWindow", 0)
        if self._transcript.window and state.get("messageCount") == 0:  # so that a handoff is fitted to it
            self._transcript.context(0, estimated=True)
        choices = [
            Setting.Choice(value=_model_value(model), name=model["name"], description=model["provider"])
            for model in self._models
        ]
        facts = SessionFacts(native_id=state["sessionId"])
        # With no provider set up, pi has a placeholder for a model.
        facts.settings.settings.append(setting("model", "Model", _model_value(self._model) if choices else "", choices))
        if len(thinking["levels"]) > 1:
            levels = [Setting.Choice(value=level, name=level) for level in thinking["levels"]]
            facts.settings.settings.append(setting("thinking", "Thinking", state["thinkingLevel"], levels))
        facts.commands.commands.append(COMPACT)
        for command in commands["commands"]:
            facts.commands.commands.add(name=command["name"], description=command.get("description"))
        self.reporter.facts(facts)
        return state


def _failure_of(call: item_pb2.Call) -> Failure.ValueType:
    """pi gives the provider's own error, after its status if it has one."""
    status, _, _ = call.error.replace(":", " ").partition(" ")
    if len(status) == 3 and status.isdecimal():
        return failure_of(int(status), None)
    error_type = None
    with contextlib.suppress(ValueError, LookupError, TypeError):
        error_type = json.loads(call.error)["error"]["type"]
    return failure_of(call.http_status, error_type)


def _model_value(model: Json) -> str:
    return f"{model['provider']}/{model['id']}" if model else ""
