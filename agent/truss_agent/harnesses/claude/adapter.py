"""Drives `claude --print` with stream-json both ways. Its SDK is not used, since that drops events which we need."""

import asyncio
import json
import uuid

from truss_agent.harnesses.adapter import (
    CHECKOUT_VARIABLE,
    CONFINED_VARIABLE,
    TOOLS_SERVER_NAME,
    ConversationLost,
    HarnessError,
    Json,
    Launch,
    Prompt,
    Reporter,
)
from truss_agent.harnesses.catalog.environment import loopback_exempt
from truss_agent.harnesses.claude.calls import cost_of, quota_of
from truss_agent.harnesses.claude.cutting import CLEARED, cut_copy, last_place
from truss_agent.harnesses.claude.environment import overriding, settled_environment
from truss_agent.harnesses.claude.meter import CostMeter
from truss_agent.harnesses.claude.permissions import answer_elicitation, answer_tool_request
from truss_agent.harnesses.claude.settings import ASKING_MODE, Settings
from truss_agent.harnesses.claude.storage import Storage
from truss_agent.harnesses.claude.task_list import TaskList
from truss_agent.harnesses.claude.transcript import ClaudeTranscript
from truss_agent.harnesses.native import NativeAdapter, failure_of, split_files
from truss_agent.harnesses.records import read_records
from truss_agent.harnesses.rows import content_text
from truss_api.v1 import item_pb2
from truss_api.v1.common_pb2 import SlashCommand
from truss_api.v1.node_pb2 import SessionFacts
from truss_api.v1.turn_pb2 import FAILURE_RATE_LIMITED, FAILURE_UNSPECIFIED

FLAGS = (
    *("--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json"),
    *("--include-partial-messages", "--forward-subagent-text", "--permission-prompt-tool=stdio"),
)
_MODE_FLAGS = ("--permission-mode", "--dangerously-skip-permissions")
# Seconds between looks at a finished subagent's file, which it writes a little later.
_FLUSH_DELAYS = (0.2, 0.5, 2, 8)


