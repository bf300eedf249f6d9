"""The chats in Claude Code's project files: records chained by `parentUuid`, among much bookkeeping."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from truss_agent.harnesses.adapter import HarnessError, History, Json, StoredTurn
from truss_agent.harnesses.claude.storage import Storage
from truss_agent.harnesses.claude.transcript import SYNTHETIC, ClaudeTranscript
from truss_agent.harnesses.records import ends_by, last_records, read_records, record_time, skipping
from truss_agent.harnesses.rows import chat_title, content_text
from truss_agent.harnesses.stored import Recorder, live_branch
from truss_api.v1 import item_pb2
from truss_api.v1.discovery_pb2 import NativeSession
from truss_api.v1.item_pb2 import ChatMessage

# What Claude Code writes in the user's name.
_NOT_TYPED = ("<task-notification>", "<local-command-", "<bash-stdout>", "[Request interrupted by user")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


class ClaudeHistory(History):
    def sessions(self) -> Iterator[NativeSession]:
        for path in Storage(self.env).chats():
            with skipping(path, self.problems):
                if session := self._summarize(path):
                    yield session

    def turns(self, native_id: str) -> Iterator[StoredTurn]:
        storage = Storage(self.env)
        if not (path := storage.chat(native_id)):
            raise HarnessError(f"Claude Code has no chat {native_id} in {storage.root}.")
        return iter(_Chat(storage, path, self.problems).read())

    def turns_since(self, native_id: str, time: datetime) -> Iterator[StoredTurn]:
        path = Storage(self.env).chat(native_id)
        if path and ends_by(path, time, lambda record: record.get("type") in ("user", "assistant")):
            return iter(())
        return self.turns(native_id)

    def _summarize(self, path: Path) -> NativeSession | None:
        # The title is the prompt that the model first answered, not a command such as /model before it.
        first: Json | None = None
        for record in read_records(path, self.problems):
            if _typed_text(record):
                first = record
            elif first and _reply_id(record):
                break
        if first is None:
            return None
        session = NativeSession(native_id=path.stem, folder=first["cwd"])
        given = made_up = ""
        for record in last_records(path):
            given, made_up = given or record.get("customTitle", ""), made_up or record.get("aiTitle", "")
            if not session.model and record.get("type") == "assistant" and record["message"]["model"] != SYNTHETIC:
                session.model = record.get("requestedModel") or record["message"]["model"]
        session.title = chat_title(given or made_up, _typed_text(first))
        session.activity_time.FromNanoseconds(path.stat().st_mtime_ns)
        return session


class _Chat:
    def __init__(self, storage: Storage, path: Path, problems: list[str]) -> None:
        self._storage = storage
        self._path = path
        self._problems = problems
        self._records = [record for record in self._load(path) if not record.get("isSidechain")]
        self._agent_ids = storage.agent_ids(path, problems)
        self._subagents_read: set[Path] = set()
        # The last words of each agent so far, by its row's id.
        self._last_said: dict[str, list[Json]] = {}
        self._recorder = Recorder()
        folder = next((record["cwd"] for record in self._records if isinstance(record.get("cwd"), str)), "/")
        self._transcript = ClaudeTranscript(self._recorder, Path(folder))

    def read(self) -> list[StoredTurn]:
        self._translate_all(self._path, self._records, "")
        return self._recorder.finish()

    def _load(self, path: Path) -> list[Json]:
        """Those that are in the chain, each once: compacting writes some again."""
        records: dict[str, Json] = {}
        for record in read_records(path, self._problems):
            if "uuid" in record:
                records.setdefault(str(record["uuid"]), record)
        return list(records.values())

    def _translate_all(self, path: Path, records: list[Json], parent_id: str) -> None:
        branch = live_branch(
            records, "uuid", lambda record: record.get("parentUuid") or record.get("logicalParentUuid")
        )
        live = {id(record) for record in branch}
        replies = {_reply_id(record) for record in branch} - {None}
        for record in records:
            self._recorder.time = record_time(record.get("timestamp"))
            with skipping(f"{path}: record {record['uuid']}", self._problems):
                # Tool calls that ran side by side, and their results, hang off the chain.
                if id(record) in live or _reply_id(record) in replies or _tool_results(record):
                    self._translate(record, parent_id)
            # A caveat comes before the command that it is about.
            if id(record) in live and not parent_id and not record.get("isMeta"):
                self._recorder.place = str(record["uuid"])

    def _translate(self, record: Json, parent_id: str) -> None:
        transcript = self._transcript
        match record:
            case {"type": "assistant", "isApiErrorMessage": True}:
                error = content_text(record["message"]["content"])
                transcript.calls.failed(error, record.get("apiErrorStatus"), parent_id)
                transcript.tell(item_pb2.NOTICE_LEVEL_ERROR, error)
            case {"type": "assistant", "message": message}:
                transcript.reply(message, parent_id)
                if said := [block for block in message["content"] if block["type"] == "text"]:
                    self._last_said[parent_id] = said
                for block in message["content"]:
                    if agent_id := self._agent_ids.get(block.get("id")):
                        self._read_subagent(block["id"], agent_id)
            case {"type": "user"} if results := _tool_results(record):
                structured = record.get("toolUseResult")
                for block in results:
                    if isinstance(structured, dict) and "agentId" in structured:
                        # Older versions note only here which subagent a call started.
                        self._read_subagent(block["tool_use_id"], structured["agentId"])
                    # A nested subagent's report is stored only inside a wrapping that is meant for the model.
                    subagent_id = transcript.subagent_id(block["tool_use_id"])
                    report = subagent_id and not block.get("is_error") and {"content": self._last_said.get(subagent_id)}
                    transcript.tool_ended(block, structured or report, "toolDenialKind" in record)
            case {"type": "user"} if not parent_id:
                self._user_record(record)
            case {"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt}}:
                if not self._task_ended(text := content_text(prompt)):
                    message = ChatMessage(speaker=item_pb2.SPEAKER_USER, steered=True)
                    transcript.add(item_pb2.ITEM_STATUS_COMPLETED, parent_id, text, message=message)
            case {"type": "system", "subtype": "api_error", "error": error} if not parent_id:
                transcript.retried_call = transcript.calls.failed(error.get("message", "Failed"), error.get("status"))
            case {"type": "system", "subtype": "compact_boundary"} if not parent_id:
                transcript.compacted(record.get("compactMetadata", {}).get("preTokens"), None)
            case {"type": "system", "subtype": "local_command", "content": content}:
                self._command_output(content)
            case {"type": kind} if kind not in ("user", "system", "attachment", "progress"):
                self._problems.append(f"{self._path}: record {record['uuid']} is of the unknown type {kind}")

    def _user_record(self, record: Json) -> None:
        text = content_text(record["message"]["content"])
        if (prompt := _typed_text(record)) or self._task_ended(text):
            self._transcript.turn_ended()
            self._recorder.begin_turn(prompt)
        else:
            self._command_output(text)

    def _command_output(self, text: str) -> None:
        output = _COLOURS.sub("", _tagged("local-command-stdout", text) or _tagged("bash-stdout", text))
        self._transcript.tell(item_pb2.NOTICE_LEVEL_INFO, output)

    def _task_ended(self, text: str) -> bool:
        """False unless the text is the news that some background work has ended."""
        if not text.startswith("<task-notification>"):
            return False
        report = _tagged("result", text) or _tagged("summary", text)
        self._transcript.subagent_ended(_tagged("tool-use-id", text), _tagged("status", text), report)
        return True

    def _read_subagent(self, tool_id: str, agent_id: str) -> None:
        path = self._storage.subagent(self._path, agent_id)
        if (parent_id := self._transcript.subagent_id(tool_id)) and path not in self._subagents_read and path.is_file():
            self._subagents_read.add(path)
            self._translate_all(path, self._load(path), parent_id)


def _typed_text(record: Json) -> str:
    """What the person wrote, if the record is a prompt."""
    if record.get("type") != "user" or record.get("isMeta") or record.get("isCompactSummary") or _tool_results(record):
        return ""
    text = content_text(record["message"]["content"])
    if text.startswith("<command-"):
        return f"{_tagged('command-name', text)} {_tagged('command-args', text)}".strip()
    if text.startswith("<bash-input>"):
        return f"!{_tagged('bash-input', text)}"
    return "" if text.startswith(_NOT_TYPED) else text


def _tool_results(record: Json) -> list[Json]:
    match record:
        case {"type": "user", "message": {"content": list(blocks)}}:
            return [block for block in blocks if block["type"] == "tool_result"]
    return []


def _reply_id(record: Json) -> str | None:
    match record:
        case {"type": "assistant", "message": {"id": str(message_id)}}:
            return message_id
    return None


def _tagged(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0]