class ClaudeAdapter(NativeAdapter):
    def __init__(self, launch: Launch, reporter: Reporter) -> None:
        super().__init__(launch, reporter)
        self._transcript = ClaudeTranscript(reporter, launch.folder)
        self._storage = Storage(launch.env)
        self._settings = Settings(chosen_model=launch.settings.get("model", ""))
        self._meter = CostMeter(self._request, reporter)
        self._session_id = launch.native_id or str(uuid.uuid4())
        self._started = False
        # The uuid of its latest message.
        self._place = ""
        # A turn of ours lasts until it is through with every prompt sent, and has given a `result` for what it began.
        self._unfinished: set[str] = set()
        self._busy = False
        self._error, self._failure = "", FAILURE_UNSPECIFIED
        # The descriptions of its shell tasks that run in the background, and the commands of those that have started.
        self._background: dict[str, str] = {}
        self._commands: dict[str, str] = {}

    async def open(self) -> None:
        launch = self.launch
        command = [*launch.command, *FLAGS, f"--{'resume' if launch.native_id else 'session-id'}={self._session_id}"]
        if launch.fork_native_id and not launch.native_id:
            command += await self._copying_args()
            self._place = launch.fork_cut
        if (earlier := launch.native_id or launch.fork_native_id) and not self._place:
            self._place = await asyncio.to_thread(last_place, self._storage, earlier)
        if launch.probe:
            command.append("--no-session-persistence")
        if self._settings.chosen_model:
            command.append(f"--model={self._settings.chosen_model}")
        if launch.tools_url:
            # It fills in the variable itself, which keeps the token off a command line that other users can read.
            server = {"type": "http", "url": launch.tools_url, "headers": {"Authorization": "Bearer ${TRUSS_TOKEN}"}}
            config = json.dumps({"mcpServers": {TOOLS_SERVER_NAME: server | {"alwaysLoad": True}}})
            command += [f"--mcp-config={config}", f"--allowedTools=mcp__{TOOLS_SERVER_NAME}"]
        self.process = await launch.spawn([*command, *await asyncio.to_thread(self._own_settings)], {})

    async def start(self) -> None:
        about = await self._request("initialize")
        self._started = True
        self._settings.models, self._settings.mode = about["models"], about["current_permission_mode"]
        self._transcript.calls.provider = about["account"].get("apiProvider", "").replace("firstParty", "anthropic")
        self._transcript.tasks = TaskList(self._storage.tasks(self._session_id))
        self._report_commands(about["commands"])
        self.reporter.facts(SessionFacts(native_id=self._session_id))
        await self._meter.start()
        in_files = (await self._read_settings()).get("permissions", {}).get("defaultMode")
        on_command_line = any(word.startswith(_MODE_FLAGS) for word in self.launch.command)
        # For some accounts its own default is the mode in which a second model answers for the person.
        if self._settings.mode != ASKING_MODE and not (in_files or on_command_line):
            await self._switch("mode", ASKING_MODE)
        for setting_id, present in (("mode", self._settings.mode), ("effort", self._settings.effort)):
            if (wanted := self.launch.settings.get(setting_id)) and wanted != present:
                try:
                    await self._switch(setting_id, wanted)
                except HarnessError as error:
                    self._transcript.tell(item_pb2.NOTICE_LEVEL_WARNING, str(error))
        self.reporter.facts(self._settings.facts())

    async def submit(self, prompt: Prompt) -> bool:
        self._error, self._failure = "", FAILURE_UNSPECIFIED
        self.reporter.mark(before=self._place)
        self._send_prompt(prompt)
        return True

    async def steer(self, prompt: Prompt) -> bool:
        """It reads the prompt after its next tool call, or else when it has finished its reply."""
        if self._transcript.cancelling or not (self._busy or self._unfinished):
            return False
        self._send_prompt(prompt)
        return True

    async def cancel(self) -> None:
        self._transcript.cancelling = self._busy or bool(self._unfinished)
        await self._request("interrupt", cancel_queued=True)

    async def configure(self, setting_id: str, value: str) -> None:
        try:
            await self._switch(setting_id, value)
        finally:
            self.reporter.facts(self._settings.facts())

    def receive(self, message: Json) -> None:
        transcript = self._transcript
        parent_id = transcript.subagent_id(message.get("parent_tool_use_id"))
        if message.get("type") in ("assistant", "user") and not message.get("parent_tool_use_id"):
            self._place = message.get("uuid", "")
        match message:
            case {"type": "stream_event"} if not message.get("parent_tool_use_id"):
                self._set_busy()
                transcript.stream_event(message["event"], message.get("ttft_ms"))
                if message["event"]["type"] == "message_stop":
                    self.run_aside(self._meter.report())
            case {"type": "assistant", "error": kind}:
                self._api_failed(kind, content_text(message["message"]["content"]), message, parent_id)
            case {"type": "assistant"}:
                transcript.reply(message["message"], parent_id)
                if parent_id:
                    self.run_aside(self._meter.report())
            case {"type": "user", "message": {"content": list(blocks)}}:
                refused = {meta["id"] for meta in message.get("tool_result_meta", ()) if "non_execution_kind" in meta}
                for block in blocks:
                    if block["type"] == "tool_result":
                        transcript.tool_ended(block, message.get("tool_use_result"), block["tool_use_id"] in refused)
            case {"type": "system"}:
                self._system_message(message)
            case {"type": "result"}:
                self._result(message)
            case {"type": "command_lifecycle", "command_uuid": prompt_id, "state": state} if state != "queued":
                if state == "started" and not self._busy:
                    self._place = prompt_id
                if state != "started" and prompt_id in self._unfinished:
                    self._unfinished.remove(prompt_id)
                    self._end_if_idle()
            case {"type": "control_response", "response": response}:
                self.replied(response["request_id"], response)
            case {"type": "control_request", "request_id": request_id}:
                self.run_aside(self._answer(request_id, message["request"]), request_id)
            case {"type": "control_cancel_request"}:
                self.withdraw(message["request_id"])
            case {"type": "rate_limit_event", "rate_limit_info": dict(limit)}:
                self.reporter.facts(SessionFacts(quotas=[quota_of(limit)]))
            case {"type": "conversation_reset"}:
                transcript.tasks, transcript.calls.context_used, self._place = TaskList(), 0, CLEARED
                transcript.tell(item_pb2.NOTICE_LEVEL_INFO, "The conversation was cleared")
                transcript.context(0, estimated=True)

    async def _copying_args(self) -> list[str]:
        launch = self.launch
        if launch.fork_cut == CLEARED:
            return []
        original = await cut_copy(launch, self._storage, self._session_id) if launch.fork_cut else launch.fork_native_id
        return [f"--resume={original}", "--fork-session"]

    def _own_settings(self) -> list[str]:
        """Arguments for a worktree or a sandbox, and for a `no_proxy` in its settings that would replace ours."""
        launch = self.launch
        try:
            settled = settled_environment(launch.command, launch.env, launch.folder)
        except (HarnessError, AttributeError, ValueError):  # what to do about broken settings is its own affair
            return []
        exempt = loopback_exempt(settled)
        if exempt.items() <= settled.items() and launch.env.keys().isdisjoint((CHECKOUT_VARIABLE, CONFINED_VARIABLE)):
            return []
        return [overriding(exempt, launch.command, launch.env, launch.folder, launch.scratch / "own-settings.json")]

    def _system_message(self, message: Json) -> None:
        transcript = self._transcript
        match message:
            case {"subtype": "init"}:
                transcript.calls.model = message["model"]
            case {"subtype": "status", "status": "requesting"}:
                self._set_busy()
            case {"subtype": "status", "permissionMode": mode}:
                self._settings.mode = mode
                self.reporter.facts(self._settings.facts())
            case {"subtype": "status", "compact_error": error}:
                transcript.tell(item_pb2.NOTICE_LEVEL_WARNING, error)
            case {"subtype": "compact_boundary", "compact_metadata": sizes}:
                transcript.calls.context_used = 0
                transcript.compacted(sizes.get("pre_tokens"), sizes.get("post_tokens"))
            case {"subtype": "api_retry", "attempt": attempt, "max_retries": attempts, "retry_delay_ms": delay}:
                status = message.get("error_status")
                cause = f"{status or 'No response'}: {message['error']}"
                transcript.retrying(transcript.calls.failed(cause, status), cause, attempt, attempts, delay)
            case {"subtype": "task_started", "task_type": "local_agent"} if not message.get("skip_transcript"):
                transcript.subagent_started(message)
            case {"subtype": "task_started", "task_type": "local_bash", "tool_use_id": tool_id}:
                self._commands[message["task_id"]] = transcript.command_of(tool_id)
                self._report_background()
            case {"subtype": "background_tasks_changed", "tasks": tasks}:
                shells = [task for task in tasks if task["task_type"] == "local_bash" and not task.get("ambient")]
                self._background = {task["task_id"]: task["description"] for task in shells}
                self._report_background()
            case {"subtype": "task_updated", "patch": {"is_backgrounded": background}}:
                transcript.subagent_running(message["task_id"], background=background)
            case {"subtype": "task_notification", "task_id": task_id} if not message.get("skip_transcript"):
                self._commands.pop(task_id, None)
                if transcript.subagent_ended(task_id, message["status"], message["summary"]):
                    self.run_aside(self._complete_calls(task_id))
            case {"subtype": "commands_changed"}:
                self._report_commands(message["commands"])
            case {"subtype": "notification", "text": text} | {"subtype": "informational", "content": text}:
                warns = "warning" in (message.get("color"), message.get("level"))
                transcript.tell(item_pb2.NOTICE_LEVEL_WARNING if warns else item_pb2.NOTICE_LEVEL_INFO, text)
            case {"subtype": "model_fallback", "content": text}:
                transcript.tell(item_pb2.NOTICE_LEVEL_WARNING, text)
            case {"subtype": "model_refusal_fallback", "original_model": refusing, "fallback_model": other}:
                transcript.tell(item_pb2.NOTICE_LEVEL_WARNING, f"{refusing} refused, so {other} answers")

    def _report_background(self) -> None:
        self.reporter.background([self._commands.get(key) or text for key, text in self._background.items()])

    def _set_busy(self) -> None:
        if not self._busy:
            self._busy = True
            self._failure = FAILURE_UNSPECIFIED
            self.work_began()

    def _api_failed(self, kind: str, text: str, message: Json, parent_id: str) -> None:
        if message.get("api_error") != "no_credential":  # or no call was made
            self._transcript.calls.failed(text, message.get("api_error_status"), parent_id)
        if parent_id:
            return
        # It refuses by itself, with no call, once it knows that a plan's limit is used up.
        refusal = failure_of(message.get("api_error_status"), message.get("api_error_type"))
        self._failure = FAILURE_RATE_LIMITED if kind == "rate_limit" else refusal
        if kind == "authentication_failed":
            self._error = self.sign_in_first(text)

    def _result(self, result: Json) -> None:
        # A provider's refusal has the subtype "success", so only `is_error` tells.
        error = result["is_error"] and (
            result.get("result") or "\n".join(result.get("errors", ())) or result["subtype"]
        )
        if not self._started:
            raise (ConversationLost if str(error).startswith("No conversation found") else HarnessError)(error)
        if not error or result.get("terminal_reason", "").startswith("aborted"):
            self._error = ""
        elif error not in self._error:
            self._error = error
        self._busy = False
        self._transcript.turn_ended()
        self._report_totals(result)
        self._end_if_idle()
        if not result.get("num_turns"):  # a slash command, such as /model
            self.run_aside(self._refresh_settings())

    def _end_if_idle(self) -> None:
        if not self._busy and not self._unfinished:
            self._transcript.cancelling = False
            self.reporter.mark(after=self._place)
            self.work_ended(self._error, self._failure)

    def _report_totals(self, result: Json) -> None:
        transcript, facts = self._transcript, SessionFacts()
        if result["session_id"] != self._session_id:  # after /clear
            facts.native_id = self._session_id = result["session_id"]
        # `total_cost_usd` will not do: a resumed chat starts from 0, or from its old total if it had ended cleanly.
        if spent := result.get("model_usage_since_last_result"):
            facts.added_cost_usd = cost_of(spent)
        self._meter.settled_usd = result.get("total_cost_usd")
        self.reporter.facts(facts)
        if usage := result.get("modelUsage", {}).get(transcript.calls.model):
            transcript.window = usage.get("contextWindow", 0)
            if transcript.calls.context_used:
                transcript.context(transcript.calls.context_used)

    def _report_commands(self, listed: list[Json]) -> None:
        commands = [
            SlashCommand(name=command["name"], description=command["description"], hint=command["argumentHint"])
            for command in listed
            if not command["name"].startswith("_")
        ]
        self.reporter.facts(SessionFacts(commands=SessionFacts.Commands(commands=commands)))

    async def _complete_calls(self, agent_id: str) -> None:
        """A subagent's calls are printed before their output is counted. Only its file has the counts."""
        calls = self._transcript.calls

        def stored_replies() -> list[Json]:
            chat = self._storage.chat(self._session_id)
            records = read_records(self._storage.subagent(chat, agent_id), []) if chat else ()
            return [record["message"] for record in records if record.get("type") == "assistant"]

        for delay in _FLUSH_DELAYS:
            if not calls.lack_output(self._transcript.subagent_id(agent_id)):
                return
            await asyncio.sleep(delay)
            for reply in await asyncio.to_thread(stored_replies):
                calls.complete(reply)

    async def _answer(self, request_id: str, request: Json) -> None:
        reply: Json = {"subtype": "error", "error": f"Truss cannot answer {request['subtype']}."}
        try:
            if request["subtype"] == "can_use_tool":
                response = await answer_tool_request(request, self.launch, self._transcript, self.reporter)
                reply = {"subtype": "success", "response": response}
            elif request["subtype"] == "elicitation":
                reply = {"subtype": "success", "response": await answer_elicitation(request, self.reporter)}
        finally:  # it would wait for ever, and it ignores the answer to a request that it withdrew
            self.process.send({"type": "control_response", "response": {"request_id": request_id, **reply}})

    def _send_prompt(self, prompt: Prompt) -> str:
        images, files = split_files(prompt)
        content: list[Json] = [
            {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}
            for media_type, data in images
        ]
        # It reads what is mentioned by itself, and looks for mentions and slash commands in the last block only.
        text = "\n\n".join([prompt.text, *(f'@"{file.path}"' for file in files if not file.mentioned)])
        if text.strip():
            content.append({"type": "text", "text": text})
        prompt_id = str(uuid.uuid4())
        self._unfinished.add(prompt_id)
        self.process.send({"type": "user", "uuid": prompt_id, "message": {"role": "user", "content": content}})
        return prompt_id

    async def _switch(self, setting_id: str, value: str) -> None:
        if setting_id == "model":
            await self._request("set_model", model=value)
            self._settings.chosen_model = value
        elif setting_id == "mode":
            self._settings.mode = (await self._request("set_permission_mode", mode=value))["mode"]
        elif setting_id == "effort":
            await self._request("apply_flag_settings", settings={"effortLevel": value})
        else:
            raise HarnessError(f"Claude Code has no setting {setting_id}.")
        await self._read_settings()
        if setting_id == "effort" and self._settings.effort != value:
            raise HarnessError(f"Claude Code did not take the effort {value} for {self._settings.model}.")

    async def _read_settings(self) -> Json:
        """Returns what its settings files say together."""
        settings = await self._request("get_settings")
        self._settings.model, self._settings.effort = (
            settings["applied"]["model"],
            settings["applied"].get("effort") or "",
        )
        return dict(settings.get("effective", {}))

    async def _refresh_settings(self) -> None:
        await self._read_settings()
        self.reporter.facts(self._settings.facts())

    async def _request(self, subtype: str, **fields: object) -> Json:
        request = {"subtype": subtype, **fields}
        reply = await self.exchange(lambda key: {"type": "control_request", "request_id": key, "request": request})
        if reply["subtype"] == "error":
            raise HarnessError(reply["error"])
        return reply.get("response") or {}
